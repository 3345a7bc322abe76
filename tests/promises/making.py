"""Runs the product until it has stored one of everything. No test uses this: they read what it once made."""

import asyncio
import json
import os
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

import msgspec
from promises import archive
from promises.driving import MCP_SERVERS, at_the_prompt, play, serve_two_models

import pith
from pith.host import credentials
from pith.host.folders import Folders
from pith.plugins.mcp.oauth import Login
from pith.plugins.mcp.settings import McpServer
from pith.testing import ScriptedModel, call, together
from support.harness import Command, Folder
from support.hub import Hub, gguf
from support.oauth_mcp_server import serving
from support.pictures import png

PLUGIN = '''\
def setup(agent):
    @agent.tool(read_only=True)
    def tally(n: int) -> str:
        """Count."""
        agent.record("tally.count", {"n": n, "word": "naïve"})
        return f"Counted {n}."
'''
CLAUDE_HOOKS = {"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "sh ./hook.sh"}]}]}}
SETTINGS = """\
version = 1
instructions = "Sei höflich."
deny = ["Bash(git push *)"]
think = "low"
features.web = false
profiles.small.command_timeout = 77
prices.mine = { input = 0.5, output = 2 }
hooks = [{ event = "before_tool", match = "browser", command = "exit 2", timeout = 5 }]
mcp_servers.docs = { command = "docs-server", args = ["--quiet"], enabled = false }
"""
PROJECT = {
    ".pith/config.toml": "max_steps = 41\n",
    ".pith/plugins/tally.py": PLUGIN,
    ".claude/settings.json": json.dumps(CLAUDE_HOOKS),
    ".mcp.json": '{"mcpServers": {}}',
    ".env": "PITH_RETRIES=4\nDATABASE_PASSWORD=made-up-7Hq2xV9z\n",
    ".agents/skills/release/SKILL.md": "---\ndescription: How to release.\n---\nTag it.\n",
    "hook.sh": "true\n",
    "AGENTS.md": "Write British English.\n",
    "menu.txt": "tea\ncoffee\n",
    "logo.png": png(),
    "old.txt": "Größe\r\n".encode("utf-16"),
    "src/run.sh": "echo run\n",
}


def make(base, server):
    home = Folder(base / "home")
    app, repository = Folder(base / archive.APP), Folder(base / archive.REPOSITORY)
    _history(app, server)
    _model_choice(app, server)
    _download(home, app, server)
    _evaluation(app, server)
    _worktree(repository)
    _mcp_cache(app)
    _mcp_login()
    for path in home.path.glob("pith/sessions/my-*/*"):  # so that the one below is the only one
        path.unlink()
    for name, rows in zip(("files", "messages"), _session(app), strict=True):
        Folder(base / "expected").put({f"{name}.jsonl": b"\n".join(map(msgspec.json.encode, rows))})
    home.put({"pith/config.toml": SETTINGS})
    credentials.write(Folders.find(), credentials.Credentials({"https://models.example/v1": "made-up"}))

    tops = (base / "expected", home / "pith", app.path, repository.path)
    paths = [path for top in tops for path in top.rglob("*")]
    kept = [path for path in paths if path.name != "report.html"]  # pith never reads it
    checkout = Path(pith.__file__).resolve().parents[2]
    text = archive.pack(base, kept, archive.placeholders(base, server.url) | {"<BASE>/checkout": str(checkout)})
    if left := [word for word in (str(base.parent), sys.prefix, server.origin) if f"{word}/" in text]:
        raise RuntimeError(f"The sample would name {left[0]}.")
    return text


def _answer(start):
    return lambda question: pith.Answer(next(option for option in question.options if option.startswith(start)))


def _session(app):
    app.put(PROJECT)
    model, files = ScriptedModel(), []
    model.info.vision = True

    def then(*steps):
        return lambda _: model.steps.extend(steps)

    def look(_):
        files.append(archive.state_of(app.path))

    todo = [{"text": "Add juice", "status": "completed"}, {"text": "Print the menu", "status": "in_progress"}]
    reading = together(call("read", path="menu.txt"), call("read", path=".env"))
    first = [
        msgspec.structs.replace(reading, text="Looking.", reasoning="First the menu.", usage=pith.Usage(900, 0, 20)),
        call("todo", items=todo),
        call("edit", path="menu.txt", old_string="tea", new_string="juice"),
        call("skill", name="release"),
        call("tally", n=7),
        call("search", query="coffee"),
        call("evidence", source="menu.txt", snippet="coffee"),
        call("bash", command="seq 1 900"),
        "Juice is on it, at the zebra crossing.",
    ]
    second = [
        call("remember", text="The menu is printed on Fridays."),
        call("agent", task="Count the drinks.", kind="explorer"),
        call("read", path="menu.txt"),
        "There are two drinks.",
        call("bash", command="cd src && chmod +x run.sh && ln -s run.sh link && rm ../old.txt"),
        call("read", path="../menu.txt"),
        call("read", path="../missing.txt"),
        call("read", path="../logo.png"),
        "Tidied.",
    ]
    play(
        app.path,
        "/memory add Prices are in euros.",
        then("- Prices are given in euros."),
        "/memory merge",
        look,
        then(*first),
        "Put juice on the menu.",
        look,
        then("The user wanted juice on the menu, and it is there."),
        "/compact",
        then("An abandoned answer."),
        "An abandoned task.",
        "/rewind 2 conversation",
        lambda agent: agent.note("Mind the café.", by_user=True),
        then(*second),
        "Tidy up.",
        look,
        then(call("write", path="../extra.txt", content="extra\n"), "Written."),
        "Add a file.",
        look,
        "/undo",
        then(call("todo", items=todo), "Noted."),  # an undo drops the list
        "That was a slip.",
        model=model,
        on_setup=_answer("yes"),
        on_question=lambda question: _answer("always" if question.options[1].startswith("always") else "yes")(question),
        profile="small",
        output_limit=2000,
    )
    return files, model.requests[-1].messages


def _worktree(repository):
    repository.put({"a.txt": "one\n", ".pith/config.toml": "max_steps = 42\n"})
    repository.git("init", "-q", "-b", "main", "--template=")
    repository.git("config", "core.logAllRefUpdates", "false")  # a log would name the user and the host
    repository.git("add", "-A")
    repository.git("commit", "-qm", "start")
    model = ScriptedModel(call("write", path="b.txt", content="two\n"), "Made b.")
    options = {"worktree": "fix/login", "on_setup": _answer("no, and"), "tools": ["write"], "features": {"undo": False}}
    play(repository.path, "Make b.", model=model, yes=True, **options)


def _mcp_cache(app):
    os.environ["NAMES"] = "former"  # a tool that the server has only now
    model = ScriptedModel(call("mcp", server="s"), "Listed.")
    play(app.path, "List its tools.", model=model, mcp_servers=MCP_SERVERS)


def _mcp_login():
    with serving() as desk, patch("webbrowser.open", lambda url: urlopen(url).close()):
        asyncio.run(Login("desk", McpServer(url=desk.url), Folders.find()).log_in(lambda text: None))


def _history(app, server):
    with closing(at_the_prompt(app.path, server)) as terminal:
        for times, line in enumerate(('Say "café".', "Say more."), 1):
            server.steps = ["Said it."]
            terminal.send(line)
            terminal.expect("Said it.", times)
            terminal.pause(0.5)
        terminal.type("\x04")
        terminal.wait()


def _model_choice(app, server):
    serve_two_models(server)
    play(app.path, base_url=server.url, on_setup=_answer("second"))


def _download(home, app, server):
    home.put({"bin/llama-server": "#!/bin/sh\n"})
    (home / "bin/llama-server").chmod(0o755)
    os.environ |= {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "HF_ENDPOINT": server.origin}
    Hub(server).publish("Maker/Tiny", {"tiny-Q8_0.gguf": gguf()})
    Command(app.path, server)("local", "pull", "Maker/Tiny:q8_0").check_returncode()


def _evaluation(app, server):
    Command(app.path, server)("eval", "drills", "--agent", "oracle", "-k", "create-hello").check_returncode()
