"""Small pieces of wording, for people and for models."""

import os
import re
import shlex
from collections.abc import Sequence

from pith.core.messages import Call


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: 20 * width].split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def ends(text: str, start: int = 4000, end: int = 1000, between: str = "") -> str:
    """A request comes before or after what was pasted, so the middle of a long text is left out."""
    return text if len(text) <= start + end else f"{text[:start]}{between}{text[-end:]}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def fenced(text: str, language: str = "") -> str:
    """As a block of Markdown, whose fence is longer than any run of backticks inside."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def split_arguments(line: str) -> list[str]:
    """The words typed after a slash command."""
    try:
        return shlex.split(line)
    except ValueError:  # an apostrophe
        return line.split()


def path_from_root(call: Call) -> str:
    """A call's `path` argument as the user should see it, whichever directory the model was in."""
    path = str(call.arguments.get("path", ""))
    return os.path.normpath(os.path.join(call.directory, path)) if call.directory and path[:1] != "~" else path


def subject(call: Call) -> str:
    """The argument that says most about a call."""
    words = {key: value for key, value in call.arguments.items() if isinstance(value, str)}
    if "path" in words:
        words["path"] = path_from_root(call)
    action = words.pop("action", "")  # such as a browser's click
    keys = ("command", "line", "pattern", "query", "path", "url", "ref", "task", *words)
    return f"{action} {next((words[key] for key in keys if key in words), '')}".strip()


def headline(call: Call, width: int = 100) -> str:
    """A call in a few words, such as `read src/app.py`."""
    return one_line(f"{call.name} {subject(call)}", width)
