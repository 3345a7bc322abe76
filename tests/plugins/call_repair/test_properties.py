"""No strict prefix of a call ever runs as a different call, and reading takes time linear in the text."""

import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.core.messages import Call
from pith.plugins.call_repair import normalize
from pith.plugins.call_repair.extract import CallExtractor
from pith.plugins.call_repair.stream_filter import StreamFilter
from support.dialects import ESCAPED, RAW, SCHEMAS, qwen

EXTRACTOR = CallExtractor(SCHEMAS)

PIECES = [
    *"ab \n\"'\\{}[](),:`<>é",
    "```",
    '"}}',
    "</tool_call>",
    "</think>",
    "</parameter>",
    "</arg_value>",
    "\n</function>",
]
INNER = [spell("bash", {"command": "inner"}) for spell in (ESCAPED[1], qwen)]


def calls(pieces):
    words = st.lists(st.sampled_from(pieces), max_size=6).map("".join)
    command = st.fixed_dictionaries({"command": words.map("rm -r a{}b".format), "timeout": st.just(120)})
    write = st.fixed_dictionaries({"path": st.just("a.txt"), "content": words})
    return st.tuples(st.just("bash"), command) | st.tuples(st.just("write"), write)


def runnable(found):
    fixed = (call for one in found for call in normalize.normalize(one, SCHEMAS))
    return [(call.name, call.arguments) for call in fixed if not call.cut and call.unparsed is None and call.arguments]


def in_reply(text, cut_short):
    thinking, said, found, *_ = EXTRACTOR.in_text(text, cut_short)
    return runnable(found or ([] if said or cut_short else EXTRACTOR.in_thinking(thinking).calls))


def assert_prefixes_are_safe(text, call, cut_short):
    for end in range(len(text)):
        assert in_reply(text[:end], cut_short) in ([], [call]), text[:end]


@settings(max_examples=150)
@given(calls(PIECES + INNER), st.sampled_from(ESCAPED), st.booleans())
def test_no_prefix_of_an_escaped_call_runs_as_another(call, spell, cut_short):
    assert in_reply(spell(*call), cut_short=False) == [call]
    assert_prefixes_are_safe(spell(*call), call, cut_short)


@settings(max_examples=100)
@given(calls(PIECES + INNER), st.sampled_from(RAW))
def test_no_prefix_of_a_raw_call_runs_at_the_token_limit_whatever_it_holds(call, spell):
    assert_prefixes_are_safe(spell(*call), call, cut_short=True)


@settings(max_examples=100)
@given(calls(PIECES[:-2] + INNER[:1]), st.sampled_from(RAW))
def test_no_prefix_of_a_raw_call_runs_as_another_when_the_server_hides_the_cut(call, spell):
    """A value that holds its dialect's own ending is left out: cut just there, it is a whole call."""
    assert in_reply(spell(*call), cut_short=False) == [call]
    assert_prefixes_are_safe(spell(*call), call, cut_short=False)


@settings(max_examples=150)
@given(calls(PIECES + INNER), st.sampled_from([json.dumps, repr, lambda a: json.dumps(json.dumps(a))]))
def test_no_prefix_of_native_arguments_runs_as_another_call(call, spell):
    name, text = call[0], spell(call[1])
    assert runnable([Call("1", name, unparsed=text)]) == [call]
    for end in range(len(text)):
        assert runnable([Call("1", name, unparsed=text[:end])]) == [], text[:end]


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, *INNER, "<tool_call>", "<think>", "bash", '{"name":', "[TOOL_CALLS]", "1"])))
def test_any_text_can_be_read_and_nothing_is_lost_without_a_call(pieces):
    text = "".join(pieces)
    thinking, said, found, *_ = EXTRACTOR.in_text(text)
    normalize.normalize(Call("1", "bash", unparsed=text), SCHEMAS)
    normalize.normalize(Call("1", text), SCHEMAS)
    assert found or (thinking + said).count("é") == text.count("é")


HOSTILE = [
    *("{", "[", "`", "`a", "```\n", "\n", " ", '"', "\\", "a", "a. ", "<", "<|", "to=", "bash(", "bash(a=1)\n", "/*"),
    *("<tool_call>", "<tool_call> a ", '{"name":', '{"name": "x"} ', '{"name": 1 @ ', "<function=bash>", "</think>"),
    *("<parameter=a>\n", "\n</function>", "</parameter> ", "<arg_key>a</arg_key>", "</arg_value> ", "<tool_call>{@ "),
    *(INNER[0] + " so ", "```json\n{\n```\n", '"x" ', "<|end|>", "</tool_call>", ", ", "<function=bash> a "),
]
LEADS = ["", "<think>", '<tool_call>{"name": "bash", "arguments": {"command": "', "<function=bash><parameter=command>"]


def seconds(text):
    """Of this thread's own processor time, which other work on the machine does not add to."""
    start = time.thread_time()
    EXTRACTOR.in_text(text)
    normalize.normalize(Call("1", "bash", unparsed=text), SCHEMAS)
    stream_filter = StreamFilter()
    for at in range(0, len(text), 200):
        list(stream_filter.feed(text[at : at + 200]))
    return time.thread_time() - start


def assert_linear(lead, unit):
    """Eight times the text takes 8 times as long if the work is linear, and 64 times if it is quadratic."""
    short, long = (lead + unit * (size // len(unit)) + "x" for size in (2_500, 20_000))
    assert any(seconds(long) < 24 * seconds(short) + 0.002 for _ in range(3))


@pytest.mark.parametrize("unit", HOSTILE)
def test_reading_is_linear_in_text_made_to_be_slow(unit):
    for lead in LEADS:
        assert_linear(lead, unit)


@settings(max_examples=40)
@given(st.sampled_from(LEADS), st.lists(st.sampled_from(HOSTILE), min_size=2, max_size=4).map("".join))
def test_reading_is_linear_in_any_mixture(lead, unit):
    assert_linear(lead, unit)
