"""read, write and edit. They share what the model has seen of each file."""

from pith import CodingAgent, Effects, Output, Plugin
from pith.plugins.files import reading, writing
from pith.plugins.files.reading import FileSettings, ReadHistory

PLUGIN = Plugin("files", "The `read`, `write` and `edit` tools.", stage="tools", settings=FileSettings)
PLUGINS = ["named", "notebooks", reading.PDFS]


def setup(agent: CodingAgent) -> None:
    resolve = agent.workspace.resolve
    agent.on("branch")(agent.state(ReadHistory, lambda: ReadHistory(agent)).reload)

    def reads(path: str, **_: object) -> Effects:
        return Effects(read_only=True, reads=(resolve(path),))

    def writes(path: str, **_: object) -> Effects:
        return Effects(writes=(resolve(path),))

    def plan_write(path: str, content: str) -> writing.PlannedWrite:
        return writing.plan_write(agent, resolve(path), content)

    def plan_edit(path: str, old_string: str, new_string: str, replace_all: bool) -> writing.PlannedWrite:
        return writing.plan_edit(agent, resolve(path), old_string, new_string, replace_all)

    # write and edit are async and never wait, so that an interrupt cannot land between a check and its write.

    @agent.tool(effects=reads)
    async def read(path: str, offset: int = 1, limit: int = 2000) -> Output:
        """Read a file as numbered lines, a PDF by pages, or list a folder.

        Args:
            offset: first line
            limit: most lines
        """
        return await reading.read(agent, resolve(path), offset, limit)

    @agent.tool(effects=writes, preview=lambda **arguments: plan_write(**arguments).diff)
    async def write(path: str, content: str) -> Output:
        """Create a file, or replace all of one that you have read. To change a part, use edit."""
        return writing.save(agent, plan_write(path, content))

    @agent.tool(effects=writes, preview=lambda **arguments: plan_edit(**arguments).diff)
    async def edit(path: str, old_string: str, new_string: str, replace_all: bool = False) -> Output:
        """Replace text in a file.

        Args:
            old_string: copied exactly, without line numbers, and long enough to be unique
        """
        return writing.save(agent, plan_edit(path, old_string, new_string, replace_all))
