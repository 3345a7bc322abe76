"""What the user approves in a real terminal is what happens, and nothing else."""

import os
import re
import sys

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


def test_a_five_file_change_with_three_spellings_of_pytest_costs_one_key(pith, work, back_end):
    names = ["shop/cart.py", "shop/tax.py", "api/routes.py", "docs/prices.md", "tests/test_cart.py"]
    work.commit(dict.fromkeys(names, "RATE = 1\n") | {"tests/test_it.py": "def test_it(): pass\n", "pytest.ini": ""})
    steps = [call("read", path=name) for name in names]
    steps += [call("edit", path=name, old_string="RATE = 1", new_string="RATE = 2") for name in names]
    steps += [call("bash", command=f"{start} -q") for start in ("pytest", "python -m pytest", "cd tests && pytest .")]
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    flags = ["--set", f"sandbox={back_end}"]
    terminal = pith(*steps, "Changed all five.", flags=flags, PATH=path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    terminal.send("Raise the rate.")
    prompts = 0
    while True:
        terminal.until(lambda: "Enter answers" in terminal.visible or "Changed all five." in terminal.text)
        if "Enter answers" not in terminal.visible:
            break
        prompts += 1
        terminal.type(re.search(r"(\d)\. auto mode", terminal.visible)[1])
        terminal.until(lambda: "Enter answers" not in terminal.visible)
    assert prompts == 1 and terminal.text.count("1 passed") == 3
    assert all((work / name).read_text() == "RATE = 2\n" for name in names)
    assert "auto mode" in terminal.visible.split("\n")[-1]
