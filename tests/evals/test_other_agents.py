"""The real aider and pi, against a scripted server."""

import json
import os
import sys
from pathlib import Path

import pytest

from pith.evals import humanevalfix
from pith.testing import call
from support import lookalikes
from support.harness import Folder, need
from support.install_servers import PARTS

PEERS = PARTS / "peer-agents/bin"
PROBLEM = {
    "task_id": "Python/0",
    "prompt": "def twice(n):\n",
    "buggy_solution": "    return n * 3\n",
    "canonical_solution": "    return n * 2\n",
    "test": "def check(twice):\n    assert twice(21) == 42\n\ncheck(twice)",
}


@pytest.fixture
def run(evaluate, server, tmp_path, monkeypatch):
    def run(agent):
        need((PEERS / agent).exists(), f"{agent}: run scripts/parts/peer-agents")
        monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), str(PEERS), os.environ["PATH"]]))
        data = Folder(tmp_path / "octopack")
        data.put({humanevalfix.LAYOUT.format("python"): json.dumps(PROBLEM)})
        lookalikes.llama_cpp(server, window=16_384)
        [row] = evaluate("humanevalfix", "--data", str(data.path), "--agent", agent, "--base-url", server.url).rows
        assert (row["result"], row["claimed"]) == ("pass", True), row["detail"]
        assert {(r["model"], r["chat_template_kwargs"]["enable_thinking"]) for r in server.requests} == {
            ("qwen.gguf", False)
        }
        return tmp_path / "run" / row["journal"]

    return run


@pytest.mark.full
def test_aider_starts_from_the_failure_and_runs_its_own_test_loop(run, server):
    server.steps = [f"twice.py\n```\ndef twice(n):\n    return n * {factor}\n```\n" for factor in (10, 2)]
    journal = run("aider")
    first, second = map(str, server.requests)
    assert "return n * 3" in first
    assert "assert 63 == 42" in first
    assert "assert 210 == 42" in second
    assert "Applied edit" in (journal / "output.log").read_text()


@pytest.mark.full
def test_pi_gets_the_task_and_keeps_its_session(run, server):
    server.steps = [call("bash", command="echo 'twice = lambda n: n + n' > twice.py; pytest -q")]
    journal = run("pi")
    assert "bug in twice" in str(server.last_message(0))
    assert "1 passed" in server.last_message()
    [session] = journal.glob("*.jsonl")
    assert "1 passed" in session.read_text()
    assert len(server.requests) == 2  # and none for a summary


def test_a_missing_agent_is_named_before_the_run(evaluate, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert "pipx install aider-chat" in evaluate("drills", "--agent", "aider", scripted=True).stderr
