import asyncio
import sys

import pytest

from pith import ModelError, ModelInfo
from pith.testing import ScriptedModel
from pith.ui.interactive.conversation import warm
from support.terminal import Terminal, first_usage


def local(name="coder", server="llama.cpp", is_local=True):
    model = ScriptedModel()
    model.info = ModelInfo(name, 32_768, is_local, server)
    return model


def warm_up(agent):
    async def both():
        await agent.start()
        await warm(agent, lambda event: None)

    asyncio.run(both())


@pytest.mark.parametrize("tools", [True, False])  # without, a wrapper writes the tools into the prompt
def test_it_sends_the_real_requests_prefix_and_leaves_no_trace(trial, tools):
    model = local()
    model.info.tools, model.steps = tools, ["The", "done"]
    agent = trial(workflow="free", model=model, think="off").agent
    warm_up(agent)
    assert not agent.context.messages
    agent.run("Hello.")
    early, real = model.requests
    assert early.max_output == 1
    assert (early.system, early.tools, early.think) == (real.system, real.tools, real.think)
    assert early.messages[:-1] == real.messages[:-1]


@pytest.mark.parametrize(
    "model",
    [local(is_local=False), local(server=""), local("big:480b-cloud", "ollama")],
    ids=["remote", "proxy", "cloud"],
)
def test_it_never_goes_to_a_model_that_may_cost_money(trial, model):
    warm_up(trial(model=model).agent)
    assert not model.requests


def test_a_guided_model_is_not_kept_busy_with_the_free_loops_prompt(trial):
    model = local()
    model.info.parameters = 3_000_000_000
    warm_up(trial(model=model).agent)
    assert not model.requests


@pytest.mark.parametrize("fault", ["unreachable", "transient", "fatal", "overflow"])
def test_a_failure_is_silent_and_brings_in_no_fallback(trial, server, fault):
    model = local()
    model.steps = [ModelError("down", fault)]
    run = trial(model=model, fallback=["scripted"], base_url=server.url, retries=0)
    warm_up(run.agent)
    assert len(model.requests) == 1
    model.steps = ["from the first model"]
    assert run.agent.run("Hello.").answer == "from the first model"
    assert not server.requests


def test_a_real_server_has_the_prefix_cached_when_the_first_message_comes(llama, work, state):
    own_words = "Only this test has these words in its prompt. " * 15  # so that no other test has cached it
    flags = [
        "--base-url",
        llama,
        "--set",
        "max_output=1",
        "--set",
        "workflow=free",
        "--set",
        f"instructions={own_words}",
    ]
    terminal = Terminal([sys.executable, "-m", "pith", *flags], work.path)
    try:
        terminal.until(lambda: "reading prompt" in terminal.visible, 120)
        terminal.send("Say hello to me. " * 8)
        terminal.until(lambda: first_usage(state.path), 150)
    finally:
        terminal.close()
    usage = first_usage(state.path)
    assert usage["cached"] > 300
    assert usage["input"] - usage["cached"] < 120
