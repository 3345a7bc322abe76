import json
import re
import shutil
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from manual.pages import calls, fill, runs

from pith.testing import call, together
from support.harness import need
from support.server import Raw, document


@runs("jobs.md", block="background: true")
def test_a_dev_server_as_a_job(reader, block):
    reader.stand_in("npm", 'echo "$* is ready in 1 ms"; exec sleep 600')
    done = reader.turn(*calls(block), call("job"))
    assert done.statuses == ["ok"] * 5
    assert "run dev is ready in" in done.texts[0] + done.texts[1] and "ready in" not in done.texts[2]
    assert "running" in done.texts[2] and "stopped" in done.texts[3].lower()


@runs("jobs.md", block="terminal{", rule="allow = ")
def test_a_debugger_in_the_terminal_tool(reader, work, block, rule):
    need(shutil.which("tmux"), "tmux: run scripts/parts/tmux")
    reader.configure(rule)
    work.put({"app.py": "x = 1\n" * 50})
    done = reader.turn(*calls(block), yes=False)
    assert done.statuses == ["ok"] * 4
    assert re.search(r"Breakpoint 1 at \S*app.py:42", done.texts[1].replace("\n", ""))
    assert "closed" in done.texts[3].lower()


@runs("search.md", passage="ops.md:", outline="class Session", answer="Sources:", saved='"all"')
def test_what_search_outline_and_evidence_show(reader, work, passage, outline, answer, saved):
    opening = "    def __init__(self, journal: Journal | None = None) -> None:\n"
    work.put(
        {
            "ops.md": "# Operations\n\n"
            + "Other words.\n" * 11
            + "\n## Rotation\n\nKeys are rotated\nevery ninety days.\n",
            "session.py": "\n" * 35 + "class Session:\n" + opening + "        pass\n" * 10 + "    x = 1\n" * 68,
            "guide.md": "# Guide\n\nThe server listens\non port 8080.\n",
        }
    )
    done = reader.turn(
        call("search", query="When are keys rotated?"),
        call("outline", path="session.py"),
        call("evidence", source="guide.md", snippet="The server listens on port 8080."),
        *calls(saved),
        answer.partition("\n")[0],
    )
    assert "[E1]" in done.texts[3] and "on port 8080." in done.texts[3]
    assert passage.strip() in done.texts[0] and outline.strip() in done.texts[1]
    assert done.outcome.answer == answer.strip()


@runs("context.md", todo="todo{")
@runs("search.md", finding=["search{", "outline{", "evidence{source,"])
@runs("subagents.md", agent="agent{")
@runs("web.md", web=["web_fetch{", "web_search{"])
def test_each_signature_is_the_tools_own(reader, server, todo, finding, agent, web):
    reader.turn(profile="large")
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in server.requests[0]["tools"]}
    for signature in [todo, *finding, agent, *web]:
        name, *arguments = re.findall(r"\w+\??", signature)
        required = schemas[name].get("required", [])
        assert arguments == [key if key in required else f"{key}?" for key in schemas[name]["properties"]]


@runs("web.md", engine="searxng_url", offline="network")
def test_searxng_is_asked_unless_the_network_is_off(reader, server, engine, offline):
    hit = {"title": "Tea", "url": "https://tea.invalid/", "content": "All about tea."}
    server.routes["/search"] = lambda _: document({"results": [hit]})
    engine = engine.replace(tomllib.loads(engine)["searxng_url"], server.origin)
    reader.configure(engine)
    assert "All about tea." in reader.turn(call("web_search", query="tea")).texts[0]
    reader.configure(engine, offline)
    web = [call("web_search", query="tea"), call("web_fetch", url=server.url), call("browser", action="look")]
    done = reader.turn(*web, profile="large")
    assert "ok" not in done.statuses, done.texts


FORM = """<title>Sign up</title><h1>Sign up</h1><form><label>Name <input required value="Zoë"></label>
<label><input type=checkbox checked> I agree</label><button>Send</button></form>"""


