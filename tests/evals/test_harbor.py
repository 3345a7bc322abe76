import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

import pith
from pith.testing import call, together
from support import mcp_stand_in
from support.harness import Folder, need
from support.install_servers import PARTS
from support.server import Raw, document

PYTHON = PARTS / "harbor/bin/python"


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_adapter_installs_pith_runs_it_and_writes_a_valid_trajectory(work, server, tmp_path):
    need(PYTHON.exists(), "Harbor: run scripts/parts/evals")
    Folder(tmp_path / "my skills").put({"tidy/SKILL.md": "---\ndescription: Tidy up.\n---\nSweep first."})

    def receive(request):
        return document(mcp_stand_in.answer(request, "over http")) if "id" in (request or {}) else Raw([], 202, {})

    server.routes["/mcp"] = receive
    given = [call("skill", name="tidy"), call("mcp__on_stdio__read_text_file"), call("mcp__web__read_text_file")]
    server.steps = [together(call("bash", command="echo made > a"), call("read", path="a"), *given)]
    command = [PYTHON, Path(__file__).with_name("harbor_trial.py"), tmp_path, server.url]
    command += [f"{server.origin}/mcp", mcp_stand_in.__file__]
    # Harbor's environment is kept between runs, so the dependencies that it has on record for pith may be old.
    source = Path(pith.__file__).parents[1]
    needed = tomllib.loads((source.parent / "pyproject.toml").read_text())["project"]["dependencies"]
    metadata = "Name: pith-agent\n" + "".join(f"Requires-Dist: {line}\n" for line in needed)
    Folder(tmp_path / "metadata").put({"pith_agent-0.dist-info/METADATA": metadata})
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}/metadata:{source}", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    done = subprocess.run(command, cwd=work.path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert work.files() == {"a": b"made\n"}
    assert json.loads(done.stdout)["n_output_tokens"] == 20
    steps = json.loads((tmp_path / "logs/trajectory.json").read_text())["steps"]
    [acted] = [step for step in steps if "tool_calls" in step]
    assert acted["observation"]["results"][1]["content"] == "1\tmade"
    for words, result in zip(["Sweep first.", 'a "é"', "over http"], acted["observation"]["results"][2:], strict=True):
        assert words in result["content"]
    assert "Bearer made-up-token" in [headers["Authorization"] for headers in server.headers]
