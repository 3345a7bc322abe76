"""`pith review`, `/review`, and the changes that they and `/diff` read from git."""

import asyncio
import json
import subprocess

import pytest

from pith import CommandError
from pith.testing import call
from support.server import failure

OLD = "".join(f"line {number}\n" for number in range(1, 41))
NEW = OLD.replace("line 30\n", "broken\n")


def findings(*places, severity="high"):
    found = [{"file": file, "line": line, "severity": severity, "title": "It breaks."} for file, line in places]
    return json.dumps({"findings": found})


@pytest.fixture
def review(cli, server):
    def run(*steps, words=()):
        server.steps = list(steps)
        return cli("review", *words, "--model", "scripted", "--base-url", server.url)

    return run


@pytest.fixture
def changed(work):
    work.commit({"a.py": OLD})
    work.put({"a.py": NEW})


def slash(t, line):
    return asyncio.run(t.agent.run_command(line))


def test_a_branch_is_reviewed_as_json_by_a_reviewer_that_cannot_write(review, work, server, state):
    work.commit({"a.py": OLD, "main.py": "1\n"})
    work.git("checkout", "-qb", "topic")
    work.commit({"a.py": NEW})
    work.git("checkout", "-q", "main")
    work.commit({"main.py": "later on main\n"})
    work.git("checkout", "-q", "topic")
    work.put({"new.py": "fresh\n", "a.o": "built", "uv.lock": "1\n", "logo.png": b"\0"})
    before = work.files()
    steps = [call("write", path="a.py", content=""), call("bash", command="rm a.py"), call("read", path="main.py")]
    done = review(*steps, findings(("./a.py", 30)), words=["main", "--json", "--set", "mode=yes"])
    result, task = json.loads(done.stdout), server.requests[0]["messages"][1]["content"]
    assert (done.returncode, result["status"], result["reviewed"]) == (5, "done", ["a.py", "new.py"])
    assert result["findings"] == [{"file": "a.py", "line": 30, "severity": "high", "title": "It breaks.", "detail": ""}]
    assert [one["file"] for one in result["skipped"]] == ["a.o", "logo.png", "uv.lock"]
    assert result["usage"]["output"] == 40
    assert "\t-line 30\n30\t+broken\n31\t line 31" in task and "1\t+fresh" in task and "later on main" not in task
    assert work.files() == before
    assert not list(state.path.glob("sessions/**/*.jsonl"))


@pytest.mark.parametrize(
    ("steps", "words", "code", "shown"),
    [
        ([findings()], [], 0, "Reviewed 1 file in the uncommitted changes: no findings."),
        ([findings(("a.py", 30), severity="low")], [], 0, "1. a.py:30 [low] It breaks."),
        ([findings(("a.py", 30), severity="low")], ["--fail-on", "low"], 5, "1 finding."),
        (["Looks fine."] * 3, [], 3, "The review did not finish."),
        ([failure(401, "no")], ["--json"], 1, '"status":"error"'),
        ([], ["mian"], 2, "There is no branch or commit 'mian'"),
    ],
)
def test_the_exit_code_is_0_only_for_a_review_that_finished_and_passed(review, changed, steps, words, code, shown):
    done = review(*steps, words=words)
    assert done.returncode == code
    assert shown in done.stdout + done.stderr


@pytest.mark.parametrize("words", [["the", "parser"], ["the parser"], ["a.py"], ["--yes", "it"]])
def test_a_task_that_begins_with_review_is_still_a_task(review, changed, server, words):
    assert review("Read it.", words=words).returncode == 0
    assert server.requests[0]["messages"][1]["content"].startswith(f"review {' '.join(words).removeprefix('--yes ')}")


def test_a_place_that_does_not_exist_goes_back_and_the_main_agent_is_told_only_the_findings(trial, changed):
    t = trial(findings(("b.py", 1)), findings(("a.py", 400)), findings(("a.py", 30)))
    assert slash(t, "/review the error handling").startswith("1. a.py:30 [high] It breaks.")
    assert "above all: the error handling" in t.news(0)
    assert "b.py is not in the change" in t.news(1) and "a.py has no line 400" in t.news(2)
    t.run(task="Explain the first.")
    assert "a.py:30" in t.news() and "broken" not in str(t.model.requests[-1])


def test_secrets_hidden_files_and_links_do_not_reach_the_reviewer(trial, work, home):
    home.put({"outside": "beyond the link\n"})
    work.commit({"private/plan.md": "old plan\n" * 9, ".pithignore": "private/\n", ".gitignore": ".env\n"})
    work.git("mv", "private/plan.md", "moved.md")
    work.put({".env": "API_TOKEN=q8Zk2mVx91LpTr55Yb\n", "a.py": "t = 'q8Zk2mVx91LpTr55Yb'\n", "private/b": "new plan"})
    (work / "link").symlink_to(home / "outside")
    t = trial(findings())
    assert "moved.md (hidden), private/b (hidden)" in slash(t, "/review")
    assert "[secret:" in t.news()
    assert not [text for text in ("q8Zk2", "old plan", "new plan", "beyond the link") if text in t.news()]


def test_a_large_change_is_reviewed_whole_in_parts_or_refused(trial, work):
    work.commit({"a.py": ""})
    work.put({"a.py": "".join(f"value_{number} = {number}\n" for number in range(900))})
    t = trial(findings(("a.py", 1)), findings(("a.py", 900)), *[findings()] * 9, context_window=8000)
    assert "Reviewed 1 file in the uncommitted changes: 2 findings." in slash(t, "/review")
    sent = "".join(t.news(number) for number in range(len(t.model.requests)))
    assert all(sent.count(f"\n{number + 1}\t+value_{number} = ") == 1 for number in range(900))
    work.put({"a.py": "value = 1\n" * 20_000})
    with pytest.raises(CommandError, match="the limit is 20"):
        slash(t, "/review")


def test_nothing_to_review_asks_no_model(trial, work):
    t = trial()
    with pytest.raises(CommandError, match="not in a git repository"):
        slash(t, "/review")
    work.commit({"a.py": OLD})
    assert slash(t, "/review") == "There is nothing to review in the uncommitted changes."
    assert not t.model.requests


def test_diff_shows_the_working_tree_or_a_branch_with_a_summary(trial, work):
    work.git("init", "-q", "-b", "main")
    work.put({"a.py": OLD, "gone": "x\n", "old name": OLD * 2, "run": ""})
    t = trial()
    assert slash(t, "/diff tree --stat").startswith("4 files, +121 -0, in the uncommitted changes:")
    work.commit({})
    assert slash(t, "/diff tree") == "Nothing is uncommitted."
    work.git("checkout", "-qb", "topic")
    work.git("mv", "old name", "néw name")
    work.commit({"a.py": NEW})
    subprocess.run("rm gone; chmod +x run; mkdir node_modules; touch node_modules/x", shell=True, cwd=work.path)
    assert "broken" not in slash(t, "/diff tree")
    assert "-line 30\n+broken" in slash(t, "/diff main")
    assert slash(t, "/diff main --stat").split("\n") == [
        "4 files, +1 -2, in the changes since this branch left main:",
        "  a.py  +1 -1",
        "  gone  -1 (deleted)",
        "  néw name  (was old name)",
        "  run  (mode 100644 became 100755)",
        "Left out, as built: node_modules/",
    ]
    for wrong in ("/diff nowhere", "/diff --output=x"):
        with pytest.raises(CommandError):
            slash(t, wrong)
