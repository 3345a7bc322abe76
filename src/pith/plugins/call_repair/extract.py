"""Splits a reply's text into thinking, prose, and the calls that the model may mean to make."""

import re
from functools import cache, partial
from typing import NamedTuple

from pith import Call
from pith.plugins.call_repair import aliases, dialects, intent, tagged
from pith.plugins.call_repair.dialects import Run
from pith.plugins.call_repair.intent import Intent
from pith.plugins.call_repair.stream_filter import THINK_CLOSER, THINK_OPENER

MARKER = rf"{dialects.OPENER}|<{tagged.PREFIX}(?:function|invoke)(?:\s?=|\s+name)|{dialects.HARMONY}"
_TOKEN = re.compile(
    r"(?P<fence>(?:^[ \t]{0,8}|(?<=[.:] ))(?P<ticks>`{3,}+|~{3,}+)[ ]?(?P<info>[\w+-]*+))"
    r"|(?P<span>``[^\n]{1,2000}?``|`[^`\n]++`)"
    rf"|(?P<thought>{THINK_CLOSER.pattern})|(?P<marked>{MARKER})"
    r"|(?P<channel><\|end\|>|(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary) ?<\|message\|>|<\|return\|>)"
    rf"|(?P<json>{dialects.JSON_CALL})"
    rf"|(?:^[ \t]{{0,8}}|(?<=[.:] ))"
    rf"(?P<named>(?:\[\s{{0,20}}|call:(?:[\w-]{{1,40}}:){{0,4}})?(?P<name>{dialects.NAME})(?::\d+)?(?:\(|\{{|\[ARGS\]))",
    re.MULTILINE,
)
_CALL_FENCES = {"tool", "tool_call", "tool_calls", "tool_code", "tool_use", "function_call", "tool-call", "toolcall"}
_DATA_FENCES = {"", "json", "jsonc", "json5", "xml"}
_FENCE_END = re.compile(r"\s*+(?:`{3,}+|~{3,}+|\Z)")
_PYTHON_LIST = re.compile(r"\s*+\[")
_INVENTED_RESULT = re.compile(
    r"<\|?(?:tool_response|tool_result|function_results)|\[TOOL_RESULTS\]|<｜tool▁output|<\|start\|>functions\."
)
_LEFTOVER = re.compile(r"</(?:parameter|arg_value)>")
# Tags with no call in them, as a server leaves behind when it takes the call out.
_EMPTY_TAGS = re.compile(
    rf"(?:\n*+(?:{dialects.OPENER}|(?!</s>)(?:{dialects.CLOSER})|</parameter>|<[|｜‖][\w|｜‖▁]*+\Z))++\s*+\Z"
)
_LOOSE_CLOSERS = re.compile(rf"(?:{dialects.CLOSER}|\s)*+")


class Extracted(NamedTuple):
    thinking: str
    text: str  # without the calls
    calls: list[Call]
    whole_text: str = ""  # with them
    intent: Intent = "clear"
    marked: bool = False  # every call has tokens that only a call has


class _Piece(NamedTuple):
    """A run of calls, or with none, markup to leave out."""

    start: int
    run: Run


