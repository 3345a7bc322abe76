"""The dialects whose values stand raw between tags: Qwen's XML, DeepSeek's DSML, MiniMax's, GLM's and Kimi's.

Nothing is escaped in them, so a closing tag counts only if what follows it fits.
"""

import re
from typing import NamedTuple

from pith import Json
from pith.plugins.call_repair.loose_json import ParseError, Reader, Truncated

PREFIX = r"(?:\s?[|｜‖]{1,2}\s?DSML\s?[|｜‖]{1,2}\s?|\w{1,12}:)?"  # a tag's namespace
_NAMED = r"""(?:\s?=\s?|\s+name\s?=\s?)["']?(?P<name>[\w.:/-]{1,80})["']?"""
FUNCTION = re.compile(rf"<{PREFIX}(?:function|invoke){_NAMED}(?:\s?>|\(?(?=\s?[{{\n]))")
_PARAMETER = re.compile(rf"\s*+<{PREFIX}param(?:eter)?{_NAMED}(?P<attributes>[^<>\n]{{0,40}})>")
_END = re.compile(rf"\s*+</{PREFIX}(?:function|invoke|tool_call)>")
_TAG = re.compile(rf"</?{PREFIX}(?P<tag>\w{{1,40}})")
_NEXT_CALL_OR_NOTHING = re.compile(rf"\s*+(?:</{PREFIX}\w+>\s*+)?(?:\Z|<{PREFIX}(?:tool_call>|function=|invoke ))")
_BOTH_ENDS = re.compile(r"</function>\s*+</tool_call>")
_CLOSING = re.compile(r"</[^<>]{1,40}>")


class Pairs(NamedTuple):
    key: re.Pattern[str]
    value_end: re.Pattern[str]
    end: re.Pattern[str]


# Under load, GLM drops or doubles any one of its tags.
GLM = Pairs(
    re.compile(
        r"\s*+(?:<arg_key>|<tool_call>)*+\s?([\w-]{1,80})\s?(?:(?:</arg_key>)++(?:\s*+<arg_value>)?|<arg_value>)"
    ),
    re.compile(
        r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>|<tool_call>|\w{1,80}</arg_key>))"
        r"|(?=<arg_key>\w{1,80}</arg_key><arg_value>)"
    ),
    re.compile(r"\s*+(?:</tool_call>|(?=<tool_call>(?!\w{1,80}</arg_key>)))"),
)
KIMI = Pairs(
    re.compile(r'\s*+<\|open\|>argument key="([\w-]{1,80})"[^<>]{0,40}<\|sep\|>'),
    re.compile(r"<\|close\|>argument<\|sep\|>"),
    re.compile(r"\s*+<\|close\|>call<\|sep\|>"),
)


def parameters(reader: Reader) -> Json:
    """What follows `<function=NAME>`, up to and with its closing tag."""
    found: Json = {}
    while not reader.match(_END):
        if not (opening := reader.match(_PARAMETER)):
            raise _parse_error(reader)
        value = _value(reader, opening["name"], found)
        if "DSML" not in opening[0]:
            value = _without_layout(value, always="name=" not in opening[0])
        if found.setdefault(opening["name"], value) != value:
            raise ParseError(reader.at)
    return found


def pairs(reader: Reader, dialect: Pairs) -> Json:
    """Keys and values, up to and with the call's end."""
    found: Json = {}
    while not reader.match(dialect.end):
        if not (key := reader.match(dialect.key)):
            raise _parse_error(reader)
        if not (end := dialect.value_end.search(reader.text, reader.at)):
            raise Truncated(len(reader.text))
        value, reader.at = reader.text[reader.at : end.start()], end.end()
        if found.setdefault(key[1], value) != value:
            raise ParseError(reader.at)
    return found


def _value(reader: Reader, name: str, earlier: Json) -> str:
    text, start = reader.text, reader.at
    examples = 0  # whole calls that the value itself holds, as a page about this format would
    for tag in _TAG.finditer(text, start):
        at, is_parameter = tag.start(), tag["tag"] in ("parameter", "param", name)
        if not is_parameter and tag["tag"] not in ("function", "invoke"):
            continue
        closing = _CLOSING.match(text, at)
        if not is_parameter and not closing:
            inner = FUNCTION.match(text, at)
            examples += bool(inner and _PARAMETER.match(text, inner.end()))
        elif examples:
            examples -= not is_parameter
        elif closing and is_parameter:
            if _PARAMETER.match(text, closing.end()) or _END.match(text, closing.end()):
                reader.at = closing.end()
                return text[start:at]
        elif text[at - 1] == "\n" or name == "path" or _BOTH_ENDS.match(text, at):  # models forget </parameter>
            following = _PARAMETER.match(text, at)
            ends_the_call = closing and _NEXT_CALL_OR_NOTHING.match(text, closing.end())
            if ends_the_call or (following and following["name"] not in (name, *earlier)):
                reader.at = at
                return text[start:at]
    raise Truncated(len(text))


def _without_layout(value: str, always: bool) -> str:
    """One line break on each side belongs to the tags. All other white space is the value's."""
    if not always and not (value.startswith("\n") and value.endswith("\n")):
        return value
    ending = "\r\n" if value.startswith("\r\n") else "\n"
    value = value.removeprefix(ending)
    head, found, indent = value.rpartition(ending)
    return head if found and not indent.strip(" \t") else value


def _parse_error(reader: Reader) -> ParseError:
    return ParseError(reader.at) if reader.text.find(">", reader.at) >= 0 else Truncated(len(reader.text))
