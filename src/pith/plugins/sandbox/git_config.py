"""Lets ordinary git commands, such as `push -u` and `remote add`, change the repository's read-only config.

git_wrapper.sh has git change a copy, and sends that here. The real file only ever gets settings that are known
to be harmless, so nothing depends on the wrapper, which any command can change or go around.
"""

import os
import re
import shlex
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pith.host import git
from pith.host.boundary import Boundary
from pith.host.folders import real
from pith.host.shell.program import BASH
from pith.host.words import one_line, some

REFUSAL = "could make git run a program outside the sandbox"
LARGEST_CONFIG = 1 << 20
_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK
_NAMES_A_REMOTE = re.compile(r"remote\.(.+\.(url|pushurl)|pushdefault)|branch\..+\.(remote|pushremote)")
# `x::` and an unknown `x://` start the program git-remote-x.
_PLAIN_ADDRESS = re.compile(r"((https?|ssh|git|file)://(?!-).*|(?!-|[\w+.-]+:(:|//)).*)")
_HARMLESS = re.compile(
    r"branch\..+\.(?!mergeoptions$)[\w-]+|remote\..+\.(fetch|tagopt|prune|gh-resolved)|user\.(name|email)"
    r"|push\.(default|autosetupremote)|pull\.(rebase|ff)|fetch\.prune|core\.(autocrlf|eol|filemode|ignorecase)"
)


def unsafe_changes(old: bytes, new: bytes) -> list[str]:
    """The keys that differ and are not known to be harmless. Order counts too, since the last value wins."""
    before, after = _unsafe_settings(old), _unsafe_settings(new)
    differing = set(before) ^ set(after) or (set(after) if before != after else set())
    return sorted({key for key, _, _ in differing})


def _unsafe_settings(config: bytes) -> list[tuple[str, str, str]]:
    listing = git.call(Path("/"), ["config", "--file", "-", "--no-includes", "--list", "-z"], input=config)
    settings = (setting.partition("\n") for setting in os.fsdecode(listing).split("\0")[:-1])
    return [setting for setting in settings if not _is_harmless(setting[0], setting[2])]


def _is_harmless(key: str, value: str) -> bool:
    return bool(_PLAIN_ADDRESS.fullmatch(value) if _NAMES_A_REMOTE.fullmatch(key) else _HARMLESS.fullmatch(key))


class ConfigWriter:
    def __init__(self, boundary: Boundary, program: str) -> None:
        self._program = os.path.abspath(program)
        self._boundary, self._repositories = boundary, boundary.git_folders
        self._folder = boundary.temp / f"git-{os.urandom(4).hex()}"
        self._requests: int | None = None

    def wrapper_folder(self) -> Path:
        """Made on first use, and again if a command has emptied $TMPDIR."""
        if not os.path.lexists(self._folder):
            self.close()
            temp = self._boundary.make_temp()
            places = "git={} own={} temp={}".format(*map(shlex.quote, map(str, (self._program, self._folder, temp))))
            head = f"#!{BASH}\n{places} repositories=({shlex.join(map(str, self._repositories))})\n"
            self._folder.mkdir(0o700)
            folder = os.open(self._folder, os.O_DIRECTORY | os.O_NOFOLLOW)  # a job could swap it for a link
            try:
                with open(os.open("git", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700, dir_fd=folder), "wb") as script:
                    script.write(os.fsencode(head) + Path(__file__).with_name("git_wrapper.sh").read_bytes())
                os.mkfifo(self._folder / "requests", 0o600)
                self._requests = os.open("requests", os.O_RDWR | os.O_NOFOLLOW, dir_fd=folder)
            finally:
                os.close(folder)
            threading.Thread(target=self._serve, args=(os.dup(self._requests),), daemon=True).start()
        return self._folder

    def close(self) -> None:
        if self._requests is not None:
            os.write(self._requests, b"\nend\n")
            os.close(self._requests)
            self._requests = None

    def _serve(self, descriptor: int) -> None:
        with open(descriptor, "rb") as requests:
            while (line := requests.readline(100)) != b"end\n":
                if request := re.fullmatch(rb"(\d+) (pith-[\d-]+)\n", line):
                    self._answer(int(request[1]), f"{self._boundary.temp}/{request[2].decode()}")

    def _answer(self, repository: int, stem: str) -> None:
        try:
            with _plain_file(Path(f"{stem}.config"), os.O_RDONLY) as file:
                answer = _save(self._repositories[repository] / "config", file.read(LARGEST_CONFIG))
        except (OSError, IndexError, git.GitError) as error:
            answer = str(error)
        with suppress(OSError), open(os.open(f"{stem}.answer", _FLAGS | os.O_WRONLY), "wb", buffering=0) as pipe:
            if stat.S_ISFIFO(os.fstat(pipe.fileno()).st_mode):
                pipe.write(os.fsencode(f"{one_line(answer, 500)}\n"))


@contextmanager
def _plain_file(path: Path, flags: int) -> Iterator[IO[bytes]]:
    """A command may have put a link or a pipe in its place."""
    with open(os.open(path, flags | _FLAGS), "r+b" if flags else "rb", buffering=0) as file:
        found = os.fstat(file.fileno())
        if real(path) != path or not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
            raise OSError(f"{path} is a link, or not a plain file")
        if found.st_size > LARGEST_CONFIG:
            raise OSError(f"{path} is over {LARGEST_CONFIG >> 20} MB")
        yield file


def _save(config: Path, new: bytes) -> str:
    lock = config.with_name("config.lock")  # git's own
    os.close(os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
    try:
        with _plain_file(config, os.O_RDWR) as file:
            old = file.read()
            if keys := unsafe_changes(old, new):
                return f"{some(keys, 3)} {REFUSAL}"
            # In place: a rename would detach the mount that keeps it read-only. Padded, so that no old text shows.
            os.pwrite(file.fileno(), new.ljust(len(old), b"\n"), 0)
            file.truncate(len(new))
        return "saved"
    finally:
        lock.unlink()
