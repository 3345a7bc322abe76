"""read, write and edit. They share what the model has seen of each file."""

from __future__ import annotations

from pith import CodingAgent, Effects, Output, Plugin
from pith.plugins.files import changing, reading
from pith.plugins.files.seen import Seen

PLUGIN = Plugin("files", "The `read`, `write` and `edit` tools.", stage="tools")
PLUGINS = ["named"]


def setup(agent: CodingAgent) -> None:
    seen, resolve = Seen(agent), agent.workspace.resolve

    def reads(path: str, **_: object) -> Effects:
        return Effects(read_only=True, reads=(resolve(path),))

    def writes(path: str, **_: object) -> Effects:
        return Effects(writes=(resolve(path),))

    def plan_write(path: str, content: str) -> changing.Plan:
        return changing.plan_write(agent, seen, resolve(path), content)

    def plan_edit(path: str, old_string: str, new_string: str, replace_all: bool) -> changing.Plan:
        return changing.plan_edit(agent, seen, resolve(path), old_string, new_string, replace_all)

    # All three are async and never wait, so that an interrupt cannot land between a check and its write.

    @agent.tool(effects=reads)
    async def read(path: str, offset: int = 1, limit: int = 2000) -> Output:
        """Read a file as numbered lines, or list a folder.

        Args:
            offset: first line
            limit: most lines
        """
        return reading.read(agent, seen, resolve(path), offset, limit)

    @agent.tool(effects=writes, preview=lambda **arguments: plan_write(**arguments).diff)
    async def write(path: str, content: str) -> Output:
        """Create a file, or replace all of one that you have read. To change a part, use edit."""
        return changing.carry_out(agent, seen, plan_write(path, content))

    @agent.tool(effects=writes, preview=lambda **arguments: plan_edit(**arguments).diff)
    async def edit(path: str, old_string: str, new_string: str, replace_all: bool = False) -> Output:
        """Replace text in a file.

        Args:
            old_string: copied exactly, without line numbers, and long enough to be unique
        """
        return changing.carry_out(agent, seen, plan_edit(path, old_string, new_string, replace_all))
