"""Git worktrees in pith's own folder: named ones on a branch, and a worker's copy of the checkout."""

import os
import re
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from pith.core.messages import Value
from pith.host import git
from pith.host.files.atomic import try_lock
from pith.host.folders import Folders, private_folder
from pith.host.workspace import Workspace

RECORD = "worktree.place"  # by which a session finds its worktree again
# Running the tests leaves these behind. They are nobody's work, even where no .gitignore says so.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_INNER_REPOSITORY = "160000"  # its mode in the index
_ALL_BUT_CACHES = ("--", ".", *(f":(exclude,glob)**/{name}/**" for name in _CACHES))


class WorktreeError(git.GitError):
    """The message names the cause and the cure."""


class Conflict(Exception):
    """Changes that cannot be applied to the checkout as it is now."""


class Worktree(NamedTuple):
    checkout: Path  # the top of the working tree that it came from
    path: Path
    root: Path  # the workspace: as far below `path` as the user was below `checkout`

    def check(self) -> None:
        """Its `.git` is a plain file, which a command could remove or point at another repository."""
        if git.top(self.path) != self.path or _common(self.path) != _common(self.checkout):
            raise WorktreeError(
                f"{self.path} is no longer a worktree of {self.checkout}. Save its files, and remove it."
            )

    def stage(self) -> str:
        """Add all changes, and give their tree."""
        self.check()
        git.run(self.path, "add", "-A", *_ALL_BUT_CACHES)
        return git.text(self.path, "write-tree")

    def not_in_patches(self) -> list[str]:
        """What no commit or patch would carry: ignored files, and repositories inside this one."""
        names = git.text(self.path, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = [name for name in names.split("\0") if name and not set(Path(name).parts) & set(_CACHES)]
        entries = git.text(self.path, "ls-files", "-z", "--stage").split("\0")
        inner = [entry.partition("\t")[2] for entry in entries if entry.startswith(_INNER_REPOSITORY)]
        return ignored + [name for name in inner if (self.path / name / ".git").exists()]

    def remove(self) -> None:
        git.run(self.checkout, "worktree", "remove", "--force", str(self.path))


class Patch(NamedTuple):
    data: bytes
    names: list[str]  # from the top of the working tree


class WorktreeRecord(Value):
    name: str
    root: str


class WorktreeWorkspace(Workspace):
    """A workspace in a named worktree, which no other pith may use meanwhile."""

    def __init__(self, home: Workspace, name: str) -> None:
        parts_are_plain = all(re.fullmatch(r"\w[\w.-]*", part) for part in name.split("/"))
        if not parts_are_plain or len(name.encode()) > 100 or re.search(r"\.\.|\.(lock)?(/|$)", name):
            raise WorktreeError(f"{name!r} cannot name a worktree. Use letters, digits and hyphens, such as fix-login.")
        self.name, self.branch = name, f"pith/{name}"
        self.tree = tree = locate(home.folders, home.root, name)
        with ExitStack() as stack:
            lock = stack.enter_context(open(private_folder(tree.path.parent) / f"{tree.path.name}.lock", "ab"))
            if not try_lock(lock.fileno()):
                raise WorktreeError(f"Another pith is using the worktree {name}. Choose another name.")
            self.is_new = not tree.path.exists()
            _open_on(tree, self.branch)
            self.lock = stack.pop_all()
        super().__init__(tree.root, home.folders, home.root)


def locate(folders: Folders, root: Path, name: str) -> Worktree:
    """Where a worktree of this name is or would be."""
    try:
        top = Path(git.text(root, "rev-parse", "--show-toplevel"))
    except git.GitError as error:
        if "not a git repository" not in str(error):
            raise
        cure = "Run `git init` and make a commit, or work without one."
        raise WorktreeError(f"A worktree needs a git repository, and {root} is not in one. {cure}") from None
    if not _commit(top, "HEAD"):
        raise WorktreeError("A worktree starts from a commit, and this repository has none yet. Make one first.")
    path = folders.of_project("worktrees", top).resolve() / name.replace("/", "+")
    return Worktree(top, path, path / root.relative_to(top))


def _open_on(tree: Worktree, branch: str) -> None:
    """Make the worktree, on `branch` if that exists and else on a new one from HEAD. An existing one is kept."""
    if tree.path.exists():
        tree.check()
    else:
        with suppress(git.GitError):  # git remembers a worktree whose folder was deleted by hand
            tree.remove()
        start = (branch,) if _commit(tree.checkout, f"refs/heads/{branch}") else ("-b", branch, "HEAD")
        git.run(tree.checkout, "worktree", "add", "--quiet", str(tree.path), *start)
    _make_root(tree)


def commit(tree: Worktree, branch: str, message: str) -> str | None:
    """Commit all changes on `branch`. The new commit, or None if there were none."""
    tree.check()
    if git.text(tree.path, "rev-parse", "--symbolic-full-name", "HEAD") != f"refs/heads/{branch}":
        raise WorktreeError(f"The worktree has left the branch {branch}.")
    if _commit(tree.path, "MERGE_HEAD") or git.run(tree.path, "ls-files", "--unmerged"):
        raise WorktreeError("A merge is under way in the worktree.")
    head, files = git.text(tree.path, "rev-parse", "HEAD"), tree.stage()
    if files == git.text(tree.path, "rev-parse", "HEAD^{tree}"):
        return None
    made = _commit_tree(tree.path, files, head, message)
    git.run(tree.path, "update-ref", "-m", "pith", f"refs/heads/{branch}", made, head, env=git.identity(tree.path))
    return made


def remove_if_unchanged(tree: Worktree, branch: str) -> bool:
    """Remove the worktree and its branch, unless either holds anything that is nowhere else."""
    tree.check()
    others = (f"--exclude={branch}", "--branches", *filter(None, [_commit(tree.checkout, "HEAD")]))
    if tree.not_in_patches() or git.run(tree.path, "status", "--porcelain", "-uall", *_ALL_BUT_CACHES):
        return False
    if git.run(tree.path, "rev-list", "-1", "HEAD", f"refs/heads/{branch}", "--not", *others):
        return False
    tree.remove()
    git.run(tree.checkout, "update-ref", "-d", f"refs/heads/{branch}")
    return True


def fork(tree: Worktree) -> str:
    """Make the worktree a copy of the checkout, uncommitted changes included. Gives the commit it starts from."""
    base = _snapshot(tree.checkout, "HEAD")
    private_folder(tree.path.parent)
    git.run(tree.checkout, "worktree", "add", "--quiet", "--detach", str(tree.path), base)
    _make_root(tree)
    return base


def patch_between(folder: Path, old: str, new: str) -> Patch:
    names = git.text(folder, "diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]
    return Patch(git.run(folder, "diff-tree", "-r", "--patch", "--binary", old, new), names)


def merged(tree: Worktree, base: str, files: str) -> Patch:
    """The patch that brings a fork's changes, from `base` to `files`, into the checkout as it is now."""
    ours, theirs = _snapshot(tree.checkout, base), _commit_tree(tree.checkout, files, base, "A worker's changes")
    try:
        result = git.text(tree.checkout, "merge-tree", "--write-tree", "--name-only", ours, theirs)
    except git.GitError as error:
        if conflicts := re.findall(r"(?m)^CONFLICT.*", str(error)):
            raise Conflict("\n".join(conflicts)) from None
        return patch_between(tree.checkout, base, files)  # git before 2.38 cannot merge in memory
    return patch_between(tree.checkout, ours, result.split()[0])


def apply(tree: Worktree, patch: Patch) -> None:
    """All of it or none. The checkout's index is left alone."""
    try:
        git.run(tree.checkout, "apply", "--whitespace=nowarn", "--no-ignore-whitespace", input=patch.data)
    except git.GitError as error:
        raise Conflict(str(error)) from None


def _make_root(tree: Worktree) -> None:
    """The user's subfolder may be in no commit. Were it a link there, it would move the sandbox."""
    if tree.root.resolve() != tree.root:
        raise WorktreeError(f"In the worktree, {tree.root} is a link. Start pith in {tree.checkout} instead.")
    tree.root.mkdir(parents=True, exist_ok=True)


def _snapshot(top: Path, parent: str) -> str:
    """A commit of the working files, on no branch. It is made in a copy of the index, which knows what is unchanged."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        with suppress(FileNotFoundError):
            shutil.copy2(top / git.text(top, "rev-parse", "--git-path", "index"), env["GIT_INDEX_FILE"])
        git.run(top, "-c", "core.splitIndex=false", "add", "-A", *_ALL_BUT_CACHES, env=env)
        return _commit_tree(top, git.text(top, "write-tree", env=env), parent, "Uncommitted changes")


def _commit_tree(folder: Path, files: str, parent: str, message: str) -> str:
    words = ("commit-tree", "--no-gpg-sign", "-p", parent, files)
    return git.text(folder, *words, input=message.replace("\0", "").encode() + b"\n", env=git.identity(folder))


def _commit(folder: Path, name: str) -> str | None:
    try:
        return git.text(folder, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
    except git.GitError:
        return None


def _common(folder: Path) -> Path:
    return (folder / git.text(folder, "rev-parse", "--git-common-dir")).resolve()