class CallExtractor:
    def __init__(self, schemas: aliases.Schemas) -> None:
        self.parameters_of = cache(partial(aliases.parameters_of, schemas=schemas))

    def in_text(self, text: str, cut_short: bool = False) -> Extracted:
        thinking, start, pieces = self._scan(text)
        return self._split(text, start, pieces, cut_short)._replace(thinking=thinking)

    def in_thinking(self, thinking: str) -> Extracted:
        """Only calls that end the thinking were made. The others were considered."""
        _, _, pieces = self._scan(thinking)
        if not pieces or not _LOOSE_CLOSERS.fullmatch(thinking, pieces[-1].run.end):
            return Extracted(thinking, "", [])
        first = len(pieces) - 1
        while first and intent.only_connects(thinking[pieces[first - 1].run.end : pieces[first].start]):
            first -= 1
        found = self._split(thinking, pieces[first - 1].run.end if first else 0, pieces[first:], cut_short=False)
        rest = thinking[: pieces[first].start].rstrip() if found.calls else thinking
        # Thinking has no reader to show a sample to.
        return Extracted(rest, "", found.calls, "", "clear" if found.marked else found.intent, found.marked)

    def _scan(self, text: str) -> tuple[str, int, list[_Piece]]:
        """The thinking, where the rest begins, and the pieces in that rest."""
        opener = THINK_OPENER.match(text)
        start = at = opener.end() if opener else 0
        thinking: str | None = None
        pieces: list[_Piece] = []
        while token := _TOKEN.search(text, at):
            at, kind = token.end(), token.lastgroup
            in_thought = bool(opener) and thinking is None
            if (kind == "thought" and thinking is None) or (kind == "channel" and in_thought):
                # With no opener, it stood in the prompt. A closer inside a sentence is only named.
                if in_thought or text[token.start() - 1 : token.start()] != " " or text[at : at + 1] in ("", "\n"):
                    thinking, start, pieces = text[start : token.start()], at, []
            elif kind == "channel":
                pieces.append(_Piece(token.start(), Run([], at, True)))
            elif kind not in ("span", "thought"):
                run = self._fenced(text, token) if kind == "fence" else self._unfenced(text, token)
                if in_thought and run.end == len(text) and not _is_whole(run.calls):
                    if closer := THINK_CLOSER.search(text, at):  # a draft that the model left unfinished
                        at = closer.start()
                        continue
                at = max(at, run.end)
                if run.calls:
                    pieces.append(_Piece(token.start(), run))
        if opener and thinking is None:
            return text[start:].strip(), len(text), []
        return (thinking or "").strip(), start, pieces

    def _unfenced(self, text: str, token: re.Match[str]) -> Run:
        if token["name"] and not self.parameters_of(token["name"]):
            return Run([], token.start("name") + 1, False)
        run = dialects.RunReader(text, token.start(), self.parameters_of).read()
        indented = text.endswith(("\n\n    ", "\n\n\t"), 0, token.start())  # Markdown's other kind of code block
        return self._if_tools(run._replace(marked=False) if indented else run)

    def _fenced(self, text: str, token: re.Match[str]) -> Run:
        info, at = token["info"].lower(), token.end()
        is_list = info == "python" and _PYTHON_LIST.match(text, at)
        if info in _CALL_FENCES or info in _DATA_FENCES or is_list:
            run = dialects.RunReader(text, at, self.parameters_of).read()
            if run.calls and (end := _FENCE_END.match(text, run.end)):
                return self._if_tools(run._replace(end=end.end(), marked=info in _CALL_FENCES))
            at = max(at, run.end)
        ticks = token["ticks"]
        closing = re.compile(rf"(?<!{ticks[0]}){ticks[0]}{{{len(ticks)},}}+[ \t\r]*+$", re.MULTILINE).search(text, at)
        return Run([], closing.end() if closing else len(text), False)

    def _if_tools(self, run: Run) -> Run:
        """Without a call's own markup, what names no tool is just data."""
        known = all(self.parameters_of(call.name) for call in run.calls)
        return run if run.marked or known else run._replace(calls=[])

    def _split(self, text: str, start: int, pieces: list[_Piece], cut_short: bool) -> Extracted:
        prose: list[str] = []
        whole: list[str] = []
        calls: list[Call] = []
        leads: list[intent.Lead] = []
        at, mentioned, trail = start, False, ""

        def extracted(rest: str) -> Extracted:
            said, whole_text = "".join(prose) + rest, "".join(whole) + rest
            if calls or start:
                said, whole_text = said.strip(), whole_text.strip()
            return Extracted("", said, calls, whole_text, intent.classify(leads, trail), all(m for _, m in leads))

        ends = [piece.start for piece in pieces[1:]] + [len(text)]
        for (begin, run), end in zip(pieces, ends, strict=False):
            before, markup, after = text[at:begin], text[begin : run.end], text[run.end : end]
            prose.append(before)
            whole += [before, markup] if run.calls else [before]
            at = run.end
            if not run.calls:
                continue
            if invented := _INVENTED_RESULT.search(after):
                after = after[: invented.start()]
            if mentioned := self._is_mention(run, before, after, mentioned):
                prose.append(markup)
                continue
            calls += run.calls
            leads.append(intent.Lead(before, run.marked))
            trail = "" if _LOOSE_CLOSERS.fullmatch(after) else after
            if run.raw and cut_short and end == len(text):  # its closing tags may have been a part of a value
                calls[-1] = Call("", calls[-1].name, cut=True)
            elif run.raw and _LEFTOVER.search(after):  # they were
                calls[-1], trail = Call("", calls[-1].name, unparsed=markup), ""
            if invented or not _is_whole(calls):  # all after it rests on what never happened, or is a part of it
                whole_text = "".join(whole) + text[at:]
                return extracted(after if invented else "")._replace(whole_text=whole_text.strip())
        rest = text[at:]
        empty_tags = _EMPTY_TAGS.search(rest, max(0, len(rest) - 200))
        if empty_tags and rest[: empty_tags.start()][-1:] not in (" ", "`"):
            rest = rest[: empty_tags.start()]
            if cut_short and not empty_tags[0].lstrip().startswith("</"):
                calls.append(Call("", "unknown", cut=True))
        return extracted(rest)

    def _is_mention(self, run: Run, before: str, after: str, follows_mention: bool) -> bool:
        if run.flat and not run.marked and (before.strip() or after.strip()):
            return True
        if intent.is_mid_sentence(before) and not all(self.parameters_of(call.name) for call in run.calls):
            return True
        return intent.is_mention(before, after, marked=run.marked, follows_mention=follows_mention)


def _is_whole(calls: list[Call]) -> bool:
    return bool(calls) and not calls[-1].cut and calls[-1].unparsed is None
