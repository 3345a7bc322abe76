"""Brings a model from Hugging Face onto the shelf."""

from __future__ import annotations

import errno
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

from pith.core.events import Event, Notice
from pith.models.local import hub, library, programs
from pith.models.local.convert import convert
from pith.models.local.hub import Remote, Unavailable
from pith.models.local.library import Pulled, Source, gigabytes
from pith.workspace.folders import Folders, private_folder

SPARE_DISK = 200_000_000


def pull(source: Source, files: Sequence[Remote], folders: Folders, tell: Callable[[Event], None]) -> Pulled:
    folder = private_folder(library.folder_of(folders, source))
    ready = files[0].name.endswith(".gguf")
    copies = 1 if ready else 3  # Ollama copies, then converts
    needed = sum(file.size for file in files) * copies - library.size_of(folder)
    if needed + SPARE_DISK > (free := shutil.disk_usage(folder).free):
        with suppress(OSError):
            folder.rmdir()  # if it is empty
        raise Unavailable(
            f"{source.repository} needs {gigabytes(needed)} of disk, and {folder} has {gigabytes(free)} free."
        )
    try:
        if ready:
            paths = [hub.download(file, folder, tell) for file in files]
            return library.add(folders, source, paths[0])
        weights = private_folder(folder / "safetensors")
        for file in files:
            hub.download(file, weights, tell)
        ollama = programs.find("ollama", folders) or programs.install("ollama", "", folders, tell)
        tell(Notice("local", f"Converting {source.repository} to GGUF. This is done once."))
        convert(ollama, weights, folder / "model.gguf")
        shutil.rmtree(weights)
        return library.add(folders, source, folder / "model.gguf")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Unavailable(f"The disk of {folder} is full. Make room, or run: pith local remove {source.name}") from None
