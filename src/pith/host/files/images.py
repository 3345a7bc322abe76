"""Recognises the images that a model can be shown, by their content and not their name."""

import re
from base64 import b64encode
from pathlib import Path

from pith.core.messages import Image

LARGEST_IMAGE = 3_750_000  # 5 MB as base64, the strictest provider's limit
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n....IHDR",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class ImageTooLarge(Exception):
    """The message completes a sentence that begins with the file's name."""


def from_bytes(data: bytes) -> Image | None:
    """None for what is no PNG, JPEG, GIF or WebP."""
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if kind and len(data) > LARGEST_IMAGE:
        raise ImageTooLarge(f"is an image of over {LARGEST_IMAGE / 1e6} MB, too large for a model. Scale it down first")
    return Image(kind, b64encode(data).decode()) if kind else None


def load(path: Path) -> Image | None:
    """Like `from_bytes`. Of any other file only the first bytes are read, and of a pipe or device none."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(16)
        return from_bytes(start + file.read(LARGEST_IMAGE)) if from_bytes(start) else None
