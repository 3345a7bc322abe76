"""Colours code one line at a time, at a cost that does not grow with the block."""

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound
from rich.text import Text

LONGEST_COLOURED = 1000  # some lexers take quadratic time on one line
STYLES = (
    (Comment.Preproc, "magenta"),
    (Comment, "dim"),
    (String, "green"),
    (Number, "cyan"),
    (Keyword, "magenta"),
    (Operator.Word, "magenta"),
    (Name.Function, "bold"),
    (Name.Class, "bold"),
    (Name.Builtin, "cyan"),
    (Name.Decorator, "cyan"),
    (Name.Tag, "cyan"),
    (Generic.Inserted, "green"),
    (Generic.Deleted, "red"),
    (Generic.Subheading, "cyan"),
    (Generic.Heading, "bold"),
)


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer: Lexer | None
        try:
            self._lexer = find_lexer_class_by_name(language)() if language else None
        except ClassNotFound:
            self._lexer = None
        self._opener = ""  # the line that began a string or comment which is still open

    def colour(self, line: str, *, whole: bool = True) -> Text:
        """A line that is not yet `whole` leaves no trace."""
        text = Text(line)
        if not self._lexer or len(line) > LONGEST_COLOURED:
            return text
        source = f"{self._opener}{line}\n"
        # Several lexers know a block comment only by its end.
        closer = "*/" if source.lstrip().startswith("/*") and "*/" not in source else ""
        at, still_open = -len(self._opener), False
        for _, kind, piece in self._lexer.get_tokens_unprocessed(source + closer):
            start, at = at, at + len(piece)
            style = next((style for family, style in STYLES if kind[: len(family)] == family), "")
            if style and at > 0 and start < len(line):
                text.stylize(style, max(start, 0), at)
            if start <= len(line) < at:
                still_open = kind[:2] in (String, Comment.Multiline)
        if whole:
            self._opener = (self._opener or source) if still_open else ""
        return text
