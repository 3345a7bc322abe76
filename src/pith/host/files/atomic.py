"""Replacing a file's content so that a crash or a full disk leaves the old file whole."""

import errno
import fcntl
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
        return _replace(path, data, mode, sync=sync)
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    if old.st_nlink == 1:
        with suppress(PermissionError):  # the folder, or the file's ownership, is not ours to change
            return _replace(path, data, 0o600, old, old.st_mode, sync=sync)
    return _overwrite(path, data, old.st_size)


def put(path: Path, data: bytes, mode: int) -> None:
    """Make the path itself a file or a symbolic link of exactly this mode, whichever it is now.

    No other name is written through: a hard link may be the very thing that is being taken back.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        with _temporary_beside(path) as temporary:
            os.symlink(data, temporary)
            os.replace(temporary, path)
    elif not path.is_symlink() and os.access(path, os.W_OK) and path.stat().st_nlink == 1:
        write(path, data)
        if path.stat().st_mode != mode:
            path.chmod(stat.S_IMODE(mode))
    else:
        _replace(path, data, 0o600, None, mode, sync=False)


def try_lock(descriptor: int) -> bool:
    """Take an exclusive lock, unless someone else holds one."""
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def remove_temporary_files(folder: Path) -> None:
    """A kill between naming a temporary file and putting it in its place leaves it behind."""
    with suppress(OSError):
        for temporary in folder.glob(f".pith-{'[0-9a-f]' * 8}.tmp"):
            temporary.unlink()


def _replace(
    path: Path, data: bytes, mode: int, old: os.stat_result | None = None, final_mode: int = 0, *, sync: bool
) -> None:
    """The new file has no name until it is whole, where the system allows: a kill then leaves nothing behind."""

    def fill(descriptor: int) -> None:
        _write_at(descriptor, data, 0)
        if old:
            _copy_metadata(descriptor, path, old)
        if final_mode:
            os.fchmod(descriptor, stat.S_IMODE(final_mode))
        if sync:
            os.fsync(descriptor)

    with _temporary_beside(path) as temporary:
        if unnamed := _open_unnamed(path.parent, mode):
            with unnamed:
                fill(unnamed.fileno())
                if _link(unnamed.fileno(), path):
                    return
                _link(unnamed.fileno(), temporary)
        if not temporary.exists():
            with FileIO(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
                fill(file.fileno())
        os.replace(temporary, path)


def _copy_metadata(descriptor: int, path: Path, old: os.stat_result) -> None:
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
def _temporary_beside(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".pith-{os.urandom(4).hex()}.tmp")
    try:
        yield temporary
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def _open_unnamed(folder: Path, mode: int) -> FileIO | None:
    with suppress(OSError, AttributeError):  # only Linux can, and not on every file system
        return FileIO(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "w")
    return None


def _link(descriptor: int, path: Path) -> bool:
    try:
        # The folder's descriptor goes unused, but only with one does Python ask the system to follow the link.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
    except OSError:
        return False
    return True


def _overwrite(path: Path, data: bytes, old_size: int) -> None:
    """A rename would break hard links. Growing the file first makes a full disk fail harmlessly."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        try:
            _write_at(descriptor, data[old_size:], old_size)
        except OSError:
            os.ftruncate(descriptor, old_size)
            raise
        _write_at(descriptor, data[:old_size], 0)
        os.ftruncate(descriptor, len(data))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        count = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[count:], offset + count
