"""Finds the fastest llama.cpp server on this machine, or installs one in pith's cache from the best source."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from pith.core.events import Notice
from pith.core.model import ModelError
from pith.host.folders import Folders
from pith.models import Emit
from pith.models.local import machine
from pith.models.local.library import Unavailable
from pith.models.local.program import Program
from pith.models.local.sizing import Machine
from pith.models.local.sources import conda, release, wheel

_DONE_MARKER = "installed"  # a file that is written last


class Source(Protocol):
    TITLE: str
    FOLDER: str

    def install(self, prefix: Path, here: Machine, emit: Emit) -> None: ...

    def program(self, prefix: Path) -> Program: ...


def sources(strong_gpu: bool) -> list[Source]:
    """Best first. conda-forge's build is fast only on a GPU."""
    return [release, conda, wheel] if strong_gpu else [release, wheel, conda]


def find(folders: Folders) -> Program | None:
    """The first that is not slow, or else the first."""
    if chosen := os.environ.get("PITH_LLAMA_SERVER"):
        if not (path := shutil.which(os.path.expanduser(chosen))):
            raise ModelError(f"PITH_LLAMA_SERVER is {chosen}, which is not a program. Correct it, or unset it.")
        return replace(_at(os.path.abspath(path)), inspect=False)
    slow = None
    for program in _candidates(folders):
        if not program.is_slow:
            return program
        slow = slow or program
    return slow


def install(here: Machine, folders: Folders, emit: Emit, allow_slow: bool = True) -> Program:
    usable = [source for source in sources(here.has_strong_gpu) if allow_slow or source is not conda]
    with machine.locked(folder(folders) / "install.lock"):
        if (found := find(folders)) and not found.is_slow:  # another pith was quicker
            return found
        for source in usable:
            prefix = folder(folders) / source.FOLDER
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                source.install(prefix, here, emit)
                if failure := (program := source.program(prefix)).failure:
                    raise Unavailable(f"It does not run here ({failure}).")
            except ModelError as error:
                shutil.rmtree(prefix, ignore_errors=True)
                emit(Notice("local", f"Skipped {source.TITLE}: {error}", "warning"))
                continue
            (prefix / _DONE_MARKER).touch()
            shutil.rmtree(folder(folders) / "downloads", ignore_errors=True)
            if not program.is_slow:
                return program
        if allow_slow and (found := find(folders)):
            return found
    advice = "Check the network and run `pith local pull`, or put llama-server on PATH."
    raise Unavailable(f"No fast llama.cpp could be installed. {advice}")


def ollama(folders: Folders, emit: Emit) -> Path:
    """It has a prefix of its own: installed beside llama.cpp, its runner crashes."""
    if on_path := _on_path("ollama"):
        return Path(on_path)
    prefix = folder(folders) / "ollama"
    with machine.locked(folder(folders) / "install.lock"):
        if not (prefix / _DONE_MARKER).exists():
            emit(Notice("local", f"Installing Ollama from conda-forge into {prefix}, to convert the model."))
            conda.create(prefix, [conda.OLLAMA])
            (prefix / _DONE_MARKER).touch()
    return prefix / "bin" / "ollama"


def folder(folders: Folders) -> Path:
    return folders.cache / "local" / "programs"


def _candidates(folders: Folders) -> Iterator[Program]:
    if path := _on_path("llama-server"):
        yield _at(path)
    if (path := _on_path("llama")) and "--slot-save-path" in (program := _at(path)).flags:  # others have this name too
        yield program
    for source in sources(strong_gpu=False):
        if (folder(folders) / source.FOLDER / _DONE_MARKER).exists():
            yield source.program(folder(folders) / source.FOLDER)


def _at(path: str) -> Program:
    return Program((path, "serve"), f"{path} serve") if Path(path).name == "llama" else Program((path,), path)


def _on_path(name: str) -> str | None:
    """A relative entry of PATH would run a program from the workspace."""
    return path if (path := shutil.which(name)) and os.path.isabs(path) else None
