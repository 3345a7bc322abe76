"""Turns what servers offer into an agent's tools and commands."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from pith import CodingAgent, CommandError, Effects, Json, Output, Tool, ToolError, ToolSpec, UserMessage
from pith.host.words import split_arguments
from pith.plugins.mcp.catalogue import Catalogue, Prompt, full_name, with_digest
from pith.plugins.mcp.server import Server

if TYPE_CHECKING:
    from pith.plugins.mcp.sdk import Connection


class ServerTools:
    """The tools and commands that one server gives one agent."""

    def __init__(self, agent: CodingAgent, server: Server) -> None:
        self.agent, self.server = agent, server
        self.names: list[str] = []
        self.commands: list[str] = []
        self._catalogue: Catalogue | None = None

    def refresh(self) -> None:
        agent, server = self.agent, self.server
        if self._catalogue is server.catalogue:
            return
        self._catalogue = server.catalogue
        listed = {name: agent.tools.pop(name).listed for name in self.names if name in agent.tools}
        for name in self.commands:
            if name in agent.commands and agent.commands[name].fallback:
                del agent.commands[name]
        self.names, self.commands = [], []
        for spec in {spec.name: spec for spec in server.catalogue.tools}.values():
            name = full_name(server.name, spec.name)
            name = with_digest(name, f"{server.name} {spec.name}") if name in agent.tools else name
            agent.add_tool(self._tool(replace(spec, name=name), spec.name, listed.get(name)))
            self.names.append(name)
        for prompt in server.catalogue.prompts:
            self.commands.append(name := f"/{full_name(server.name, prompt.name)}")
            about = f"{_usage(prompt)} {_first_sentence(prompt.description)}".strip()
            agent.command(name, about or "An MCP prompt.", fallback=True)(partial(self._run_prompt, prompt))

    def status(self) -> str:
        server = self.server
        if server.state != "ready":
            return f"{server.name}: {server.state}" + (f": {server.error}" if server.state == "failed" else "")
        resources = ", resources" if server.catalogue.has_resources else ""
        return f"{server.name}: ready; tools: {len(self.names)}, prompts: {len(self.commands)}{resources}"

    async def describe(self) -> Output:
        await self.server.ready()
        self.refresh()
        parts = [self.server.catalogue.instructions.strip()[:2000]]
        if specs := [self.agent.tools[name].spec for name in self.names if name in self.agent.tools]:
            parts.append("\n".join(["Tools:", *(f"{_signature(s)}: {_first_sentence(s.description)}" for s in specs)]))
        if self.server.catalogue.has_resources:
            try:
                listing = (await self.send(lambda connection: connection.list_resources())).text
            except ToolError as error:
                listing = str(error)
            parts.append(listing and f"Resources, to read by their uri:\n{listing}")
        return Output("\n\n".join(filter(None, parts)) or "This server has no tools and no resources.")

    async def send(self, request: Callable[[Connection], Awaitable[Output]]) -> Output:
        output = await self.server.send(request)
        if output.images and self.agent.model.info.vision is False:
            return replace(output, text=f"{output.text}\n[This model cannot see images.]", images=())
        return output

    def _tool(self, spec: ToolSpec, remote_name: str, listed: bool | None) -> Tool:
        async def run(**arguments: Any) -> Output:
            return await self.send(lambda connection: connection.call(remote_name, arguments))

        def validate(arguments: Json) -> Json:
            """The server checks the rest. This spares the user a question about a call that is sure to fail."""
            if missing := ", ".join(key for key in _required(spec) if key not in arguments):
                raise ToolError(f"Bad arguments: {missing} must be given. Call it again as {_signature(spec)}.")
            return dict(arguments)

        # A server's readOnlyHint is its own claim, so every call counts as a change.
        return Tool(spec, run, lambda **_: Effects(), validate, listed=listed, owner="mcp")

    async def _run_prompt(self, prompt: Prompt, line: str) -> UserMessage:
        arguments = _prompt_arguments(prompt, line)
        if missing := [name for name in prompt.required if name not in arguments]:
            raise CommandError(f"This prompt needs {', '.join(missing)}. Give it: {_usage(prompt)}")
        output = await self.send(lambda connection: connection.prompt(prompt.name, arguments))
        return UserMessage(output.text, output.images)


def _prompt_arguments(prompt: Prompt, line: str) -> dict[str, str]:
    """By `name=value`, or in order. The last takes all the words that are left."""
    arguments, positional = {}, []
    for word in split_arguments(line):
        name, equals, value = word.partition("=")
        if equals and name in prompt.arguments:
            arguments[name] = value
        else:
            positional.append(word)
    names = [name for name in prompt.arguments if name not in arguments]
    if len(positional) > len(names) > 0:
        positional[len(names) - 1 :] = [" ".join(positional[len(names) - 1 :])]
    return arguments | dict(zip(names, positional, strict=False))


def _usage(prompt: Prompt) -> str:
    return " ".join(f"<{name}>" if name in prompt.required else f"[{name}]" for name in prompt.arguments)


def _required(spec: ToolSpec) -> list[str]:
    required = spec.parameters.get("required")
    return list(map(str, required)) if isinstance(required, list) else []


def _signature(spec: ToolSpec) -> str:
    names = (name if name in _required(spec) else f"{name}?" for name in spec.parameters["properties"])
    return f"{spec.name}({', '.join(names)})"


def _first_sentence(text: str) -> str:
    return " ".join(text.split()).split(". ")[0][:100]
