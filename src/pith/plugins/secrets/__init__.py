"""Keeps secrets from the model, the journal and commands, and keeps a mask from taking a secret's place on disk."""

from __future__ import annotations

import os
import re
from weakref import WeakValueDictionary

from pith import Action, Call, CodingAgent, Plugin, Refusal, Result
from pith.events import Notice
from pith.host.shell.named_paths import named_paths
from pith.plugins.mcp.settings import McpSettings
from pith.plugins.secrets import restoring
from pith.plugins.secrets.masking import Masker
from pith.plugins.secrets.sources import Sources
from pith.plugins.secrets.values import is_ordinary

PROVIDERS = (
    "PITH|OPENAI|AZURE|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE|DEEPSEEK|MOONSHOT|KIMI|MISTRAL|OPENROUTER|GROQ|XAI"
    "|TOGETHER|TOGETHERAI|FIREWORKS|FIREWORKS_AI|CEREBRAS|COHERE|PERPLEXITY|DASHSCOPE|ZAI|OLLAMA|LITELLM|BRAVE|TAVILY"
)
PROVIDER_KEY = rf"(?:{PROVIDERS})_(?:API_KEY|AUTH_TOKEN|ADMIN_KEY)|AWS_BEARER_TOKEN_BEDROCK"
MOST_STUDIED = 20  # of the files that one command names
EXPLANATION = (
    "Text like [secret:...] stands for a hidden value. Leave it as it is when you edit or rewrite the file that it is"
    " in, and the value is kept. It works nowhere else."
)
_sources: WeakValueDictionary[int, Sources] = WeakValueDictionary()  # by filter, which sub-agents share


PLUGIN = Plugin(
    "secrets", "Masks secrets before the model, the journal or a file of output sees them.", stage="start", uses=["mcp"]
)


def setup(agent: CodingAgent) -> None:
    _withhold_provider_keys(agent)
    sources = _sources.get(id(agent.filter)) if agent.parent else None
    sources = sources or _attach(agent)
    sources.cover(agent.workspace)
    sources.search()  # now, since the warm start and the input history come before the first turn

    @agent.on("session_start")
    @agent.on("turn_start")
    def look_again(*_: object) -> None:
        sources.cover(agent.workspace)  # the added folders are known only by now
        sources.search()

    @agent.on("before_tool")
    def restore_masks(action: Action) -> Call | Refusal | None:
        sources.refresh(agent.workspace.root)
        effects = action.effects
        for path in [*effects.reads, *named_paths(effects.command or "", agent.workspace)[:MOST_STUDIED]]:
            sources.study(path)
        return restoring.restore(agent.workspace, sources, action)

    @agent.on("after_tool")
    def learn_what_the_call_wrote(result: Result, call: Call) -> None:
        if result.diff or "command" in call.arguments:
            sources.search()
        else:
            sources.refresh(agent.workspace.root)

    @agent.on("truncate")  # the first seam that sees a result as the model will
    def explain_the_first_mask(result: Result) -> None:
        if "[secret:" in result.text and not agent.records("secrets.explained", bool):
            agent.record("secrets.explained", True)
            agent.note(EXPLANATION)
            agent.emit(Notice("secrets", "A secret in a tool's result was masked. The model does not see it."))


def _attach(agent: CodingAgent) -> Sources:
    masker = Masker(agent.workspace.folders.state / "mask-key")
    sources = Sources(masker, agent.workspace, lambda text: agent.emit(Notice("secrets", text, "warning")))
    _sources[id(agent.filter)] = sources
    sources.learn_variables({*os.environ.items(), *agent.variables.items()})
    for server in agent.settings_of(McpSettings).mcp_servers.values():
        sources.learn_variables([*server.env.items(), *server.headers.items()])
    if (key := agent.settings.api_key) and not is_ordinary(key):
        masker.learn(key)

    def hold(text: str) -> int:
        sources.refresh(agent.workspace.root)  # the running command may have just written a .env
        return masker.hold(text)

    agent.filter.add(masker.mask, hold)
    return sources


def _withhold_provider_keys(agent: CodingAgent) -> None:
    environment, key = agent.workspace.shell.environment, agent.settings.api_key
    for name, value in list(environment.items()):
        if re.fullmatch(PROVIDER_KEY, name) or (value == key and not is_ordinary(value)):
            if name not in agent.settings.pass_env:
                del environment[name]
