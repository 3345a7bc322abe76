"""Starts a program inside the boundary, with whichever back end works on this machine."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from pith.host import installing
from pith.host.boundary import Access, Boundary, within
from pith.host.shell.session import ReadOnly
from pith.host.words import one_line
from pith.plugins.sandbox.backends import bubblewrap, landlock, seatbelt

BACK_ENDS = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
_APPARMOR_FIX = (
    "sudo apt install apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
LANDLOCK_LIMIT = "Under Landlock, commands can change git's hooks and settings; pith only reports it."


def no_sandbox_warning() -> str:
    return f"No sandbox works here, so commands run unconfined. {why_unavailable(BACK_ENDS[0])}"


def why_unavailable(name: str) -> str:
    """The cause and the fix, for a back end that does not work here."""
    if name not in BACK_ENDS:
        return f"This system has no {name}."
    if name == "landlock":
        return "Landlock needs Linux 5.19 or later, with the module switched on."
    if name == "seatbelt":
        return f"sandbox-exec failed, as it does inside another sandbox: {_probe_error(name)}"
    if not bubblewrap.is_installed():
        then = f" && {_APPARMOR_FIX}" if bubblewrap.apparmor_restricts() else ""
        return f"bubblewrap is not installed. Run `{installing.package('bubblewrap')}{then}`."
    if blocked_by_apparmor():
        return f"AppArmor keeps bubblewrap from using user namespaces. Load its profile: `{_APPARMOR_FIX}`."
    cure = "It needs user namespaces, which a container or a sysctl may forbid."
    return f"bubblewrap is installed, but fails with {_probe_error(name)!r}. {cure}"


def blocked_by_apparmor() -> bool:
    error = _probe_error("bubblewrap") or ""
    return bubblewrap.apparmor_restricts() and bool(re.search("Permission denied|not permitted|No permissions", error))


def available(wanted: str = "auto") -> str:
    """The back end that this value of the `sandbox` setting gives here, or "none"."""
    return next((name for name in BACK_ENDS if wanted in ("auto", name) and _works(name)), "none")


def _works(name: str) -> bool:
    return landlock.version() >= landlock.OLDEST_USABLE if name == "landlock" else _probe_error(name) is None


@cache
def _probe_error(name: str) -> str | None:
    probe = bubblewrap.probe() if name == "bubblewrap" else seatbelt.probe()
    try:
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, env={"LC_ALL": "C"})
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return one_line(done.stderr.decode(errors="replace"), 200) if done.returncode else None


class Sandbox:
    def __init__(self, back_end: str, boundary: Boundary, *, network: bool) -> None:
        self.back_end, self.boundary, self.network = back_end, boundary, network
        self._rules = landlock.Rules()

    def start(
        self, program: list[str], *, read_only: ReadOnly, cwd: Path, offline: bool = False, **options: Any
    ) -> subprocess.Popen[bytes]:
        """`subprocess.Popen`, confined. A read-only program has no network, and writes nowhere."""
        temp, network = self.boundary.make_temp(), self.network and not (read_only or offline)
        areas = self.boundary.for_commands(read_only=bool(read_only))
        if read_only == "except_temp":
            areas[temp] = Access.WRITE
        if self.back_end == "seatbelt":
            words = seatbelt.command(areas, temp, [] if read_only else seatbelt.user_folders(), network=network)
            return subprocess.Popen(words + program, cwd=cwd, **options)
        if self.back_end == "bubblewrap":
            program = bubblewrap.command(areas, temp, cwd, self._kept_in_tmp(), network=network) + program
            if bubblewrap.is_setuid():  # Landlock would take away the rights that it needs
                return subprocess.Popen(program, cwd=cwd, **options)
            return landlock.start_scoped(lambda: subprocess.Popen(program, cwd=cwd, **options), mounts=True)
        with self._rules.confinement(areas, network=network, read_only=bool(read_only)) as confine:
            options["preexec_fn"] = confine
            return landlock.start_scoped(lambda: subprocess.Popen(program, cwd=cwd, **options), mounts=False)

    def locate(self, path: Path) -> Path:
        """Where a path that a command uses really is: under bubblewrap, its /tmp is the private folder."""
        in_private_tmp = self.back_end == "bubblewrap" and path.is_relative_to("/tmp")
        if in_private_tmp and not within(path, [self.boundary.temp, *self._kept_in_tmp()]):
            return self.boundary.make_temp() / path.relative_to("/tmp")
        return path

    def can_enter(self, folder: Path) -> bool:
        return self.locate(folder) == folder and not self.boundary.hides(folder)

    def _kept_in_tmp(self) -> list[Path]:
        """The folders of the real /tmp that hold the workspace, the home folder or programs."""
        boundary = self.boundary
        programs = [Path(folder) for folder in os.get_exec_path() if folder.startswith("/tmp/")]
        needed = [*boundary.work_folders, *boundary.readable, Path.home(), *programs]
        tops = (Path(*path.parts[:3]) for path in needed if path.parts[:2] == ("/", "tmp"))
        return list(dict.fromkeys(tops))
