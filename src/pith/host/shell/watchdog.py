"""Ends a session's commands when pith ends, even by kill -9.

A small shell waits on a pipe that only pith holds. When the pipe closes, it runs this file, which therefore
imports nothing of pith's.

On Linux each command is marked with a random value of the limit on file locks. The kernel has long ignored that
limit, and every descendant inherits it: also one that leaves its process group or clears its environment.
Elsewhere, commands are known by their process groups.
"""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 0.5
_LOCKS = 10  # RLIMIT_LOCKS
_SMALLEST_MARK = 1 << 40  # no limit that a person chose is this large
_WATCH = 'while read -r line; do groups=$line; done; [ "$groups" = over ] || exec "$@" $groups'


class Watchdog:
    def __init__(self, temp: Path | None) -> None:
        self._mark, self.mark_command = _new_mark()  # a line of bash that marks the shell that runs it
        reader, self.pipe = os.pipe()
        cleanup = [sys.executable, "-I", "-S", __file__, str(self._mark), str(temp or "")]
        try:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCH, "pith-watchdog", *cleanup],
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
        self._send(" ".join(map(str, groups)))

    def finish(self) -> None:
        kill_all(self._mark, [])
        self._send("over")
        os.close(self.pipe)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)

    def _send(self, line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self.pipe, f"{line}\n".encode())


def kill_all(mark: int, groups: list[int]) -> None:
    """SIGTERM comes first, so that programs such as git can remove their locks."""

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
    if sys.platform != "linux" or mark < _SMALLEST_MARK:
        return []
    return _running(lambda pid: mark in resource.prlimit(pid, _LOCKS))


def only_zombies_in(group: int) -> bool:
    """A group lasts until its zombies are collected, and the first process of a container may be slow to do that."""
    return sys.platform == "linux" and not _running(lambda pid: os.getpgid(pid) == group)


def _running(matches: Callable[[int], bool]) -> list[int]:
    """The processes that match, except zombies."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if matches(pid) and not Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z"):
                found.append(pid)
    return found


if __name__ == "__main__":
    kill_all(int(sys.argv[1]), [group for group in map(int, sys.argv[3:]) if group > 1])
    if sys.argv[2]:
        remove_folder(sys.argv[2])
