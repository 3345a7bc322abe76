"""aider and pi, set up to use the server that pith is measured on."""

import json
import shlex
from pathlib import Path

from pith.agent import config
from pith.core.messages import Json
from pith.core.model import ModelInfo
from pith.evals.solvers import Command
from pith.models.http import normalize_url
from pith.models.providers import PROVIDERS

INSTALL = {"aider": "pipx install aider-chat", "pi": "npm install -g @mariozechner/pi-coding-agent"}


class OtherAgent(Command):
    async def command_line(self, prompt: str, home: Path) -> str:
        settings = config.resolve(self.workspace.job.settings)
        if not settings.base_url:  # then it is a command like any other
            return await super().command_line(prompt, home)
        model = await self.connect(self.workspace.job.settings)
        provider = PROVIDERS.get(model.info.server)
        thinking = provider.think(settings.think or "off") if provider else {}
        line = self.set_up(prompt, home, normalize_url(settings.base_url), model.info, thinking)
        return f"export OPENAI_API_KEY={shlex.quote(settings.api_key or 'none')}; {line}"

    def set_up(self, prompt: str, home: Path, url: str, model: ModelInfo, thinking: Json) -> str:
        """Writes the agent's settings and gives its command. `thinking` holds the request fields that set the level."""
        raise NotImplementedError


class Aider(OtherAgent):
    """With its repository map, the tests' output to start from, and its own test loop."""

    def set_up(self, prompt: str, home: Path, url: str, model: ModelInfo, thinking: Json) -> str:
        task, name = self.workspace.job.task, f"openai/{model.name}"
        # With these facts given, aider does not look the model up on the web.
        facts = {"max_input_tokens": model.window, "litellm_provider": "openai", "mode": "chat"}
        (home / ".aider.model.metadata.json").write_text(json.dumps({name: facts}))
        tuning = {"name": name, "use_repo_map": True, "extra_params": {"extra_body": thinking}}
        (home / ".aider.model.settings.yml").write_text(json.dumps([tuning]))
        words = ["aider", f"--model={name}", f"--openai-api-base={url}", f"--message={prompt}", "--yes-always"]
        words += [f"--{kind}-history-file={home / kind}" for kind in ("chat", "input")]
        off = "analytics check-update show-release-notes show-model-warnings detect-urls auto-commits gitignore pretty"
        words += [*(f"--no-{option}" for option in off.split()), "--disable-playwright"]
        if task.test_command:
            (home / "first").write_text("/test\n")
            words += ["--auto-test", f"--test-cmd={task.test_command}", f"--load={home / 'first'}"]
        if task.source_file:
            words.append(f"--file={task.source_file}")
        return (
            "export LITELLM_LOCAL_MODEL_COST_MAP=True; [ -d .git ] || { git init -q && git add -A &&"
            f" git -c user.name=eval -c user.email=eval@example.invalid commit -qm start; }}; {shlex.join(words)}"
        )


class Pi(OtherAgent):
    def set_up(self, prompt: str, home: Path, url: str, model: ModelInfo, thinking: Json) -> str:
        template = thinking.get("chat_template_kwargs", {})
        entry = {"id": model.name, "contextWindow": model.window, "reasoning": bool(template)}
        compat = {"supportsDeveloperRole": False, "thinkingFormat": "qwen-chat-template"}
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "OPENAI_API_KEY", "compat": compat}
        (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"eval": provider | {"models": [entry]}}}))
        # pi reserves 16,384 tokens by default, so in a window no larger it would summarise after every reply.
        compaction = {"reserveTokens": min(16384, model.window // 4), "keepRecentTokens": min(20000, model.window // 4)}
        (home / ".pi/agent/settings.json").write_text(json.dumps({"compaction": compaction}))
        level = "medium" if template.get("enable_thinking") else "off"
        words = ["pi", "--offline", "--provider", "eval", "--model", model.name, "--thinking", level]
        words += ["--session-dir", str(home / "sessions"), "-p"]
        # On standard input, since pi would take a task that starts with - or @ for an option or a file.
        return f"export PI_TELEMETRY=0; printf %s {shlex.quote(prompt)} | {shlex.join(words)}"
