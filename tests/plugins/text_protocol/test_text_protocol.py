import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pith import Reply, events
from pith.core.context import Prefix
from pith.core.messages import Call, Result
from pith.core.model import ModelError
from pith.plugins.text_protocol.formats import AnswerStream
from pith.testing import call

WRITE = '{"tool":"write","arguments":{"path":"a","content":"x"}}'
NO_TOOLS = ModelError("does not support tools", "no_tools")


def answer(text):
    return json.dumps({"answer": text})


@pytest.fixture
def toolless(small):
    def make(*steps, **options):
        one = small(*steps, workflow="free", **options)
        one.model.info.server, one.model.info.tools = "llama.cpp", False
        return one

    return make


def test_a_reply_is_held_to_a_call_or_an_answer(toolless, work):
    one = toolless(WRITE, answer('I wrote "a".\n'), features={"repair": False})
    assert one.agent.run("Write a.").answer == 'I wrote "a".\n'
    assert work.files() == {"a": b"x"}
    assert "".join(delta.text for delta in one.seen(events.TextDelta)) == 'I wrote "a".\n'

    first, second = one.model.requests
    assert not first.tools
    assert "- edit(path, old_string, new_string, replace_all?: boolean)" in first.system
    names = [choice["properties"].get("tool", {}).get("const") for choice in first.schema["anyOf"]]
    assert {"read", "write", "edit", "bash", "more", None} <= set(names)
    assert second.system == first.system
    assert [message.text for message in second.messages] == [
        "Write a.",
        WRITE,
        "[result of write]\nCreated a (1 line).",
    ]
    assert one.agent.context.messages[1].calls[0].name == "write"


def test_examples_are_turns_only_for_a_tiny_model(toolless):
    for parameters, as_turns in ((135e6, True), (9e9, False), (None, False)):
        one = toolless()
        one.model.info.parameters = parameters
        one.run()
        request = one.model.requests[0]
        assert (len(request.messages) > 1, "make test" in request.system) == (as_turns, not as_turns)


@pytest.mark.parametrize(("task", "is_shown"), [("Why?", True), ("Do it.", False)])
def test_a_tiny_model_sees_a_plain_answer_only_if_the_session_opens_with_a_question(toolless, task, is_shown):
    one = toolless()
    one.model.info.parameters = 135e6
    one.run(task=task)
    one.run(task="And now?")
    assert [("Jupiter" in str(request.messages)) for request in one.model.requests] == [is_shown] * 2


def test_a_cut_call_never_runs(toolless, work):
    one = toolless()
    one.run(Reply(WRITE[:-3], stop="length"))
    assert not work.files()
    assert "Send less" in one.news()


def test_an_unknown_server_falls_back_to_repair_and_resume_keeps_the_protocol(small, work):
    one = small()
    one.run(NO_TOOLS, f"<tool_call>{WRITE}</tool_call>")
    assert work.files() == {"a": b"x"}
    last = one.model.requests[-1]
    assert last.schema is None
    assert len(one.notices("text_protocol")) == 1
    assert "text protocol" in one.agent.records("prefix", Prefix)[-1].reason
    one.agent.close()

    again = small(resume="latest")
    again.run()
    [request] = again.model.requests
    assert (request.system, request.tools, request.messages[:3]) == (last.system, (), last.messages)
    assert not again.notices("text_protocol")


def test_another_model_gets_the_history_with_real_calls(toolless, small):
    one, other = toolless(), small().model
    one.run(WRITE)
    other.info.name, other.steps = "other", ["done"]
    one.agent.use_model(other)
    one.agent.run("Go on.")
    assert other.requests[0].tools
    assert isinstance(other.requests[0].messages[2], Result)


@pytest.mark.parametrize(("server", "switches"), [("ollama", True), ("", False)])
def test_calls_that_keep_failing_turn_it_on_where_the_server_can_constrain(small, server, switches):
    one = small()
    one.model.info.server = server
    one.run(call("read"), Reply(calls=(Call("1", "read", unparsed="@"),)), call("teleport"))
    assert [bool(request.schema) for request in one.model.requests] == [False, False, False, switches]


def test_calls_that_merely_miss_do_not(small):
    one = small()
    one.model.info.server = "ollama"
    one.run(*(call("read", path=name) for name in "abcd"))
    assert all(request.tools for request in one.model.requests)


def test_a_refused_schema_is_done_without(toolless, work):
    one = toolless()
    one.run(ModelError("Failed to parse grammar."), f"<tool_call>{WRITE}</tool_call>")
    assert work.files() == {"a": b"x"}
    assert one.model.requests[-1].schema is None


def test_a_request_for_words_shares_the_prompt_and_comes_back_plain(toolless):
    one = toolless()
    one.run(WRITE)
    one.model.steps = [answer("A summary."), "Add a"]
    request = one.agent.context.request()
    assert asyncio.run(one.agent.consult(replace(request, may_call=False))).text == "A summary."
    assert one.model.requests[-1].system == one.model.requests[0].system
    assert one.model.requests[-1].schema["required"] == ["answer"]
    assert asyncio.run(one.agent.consult(replace(request, tools=()))).text == "Add a"
    assert one.model.requests[-1].schema is None


def test_the_setting_forces_either_protocol(small):
    assert small(NO_TOOLS, tool_protocol="native").agent.run("Go.").status == "error"
    one = small(tool_protocol="text")
    one.run()
    assert not one.model.requests[0].tools


@given(st.text(), st.integers(1, 9), st.booleans())
def test_an_answer_streams_the_same_in_pieces_of_any_size(text, size, escaped):
    whole, stream = json.dumps({"answer": text}, ensure_ascii=escaped), AnswerStream()
    assert "".join(stream.feed(whole[at : at + size]) for at in range(0, len(whole), size)) == text


@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", ["llama", "ollama"])
@pytest.mark.xdist_group("real-servers")
def test_a_real_model_without_tools_changes_a_real_file(request, trial, work, kind):
    work.put({"config.ini": "mode = slow\n"})
    options = {"max_steps": 1, "max_output": 60, "sampling": {"temperature": 0}, "workflow": "free"}
    one = trial(model="smol", base_url=request.getfixturevalue(kind), **options)
    one.agent.run("In config.ini, replace slow with fast.")
    assert work.files() == {"config.ini": b"mode = fast\n"}
    assert "held to a schema" in one.notices("text_protocol")[0]
