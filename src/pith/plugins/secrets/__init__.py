import json
import os
import re

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Plugin, Refusal, Result, Section
from pith.events import Notice
from pith.host import credentials
from pith.host.files.text import LARGEST_FILE
from pith.host.shell.named_paths import named_paths
from pith.host.workspace import Workspace
from pith.plugins.mcp.settings import McpSettings
from pith.plugins.secrets.masking import Masker
from pith.plugins.secrets.patterns import MASK
from pith.plugins.secrets.sources import Sources
from pith.plugins.secrets.values import is_ordinary

# Beside `agent.providers`: those that LiteLLM or a search engine may use.
OTHER_SERVICES = (
    "PITH|AZURE|AZURE_OPENAI|GROQ|XAI|TOGETHER|TOGETHERAI|FIREWORKS|FIREWORKS_AI|CEREBRAS|COHERE|PERPLEXITY"
    "|DASHSCOPE|ZAI|OLLAMA|LITELLM|BRAVE|TAVILY"
)
MOST_SCANNED = 20  # of the files that one command names
EXPLANATION = (
    "Text like [secret:...] stands for a hidden value. Leave it as it is when you edit or rewrite the file that it is"
    " in, and the value is kept. It works nowhere else."
)
_ALTERED = r"(?i)secret(?:%3A|\W{1,4})([0-9a-f]{8})"  # without its brackets, escaped for sed, or URL-encoded


class SecretSettings(Section):
    pass_env: list[str] = []
    """Provider keys that commands may see, by the variable's name."""


PLUGIN = Plugin(
    "secrets",
    "Masks secrets before the model, the journal or a file of output sees them.",
    stage="start",
    uses=["mcp"],
    settings=SecretSettings,
)


def setup(agent: CodingAgent) -> None:
    _withhold_provider_keys(agent)
    sources = agent.top.state(Sources, lambda: _attach(agent))  # sub-agents share the filter too
    sources.add_workspace(agent.workspace)
    sources.search()  # now, since the warm start and the input history come before the first turn

    @agent.on("session_start")
    @agent.on("turn_start")
    def search_again(*_: object) -> None:
        sources.add_workspace(agent.workspace)  # the added folders are known only by now
        sources.search()

    @agent.on("before_tool")
    def restore_masks(action: Action) -> Call | Refusal | None:
        sources.refresh(agent.workspace.root)
        effects = action.effects
        for path in [*effects.reads, *named_paths(effects.command or "", agent.workspace.shell.cwd)[:MOST_SCANNED]]:
            sources.scan(path)
        return _restore(agent.workspace, sources, action)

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
    sources.learn_variables({*os.environ.items(), *agent.variables.items()})
    for server in agent.settings_of(McpSettings).mcp_servers.values():
        sources.learn_variables([*server.env.items(), *server.headers.items()])
    saved = credentials.read(agent.workspace.folders).keys.values()
    for key in (agent.settings.api_key, *saved, *map(agent.variables.get, _key_variables(agent))):
        if key and not is_ordinary(key):
            masker.learn(key)

    def hold(text: str) -> int:
        sources.refresh(agent.workspace.root)  # the running command may have just written a .env
        return masker.hold(text)

    agent.filter.add(masker.mask, hold)
    return sources


def _key_variables(agent: CodingAgent) -> list[str]:
    return [name for provider in agent.providers for name in provider.key_variables]


def _withhold_provider_keys(agent: CodingAgent) -> None:
    shell, key = agent.workspace.shell, agent.settings.api_key
    names = _key_variables(agent)
    services = "|".join([OTHER_SERVICES, *(re.escape(name.removesuffix("_API_KEY")) for name in names)])
    pattern = rf"(?:{services})_(?:API_KEY|AUTH_TOKEN|ADMIN_KEY)|AWS_BEARER_TOKEN_BEDROCK"
    for name, value in shell.environment.items():
        if name in names or re.fullmatch(pattern, name) or (value == key and not is_ordinary(value)):
            if name not in agent.settings_of(SecretSettings).pass_env:
                shell.set_variables({name: None})


def _restore(workspace: Workspace, sources: Sources, action: Action) -> Call | Refusal | None:
    """A mask in a call becomes its secret again in the file that it came from. Anywhere else, the call is refused."""
    call, effects = action.call, action.effects
    if effects.read_only and not effects.command and not effects.network:
        return None
    paths = () if effects.command or effects.network else effects.writes
    texts = {key: value for key, value in call.arguments.items() if paths and isinstance(value, str) and key != "path"}
    rest = [[value for key, value in call.arguments.items() if key not in texts], effects.command, *map(str, paths)]
    if mask := _first_mask(sources, json.dumps(rest)):
        advice = "Use the variable that holds it, such as $NAME, or change its file with edit."
        return Refusal(f"Not run: {mask} is only a mask, and works in no command, path or argument. {advice}")

    content = "\n".join(texts.values())
    masks = re.findall(MASK, content)
    origins = [sources.scan(path, LARGEST_FILE) if masks else sources.scan(path) for path in paths]
    if altered := _first_mask(sources, re.sub(MASK, " ", content)):
        return Refusal(f"Nothing was changed: {altered} is an altered mask. Copy it exactly, with its brackets.")
    for mask in masks:
        if not all(mask in known for known in origins):
            return Refusal(
                f"Nothing was changed: {mask} hides a secret that is not in {workspace.relative(paths[0])}, and works"
                " only in the file it came from. Refer to the variable or write a placeholder, and tell the user."
            )
    restored = {key: re.sub(MASK, lambda mask: origins[0][mask[0]], value) for key, value in texts.items()}
    return replace(call, arguments=call.arguments | restored) if masks else None


def _first_mask(sources: Sources, text: str) -> str | None:
    if whole := re.search(MASK, text):
        return whole[0]
    return next((match[0] for match in re.finditer(_ALTERED, text) if match[1].lower() in sources.masker.issued), None)
