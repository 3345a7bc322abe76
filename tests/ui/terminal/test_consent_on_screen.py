"""What the user approves in a real terminal is what happens, and nothing else."""

import pytest

from pith.testing import call, together
from support import guided

COMMIT = call("bash", command="git -c user.name=t -c user.email=t@example.invalid commit --allow-empty -m wrong")


@pytest.mark.parametrize("answer", ["n", "no, stop, wrong approach"])
def test_a_no_skips_an_allowed_commit_of_the_same_reply(pith, work, state, server, answer):
    work.commit({"a": "1\n"})
    state.put({"config.toml": 'allow = ["Bash(git *)"]\n'})
    terminal = pith(together(call("write", path="b", content="2\n"), COMMIT), "Stopped.", COMMIT, "Committed.")
    terminal.send("Change it and commit.")
    terminal.answer(answer)
    terminal.expect("Stopped.")
    assert "not run" in terminal.text
    assert "was not approved" in server.last_message()
    assert work.git("log", "--format=%s") == "start\n"

    terminal.ready()
    terminal.command("Commit anyway.", "Committed.")
    assert work.git("log", "--format=%s") == "wrong\nstart\n"


def test_after_the_models_cd_the_screen_names_files_from_the_root(pith, work, server):
    work.put({"README.md": "top\n", "docs/index.md": "index\n"})
    steps = call("write", path="README.md", content="new\n"), call("bash", command="touch x"), "Written."
    terminal = pith(call("bash", command="cd docs"), *steps)
    assert " in " not in terminal.visible.split("\n")[-1]
    terminal.send("Write it.")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    assert "? write docs/README.md" in terminal.visible
    assert "in docs/" in terminal.visible.split("\n")[-1]
    terminal.answer("y")
    terminal.expect("It runs in docs/.")
    assert "✓ write docs/README.md" in terminal.text
    assert "Created docs/README.md" in server.last_message()
    assert work.files() == {"README.md": b"top\n", "docs/index.md": b"index\n", "docs/README.md": b"new\n"}


def test_the_users_cd_does_not_move_the_model(pith, work, server):
    work.put({"docs/index.md": "index\n"})
    terminal = pith(call("write", path="new.md", content="new\n"), "Written.", flags=["--yes"])
    terminal.command("!cd docs && ls", "A cd lasts for that one command.")
    assert "index.md" in terminal.text
    terminal.ready()
    terminal.command("Write it.", "Written.")
    assert "still the workspace's root" in str(server.requests[0]["messages"])
    assert set(work.files()) == {"docs/index.md", "new.md"}


def test_a_guided_turn_asks_two_questions_and_fixes_the_file(pith, work, server):
    work.put(guided.FILES)
    terminal = pith(guided.REPLY, flags=guided.FLAGS)
    terminal.send(guided.TASK)
    terminal.expect("? bash")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.send("y")
    terminal.expect("? edit calc.py")
    assert (work / "calc.py").read_text() == guided.BROKEN
    terminal.answer("y")
    terminal.expect("Changed calc.py.")
    terminal.ready()
    assert "passes (1 test)" in " ".join(terminal.text.split())
    assert (work / "calc.py").read_text() == guided.FIXED
    assert len(server.requests) == 1
