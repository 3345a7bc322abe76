"""Landlock: the kernel's own sandbox, which needs nothing installed.

Its rules only grant, and a right on a folder holds for all that is in it. So a folder is hidden by granting
reading on each of its neighbours, and nothing inside a writable folder can be made read-only.
"""

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from pith.host import installing
from pith.host.boundary import Access, Areas
from pith.plugins.sandbox.backends.bubblewrap import graphics_cards

T = TypeVar("T")
Identity = tuple[int, int]
OLDEST_USABLE = 2  # before it, no file could be moved from one folder to another
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _MOVE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 13, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_CHANGE_FOLDER = 0b11_1111_1111_0000  # remove, make and move entries
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
_NO_NEW_PRIVILEGES, _SET_SECCOMP = 38, 22
_KEPT_BY_ROOT = 0b100_1111_1011  # the same capabilities as under bubblewrap
_SINKS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty")
_DEVICES = ("/dev/ptmx", "/dev/pts", "/dev/shm")
_SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}

_libc = ctypes.CDLL(None, use_errno=True)


@cache
def version() -> int:
    """Zero, where there is no Landlock."""
    try:
        return _checked(_libc.syscall, _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def start_scoped(start: Callable[[], T], *, mounts: bool) -> T:
    """Start a program that can signal other commands, but not pith or the user's own programs."""
    return _scoped_thread(mounts).submit(start).result() if version() >= 6 else start()


@cache
def _scoped_thread(mounts: bool) -> ThreadPoolExecutor:
    """Landlock binds one thread and its children. All commands descend from this one, and so share its scope."""

    def restrict() -> None:
        # A scope with any rule on files forbids mounts. One with none forbids moving files, once a child adds rules.
        ruleset = _ruleset(0 if mounts else _MOVE, _SCOPE_SOCKETS_AND_SIGNALS)
        if not mounts:
            _grant(ruleset, "/", _MOVE)
        _restrict(ruleset)
        os.close(ruleset)

    return ThreadPoolExecutor(1, "pith-landlock", restrict)


class Rules:
    """Turns areas into rules, which takes a walk around each hidden place."""

    def __init__(self) -> None:
        # Known by inode, so that a new name changes nothing.
        self._hidden: set[Identity] = set()
        self._on_the_way: set[Identity] = set()

    @contextmanager
    def confinement(self, areas: Areas, *, network: bool, read_only: bool) -> Iterator[Callable[[], None]]:
        """A function for a child to call before exec."""
        steps = None if network else _socket_filter(local_too=read_only)
        write = _WRITE_FILE | _CHANGE_FOLDER | (_TRUNCATE if version() >= 3 else 0)
        ruleset = _ruleset(write | _READ_FILE)

        def confine() -> None:
            _restrict(ruleset)
            if steps:  # each is 8 bytes
                _checked(
                    _libc.prctl, _SET_SECCOMP, 2, struct.pack("@HP", len(steps) // 8, ctypes.addressof(steps)), 0, 0
                )
            if os.geteuid() == 0:
                _drop_capabilities()

        try:
            self._grant_areas(ruleset, areas, write & ~_MAKE_DEVICES, read_only)
            yield confine
        finally:
            os.close(ruleset)

    def _grant_areas(self, ruleset: int, areas: Areas, write: int, read_only: bool) -> None:
        for path, access in areas.items():
            if access is Access.HIDDEN and (identity := _identity(path)):
                self._hidden.add(identity)
                self._on_the_way.update(filter(None, map(_identity, path.parents)))
        self._grant_around(ruleset, "/", _READ_FILE)
        for path, access in areas.items():
            if access is Access.WRITE:
                _grant(ruleset, path, write & ~_MOVE)  # or a secret could be moved to where it can be read
            if access is not Access.HIDDEN:
                self._grant_around(ruleset, path, _READ_FILE | (_MOVE if access is Access.WRITE else 0))
        for device in _SINKS if read_only else (*_SINKS, *_DEVICES, *graphics_cards()):
            _grant(ruleset, device, write)

    def _grant_around(self, ruleset: int, path: str | Path, rights: int) -> None:
        if not (identity := _identity(path)) or identity in self._hidden:
            return
        if identity not in self._on_the_way:
            _grant(ruleset, path, rights)
            return
        with suppress(OSError):
            for name in os.listdir(path):
                self._grant_around(ruleset, os.path.join(path, name), rights)


def _identity(path: str | Path) -> Identity | None:
    """None for a link, since rules go by what it leads to."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return None if stat.S_ISLNK(found.st_mode) else (found.st_dev, found.st_ino)


def _grant(ruleset: int, path: str | Path, rights: int) -> None:
    with suppress(OSError):  # what is missing, or takes no rule, stays closed
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                rights &= _READ_FILE | _WRITE_FILE | _TRUNCATE
            _checked(_libc.syscall, _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _ruleset(file_rights: int, scopes: int = 0) -> int:
    attributes = struct.pack("=QQQ", file_rights, 0, scopes)
    return _checked(_libc.syscall, _CREATE_RULESET, attributes, len(attributes), 0)


def _restrict(ruleset: int) -> None:
    _checked(_libc.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _checked(_libc.syscall, _RESTRICT_SELF, ruleset, 0)


def _drop_capabilities() -> None:
    header, sets = ctypes.create_string_buffer(struct.pack("=Ii", 0x20080522, 0)), ctypes.create_string_buffer(24)
    _checked(_libc.capget, header, sets)
    kept = struct.unpack_from("=I", sets.raw)[0] & _KEPT_BY_ROOT
    _checked(_libc.capset, header, struct.pack("=6I", kept, kept, 0, 0, 0, 0))


def _socket_filter(*, local_too: bool) -> ctypes.Array[ctypes.c_char]:
    """A seccomp filter that refuses to make sockets. Landlock's own network rules would leave UDP open."""
    if os.uname().machine not in _SOCKET_CALLS:
        fix = f"Run `{installing.package('bubblewrap')}`"
        raise OSError(errno.ENOSYS, f"Landlock cannot take the network away on this processor. {fix}")
    architecture, socket = _SOCKET_CALLS[os.uname().machine]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, refuse = 0x7FFF0000, 0x00050000 | errno.ENETUNREACH
    io_uring_setup, other_call_table, unix_family = 425, 0x40000000, 1
    # Each step: what to do, the steps to skip if true and if false, and a value.
    steps = [
        (load, 0, 0, 4),
        (if_equal, 0, 7, architecture),
        (load, 0, 0, 0),
        (if_at_least, 5, 0, other_call_table),
        (if_equal, 4, 0, io_uring_setup),
        (if_equal, 0, 2, socket),
        (load, 0, 0, 16),
        (if_equal, int(local_too), 1, unix_family),
        (give, 0, 0, allow),
        (give, 0, 0, refuse),
    ]
    return ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps), 8 * len(steps))


def _checked(function: Callable[..., int], *arguments: object) -> int:
    result = function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
