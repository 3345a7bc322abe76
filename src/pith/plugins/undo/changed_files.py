import asyncio
import os
from itertools import islice

from pith import Action, CodingAgent, Plugin, Result
from pith.host.workspace import Workspace

MOST_FILES = 200_000
PLUGIN = Plugin("changed_files", "Lists the files that commands changed, when `undo` is off.", stage="guards")


def setup(agent: CodingAgent) -> None:
    before: dict[str, set[tuple[bytes, object]]] = {}

    @agent.on("checkpoint")
    async def before_call(action: Action) -> None:
        effects = action.effects
        if "undo" not in agent.plugins and not effects.read_only and (effects.command or not effects.writes):
            before.setdefault(action.call.id, await asyncio.to_thread(_stamps, agent.workspace))

    @agent.on("truncate")
    def after_call(result: Result) -> None:
        if (old := before.pop(result.call_id, None)) is not None:
            agent.turn.changed.update(os.fsdecode(path) for path, _ in old ^ _stamps(agent.workspace))


def _stamps(workspace: Workspace) -> set[tuple[bytes, object]]:
    from pith.plugins.undo.checkpoints.walker import Walker

    folders = Walker(workspace.root, workspace.folders).walk({}, kept=lambda _: False)
    files = ((f.path + name, stamp) for f in folders for name, stamp in zip(f.files, f.stamps, strict=True))
    return set(islice(files, MOST_FILES))
