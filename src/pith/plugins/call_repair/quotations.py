"""Tells whether a call is quoted from a text that the model was shown, however it is written there.

Only words are compared, so layout, quoting, escapes, the order of keys and the dialect make no difference.
"""

import html
import json
import re
from collections.abc import Iterable

from pith import Call
from pith.plugins.call_repair import aliases
from pith.plugins.call_repair.aliases import Schemas, parameters_of
from pith.plugins.call_repair.dialects import NAME, NAME_KEYS

_LINE_NUMBER = re.compile(r"^ *(?:\d+\t|(?:\S{1,200}?[:-])?\d+[:-])", re.MULTILINE)  # from read and grep
_ESCAPE = re.compile(r"\\++(u[0-9a-fA-F]{4}|[nrt])?")
_WORD = re.compile(r"\w+")
# A tool's name where a call has it. In "run this with bash", or above a block of code, it is just a word.
_NAMED = re.compile(
    rf"""(?:(?<!parameter )\b(?:{"|".join(NAME_KEYS)}|to|call)["'”]?\s?[:=>]"""
    rf"""|(?:call|begin|sep)[|｜]?>|CALLS\])\s*+["'“]?({NAME})"""
    rf"""|(?<![\w.-])({NAME})(?::\d+)?(?:\{{|\[ARGS\]|["']\s?:\s?\{{)"""
    rf"|(?:\[|tag\|>)({NAME})\("
)
_FUNCTION = re.compile(rf"(?<![\w.-])({NAME})\(\s*+(?:\w+\s?[=:]|[{{)])")
_POSITIONAL = re.compile(rf"""(?:\[|print\(|call>|tag\|>|["']\),)\s*+({NAME})\(\s*+["']""")
_KEY_TO_VALUE = 5  # words; some dialects put tags between them


def is_quotation(call: Call, texts: Iterable[str], schemas: Schemas, *, read_only: bool = False) -> bool:
    """Does one of the texts name the call's tool as a call does, and hold each of its values after its key?"""
    tool = aliases.tool(call.name, schemas) or call.name
    parameters = parameters_of(tool, schemas)
    values = {
        aliases.argument(key, parameters): _words(_unescaped(json.dumps(value)))
        for key, value in call.arguments.items()
        if isinstance(value, str | list | dict)
    }
    probe = max(re.findall("[A-Za-z0-9]+", " ".join(values.values())), key=len, default="")

    def names_the_tool(pattern: re.Pattern[str], text: str) -> bool:
        found = {match[match.lastindex or 0] for match in pattern.finditer(text)}
        return any((aliases.tool(name, schemas) or name) == tool for name in found)

    for text in (_unescaped(_LINE_NUMBER.sub("", text)) for text in texts if probe in text):
        positional = names_the_tool(_POSITIONAL, text)
        # pith's own hints, such as search(query="..."), are there to be followed.
        if positional or names_the_tool(_NAMED, text) or (not read_only and names_the_tool(_FUNCTION, text)):
            words = _words(text)
            if all(
                value in words if positional else _follows_key(value, key, words, parameters)
                for key, value in values.items()
            ):
                return True
    return False


def _follows_key(value: str, key: str, words: str, parameters: list[str]) -> bool:
    if not value.strip():
        return True
    at = -1
    while (at := words.find(value, at + 1)) >= 0:
        if any(
            aliases.argument(word, parameters) == key for word in words[max(0, at - 80) : at].split()[-_KEY_TO_VALUE:]
        ):
            return True
    return False


def _unescaped(text: str) -> str:
    """At any depth, since a log may hold a call as a string inside JSON."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1] or ""
        return chr(int(code[1:], 16)) if len(code) > 1 else " " if code else ""

    joined = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return html.unescape(joined)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text))} "
