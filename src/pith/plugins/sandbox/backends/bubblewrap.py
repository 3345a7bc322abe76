"""bubblewrap: each command gets its own view of the files, built from mounts.

There is no process namespace, since a server that one command starts must go on running, and the next must
be able to stop it.
"""

import os
import shutil
import stat
from functools import cache
from glob import glob
from pathlib import Path

from pith.host.boundary import Access, Areas, access_in, writable_ancestors

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# What root needs to work on other users' files, as in a container. The rest could undo the mounts.
_KEPT_BY_ROOT = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE")
# Services that would start a program outside the sandbox for whoever asks.
_SERVICES = ("/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/systemd/private", "/run/WSL")
# Not all of the user's runtime folder: some version managers put programs there.
_USER_SERVICES = ("bus", "systemd", "docker.sock", "podman", "gnupg", "keyring", "gcr", "openssh_agent", "emacs")


@cache
def _program() -> str:
    """The system's own comes first: PATH may name a folder that commands can write to."""
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap") or "/usr/bin/bwrap"


@cache
def graphics_cards() -> list[str]:
    return [found for pattern in ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg") for found in glob(pattern)]


@cache
def _services() -> list[Path]:
    own = [f"/run/user/{os.getuid()}/{name}" for name in _USER_SERVICES]
    return [Path(os.path.realpath(path)) for path in (*_SERVICES, *own)]


def is_setuid() -> bool:
    return bool(os.stat(_program()).st_mode & stat.S_ISUID)


def is_installed() -> bool:
    return os.path.exists(_program())


def apparmor_restricts() -> bool:
    """Since Ubuntu 24.04, a program needs an AppArmor profile to use a user namespace, unless root runs it."""
    try:
        return os.geteuid() != 0 and APPARMOR_SWITCH.read_text().strip() == "1"
    except OSError:
        return False


def probe() -> list[str]:
    return [*_base(network=False), "--", "/bin/sh", "-c", ":"]


def command(areas: Areas, temp: Path, cwd: Path, kept_in_tmp: list[Path], *, network: bool) -> list[str]:
    """The words to put before a program."""
    areas = {path: access for path, access in areas.items() if os.path.exists(path)}
    writes = areas[temp] is Access.WRITE
    words = _base(network=network)
    for device in graphics_cards() if writes else []:
        words += ["--dev-bind", device, device]
    read_only = [] if writes else ["/dev"]
    if Path("/tmp") not in kept_in_tmp:
        words += ["--bind", str(temp), "/tmp"]
        read_only += [] if writes else ["/tmp"]
    mounts = {path: access_in(areas, path) for path in kept_in_tmp} | dict.fromkeys(_services(), Access.HIDDEN)
    # A mount point cannot be renamed, so neither can the folders on the way to what is hidden.
    hidden = [path for path, access in areas.items() if access is Access.HIDDEN]
    mounts |= dict.fromkeys(writable_ancestors(areas, hidden), Access.WRITE) | areas
    for path, access in sorted(mounts.items(), key=lambda mount: len(mount[0].parts)):
        if not os.path.exists(path):
            continue
        if access is not Access.HIDDEN:
            words += ["--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path)]
        elif access_in(mounts, path.parent) is Access.HIDDEN:
            continue
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            read_only.append(str(path))
        else:
            words += ["--ro-bind", "/dev/null", str(path)]
    for folder in read_only:  # last, since mount points had to be made in them
        words += ["--remount-ro", folder]
    return [*words, "--chdir", str(cwd), "--"]


def _base(*, network: bool) -> list[str]:
    words = [_program(), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-ipc"]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
        words += [word for name in _KEPT_BY_ROOT for word in ("--cap-add", f"CAP_{name}")]
    return words if network else [*words, "--unshare-net"]
