"""Prices, limits and fallback."""

import asyncio
import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from pith import Reply, events
from pith.agent.coding_agent import CommandError
from pith.agent.settings import Settings
from pith.core.events import Answer
from pith.core.messages import Usage, UserMessage
from pith.core.model import ModelInfo, Request
from pith.models import connect, prices, providers
from pith.models.http import Key
from pith.testing import call
from support import formats, lookalikes
from support.server import Raw, chunk, failure

A_DOLLAR = {"scripted": {"input": 1, "output": 0}}  # for each reply that `costly` makes


def costly(reply):
    return replace(Reply(reply) if isinstance(reply, str) else reply, usage=Usage(1_000_000))


def looks(count):
    return [costly(call("glob", pattern=f"*.{number}")) for number in range(count)]


def command(trial, line):
    return asyncio.run(trial.agent.run_command(line))


def states(trial, key):
    return [state.value for state in trial.seen(events.State) if state.key == key]


@pytest.fixture
def paid(trial):
    def make(**options):
        made = trial(**{"prices": A_DOLLAR, "features": {"compaction": False}} | options)
        made.model.info.window = 10**8
        return made

    return make


def test_cached_and_written_tokens_have_their_own_prices():
    info = ModelInfo("claude-sonnet-5-5", server="anthropic")
    usage = Usage(input=100_000, cached=60_000, cache_written=30_000, output=1000)
    assert prices.price(info, usage, {}) == pytest.approx((10_000 * 2 + 60_000 * 0.1 + 30_000 * 2.5 + 1000 * 10) / 1e6)


@pytest.mark.parametrize("provider", providers.HOSTED, ids=lambda provider: provider.name)
def test_each_default_model_has_a_price_and_a_made_up_one_has_none(provider):
    assert prices.price(ModelInfo(provider.default_model, server=provider.name), Usage(1000, 0, 10), {}) > 0
    assert prices.price(ModelInfo("made-up", server=provider.name), Usage(1000, 0, 10), {}) is None
    assert prices.price(ModelInfo(provider.default_model, server=provider.name), Usage(), {}) is None


def test_an_unknown_price_is_never_zero(cli, trial):
    assert json.loads(cli.run("done", flags=["--output", "json"]).stdout)["cost"] is None
    run = trial()
    run.run()
    assert command(run, "/cost").count("cost unknown") == 2


