"""Ends a session's commands when pith ends, even by kill -9.

A small shell waits on a pipe that only pith holds. When the pipe closes, it runs this file, which therefore
imports nothing of pith's.

On Linux each command is marked with a random value of the limit on file locks. The kernel has long ignored that
limit, and every descendant inherits it: also one that leaves its process group or clears its environment.
Elsewhere, commands are known by their process groups.
"""

from __future__ import annotations

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 0.5
_LOCKS = 10  # RLIMIT_LOCKS
_SMALLEST_MARK = 1 << 40  # no limit that a person chose is this large
_WATCH = 'while read -r line; do groups=$line; done; [ "$groups" = over ] || exec "$@" $groups'


class Reaper:
    def __init__(self, litter: Path | None) -> None:
        self._mark, self.marking = _new_mark()  # `marking` is a line of bash that marks the shell that runs it
        reader, self.lifeline = os.pipe()
        sweeper = [sys.executable, "-I", "-S", __file__, str(self._mark), str(litter or "")]
        try:
            self._watcher = subprocess.Popen(
                ["/bin/sh", "-c", _WATCH, "pith-reaper", *sweeper],
                stdin=reader,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
                start_new_session=True,
            )
        finally:
            os.close(reader)

    def watch(self, groups: Iterable[int]) -> None:
        """Name all the process groups that are running with no mark."""
        self._say(" ".join(map(str, groups)))

    def finish(self) -> None:
        sweep(self._mark, [])
        self._say("over")
        os.close(self.lifeline)
        with suppress(subprocess.TimeoutExpired):
            self._watcher.wait(GRACE_SECONDS)

    def _say(self, line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self.lifeline, f"{line}\n".encode())


def sweep(mark: int, groups: list[int]) -> None:
    """Ask first, so that git and its like can remove their locks."""

    def send(number: int) -> bool:
        reached = False
        for target in [-group for group in groups] + _marked(mark):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)
                reached = True
        return reached

    # All are halted first: a shell that saw its child die would go on to its next command.
    if not send(signal.SIGSTOP):
        return
    for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT):
        send(number)
    deadline = time.monotonic() + GRACE_SECONDS
    while send(0) and time.monotonic() < deadline:
        time.sleep(0.01)
    while send(signal.SIGKILL) and time.monotonic() < deadline + GRACE_SECONDS:
        time.sleep(0.01)


def remove_folder(path: str | Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path):  # some tools leave read-only folders
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        shutil.rmtree(path, ignore_errors=True)


def _new_mark() -> tuple[int, str]:
    if sys.platform != "linux":
        return 0, ""
    # Inside another pith's command, the hard limit stays that one's mark, and the soft limit becomes ours.
    outer = resource.getrlimit(_LOCKS)[1]
    ceiling = 1 << 62 if outer == resource.RLIM_INFINITY else outer
    if ceiling < 2 * _SMALLEST_MARK:
        return 0, ""
    mark = ceiling - 1 - int.from_bytes(os.urandom(8)) % (ceiling // 2)
    return mark, f"ulimit {'' if outer == resource.RLIM_INFINITY else '-S '}-x {mark}"


def _marked(mark: int) -> list[int]:
    found = []
    if sys.platform == "linux" and mark >= _SMALLEST_MARK:
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if mark in resource.prlimit(pid, _LOCKS) and not _is_zombie(pid):
                    found.append(pid)
    return found


def only_zombies_in(group: int) -> bool:
    """A group lasts until its dead are collected, and the first process of a container may be slow to do that."""
    if sys.platform != "linux":
        return False
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getpgid(pid) == group and not _is_zombie(pid):
                return False
    return True


def _is_zombie(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")


if __name__ == "__main__":
    sweep(int(sys.argv[1]), [group for group in map(int, sys.argv[3:]) if group > 1])
    if sys.argv[2]:
        remove_folder(sys.argv[2])
