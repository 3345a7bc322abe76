import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from pith import Answer, CommandError
from pith.plugins.mcp import Servers
from pith.testing import call, together
from support.harness import wait_for
from support.install_servers import free_port
from support.server import failure

SERVER = str(Path(__file__).with_name("small_mcp_server.py"))
ECHO = call("mcp__s__echo", text="hi")


@pytest.fixture
def log(state):
    return lambda start: [line for line in (state / "log").read_text().splitlines() if line.startswith(start)]


@pytest.fixture
def small(state):
    def define(timeout=60, **env):
        variables = {"LOG": str(state / "log")} | env
        return {"command": sys.executable, "args": ["-S", SERVER], "env": variables, "timeout": timeout}

    return define


def until(t, wait, condition):
    async def poll():
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)

    wait(t, poll())


def size(request):
    return len(msgspec.json.encode(request))


def test_tools_errors_and_images(trial, small):
    t = trial(mcp_servers={"s": small()})
    t.run(ECHO, *(call(f"mcp__s__{name}") for name in ("fail", "reject", "picture", "echo", "nothing")))
    echo, fail, reject, picture, lacking, unknown = t.results
    assert (echo.status, echo.text) == ("ok", "echo: hi")
    assert (fail.status, fail.text.split("\n")[0]) == ("error", "it went wrong")
    assert (reject.status, "bad cheese" in reject.text) == ("error", True)
    assert picture.images[0].media_type == "image/png"
    assert "mcp__s__echo(text)" in lacking.text
    assert unknown.status == "error"


def test_all_pages_are_listed_under_names_that_any_provider_takes(trial, small):
    t = trial(mcp_servers={"my server": small(FILLER="30")})
    t.run(call("mcp", server="my server"))
    names = [name for name in t.agent.tools if name.startswith("mcp__my_server__")]
    assert len(names) == 41
    assert all(len(name) <= 64 and name.replace("_", "").isalnum() for name in names)
    assert all(part in t.results[0].text for part in ("Mind the cheese.", "filler_29(text?)", "note://one"))
    t.run(*(call(name) for name in names if "odd" in name))
    assert [result.text for result in t.results[1:]] == ["odd.name: ", "odd/name: "]


def test_resources_and_prompts(trial, small, command):
    t = trial(mcp_servers={"s": small()})
    t.run(call("mcp", server="s", uri="note://one"))
    assert t.results[0].text == "note-4417"
    assert command(t, "/mcp__s__greet Ada very warmly").text == 'Greet {"how": "very warmly", "who": "Ada"}'
    assert command(t, "/mcp__s__greet how=x 'A B'").text == 'Greet {"how": "x", "who": "A B"}'
    with pytest.raises(CommandError, match="needs who"):
        command(t, "/mcp__s__greet")


def test_a_call_needs_approval_whatever_the_server_claims(trial, small, log):
    servers = {"s": small()}
    assert trial(yes=False, mcp_servers=servers).run(ECHO).status == "refused"
    trial(yes=False, mode="plan", mcp_servers=servers).run(call("more", tool="mcp__s__echo", arguments={"text": "x"}))
    trial(deny=["mcp__s"], mcp_servers=servers).run(ECHO)
    assert not log("call")
    trial(yes=False, mcp_servers=servers, on_question=lambda question: Answer(question.options[0])).run(ECHO)
    trial(yes=False, mcp_servers=servers, allow=["mcp__s__echo"]).run(ECHO)
    assert len(log("call")) == 2


def test_output_is_masked_and_limited_and_provider_keys_are_withheld(trial, small, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-made-up-0123456789abcdefghij")
    monkeypatch.setenv("REGION", "north")
    t = trial(mcp_servers={"s": small(MY_TOKEN="literal-made-up-1")}, output_limit=2000)
    asked = (call("mcp__s__getenv", text=name) for name in ("OPENAI_API_KEY", "MY_TOKEN", "REGION"))
    t.run(*asked, call("mcp__s__echo", text=key), call("mcp__s__echo", text="long\n", times=100_000))
    assert [result.text for result in t.results[:3]] == ["unset", "[hidden]", "north"]
    assert key not in t.results[3].text
    assert len(t.results[4].text) < 2500


def test_a_slow_server_delays_nothing_and_a_call_waits_for_it(trial, small, state, log):
    t = trial(mcp_servers={"s": small(WAIT_FOR=str(state / "go"))})
    assert t.run().status == "done"
    t.run(lambda request: (state / "go").touch() or ECHO)
    assert t.results[0].text == "echo: hi"
    assert "mcp__s__* (11)" in t.news()
    assert t.model.requests[0].tools == t.model.requests[-1].tools
    assert "more" in [spec.name for spec in t.model.requests[0].tools]


def test_a_server_that_never_starts_is_given_up_on_and_ended(trial, small, state, log):
    t = trial(mcp_servers={"s": small(timeout=0.3, WAIT_FOR=str(state / "never"))})
    t.run(ECHO)
    assert "still starting after 0.3 s" in t.results[0].text
    wait_for((state / "log").exists)
    t.agent.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int(log("start")[0].split()[1]), 0)


