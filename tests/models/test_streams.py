"""Chat Completions streams, as odd as real servers make them."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith import Call, ModelError, Reply, events
from pith.models import streams
from pith.models.formats.chat_stream import ReplyBuilder
from pith.testing import call
from support import cases
from support.server import Raw, chunk, chunks_of

A, B = '{"command": "echo a"}', '{"command": "echo b"}'
END = chunk({}, "tool_calls")


def part(arguments=None, name=None, **rest):
    return chunk({"tool_calls": [{**rest, "function": {"name": name, "arguments": arguments}}]})


def decode(*pieces):
    async def body():
        for piece in pieces:
            yield piece.encode() if isinstance(piece, str) else piece

    async def build():
        builder = ReplyBuilder()
        async for item in streams.read(body()):
            list(builder.feed(item))
        return builder.reply("m")

    return asyncio.run(build())


def test_an_error_field_is_not_taken_for_the_end_of_a_reply(served):
    t = served(Raw([chunk({"content": "Hal"}), 'error: {"code": 503, "message": "busy"}\n\n', "data: [DONE]\n\n"]))
    assert t.run().answer == "done" and "busy" in t.notices("retry")[0]


@pytest.mark.parametrize("case", cases.load("streams"))
def test_recorded_oddities(served, work, case):
    work.put(case["files"])
    raws = [Raw(r["chunks"], r["status"], r["headers"], r.get("then") == "drop") for r in case["responses"]]
    assert served(*raws).run().status == "done"
    assert work.files() == cases.as_bytes(case["expect_files"])


@pytest.mark.parametrize(
    ("pieces", "commands"),
    [
        pytest.param([part(A, "bash"), part(B, "bash"), END], "ab", id="neither-index-nor-id"),
        pytest.param([part(A, "bash", index=0, id="x"), part(B, "bash", index=1, id="x"), END], "ab", id="one-id"),
        pytest.param([part(A, "bash", index=0, id="x"), part(B, "bash", index=0, id="x"), END], "ab", id="one-of-each"),
        pytest.param([part(A, "bash", id="x"), part(A, "bash", id="y"), END], "aa", id="the-same-call-twice"),
        pytest.param([part(A, "bash", index=0, id="x")] * 2 + [END], "a", id="an-event-delivered-twice"),
        pytest.param([part(A[:5], "bash", index=0, id="x"), part(A[5:], index=0, id="y"), END], "a", id="id-changes"),
        pytest.param([part(A[:5], "bash", index=0, id="x"), part(A[5:], index=1), END], "a", id="index-changes"),
        pytest.param([part("", "ba", index=0), part(A, "sh", index=0), END], "a", id="name-in-pieces"),
        pytest.param([part(A, index=0, id="x"), part("", "bash", index=0), END], "a", id="name-last"),
        pytest.param([part("{}", "bash", index=0), part(A, index=0), END], "a", id="placeholder"),
        pytest.param([part(A[:n], "bash", index=0) for n in (4, 9, 99)] + [END], "a", id="cumulative"),
        pytest.param([part(A[:5], "bash"), part(A[5:]), part(A), END], "a", id="whole-again-at-the-end"),
        pytest.param([part("", "bash", id="x"), part("", "bash", id="y"), part(A, id="x"), part(B, id="y"), END], "ab"),
        pytest.param([chunk({"function_call": {"name": "bash", "arguments": A}}, "function_call")], "a", id="legacy"),
        pytest.param([part(A, "bash"), "data: [DONE]"], "a", id="no-finish-reason"),
        pytest.param([part(A[:5], "bash"), END, part(A[5:]), END], "a", id="finish-reason-too-early"),
        pytest.param([p.replace("\n", "\r\n") for p in ("\ufeff", part(A, "bash"), END)], "a", id="bom-and-crlf"),
        pytest.param([part(A, "bash")[:-1], "data: ping\n", END.strip()], "a", id="no-blank-lines"),
        pytest.param([part(A, "bash").replace(', "choices"', ',\ndata: "choices"'), END], "a", id="two-data-lines"),
        pytest.param([p.removeprefix("data: ") for p in (part(A, "bash"), END)], "a", id="json-lines"),
    ],
)
def test_further_oddities(pieces, commands):
    calls = decode(*pieces).calls
    assert [(c.name, c.arguments) for c in calls] == [("bash", {"command": f"echo {c}"}) for c in commands]


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([], id="nothing"),
        pytest.param([chunk({"content": "The ans"})], id="text-without-an-end"),
        pytest.param([part(A, "bash")], id="whole-call-without-an-end"),
        pytest.param([part(A[:9], "bash"), "data: [DONE]\n\n"], id="done-inside-a-call"),
        pytest.param([part(A[:13], "bash"), part(A[13:16])[:60] + "\n\n", part(A[16:]), END], id="a-fragment-lost"),
        pytest.param([part(A, "bash"), chunk({}, "error")], id="finish-reason-error"),
    ],
)
def test_a_cut_stream_is_retried_and_never_run(pieces):
    with pytest.raises(ModelError) as caught:
        decode(*pieces)
    assert caught.value.fault == "transient"


def test_only_the_call_that_the_limit_cut_is_marked():
    reply = decode(part(A, "bash", index=0), part(B, "bash", index=1), chunk({}, "length"))
    assert [c.cut for c in reply.calls] == [False, True]


def test_half_a_character_in_each_event():
    assert decode(chunk({"content": "\ud83d"}), chunk({"content": "\ude00"}, "stop")).text == "😀"


@given(st.text(), st.text(), st.text(), st.data())
def test_a_stream_decodes_alike_however_it_is_split(text, reasoning, content, data):
    sent = Reply(f"> {text}", reasoning, (Call("1", "write", {"content": content}),))
    payloads = (piece.removeprefix("data: ").strip() for piece in chunks_of(sent))
    unescaped = (p if p == "[DONE]" else json.dumps(json.loads(p), ensure_ascii=False) for p in payloads)
    ending = data.draw(st.sampled_from(["\n\n", "\r\n\r\n", "\r\r"]))
    body = "".join(f"data: {payload}{ending}" for payload in unescaped).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(body)), max_size=40)))
    got = decode(*(body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True)))
    assert (got.text, got.reasoning, got.calls) == (sent.text, sent.reasoning, sent.calls)


def test_reasoning_streams_and_goes_back_with_its_call(served, server):
    t = served(Reply("", "Let me look.", call("glob", pattern="*").calls))
    t.run()
    assert "".join(event.text for event in t.seen(events.ReasoningDelta)) == "Let me look."
    assert server.requests[1]["messages"][2]["reasoning_content"] == "Let me look."


def test_roles_alternate_after_a_turn_that_got_no_answer(served, server):
    t = served(call("glob", pattern="*"), Raw(["no"], 400), Raw(["no"], 400))
    for task in ("one", "two", "three"):
        t.run(task=task)
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert server.last_message() == "two\n\nthree"
