"""The command that installs what is missing, for this machine and for the way that pith was installed."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from importlib.util import find_spec

DISTRIBUTION = "pith-agent"
_MANAGERS = {
    "apt": "sudo apt install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
    "brew": "brew install",
}
_NAMED_OTHERWISE = {("brew", "chromium"): "--cask google-chrome"}


def package(name: str) -> str:
    """For a system package, such as git or ripgrep."""
    usual = "brew" if sys.platform == "darwin" else "apt"
    manager = next(filter(shutil.which, (usual, *_MANAGERS)), usual)
    return f"{_MANAGERS[manager]} {_NAMED_OTHERWISE.get((manager, name), name)}"


def extra(name: str) -> str:
    """Names the extra's own packages, since the folder or address that pith came from may be gone."""
    from importlib.metadata import requires

    rows = (row.partition(";") for row in requires(DISTRIBUTION) or ())
    wanted = [package.strip() for package, _, marker in rows if re.search(rf"extra == .{name}\b", marker)]
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return shlex.join(["pipx", "inject", DISTRIBUTION, *wanted])
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
