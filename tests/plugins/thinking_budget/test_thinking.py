"""The thinking budget, and sampling by family."""

import itertools

import pytest

from pith import Reply
from pith.core.messages import Usage
from pith.host import tokens
from pith.testing import call
from support.server import Raw, chunk

LONG = "Insight 4417. " + " ".join(f"Option {n}." for n in range(300))


def thinks(**fields):
    return Reply(reasoning=LONG, **fields)


def test_an_endless_stream_is_cut_and_its_thinking_kept(small, server, work):
    endless = (chunk({"reasoning_content": f"Option {n}. "}) for n in itertools.count())
    server.steps = [Raw(endless), call("write", path="a", content="x")]
    one = small(model="scripted", base_url=server.url)
    assert one.agent.run("Go.").steps == 2
    assert work.files() == {"a": b"x"}
    assert "Option 0. Option 1." in server.last_message(1)
    assert 2048 < tokens.of_text(server.last_message(1)) < 2200
    assert [request.get("reasoning_effort") for request in server.requests] == [None, "none", None]
    assert one.agent.context.messages[1].reasoning.startswith("Option 0.")


def test_both_requests_are_paid_for_but_the_reply_tells_its_own_size(small):
    one = small(thinks(), Reply("done", usage=Usage(1000, 0, 10, 0.01)), thinking_budget=100)
    usage = one.agent.run("Go.").usage
    assert (usage.input, usage.output > 100) == (2000, True)
    assert one.agent.context.messages[1].usage.input == 1000
    assert len(one.notices("thinking_budget")) == 1


def test_it_cannot_cycle(small):
    one = small(*[thinks()] * 50, thinking_budget=100)
    assert one.agent.run("Go.").status == "stopped"
    assert [request.think for request in one.model.requests] == [None, "off"] * 3


def test_thinking_left_in_the_text_counts(small):
    one = small(f"[THINK]{LONG}", "done", thinking_budget=100)
    assert one.agent.run("Go.").answer == "done"
    assert "Insight 4417" in one.news()


@pytest.mark.parametrize(
    ("options", "parameters", "is_cut"),
    [
        ({"profile": "small"}, None, True),
        ({"profile": "small"}, 70e9, True),
        ({}, 9e9, True),
        ({}, None, False),  # small, but only because it is local
        ({"think": 100}, None, True),
        ({}, 70e9, False),
        ({"profile": "large"}, 9e9, False),
        ({"profile": "small", "think": "high"}, None, False),
        ({"profile": "small", "think": 5000}, None, False),
    ],
)
def test_whom_it_applies_to(trial, options, parameters, is_cut):
    model = trial().model
    model.info.local, model.info.parameters, model.steps = True, parameters, [thinks(text="first"), "second"]
    answer = trial(model=model, thinking_budget=100, **options).agent.run("Go.").answer
    assert answer == ("second" if is_cut else "first")


def test_a_server_with_a_cap_is_given_the_budget(small):
    one = small(thinks(text="done"), thinking_budget=len(LONG) // 4 - 50)
    one.model.info.server = "llama.cpp"
    assert one.agent.run("Go.").answer == "done"
    assert [request.think for request in one.model.requests] == [len(LONG) // 4 - 50]


QWEN = {"top_k": 20, "min_p": 0.0, "presence_penalty": 0.0}


@pytest.mark.parametrize(
    ("name", "local", "options", "sent"),
    [
        ("qwen3.5:9b", True, {}, {"temperature": 0.6, "top_p": 0.95} | QWEN),
        ("Qwen3_Coder-30B.gguf", True, {}, {"temperature": 0.7, "top_p": 0.8} | QWEN),
        ("llama3.2", True, {"sampling": {"top_p": 1}}, {"temperature": 0.6, "top_p": 1}),
        ("devstral", True, {"family_sampling": {"devstral": {"temperature": 0.3}}}, {"temperature": 0.3}),
        ("devstral", False, {}, {}),
        ("other", True, {}, {}),
    ],
)
def test_sampling_goes_by_family_and_the_user_wins(small, name, local, options, sent):
    one = small(**options)
    one.model.info.name, one.model.info.local = name, local
    one.run(call("glob", pattern="*"))
    assert one.model.requests[1].sampling == sent
    assert len(one.notices("sampling")) == bool(sent)