@pytest.mark.full
@runs("web.md", outline="Title: Sign up")
def test_the_browsers_outline_of_a_form(reader, server, outline):
    chromium = any(map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    need(find_spec("playwright") and chromium, "Chromium: run scripts/parts/chromium")
    server.routes["/form"] = lambda _: Raw([FORM], headers={"Content-Type": "text/html; charset=utf-8"})
    [shown] = reader.turn(call("browser", action="open", url=f"{server.origin}/form")).texts
    assert re.sub(r"\[e\d+\]", "[]", outline.strip()) in re.sub(r"\[e\d+\]", "[]", shown)


@runs("subagents.md", kind="name: reviewer")
def test_a_kind_of_sub_agent(reader, state, server, work, kind):
    state.put({"agents/mine.md": kind})
    steps = [call("agent", task="Review.", kind="reviewer"), call("bash", command="touch made"), "A bug in a.py:1."]
    done = reader.turn(*steps, profile="large")
    parent, child = server.requests[:2]
    assert "Finds bugs in a change" in json.dumps(parent["tools"])
    assert child["model"] == "qwen3.5:9b" and "Review the change for bugs." in reader.sent(1)
    assert {tool["function"]["name"] for tool in child["tools"]} == {"read", "grep", "glob", "bash"}
    assert "A bug in a.py:1." in done.texts[0] and work.files() == {}


@runs("subagents.md", listing="git worktree list", removal="git worktree remove")
def test_a_workers_worktree_that_was_kept_is_listed_and_removed(reader, server, work, listing, removal):
    def work_on_an_ignored_file(body):
        return "Done." if body["messages"][-1]["role"] == "tool" else call("write", path="a.log", content="1")

    work.commit({".gitignore": "*.log\n"})
    server.rest = work_on_an_ignored_file
    reader.turn(together(call("agent", task="One."), call("agent", task="Two.")), subagents_at_once=2)
    _, *kept = (row.split()[0] for row in reader.sh(listing).stdout.splitlines())
    assert [(Path(path) / "a.log").read_text() for path in kept] == ["1", "1"]
    for path in kept:
        reader.sh(fill(removal, PATH=path))
    assert len(reader.sh(listing).stdout.splitlines()) == 1


@runs("worktrees.md", block="--worktree fix-login", removal="git worktree remove")
def test_a_worktree_from_its_task_to_its_removal(reader, work, block, removal):
    task, diff, merge = block.splitlines()
    work.commit({"login.py": "to = '/'\n"})
    done = reader.sh(task, call("edit", path="login.py", old_string="/", new_string="/home"))
    assert work.files() == {"login.py": b"to = '/'\n"}
    assert "+to = '/home'" in reader.sh(diff).stdout
    reader.sh(merge)
    assert work.files() == {"login.py": b"to = '/home'\n"}
    assert work.git("log", "-1", "--format=%s, by %an <%ae>") == "Fix the login redirect, by pith <pith@localhost>\n"

    remove, delete = removal.splitlines()
    path = work.git("worktree", "list").splitlines()[1].split()[0]
    assert path in done.stderr
    reader.sh(fill(remove, PATH=path))
    reader.sh(fill(delete, NAME="fix-login"))
    assert work.git("branch") == "* main\n"


@runs("worktrees.md", resumed="pith -c --worktree NAME", fresh="pith --worktree NAME")
def test_going_on_in_a_worktree(reader, work, resumed, fresh):
    work.commit({"a": ""})
    reader.turn(call("write", path="b", content="kept"), "Apples.", worktree="one")
    reader.turn("Pears.")
    for line, remembers in [(resumed, True), (fresh, False)]:
        reader.sh(fill(line, NAME="one"), call("read", path="b"), typed="Read b.\n")
        assert "kept" in reader.server.last_message() and ("Apples." in reader.sent()) == remembers
