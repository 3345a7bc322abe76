"""`pith acp`, driven by the ACP SDK's own client."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema

from pith import Reply
from pith.testing import call
from support import guided, lookalikes
from support.server import failure

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Editor:
    def __init__(self):
        self.updates, self.asked, self.choices = [], [], []
        self.hidden_session = None

    async def session_update(self, session_id, update, **_):
        if session_id != self.hidden_session:
            self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if not (kind := self.choices.pop(0)):
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def say(self, *blocks):
        self.updates.clear()
        prompt = [schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=prompt)).stop_reason

    def seen(self, kind):
        return [update for update in self.updates if update.session_update.startswith(kind)]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.seen(kind))

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


@pytest.fixture
def connect(server, work):
    @asynccontextmanager
    async def start(*flags, mcp_servers=()):
        editor = Editor()
        words = ["-m", "pith", "acp", "--model", "scripted", "--base-url", server.url, *flags]
        async with acp.spawn_agent_process(editor, sys.executable, *words, env=os.environ) as (agent, process):
            editor.agent, editor.process = agent, process
            editor.hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            editor.opened = await agent.new_session(cwd=str(work.path), mcp_servers=list(mcp_servers))
            editor.session = editor.opened.session_id
            yield editor

    return start


def test_streaming_consent_diffs_and_plans_and_then_loading_it_all_again(connect, server, work):
    work.put({"a.txt": "one\ntwo\n"})

    async def first():
        async with connect() as editor:
            assert editor.hello.agent_capabilities.load_session
            await editor.until(lambda: editor.seen("available_commands"))
            assert "skills" in [command.name for command in editor.seen("available_commands")[0].available_commands]
            server.steps = [
                call("todo", items=[{"text": "Edit a", "status": "in_progress"}]),
                call("edit", path="a.txt", old_string="two", new_string="2"),
                call("bash", command="touch refused"),
                call("todo", items=[{"text": "Edit a", "status": "completed"}]),
                Reply("A long answer, which comes in several pieces.", reasoning="Hmm."),
            ]
            editor.choices = ["allow_once", "reject_once"]
            assert await editor.say("Edit it.") == "end_turn"
            assert editor.text().endswith("A long answer, which comes in several pieces.")
            assert len(editor.seen("agent_message_chunk")) > 1
            assert editor.text("agent_thought_chunk") == "Hmm."
            plans = [[(entry.content, entry.status) for entry in plan.entries] for plan in editor.seen("plan")]
            assert plans[-2:] == [[("Edit a", "in_progress")], [("Edit a", "completed")]]
            edit, bash = editor.asked
            diff = edit.content[-1]
            assert (diff.path, diff.old_text, diff.new_text) == (str(work / "a.txt"), "one\ntwo\n", "one\n2\n")
            assert "touch refused" in bash.content[-1].content.text
            of_edit = [update for update in editor.seen("tool_call") if update.tool_call_id == edit.tool_call_id]
            assert [update.status for update in of_edit] == ["pending", "in_progress", "completed"]
            assert (of_edit[0].session_update, of_edit[-1].content) == ("tool_call", [diff])
            return editor.session, diff

    async def second(session, diff):
        async with connect() as editor:
            editor.hidden_session, editor.updates = editor.session, []  # the new session's empty plan may come late
            await editor.agent.load_session(cwd=str(work.path), session_id=session, mcp_servers=[])
            await editor.until(lambda: editor.seen("plan"))  # the SDK's client may return ahead of its handlers
            assert editor.text("user_message_chunk") == "Edit it."
            calls = editor.seen("tool_call")
            assert [one.status for one in calls] == ["completed", "completed", "failed", "completed"]
            assert calls[1].content == [diff]
            assert editor.seen("plan")[-1].entries[0].status == "completed"
            editor.session = session
            assert await editor.say("Go on.") == "end_turn"
            assert "several pieces" in json.dumps(server.requests[-1])

    asyncio.run(second(*asyncio.run(first())))
    assert work.files() == {"a.txt": b"one\n2\n"}


def test_approving_a_plan_and_consenting_for_a_subagent(connect, server, work):
    async def scene():
        async with connect("--plan") as editor:
            touch = call("bash", command="touch made")
            server.steps = ["The plan.", call("agent", task="Make it."), touch, "Made it.", touch]
            editor.choices = ["allow_once", "allow_always"]
            assert await editor.say("Plan it.") == "end_turn"
            plan, bash = editor.asked
            assert plan.content[0].content.text == "The plan."
            assert "sub-agent" in bash.content[0].content.text
            assert editor.seen("current_mode")[-1].current_mode_id == "ask"
            last = {update.tool_call_id: update.status for update in editor.seen("tool_call") if update.status}
            assert list(last.values()) == ["completed"] * 4

    asyncio.run(scene())
    assert (work / "made").exists()


def test_cancelling_a_command_or_a_question_ends_the_turn_and_not_the_session(connect, server, work):
    async def scene():
        async with connect() as editor:
            server.steps, editor.choices = [call("bash", command="echo begun; sleep 60; touch late")], ["allow_once"]
            turn = asyncio.create_task(editor.say("Wait."))
            await editor.until(lambda: "```\\nbegun" in str(editor.seen("tool_call_update")))
            with pytest.raises(acp.RequestError, match="in a turn"):
                await editor.say("Meanwhile.")
            await editor.agent.cancel(session_id=editor.session)
            assert await turn == "cancelled"
            assert editor.seen("tool_call")[-1].status == "failed"
            server.steps, editor.choices = [call("write", path="never", content="")], [None]
            assert await editor.say("Write.") == "cancelled"
            assert await editor.say("Still there?") == "end_turn"

    asyncio.run(scene())
    assert not work.files()


def test_modes_commands_attachments_limits_and_errors(connect, server, work, state):
    work.put({".claude/commands/greet.md": "Greet $ARGUMENTS."})
    state.put({"plugins/noisy.py": "import os\ndef setup(agent):\n    print('noise')\n    os.system('echo noise')\n"})
    variables = [schema.EnvVariable(name="LOG", value=os.devnull)]
    script = str(Path(__file__).parents[2] / "plugins/mcp/small_mcp_server.py")
    small = schema.McpServerStdio(name="s", command=sys.executable, args=[script], env=variables)

    async def scene():
        async with connect("--max-steps", "2", mcp_servers=[small]) as editor:
            assert editor.opened.modes.current_mode_id == "ask"
            assert "auto" in [mode.id for mode in editor.opened.modes.available_modes]
            await editor.agent.set_session_mode(session_id=editor.session, mode_id="yes")
            await editor.until(lambda: "yes" in [update.current_mode_id for update in editor.seen("current_mode")])
            server.steps = [call("mcp__s__echo", text="hi"), call("write", path="new", content="1\n")]
            assert await editor.say("Go.") == "max_turn_requests"
            assert server.last_message().startswith("echo: hi")
            assert editor.seen("tool_call")[-1].content[0].old_text is None

            await editor.say("/greet Ada")
            assert "Greet Ada." in str(server.last_message())
            await editor.say("/mcp s")
            assert "s: ready" in editor.text()

            unsaved = schema.TextResourceContents(uri=(work / "a b.py").as_uri(), text="x = 4417")
            link = schema.ResourceContentBlock(uri=(work / "new").as_uri(), name="new")
            picture = schema.ImageContentBlock(data=PIXEL, mime_type="image/png")
            server.steps = [Reply("Seen.")]
            reason = await editor.say(
                "See", schema.EmbeddedResourceContentBlock(resource=unsaved), "and", link, picture
            )
            assert reason == "end_turn"
            assert all(part in str(server.requests[-1]) for part in ("See a b.py and new", "x = 4417", PIXEL))

            server.steps = [failure(400, "no such luck")]
            for attempt, why in (
                (editor.say("Fail."), "no such luck"),
                (editor.say(" "), "empty"),
                (editor.agent.new_session(cwd="relative", mcp_servers=[]), "absolute"),
                (editor.agent.new_session(cwd=str(work / "gone"), mcp_servers=[]), "not a folder"),
                (editor.agent.load_session(cwd=str(work.path), session_id="nope", mcp_servers=[]), "nope"),
                (editor.agent.set_session_mode(session_id=editor.session, mode_id="wild"), "ask, edits"),
            ):
                with pytest.raises(acp.RequestError, match=why):
                    await attempt
            await editor.agent.close_session(session_id=editor.session)
            with pytest.raises(acp.RequestError, match="not open"):
                await editor.say("Hello?")

    asyncio.run(scene())


def test_stdout_holds_only_the_protocol_and_the_end_of_input_ends_a_running_turn(cli, server, work, state):
    state.put({"plugins/noisy.py": "import os\ndef setup(agent):\n    print('noise')\n    os.system('echo noise')\n"})
    server.steps = [call("bash", command="sleep 60")]
    process = cli.spawn("acp", "--model", "scripted", "--base-url", server.url, "--yes", stdin=subprocess.PIPE)

    def send(method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=process.stdin, flush=True
        )

    send("session/new", cwd=str(work.path), mcpServers=[])
    session = json.loads(process.stdout.readline())["result"]["sessionId"]
    send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Wait."}])
    while "in_progress" not in str(json.loads(process.stdout.readline())):
        pass
    result = cli.finish(process)
    assert (result.returncode, result.stderr.count("noise")) == (0, 2)
    assert '"status":"interrupted"' in next(state.path.rglob(f"{session}.jsonl")).read_text()


def test_without_an_editor_it_says_so_and_does_not_hang(cli):
    result = cli("acp")
    assert (result.returncode, "for an editor" in result.stderr) == (2, True)


def test_a_guided_turn_asks_two_permissions_and_fixes_the_file(connect, server, work):
    work.put(guided.FILES)

    async def scene():
        async with connect(*guided.FLAGS) as editor:
            server.steps, editor.choices = [guided.REPLY], ["allow_once", "allow_once"]
            assert await editor.say(guided.TASK) == "end_turn"
            tests, edit = editor.asked
            assert (tests.kind, edit.kind) == ("execute", "edit")
            assert (edit.content[-1].old_text, edit.content[-1].new_text) == (guided.BROKEN, guided.FIXED)
            await editor.until(lambda: "passes (1 test)" in editor.text())
            assert editor.text().count("Changed calc.py.") == 1

    asyncio.run(scene())
    assert (work / "calc.py").read_text() == guided.FIXED
    assert len(server.requests) == 1


def test_the_editor_sees_the_report_of_a_small_models_turn(connect, server):
    lookalikes.llama_cpp(server)

    async def scene():
        async with connect("--yes", "--model", "qwen.gguf") as editor:
            server.steps = [call("write", path="a.txt", content="1\n"), "Written."]
            await editor.say("Create a.txt.")
            await editor.until(lambda: "**pith:** Changed a.txt. Not checked" in editor.text())
            assert editor.text().startswith("Written.")

    asyncio.run(scene())
