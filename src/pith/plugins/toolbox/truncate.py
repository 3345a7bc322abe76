from msgspec.structs import replace

from pith import CodingAgent, Plugin, Result
from pith.host.shell.output import shorten

PLUGIN = Plugin("truncate", "Shortens a long result, and saves the whole to a file.", stage="final")
MAX_DIFF = 100_000


def setup(agent: CodingAgent) -> None:
    @agent.on("truncate")
    def truncate(result: Result) -> Result:
        text = shorten(result.text, agent.output_limit, agent.workspace.folders.spill)
        return replace(result, text=text or "(no output)", diff=result.diff[:MAX_DIFF])
