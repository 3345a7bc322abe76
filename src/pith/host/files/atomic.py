"""Replacing a file's content so that a crash or a full disk leaves the old file whole."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path


def write(path: Path, data: bytes, mode: int = 0o666, *, sync: bool = True) -> None:
    """Links, owner, permissions and attributes are kept. `mode` is for a new file."""
    path = Path(os.path.realpath(path))
    try:
        old = path.stat()
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return _swap(path, data, mode, sync=sync)
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    if old.st_nlink == 1:
        with suppress(PermissionError):  # the folder, or the file's ownership, is not ours to change
            return _swap(path, data, 0o600, old, old.st_mode, sync=sync)
    return _overwrite(path, data, old.st_size)


def put(path: Path, data: bytes, mode: int) -> None:
    """Make the path itself a file or a symbolic link of exactly this mode, whichever it is now.

    No other name is written through: a hard link may be the very thing that is being taken back.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        with _draft_beside(path) as draft:
            os.symlink(data, draft)
            os.replace(draft, path)
    elif not path.is_symlink() and os.access(path, os.W_OK) and path.stat().st_nlink == 1:
        write(path, data)
        if path.stat().st_mode != mode:
            path.chmod(stat.S_IMODE(mode))
    else:
        _swap(path, data, 0o600, None, mode, sync=False)


def remove_drafts(folder: Path) -> None:
    """A kill between naming a draft and putting it in its place leaves it behind."""
    with suppress(OSError):
        for draft in folder.glob(f".pith-{'[0-9a-f]' * 8}.tmp"):
            draft.unlink()


def _swap(
    path: Path, data: bytes, mode: int, old: os.stat_result | None = None, final_mode: int = 0, *, sync: bool
) -> None:
    """The draft has no name until it is whole, where the system allows: a kill then leaves nothing behind."""

    def fill(descriptor: int) -> None:
        _put(descriptor, data, 0)
        if old:
            _inherit(descriptor, path, old)
        if final_mode:
            os.fchmod(descriptor, stat.S_IMODE(final_mode))
        if sync:
            os.fsync(descriptor)

    with _draft_beside(path) as draft:
        if nameless := _open_nameless(path.parent, mode):
            with nameless:
                fill(nameless.fileno())
                if _name(nameless.fileno(), path):
                    return
                _name(nameless.fileno(), draft)
        if not draft.exists():
            with FileIO(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
                fill(file.fileno())
        os.replace(draft, path)


def _inherit(descriptor: int, path: Path, old: os.stat_result) -> None:
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(descriptor, old.st_uid, old.st_gid)
        except OSError as error:  # in a container, also for an owner that has no name there
            raise PermissionError(errno.EPERM, error.strerror) from error
    with suppress(OSError, AttributeError):  # macOS has no listxattr
        for name in os.listxattr(path):
            os.setxattr(descriptor, name, os.getxattr(path, name))


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".pith-{os.urandom(4).hex()}.tmp")
    try:
        yield draft
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def _open_nameless(folder: Path, mode: int) -> FileIO | None:
    with suppress(OSError, AttributeError):  # only Linux can, and not on every file system
        return FileIO(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "w")
    return None


def _name(descriptor: int, path: Path) -> bool:
    try:
        # The folder's descriptor goes unused, but only with one does Python ask the system to follow the link.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
    except OSError:
        return False
    return True


def _overwrite(path: Path, data: bytes, old_size: int) -> None:
    """A rename would part hard links. Growing the file first makes a full disk fail harmlessly."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        try:
            _put(descriptor, data[old_size:], old_size)
        except OSError:
            os.ftruncate(descriptor, old_size)
            raise
        _put(descriptor, data[:old_size], 0)
        os.ftruncate(descriptor, len(data))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _put(descriptor: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        count = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[count:], offset + count
