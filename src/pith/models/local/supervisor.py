"""The process that stays with llama-server: once it is idle or told to stop, this saves its cache and ends it.

Usage: python -m pith.models.local.supervisor FOLDER IDLE_SECONDS HYBRID LOCK_DESCRIPTOR COMMAND...
"""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from pith.models.local import machine
from pith.models.local.server import Server


def supervise(server: Server, idle: float, hybrid: bool, lock: int, command: list[str]) -> None:
    told_to_stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: told_to_stop.set())
    with subprocess.Popen(command, pass_fds=[lock]) as llama:
        try:
            while llama.poll() is None and not told_to_stop.wait(0.2):
                # Many builds cannot use a hybrid model's saved cache (ggml-org/llama.cpp#25913), so it stays in memory.
                if hybrid and server.has_open_session():
                    server.last_use.touch()
                if _should_stop(server, idle):
                    with suppress(BlockingIOError), machine.locked(server.control_lock, wait=False):
                        if server.is_busy():
                            server.last_use.touch()
                        elif _should_stop(server, idle):
                            return _save_and_stop(server, llama)
            _save_and_stop(server, llama)
        finally:
            llama.kill()


def _should_stop(server: Server, idle: float) -> bool:
    """Idle for too long, or without the files by which a pith could find it."""
    try:
        return time.time() - server.last_use.stat().st_mtime > idle or not server.state.exists()
    except OSError:
        return True


def _save_and_stop(server: Server, llama: subprocess.Popen[bytes]) -> None:
    if llama.poll() is None and (running := server.running()) and not server.is_busy():
        saved = server.call(running, "/slots/0?action=save", {"filename": "unfinished"})
        if saved and saved.get("n_saved"):
            (server.caches / "unfinished").replace(server.caches / running.cache)
        (server.caches / "unfinished").unlink(missing_ok=True)
    llama.terminate()
    with suppress(subprocess.TimeoutExpired):
        llama.wait(10)


if __name__ == "__main__":
    supervise(Server(Path(sys.argv[1])), float(sys.argv[2]), sys.argv[3] == "1", int(sys.argv[4]), sys.argv[5:])
