"""What the guards on `write` share: the text that would be lost, and the edit to make instead."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from pith import Action
from pith.host.files import notebook
from pith.host.files.text import NotText, Text, read_text

LARGEST_FILE = 4 << 20
LONGEST_SUGGESTION = 1200  # characters


def old_text(action: Action) -> str:
    """What a `write` would replace. Empty for any other call."""
    if action.call.name != "write" or not isinstance(action.call.arguments.get("content"), str):
        return ""
    try:
        old = read_text(path := action.effects.writes[0], LARGEST_FILE)
        if notebook.is_notebook(path) and not notebook.is_json(action.call.arguments["content"]):
            return re.sub(f"(?m)^{notebook.OUTPUT}.*\n", "", notebook.Notebook(Text(old)).content)  # outputs stay
        return old
    except (OSError, NotText, IndexError, notebook.InvalidNotebook):
        return ""


def edit_instead(action: Action, old: str, parts: Sequence[str]) -> str:
    """Advice with a ready call in it. `parts` are the stretches of new text that the model sent."""
    if action.tool.preview:  # raises for a file that the model has not read, so nothing unseen is quoted
        action.tool.preview(**action.tool.validate(action.call.arguments))
    general = "Use edit for each part that changes, with old_string copied from the file."
    for part in parts:
        if change := _first_change(old.split("\n"), part.strip("\n").split("\n")):
            arguments = {"path": action.call.arguments["path"], "old_string": change[0], "new_string": change[1]}
            shown = json.dumps(arguments, ensure_ascii=False)
            if old.count(change[0]) == 1 and len(shown) < LONGEST_SUGGESTION:
                return f"{general} For the first, call edit with:\n{shown}"
    return general


def _first_change(old: list[str], new: list[str]) -> tuple[str, str] | None:
    # The part belongs where its first line that stands once in the file does.
    anchor = next((at for at, line in enumerate(new[:50]) if line.strip() and old.count(line) == 1), None)
    if anchor is None:
        return None
    new = new[:300]
    start = max(0, old.index(new[anchor]) - anchor)
    near = old[start : start + len(new) + 10]
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(None, near, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        if new_to == len(new):  # the old lines past the part's end are to stay
            if kind == "delete":
                return None
            blank = next((at for at in range(old_from, old_to) if not near[at].strip()), old_to)
            old_to = min(blank, old_from + new_to - new_from)
        lead = near[max(0, old_from - 1) : old_from]
        trail = [] if "".join(lead + near[old_from:old_to]).strip() else near[old_to : old_to + 1]
        return "\n".join(lead + near[old_from:old_to] + trail), "\n".join(lead + new[new_from:new_to] + trail)
    return None
