"""pith's own git calls. They run outside the sandbox, so they start no program that a repository configures.

Hooks never run. A filter, driver or signing program counts only if the user's own configuration names it.
"""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pith.host import installing

_ALWAYS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "core.quotePath=false",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "diff.submodule=short",
    "status.submoduleSummary=false",
    "log.showSignature=false",
)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch, through a program of its choice
    "GIT_OPTIONAL_LOCKS": "0",  # looking must not rewrite the user's index
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "LC_ALL": "C",
}
# The rest, such as GIT_DIR under a hook, would point git at some other repository.
_INHERITED = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# Keys whose value is a program, and what stands in for it.
_PROGRAMS = {
    r"filter\..*\.(clean|smudge|process)": "",
    r"merge\..*\.driver|gpg\.(.*\.)?(program|defaultkeycommand)": "false",
    r"(hook|trailer)\..*\.(command|cmd)|core\.alternaterefscommand": "true",
}
_DIFFS = {"diff", "diff-files", "diff-index", "diff-tree", "log", "show"}
_NEED_NO_PROGRAM = {"rev-parse", "config", "cat-file", "ls-tree", "for-each-ref", "show-ref", "merge-base", "init"}
_STORE_CONTENT = {"add", "commit", "stash", "update-index"}
_ENTER_SUBMODULES = _STORE_CONTENT | _DIFFS | {"status", "checkout", "switch", "reset", "describe", "rm", "worktree"}


class GitError(Exception):
    """git is missing, or it failed. The message is git's own."""


def run(folder: Path, *words: str, input: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """The output of `git WORDS` in a folder. Settings of the form `-c KEY=VALUE` may come first."""
    at = 0
    while words[at] == "-c":
        at += 2
    verb = words[at]
    own_diff = ("--no-ext-diff", "--no-textconv") if verb in _DIFFS else ()
    settings = [] if verb in _NEED_NO_PROGRAM else _safe_settings(folder, verb)
    return call(folder, [*words[: at + 1], *own_diff, *words[at + 1 :]], settings, input, env)


def text(folder: Path, *words: str, input: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    """Like `run`, decoded, and without the last line break."""
    return os.fsdecode(run(folder, *words, input=input, env=env)).removesuffix("\n")


def top(folder: Path) -> Path | None:
    """The top of the working tree that holds a folder."""
    try:
        return Path(text(folder, "rev-parse", "--show-toplevel"))
    except GitError:
        return None


def identity(folder: Path) -> dict[str, str]:
    """An `env` with which a commit works: empty, unless the user has told git no name."""
    try:
        call(folder, ["var", "GIT_COMMITTER_IDENT"])
    except GitError:
        parts = {"NAME": "pith", "EMAIL": "pith@localhost"}
        return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}
    return {}


def call(
    folder: Path,
    words: Sequence[str],
    settings: Sequence[str] = (),
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Like `run`, for a command that reads no working file and so needs no look at the configuration."""
    process = start(folder, words, settings, env)
    output, errors = process.communicate(input)
    if process.returncode:
        raise GitError(os.fsdecode(errors or output).strip() or f"git {words[0]} exited with {process.returncode}")
    return output


def start(
    folder: Path, words: Sequence[str], settings: Sequence[str] = (), env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Like `call`, but gives the running process."""
    options = [word for setting in (*_ALWAYS, *settings) for word in ("-c", setting)]
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)}
    # With "." on the PATH, a program in the workspace could pose as git.
    kept["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    try:
        return subprocess.Popen(
            ["git", *options, *words],
            cwd=folder,
            env={**kept, **_ENVIRONMENT, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        if error.filename == "git":
            raise GitError(f"git is not installed. Run `{installing.package('git')}`.") from None
        raise GitError(f"Cannot run git: {error}") from None


def configuration(folder: Path) -> list[tuple[str, str, str]]:
    """Each setting's scope, key and value."""
    fields = os.fsdecode(call(folder, ["config", "--list", "--show-scope", "-z"])).split("\0")
    pairs = zip(fields[::2], (setting.partition("\n") for setting in fields[1::2]), strict=False)
    return [(scope, key, value) for scope, (key, _, value) in pairs]


def submodules(folder: Path) -> list[Path]:
    """Those that are checked out, one level down. git looks into each under that one's own configuration."""
    index = call(folder, ["ls-files", "--stage", "-z", "--", ":/"])
    places = (folder / os.fsdecode(name) for name in re.findall(rb"(?:^|\0)160000 [^\t]+\t([^\0]+)", index))
    return [place for place in places if (place / ".git").exists()]


def _safe_settings(folder: Path, verb: str) -> list[str]:
    """Settings that put the user's own value, or a harmless one, in place of each program that a repository names."""
    users: dict[str, str] = {}
    named: set[str] = set()
    for place in [folder, *(_all_submodules(folder) if verb in _ENTER_SUBMODULES else [])]:
        for scope, key, value in configuration(place):
            if scope in ("system", "global"):
                users[key] = value
            else:
                named.add(key)
    settings = []
    for key in sorted(named):
        for pattern, harmless in _PROGRAMS.items():
            if re.fullmatch(pattern, key):
                if "=" in key:
                    raise GitError(f"The repository's setting {key!r} names a program, and cannot be switched off.")
                settings.append(f"{key}={users.get(key, harmless)}")
        # A required filter may encrypt. To store a file without it must fail; to look at one need not.
        if re.fullmatch(r"filter\.[^=]*\.required", key) and verb not in _STORE_CONTENT:
            settings.append(f"{key}=false")
    return settings


def _all_submodules(folder: Path) -> list[Path]:
    try:
        inner = [place for place in submodules(folder) if not place.is_symlink()]
    except GitError:
        return []
    return inner + [deeper for place in inner if top(place) == place.resolve() for deeper in _all_submodules(place)]
