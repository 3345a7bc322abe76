"""A bare git repository of pith's own, holding file contents and folder listings.

Objects are written here rather than by `git add`: that saves a process for each call, and no attribute,
filter or nested repository can change what is stored. Trees keep each file's full permissions.
"""

import fcntl
import hashlib
import os
import re
import stat
import subprocess
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pith.host import git
from pith.host.files import atomic
from pith.host.folders import private_folder

VERSION = 1
UNCOVERED = 0o160000  # git's mode for an entry whose content is elsewhere
_TREE_ROW = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
_ISOLATED = {"GIT_DIR": ".", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class CheckpointError(Exception):
    """Files cannot be saved or brought back. The message is for the user."""


class Entry(NamedTuple):
    """One version of a file, link or folder."""

    mode: int
    id: str

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def covered(self) -> bool:
        return self.mode != UNCOVERED


def object_id(kind: bytes, data: bytes) -> str:
    return hashlib.sha1(b"%b %d\0%b" % (kind, len(data), data), usedforsecurity=False).hexdigest()


class Objects:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._packer: subprocess.Popen[bytes] | None = None
        self._reader: subprocess.Popen[bytes] | None = None

    def open(self) -> None:
        """Create the store if it is missing, and keep it from being pruned until `close`."""
        while self._lock is None:
            lock = os.open(private_folder(self.path), os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_SH)
            try:
                if os.fstat(lock).st_nlink:  # or it was pruned away while we waited
                    self._prepare()
                    self._lock = os.dup(lock)
            finally:
                os.close(lock)

    def close(self) -> None:
        self.stop_reader()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def stop_reader(self) -> None:
        """End the process that `get` may have started."""
        if self._reader:
            self._reader.communicate()
            self._reader = None

    def check_version(self) -> None:
        with suppress(FileNotFoundError):
            found = re.search(rb"\[pith\]\s*version = (\d+)", (self.path / "config").read_bytes())
            if found and int(found[1]) > VERSION:
                raise CheckpointError(f"{self.path} is in format {int(found[1])}. Upgrade pith to use it.")

    def put(self, kind: bytes, data: bytes) -> str:
        name = object_id(kind, data)
        if self._packer and self._packer.stdin and kind == b"blob":
            self._packer.stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))
            return name
        path = f"{self.path}/objects/{name[:2]}/{name[2:]}"
        with suppress(FileNotFoundError):
            if os.stat(path).st_size:  # a power cut can leave an empty file
                return name
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700)
        atomic.put(Path(path), zlib.compress(b"%b %d\0%b" % (kind, len(data), data), 1), stat.S_IFREG | 0o600)
        return name

    @contextmanager
    def packing(self) -> Iterator[None]:
        """Contents that are put meanwhile go into one pack, as thousands of small files would be slow."""
        with suppress(git.GitError):  # without git they are stored one by one
            self._packer = git.start(self.path, ["fast-import", "--quiet", "--depth=0"], env=_ISOLATED)
        try:
            yield
        finally:
            if packer := self._packer:
                self._packer = None
                _, errors = packer.communicate()
                if packer.returncode:
                    raise CheckpointError(os.fsdecode(errors).strip().split("\n")[0] or "git fast-import failed")

    def get(self, name: str, kind: bytes = b"blob") -> bytes:
        try:
            data = zlib.decompress(Path(self.path, "objects", name[:2], name[2:]).read_bytes()).partition(b"\0")[2]
        except (FileNotFoundError, zlib.error):
            data = self._get_packed(name)
        if object_id(kind, data) != name:
            raise CheckpointError("its saved copy is missing or damaged")
        return data

    def put_tree(self, entries: Mapping[bytes, Entry]) -> str:
        names = sorted(entries, key=lambda name: name + b"/" if entries[name].is_folder else name)
        rows = (b"%o %b\0%b" % (entries[name].mode, name, bytes.fromhex(entries[name].id)) for name in names)
        return self.put(b"tree", b"".join(rows))

    def get_tree(self, name: str) -> dict[bytes, Entry]:
        return {row[1]: Entry(int(row[0], 8), row[2].hex()) for row in _TREE_ROW.findall(self.get(name, b"tree"))}

    def commit(self, tree: str, message: str, parent: str | None = None) -> str:
        who = f"pith <pith@localhost> {int(time.time())} +0000"
        head = f"tree {tree}\n" + (f"parent {parent}\n" if parent else "")
        return self.put(b"commit", f"{head}author {who}\ncommitter {who}\n\n{message}\n".encode(errors="replace"))

    def git(self, *words: str) -> bytes:
        return git.call(self.path, words, env=_ISOLATED)

    def _prepare(self) -> None:
        self.check_version()
        if not (self.path / "config").exists():
            for name in ("objects", "refs/tags", "turns"):
                private_folder(self.path / name)
            atomic.write(self.path / "HEAD", b"ref: refs/heads/main\n", 0o600, sync=False)
            core = "[core]\nbare = true\ncompression = 1\nsharedRepository = 0600\n"
            atomic.write(self.path / "config", f"{core}[pith]\nversion = {VERSION}\n".encode(), 0o600, sync=False)
        os.utime(self.path / "HEAD")  # when it was last used

    def _get_packed(self, name: str) -> bytes:
        self._reader = self._reader or git.start(self.path, ["cat-file", "--batch"], env=_ISOLATED)
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        head = self._reader.stdout.readline().split()
        return self._reader.stdout.read(int(head[2]) + 1)[:-1] if len(head) == 3 else b""
