"""What the text of the Seatbelt profile allows, if its last matching rule decides. No Mac runs it here."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from pith.host import boundary, homes
from pith.host.folders import Folders
from pith.plugins.sandbox.backends import seatbelt

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="test_sandbox.py runs the real one")
_FILE_RULE = r'\((allow|deny) ([a-z* -]+?)(?: \((subpath|literal) \(param "(\w+)"\)\))?\)'


class Profile:
    def __init__(self, root, scratch=(), read_only=False, network=True):
        drawn = boundary.Boundary(root, Folders.find())
        areas = drawn.for_commands(read_only=read_only)
        *words, self.text = seatbelt.command(areas, drawn.temp, list(scratch), network=network)
        self.paths = {name: Path(path) for name, _, path in (word.partition("=") for word in words) if path}

    def allows(self, operation, path):
        verdict = None
        for action, operations, kind, name in re.findall(_FILE_RULE, self.text):
            named = any(one == "default" or operation.startswith(one.rstrip("*")) for one in operations.split())
            if named and (not kind or self.paths[name] in (path, *(path.parents if kind == "subpath" else ()))):
                verdict = action
        return verdict == "allow"


@pytest.fixture(autouse=True)
def as_on_a_mac(monkeypatch):
    for module in (boundary, homes):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))


def test_what_is_not_listed_is_denied(work, elsewhere):
    profile = Profile(work.path, network=False)
    assert profile.text.startswith("(version 1)\n(deny default)\n")
    assert profile.allows("file-write-create", work / "a") and profile.allows("file-read-data", elsewhere / "a")
    for operation in ("file-write-create", "network-outbound", "appleevent-send", "lsopen", "job-creation"):
        assert not profile.allows(operation, elsewhere / "a")
    assert Profile(work.path).allows("network-outbound", elsewhere.path)
    assert not Profile(work.path, read_only=True).allows("file-write-create", work / "a")


def test_a_path_cannot_be_taken_for_a_rule(work):
    profile = Profile(work / 'a") (allow default')
    assert "allow default" not in profile.text and profile.text.count("(") == profile.text.count(")")


@pytest.mark.parametrize(
    "name",
    [
        ".config/gh/hosts.yml",
        "Library/Application Support/Google/Chrome/Default/Cookies",
        "Library/Application Support/Firefox/Profiles/a/logins.json",
        "Library/Containers/com.apple.Safari/Data/a",
    ],
)
def test_a_hidden_file_can_be_neither_read_nor_moved_with_a_folder_above_it(home, name):
    profile, path = Profile(home.path), home / name
    assert not profile.allows("file-read-data", path)
    assert not any(profile.allows("file-write-unlink", place) for place in (path, *path.parents))
    assert profile.allows("file-write-unlink", home / "Library/Application Support/Other/notes")


def test_git_init_may_fill_a_new_repository_which_is_protected_from_then_on(work):
    controls = [work / ".git/config", work / ".git/hooks/pre-commit"]
    assert all(Profile(work.path).allows("file-write-create", path) for path in controls)
    assert not Profile(work.path).allows("file-write-create", work / ".pith/config.toml")
    work.git("init", "-q")
    profile = Profile(work.path)
    assert not any(profile.allows("file-write-create", path) for path in (*controls, work / ".git/commondir"))
    assert not profile.allows("file-write-unlink", work / ".git")
    assert profile.allows("file-write-unlink", work / ".git/index.lock")


def test_the_users_temporary_folder_is_open_except_around_a_workspace_inside_it(elsewhere):
    profile = Profile(elsewhere / "run/work", scratch=[elsewhere.path])
    assert profile.allows("file-write-create", elsewhere / "clang/module.pcm")
    assert profile.allows("file-write-create", elsewhere / "run/work/a")
    assert not profile.allows("file-write-create", elsewhere / "run/neighbour")
