"""What a release stored opens whole, and what a later one stored is left alone.

Each stored-VERSION.txt is what that release wrote when making.py drove it. Never change one after its release.
"""

import asyncio
import json
import re
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from promises import archive
from promises.driving import MCP_SERVERS, at_the_prompt, play, serve_two_models

import pith
from pith.host.folders import Folders
from pith.plugins.mcp.oauth import Login
from pith.plugins.mcp.settings import McpServer
from pith.testing import ScriptedModel, call
from support.harness import Folder
from support.terminal import UP

SAMPLES = {path.stem.removeprefix("stored-"): path for path in sorted(Path(__file__).parent.glob("stored-*.txt"))}


@pytest.fixture
def work(tmp_path):
    return Folder(tmp_path.resolve() / archive.APP)


@pytest.fixture(autouse=True, params=SAMPLES)
def base(request, tmp_path, server):
    base = tmp_path.resolve()
    archive.unpack(SAMPLES[request.param].read_text(encoding="utf-8"), base, archive.placeholders(base, server.url))
    return base


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def only(state, pattern):
    [path] = state.path.glob(pattern)
    return path


def holds(new, old):
    """Equal, but for fields that were added since."""
    if isinstance(old, dict):
        return all(holds(new.get(key), value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_session_goes_on_with_the_same_prompt_and_messages(trial, base, state):
    records = rows(only(state, "sessions/my-*/*.jsonl"))
    [prefix] = [record["data"] for record in records if record.get("kind") == "prefix"]
    model = ScriptedModel("done")
    model.info.vision = True
    trial(model=model, resume="latest", profile="small").run(task="Go on.")
    request = json.loads(msgspec.json.encode(model.requests[0]))
    assert holds(request, prefix)
    assert holds(request["messages"][:-2], rows(base / "expected/messages.jsonl"))
    assert request["messages"][-2]["text"] == "Noted."


def test_a_session_keeps_what_features_and_plugins_recorded(trial):
    t = trial(resume="latest")
    t.run(call("read", path="run.sh"), call("evidence", source="E1"), call("search", query="seq 900"))
    in_the_shells_folder, evidence, before_compaction = (result.text for result in t.results)
    assert in_the_shells_folder == "1\techo run\n[You are in src/, and paths in calls start there.]"
    assert "menu.txt:2\ncoffee" in evidence
    assert "seq 1 900" in before_compaction
    assert "Print the menu" in str([event.value for event in t.seen(pith.events.State) if event.key == "todo"])
    assert list(t.agent.records("tally.count", dict)) == [{"n": 7, "word": "naïve"}]


def test_a_secret_keeps_its_mask(trial, state):
    [mask] = set(re.findall(r"\[secret:\w+\]", only(state, "sessions/my-*/*.jsonl").read_text(encoding="utf-8")))
    t = trial()
    t.run(call("read", path=".env"))
    assert t.results[0].text.endswith(f"DATABASE_PASSWORD={mask}")


def test_each_turn_can_be_redone_and_undone(work, base):
    first, second, third, fourth = rows(base / "expected/files.jsonl")

    def look(_):
        return archive.state_of(work.path)

    actions = [look, "/redo", look, "/undo", look, "/undo", look, "/undo", look]
    assert play(work.path, *actions, model=ScriptedModel(), resume="latest")[::2] == [
        third,
        fourth,
        third,
        second,
        first,
    ]


def test_a_worktree_session_goes_on_in_its_worktree(trial, base):
    repository = Folder(base / archive.REPOSITORY)
    t = trial(root=repository.path, resume="latest")
    t.run(call("edit", path="b.txt", old_string="two", new_string="three"))
    assert repository.git("show", "pith/fix/login:b.txt") == "three\n"


def test_consent(trial):
    t = trial(yes=False)
    t.run(call("write", path="extra.txt", content=""), call("write", path="other.txt", content=""))
    assert [result.status for result in t.results] == ["ok", "denied"]


def test_trust_that_was_given_or_declined_is_not_asked_for_again(trial, base):
    asked = []
    assert trial(on_setup=asked.append).agent.trusted
    assert not trial(root=base / archive.REPOSITORY, on_setup=asked.append).agent.trusted
    assert asked == []


def test_settings(trial):
    settings = json.loads(msgspec.json.encode(trial(profile="small").agent.settings))
    assert holds(settings, {"max_steps": 41, "retries": 4})  # the project's
    assert holds(
        settings,
        {
            "instructions": "Sei höflich.",
            "deny": ["Bash(git push *)"],
            "think": "low",
            "features": {"web": False},
            "command_timeout": 77,
            "prices": {"mine": {"input": 0.5, "output": 2}},
            "hooks": [{"event": "before_tool", "match": "browser", "command": "exit 2", "timeout": 5}],
            "mcp_servers": {"docs": {"command": "docs-server", "args": ["--quiet"], "enabled": False}},
        },
    )


def test_memory(work):
    model = ScriptedModel("done")
    _, forgotten = play(work.path, "Go.", "/memory forget are in euros", model=model)
    assert "- Prices are given in euros." in model.requests[0].system
    assert "- The menu is printed on Fridays." in model.requests[0].system
    assert "Prices are in euros." in forgotten  # from the archive


def test_the_search_index_is_brought_up_to_date(trial, work, state):
    assert only(state, "cache/search/*.sqlite")
    work.put({"menu.txt": "juice\ncocoa\n"})
    t = trial()
    t.run(*(call("search", query=word) for word in ("British", "cocoa", "coffee")))
    kept, added, removed = (result.text for result in t.results)
    assert ("AGENTS.md" in kept, "menu.txt" in added, "menu.txt" in removed) == (True, True, False)


def test_input_history(work, server):
    with closing(at_the_prompt(work.path, server)) as terminal:
        for line in ("Say more.", 'Say "café".'):
            terminal.type(UP)
            terminal.expect(f"› {line}")
        assert terminal.prompt == '› Say "café".'


def test_the_chosen_model_is_not_asked_for_again(trial, server):
    serve_two_models(server)
    asked = []
    trial(model=None, base_url=server.url, on_setup=asked.append).run()
    trial(model=None, base_url=server.url).run()  # with nobody to ask
    assert (asked, [request["model"] for request in server.requests]) == ([], ["second", "second"])


def test_a_downloaded_model(cli):
    assert re.search(r"Maker/Tiny:Q8_0 .* on disk", cli("local", "list").stdout)


def test_saved_keys(cli, state):
    wanted = "https://models.example/v1  a key" if (state / "credentials.json").exists() else "Nothing is saved"
    assert wanted in cli("login", "list").stdout


def test_an_mcp_login(state):
    if not (state / "mcp-logins").exists():
        pytest.skip("this release had no logins")
    [url] = set(re.findall(r"http://[\d.:]+/mcp", only(state, "mcp-logins/*").read_text()))
    tokens = asyncio.run(Login("desk", McpServer(url=url), Folders.find()).auth.get_tokens())
    assert (tokens.access_token, tokens.refresh_token) == ("plain.words.0.a", "plain.words.0.r")


def test_eval_results(cli, state):
    run = str(only(state, "evals/*"))
    assert "1/1" in cli("eval", "compare", run, run).stdout


@pytest.mark.parametrize(("version", "known"), [(None, True), (b'"version":999', False)], ids=["stored", "newer"])
def test_the_mcp_cache_lists_tools_before_their_server_answers(work, state, monkeypatch, version, known):
    old = only(state, "cache/mcp/*")
    content = old.read_bytes()
    old.unlink()
    # The file's name is a digest of paths, so pith is left to choose it.
    play(work.path, "Go.", model=ScriptedModel(call("mcp", server="s"), "done"), mcp_servers=MCP_SERVERS)
    only(state, "cache/mcp/*").write_bytes(re.sub(rb'"version": ?\d+', version or rb"\g<0>", content))
    monkeypatch.setenv("WAIT_FOR", "nothing")
    play(work.path, "Go.", model=(model := ScriptedModel("done")), mcp_servers=MCP_SERVERS)
    assert ("mcp__s__former" in [tool.name for tool in model.requests[0].tools]) == known


# Files of a later release

TASK = ["-p", "Go.", "--base-url", "{server}"]
NEWER = {
    "session": ("sessions/my-*/*.jsonl", [*TASK, "--continue"]),
    "checkpoints": ("checkpoints/my-*/config", ["undo"]),
    "turn": ("checkpoints/my-*/turns/*", ["undo"]),
    "consent": ("consent/my-*", ["-p", "/permissions allow Read(a)", *TASK[2:]]),
    "trust": ("trust/my-*", TASK),
    "memory": ("memory/my-*/PENDING_MEMORY.md", ["-p", "/memory add More.", *TASK[2:]]),
    "chosen-models": ("chosen-models.json", ["-p", "Go."]),
    "downloaded-model": ("cache/local/models/*/model.json", ["local", "list"]),
    "eval-results": ("evals/*/results.jsonl", ["eval", "drills", "--agent", "oracle", "--out", "{folder}"]),
    "settings": ("config.toml", TASK),
}


def make_newer(path):
    content, count = re.subn(rb'((?:version|format|pith_[a-z]+)"?[:= ]+)\d+', rb"\g<1>999", path.read_bytes(), count=1)
    assert count
    path.write_bytes(content)
    return content


@pytest.mark.parametrize(("pattern", "words"), NEWER.values(), ids=NEWER)
def test_a_newer_file_is_refused_and_left_alone(cli, server, work, state, pattern, words):
    serve_two_models(server)
    path = max(state.path.glob(pattern))
    content, files = make_newer(path), archive.state_of(work.path)
    done = cli(*(word.format(server=server.url, folder=path.parent) for word in words))
    assert "upgrade pith" in (done.stdout + done.stderr).lower()
    assert path.read_bytes() == content
    assert archive.state_of(work.path) == files


def test_a_newer_input_history_is_left_alone(work, server, state):
    content = make_newer(path := only(state, "history/my-*"))
    with closing(at_the_prompt(work.path, server)) as terminal:
        terminal.until(lambda: "upgrade pith" in " ".join(terminal.text.split()))  # wherever the line wraps
        server.steps = ["Said it."]
        terminal.send("Say it.")
        terminal.expect("Said it.")
    assert path.read_bytes() == content


def test_a_newer_search_index_is_left_alone(trial, state):
    old = only(state, "cache/search/*.sqlite")
    newer = old.rename(old.with_name(re.sub(r"\.v\d+\.", ".v999.", old.name)))
    content = newer.read_bytes()
    t = trial()
    t.run(call("search", query="coffee"))
    assert "menu.txt" in t.results[0].text
    assert newer.read_bytes() == content
