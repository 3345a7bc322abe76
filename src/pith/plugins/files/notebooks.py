"""Keeps a notebook valid through `write` and `edit`, and says what a change really did to it."""

from pathlib import Path

from pith import CodingAgent, Plugin, ToolError
from pith.host.files import notebook, text
from pith.host.files.notebook import InvalidNotebook, Notebook

PLUGIN = Plugin("notebooks", "Reads and edits a Jupyter notebook as cells.", stage="tools", needs=["files"])
LEGEND = f"[A notebook, as cells: edit them as shown. {notebook.HOW_TO_WRITE} `{notebook.OUTPUT}` is saved output.]"


def applies(agent: CodingAgent, path: Path) -> bool:
    return notebook.is_notebook(path) and PLUGIN.name in agent.plugins


def as_cells(agent: CodingAgent, file: text.Text) -> Notebook | text.Text:
    """One that is not valid stays text, so that it can be fixed."""
    try:
        return Notebook(file, agent.filter)
    except InvalidNotebook:
        return file


def remark(file: Notebook | text.Text) -> str:
    """What follows a notebook's lines."""
    try:
        if isinstance(file, text.Text):
            Notebook(file)
    except InvalidNotebook as error:
        return f"[Shown as plain text, since it is not a valid notebook: {error}.]"
    return LEGEND


def written(name: str, old: Notebook | text.Text, content: str) -> bytes:
    """The file after a `write` of cells, or of a whole notebook's JSON."""
    try:
        if notebook.is_json(content):
            return notebook.validated(content).encode()
        return (old if isinstance(old, Notebook) else Notebook(text.Text(""))).encode(content)
    except (InvalidNotebook, UnicodeError) as error:
        raise ToolError(f"Not written: {name} would not be a valid notebook: {error}.") from None


def edited(agent: CodingAgent, name: str, old: Notebook | text.Text, content: str) -> tuple[bytes, str, str]:
    """The file after an `edit`, its text as `read` will show it, and a remark."""
    try:
        data = old.encode(content)
    except (InvalidNotebook, UnicodeError) as error:
        raise ToolError(f"Nothing was changed: {name} would not be a valid notebook: {error}.") from None
    new = as_cells(agent, text.decode(data))
    if isinstance(new, text.Text):
        if notebook.parses(old.content) and not notebook.parses(content):
            raise ToolError(f"Nothing was changed: {name} would not be valid JSON. Escape quotes and line breaks.")
        return data, content, f"\n{remark(new)}"
    if new.content == old.content:
        why = f"cell numbers, `{notebook.OUTPUT}` lines and blank lines at a cell's end cannot be edited"
        raise ToolError(f"Nothing was changed: in a notebook, {why}.")
    has_output = f"\n{notebook.OUTPUT}" in new.content
    return (
        data,
        new.content,
        "\nThe notebook was not run, so its saved output may be out of date." if has_output else "",
    )
