"""The command that installs what is missing, for this machine and for the way that pith was installed."""

import os
import shlex
import shutil
import sys
from importlib.util import find_spec

DISTRIBUTION = "pith-agent"
# As in pyproject.toml. Package metadata is slow to load, and a copy of the source has none.
EXTRAS = {"browser": ["playwright>=1.66"], "gaia": ["pyarrow"], "litellm": ["litellm>=1.114"], "ray": ["ray"]}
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
    wanted = EXTRAS[name]
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return shlex.join(["pipx", "inject", DISTRIBUTION, *wanted])
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
