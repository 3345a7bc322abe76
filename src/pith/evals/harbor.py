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
from pith.agent import sessions
from pith.core.context import Prefix
from pith.core.messages import Json, Reply, Result, Usage, UserMessage
from pith.models import providers

VARIABLES = {key for provider in providers.HOSTED for key in provider.key_variables} | providers.address_variables()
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
    capabilities = AgentCapabilities(atif=True, skills=True, mcp_servers=True, mcp_http_headers=True)
    place = "/installed-agent/pith"

    @staticmethod
    def name() -> str:
        return "pith"

    def version(self) -> str:
        return pith.__version__

    async def install(self, environment: Any) -> None:
        """Installs the same pith that runs this adapter, so that a fork is measured as it is."""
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
        variables = {name: value for name in VARIABLES if (value := self._get_env(name))}
        variables |= {f"PITH_{name}": value for name, value in self._get_env_prefixed("PITH_").items()}
        # The container is the sandbox, and its tasks reach all over it. Some are graded on a server left running.
        words = [f"{self.place}/venv/bin/python", "-Im", "pith", "--yes", "--no-sandbox", "--add-dir", "/"]
        words += ["--set", "features.undo=false", "--set", "keep_running=true", "--output", "json"]
        if self.mcp_servers:
            words += [
                "--set",
                f"mcp_servers={_toml({server.name: self._entry(server) for server in self.mcp_servers})}",
            ]
            variables |= self.mcp_header_env.env
        words += [*(["--model", self.model_name] if self.model_name else []), "-p", "--", instruction]
        # Exits 3 and 4 are the model's failure, which the task's own tests will find.
        command = f"{shlex.join(words)} </dev/null >{logs}/outcome.json 2>{logs}/progress.log"
        command += f" || {{ code=$?; tail -n 5 {logs}/progress.log; [ $code = 3 ] || [ $code = 4 ]; }}"
        if self.skills_dir:  # a task may name a folder that its image lacks
            source, target = shlex.quote(self.skills_dir), f"{logs}/pith/skills"
            command = f"[ ! -d {source} ] || {{ mkdir -p {target} && cp -RL {source}/. {target}; }}; {command}"
        await self.exec_as_agent(environment, command, env=variables | {"PITH_HOME": f"{logs}/pith"})

    def _entry(self, server: Any) -> Json:
        """Headers name variables, so that no credential is on the command line."""
        if server.transport == "stdio":
            return {"command": server.command, "args": server.args}
        headers = {name: f"${{{ref}}}" for name, ref in self.mcp_header_env.refs.get(server.name, {}).items()}
        return {"url": server.url, "type": server.transport, "headers": headers}

    def populate_context_post_run(self, context: Any) -> None:
        for journal in sorted(self.logs_dir.glob("pith/sessions/*/*.jsonl"))[-1:]:
            converted = trajectory(journal)
            (self.logs_dir / "trajectory.json").write_text(json.dumps(converted, indent=2))
            totals = converted["final_metrics"]
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_cache_tokens = totals["total_cached_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.cost_usd = totals.get("total_cost_usd")


def trajectory(journal: Path) -> Json:
    """A journal in Harbor's format, ATIF: all that happened, in order, abandoned attempts included."""
    steps: list[Json] = []
    step_of_call: dict[str, Json] = {}
    total = Usage(cost=0.0)
    for record in sessions.read(journal).records.values():
        match record.kind:
            case "prefix":
                steps.append({"source": "system", "message": record.read(Prefix).system})
            case "user" | "note":
                message = record.read(UserMessage)
                steps.append({"source": "user" if message.by_user else "system", "message": message.text})
            case "reply":
                steps.append(_agent_step(reply := record.read(Reply)))
                step_of_call |= {call.id: steps[-1] for call in reply.calls}
                total += reply.usage
            case "finished" if (result := record.read(Result)).call_id in step_of_call:
                observation = step_of_call[result.call_id].setdefault("observation", {"results": []})
                observation["results"].append({"source_call_id": result.call_id, "content": result.text})
            case "spent":
                total += record.read(Usage)
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": journal.stem,
        "agent": {"name": "pith", "version": pith.__version__},
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        "final_metrics": {f"total_{key}": value for key, value in _metrics(total).items()}
        | {"total_steps": len(steps)},
    }


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _agent_step(reply: Reply) -> Json:
    calls = [{"tool_call_id": c.id, "function_name": c.name, "arguments": c.arguments} for c in reply.calls]
    optional = {"model_name": reply.model, "reasoning_content": reply.reasoning, "tool_calls": calls}
    step = {"source": "agent", "message": reply.text, "metrics": _metrics(reply.usage)}
    return step | {key: value for key, value in optional.items() if value}


def _metrics(usage: Usage) -> Json:
    counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output, "cached_tokens": usage.cached}
    return counts | ({} if usage.cost is None else {"cost_usd": usage.cost})
