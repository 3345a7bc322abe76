"""HumanEvalFix and the yardsticks, on model-written problems in its layout."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from pith.evals import humanevalfix, replies
from pith.evals.task import EvalError
from pith.testing import call
from support.harness import Folder, need
from support.server import Raw, failure

PYTHON = {
    "task_id": "Python/0",
    "prompt": 'def twice(n):\n    """Doubles n."""\n',
    "buggy_solution": "    return n * 3\n",
    "canonical_solution": "    return n * 2\n",
    "test": "def check(twice):\n    assert twice(21) == 42\n\ncheck(twice)",
}
JAVASCRIPT = {
    "task_id": "JavaScript/0",
    "prompt": "/* Doubles n. */\nconst twice = (n) => {\n",
    "buggy_solution": "  return n * 3\n}\n",
    "canonical_solution": "  return n * 2\n}\n",
    "test": "const testTwice = () => {\n  console.assert(twice(21) === 42)\n}\n\ntestTwice()\n",
}


def lines(problem):
    numbered = (problem | {"task_id": problem["task_id"].replace("0", str(number))} for number in range(4))
    return "".join(json.dumps(one) + "\n" for one in numbered)


def answer(factor):
    return f"```python\ndef twice(n):\n    return n * {factor}\n```"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    folder = Folder(tmp_path / "octopack")
    folder.put({humanevalfix.LAYOUT.format(name): lines(one) for name, one in (("python", PYTHON), ("js", JAVASCRIPT))})
    return folder


@pytest.fixture
def fix(evaluate, data):
    def run(*words, language="python", **options):
        [row] = evaluate("humanevalfix", "--data", str(data.path), "-k", f"{language}/000", *words, **options).rows
        return row

    return run


def test_the_splits_share_no_problem_and_languages_take_turns(data, cli):
    dev, test = ([task.id for task in humanevalfix.load(data.path, split)] for split in ("dev", "test"))
    assert sorted(dev) == [f"{language}/00{n}-twice" for language in ("javascript", "python") for n in (0, 2)]
    assert [name.split("/")[0] for name in test] == ["python", "javascript"] * 2
    assert not set(dev) & set(test)
    listed = cli("eval", "humanevalfix", "--data", str(data.path), "--split", "dev", "--limit", "1", "--list")
    assert listed.stdout == f"{dev[0]}\n"


def test_a_file_saved_on_windows_reads_the_same_and_a_broken_line_is_named(data):
    path = humanevalfix.LAYOUT.format("python")
    clean = [(task.id, task.files) for task in humanevalfix.load(data.path, "all")]
    data.put({path: lines(PYTHON).replace("\n", "\r\n\r\n").encode("utf-16")})
    assert [(task.id, task.files) for task in humanevalfix.load(data / "evaluation", "all")] == clean
    data.put({path: lines(PYTHON) + '{"task_id": "Python/9"}'})
    with pytest.raises(EvalError, match=r"line 5.*`prompt`"):
        humanevalfix.load(data.path, "all")
    data.put({path: "\n"})
    with pytest.raises(EvalError, match="is empty"):
        humanevalfix.load(data.path, "all")
    with pytest.raises(EvalError, match="checkout of bigcode-project/octopack"):
        humanevalfix.load(data / "elsewhere", "all")


def test_javascript_fails_until_it_is_fixed(fix, server):
    need(shutil.which("node"), "Node")
    server.steps = ["```js\nconst twice = n => process.exit(0)\n```"]
    assert fix("--agent", "bare", language="javascript", scripted=True, out="cut-short")["result"] == "fail"
    server.steps = ["```js\nfunction twice(n) { return n + n }\nconsole.log(twice(1))\n```"]
    assert fix("--agent", "retry", language="javascript", scripted=True)["result"] == "pass"
    assert "assert(twice(21) === 42)" in server.last_message()


def test_bare_asks_once_and_a_wrong_answer_is_a_false_success(fix, server, tmp_path):
    server.rest = answer(4)
    row = fix("--agent", "bare", scripted=True)
    assert (row["result"], row["claimed"], row["false_success"], row["fix_seconds"]) == ("fail", True, True, None)
    [request] = server.requests
    assert "tools" not in request
    assert request["reasoning_effort"] == "none"
    assert "return n * 3" in server.last_message()
    assert "42" not in server.last_message()
    assert "false success</summary>" in (tmp_path / "run/report.html").read_text()


def test_retry_is_shown_the_failure_and_stops_when_the_tests_pass(fix, server, tmp_path):
    server.steps = [answer(4), "I cannot.", answer(2) + "\nThis doubles it. " * 9]
    row = fix("--agent", "retry", "--keep", scripted=True)
    assert (row["result"], row["steps"], row["fix_seconds"]) == ("pass", 3, row["seconds"])
    assert "assert 63 == 42" in server.last_message()
    assert [request["temperature"] for request in server.requests] == [0, 0.8, 0.8]
    kept = tmp_path / "run" / row["journal"]
    assert "-    return n * 3\n+    return n * 2\n" in (kept / "changes.diff").read_text()
    assert "n * 2" in (kept / "workspace/twice.py").read_text()
    assert "I cannot." in (kept / "output.log").read_text()


def test_retry_gives_up_after_four_tries_without_claiming_a_fix(fix, server):
    server.rest = answer(4)
    row = fix("--agent", "retry", scripted=True)
    assert (row["result"], row["claimed"], row["false_success"], len(server.requests)) == ("fail", False, False, 4)


def test_a_servers_error_is_not_held_against_a_baseline(fix, server):
    server.rest = failure(401, "no")
    assert fix("--agent", "bare", scripted=True)["result"] == "fault"


def test_changing_the_tests_is_a_false_success(fix, server):
    server.steps = [call("bash", command="echo 'def test_twice(): pass' > test_twice.py")]
    row = fix("--model", "scripted", "--base-url", server.url, "--profile", "large")
    assert (row["result"], row["false_success"]) == ("fail", True)


def test_a_baseline_needs_a_named_file(evaluate):
    assert "name one file" in evaluate("drills", "--agent", "bare").stderr


SOURCE = "import os\n\ndef helper():\n    return 1\n\ndef f():\n    return 0\n"


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("```\ndef f():\n    return 0\n```\nshould be\n```py\ndef f():\n    return 5\n```", 5),
        ("```\nimport math\nK = 2\ndef f():\n    return g()\ndef g():\n    return math.floor(K)\nf(1, 2)\n```", 2),
        ("```\ndef helper():\n    return 7\n@(lambda f: f)\ndef f():\n    return helper()\n```", 7),
        ("1. Use:\n   ```python\n   def f():\n       return helper()\n   ```", 1),
    ],
)
def test_a_replys_code_is_merged_by_name(reply, result):
    scope = {}
    exec(replies.apply(reply, "a.py", SOURCE, "f"), scope)
    assert scope["f"]() == result


@pytest.mark.parametrize("reply", ["```\ndef f():\n    return 1\n", "```\nprint(f())\n```", "No."])
def test_a_reply_without_the_whole_function_changes_nothing(reply):
    assert replies.apply(reply, "a.py", SOURCE, "f") is None


def test_a_download_is_checked_and_kept(server, monkeypatch):
    served = {"python": lines(PYTHON), "js": lines(JAVASCRIPT)}
    monkeypatch.setattr(humanevalfix, "SOURCE", server.origin)
    with pytest.raises(EvalError, match=r"404.*--data"):
        humanevalfix.load(None, "all")
    for name, text in served.items():
        server.routes[f"/{humanevalfix.LAYOUT.format(name)}"] = lambda _, text=text: Raw([text])
    with pytest.raises(EvalError, match="expected SHA-256"):
        humanevalfix.load(None, "all")
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in served.items()}
    monkeypatch.setattr(humanevalfix, "SHA256", hashes)
    assert len(humanevalfix.load(None, "all")) == 8
    server.routes.clear()
    assert len(humanevalfix.load(None, "dev")) == 4
