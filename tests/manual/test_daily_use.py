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

from pith.testing import call
from support.harness import Folder, need


@runs(block="scripts/run ", extra="scripts/setup browser")
def test_the_scripts_of_a_fresh_clone(reader, work, block, extra):
    """The scripts are the real ones. pip is a stand-in, and the clone has one test."""
    run, test = block.splitlines()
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


@runs(line="scripts/size")
def test_the_size_is_about_what_the_readme_says(reader, line):
    counted = dict(row.replace(",", "").split() for row in reader.sh(f'cd "{ROOT}" && {line}').stdout.splitlines())
    said = re.search(
        r"core is about ([\d,]+) lines of code, out of ([\d,]+)", (ROOT / "README.md").read_text()
    ).groups()
    assert [int(n.replace(",", "")) for n in said] == pytest.approx([int(counted["core"]), int(counted["all"])], 0.05)


@runs(block="# talk to it")
def test_the_first_four_commands(reader, work, failing, block):
    talk, one_task, go_on, undo = block.splitlines()
    terminal = reader.terminal(talk, "Hello to you.")
    terminal.until(lambda: terminal.prompt.startswith("›"))
    terminal.send("Hello")
    terminal.expect("Hello to you.")
    terminal.send("/quit")
    assert terminal.wait() == 0

    before = work.files()
    assert reader.sh(one_task, failing, call("bash", command="touch made"), "Fixed.").stdout == "Fixed.\n"
    assert b"6 * 7" in work.files()["calc.py"] and (work / "made").exists()
    reader.sh(go_on, typed="Why?\n")
    assert "Fixed." in reader.sent() and "Hello to you." not in reader.sent()
    reader.sh(undo)
    assert work.files() == before


@runs(block="git diff |")
def test_a_piped_review_and_a_verified_task(reader, work, failing, block):
    review, verified = block.splitlines()
    work.put({"calc.py": "product = 6 - 7  # to do\n"})
    assert reader.sh(review, "Looks wrong.").stdout == "Looks wrong.\n"
    assert "Review this change." in reader.sent() and "+product = 6 - 7  # to do" in reader.sent()
    assert reader.sh(verified, "They pass.", failing, "Now they do.").stdout == "Now they do.\n"
    assert "1 failed" in reader.sent(1)


@runs(latest="pith -c", chosen="pith -r ID", block="pith sessions show")
def test_sessions_are_listed_shown_resumed_and_removed(reader, state, latest, chosen, block):
    listing, show, remove = block.splitlines()
    first = reader.turn("Apples.", task="First task").outcome.session
    second = reader.turn("Pears.", task="Second task").outcome.session
    assert {first, second} <= set(reader.sh(listing).stdout.split())
    assert "Apples." in reader.sh(fill(show, ID=first)).stdout
    reader.sh(latest, typed="More\n")
    assert "Pears." in reader.sent() and "Apples." not in reader.sent()
    reader.sh(fill(chosen, ID=first[2:]), typed="More\n")
    assert "Apples." in reader.sent()
    terminal = reader.terminal("pith -r")
    terminal.expect("First task")
    terminal.expect("Second task")
    terminal.close()
    reader.sh(fill(remove, ID=f"{first} {second}"))
    assert not {first, second} & {path.stem for path in state.path.glob("sessions/*/*.jsonl")}


@runs(config="base_url =")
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


@pytest.mark.parametrize("shell", ["bash", *(pytest.param(name, marks=pytest.mark.full) for name in ("zsh", "fish"))])
@runs(block="completion bash")
def test_shell_completion(reader, home, shell, block):
    bash, zsh, fish = block.splitlines()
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


@runs(config="agent_servers", command="pith acp")
def test_an_editors_entry_starts_an_agent_that_answers(reader, work, config, command):
    entry = json.loads(config)["agent_servers"]["pith"]
    words, client = [entry["command"], *entry["args"]], Editor()
    assert words == command.split()

    async def talk():
        async with acp.spawn_agent_process(client, *words, env=os.environ | entry["env"]) as (agent, _):
            await agent.initialize(protocol_version=1)
            session = (await agent.new_session(cwd=str(work.path), mcp_servers=[])).session_id
            return await agent.prompt(session_id=session, prompt=[TextContentBlock(text="Hello")])

    assert (asyncio.run(talk()).stop_reason, client.text) == ("end_turn", "done")
