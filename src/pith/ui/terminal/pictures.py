"""A picture from the clipboard, or one whose file was dropped on the terminal."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from pith import CommandError
from pith.host import own_python
from pith.host.files import atomic, images
from pith.host.folders import private_folder
from pith.host.shell.program import run_program

SECONDS = 10  # xclip waits for ever for a frozen owner of the clipboard
LONGEST_DROP = 20_000  # characters


async def from_clipboard(folder: Path) -> Path:
    """Saved as a file, so that it is attached like any other."""
    try:
        result = await run_program(own_python.command("pith.host.clipboard_image"), b"", SECONDS, Path("/"))
    except TimeoutError:
        raise CommandError(f"The clipboard did not answer in {SECONDS} s.") from None
    if result.code:
        raise CommandError(result.stderr.rpartition("\n")[2])
    try:
        atomic.write(path := private_folder(folder) / f"{os.urandom(4).hex()}.png", bytes(result.stdout), 0o600)
    except OSError as error:
        raise CommandError(f"Cannot save the picture in {folder}: {error.strerror}.") from None
    return path


def dropped(text: str) -> list[Path]:
    """The pictures, if a paste is nothing but their full paths: bare, quoted for a shell, or as file: URLs."""
    if len(text) > LONGEST_DROP:
        return []
    for split in (str.splitlines, shlex.split):
        with suppress(OSError, ValueError):
            paths = list(map(_path, split(text.strip())))
            if all(
                path.is_absolute() and not re.search('["\n]', str(path)) and images.is_image(path) for path in paths
            ):
                return paths
    return []


def _path(word: str) -> Path:
    url = re.match(r"file://[^/]*(/.*)", word)
    return Path(unquote(url[1]) if url else os.path.expanduser(word))
