"""Which git commands only read, and whether a repository has set them up to run a program."""

import os
import re
from pathlib import Path

from pith.host import git
from pith.host.git import repository
from pith.plugins.permissions.read_only.programs import LISTED, ReadSet, has_option, possible_paths

_SHOW_CONTENT = {"diff", "show", "blame", "grep", "cat-file", "diff-tree"}
_SHOW_NO_CONTENT = {"status", "log", "ls-files", "ls-tree", "rev-parse", "rev-list", "describe", "shortlog"}
_SHOW_NO_CONTENT |= {"merge-base", "show-ref", "for-each-ref", "name-rev", "check-ignore", "count-objects", "version"}
_BANNED = (
    *("output", "ext-diff", "textconv", "filters", "open-files-in-pager", "show-signature", "help"),
    *("no-index", "no-exclude-standard", "remerge-diff", "diff-merges", "alternate-refs"),
)
# These read only in the forms given: their arguments, joined by spaces, must match.
_LISTING = r"-[arv]+|-n\d*|--(all|remotes|verbose|show-current|no-color|(sort|format)=\S+)"
_LISTING += r"|--(contains|merged|no-merged|points-at)( [^-\s]\S*)?"
_FORMS = {
    "branch": rf"(({_LISTING}) )*(--list (({_LISTING}|[^-\s]\S*) )*)?",
    "tag": r"((-n\d*|--(sort|format)=\S+|--(contains|points-at) [^-\s]\S*) )*((-l|--list) ((--sort=|[^-\s])\S* )*)?",
    "remote": r"(-v |--verbose |get-url [\w.-]+ )?",
    "stash": r"(list|show) .*",
    "reflog": r"((show|-n|-\d+|--oneline) .*)?",
    "worktree": r"list (--porcelain )?",
    "config": r"(--get )?(user|remote|branch|core|init)\.[\w./-]+ ",
}
_PATCH_OPTIONS = r"-[a-zA-Z]*[puUcLSG].*|--(patch|unified|cc|dd|word-diff|color-words|binary|check|function-c).*"
_SUMMARIES = {"--stat", "--shortstat", "--numstat", "--name-only", "--name-status"}
# Hooks, fsmonitor and transports are not here: the shell switches them off for every read-only command.
_NAMES_A_PROGRAM = re.compile(
    r"filter\..*\.(clean|smudge|process)|diff\.(external|.*\.(command|textconv))|merge\..*\.driver"
    r"|gpg\.(.*\.)?program|core\.alternaterefscommand|hook\..*"
)


def read_set(arguments: list[str], cwd: Path) -> ReadSet | None:
    """None, unless it surely only reads."""
    words = list(arguments)
    while words and words[0] in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        if words.pop(0) == "-C" and words:
            cwd = Path(os.path.realpath(cwd / words.pop(0).replace(LISTED, "?")))
    if not words or LISTED in "".join(arguments):
        return None
    verb, *rest = words
    if verb in _FORMS:
        if not re.fullmatch(_FORMS[verb], "".join(f"{word.replace(' ', '_')} " for word in rest)):
            return None
    elif verb not in _SHOW_CONTENT | _SHOW_NO_CONTENT:
        return None
    if has_option([word for word in rest if word != "--text"], "O" if verb == "grep" else "", _BANNED):
        return None
    if not _runs_no_programs(cwd, must_exist=verb == "diff"):  # outside a repository, diff compares any folders
        return None
    patch = any(re.fullmatch(_PATCH_OPTIONS, word) for word in rest)
    history = (verb in _SHOW_CONTENT and not _SUMMARIES & set(rest)) or (verb in ("log", "stash", "reflog") and patch)
    history |= (verb in _SHOW_CONTENT and patch) or (verb == "status" and has_option(rest, "v", ("verbose",)))
    paths = possible_paths(rest) + [word.partition(":")[2] for word in rest if ":" in word]
    only_names = verb == "ls-files" and not any(word.startswith("-") and word != "-z" for word in rest)
    found = ReadSet(cwd, names=["."], history=history, prints_names=only_names)
    (found.files if verb in _SHOW_CONTENT or history else found.names).extend(filter(None, paths))
    return found


def _runs_no_programs(folder: Path, *, must_exist: bool = False, depth: int = 0) -> bool:
    try:
        own = {key for scope, key, _ in git.configuration(folder) if scope in ("local", "worktree")}
        if not own and not repository.top_of(folder):
            return not must_exist
        if depth > 8 or any(map(_NAMES_A_PROGRAM.fullmatch, own)):
            return False
        if "core.worktree" in own and not folder.is_relative_to(git.top(folder) or "?"):
            return False
        modules = git.submodules(folder)
    except git.GitError:
        return False
    return all(_runs_no_programs(module.resolve(), depth=depth + 1) for module in modules)
