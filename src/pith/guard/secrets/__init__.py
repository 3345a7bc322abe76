"""Keeps secrets from the model, the journal and commands, and keeps a mask from taking a secret's place on disk."""

from __future__ import annotations

import os
import re
from weakref import WeakValueDictionary

from msgspec.structs import replace

from pith.coding_agent import CodingAgent
from pith.core.events import Notice
from pith.core.hooks import Refusal
from pith.core.messages import Call, Result
from pith.core.tools import Action
from pith.guard.named_paths import named_paths
from pith.guard.secrets.masking import Masker
from pith.guard.secrets.shapes import MASK, is_ordinary
from pith.guard.secrets.sources import Sources
from pith.workspace.text import LARGEST_FILE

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


def setup(agent: CodingAgent) -> None:
    _withhold_provider_keys(agent)
    sources = _sources.get(id(agent.filter)) if agent.parent else None
    sources = sources or _attach(agent)
    searched = False

    @agent.on("turn_start")
    def look_again(_: object) -> None:
        nonlocal searched
        searched = False
        sources.watch(agent.workspace.root)
        sources.refresh()

    @agent.on("before_tool")
    def restore_masks(action: Action) -> Call | Refusal | None:
        nonlocal searched
        if not searched:  # here, so that it does not delay the first request
            searched = True
            sources.search(agent.workspace.root)
        sources.refresh()
        effects = action.effects
        for path in [*effects.reads, *named_paths(effects.command or "", agent.workspace)[:MOST_STUDIED]]:
            sources.study(path)
        if effects.command and (mask := re.search(MASK, effects.command)):
            advice = "Use the variable that holds it, such as $NAME, or change its file with edit."
            return Refusal(f"Not run: {mask[0]} is only a mask, and a command cannot use it. {advice}")
        return _restored(agent, sources, action) if effects.writes and not effects.command else None

    @agent.on("after_tool")
    def learn_what_the_call_wrote(*_: object) -> None:
        sources.refresh()

    @agent.on("truncate")  # the first seam that sees a result as the model will
    def explain_the_first_mask(result: Result) -> None:
        if "[secret:" in result.text and not agent.records("secrets.explained", bool):
            agent.record("secrets.explained", True)
            agent.note(EXPLANATION)
            agent.emit(Notice("secrets", "A secret in a tool's result was masked. The model does not see it."))


def _attach(agent: CodingAgent) -> Sources:
    masker = Masker(agent.workspace.folders.state / "mask-key")
    sources = _sources[id(agent.filter)] = Sources(masker, lambda text: agent.emit(Notice("secrets", text, "warning")))
    sources.learn_variables({*os.environ.items(), *agent.maker.variables.items()})
    for server in agent.settings.mcp_servers.values():
        sources.learn_variables([*server.env.items(), *server.headers.items()])
    if (key := agent.settings.api_key) and not is_ordinary(key):
        masker.learn(key)
    sources.watch(agent.workspace.root)

    def hold(text: str) -> int:
        sources.refresh()  # the running command may have just written a .env
        return masker.hold(text)

    agent.filter.add(masker.mask, hold)
    return sources


def _withhold_provider_keys(agent: CodingAgent) -> None:
    environment, key = agent.workspace.shell.environment, agent.settings.api_key
    for name, value in list(environment.items()):
        if re.fullmatch(PROVIDER_KEY, name) or (value == key and not is_ordinary(value)):
            if name not in agent.settings.pass_env:
                del environment[name]


def _restored(agent: CodingAgent, sources: Sources, action: Action) -> Call | Refusal | None:
    """The call with each mask's value in its place, if that is the file it came from."""
    call, paths = action.call, action.effects.writes
    texts = {key: value for key, value in call.arguments.items() if isinstance(value, str) and key != "path"}
    masks = [mask for value in texts.values() for mask in re.findall(MASK, value)]
    origins = [sources.study(path, LARGEST_FILE) if masks else sources.study(path) for path in paths]
    for mask in masks:
        if action.effects.network or not all(mask in known for known in origins):
            return Refusal(
                f"Nothing was changed: {mask} hides a secret that is not in {agent.workspace.show(paths[0])}, and works"
                " only in the file it came from. Refer to the variable or write a stand-in, and tell the user."
            )
    restored = {key: re.sub(MASK, lambda mask: origins[0][mask[0]], value) for key, value in texts.items()}
    return replace(call, arguments=call.arguments | restored) if masks else None
