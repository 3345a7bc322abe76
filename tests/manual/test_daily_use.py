import asyncio
import json
import os
import re
import shutil
import tomllib

import acp
import pytest
from acp.schema import TextContentBlock
from manual.pages import ROOT, fill, runs

from pith import Call, Reply
from pith.testing import call
from support import lookalikes
from support.harness import Folder, need


@runs("README.md", block="scripts/run ", extra="scripts/setup browser", named="scripts/run")
def test_the_scripts_of_a_fresh_clone(reader, work, block, extra, named):
    """The scripts are the real ones. pip is a stand-in, and the clone has one test."""
    run, test = block.splitlines()
    assert run.startswith(named)
    shutil.copytree(ROOT / "scripts", work / "scripts")
    work.put({"pyproject.toml": "", "constraints.txt": "", "test_one.py": "def test_one():\n    assert 1\n"})
    reader.stand_in("pip", 'echo "$@" >> installed')
    venv = Folder(work / ".venv/bin")
    for name in ("pip", "pith", "pytest"):
        (venv / name).symlink_to(shutil.which(name))
    assert "Hello to you." in reader.sh(run, "Hello to you.", typed="Hello\n").stdout
    assert "1 passed" in reader.sh(f"PYTEST_XDIST_AUTO_NUM_WORKERS=0 {test}").stdout
    reader.sh(extra)
    assert re.findall(r"-e (\S+)", (work / "installed").read_text()) == [".", ".[dev]", ".[browser]"]


@runs("README.md", line="scripts/size")
def test_the_size_is_about_what_the_readme_says(reader, line):
    counted = dict(row.replace(",", "").split() for row in reader.sh(f'cd "{ROOT}" && {line}').stdout.splitlines())
    said = re.search(r"core is ([\d,]+) lines.*? its ([\d,]+) ", (ROOT / "README.md").read_text()).groups()
    assert [int(n.replace(",", "")) for n in said] == pytest.approx([int(counted["core"]), int(counted["all"])], 0.05)


@runs("settings.md", variable="PITH_MAX_STEPS")
def test_a_setting_from_the_environment_beats_the_file(reader, server, work, variable):
    reader.configure("max_steps = 1")
    work.put({str(n): "" for n in range(60)})
    reader.sh(f"{variable} pith -p Read", *(call("read", path=str(n)) for n in range(60)), code=3)
    assert len(server.requests) == 50


@runs("README.md", block="# talk to it")
def test_the_first_four_commands(reader, work, failing, block):
    talk, one_task, go_on, undo = block.splitlines()
    terminal = reader.terminal(talk, "Hello to you.")
    terminal.until(lambda: terminal.prompt.startswith("›"))
    terminal.send("Hello")
    terminal.expect("Hello to you.")
    terminal.send("/quit")
    assert terminal.wait() == 0

    before = work.files()
    assert reader.sh(one_task, failing, call("bash", command="touch made"), "Mended.").stdout == "Mended.\n"
    assert b"6 * 7" in work.files()["calc.py"] and (work / "made").exists()
    reader.sh(go_on, typed="Why?\n")
    assert "Mended." in reader.sent() and "Hello to you." not in reader.sent()
    reader.sh(undo)
    assert work.files() == before


@runs("command-line.md", block="pith [TASK]", usage="pith --help")
def test_the_two_ways_to_start(reader, work, block, usage):
    interactive, one_task = block.splitlines()
    write = call("write", path="a", content="1")
    reader.sh(fill(one_task, TASK="Write"), write, code=4)
    assert work.files() == {}
    reader.sh(fill(interactive, TASK="Write"), write, typed="y\n")
    assert work.files() == {"a": b"1"}
    assert {"--set", "undo", "doctor"} <= set(reader.sh(usage).stdout.split())


@runs("command-line.md", block="git diff |")
def test_a_piped_review_and_a_verified_task(reader, work, failing, block):
    review, verified = block.splitlines()
    work.put({"calc.py": "product = 6 - 7  # to do\n"})
    assert reader.sh(review, "Looks wrong.").stdout == "Looks wrong.\n"
    assert "Review this change." in reader.sent() and "+product = 6 - 7  # to do" in reader.sent()
    assert reader.sh(verified, "They pass.", failing, "Now they do.").stdout == "Now they do.\n"
    assert "1 failed" in reader.sent(1)


@runs("sessions.md", latest="pith -c", chosen="pith -r ID")
@runs("terminal.md", block="pith sessions show", choose="pith -r")
def test_sessions_are_listed_shown_resumed_and_removed(reader, state, latest, chosen, block, choose):
    listing, show, remove = block.splitlines()
    first = reader.turn("Apples.", task="First task").outcome.session
    second = reader.turn("Pears.", task="Second task").outcome.session
    assert {first, second} <= set(reader.sh(listing).stdout.split())
    assert "Apples." in reader.sh(fill(show, ID=first)).stdout
    reader.sh(latest, typed="More\n")
    assert "Pears." in reader.sent() and "Apples." not in reader.sent()
    reader.sh(fill(chosen, ID=first[2:]), typed="More\n")
    assert "Apples." in reader.sent()
    terminal = reader.terminal(choose)
    terminal.expect("First task")
    terminal.expect("Second task")
    terminal.close()
    reader.sh(fill(remove, ID=f"{first} {second}"))
    assert not {first, second} & {path.stem for path in state.path.glob("sessions/*/*.jsonl")}


