"""Reads a run of calls, in any dialect, from a given place in a text.

Dialects mix freely in real output, so none has a parser of its own. A run is any number of
openers, a body, any number of closers, and so on; a body is JSON, Python, or values between tags.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pith import Call, Json
from pith.plugins.call_repair import tagged
from pith.plugins.call_repair.loose_json import ParseError, Reader, Truncated, parse

_BAR, _LOW = r"\s?[|｜]\s?", r"[▁_ ]"
_WRAPPERS = rf"{tagged.PREFIX}(?:tool_calls?|function_calls?|tool_use|tool_code|tools?|calls|TOOLCALL)"
OPENER = (
    rf"<{_WRAPPERS}>"  # Hermes, Qwen, GLM, DSML, MiniMax, Nemotron
    rf"|<{_BAR}tool{_LOW}calls?{_LOW}(?:section_)?(?:begin|start){_BAR}>"  # DeepSeek, Kimi, LFM
    rf"|function<{_BAR}tool{_LOW}sep{_BAR}>"
    r"|<\|(?:tool_calls?\|?|python_tag\||python_start\||START_ACTION\||action_start\||plugin\|)>"  # Gemma, Llama
    r"|<\|open\|>tools<\|sep\|>|(?=<\|open\|>call )<\|open\|>"  # Kimi K3
    r"|<start_function_call>|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|\bfunctools(?=\[\{)"  # FunctionGemma, Mistral, Phi
)
CLOSER = (
    rf"</{_WRAPPERS}>|</{tagged.PREFIX}(?:function|invoke|arguments)>"
    rf"|<{_BAR}(?:tool{_LOW}calls?{_LOW}(?:section_)?end|end{_LOW}of{_LOW}sentence){_BAR}>"
    r"|<\|(?:/tool_calls?|eom_id|eot_id|eom|eot|python_end|END_ACTION|action_end|call|end|im_end|observation)\|>"
    r"|<tool_call\|>|<end_function_call>|<end_of_turn>|<turn\|>|</s>|\[/TOOL_CALLS\]|\[END_TOOL_REQUEST\]"
    r"|<\|close\|>(?:tools|message)<\|sep\|>"
)
HARMONY = (
    r"(?:(?:<\|start\|>)?assistant ?)?(?:(?:<\|channel\|>)?(?:commentary|analysis) ?)?"
    r"to=(?=functions\.|[\w.-]{1,80} ?(?:\w{1,9} ?)?<\|)"
)
NAME = r"[A-Za-z_][\w.-]{0,79}+"
NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "tool_args", "action_input")
_ENVELOPES = ("tool_calls", "tool_call", "function_call", "function", "tool_uses")
_LABELS = {"type", "id", "index", "call_id", "tool_call_id", "thought"}
_FIRST_KEYS = "|".join((*NAME_KEYS, *ARGUMENT_KEYS, *_ENVELOPES, *sorted(_LABELS)))
JSON_CALL = rf"""(?:\[\s{{0,20}})?\{{\s{{0,20}}["'“]?(?:{_FIRST_KEYS})["'”]?\s?:"""

_OPENERS = re.compile(rf"(?:\s*+(?:{OPENER}))++")
_CLOSER = re.compile(CLOSER)
_CLOSERS = re.compile(rf"(?:\s*+(?:{CLOSER}))++")
_RUN_OF_CLOSERS = re.compile(rf"(?:(?:{CLOSER})\s*+)++")
_SPACE = re.compile(r"\s*+")
_BETWEEN = re.compile(r"\s*+[,;]?\s*+")
_EXTRA_BRACKETS = re.compile(r"[}\]]*+(?:\)?>?(?=</function>))?")
_FENCE = re.compile(r"\s*+```\w{0,12}\s*+")
_FENCE_END = re.compile(r"\s*+```")
_JSON_CALL = re.compile(JSON_CALL)
_JSON = re.compile(r"\s*+(?:\[\s*+)?\{")
_NAME_IN_JSON = re.compile(rf"""["'{{\s](?:{"|".join(NAME_KEYS)})["']?\s?:\s?["']({NAME})["']""")
_HARMONY = re.compile(
    rf"{HARMONY}(?P<name>[\w.-]{{1,80}}?)(?:\s|<\|(?:channel|constrain|message)\|>|commentary|analysis|json|code){{0,12}}"
    r"(?=\{|\Z)"
)
_NAME_THEN_JSON = re.compile(
    rf"(?:(?P<gemma>(?:call)?:(?:[\w-]{{1,40}}:){{0,4}})|<name>)?"
    rf"(?P<name>{NAME})(?::\d{{1,6}})?"
    rf"(?:\[CALL_ID\]\w{{1,40}})?\s*+(?:\[ARGS\]|<{_BAR}tool{_LOW}(?:sep|call_argument_begin){_BAR}>"
    r"|</name>\s*+<arguments>|:)?\s*+(?=\{|```|\Z)"
)
_GLM = re.compile(rf"(?P<name>{NAME})(?=\s*+(?:<arg_|</tool_call>|(?:<tool_call>)?\w{{0,80}}</arg_key>))")
_KIMI = re.compile(rf'call tool="(?P<name>{NAME})"[^<>]{{0,40}}<\|sep\|>')
_FUNCTION_WITHOUT_TAG = re.compile(rf"(?:function=|<)?(?P<name>{NAME})>?(?=\s*+<parameter[= ])")
_PYTHON_CALL = re.compile(rf"(?P<printed>print\()?(?:call:)?(?P<name>{NAME})\(")
_PYTHON_LIST = re.compile(rf"\[\s*+(?={NAME}\()")
_KEYWORD = re.compile(r"\s*+(\w{1,60})\s?[=:]\s?")


class Run(NamedTuple):
    calls: list[Call]  # none, if this was no call after all
    end: int
    marked: bool  # by tokens that only a call has
    raw: bool = False  # its last call has unescaped values, so its end is less sure
    flat: bool = False  # arguments stood beside the name, as they would in a configuration file


class RunReader:
    """`parameters_of` names a tool's parameters in order, for a call that gives them by position."""

    def __init__(self, text: str, start: int, parameters_of: Callable[[str], list[str]]) -> None:
        self.reader, self.parameters_of = Reader(text, start, _CLOSER), parameters_of
        self.calls: list[Call] = []
        self.name = ""  # of the call being read
        self.marked = self.raw = self.flat = False

    def read(self) -> Run:
        reader, end, closed = self.reader, self.reader.at, False
        while True:
            opened = bool(reader.match(_OPENERS))
            self.marked |= opened and not self.calls
            reader.match(_SPACE)
            start, self.name = reader.at, ""
            try:
                if not self._body(opened, closed):
                    if opened and self.calls and start == len(reader.text):
                        end = start  # some models close a call with the tag that opens one
                    return self._run(end if self.calls else reader.at)
            except ParseError as error:
                return self._run(self._failed(error, start, opened) or (end if self.calls else error.at))
            reader.match(_EXTRA_BRACKETS)
            closed, end = bool(reader.match(_CLOSERS)), reader.at
            reader.match(_BETWEEN)

    def _run(self, end: int) -> Run:
        return Run(self.calls, end, self.marked, self.raw, self.flat)

    def _failed(self, error: ParseError, start: int, opened: bool) -> int | None:
        """Keeps a call that cannot run, so that the model is told. Returns where it ends."""
        text = self.reader.text
        if not self.name and (named := _NAME_IN_JSON.search(text, start, min(error.at + 1, start + 300))):
            self.name = named[1]
        if not (self.name or opened):
            return None
        if isinstance(error, Truncated):
            self.calls.append(Call("", self.name or "unknown", cut=True))
            return len(text)
        closer = _RUN_OF_CLOSERS.search(text, error.at)
        end = closer.end() if closer else len(text)
        self.calls.append(Call("", self.name or "unknown", unparsed=text[start:end]))
        return end

    def _body(self, opened: bool, closed: bool) -> bool:
        reader = self.reader
        if head := reader.match(tagged.FUNCTION):
            self.name, self.marked = head["name"], True
            in_json = _JSON.match(reader.text, reader.at)
            return self._add(self._arguments()) if in_json else self._add(tagged.parameters(reader), raw=True)
        if head := reader.match(_HARMONY):
            self.name, self.marked = head["name"], True
            return self._add(self._arguments())
        if closed and not opened:
            return False
        if opened and (head := reader.match(_GLM)):
            self.name = self._without_key(head["name"])
            reader.at = head.start() + len(self.name)
            return self._add(tagged.pairs(reader, tagged.GLM), raw=True)
        if opened and (head := reader.match(_KIMI)):
            self.name = head["name"]
            return self._add(tagged.pairs(reader, tagged.KIMI), raw=True)
        if opened and (head := reader.match(_FUNCTION_WITHOUT_TAG)):
            self.name = head["name"]
            return self._add(tagged.parameters(reader), raw=True)
        fenced = opened and reader.match(_FENCE)
        found = self._json(opened) or self._python(opened) or self._name_then_json(opened)
        if found and fenced:
            reader.match(_FENCE_END)
        return found

    def _without_key(self, word: str) -> str:
        """`bashcommand</arg_key>` lacks the tag between the tool's name and its first key."""
        if not self.reader.text.startswith("</arg_key>", self.reader.at):
            return word
        names = (word[:end] for end in range(1, len(word)))
        return next((name for name in names if word[len(name) :] in self.parameters_of(name)), word)

    def _add(self, arguments: Json, raw: bool = False) -> bool:
        self.calls.append(Call("", self.name, arguments))
        self.raw = raw
        return True

    def _arguments(self) -> Json:
        fenced = self.reader.match(_FENCE)
        if not isinstance(value := self.reader.value(), dict):
            raise ParseError(self.reader.at)
        if fenced:
            self.reader.match(_FENCE_END)
        return value

    def _name_then_json(self, opened: bool) -> bool:
        head = _NAME_THEN_JSON.match(self.reader.text, self.reader.at)
        if not head or not (opened or self.parameters_of(head["name"])):
            return False
        if head.end() == len(self.reader.text) and not (opened and self.parameters_of(head["name"])):
            return False
        self.name, self.reader.at, self.reader.bare_words = head["name"], head.end(), bool(head["gemma"])
        return self._add(self._arguments())

    def _json(self, opened: bool) -> bool:
        if not (_JSON if opened else _JSON_CALL).match(self.reader.text, self.reader.at):
            return False
        if not (calls := self._calls_in(self.reader.value(), opened)):
            if opened:
                raise ParseError(self.reader.at)
            return False
        self.calls += calls
        self.raw = False
        return True

    def _calls_in(self, value: Any, opened: bool) -> list[Call]:
        if isinstance(value, list):
            found = [self._calls_in(item, opened) for item in value]
            return [call for calls in found for call in calls] if all(found) else []
        if not isinstance(value, dict):
            return []
        fields = {key: item for key, item in value.items() if key not in _LABELS}
        if len(fields) == 1:
            [(key, inner)] = fields.items()
            if key in _ENVELOPES and not isinstance(inner, str):
                return self._calls_in(inner, opened)
            if opened and isinstance(inner, dict) and self.parameters_of(key):
                return [Call("", key, inner)]
        if not (name_key := next((key for key in NAME_KEYS if isinstance(fields.get(key), str)), None)):
            return []
        name = fields.pop(name_key)
        key = next((key for key in ARGUMENT_KEYS if key in fields), None)
        if key is None:
            self.flat = True
            fits = fields and fields.keys() <= set(self.parameters_of(name))
            return [Call("", name, fields)] if opened or fits else []
        arguments = fields.pop(key)
        if isinstance(arguments, str):
            try:
                arguments = parse(arguments)
            except ParseError:
                return [Call("", name, unparsed=arguments)] if opened else []
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, dict) or (arguments.get("type") == "object" and "properties" in arguments):
            return []  # a tool's definition
        if fields and not opened:
            return []
        return [Call("", name, fields | arguments)]

    def _python(self, opened: bool) -> bool:
        reader, start = self.reader, self.reader.at
        listed = reader.match(_PYTHON_LIST)
        head = _PYTHON_CALL.match(reader.text, reader.at)
        # Without markup, `open("a")` is a line of code, and only `[open("a")]` or `open(path="a")` a call.
        explicit = head and (listed or head["printed"] or _KEYWORD.match(reader.text, head.end()))
        if not head or not (opened or (explicit and self.parameters_of(head["name"]))):
            reader.at = start
            return False
        reader.python = True
        try:
            while head := reader.match(_PYTHON_CALL):
                self.name = head["name"]
                self._add(self._python_arguments())
                self.name = ""
                if head["printed"]:
                    reader.take(")")
                if not listed:
                    break
                reader.match(_BETWEEN)
        except ParseError as error:
            if not (opened or isinstance(error, Truncated)):
                self.name = ""  # its arguments are not literals, so it is code
                self.calls.clear()
            raise
        finally:
            reader.python = False
        return True

    def _python_arguments(self) -> Json:
        reader, positions = self.reader, iter(self.parameters_of(self.name))
        found: Json = {}
        while not reader.take(")"):
            keyword = reader.match(_KEYWORD)
            value = reader.value()
            if not keyword and not found and isinstance(value, dict):
                found = value
            elif (key := keyword[1] if keyword else next(positions, None)) and key not in found:
                found[key] = value
            else:
                raise ParseError(reader.at)
            if reader.take(")"):
                break
            if not reader.take(","):
                raise reader.fail()
        return found
