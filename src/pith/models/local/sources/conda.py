"""conda-forge's llama.cpp, which has Metal, CUDA or Vulkan, but on x86 no AVX2."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pith.core.events import Notice
from pith.host import own_python
from pith.models import Emit
from pith.models.local import machine
from pith.models.local.library import Unavailable
from pith.models.local.program import Program
from pith.models.local.sizing import Machine

VERSION = "9222"
TITLE = f"conda-forge's llama.cpp {VERSION}"
FOLDER = "llama.cpp"
OLLAMA = "ollama ==0.24.0 cpu*"  # for its importer


def specs(gpu: str) -> list[str]:
    """Every build without CUDA is named cpu_*, though it has Metal on Apple silicon and Vulkan on Linux."""
    return [f"llama.cpp =={VERSION} {build}" for build in (("cuda*", "cpu*") if gpu == "cuda" else ("cpu*",))]


def install(prefix: Path, here: Machine, emit: Emit) -> None:
    emit(Notice("local", f"Installing {TITLE} into {prefix}."))
    create(prefix, specs(here.gpu))


def program(prefix: Path) -> Program:
    return Program((str(prefix / "bin" / "llama-server"),), str(prefix / "bin" / "llama-server"))


def create(prefix: Path, choices: Sequence[str]) -> None:
    """Installs the first that solves, which a build for a newer driver does not. py-rattler checks each SHA-256."""
    for spec in choices:
        shutil.rmtree(prefix, ignore_errors=True)
        done = machine.run([*own_python.command(__name__), spec, str(prefix)])
        if done.returncode == 0:
            shutil.rmtree(prefix.parent / "downloads", ignore_errors=True)
            return
    raise Unavailable(f"Cannot install {spec} from conda-forge ({' '.join(done.stderr.split())[-200:]}).")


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