@runs("sessions.md", record='"kind":"started"')
@runs("undo.md", resume="pith --continue")
def test_a_journal_that_ends_on_a_started_call_is_resumed_without_running_it(reader, state, work, record, resume):
    reader.stand_in("make", "touch made")
    shown = json.loads(record)
    reader.turn(Reply(calls=(Call(**shown["data"]),)))
    [journal] = state.path.glob("sessions/*/*.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    at = next(n for n, line in enumerate(lines) if json.loads(line).get("kind") == "started")
    real = json.loads(lines[at])
    place = {key: real[key] for key in ("id", "parent", "time")}
    assert shown.keys() == real.keys() and shown | place == real

    journal.write_text("".join(lines[:at]) + json.dumps(shown | place) + "\n")
    (work / "made").unlink()
    reader.sh(resume, typed="Go on\n")
    assert "may have" in reader.sent() and not (work / "made").exists()


@runs("settings.md", config="base_url =")
def test_a_settings_file(reader, server, state, work, monkeypatch, config):
    monkeypatch.delenv("PITH_MODEL")
    monkeypatch.delenv("PITH_BASE_URL")
    reader.configure(config.replace(tomllib.loads(config)["base_url"], server.origin))
    work.put({"long.txt": "some words on a line\n" * 600})
    done = reader.turn(call("bash", command="git push origin"), call("bash", command="cat long.txt"))
    assert server.requests[0]["model"] == "qwen3.5:9b"
    assert done.statuses == ["refused", "ok"] and 4000 < len(done.texts[1]) <= 8000
    state.put({"cards/tea.md": "---\nkeywords: green tea\n---\nBoil the water first."})
    for options, advised in [({}, False), ({"features": {"guidance": True}}, True)]:
        reader.turn(task="Make green tea.", **options)
        assert ("Boil the water" in reader.sent()) == advised


@runs("settings.md", gateway="features.gateway = false", limit="profiles.small.output_limit = 8000")
def test_a_feature_and_a_profile_by_dotted_keys(reader, work, gateway, limit):
    reader.configure(gateway, limit)
    work.put({"long.txt": "some words on a line\n" * 600})
    done = reader.turn(call("bash", command="cat long.txt"))
    assert "more" not in reader.listed() and 4000 < len(done.texts[0]) <= 8000


@pytest.mark.parametrize("off", [False, True])
@runs("terminal.md", bell="bell = false", warm="warm_start = false")
def test_the_bell_and_the_warm_start_can_be_switched_off(reader, server, off, bell, warm):
    lookalikes.llama_cpp(server, "scripted")
    reader.configure(*[bell, warm] * off)
    server.rest = lambda body: "." if body.get("max_tokens") == 1 else call("write", path="a", content="1")
    terminal = reader.terminal("pith")
    terminal.until(lambda: terminal.prompt.startswith("›") and (off or server.requests))
    terminal.send("Write a.")
    terminal.expect("Enter answers")
    assert (len(server.requests), b"\a" in terminal.raw) == ((1, False) if off else (2, True))


@pytest.mark.parametrize("shell", ["bash", *(pytest.param(name, marks=pytest.mark.full) for name in ("zsh", "fish"))])
@runs("terminal.md", bash="completion bash", zsh="completion zsh", fish="completion fish")
def test_shell_completion(reader, home, shell, bash, zsh, fish):
    need(shutil.which(shell), f"{shell}: run scripts/parts/shells")
    start_up = {"bash": bash, "zsh": f"autoload -U compinit; compinit -u\n{zsh}", "fish": fish}[shell]
    home.put({".bashrc": start_up, ".zshrc": start_up, ".config/fish/config.fish": start_up})
    terminal = reader.terminal(f"{shell} -i")
    terminal.until(lambda: terminal.prompt)
    terminal.resize(200, 30)  # so that a long prompt does not wrap the line
    terminal.type("pith --max-s\t")
    terminal.expect("--max-steps")
    assert "not found" not in terminal.text


class Editor:
    def __init__(self):
        self.text = ""

    async def session_update(self, session_id, update, **_):
        if update.session_update == "agent_message_chunk":
            self.text += update.content.text


@runs("editors.md", zed='"custom"', jetbrains='"env"', command="pith acp")
def test_an_editors_entry_starts_an_agent_that_answers(reader, work, zed, jetbrains, command):
    entry, other = (json.loads(text)["agent_servers"]["pith"] for text in (jetbrains, zed))
    words, client = [entry["command"], *entry["args"]], Editor()
    assert words == command.split() == [other["command"], *other["args"]]

    async def talk():
        async with acp.spawn_agent_process(client, *words, env=os.environ | entry["env"]) as (agent, _):
            await agent.initialize(protocol_version=1)
            session = (await agent.new_session(cwd=str(work.path), mcp_servers=[])).session_id
            return await agent.prompt(session_id=session, prompt=[TextContentBlock(text="Hello")])

    assert (asyncio.run(talk()).stop_reason, client.text) == ("end_turn", "done")


@runs("tour.md", line="pith -p ")
def test_the_request_that_the_tour_follows(reader, failing, line):
    pytest_ = call("bash", command="pytest")
    assert reader.sh(line, pytest_, failing, "Mended.").stdout == "Mended.\n"
    assert "1 failed" in reader.sent(1) and b"6 * 7" in reader.work.files()["calc.py"]


@runs("tour.md", sketch="while True:", program="class Clerk")
def test_the_tours_sketch_and_program(python, sketch, program):
    asking, answer = call("count"), Reply("Three.")
    replies = iter([asking, answer])
    names = {"task": "Count.", "model": lambda _: next(replies), "run": lambda made: f"ran {made.name}"}
    exec(sketch, names)
    assert names["messages"] == ["Count.", asking, "ran count", answer]
    assert python(f"{program}    print(agent.run('one two').answer)") == "The tool said: 2\n"
