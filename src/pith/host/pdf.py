"""The text of a PDF, by pages."""

import re
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pith.host import parsing
from pith.host.control_codes import plain

NO_TEXT = "[No text: the page is empty, or a picture.]"


class Pages(NamedTuple):
    text: str  # each page under a heading
    last: int  # the number of the last page in it
    total: int
    has_text: bool


def is_pdf(path: Path, data: bytes) -> bool:
    """Readers allow up to 1,024 bytes before the header. Under another name, those could be a text about PDFs."""
    return b"%PDF-" in data[:1029] if path.suffix.lower() == ".pdf" else bool(re.match(rb"%PDF-\d\.\d\s", data))


async def read(data: bytes, first: int = 1, most: int = 0, room: int = parsing.MAX_TEXT) -> Pages:
    """As many whole pages as fit in `room` characters, and at least one. A negative `first` counts from the end."""
    return Pages(*await parsing.parse("pith.host.pdf", data, first=first, most=most, room=room))


def _extract(data: bytes, first: int, most: int, room: int) -> Pages:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError, PyPdfError

    try:
        pages = PdfReader(BytesIO(data[data.find(b"%PDF-") :])).pages
        total = len(pages)
    except FileNotDecryptedError:
        raise SystemExit("it needs a password") from None
    except PyPdfError as error:
        raise SystemExit(f"it is damaged ({error})") from None
    first = max(1, total + first + 1 if first < 0 else first)
    if first > total:
        raise SystemExit(f"there is no page {first}, as the last is {total}")
    shown: list[str] = []
    has_text = False
    for number in range(first, total + 1)[: most if most > 0 else None]:
        text = re.sub(r"\n{3,}", "\n\n", plain(pages[number - 1].extract_text().replace("\r", "\n")).strip())
        page = f"## PDF page {number}\n\n{text[: parsing.MAX_TEXT] or NO_TEXT}"
        if (room := room - len(page) - 2) < 0 and shown:
            break
        shown.append(page)
        has_text |= bool(text)
    return Pages("\n\n".join(shown), first + len(shown) - 1, total, has_text)


if __name__ == "__main__":
    parsing.serve(_extract)
