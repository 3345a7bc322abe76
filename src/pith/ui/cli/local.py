"""`pith local`: the model that pith runs on this machine."""

import argparse
import shutil
import sys
import time
from pathlib import Path

from pith.core.events import Event
from pith.core.model import ModelError
from pith.host.folders import Folders
from pith.models.local import library, machine, programs, sizing
from pith.models.local.installer import SMOKE_TEST, Installer
from pith.models.local.library import gigabytes
from pith.models.local.server import SLOW_BUILD, Server, cache_name
from pith.ui.download import Bar
from pith.ui.lines import progress, visible
from pith.ui.questions import ask_before_start

NAME = "a title from `pith local list`, or OWNER/REPOSITORY[:QUANT]"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="pith local", description="Manage the model that pith runs on this machine.")
    verbs = parser.add_subparsers(dest="verb")
    verbs.add_parser("list", help="the catalogue, and what is on disk")
    pull = verbs.add_parser("pull", help="download a model, and llama.cpp if need be")
    pull.add_argument("name", nargs="?", help=f"{NAME}; left out, the best that fits")
    pull.add_argument("-y", "--yes", action="store_true", help="do not ask")
    verbs.add_parser("status", help="whether the server runs, and with what")
    verbs.add_parser("stop", help="save the server's prompt cache, and stop it")
    remove = verbs.add_parser("remove", help="delete a model from disk").add_mutually_exclusive_group(required=True)
    remove.add_argument("name", nargs="?", help=NAME)
    remove.add_argument("--all", action="store_true", help="every model, and the programs that pith installed")
    flags = parser.parse_args(arguments)

    folders = Folders.find()
    server = Server(folders.state / "local")
    match flags.verb:
        case "pull":
            text = _pull(folders, flags.name, flags.yes)
        case "status":
            text = _status(folders, server)
        case "stop":
            text = f"Stopped {running.name}." if (running := server.stop()) else "The server is not running."
        case "remove":
            text = _remove_all(folders, server) if flags.all else _remove(folders, server, flags.name)
        case _:
            text = _list(folders)
    print(visible(text))
    return 0


def _list(folders: Folders) -> str:
    here = machine.detect()
    on_disk = {model.name: model for model in library.pulled(folders)}
    best = next(iter(library.fitting(here)), None)
    rows = []
    for entry in library.catalogue():
        fit = "best for this machine" if entry == best else "fits" if sizing.fits(entry.shape, here) else "too large"
        notes = ["on disk", fit] if on_disk.pop(entry.name, None) else [fit]
        if entry.smoke_test:
            notes.append(SMOKE_TEST)
        rows.append((entry.title, entry.shape.weights, ", ".join(notes)))
    for name, model in on_disk.items():
        rows.append((name.removeprefix("local:"), library.size_of(model.path.parent), "on disk"))
    whole = {model.path.parent for model in library.pulled(folders)}
    for folder in sorted(set(library.models_folder(folders).glob("*")) - whole):
        name = folder.name.replace("--", "/", 1).replace("--", ":")
        rows.append((name, library.size_of(folder), "unfinished: pull it again, or remove it"))
    width = max(len(name) for name, _, _ in rows)
    lines = [f"{name:<{width}}  {gigabytes(size):>8}  {notes}" for name, size, notes in rows]
    return "\n".join([f"This machine has {machine.describe(here)}.", *lines])


def _pull(folders: Folders, name: str | None, yes: bool) -> str:
    bar = Bar()

    def emit(event: Event) -> None:
        bar(event)
        if line := progress(event):
            print(visible(line), file=sys.stderr)

    approved = yes or bool(name)  # to name a model here is to ask for its download
    installer = Installer(folders, emit, None if approved else ask_before_start, approved)
    model = installer.model(f"local:{name.removeprefix('local:')}") if name else installer.best()
    installer.program(retry=True)
    return f"Ready. Use it with: pith --model {model.name}"


def _status(folders: Folders, server: Server) -> str:
    lines = ["The server is not running. It starts when it is needed."]
    if running := server.running():
        idle = time.time() - server.last_use.stat().st_mtime
        lines = [
            f"Serving {running.name} at {running.url}, with a window of {running.window:,}.",
            f"Last used {idle / 60:.0f} minutes ago.",
        ]
    program = programs.find(folders)
    lines.append(f"Program: {program.name if program else 'not installed'}")
    if server.log.exists():
        lines.append(f"Log: {server.log}")
    if program and program.is_slow:
        lines.append(SLOW_BUILD)
    return "\n".join(lines)


def _remove(folders: Folders, server: Server, name: str) -> str:
    if isinstance(source := library.parse(name), Path):
        raise ModelError(f"{source} is your own file, and pith deletes only what it downloaded.")
    if not (folder := library.folder_of(folders, source)).is_dir():
        raise ModelError(f"{name} is not on disk. `pith local list` shows what is.")
    if model := library.find(folders, source):
        if (running := server.running()) and running.cache == cache_name(model.path):
            server.stop()
        (server.caches / cache_name(model.path)).unlink(missing_ok=True)
    return f"Removed {source.name}, and freed {gigabytes(_delete(folder))}."


def _remove_all(folders: Folders, server: Server) -> str:
    server.stop()
    freed = sum(map(_delete, (library.models_folder(folders), programs.folder(folders), server.caches)))
    return f"Removed every model and program, and freed {gigabytes(freed)}."


def _delete(folder: Path) -> int:
    size = library.size_of(folder)
    if folder.exists():
        shutil.rmtree(folder)
    return size
