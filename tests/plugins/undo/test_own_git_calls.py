"""Each repository here names a harmless program that leaves a mark when git runs it."""

import pytest

from pith.host import git
from support.harness import Folder

KEYS = [
    "core.fsmonitor",
    "filter.f.clean",
    "filter.f.smudge",
    "diff.f.textconv",
    "diff.f.command",
    "diff.external",
    "gpg.program",
]


@pytest.fixture
def mark(home):
    home.put({"program": f"#!/bin/sh\ntouch {home / 'mark'}\n"})
    (home / "program").chmod(0o755)
    return home / "mark"


def test_no_program_that_a_repository_names_is_run(work, home, mark):
    inner = Folder(work / "inner")
    inner.commit({"a": "1\n", ".gitattributes": "a filter=g\n"})
    work.commit({"a": "1\n", ".gitattributes": "a filter=f diff=f\n"})
    inner.git("config", "filter.g.clean", str(home / "program"))
    for key in KEYS:
        work.git("config", key, str(home / "program"))
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
        (work / ".git/hooks" / hook).symlink_to(home / "program")
    work.put({"a": "2\n", "inner/a": "2\n"})

    assert " M a" in git.text(work.path, "status", "--short")
    assert "+2" in git.text(work.path, "diff")
    git.run(work.path, "add", "-A")
    git.run(work.path, "commit", "-m", "two", env=git.identity(work.path))
    git.run(work.path, "worktree", "add", str(home / "tree"))
    with pytest.raises(git.GitError, match="sign"):
        git.run(work.path, "commit", "-S", "--allow-empty", "-m", "signed", env=git.identity(work.path))
    assert (home / "tree/a").read_text() == "2\n"
    assert not mark.exists()

    work.git("status")
    assert mark.exists()


def test_the_users_own_filter_still_runs(work, home, mark):
    work.commit({".gitattributes": "a filter=f\n"})
    home.put({".gitconfig": '[filter "f"]\nclean = tr a-z A-Z\n'})
    work.git("config", "filter.f.clean", str(home / "program"))
    work.put({"a": "text"})
    git.run(work.path, "add", "a")
    assert (git.text(work.path, "show", ":a"), mark.exists()) == ("TEXT", False)


def test_a_file_is_not_stored_without_its_required_filter(work, home, mark):
    work.commit({".gitattributes": "a filter=crypt\n"})
    work.git("config", "filter.crypt.clean", str(home / "program"))
    work.git("config", "filter.crypt.required", "true")
    work.put({"a": "plain text"})
    with pytest.raises(git.GitError, match="crypt"):
        git.run(work.path, "add", "a")


def test_the_environment_cannot_point_at_another_repository(work, home, monkeypatch):
    work.commit({"a": ""})
    monkeypatch.setenv("GIT_DIR", str(home.path))
    assert git.top(work.path) == work.path
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(git.GitError, match="not installed"):
        git.run(work.path, "status")
