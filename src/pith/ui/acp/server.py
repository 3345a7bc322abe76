"""The requests that an editor makes."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from pith import __version__
from pith.agent.coding_agent import CommandError
from pith.agent.create import create_agent
from pith.core.journal import JournalError
from pith.core.messages import Json
from pith.core.model import ModelError
from pith.host.settings import SettingsError
from pith.ui.acp import content
from pith.ui.acp.content import BAD_REQUEST
from pith.ui.acp.thread import FAILED, Thread

MODES = {
    "ask": ("Ask", "Asks before each change"),
    "edits": ("Accept edits", "Edits files unasked, and asks about commands"),
    "yes": ("Accept all", "Does anything inside the sandbox unasked"),
    "plan": ("Plan", "Only reads, and proposes a plan"),
}


class Server:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options  # for create_agent
        self._threads: dict[str, Thread] = {}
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
        thread = await self._open(cwd, mcp_servers or [], None)
        thread.speak(after=0.05)  # an editor drops news of a session whose id it has not yet been told
        return schema.NewSessionResponse(session_id=thread.id, modes=_modes(thread))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        if not session_id:
            raise RequestError(BAD_REQUEST, "There is no session without an id.")
        await self.close_session(session_id)
        thread = await self._open(cwd, mcp_servers or [], session_id)
        await thread.replay()
        return schema.LoadSessionResponse(modes=_modes(thread))

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        thread = self._thread(session_id)
        return schema.PromptResponse(stop_reason=await thread.work(content.message(prompt, thread.agent.workspace)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            raise RequestError(BAD_REQUEST, f"There is no mode {mode_id!r}. The modes are: {', '.join(MODES)}.")
        try:
            await self._thread(session_id).agent.run_command(f"/mode {mode_id}")
        except CommandError as error:
            raise RequestError(FAILED, str(error)) from None
        return schema.SetSessionModeResponse()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if thread := self._threads.pop(session_id, None):
            await thread.close()
        return schema.CloseSessionResponse()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._threads)))

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise RequestError(BAD_REQUEST, f"The session {session_id} is not open. Load it, or start a new one.")
        return self._threads[session_id]

    async def _open(self, cwd: str, mcp_servers: list[Any], resume: str | None) -> Thread:
        if not os.path.isabs(cwd):
            raise RequestError(BAD_REQUEST, f"cwd must be an absolute path, not {cwd!r}.")
        thread = Thread(self._editor)
        servers = {server.name: entry for server in mcp_servers if (entry := _definition(server))}
        options = self._options | {"mcp_servers": servers | self._options.get("mcp_servers", {})}
        try:  # on a thread, since finding the model may take a while, and other sessions go on
            agent = await asyncio.to_thread(
                create_agent, root=Path(cwd), resume=resume, on_event=thread.hear, on_question=thread.ask, **options
            )
            await thread.begin(agent)
        except (SettingsError, ModelError, JournalError, OSError) as error:
            raise RequestError(FAILED, str(error)) from None
        self._threads[thread.id] = thread
        return thread


def _modes(thread: Thread) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=key, name=name, description=about) for key, (name, about) in MODES.items()]
    return schema.SessionModeState(current_mode_id=thread.agent.settings.mode, available_modes=modes)


def _definition(server: Any) -> Json | None:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {v.name: v.value for v in server.env}}
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        return {"type": server.type, "url": server.url, "headers": {h.name: h.value for h in server.headers}}
    return None