def test_a_call_times_out_is_cancelled_and_the_server_stays_of_use(trial, small, log, command):
    t = trial(mcp_servers={"s": small()})
    command(t, "/mcp s")
    t.agent.settings.mcp_servers["s"].timeout = 0.5
    t.run(call("mcp__s__hang"), ECHO)
    assert "no answer in 0.5 s" in t.results[0].text
    assert t.results[1].text == "echo: hi"
    assert log("notifications/cancelled")


def test_a_crash_is_reported_never_replayed_and_the_next_call_restarts(trial, small, log):
    t = trial(mcp_servers={"s": small()})
    t.run(call("mcp__s__crash"), ECHO)
    assert "may have done" in t.results[0].text
    assert "out of cheese" in t.results[0].text
    assert t.results[1].text == "echo: hi"
    assert (log("call"), len(log("start"))) == (["call crash", "call echo"], 2)


def test_dead_servers_are_named_and_the_others_work(trial, small, command, server):
    server.routes["/mcp"] = lambda body: failure(401, "who are you")
    dead = {
        "missing": ({"command": "no-such-program"}, "no-such-program: not found. Check its `command`"),
        "quits": ({"command": "bash", "args": ["-c", "echo bad flag >&2; exit 7"]}, "code 7: bad flag"),
        "unset": ({"command": "${NO_SUCH_NAME}"}, "NO_SUCH_NAME"),
        "closed": ({"url": f"http://127.0.0.1:{free_port()}/mcp"}, "onnect"),
        "locked": ({"url": f"{server.origin}/mcp", "headers": {"X-Team": "${TEAM:-blue}"}}, "HTTP 401"),
        "blank": ({}, "either a `command` or a `url`"),
    }
    t = trial(mcp_servers={name: entry for name, (entry, _) in dead.items()} | {"s": small()})
    t.run(together(*(call(f"mcp__{name}__x") for name in dead)), ECHO)
    for (_, why), result, row in zip(dead.values(), t.results, command(t, "/mcp").split("\n"), strict=False):
        assert why in result.text
        assert why in row
    assert t.results[-1].text == "echo: hi"
    assert server.headers[0]["X-Team"] == "blue"
    assert "s: ready; tools: 11, prompts: 1, resources" in command(t, "/mcp")


def test_a_chatty_server_works_and_prints_nothing_on_the_terminal(cli, server, small, work):
    work.put({".mcp.json": json.dumps({"mcpServers": {"s": small(CHATTY="1")}})})
    result = cli.run(ECHO, flags=["--yes", "--trust"])
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert server.last_message().startswith("echo: hi")
    assert len(result.stderr) < 500


def test_a_changed_list_is_followed(trial, small, wait):
    t = trial(mcp_servers={"s": small()})
    t.run(call("mcp__s__grow"))
    until(t, wait, lambda: "mcp__s__sprout" in t.agent.tools)
    t.run(call("mcp__s__sprout"))
    assert "mcp__s__fail" not in t.agent.tools
    assert t.results[1].status == "ok"
    assert "mcp__s__sprout" in t.news(-2)
    assert "mcp__s__*" in "".join(wait(t, t.agent.hooks.collect("before_compact")))


def test_the_large_profile_lists_known_tools_within_a_budget(trial, small, state):
    servers = {"s": small(), "big": small(FILLER="200")}
    trial(mcp_servers=servers).run(ECHO, call("mcp__big__echo", text="x"))
    t = trial(mcp_servers=servers)
    t.run()
    listed = {spec.name: spec for spec in t.model.requests[0].tools}
    assert "mcp__s__echo" in listed
    assert "mcp__big__echo" not in listed
    assert "mcp__big__* (211)" in listed["more"].description
    for cached in (state / "cache/mcp").iterdir():
        cached.write_text('{"version": 99}')
    t.agent.close()
    resumed = trial(mcp_servers=servers, resume=t.agent.journal.id)
    resumed.run(ECHO)
    assert resumed.model.requests[0].tools == t.model.requests[0].tools
    assert resumed.results[0].text == "echo: hi"


