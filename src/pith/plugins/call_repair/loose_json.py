"""Reads damaged JSON, and Python's or Gemma's literals, where they are unambiguous.

General JSON repairers close what was left open, and so turn half a command into a whole one.
This reader never does: text that ends too soon raises Truncated.
"""

import re
from typing import Any

from pith import Json

DEEPEST = 60
_GAP_TEXT = r"(?:\s|\\[nrt])*+"  # models put a literal \n between tokens
_GAP = re.compile(r"(?:\s|\\[nrt]|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))*+")
_QUOTES = {'<|"|>': '<|"|>', "<escape>": "<escape>", '"""': '"""', "'''": "'''", '"': '"', "'": "'", "“": "”", "`": "`"}
_VERBATIM_QUOTES = ('<|"|>', "<escape>")
_OPENING = re.compile("(r?)(" + "|".join(map(re.escape, _QUOTES)) + ")")
_QUOTE_OR_ESCAPE = {quote: re.compile(rf"\\.|{re.escape(quote)}", re.DOTALL) for quote in _QUOTES.values()}
_KEY = r"""(?:["'“][^"'”\n]{1,60}["'”]\s{0,9}[:=]|[\w-]{1,60}\s{0,9}:)"""
# What may follow the quote that ends a member's value. Any other quote was meant to be escaped.
_AFTER_MEMBER = re.compile(
    rf"""{_GAP_TEXT}(?:,{_GAP_TEXT})*+(?:\Z|\}}|</\w+>|(?<=[\s,])(?://\s|/\*\s|{_KEY})|(?=["']){_KEY})"""
)
_BRACE = re.compile(r"\}")
_WORD = re.compile(r"[\w.+-]+")
_BARE_WORDS = re.compile(r"(?!(?:true|false|null|-?\d+)\s?[,}])[^,{}<\n]++(?=,\w+:|\})")
# Between two quotes, this may as well be the end of one string and the start of the next.
_CONCATENATION = re.compile(r'(?!")\s*+[+,\\]?\s*+"')
_NUMBER = re.compile(r"[-+]?\d{1,30}(\.\d*)?([eE][-+]?\d{1,2})?", re.ASCII)
_WORDS = {"true": True, "false": False, "null": None, "none": None, "undefined": None}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "/": "/", "\\": "\\", '"': '"', "'": "'"}


class ParseError(Exception):
    def __init__(self, at: int) -> None:
        self.at = at  # how far the text was read


class Truncated(ParseError):
    """The text ends inside the value."""


class Reader:
    """A place in a text. `closer` is markup that proves an object whole, even if it lacks a brace."""

    def __init__(self, text: str, at: int = 0, closer: re.Pattern[str] | None = None) -> None:
        self.text, self.at, self.closer = text, at, closer
        self.python = False
        self.bare_words = False  # Gemma's strings, where the server has dropped their quotes

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Step over a pattern, if it stands here."""
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def take(self, token: str) -> bool:
        """Step over white space, and then over a token if it stands there. More text must follow."""
        self.match(_GAP)
        if self.at >= len(self.text):
            raise Truncated(len(self.text))
        if found := self.text.startswith(token, self.at):
            self.at += len(token)
        return found

    def fail(self) -> ParseError:
        near_the_end = len(self.text) - self.at < 8 and not re.search(r"[}\])]", self.text[self.at :])
        return Truncated(len(self.text)) if near_the_end else ParseError(self.at)

    def value(self, depth: int = 0, *, member: bool = False) -> Any:
        if depth > DEEPEST:
            raise ParseError(self.at)
        if self.take("{"):
            return self._object(depth + 1)
        if self.take("["):
            return self._list(depth + 1)
        if opening := self.match(_OPENING):
            return self._string(opening, member and not self.python)
        if self.bare_words and member and (words := self.match(_BARE_WORDS)):
            return words[0]
        if word := self.match(_WORD):
            if word[0].lower() in _WORDS:
                return _WORDS[word[0].lower()]
            if number := _NUMBER.fullmatch(word[0]):
                return float(word[0]) if any(number.groups()) else int(word[0])
        raise self.fail()

    def _object(self, depth: int) -> Json:
        if self.take("{"):  # doubled, as a faulty chat template taught some models
            if depth > DEEPEST:
                raise ParseError(self.at)
            inner = self._object(depth + 1)
            self.match(_BRACE)
            return inner
        found: Json = {}
        while not self.take("}"):
            if self.take(","):
                continue
            if found and self.closer and self.closer.match(self.text, self.at):
                break
            if opening := self.match(_OPENING):
                key = self._string(opening, member=False)
            elif word := self.match(_WORD):
                key = word[0]
            else:
                raise self.fail()
            if not (self.take(":") or self.take("=")):
                raise self.fail()
            value = self.value(depth, member=True)
            if found.setdefault(key, value) != value:
                raise ParseError(self.at)
        return found

    def _list(self, depth: int) -> list[Any]:
        found = []
        while not self.take("]"):
            found.append(self.value(depth))
            if self.take("]"):
                break
            if not self.take(",") and not isinstance(found[-1], dict):
                raise self.fail()
        return found

    def _string(self, opening: re.Match[str], member: bool) -> str:
        quote, start = _QUOTES[opening[2]], self.at
        if quote in _VERBATIM_QUOTES:
            if (end := self.text.find(quote, start)) < 0:
                raise Truncated(len(self.text))
            self.at = end + len(quote)
            return self.text[start:end]
        strays = 0
        for found in _QUOTE_OR_ESCAPE[quote].finditer(self.text, start):
            if found[0] != quote:
                continue
            # Unescaped quotes come in pairs, so the second of a pair never ends the string.
            if member and quote == '"' and (strays % 2 or not _AFTER_MEMBER.match(self.text, found.end())):
                if not strays % 2 and _CONCATENATION.match(self.text, found.end()):
                    raise ParseError(found.end())
                strays += 1
                continue
            self.at, body = found.end(), self.text[start : found.start()]
            if strays and self.closer and self.closer.search(body):  # we have read on into the next call
                raise ParseError(self.at)
            return body if opening[1] else _unescape(body, quote, self.python or quote[0] == "'")
        raise (
            ParseError(len(self.text))
            if strays and self.text.rstrip().endswith(("}", ">"))
            else Truncated(len(self.text))
        )


def parse(text: str) -> Any:
    """The one value that a text holds."""
    reader = Reader(text)
    value = reader.value()
    if text[reader.at :].strip():
        raise ParseError(reader.at)
    return value


def _unescape(body: str, quote: str, python: bool) -> str:
    known = _ESCAPES | {quote[0]: quote[0]}
    if any(len(code) == 1 and code not in known for code in _ESCAPE.findall(body)):
        # The model did not double its backslashes, so \b is a regular expression's, not a backspace.
        del known["b"], known["f"]
    if python:
        del known["/"]

    def one(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) > 1 and (code[0] == "u" or python):
            return chr(int(code[1:], 16))
        return known.get(code, escape[0])

    # Through UTF-16, to join the halves of a character such as \ud83d\ude00.
    return _ESCAPE.sub(one, body).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
