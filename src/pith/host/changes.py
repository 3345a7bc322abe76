"""What a folder's files hold that a commit does not: the uncommitted change, or a whole branch's."""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pith.host import git
from pith.host.files import lines, text
from pith.host.git import GitError, built
from pith.host.words import count

LARGEST_FILE = 1 << 20
MOST_FILES = 3000
_SUBMODULE = "160000"


class FileDiff(NamedTuple):
    path: str
    diff: str = ""  # empty if there are no lines to show
    remark: str = ""  # such as "new" or "binary file changed"
    lines: int = 0  # in the file as it now stands
    unreadable: bool = False  # it differs, but not in a way that `diff` can show


class Changes(NamedTuple):
    title: str  # such as "the uncommitted changes"
    files: list[FileDiff]
    built: list[str]  # new files and folders that were left out


class _Entry(NamedTuple):
    path: str
    status: str = "A"
    old_path: str = ""
    old_blob: str = ""
    modes: tuple[str, str] = ("", "")


def commit_named(root: Path, name: str) -> str | None:
    try:
        return git.text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        return None


def read(root: Path, base: str | None, mask: Callable[[str], str], hidden: Callable[[Path], bool]) -> Changes:
    """Since the last commit, or since this branch left `base`. New files count, unless ignored or built."""
    start = starting_point(root, base)
    untracked = git.text(root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    left_out = built.among(root, untracked)
    entries = {entry.path: entry for entry in _tracked(root, start)}
    for name in untracked:
        if name in entries:  # taken out of the index, and still there
            entries[name] = entries[name]._replace(status="M", modes=("", ""))
        elif name not in left_out:
            entries[name] = _Entry(name)
    if len(entries) > MOST_FILES:
        cure = "Choose a nearer base, or put what is generated in .gitignore."
        raise GitError(f"{len(entries):,} files differ, and the limit is {MOST_FILES:,}. {cure}")
    old = _blobs(root, (entry.old_blob for entry in entries.values() if entry.old_blob))
    files = []
    for path, entry in sorted(entries.items()):
        if hidden(root / path) or hidden(root / (entry.old_path or path)):
            files.append(FileDiff(path, remark="hidden", unreadable=True))
        elif file := _compare(root, entry, old.get(entry.old_blob) if entry.old_blob else b"", mask):
            files.append(file)
    title = f"the changes since this branch left {base}" if base else "the uncommitted changes"
    return Changes(title, files, sorted(set(left_out.values())))


def summary(title: str, files: Sequence[FileDiff]) -> str:
    """A line of totals, and a line for each file."""
    rows, added, removed = [], 0, 0
    for file in files:
        signs = [line[:1] for line in file.diff.split("\n")[2:]]
        added, removed = added + signs.count("+"), removed + signs.count("-")
        facts = [f"{sign}{signs.count(sign)}" for sign in "+-" if sign in signs]
        rows.append(" ".join([f"  {file.path} ", *facts, f"({file.remark})" if file.remark else ""]).rstrip())
    return "\n".join([f"{count(len(files), 'file')}, +{added} -{removed}, in {title}:", *rows])


def starting_point(root: Path, base: str | None) -> str:
    if not git.top(root):
        raise GitError("This folder is not in a git repository.")
    if not base:
        return commit_named(root, "HEAD") or git.text(root, "hash-object", "-t", "tree", "--stdin")
    if not (commit := commit_named(root, base)):
        cure = f"Did you mean origin/{base}?" if commit_named(root, f"origin/{base}") else "`git branch -a` lists them."
        raise GitError(f"There is no branch or commit {base!r}. {cure}")
    try:
        return git.text(root, "merge-base", commit, "HEAD")
    except GitError:
        raise GitError(f"{base} and HEAD share no commit. In a shallow clone, run `git fetch --unshallow`.") from None


def _tracked(root: Path, start: str) -> Iterable[_Entry]:
    fields = iter(
        git.text(root, "diff", "--raw", "-z", "--no-abbrev", "-M", "--relative", start, "--").split("\0")[:-1]
    )
    for field in fields:
        old_mode, new_mode, blob, _, status = field[1:].split()
        old_path = next(fields) if status[0] in "RC" else ""
        has_content = status != "A" and old_mode != _SUBMODULE
        yield _Entry(next(fields), status[0], old_path, blob if has_content else "", (old_mode, new_mode))


def _blobs(root: Path, ids: Iterable[str]) -> dict[str, bytes]:
    """Less those that are too large, or that a partial clone lacks."""
    sizes = git.text(root, "cat-file", "--batch-check", input="".join(f"{blob}\n" for blob in set(ids)).encode())
    rows = [row.split() for row in sizes.splitlines()]
    wanted = {row[0]: int(row[2]) for row in rows if row[1] == "blob" and int(row[2]) <= LARGEST_FILE}
    stream = io.BytesIO(git.run(root, "cat-file", "--batch", input="".join(f"{blob}\n" for blob in wanted).encode()))
    contents = {}
    for blob, size in wanted.items():
        stream.readline()
        contents[blob] = stream.read(size + 1)[:-1]
    return contents


def _compare(root: Path, entry: _Entry, old: bytes | None, mask: Callable[[str], str]) -> FileDiff | None:
    name, path = entry.path, root / entry.path
    remark = {"A": "new", "D": "deleted", "R": f"was {entry.old_path}"}.get(entry.status, "")
    if _SUBMODULE in entry.modes or name.endswith("/"):
        return FileDiff(name, remark="another repository", unreadable=True)
    if not remark and entry.modes[0] != entry.modes[1]:
        remark = "mode {} became {}".format(*entry.modes)
    try:
        if entry.status == "D":
            new = b""
        else:  # a link is its target's name, never what that holds
            new = os.fsencode(os.readlink(path)) if path.is_symlink() else text.read_bytes(path, LARGEST_FILE)
    except (OSError, text.NotText) as error:
        return FileDiff(name, remark=getattr(error, "strerror", None) or str(error), unreadable=True)
    if old is None:
        return FileDiff(name, remark="its earlier version is too large, or missing", unreadable=True)
    if old == new:
        return FileDiff(name, remark=remark, lines=new.count(b"\n") + 1) if remark else None
    try:
        # Masked whole, before a hunk's edge can cut a secret in two.
        before, after = (mask(text.decode(content).content) for content in (old, new))
    except text.NotText:
        return FileDiff(name, remark=f"binary, {remark or 'changed'}", unreadable=True)
    diff = lines.diff(before, after, name)
    return FileDiff(name, diff, remark or ("" if diff else "no line differs"), new.count(b"\n") + 1)
