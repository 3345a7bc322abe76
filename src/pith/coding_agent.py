"""What a plug-in or a program holds: the core's agent, with a workspace, settings and commands."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar, overload

from pith.core.agent import Agent
from pith.core.events import Event, Notice, Outcome
from pith.core.journal import Journal
from pith.core.messages import Reply, Usage, UserMessage
from pith.core.model import Model, ModelError, Request
from pith.settings import Settings
from pith.typed_answers import TypedOutcome, run_typed
from pith.workspace.place import Workspace

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Command(NamedTuple):
    """`run` gets the words after the name. It returns text to show, a task for the model, or None."""

    run: Callable[[str], Any]
    help: str


class CommandError(Exception):
    """A slash command cannot do what was asked. The message is for the user."""


class Maker(Protocol):
    """What `assemble` hands to features, which cannot import it or each other."""

    variables: Mapping[str, str]  # the environment, over a trusted project's .env
    shared: dict[str, Any]  # by feature: what an agent and all its sub-agents have in common
    given: dict[str, Any]  # the settings that the user gave, without any default

    def connect(self, name: str) -> Model:
        """A model by name, with none of the agent's wrappers."""

    def spawn(
        self, parent: CodingAgent, *, model: str | None, root: Path | None, settings: Mapping[str, Any]
    ) -> CodingAgent:
        """A new agent with a fresh context, and no more rights than `parent`."""


class CodingAgent(Agent):
    def __init__(self, model: Model, journal: Journal, workspace: Workspace, settings: Settings, maker: Maker) -> None:
        super().__init__(model, journal)
        self.bare_model = model  # without wrappers
        self.workspace = workspace
        self.settings = settings
        self.maker = maker
        self.parent: CodingAgent | None = None
        self.trusted = False  # may the project's own settings and code be used?
        self.commands: dict[str, Command] = {}
        self._wrappers: list[Callable[[Model], Model]] = []
        self._retired: list[Model] = []  # closed with the agent, as a sub-agent may still be using one
        self._runner: asyncio.Runner | None = None

    def command(self, name: str, help: str = "") -> Callable[[F], F]:
        """Decorator: add a slash command. Its help is the docstring's first line."""

        def add(run: F) -> F:
            self.commands["/" + name.lstrip("/")] = Command(run, help or (inspect.getdoc(run) or "").split("\n")[0])
            return run

        return add

    async def run_command(self, line: str) -> str | UserMessage | None:
        name, *words = line.split(None, 1)
        await self.start()
        if name not in self.commands:
            raise CommandError(f"There is no command {name}. /help lists them.")
        try:
            answer = self.commands[name].run("".join(words).strip())
            result: str | UserMessage | None = await answer if inspect.isawaitable(answer) else answer
        except CommandError as error:
            raise CommandError(self.filter(str(error))) from None
        except Exception as error:
            raise CommandError(self.filter(f"{name} failed: {error}")) from error
        return self.filter(result)

    def wrap_model(self, wrapper: Callable[[Model], Model]) -> None:
        """Put a model around the present one, and around any that takes its place."""
        self._wrappers.append(wrapper)
        self.model = wrapper(self.model)

    def use_model(self, model: Model | str) -> None:
        chosen = self.maker.connect(model) if isinstance(model, str) else model
        self._retired.append(self.bare_model)
        self.bare_model = chosen
        for wrapper in self._wrappers:
            chosen = wrapper(chosen)
        self.model = chosen
        self.record("model", chosen.info.name)

    async def consult(self, request: Request) -> Reply:
        """Ask the model something on the side: it is paid for, but is no step and enters no history."""
        reply = None
        async for item in self.model.stream(self.filter(request)):
            if isinstance(item, Reply):
                reply = item
            elif isinstance(item, Notice):
                self.emit(item)
        if reply is None:
            raise ModelError(f"The model {self.model.info.name} ended its stream without a reply.")
        self.spend(reply.usage)
        return reply

    def spend(self, usage: Usage) -> None:
        """Count tokens that were used outside this agent's own steps."""
        self.turn.usage += usage
        self.record("spent", usage)

    @property
    def top(self) -> CodingAgent:
        """The agent that the user talks to: this one, unless it is a sub-agent."""
        return self.parent.top if self.parent else self

    @property
    def output_limit(self) -> int:
        """Characters that one tool result may take."""
        return min(self.settings.output_limit, self.model.info.window * 3 // 4)

    @overload
    async def run_async(self, task: str | UserMessage) -> Outcome: ...
    @overload
    async def run_async(self, task: str | UserMessage, *, answer: type[T]) -> TypedOutcome[T]: ...
    async def run_async(self, task: str | UserMessage, *, answer: Any = None) -> Outcome:
        """Work on a task until it ends. With a type as `answer`, the outcome has a `value` of that type."""
        return await (super().run_async(task) if answer is None else run_typed(self, task, answer))

    @overload
    def run(self, task: str | UserMessage) -> Outcome: ...
    @overload
    def run(self, task: str | UserMessage, *, answer: type[T]) -> TypedOutcome[T]: ...
    def run(self, task: str | UserMessage, *, answer: Any = None) -> Outcome:
        """`run_async`, for a program that has no event loop."""
        self._runner = self._runner or asyncio.Runner()  # one loop for all turns, since connections outlive them
        return self._runner.run(self.run_async(task, answer=answer))

    async def stream(self, task: str | UserMessage) -> AsyncGenerator[Event, None]:
        """Work on a task, yielding its events. The last is TurnEnded; leaving early interrupts."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def listen(event: Event | None) -> None:  # plain tools emit from their threads
            loop.call_soon_threadsafe(queue.put_nowait, event)

        self.listeners.append(listen)
        turn = asyncio.create_task(self.run_async(task))
        turn.add_done_callback(lambda _: listen(None))
        try:
            while event := await queue.get():
                yield event
            await turn
        finally:
            turn.cancel()
            await asyncio.wait([turn])
            self.listeners.remove(listen)

    async def aclose(self) -> None:
        await super().aclose()
        shared = [*self.parent._retired, self.parent.bare_model] if self.parent else []
        for model in (*self._retired, self.bare_model):
            if model not in shared and (close := getattr(model, "aclose", None)):
                await close()

    def close(self) -> None:
        with self._runner or asyncio.Runner() as runner:
            self._runner = None
            runner.run(self.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
