"""What `read` shows: a page of a file, pages of a PDF, an image, a folder's listing, or why it cannot be read."""

import hashlib
import os
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pith import CodingAgent, Output, Plugin, Section, ToolError, Value
from pith.host import pdf
from pith.host.files import images, lines, listing, text
from pith.host.files.notebook import Notebook
from pith.host.model_sizes import is_known_small
from pith.host.parsing import ParseError
from pith.host.workspace import Workspace
from pith.plugins.files import notebooks

LONGEST_LINE = 2000
MESSAGE_ROOM = 1000  # characters of a result that are left for the words around a whole file
LARGEST_COPY = 200_000
MOST_COPIES = 50
USE_A_COMMAND = "If you need something from it, use a command."
PDFS = Plugin("pdfs", "Reads a PDF as text, by pages.", stage="tools", needs=["files"])


class FileSettings(Section):
    short_file: Annotated[int, Meta(ge=0)] = 8000
    """Characters up to which `read` and `edit` show a whole file to a model known to be under 40B. 0 for never."""


class ReadRecord(Value):
    path: str
    digest: str
    lines: int  # read, from the first on
    whole: bool


class ReadHistory:
    """How much of which version of each file the model has seen, so that it overwrites nothing unseen."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self.copies: dict[str, bytes] = {}  # by digest, only to show what changed
        self.reload()

    def reload(self) -> None:
        """From the journal, so that it follows a resume or a rewind."""
        self.last = {Path(record.path): record for record in self._agent.records("files.seen", ReadRecord)}

    def current(self, path: Path, data: bytes) -> ReadRecord | None:
        record = self.last.get(path)
        return record if record and record.digest == _digest(data) else None

    def knows_all(self, path: Path, data: bytes) -> bool:
        return bool((record := self.current(path, data)) and record.whole)

    def add(self, path: Path, data: bytes, lines: int = 0, whole: bool = True) -> None:
        record = ReadRecord(str(path), _digest(data), lines, whole)
        if record != self.last.get(path):
            self._agent.record("files.seen", record)
            self.last[path] = record
        self.copies.pop(record.digest, None)
        if len(data) <= LARGEST_COPY:
            self.copies[record.digest] = data
        if len(self.copies) > MOST_COPIES:
            del self.copies[next(iter(self.copies))]


async def read(agent: CodingAgent, path: Path, offset: int, limit: int) -> Output:
    workspace, history = agent.workspace, agent.state(ReadHistory)
    if path.is_dir():
        names = sorted(f"{p.name}/" if p.is_dir() else p.name for p in path.iterdir() if not workspace.hidden(p))
        page, _, _ = _page(names, offset, limit, agent.output_limit, number=False)
        return Output(page or "The folder is empty.")
    if image := _image(agent, path):
        return image
    data = read_bytes(workspace, path)
    if PDFS.name in agent.plugins and pdf.is_pdf(path, data):
        return await _pdf(agent, workspace.relative(path), data, offset, limit)
    decoded = decode(agent, path, data)
    remark = f"\n{notebooks.remark(decoded)}" if notebooks.applies(agent, path) else ""
    # Filtered whole, before a page's edge can cut a secret in two.
    content = agent.filter(decoded.content)
    rows, known = lines.split(content), history.knows_all(path, data)
    if not known and (page := whole_if_short(agent, content)):
        first, last = 1, len(rows)
        history.add(path, data, last)
        if offset > 1 or limit < last:
            page += "\n[This is the whole file.]"
    else:
        page, first, last = _page(rows, offset, limit, agent.output_limit - len(remark), number=True)
        before = record.lines if (record := history.current(path, data)) else 0
        reached = max(before, last) if first <= before + 1 else before
        uncut = all(len(line) <= min(LONGEST_LINE, agent.output_limit // 2) for line in rows)
        history.add(path, data, reached, known or (reached >= len(rows) and uncut))
    details = {"lines_shown": [first, last], "lines_total": len(rows)}
    return Output((page or "The file is empty.") + remark, details=details)


def whole_if_short(agent: CodingAgent, content: str) -> str:
    """All of a short file, numbered, for a small model: it would read a few lines at a time, or guess the text."""
    if not is_known_small(agent.model.info) or len(content) > agent.settings_of(FileSettings).short_file:
        return ""
    rows = lines.split(content)
    page = lines.numbered(rows, 1)
    fits = len(page) <= agent.output_limit - MESSAGE_ROOM and all(len(row) <= LONGEST_LINE for row in rows)
    return page if fits else ""


def read_bytes(workspace: Workspace, path: Path) -> bytes:
    name = workspace.relative(path)
    try:
        return text.read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        raise missing(workspace, path) from None
    except text.NotText as error:
        raise ToolError(f"{name} {error}. {USE_A_COMMAND}") from None
    except OSError as error:
        raise ToolError(f"Cannot read {name}: {error.strerror}.") from None


def decode(agent: CodingAgent, path: Path, data: bytes) -> text.Text | Notebook:
    """A file as the model reads and edits it."""
    name = agent.workspace.relative(path)
    if pdf.is_pdf(path, data):  # even one that is all ASCII has a table of byte offsets, which an edit would break
        raise ToolError(f"{name} is a PDF, and not a text file. To work on it, use a command.")
    try:
        decoded = text.decode(data)
    except text.NotText as error:
        raise ToolError(f"{name} {error}. {USE_A_COMMAND}") from None
    return notebooks.as_cells(agent, decoded) if notebooks.applies(agent, path) else decoded


def missing(workspace: Workspace, path: Path) -> ToolError:
    everywhere = list(islice(listing.files(workspace.root), 20_000))
    beside = [str(p) for p in islice(path.parent.glob("*"), 2000)]
    alike = get_close_matches(path.name, {os.path.basename(p) for p in beside + everywhere}, 3, 0.7)
    found = dict.fromkeys(Path(p) for name in alike for p in beside + everywhere if os.path.basename(p) == name)
    near = [workspace.show(p) for p in found if not workspace.hidden(p)][:5]
    advice = f"Did you mean: {', '.join(near)}?" if near else "Find files with glob; create one with write."
    return ToolError(f"{workspace.relative(path)} does not exist. {advice}")


def _image(agent: CodingAgent, path: Path) -> Output | None:
    name = agent.workspace.relative(path)
    try:
        image = images.load(path)
    except images.ImageTooLarge as error:
        raise ToolError(f"{name} {error}.") from None
    except OSError:  # reading it as text says why
        return None
    if image and not agent.model.info.vision:
        raise ToolError(f"{name} is an image, and you cannot see images. {USE_A_COMMAND}")
    return Output(f"{name} is this image.", images=(image,)) if image else None


async def _pdf(agent: CodingAgent, name: str, data: bytes, offset: int, limit: int) -> Output:
    try:
        pages = await pdf.read(data, offset, limit, agent.output_limit - 200)
    except ParseError as error:
        raise ToolError(f"Cannot read {name} as PDF: {error}.") from None
    more = f" To go on, read with offset={pages.last + 1}." if pages.last < pages.total else ""
    return Output(
        f"{pages.text}\n\n[Page {pages.last} of {pages.total}. In a PDF, offset and limit count pages.{more}]"
    )


def _page(rows: list[str], offset: int, limit: int, room: int, *, number: bool) -> tuple[str, int, int]:
    """As many rows as fit, and the numbers of the first and the last."""
    first = max(1, len(rows) + offset + 1 if offset < 0 else offset)
    if first > max(1, len(rows)):
        raise ToolError(f"offset {offset} is past the end: there are {len(rows)} lines.")
    longest, room, page = min(LONGEST_LINE, room // 2), room - 100, []
    for at, row in enumerate(rows[first - 1 : first - 1 + limit if limit > 0 else None], first):
        if len(row) > longest:
            row = f"{row[:longest]} [... {len(row) - longest:,} more characters in this line]"
        row = f"{at}\t{row}" if number else row
        if (room := room - len(row) - 1) < 0:
            break
        page.append(row)
    last = first + len(page) - 1
    if last < len(rows):
        page.append(f"[Lines {first}-{last} of {len(rows)}. To go on, read with offset={last + 1}.]")
    return "\n".join(page), first, last


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