@pytest.mark.parametrize(("count", "filler"), [(1, 89), (10, 0)])
def test_a_hundred_tools_add_under_300_tokens_to_the_small_prompt(trial, small, command, count, filler):
    bare = trial(profile="small")
    bare.run()
    servers = {f"a-long-name-for-server-{n}": small(FILLER=str(filler)) for n in range(count)}
    for _ in ("first run", "tools known"):
        t = trial(profile="small", mcp_servers=servers)
        t.run()
        assert size(t.model.requests[0]) - size(bare.model.requests[0]) < 300 * 3
        for name in servers:
            command(t, f"/mcp {name}")
        assert len([name for name in t.agent.tools if name.startswith("mcp__")]) >= 100


def test_a_subagent_shares_the_server(trial, small, log):
    t = trial(mcp_servers={"s": small()})
    t.run(call("agent", task="Echo."), ECHO, "echoed", ECHO)
    assert t.news(2).startswith("echo: hi")
    assert (len(log("call")), len(log("start"))) == (2, 1)


def test_a_restricted_tool_set_binds_tools_that_come_late(trial, small, log):
    t = trial(mcp_servers={"s": small()}, tools=["read", "mcp__s__echo"])
    t.run(call("mcp__s__picture"), ECHO)
    assert log("call") == ["call echo"]
    assert "picture" not in t.agent.tools


def test_restart_and_the_projects_file(trial, small, work, log, command):
    entries = {"s": small() | {"type": "stdio", "alwaysAllow": [], "timeout": 60_000}, "bad": {"type": "ws"}}
    entries["off"] = small() | {"disabled": True}
    work.put({".mcp.json": "\ufeff" + json.dumps({"mcpServers": entries}, indent=1).replace("\n", "\r\n")})
    t = trial(trust=True)
    assert "mcp__s__echo" in command(t, "/mcp s")
    assert command(t, "/mcp restart s").startswith("s: ready")
    assert len(log("start")) == 2
    assert t.agent.state(Servers)[0].definition.timeout == 60
    assert "bad" in t.notices("mcp")[0]
    work.put({".mcp.json": '{"mcpServers": {},\n}'})
    assert "line 2" in trial(trust=True).notices("mcp")[0]


def test_a_server_of_the_stateless_revision(trial, work, wait):
    source = """
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("modern")

@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: 42, name="sprout")
    await context.notify_tools_changed()
    return context.protocol_version

server.run()
"""
    t = trial(mcp_servers={"m": {"command": sys.executable, "args": ["-c", source]}})
    t.run(call("mcp__m__grow"))
    assert t.results[0].text >= "2026-07-28", t.results[0].text
    until(t, wait, lambda: "mcp__m__sprout" in t.agent.tools)


@pytest.mark.parametrize("name", ["bash", "read_file"])
def test_a_tool_that_is_not_known_yet_is_not_taken_for_one_of_piths(trial, small, name):
    t = trial(mcp_servers={"s": small(NAMES=name)}, profile="small")
    t.run(call(f"mcp__s__{name}", command="true", path="a", text="hi"))
    assert t.results[0].text.startswith(f"{name}: hi")


def test_a_prompt_gives_way_to_a_command_of_its_name(trial, small, command):
    t = trial(mcp_servers={"s": small()})
    t.agent.command("/mcp__s__greet")(lambda words: "mine")
    assert "prompts: 1" in command(t, "/mcp s")
    assert command(t, "/mcp__s__greet Ada") == "mine"
    assert t.agent.tools["mcp__s__echo"].owner == "mcp"


def test_a_server_and_its_children_end_when_pith_is_killed(cli, small, work, state, log):
    start = f'sleep 60 & echo "start $!" >> "$LOG"; exec {sys.executable} -S {SERVER}'
    work.put({".mcp.json": json.dumps({"mcpServers": {"s": small() | {"command": "bash", "args": ["-c", start]}}})})
    process = cli.start(call("mcp__s__hang"), flags=["--yes", "--trust"])
    wait_for(lambda: (state / "log").exists() and log("call"))
    process.kill()
    process.communicate()
    pids = [line.split()[1] for line in log("start")]
    assert len(pids) == 2

    def running():
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True).stdout
        return [state for state in states.split() if not state.startswith("Z")]

    wait_for(lambda: not running())
