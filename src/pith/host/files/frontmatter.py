"""Markdown with YAML front matter, as people really write it: skills, commands, agents and cards."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from pith.host.files.structured import TOO_DEEP
from pith.host.files.text import NotText, read_text

LONGEST = 16_384  # PyYAML takes seconds over much more
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_KEY = re.compile(r"""(["']?)(\w[\w .-]*?)\1\s*:(?!//)\s*(.*)""")
_NEEDS_YAML = ('"', "'", "[", "{", "|", ">", "#")


class BadFrontMatter(ValueError):
    """A file that cannot be loaded. The message follows the file's name."""


class Document(NamedTuple):
    fields: dict[str, Any]  # strings, and lists and tables of them; never numbers or booleans
    body: str

    def text(self, key: str) -> str:
        """A field on one line, or "" if there is none."""
        value = self.fields.get(key, "")
        if isinstance(value, list):  # such as `argument-hint: [message]`
            value = f"[{', '.join(map(str, value))}]"
        return " ".join(str(value).split())

    def words(self, key: str) -> list[str]:
        """A list, whether written as one, or as `Read, Bash(git add *)` with commas or spaces."""
        value = self.fields.get(key, [])
        if isinstance(value, str):
            return re.findall(r"(?:[^\s,(]|\([^)]*\)?)+", value)
        return [str(item).strip() for item in value]

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.text(key).lower()
        return value in ("true", "yes", "on", "1") if value else default


def load(path: Path) -> Document:
    """Read a file in any encoding. Whatever is wrong with it is raised as BadFrontMatter."""
    try:
        return parse(read_text(path))
    except NotText as error:
        raise BadFrontMatter(str(error)) from None
    except OSError as error:
        raise BadFrontMatter(f"cannot be read: {error.strerror}") from None


def parse(text: str) -> Document:
    """Text without front matter is all body."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (opening := _OPENING.match(text)):
        return Document({}, text.strip("\n"))
    if not (closing := _CLOSING.search(text, opening.end())):
        raise BadFrontMatter("has front matter that never ends: close it with a line of ---")
    if closing.start() > LONGEST:
        raise BadFrontMatter(f"has too much front matter (the limit is {LONGEST:,} characters)")
    entries: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in text[opening.end() : closing.start()].split("\n"):
        if key := _KEY.fullmatch(line):
            lines = entries[key[2]] = [key[3]]
        elif entries:
            lines.append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise BadFrontMatter(f"has front matter that is not `key: value` lines, at {line.strip()[:40]!r}")
    return Document({key: _value(lines) for key, lines in entries.items()}, text[closing.end() :].strip("\n"))


def _value(lines: list[str]) -> Any:
    """Each field is read alone, so that one that is not YAML, as with an unquoted colon, is just text."""
    kept = [line.strip() for line in lines if not line.lstrip().startswith("#")]
    as_text = " ".join(filter(None, kept))
    first = lines[0].strip()
    if first and not first.startswith(_NEEDS_YAML):  # most fields, and it spares the import
        return re.sub(r"^(\S+)\s+#\s.*", r"\1", as_text)  # after prose, a # is more likely meant than a comment
    if not as_text:
        return ""
    import yaml

    source = "key: " + "\n".join(lines) + "\n"
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(source, yaml.BaseLoader)):
            return as_text  # a few nested aliases can stand for gigabytes
        return yaml.load(source, yaml.BaseLoader)["key"]
    except RecursionError:
        raise BadFrontMatter(TOO_DEEP) from None
    except yaml.YAMLError:
        return as_text