def test_a_local_run_loads_neither_the_price_list_nor_the_hub(server, work):
    lookalikes.llama_cpp(server)
    program = f"""
import sys, pith
with pith.create_agent(base_url={server.url!r}) as agent:
    print(agent.run("Hello").usage.cost, {{"genai_prices", "huggingface_hub"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=work.path, text=True) == "0.0 set()\n"


def test_a_hosted_models_window_is_learned_unless_it_was_set(trial, server, monkeypatch):
    monkeypatch.setenv("KIMI_API_KEY", "made-up-key")
    monkeypatch.setenv("MOONSHOT_BASE_URL", server.url)
    for options, window in (({}, 262_144), ({"context_window": 128_000}, 128_000)):
        run = trial(model="kimi", **options)
        assert run.agent.run("Hello").usage.cost > 0
        assert run.agent.model.info.window == window


@pytest.mark.parametrize(("name", "limit"), [("gpt-5.4-mini", 272_000), ("gpt-6.2-sol", 922_000)])
def test_openais_window_leaves_out_what_is_kept_for_the_reply(trial, server, name, limit):
    run = trial(model=connect.hosted(providers.PROVIDERS["openai"], name, server.url, Key(), Settings(api="chat")))
    run.agent.run("Hello")
    assert run.agent.model.info.window == limit


def test_thinking_that_only_the_total_shows_counts_towards_the_limit(served):
    usage = {"prompt_tokens": 900, "completion_tokens": 10, "total_tokens": 20_910}
    look = {"tool_calls": [{"id": "c", "function": {"name": "glob", "arguments": '{"pattern": "*"}'}}]}
    reply = Raw([chunk(look, "tool_calls", usage=usage)])
    outcome = served(reply, max_cost=1, prices={"scripted": {"input": 0, "output": 100}}).run()
    assert (outcome.status, outcome.usage.output) == ("stopped", 20_010)


def test_totals_hold_side_requests_and_earlier_runs(paid):
    first = paid()
    first.model.steps = [*looks(1), costly("done"), costly("a summary")]
    assert first.agent.run("Look").usage.cost == 2
    asyncio.run(first.agent.consult(Request("", (), (UserMessage("Sum up."),))))
    first.agent.close()
    second = paid(resume="latest", max_cost=2)
    second.model.steps = [costly("done")]
    assert second.agent.run("Again").status == "done"  # the limit is on one run
    assert states(second, "cost")[0] == {"turn": 0, "session": 3}
    assert states(second, "cost")[-1] == {"turn": 1, "session": 4}
    assert command(second, "/cost").splitlines() == [
        "Last turn: 1,000,000 tokens in (0 cached), 0 out; cost $1.00",
        "Session:   4,000,000 tokens in (0 cached), 0 out; cost $4.00",
    ]


def test_the_limit_stops_the_run_with_every_call_answered(paid):
    run = paid(max_cost=2.5)
    outcome = run.run(*looks(9))
    assert (outcome.status, outcome.steps, len(run.results), outcome.usage.cost) == ("stopped", 3, 3, 3)
    assert "$2.50" in outcome.reason
    assert run.run().steps == 0


def test_the_limit_binds_sub_agents(paid):
    run = paid(max_cost=2.5, profile="large")
    outcome = run.run(costly(call("agent", task="Look around.")), *looks(9))
    assert (outcome.status, len(run.model.requests), outcome.usage.cost) == ("stopped", 3, 3)


def test_the_limit_gives_exit_code_3(cli):
    done = cli.run(*looks(9), flags=["--max-cost", "0.01", "--set", "prices.scripted={input=0, output=600}"])
    assert (done.returncode, len(cli.server.requests)) == (3, 2)


def test_a_limit_that_cannot_hold_says_so(paid):
    run = paid(max_cost=1, prices={})
    outcome = run.run(*looks(3))
    assert (outcome.status, outcome.steps) == ("stopped", 1) and "`prices`" in outcome.reason
    local = paid(max_cost=1, prices={})
    local.model.info.local = True
    assert local.run(*looks(3)).status == "done"
    assert len(local.notices("cost")) == 1


@pytest.mark.parametrize(
    "down", [failure(503, "busy"), failure(402, "no credit"), Raw([chunk({"content": "Hal"})], drop=True)]
)
def test_the_next_model_takes_over_and_stays(trial, server, servers, monkeypatch, down):
    spare = servers()
    peer = formats.Anthropic(spare)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", spare.origin)
    server.steps, server.rest = [call("glob", pattern="*")], down
    run = trial(model="m", base_url=server.url, retries=1, fallback=["deepseek/x", "anthropic/claude-sonnet-5-5"])
    assert run.agent.run("Look").answer == "done"
    skipped, switched = run.notices("fallback")
    assert "DEEPSEEK_API_KEY" in skipped and switched.startswith("m is down, so anthropic/claude-sonnet-5-5 takes over")
    assert states(run, "model") == ["m", "claude-sonnet-5-5"]
    asked = len(server.requests)
    assert run.agent.run("Again").usage.cost > 0
    assert (len(server.requests), len(peer.requests), peer.faults) == (asked, 2, [])


def test_fallback_ends_when_all_are_down_and_hides_no_wrong_key(trial, server):
    server.rest = failure(500, "down")
    run = trial(model="a", base_url=server.url, retries=0, fallback=["b", "a", "c"])
    assert run.agent.run("Hello").status == "error"
    assert [body["model"] for body in server.requests] == ["a", "b", "c"]
    server.rest = failure(401, "bad key")
    assert "API key" in run.agent.run("Hello").reason
    assert len(server.requests) == 4


def test_fallback_covers_a_server_that_is_down_at_the_start(trial, server):
    run = trial(model="ollama/x", fallback=["vllm"], discovery_ports=[lookalikes.vllm(server).server_port])
    assert run.agent.run("Hello").answer == "done"
    assert "Switching to vllm" in run.notices("fallback")[0]


def test_model_and_think_commands(trial, server):
    peer = formats.Ollama(lookalikes.ollama(server, ["a:1b", "b:4b"]))
    run = trial(model=None, base_url=server.url)
    assert "b:4b" in command(run, "/model") and run.agent.model.info.name == "a:1b"
    run.agent.answerer = lambda question: Answer(question.options[1])
    assert command(run, "/model").startswith("Using b:4b on ollama")
    assert command(run, "/think HIGH") == "Thinking: high."
    for wrong in ("/think lots", "/think 0", "/model anthropic/x"):
        with pytest.raises(CommandError):
            command(run, wrong)
    run.agent.run("Hello")
    assert (peer.requests[0]["model"], peer.requests[0]["think"], states(run, "model")) == (
        "b:4b",
        "high",
        ["a:1b", "b:4b"],
    )
    assert trial(model=None, base_url=server.url).agent.model.info.name == "b:4b"


def test_an_interrupted_reply_does_not_void_the_total(paid):
    run = paid()
    run.model.steps = [costly("done")]
    run.agent.run("Hello")
    run.agent.record("reply", Reply("Hal", stop="interrupted"))
    assert command(run, "/cost").endswith("cost $1.00")
