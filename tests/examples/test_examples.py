import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pith.testing import call
from support.harness import PYTHON
from support.server import document

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *words, cwd, **variables):
    command = [sys.executable, EXAMPLES / name, *words]
    result = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=240)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def test_each_example_has_a_test_here():
    tested = set(re.findall(r'"(\w+\.py)"', Path(__file__).read_text()))
    assert {path.name for path in EXAMPLES.glob("*.py")} <= tested


@pytest.mark.parametrize("name", ["ten_lines.py", "core_alone.py"])
def test_the_smallest_agents_run_a_command_and_answer(name, server, work):
    function = {"name": "bash", "arguments": json.dumps({"command": "echo $((6 * 7))"})}
    said = [
        {"content": None, "tool_calls": [{"id": "a", "type": "function", "function": function}]},
        {"content": "42!"},
    ]
    server.steps = [document({"choices": [{"message": {"role": "assistant"} | message}]}) for message in said]
    assert run(name, server.url, "scripted", "Multiply.", cwd=work.path).stdout == "42!\n"
    assert server.requests[1]["messages"][-1] == {"role": "tool", "tool_call_id": "a", "content": "42"}


def test_the_ci_reviewer_reads_cannot_write_and_fails_the_job(server, work):
    work.commit({"area.py": "def area(w, h):\n    return w * h\n"})
    work.git("switch", "-qc", "change")
    work.put({"area.py": "def area(w, h):\n    return w + h\n"})
    work.git("commit", "-qam", "change")
    variables = {"PITH_MODEL": "scripted", "PITH_BASE_URL": server.url}
    review = {"findings": [{"file": "area.py", "line": 2, "problem": "Adds.\n::stop"}]}
    server.steps = [call("changes"), call("bash", command="touch made"), json.dumps(review)]
    result = run("ci_review.py", "main", cwd=work.path, **variables)
    assert (result.returncode, result.stdout) == (1, "::error file=area.py,line=2::Adds.%0A::stop\n")
    assert {tool["function"]["name"] for tool in server.requests[0]["tools"]} == {"read", "grep", "glob", "changes"}
    assert "+    return w + h" in server.last_message(1)
    assert not (work / "made").exists()
    server.steps = [call("changes"), '{"findings": []}']
    assert run("ci_review.py", "main", cwd=work.path, PITH_DENY='["Read(area.py)"]', **variables).returncode == 0
    assert "Read(area.py)" in server.last_message() and "w + h" not in server.last_message()
    assert run("ci_review.py", "main", cwd=work.path, **variables).returncode == 2


def test_the_policy_hook_guards_lock_files_and_old_migrations(trial, work):
    work.put({"migrations/1.sql": "old"})
    t = trial(hooks=[{"event": "before_tool", "command": f"{PYTHON} {shlex.quote(str(EXAMPLES / 'policy_hook.py'))}"}])
    assert (EXAMPLES / "policy_hook.py").exists()
    t.run(
        call("write", path="uv.lock", content="x"),
        call("edit", path="migrations/1.sql", old_string="old", new_string="new"),
        call("write", path="migrations/2.sql", content="new"),
    )
    assert work.files() == {"migrations/1.sql": b"old", "migrations/2.sql": b"new"}
    assert "Add a new migration" in t.results[1].text


def test_the_changelog_plugin_reminds_logs_and_shows(trial, state, cli):
    state.put({"plugins/changelog.py": (EXAMPLES / "changelog_plugin.py").read_text()})
    t = trial()
    outcome = t.run(call("write", path="a", content="1"), "Made a.", call("log_change", line="Added a."))
    assert "Call log_change" in t.news(2)
    assert (outcome.answer, outcome.changed) == ("done", ("CHANGELOG.md", "a"))
    assert cli.run(task="/changelog").stdout.endswith(": Added a.\n")
