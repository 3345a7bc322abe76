"""Finds llama-server and Ollama, or installs conda-forge's builds of them into pith's cache."""

from __future__ import annotations

import fcntl
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from pith.core.events import Event, Notice
from pith.core.model import ModelError
from pith.workspace import own_python
from pith.workspace.folders import Folders, private_folder

# Best first. A build that this machine's driver cannot run fails to solve, and the next is taken.
BUILDS = {"metal": ("mps*", "cpu*"), "cuda": ("cuda*", "vulkan*", "cpu*"), "vulkan": ("vulkan*", "cpu*"), "": ("cpu*",)}
_PACKAGES = {"llama-server": "llama.cpp", "ollama": "ollama"}
_WHOLE = "installed"  # a file that is written last


def find(program: str, folders: Folders) -> Path | None:
    if (on_path := shutil.which(program)) and os.path.isabs(on_path):
        return Path(on_path)
    prefix = _prefix(program, folders)
    return prefix / "bin" / program if (prefix / _WHOLE).exists() else None


def install(program: str, gpu: str, folders: Folders, tell: Callable[[Event], None]) -> Path:
    package, prefix = _PACKAGES[program], _prefix(program, folders)
    with (private_folder(prefix.parent) / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if found := find(program, folders):
            return found
        tell(Notice("local", f"Installing {package} from conda-forge into {prefix}."))
        trouble = ""
        for build in BUILDS[gpu]:
            shutil.rmtree(prefix, ignore_errors=True)
            command = [*own_python.command(__name__), f"{package} * {build}", str(prefix)]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if done.returncode == 0 and (prefix / "bin" / program).exists():
                (prefix / _WHOLE).write_text(build)
                shutil.rmtree(prefix.parent / "downloads", ignore_errors=True)
                if gpu and build == "cpu*":
                    tell(
                        Notice("local", f"No {gpu} build could be installed, so the model runs on the CPU.", "warning")
                    )
                return prefix / "bin" / program
            trouble = " ".join(done.stderr.split())[-300:]
    raise ModelError(f"Cannot install {package}: {trouble} Check the network, or put {program} on PATH yourself.")


def folder(folders: Folders) -> Path:
    return folders.cache / "local" / "programs"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _prefix(program: str, folders: Folders) -> Path:
    """One each: installed together, Ollama's runner crashes."""
    return folder(folders) / _PACKAGES[program]


async def _solve_and_install(spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, solve
    from rattler import install as link

    downloads = prefix.parent / "downloads"
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await link(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":  # a process of its own, since py-rattler can crash while the interpreter shuts down
    import asyncio

    try:
        asyncio.run(_solve_and_install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
