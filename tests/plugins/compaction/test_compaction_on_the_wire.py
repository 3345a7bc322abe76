"""Compaction in each wire format, with a fallback, and on a real llama.cpp server."""

import json

import pytest
from msgspec.structs import replace

from pith import ModelError, Reply, Usage, UserMessage
from pith.core.context import Rewrite
from pith.testing import call
from support import formats, real
from support.narrow import NarrowModel, text_of

TASK = "Survey the logs. Constraint 4417: never touch the vendor folder."
REMARK = "That batch looks ordinary, so the remaining files deserve the same reading before any conclusion. " * 12


def unmarked(value):
    """Without the cache marks, which move and bind nothing."""
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("form", [formats.Chat, formats.Responses, formats.Anthropic, formats.Ollama])
def test_a_long_turn_with_reasoning_is_compacted_in_each_format(trial, server, form):
    wire, steps, signed = form(server), iter(range(14)), {}

    def serve(body):
        messages = unmarked(body.get("messages") or body["input"])
        for at, message in enumerate(messages):
            for signature, prefix in signed.items():
                if f'"{signature}"' in json.dumps(message) and messages[:at] != prefix:
                    wire.faults.append(f"{signature} is bound to a different conversation")
        signed[f"signed{len(wire.requests)}"] = messages
        if "Pause the task" in json.dumps(messages[-1]):
            return "S-7731"
        if (n := next(steps, None)) is None:
            return "surveyed"
        return replace(call("glob", pattern=f"*.{n}"), text=f"Step {n}. {REMARK}", reasoning=f"Thought {n}.")

    wire.steps = [serve] * 30
    url = server.origin if form.api in ("anthropic", "ollama") else server.url
    features = {"loop_stop": False, "quality": False}
    made = trial(model="m", api=form.api, base_url=url, context_window=4096, profile="small", features=features)
    assert made.agent.run(TASK).answer == "surveyed"
    assert wire.faults == []
    assert all(TASK in json.dumps(body) for body in wire.requests)
    assert "S-7731" in json.dumps(wire.requests[-1])


def test_a_fallback_with_a_smaller_window_gets_a_compacted_request(narrow, monkeypatch):
    made, spare = narrow(NarrowModel(32_768), fallback=["spare"], retries=0), NarrowModel(4096)
    spare.info.name = "spare"
    monkeypatch.setattr(made.agent, "connect", lambda _: spare)
    steps = [replace(call("emit", text=f"log {n}"), text=REMARK) for n in range(30)]
    assert made.run(*steps, ModelError("Down.", "transient"), task=TASK).answer == "done"
    assert spare.refused == 0
    assert TASK in text_of(spare.requests[0])
    assert spare.asides


@pytest.mark.xdist_group("real-servers")
def test_llama_cpp_teaches_its_window_and_serves_the_summary_from_its_cache(trial, slash):
    with real.llama_server("-c", "1536") as url:
        options = {"max_output": 12, "sampling": {"temperature": 0}, "features": {"text_protocol": False}}
        made = trial(model="smol", base_url=url, profile="small", listed_tools=[], **options)
        made.agent.model.info.window = 32_768
        paste = "".join(f"Line {n} of the log is fine.\n" for n in range(300))
        outcome = made.agent.run(UserMessage(f"{paste}What is the capital of France?"))
        assert (outcome.status, made.agent.model.info.window) == ("done", 1536)
        assert made.agent.records("rewrite", Rewrite)

        assert "(summary)" in slash(made, "/compact")
        prompt, summary = made.agent.records("reply", Reply)[-1].usage, made.agent.records("spent", Usage)[-1]
        assert summary.cached >= prompt.input > 200
