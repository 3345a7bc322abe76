"""Starts, finds and stops the one llama-server that every pith of this user shares."""

import fcntl
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from pith.core.events import Notice
from pith.core.messages import Json, Value
from pith.core.model import ModelError
from pith.host import own_python
from pith.host.files import atomic, stored
from pith.host.folders import private_folder
from pith.models import Emit
from pith.models.formats.builder import digest
from pith.models.http import fetch
from pith.models.local import gguf, machine, projector, sizing, tuning
from pith.models.local.library import Pulled
from pith.models.local.program import Program, free_port

LONGEST_START = 900
LONGEST_STOP = 120
SLOW_BUILD = (
    "This llama-server was built without AVX2, so whatever runs on the CPU is far slower than it could be. "
    "`pith local pull` installs a faster one."
)


class Running(Value):
    name: str
    cache: str  # the name of its saved prompt cache, which also tells one model file from another
    port: int
    pid: int  # the supervisor's, who leads the process group
    window: int
    slow: bool = False  # its build

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"


class Server:
    """Locks show what is running, since a file may be stale and a process id reused."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log, self.caches, self.last_use = folder / "server.log", folder / "prompts", folder / "last-use"
        self.state, self._key, self._alive = folder / "server.json", folder / "key", folder / "alive.lock"
        self._sessions = folder / "sessions.lock"
        self.control_lock = folder / "turn.lock"  # held by whoever starts or stops the server, or is about to use it

    def key(self) -> str:
        return self._key.read_text().strip()

    def running(self) -> Running | None:
        return stored.read(self.state, Running, ModelError) if self._is_alive() else None

    def open_session(self) -> IO[str]:
        """The session counts as open until this file is closed, or its process ends."""
        lock = self._sessions.open("a")
        fcntl.flock(lock, fcntl.LOCK_SH)
        return lock

    def has_open_session(self) -> bool:
        return _is_locked(self._sessions, fcntl.LOCK_EX)

    def is_busy(self) -> bool:
        slots = self.call(running, "/slots") if (running := self.running()) else None
        return any(slot.get("is_processing") for slot in slots or [])

    def ensure(self, program: Program, model: Pulled, requested: int | None, idle: float, emit: Emit) -> Running:
        with machine.locked(self.control_lock):
            self.last_use.touch()
            running = self.running()
            if running and _serves(running, program, model, requested):
                return running
            while running and self.is_busy():  # with another pith's reply
                time.sleep(0.5)
            self._stop()
            shape, here = gguf.shape_of(model.path), machine.detect()
            if here.has_strong_gpu and not program.sees_gpu:
                emit(Notice("local", f"{program.name} cannot use this GPU, so the model runs on the CPU.", "warning"))
            if program.is_slow:
                emit(Notice("local", SLOW_BUILD, "warning"))
            after = " without an open session" if shape.hybrid else ""
            emit(Notice("local", f"Starting llama-server. It stops after {idle / 60:g} idle minutes{after}."))
            cautious = ("--ctx-size", str(requested or min(shape.window, sizing.LEAST_WINDOW)))
            tries = [tuning.flags(program, shape, here, requested), cautious]
            if vision := projector.beside(model.path):
                with_vision = replace(shape, weights=shape.weights + vision.stat().st_size)
                if sizing.fits(with_vision, here) or not sizing.fits(shape, here):
                    tries.insert(0, (*tuning.flags(program, with_vision, here, requested), "--mmproj", str(vision)))
            for flags in dict.fromkeys(tries):
                if running := self._start(program, model, flags, idle, shape.hybrid):
                    if vision and "--mmproj" not in flags:
                        text = f"{vision.name} does not load, or does not fit in memory, so the model sees no images."
                        emit(Notice("local", text, "warning"))
                    return running
            raise ModelError(f"llama-server did not start: {self._logged_error()} See {self.log}.", "unreachable")

    def stop(self) -> Running | None:
        if not self.folder.is_dir():
            return None
        with machine.locked(self.control_lock):
            return self._stop()

    def call(self, running: Running, path: str, body: Json | None = None, timeout: float = LONGEST_STOP) -> Any:
        """None, for any failure."""
        headers = {"Authorization": f"Bearer {self.key()}"}
        status, answer = fetch(f"http://127.0.0.1:{running.port}{path}", headers, timeout, body)
        return answer if status == 200 else None

    def _start(
        self, program: Program, model: Pulled, flags: Sequence[str], idle: float, hybrid: bool
    ) -> Running | None:
        atomic.write(self._key, self.key().encode() if self._key.exists() else os.urandom(24).hex().encode(), 0o600)
        self.state.unlink(missing_ok=True)
        port = free_port()
        command = [*program.command, "--model", model.path, "--host", "127.0.0.1", "--port", port, "--parallel", 1]
        command += ["--api-key-file", self._key, "--slot-save-path", private_folder(self.caches)]
        command += ["--jinja", "--no-webui", *flags]
        inherited = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_TOKEN"))}
        with self._alive.open("a") as alive, self.log.open("wb") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)  # the supervisor and llama-server inherit it
            supervisor = [
                *own_python.command("pith.models.local.supervisor"),
                self.folder,
                idle,
                int(hybrid),
                alive.fileno(),
            ]
            process = subprocess.Popen(
                list(map(str, supervisor + command)),
                cwd=self.folder,
                env={"LLAMA_ARG_CACHE_RAM": "1024"} | inherited,  # its own 8 GB would not have been counted
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[alive.fileno()],
                start_new_session=True,
            )
        running = Running(model.name, cache_name(model.path), port, process.pid, 0, program.is_slow)
        try:
            stored.write(self.state, running)
            return self._ready(running) if self._wait_until_healthy(running, process) else None
        except BaseException:
            _signal(os.killpg, process.pid, signal.SIGKILL)
            process.wait()
            raise

    def _ready(self, running: Running) -> Running:
        """Only the server knows the window that --fit chose."""
        properties = self.call(running, "/props") or {}
        window = properties.get("default_generation_settings", {}).get("n_ctx") or sizing.LEAST_WINDOW
        stored.write(self.state, ready := replace(running, window=window))
        return ready

    def _wait_until_healthy(self, running: Running, process: subprocess.Popen[bytes]) -> bool:
        deadline = time.monotonic() + LONGEST_START
        while not self.call(running, "/health", timeout=5):
            if process.poll() is not None:
                return False
            if time.monotonic() > deadline:
                raise ModelError(f"llama-server is still not ready. See {self.log}.", "unreachable")
            time.sleep(0.05)
        if (self.caches / running.cache).exists():
            self.call(running, "/slots/0?action=restore", {"filename": running.cache})
        self.last_use.touch()
        process.returncode = 0  # it is meant to outlive us, and Popen would warn of that
        return True

    def _stop(self) -> Running | None:
        if not (running := self.running()):
            return None
        # The supervisor saves the cache first. If it is gone or stuck, the whole group is ended.
        steps = ((os.kill, signal.SIGTERM, LONGEST_STOP + 20), (os.killpg, signal.SIGKILL, 10))
        for send, number, seconds in steps:
            deadline = time.monotonic() + seconds * _signal(send, running.pid, number)
            while self._is_alive() and time.monotonic() < deadline and (send is os.killpg or _exists(running.pid)):
                time.sleep(0.02)
            if not self._is_alive():
                break
        return running

    def _is_alive(self) -> bool:
        return _is_locked(self._alive, fcntl.LOCK_SH)

    def _logged_error(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        errors = [line for line in lines if re.search(r"error|failed|unknown|invalid", line, re.IGNORECASE)]
        return (errors[0] if errors else lines[-1] if lines else "its log is empty").strip()[:300].rstrip(".") + "."


def cache_name(model: Path) -> str:
    try:
        facts = model.stat()
    except OSError as error:
        raise ModelError(f"Cannot read {model}: {error.strerror}. Run `pith local pull` to fetch it again.") from None
    return digest(f"{model} {facts.st_size} {facts.st_mtime_ns}") + ".bin"


def _serves(running: Running, program: Program, model: Pulled, requested: int | None) -> bool:
    # A window of 0 was left by a pith that was killed during the start. llama.cpp rounds a window up to 256 tokens.
    window_suits = running.window > 0 and (requested is None or 0 <= running.window - requested < 256)
    return running.cache == cache_name(model.path) and window_suits and (not running.slow or program.is_slow)


def _is_locked(path: Path, against: int) -> bool:
    try:
        with path.open() as lock:
            fcntl.flock(lock, against | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _signal(send: Callable[[int, int], None], pid: int, number: int) -> bool:
    try:
        send(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _exists(pid: int) -> bool:
    with suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)  # if we started it, it would linger as a zombie
    return _signal(os.kill, pid, 0)
