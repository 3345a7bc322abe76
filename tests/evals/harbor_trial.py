"""Run by test_harbor.py in Harbor's environment: Harbor's own classes, with a folder for a container."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path, PurePosixPath

from harbor.agents.factory import AgentFactory
from harbor.environments.base import ExecResult
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import MCPServerConfig
from harbor.utils.trajectory_validator import TrajectoryValidator


class FolderEnvironment:
    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        self.variables = env
        done = subprocess.run(["bash", "-c", command], env=os.environ | (env or {}), capture_output=True, text=True)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, target_dir, dirs_exist_ok=True)


async def main(scratch, url, mcp_url, stand_in):
    (logs := scratch / "logs").mkdir()
    servers = [
        MCPServerConfig(name="on.stdio", transport="stdio", command=sys.executable, args=[stand_in, 'a "é"']),
        MCPServerConfig(name="web", transport="streamable-http", url=mcp_url, headers={"Authorization": "Bearer ${T}"}),
    ]
    agent = AgentFactory.create_agent_from_import_path(
        "pith.evals.harbor:Pith",
        logs_dir=logs,
        model_name="scripted",
        extra_env={"PITH_BASE_URL": url, "T": "made-up-token", "AZURE_OPENAI_ENDPOINT": url},
        mcp_servers=servers,
        skills_dir=str(scratch / "my skills"),
    )
    assert agent.capabilities.skills and agent.capabilities.mcp_servers and agent.capabilities.mcp_http_headers
    agent.place, agent.environment_logs_dir = str(scratch / "installed"), PurePosixPath(logs)
    context, environment = AgentContext(), FolderEnvironment()
    await agent.install(environment)
    await agent.run("- Make 'a'.", environment, context)
    assert environment.variables["AZURE_OPENAI_ENDPOINT"] == url
    agent.populate_context_post_run(context)
    validator = TrajectoryValidator()
    assert validator.validate(logs / "trajectory.json"), validator.get_errors()
    print(context.model_dump_json())


asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
