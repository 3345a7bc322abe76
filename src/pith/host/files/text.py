"""Reading text in whatever encoding it has, so that writing it back changes no other byte."""

import codecs
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LARGEST_FILE = 32 << 20
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it begins with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LEGACY = ["cp1252", "cp932", "gb18030", "cp1251", "euc_kr", "big5", "euc_jp", "cp1250", "koi8_r", "cp1253"]
_DECLARED = re.compile(rb"(?:coding|charset)[:=]\s*[\"']?([-\w.]+)")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]|(?:[\x80-\x9f][\x40-\xfc]){2}")
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19\x1c-\x1f]")
_STRAY = re.compile("[\udc80-\udcff]")


class NotText(ValueError):
    """A file that cannot be read as text. The message follows the file's name."""


class Text(NamedTuple):
    content: str  # line endings as they are; bytes that fit no encoding as lone surrogates
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, content: str) -> bytes:
        return self.mark + content.encode(self.encoding, _errors(self.encoding))


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    """A regular file's bytes. A pipe or a device would block, or never end."""
    size = path.stat().st_size
    if not path.is_file():
        raise NotText("is a folder" if path.is_dir() else "is not a regular file")
    if size > limit:
        raise NotText(f"is too large ({size:,} bytes; the limit is {limit:,})")
    return path.read_bytes()


def read_text(path: Path, limit: int = 1 << 20) -> str:
    """For settings, instructions and the like: any encoding, and every line ends in \\n."""
    return read_unchanged(path, limit).replace("\r\n", "\n").replace("\r", "\n")


def read_unchanged(path: Path, limit: int = 1 << 20) -> str:
    """Like `read_text`, with line endings as they are."""
    head, appended = _split_appended(read_bytes(path, limit))
    return _STRAY.sub("\ufffd", decode(head).content) + appended


def composed(text: str) -> str:
    """For comparing names: macOS's Finder writes é as an e and a mark, and a keyboard as one character."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def decode(data: bytes) -> Text:
    for mark, encoding in _MARKS:
        if data.startswith(mark) and (text := _round_trip(data, encoding, mark)):
            return text
    head = data[:8192]
    if b"\0" not in head and len(_CONTROL.findall(head)) <= max(8, len(head) // 20):
        return decode_any(data)
    # UTF-16 without a mark. charset-normalizer would take short binary files for that too.
    for encoding, high in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high.count(0) > 0.6 * len(high) and (text := _round_trip(data, encoding)):
            if re.sub(r"\s", "", text.content[:4096]).isprintable():
                return text
    raise NotText("is a binary file")


def decode_any(data: bytes) -> Text:
    """UTF-8, even with a few stray bytes, or else the likeliest legacy encoding."""
    content = data.decode("utf-8", "surrogateescape")
    stray = 0 if data.isascii() else len(_STRAY.findall(content))
    if not stray or len(data) - len(content.encode("ascii", "ignore")) > 2 * stray:
        return Text(content)
    from charset_normalizer import from_bytes

    # charset-normalizer reads a few Western accents amid ASCII as cp1250, so it is asked only about other text.
    encodings = [name.decode() for name in _DECLARED.findall(data[:300])]
    if _NOT_WESTERN.search(data):
        encodings += [match.encoding for match in from_bytes(data, cp_isolation=_LEGACY, preemptive_behaviour=False)]
    return next(filter(None, (_round_trip(data, encoding) for encoding in [*encodings, "cp1252"])), Text(content))


def _split_appended(data: bytes) -> tuple[bytes, str]:
    """Windows PowerShell's >> appends lines of UTF-16 to a file in any encoding."""
    if not data.endswith(b"\n\0") or data.startswith(codecs.BOM_UTF16_LE):
        return data, ""
    first = max(data.index(0) - 1, 0)
    line = data.rfind(b"\n", 0, first) + 1
    start = first if re.fullmatch(rb"[ -~]*", data[line:first]) else line  # the last line may have had no ending
    with suppress(UnicodeError):
        if start:
            return data[:start], data[start:].decode("utf-16-le").replace("\ufeff", "")
    return data, ""


def _errors(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _round_trip(data: bytes, encoding: str, mark: bytes = b"") -> Text | None:
    """Only an encoding that gives back the very same bytes will do."""
    try:
        text = Text(data[len(mark) :].decode(encoding, _errors(encoding)), encoding, mark)
        return text if text.encode(text.content) == data else None
    except (UnicodeError, LookupError):
        return None
