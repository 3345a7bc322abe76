"""Turns what servers offer into an agent's tools and commands."""

from __future__ import annotations

from functools import partial
from typing import Any

from msgspec.structs import replace

from pith import CodingAgent, CommandError, Effects, Json, Output, Tool, ToolError, ToolSpec, UserMessage
from pith.plugins.mcp.catalogue import Catalogue, Prompt, distinct, full_name
from pith.plugins.mcp.server import Server
from pith.plugins.skills import templates


class Offers:
    """One server's share of one agent."""

    def __init__(self, agent: CodingAgent, server: Server) -> None:
        self.agent, self.server = agent, server
        self.tools: list[str] = []
        self.commands: list[str] = []
        self._catalogue: Catalogue | None = None

    def refresh(self) -> None:
        agent, server = self.agent, self.server
        if self._catalogue is server.catalogue:
            return
        self._catalogue = server.catalogue
        former = {name: agent.tools.pop(name) for name in self.tools if name in agent.tools}
        self.tools = []
        for spec in {spec.name: spec for spec in server.catalogue.tools}.values():
            name = full_name(server.name, spec.name)
            name = distinct(name, f"{server.name} {spec.name}") if name in agent.tools else name
            agent.tools[name] = replace(self._tool(name, spec), listed=former[name].listed if name in former else None)
            self.tools.append(name)
        for name in self.commands:
            agent.commands.pop(name, None)
        self.commands = []
        for prompt in server.catalogue.prompts:
            self.commands.append(name := f"/{full_name(server.name, prompt.name)}")
            about = f"{_usage(prompt)} {_first_sentence(prompt.description)}".strip()
            agent.command(name, about or "An MCP prompt.")(partial(self._run_prompt, prompt))

    async def wait(self) -> None:
        await self.server.ready()
        self.refresh()

    async def describe(self) -> str:
        await self.wait()
        parts = [self.server.catalogue.instructions.strip()[:2000]]
        if specs := [self.agent.tools[name].spec for name in self.tools if name in self.agent.tools]:
            parts.append("\n".join(["Tools:", *(f"{_signature(s)}: {_first_sentence(s.description)}" for s in specs)]))
        if self.server.catalogue.has_resources:
            try:
                listing = (await self.server.use(lambda connection: connection.list_resources())).text
            except ToolError as error:
                listing = str(error)
            parts.append(listing and f"Resources, to read by their uri:\n{listing}")
        return "\n\n".join(filter(None, parts)) or "This server has no tools and no resources."

    async def read(self, uri: str) -> Output:
        return self._visible(await self.server.use(lambda connection: connection.read_resource(uri)))

    def _tool(self, name: str, spec: ToolSpec) -> Tool:
        async def run(**arguments: Any) -> Output:
            return self._visible(await self.server.use(lambda connection: connection.call(spec.name, arguments)))

        def validate(arguments: Json) -> Json:
            """The server checks the rest. This spares the user a question about a call that is sure to fail."""
            if missing := [key for key in _required(spec) if key not in arguments]:
                usage = _signature(replace(spec, name=name))
                raise ToolError(f"Bad arguments: {', '.join(missing)} must be given. Call it again as {usage}.")
            return dict(arguments)

        # A server's readOnlyHint is its own claim, so every call counts as a change.
        return Tool(replace(spec, name=name), run, lambda **_: Effects(), validate)

    def _visible(self, output: Output) -> Output:
        if output.images and self.agent.model.info.vision is False:
            return replace(output, text=f"{output.text}\n[This model cannot see images.]", images=())
        return output

    async def _run_prompt(self, prompt: Prompt, line: str) -> UserMessage:
        arguments = _prompt_arguments(prompt, line)
        if missing := [name for name in prompt.required if name not in arguments]:
            raise CommandError(f"This prompt needs {', '.join(missing)}. Give it: {_usage(prompt)}")
        output = self._visible(await self.server.use(lambda connection: connection.prompt(prompt.name, arguments)))
        return UserMessage(output.text, output.images)


def _prompt_arguments(prompt: Prompt, line: str) -> dict[str, str]:
    """By `name=value`, or in order. The last takes all the words that are left."""
    arguments, loose = {}, []
    for word in templates.split(line):
        name, equals, value = word.partition("=")
        if equals and name in prompt.arguments:
            arguments[name] = value
        else:
            loose.append(word)
    names = [name for name in prompt.arguments if name not in arguments]
    if len(loose) > len(names) > 0:
        loose[len(names) - 1 :] = [" ".join(loose[len(names) - 1 :])]
    return arguments | dict(zip(names, loose, strict=False))


def _usage(prompt: Prompt) -> str:
    return " ".join(f"<{name}>" if name in prompt.required else f"[{name}]" for name in prompt.arguments)


def _required(spec: ToolSpec) -> list[str]:
    required = spec.parameters.get("required")
    return list(map(str, required)) if isinstance(required, list) else []


def _signature(spec: ToolSpec) -> str:
    names = (name + "?" * (name not in _required(spec)) for name in spec.parameters["properties"])
    return f"{spec.name}({', '.join(names)})"


def _first_sentence(text: str) -> str:
    return " ".join(text.split()).split(". ")[0][:100]
