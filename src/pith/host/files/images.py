"""The images that a model can be shown: recognised by content and not by name, and scaled down if large."""

import re
import warnings
from base64 import b64encode
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from pith.core.messages import Image

# Anthropic's limits are the strictest: 5 MB as base64, and this many pixels once a request has over 20 images.
LARGEST_IMAGE = 3_750_000
LONGEST_SIDE = 2000
LARGEST_FILE = 64_000_000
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
    if not (kind := _kind(data)):
        return None
    if len(data) > LARGEST_FILE:
        raise ImageTooLarge(f"is an image of over {LARGEST_FILE // 10**6} MB. Scale it down first")
    with suppress(OSError, ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        kind, data = _scaled(data) or (kind, data)
    if len(data) > LARGEST_IMAGE:
        raise ImageTooLarge("is a large image that is damaged, so it cannot be scaled down")
    return Image(kind, b64encode(data).decode())


def load(path: Path) -> Image | None:
    """Like `from_bytes`."""
    if not is_image(path):
        return None
    with path.open("rb") as file:
        return from_bytes(file.read(LARGEST_FILE + 1))


def is_image(path: Path) -> bool:
    """Only a file's first bytes are read, and of a pipe or device none."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_kind(file.read(16)))


def _kind(data: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def _scaled(data: bytes) -> tuple[str, bytes] | None:
    """None if it fits as it is. PNG keeps a screenshot's text sharp, and JPEG makes a photograph small."""
    from PIL import Image as pillow
    from PIL import ImageOps

    try:
        picture: pillow.Image = pillow.open(BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    except pillow.DecompressionBombError:
        raise ImageTooLarge("is an image with too many pixels to open. Scale it down first") from None
    if len(data) <= LARGEST_IMAGE and max(picture.size) <= LONGEST_SIDE:
        return None
    picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG is then decoded at a fraction of its size
    if picture.mode.startswith("I"):  # 16 bits of grey would be clipped to white
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    ImageOps.exif_transpose(picture, in_place=True)
    if _kind(data) != "image/jpeg":
        picture.save(saved := BytesIO(), "PNG")
        if saved.tell() <= LARGEST_IMAGE:
            return "image/png", saved.getvalue()
    flat = pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    flat.save(saved := BytesIO(), "JPEG", quality=85)
    return "image/jpeg", saved.getvalue()
