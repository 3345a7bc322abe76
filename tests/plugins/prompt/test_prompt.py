"""What a large model is told: a fixed system prompt, and notes for whatever changes."""

import datetime
import subprocess
import sys

import pytest

from pith.host import tokens
from pith.plugins import overview
from pith.testing import call
from support.terminal import Terminal

LARGE = ("--yes", "--profile", "large")


def test_the_first_request_has_the_date_git_the_sandbox_and_the_small_profiles_view(cli, server, work):
    work.commit({"a.py": "1\n", "tests/test_a.py": "", ".pithignore": "private*\n"})
    work.git("checkout", "-qb", "topic", "--track", "main")
    work.git("commit", "-qm", "more", "--allow-empty")
    work.put({"a.py": "2\n", "new.py": "", "private.txt": ""})
    cli.run(flags=(*LARGE, "--no-sandbox", "--set", "command_timeout=45"))
    system, task = (message["content"] for message in server.requests[-1]["messages"])
    assert "Do not commit" in system and "never revert" in system and "together, in one reply" in system
    assert task.split("\n")[3:] == [
        "Files here: .pithignore, a.py, new.py, tests/test_a.py",
        "Tests probably run with: python3 -m pytest",
        f"Date: {datetime.date.today()}",
        "Git: on topic (tracking main [ahead 1]), with uncommitted changes in a.py, new.py",
        "Commands run with no sandbox. The default timeout is 45 s.",
    ]
    assert tokens.of_text(system + task) < 1000


@pytest.mark.parametrize(
    ("mode", "limits"),
    [("yes", "has the network."), ("auto", "has no network unless"), ("plan", "is read-only, and has no network.")],
)
def test_the_sandbox_is_described_as_the_mode_sets_it(cli, server, back_end, mode, limits):
    cli.run(flags=("--profile", "large", "--mode", mode))
    assert limits in server.last_message(0)


def test_a_resume_keeps_the_prefix_and_appends_what_has_changed(trial, work, monkeypatch):
    work.commit({"a": "1\n"})
    first = trial()
    first.run()
    first.run()
    assert first.news() == "Do the task."  # nothing has changed
    first.agent.close()

    class Later(datetime.date):
        @classmethod
        def today(cls):
            return cls(2099, 1, 2)

    monkeypatch.setattr(overview, "date", Later)
    work.git("checkout", "-qb", "topic")
    second = trial(resume="latest")
    second.run()
    before, after = first.model.requests[-1], second.model.requests[0]
    assert (after.system, after.tools, after.messages[:3]) == (before.system, before.tools, before.messages)
    assert second.news().split("\n")[3:] == ["Date: 2099-01-02", "Git: on topic, no tracked file changed"]


def test_the_date_survives_compaction(trial, work):
    work.put({"a": "some words\n" * 500})
    one = trial(summaries=False)
    one.run(call("read", path="a"))
    one.run()
    one.run(lambda _: "x " * 3000)
    one.run()
    one.agent._runner.run(one.agent.run_command("/compact"))
    assert one.agent.records("rewrite", dict)
    assert f"Date: {datetime.date.today()}" in one.agent.context.messages[0].text


def test_both_banners_name_the_profile_and_the_instruction_files(cli, server, work):
    command = [sys.executable, "-m", "pith", "--model", "scripted", "--base-url", server.url]
    plain = cli.finish(cli.spawn(*command[3:], stdin=subprocess.PIPE), "")
    assert "small profile, no instruction files" in plain.stdout
    work.put({"AGENTS.md": "Be brief."})
    terminal = Terminal([*command, "--profile", "large"], work.path)
    try:
        terminal.expect("large profile, instructions from AGENTS.md")
        print(terminal.text)
    finally:
        terminal.close()
