"""Brings a model from Hugging Face onto the shelf."""

from __future__ import annotations

import errno
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pith.core.events import Event, Notice
from pith.host.folders import Folders, private_folder
from pith.models.local import hub, library, ollama_import, programs
from pith.models.local.download import Remote
from pith.models.local.library import Pulled, Source, Unavailable, gigabytes

SPARE_DISK = 200_000_000
SMALLEST_IN_4_BITS = 2_000_000_000  # bytes of safetensors: a smaller model loses much in 4 bits, and is fast in 8


def pull(source: Source, files: Sequence[Remote], folders: Folders, tell: Callable[[Event], None]) -> Pulled:
    folder = private_folder(library.folder_of(folders, source))
    try:
        if files[0].name.endswith(".gguf"):
            _check_disk(source, folder, sum(file.size for file in files))
            paths = [hub.fetch(file, folder, tell) for file in files]
            return library.add(folders, source, paths[0])
        return library.add(folders, source, _converted(source, files, folders, tell))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Unavailable(f"The disk of {folder} is full. Make room, or run: pith local remove {source.name}") from None


def _converted(source: Source, files: Sequence[Remote], folders: Folders, tell: Callable[[Event], None]) -> Path:
    from pith.models.local import convert

    folder = library.folder_of(folders, source)
    weights, target = private_folder(folder / "safetensors"), folder / "model.gguf"
    large = [file for file in files if file.name.endswith(".safetensors")]
    for file in files:
        if file not in large:
            hub.fetch(file, weights, tell)
    size, known = sum(file.size for file in large), convert.knows(weights)
    offered = convert.QUANTS if known else ollama_import.QUANTS
    quant = source.quant if source.quant in offered else "Q8_0" if size < SMALLEST_IN_4_BITS else offered[0]
    if source.quant not in ("", quant):
        choices = ", ".join(offered)
        tell(Notice("local", f"This model can be converted to {choices}, so it gets {quant}.", "warning"))
    result = size * {"Q4": 0.32, "Q8": 0.54}.get(quant[:2], 1)
    _check_disk(source, folder, int(size + result + (0 if known else 2 * size)))  # Ollama copies, then converts
    ollama = None if known else programs.ollama(folders, tell)
    for file in large:
        hub.fetch(file, weights, tell)
    tell(Notice("local", f"Converting {source.repository} to GGUF in {quant}. This is done once."))
    if ollama:
        ollama_import.convert(ollama, weights, target, quant, tell)
    else:
        convert.convert(weights, target, quant, tell)
    shutil.rmtree(weights)
    return target


def _check_disk(source: Source, folder: Path, size: int) -> None:
    needed = size - library.size_of(folder)
    if needed + SPARE_DISK > (free := shutil.disk_usage(folder).free):
        with suppress(OSError):
            folder.rmdir()  # if it is empty
        raise Unavailable(
            f"{source.repository} needs {gigabytes(needed)} of disk, and {folder} has {gigabytes(free)} free."
        )
