import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Outcome, Plugin, Request, Result, ToolError
from pith.events import Notice
from pith.host.files.lines import to_lf
from pith.host.files.text import NotText, read_text
from pith.host.folders import real
from pith.host.words import count, one_line, some
from pith.plugins.edit_checks.change_tracker import ChangeTracker
from pith.plugins.files.reading import missing
from pith.plugins.language_servers.positions import Position, listed, occurrences
from pith.plugins.language_servers.programs import ServerSettings, Unavailable
from pith.plugins.language_servers.servers import Check, LanguageServers

LOOKUP_SECONDS = 30
MOST_RESULTS = 100
PLUGIN = Plugin(
    "language_servers",
    "Reports the errors that an edit introduces, and adds the `symbol` tool, if a language server is installed.",
    stage="assist",
    uses=["consent", "files", "syntax_check"],
    after=["syntax_check"],
    settings=ServerSettings,
)


def setup(agent: CodingAgent) -> None:
    parent = agent.parent
    if parent and parent.workspace.root == agent.workspace.root and PLUGIN.name in parent.plugins:
        servers = agent.state(LanguageServers, lambda: parent.state(LanguageServers))
    else:
        servers = agent.state(LanguageServers, lambda: LanguageServers(agent))
        agent.on("session_end", order="first")(servers.close)
    if servers.programs:
        _report_new_errors(agent, servers)
        _add_tool(agent, servers)


def _report_new_errors(agent: CodingAgent, servers: LanguageServers) -> None:
    """What a server finds too late for the edit's result comes as a note."""
    tracker = ChangeTracker(agent)
    unreported: dict[Path, tuple[str, str, Check]] = {}  # each with its old and new text

    def finished() -> str:
        reports = []
        for path, (_, new, check) in list(unreported.items()):
            if check.done():
                del unreported[path]
                if not check.cancelled() and (problems := check.result()) and _text(path) == to_lf(new):
                    found = f"{count(len(problems), 'new error')} in {agent.workspace.relative(path)}"
                    agent.emit(Notice("language_servers", f"The language server found {found}."))
                    reports.append(f"The change was made. The language server reports {found}:\n{listed(problems)}")
        return "\n\n".join(reports)

    @agent.on("after_tool")
    async def check_changes(result: Result, call: Call) -> Result | None:
        checks = []
        for path, old, new in tracker.changed_by(call):
            old = unreported[path][0] if path in unreported else old
            if real(path) == path and (check := servers.check(path, old, new)):  # a command may have put a link there
                unreported[path] = old, new, check
                checks.append(check)
        await servers.wait(checks)
        return replace(result, text=f"{result.text}\n\n{report}") if checks and (report := finished()) else None

    @agent.on("before_request")
    def send_late_errors(_: Request) -> None:
        if agent.turn.running and (report := finished()):
            agent.note(report)

    @agent.on("before_stop")
    def send_back(outcome: Outcome) -> str | None:
        return finished() if outcome.status == "done" else None


def _add_tool(agent: CodingAgent, servers: LanguageServers) -> None:
    workspace = agent.workspace

    @agent.tool(effects=lambda path, **_: Effects(read_only=True, reads=(workspace.resolve(path),)))
    async def symbol(
        path: str, name: str, line: int | None = None, find: Literal["definition", "references"] = "definition"
    ) -> str:
        """Ask the language server where a name in a file is defined, or for all references to it.

        Args:
            line: where the name stands; by default its first use
        """
        if not (file := workspace.resolve(path)).exists():
            raise missing(workspace, file)
        text = _text(file)
        if not (name := name.strip()) or not (uses := occurrences(file, text, name)):
            raise ToolError(f"{name!r} is not in {path}. Give a source file that uses or defines it.")
        if not (at := next((use for use in uses if line in (None, use.line)), None)):
            raise ToolError(f"{name} is not on line {line}, but on {some([str(use.line) for use in uses], 10)}.")
        try:
            found = await asyncio.wait_for(servers.find(at, text, references=find == "references"), LOOKUP_SECONDS)
        except Unavailable as error:
            raise ToolError(f"{error} Use grep instead.") from None
        except TimeoutError:
            raise ToolError(f"The language server gave no answer in {LOOKUP_SECONDS} s. Use grep for now.") from None
        return _rows(agent, found) or f"The language server knows of no {find} for {name} on line {at.line}."


def _rows(agent: CodingAgent, found: list[Position]) -> str:
    """Hidden files are left out. One outside the workspace is only named, since reading it needs approval."""
    workspace = agent.workspace
    places = dict.fromkeys((real(one.path), one.line) for one in found if not workspace.hidden(one.path))
    shown = sorted(place for place in places if not (workspace.hidden(place[0]) or workspace.boundary.hides(place[0])))
    # Masked first, since a secret that is cut would not be recognised.
    lines_of = cache(lambda path: agent.filter(_text(path)).split("\n") if workspace.boundary.inside(path) else [])
    rows = []
    for path, line in shown[:MOST_RESULTS]:
        quoted = [one_line(row, 300) for row in lines_of(path)[line - 1 : line]]
        rows.append(":".join([workspace.show(path), str(line), *quoted]))
    return "\n".join(rows + ([f"[{len(shown) - MOST_RESULTS} more]"] if len(shown) > MOST_RESULTS else []))


def _text(path: Path) -> str:
    with suppress(OSError, NotText):
        return to_lf(read_text(path))
    return ""
