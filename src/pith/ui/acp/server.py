"""The connection to the editor, and the requests that it makes."""

import argparse
import asyncio
import os
import signal
import stat
import sys
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, run_agent, schema, stdio_streams

from pith import CommandError, JournalError, Json, ModelError, SettingsError, __version__, create_agent
from pith.ui import cli
from pith.ui.acp import content
from pith.ui.acp.content import BAD_REQUEST
from pith.ui.acp.session import FAILED, EditorSession

LONGEST_MESSAGE = 64 << 20
MODES = {
    "ask": ("Ask", "Asks before each change"),
    "edits": ("Accept edits", "Edits files without asking, and asks about commands"),
    "auto": ("Auto", "Edits files and runs offline commands without asking"),
    "yes": ("Accept all", "Does anything inside the sandbox without asking"),
    "plan": ("Plan", "Changes nothing, and proposes a plan"),
}


def main(arguments: list[str]) -> int:
    parser = cli.parser()
    parser.usage, parser.epilog = "pith acp [options]", None
    parser.description = "Serve an editor over the Agent Client Protocol. The options apply to each of its sessions."
    for action in parser._actions:
        if action.dest in ("task", "print", "output", "output_schema", "directory", "latest", "resume", "name"):
            action.help = argparse.SUPPRESS
    flags = parser.parse_args(arguments)
    options = cli.agent_options(flags)
    if flags.task or flags.print or flags.directory or flags.name or flags.output_schema or options.pop("resume"):
        raise SettingsError("pith acp takes no task, -p, -C, --name or --resume: the editor chooses those.")
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(0).st_mode, os.fstat(1).st_mode)):
        raise SettingsError("pith acp is for an editor to start: it needs pipes as its stdin and stdout.")
    asyncio.run(_serve(options))
    return 0


async def _serve(options: dict[str, Any]) -> None:
    reader, writer = await _private_streams()
    server: Any = Server(options)  # it has only the methods that it says it has
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, reader.feed_eof)
    try:
        await run_agent(server, writer, reader)
    finally:
        await server.close()


async def _private_streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """From here on, whatever a plug-in prints goes to stderr, and cannot garble the protocol."""
    stdin, stdout = sys.stdin, sys.stdout
    sys.stdin, sys.stdout = open(os.dup(0)), open(os.dup(1), "w")  # noqa: SIM115
    try:
        streams = await stdio_streams(LONGEST_MESSAGE)
    finally:
        sys.stdin, sys.stdout = stdin, stdout
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


class Server:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options  # for create_agent
        self._sessions: dict[str, EditorSession] = {}
        self._editor: Client

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(close=schema.SessionCloseCapabilities()),
        )
        about = schema.Implementation(name="pith", version=__version__)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION, agent_capabilities=capabilities, auth_methods=[], agent_info=about
        )

    async def new_session(self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any) -> schema.NewSessionResponse:
        session = await self._open(cwd, mcp_servers or [], None)
        session.start_sending(after=0.05)  # an editor drops updates for a session whose id it has not yet been told
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        if not session_id:
            raise RequestError(BAD_REQUEST, "There is no session without an id.")
        await self.close_session(session_id)
        session = await self._open(cwd, mcp_servers or [], session_id)
        await session.replay()
        return schema.LoadSessionResponse(modes=_modes(session))

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        return schema.PromptResponse(
            stop_reason=await session.run_turn(content.message(prompt, session.agent.workspace))
        )

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            raise RequestError(BAD_REQUEST, f"There is no mode {mode_id!r}. The modes are: {', '.join(MODES)}.")
        try:
            await self._session(session_id).agent.run_command(f"/mode {mode_id}")
        except CommandError as error:
            raise RequestError(FAILED, str(error)) from None
        return schema.SetSessionModeResponse()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._sessions)))

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(BAD_REQUEST, f"The session {session_id} is not open. Load it, or start a new one.")
        return self._sessions[session_id]

    async def _open(self, cwd: str, mcp_servers: list[Any], resume: str | None) -> EditorSession:
        if not os.path.isabs(cwd):
            raise RequestError(BAD_REQUEST, f"cwd must be an absolute path, not {cwd!r}.")
        session = EditorSession(self._editor)
        servers = {server.name: entry for server in mcp_servers if (entry := _definition(server))}
        options = self._options | {"mcp_servers": servers | self._options.get("mcp_servers", {})}
        try:  # on a thread, since finding the model may take a while, and other sessions go on
            agent = await asyncio.to_thread(
                create_agent,
                root=Path(cwd),
                resume=resume,
                on_event=session.on_event,
                on_question=session.ask,
                **options,
            )
            await session.begin(agent)
        except (SettingsError, ModelError, JournalError, OSError) as error:
            raise RequestError(FAILED, str(error)) from None
        self._sessions[session.id] = session
        return session


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=key, name=name, description=about) for key, (name, about) in MODES.items()]
    return schema.SessionModeState(current_mode_id=session.agent.settings.mode, available_modes=modes)


def _definition(server: Any) -> Json | None:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {v.name: v.value for v in server.env}}
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        return {"type": server.type, "url": server.url, "headers": {h.name: h.value for h in server.headers}}
    return None
