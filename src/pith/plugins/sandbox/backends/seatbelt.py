"""Seatbelt, on macOS: a profile for `sandbox-exec` that denies all but what it lists. A later rule beats an earlier."""

import os
from collections.abc import Iterable
from pathlib import Path

from pith.host.boundary import Access, Areas, writable_ancestors
from pith.host.folders import real

PROGRAM = "/usr/bin/sandbox-exec"
_USER_TEMP_DIR, _USER_CACHE_DIR = 65537, 65538  # _CS_DARWIN_USER_* in <unistd.h>, which Python has no names for
# None of these starts a program for its caller, as launchd, Launch Services and Apple events would.
_SERVICES = (
    "system.opendirectoryd.libinfo",  # users and groups
    "system.opendirectoryd.membership",
    "bsd.dirhelper",  # where the per-user folders are
    "cfprefsd.agent",  # preferences
    "cfprefsd.daemon",
    "logd",
    "system.logger",
    "system.notification_center",
    "PowerManagement.control",
    "FSEvents",  # file watchers
)
_NETWORK_SERVICES = (
    "SystemConfiguration.configd",
    "SystemConfiguration.DNSConfiguration",
    "networkd",
    "SecurityServer",  # this and the next two check certificates
    "trustd.agent",
    "ocspd",
)
_BASE = (
    "(version 1)",
    "(deny default)",
    "(allow process-fork process-exec)",
    "(allow process-info* (target same-sandbox))",
    # Each command has a sandbox of its own, and must be able to stop a server that an earlier one started.
    "(allow signal)",
    "(allow sysctl-read)",
    '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',  # other programs' environments, with pith's keys
    '(allow sysctl-write (sysctl-name "kern.grade_cputype"))',  # a query that Java makes
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    "(allow ipc-posix-sem ipc-posix-shm user-preference-read pseudo-tty)",
    "(allow file-read*)",
    '(allow file-write* file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+)$"))',
    '(allow file-ioctl (regex #"^/dev/(u?random|ttys[0-9]+)$"))',
    # Only terminals that the command opened itself.
    '(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
    # Apple's /usr/bin/git keeps this cache, even for `git status`.
    '(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db[^/]*$"))',
)
_RULES = {
    Access.HIDDEN: "(deny file-read-data file-write* {place})",
    Access.READ: "(allow file-read-data {place}) (deny file-write* {place})",
    Access.WRITE: "(allow file-read-data file-write* {place})",
}


def probe() -> list[str]:
    return [*command({}, Path("/private/tmp"), [], network=True), "/usr/bin/true"]


def user_folders() -> list[Path]:
    """The temporary and cache folders under /var/folders. Apple's tools use them whatever $TMPDIR says."""
    return [real(folder) for name in (_USER_TEMP_DIR, _USER_CACHE_DIR) if (folder := os.confstr(name))]


def command(areas: Areas, temp: Path, scratch: list[Path], *, network: bool) -> list[str]:
    """The words to put before a program. Paths go as parameters, so that none can be taken for a rule."""
    # The temporary folder is always open: the bash of macOS needs a file for each here-document.
    areas = _scratch_areas(scratch, areas) | areas | {temp: Access.WRITE}
    # Rules go by path, so renaming a folder would carry what is protected inside it out of their reach.
    protected = [path for path, access in areas.items() if access is not Access.WRITE]
    pinned = [*(path for path in areas if areas[path] is Access.WRITE), *writable_ancestors(areas, protected)]
    parameters = {path: f"P{number}" for number, path in enumerate(dict.fromkeys([*areas, *pinned]))}

    rules = [*_BASE, _lookup(_SERVICES)]
    if network:
        rules += ["(allow network* system-socket)", _lookup(_NETWORK_SERVICES)]
    for path in sorted(areas, key=lambda path: len(path.parts)):
        rules.append(_RULES[areas[path]].format(place=f'(subpath (param "{parameters[path]}"))'))
    rules += [f'(deny file-write-unlink (literal (param "{parameters[path]}")))' for path in dict.fromkeys(pinned)]
    definitions = [word for path, name in parameters.items() for word in ("-D", f"{name}={path}")]
    return [PROGRAM, *definitions, "-p", "\n".join(rules)]


def _scratch_areas(scratch: list[Path], areas: Areas) -> Areas:
    """If the workspace lies in a scratch folder, its neighbours there are the user's files, and stay read-only."""
    holders = [
        folder / path.relative_to(folder).parts[0] for folder in scratch for path in areas if folder in path.parents
    ]
    return dict.fromkeys(scratch, Access.WRITE) | dict.fromkeys(holders, Access.READ)


def _lookup(services: Iterable[str]) -> str:
    names = " ".join(f'(global-name "com.apple.{name}")' for name in services)
    return f"(allow mach-lookup {names})"
