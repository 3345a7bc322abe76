"""One word of a shell command, and what bash would expand it to."""

import fnmatch
import glob
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

MOST_MATCHES = 5000
_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*|[0-9?$!#@*-]))", re.ASCII)
_UNCLEAR_IN_QUOTES = re.compile(r"`|\$[({[\\]")
_UNCLEAR = re.compile(r"""[` \t\n;&|<>()'\\]|\$[({[\\'"]""")


class Ambiguous(Exception):
    """bash might read this differently than we do."""


class Piece(NamedTuple):
    text: str
    quoted: bool
    kind: str = "text"  # or "variable", with its name as the text, or "output" of a command


class Word(NamedTuple):
    source: str
    pieces: tuple[Piece, ...]

    @property
    def unquoted(self) -> str:
        """With nothing expanded."""
        return "".join(f"${piece.text}" if piece.kind == "variable" else piece.text for piece in self.pieces)

    @property
    def output_of(self) -> str | None:
        """The substitution, if the word is nothing else."""
        pieces = [piece for piece in self.pieces if piece.text]
        return pieces[0].text if len(pieces) == 1 and pieces[0].kind == "output" else None


def scan(source: str, substitutions: list[str]) -> Word:
    """Read a word without the parser's help, given the substitutions that the parser found in it, in order."""
    pieces, pending, at, quoted = [], list(substitutions), 0, False
    while at < len(source):
        char, after = source[at], source[at + 1 : at + 2]
        piece, length = Piece(char, quoted), 1
        if pending and source.startswith(pending[0], at):
            piece, length = Piece(pending[0], quoted, "output"), len(pending.pop(0))
        elif char == '"':
            piece, quoted = Piece("", True), not quoted
        elif char == "'" and not quoted and (end := source.find("'", at + 1)) > 0:
            piece, length = Piece(source[at + 1 : end], True), end + 1 - at
        elif char == "\\" and after:
            kept = "\\" if quoted and after not in '$`"\\\n' else ""
            piece, length = Piece(kept + after.strip("\n"), True), 2
        elif variable := _VARIABLE.match(source, at):
            piece, length = Piece(variable[1] or variable[2], quoted, "variable"), len(variable[0])
        elif (_UNCLEAR_IN_QUOTES if quoted else _UNCLEAR).match(source, at):
            raise Ambiguous
        pieces.append(piece)
        at += length
    if quoted or pending:
        raise Ambiguous
    return Word(source, tuple(pieces))


def expand(word: Word, cwd: Path, variables: Mapping[str, str]) -> list[str] | None:
    """The arguments that a word becomes, or None if that cannot be known beforehand."""
    if (word.output_of or "").startswith(("<(", ">(")):
        return ["/dev/stdin"]  # some pipe
    # What is quoted is set aside as private characters, so that only bare braces and wildcards act.
    aside: list[str] = []
    bare = ""
    for piece in word.pieces:
        text = _value(piece, variables)
        if text is None or len(aside) >= 0xFFF0:
            return None
        if piece.kind == "text" and not piece.quoted and ord(text) < 0xF0000:
            bare += text
        else:
            bare += chr(0xF0000 + len(aside))
            aside.append(text)
    if bare == "~" or bare.startswith("~/"):
        aside.append(variables.get("HOME", "/"))
        bare = chr(0xF0000 + len(aside) - 1) + bare[1:]
    if (choices := _braces(bare)) is None or any(re.match(r"~|\w+=~", choice) for choice in choices):
        return None
    literal = {0xF0000 + number: text for number, text in enumerate(aside)}
    found: list[str] = []
    for choice in choices:
        if (matches := _matches(choice, literal, cwd)) is None:
            return None
        found += matches or [choice.translate(literal)]
    return found


def _value(piece: Piece, variables: Mapping[str, str]) -> str | None:
    if piece.kind == "text":
        return piece.text
    value = variables.get("PWD" if piece.text in ("$(pwd)", "`pwd`") else piece.text)
    splits = not piece.quoted and not re.fullmatch(r"[^\s*?[]+", value or "")
    return None if splits else value


def _braces(text: str) -> list[str] | None:
    if not (group := re.search(r"\{([^{}]*(?:,|\.\.)[^{}]*)\}", text)):
        return None if re.search(r"\{.*(,|\.\.).*\}", text) else [text]
    if "," not in group[1] or text.count("{") > 1:
        return None
    return [text[: group.start()] + choice + text[group.end() :] for choice in group[1].split(",")]


def _matches(bare: str, literal: dict[int, str], cwd: Path) -> list[str] | None:
    if not re.search(r"[*?]|\[.+\]", bare):
        return []
    if "[" in re.sub(r"\[[\w.-]+\]", "", bare):  # Python reads the other forms of a class differently
        return None
    pattern = bare.translate({key: glob.escape(text) for key, text in literal.items()})
    if any(part.startswith(".") and part != ".." and fnmatch.fnmatchcase("..", part) for part in pattern.split("/")):
        return None  # before bash 5.2, `.*` takes in the parent folder
    found = list(itertools.islice(glob.iglob(re.sub(r"\*+(?![^[]*\])", "*", pattern), root_dir=cwd), MOST_MATCHES))
    return sorted(found) if len(found) < MOST_MATCHES else None
