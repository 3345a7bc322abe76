"""pith as an installed agent of Harbor, which runs Terminal-Bench: `-a pith.evals.harbor:Pith`."""

from __future__ import annotations

import json
import shlex
import shutil
import tempfile
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent

import pith
from pith.evals.atif import trajectory
from pith.models import providers

KEYS = [key for provider in providers.HOSTED for key in provider.keys]
# A task's image may have any Python or none, so uv finds or fetches one that suits.
INSTALL = """\
set -e
cd {place}
export UV_PYTHON_INSTALL_DIR="$PWD/python" PATH="$PWD/uv:$PWD/uv/bin:$PATH"
command -v uv || python3 -m pip install -q --target uv uv ||
  curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$PWD/uv" sh
uv venv -q --python '>=3.11' venv
uv pip install -q --python venv -r requirements.txt
mv pith "$(venv/bin/python -c 'import site; print(site.getsitepackages()[0])')"
chmod -R a+rX .
"""


class Pith(BaseInstalledAgent):  # type: ignore[misc]
    capabilities = AgentCapabilities(atif=True)
    place = "/installed-agent/pith"

    @staticmethod
    def name() -> str:
        return "pith"

    def version(self) -> str:
        return pith.__version__

    async def install(self, environment: Any) -> None:
        """Installs the very pith that runs this adapter, so that a fork is measured as it is."""
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        with tempfile.TemporaryDirectory() as folder:
            left_out = shutil.ignore_patterns("__pycache__", "evals")
            shutil.copytree(Path(pith.__file__).parent, Path(folder, "pith"), ignore=left_out)
            needed = [line for line in requires("pith-agent") or [] if "extra ==" not in line]
            Path(folder, "requirements.txt").write_text("\n".join(needed))
            await self.exec_as_root(environment, f"mkdir -p {self.place}")
            await environment.upload_dir(folder, self.place)
        await self.exec_as_root(environment, INSTALL.format(place=self.place))

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        logs = self.environment_logs_dir
        variables = {name: value for name in (*KEYS, "OPENAI_BASE_URL") if (value := self._get_env(name))}
        variables |= {f"PITH_{name}": value for name, value in self._get_env_prefixed("PITH_").items()}
        # The container is the sandbox, and its tasks reach all over it. Some are graded on a server left running.
        words = [f"{self.place}/venv/bin/python", "-Im", "pith", "--yes", "--no-sandbox", "--add-dir", "/"]
        words += ["--set", "features.undo=false", "--set", "keep_running=true", "--output", "json"]
        words += [*(["--model", self.model_name] if self.model_name else []), "-p", "--", instruction]
        # Exits 3 and 4 are the model's failure, which the task's own tests will find.
        command = f"{shlex.join(words)} </dev/null >{logs}/outcome.json 2>{logs}/progress.log"
        command += f" || {{ code=$?; tail -n 5 {logs}/progress.log; [ $code = 3 ] || [ $code = 4 ]; }}"
        await self.exec_as_agent(environment, command, env=variables | {"PITH_HOME": f"{logs}/pith"})

    def populate_context_post_run(self, context: Any) -> None:
        for journal in sorted(self.logs_dir.glob("pith/sessions/*/*.jsonl"))[-1:]:
            converted = trajectory(journal)
            (self.logs_dir / "trajectory.json").write_text(json.dumps(converted, indent=2))
            totals = converted["final_metrics"]
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_cache_tokens = totals["total_cached_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.cost_usd = totals.get("total_cost_usd")
