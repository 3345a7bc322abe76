"""What a plug-in or a program holds: the core's agent, with a workspace, settings and commands."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast, overload

from msgspec.structs import replace

from pith.agent.settings import Settings
from pith.agent.typed_answers import TypedOutcome, run_typed
from pith.core import calls, relay
from pith.core.agent import Agent
from pith.core.events import CallFinished, Event, Notice, Outcome, Question, Replied
from pith.core.hooks import Refusal, Seam
from pith.core.journal import Journal
from pith.core.messages import Call, Json, Reply, Result, Usage, UserMessage, new_id
from pith.core.model import Model, Request, Stream
from pith.core.tools import Action, Tool, running_call
from pith.host.settings import Section
from pith.host.workspace import Workspace
from pith.models.providers import Provider

T = TypeVar("T")
S = TypeVar("S", bound=Section)
F = TypeVar("F", bound=Callable[..., Any])


class Command(NamedTuple):
    """`run` gets the words after the name. It returns text to show, a task for the model, or None."""

    run: Callable[[str], Any]
    help: str
    owner: str = ""
    fallback: bool = False


class CommandError(Exception):
    """A slash command cannot do what was asked. The message is for the user."""


class Factory(Protocol):
    """What made an agent, and makes its sub-agents and further models."""

    variables: Mapping[str, str]
    providers: list[Provider]
    given: Json  # the settings that the user gave, without any default

    def is_users(self, owner: str) -> bool: ...
    def connect(self, name: str) -> Model: ...
    def spawn(self, parent: CodingAgent, model: str | None, root: Path | None, settings: Json) -> CodingAgent: ...


class _OnlyNotices:
    def __init__(self, inner: Model) -> None:
        self.inner, self.info = inner, inner.info

    def stream(self, request: Request) -> Stream:
        return (item async for item in self.inner.stream(request) if isinstance(item, Reply | Notice))


class CodingAgent(Agent):
    def __init__(
        self, model: Model, journal: Journal, workspace: Workspace, settings: Settings, factory: Factory
    ) -> None:
        super().__init__(model, journal)
        self.bare_model = model  # without wrappers
        self.workspace = workspace
        self.settings = settings
        self.factory = factory
        self.variables = factory.variables  # the environment, over a trusted project's .env
        self.providers = factory.providers  # pith's own, then those of plug-ins
        self.parent: CodingAgent | None = None
        self.trusted = False  # may the project's own settings and code be used?
        self.commands: dict[str, Command] = {}
        self.plugins: list[str] = []  # those that are on, in order
        self.sections: dict[type[Section], Section] = {}  # the settings of the user's plug-ins
        self._state: dict[type, Any] = {}
        self._wrappers: list[tuple[str, Callable[[Model], Model]]] = []  # each with its owner
        self._retired: list[Model] = []  # closed with the agent, as a sub-agent may still be using one
        self._runner: asyncio.Runner | None = None

    def settings_of(self, section: type[S]) -> S:
        """A plug-in's own settings. Those of pith's plug-ins are fields of `settings`."""
        return cast(S, self.sections.get(section, self.settings))

    def is_set(self, setting: str) -> bool:
        """Whether the user gave this setting, as against a default."""
        given = self.factory.given
        return setting in given or setting in given.get("profiles", {}).get(self.settings.profile, {})

    def state(self, kind: type[T], make: Callable[[], T] | None = None) -> T:
        """This agent's one object of a type, made on first use. `agent.top.state` is shared with sub-agents."""
        if kind not in self._state:
            self._state[kind] = (make or kind)()
        return cast(T, self._state[kind])

    def listen(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Be told of every event. Call what is returned to stop."""
        self.listeners.append(listener)
        return partial(self.listeners.remove, listener)

    def add_tool(self, tool: Tool) -> None:
        held = self.tools.get(tool.spec.name)
        if not held or self._rank(tool.owner) >= self._rank(held.owner):
            super().add_tool(tool)

    def command(self, name: str, help: str = "", *, fallback: bool = False) -> Callable[[F], F]:
        """Decorator: add a slash command. Its help is the docstring's first line."""

        def add(run: F) -> F:
            key, about = "/" + name.lstrip("/"), help or (inspect.getdoc(run) or "").split("\n")[0]
            held = self.commands.get(key)
            if not held or (not fallback and self._rank(self.owner) >= self._rank(held.owner, held.fallback)):
                self.commands[key] = Command(run, about, self.owner, fallback)
            return run

        return add

    def _rank(self, owner: str, fallback: bool = False) -> int:
        """When names clash: the program beats a user's plug-in, which beats pith, which beats a fallback."""
        if fallback:
            return 0
        if not owner:
            return 3
        return 2 if self.factory.is_users(owner) else 1

    @contextmanager
    def owned_by(self, owner: str) -> Iterator[None]:
        """What is added inside is this owner's. If the block fails, all of that is taken back."""
        tools, commands, instructions = dict(self.tools), dict(self.commands), list(self.instructions)
        model = self.bare_model, self.model
        lists: list[list[Any]] = [self.listeners, self.notes, self.filter.rules, self.workspace.hiding]
        lengths = list(map(len, lists))
        outer, self.owner = self.owner, owner
        try:
            yield
        except BaseException:
            self.hooks.remove(owner)
            self._wrappers = [wrapper for wrapper in self._wrappers if wrapper[0] != owner]
            for grown, length in zip(lists, lengths, strict=True):
                del grown[length:]
            # These are put back whole, since it may have replaced another owner's.
            self.tools, self.commands, self.instructions = tools, commands, instructions
            self.bare_model, self.model = model
            raise
        finally:
            self.owner = outer

    @property
    def can_ask(self) -> bool:
        """Whether somebody is there to answer `ask`."""
        return self.answerer is not None

    @property
    def running_call(self) -> Call | None:
        """Inside a tool, its call. Emit `CallOutput` with that call's id to show output as it comes."""
        return running_call.get(None)

    async def authorize(self, action: Action, *, checkpoint: bool = True, exact: bool = False) -> Refusal | None:
        """Put a further effect, such as a redirect's host, to the guards that a call meets. None means go ahead.

        A hook cannot rewrite it. With `exact`, one that tries to counts as refusing.
        """
        if exact and await self.hooks.pipe("rewrite_call", deepcopy(action.call)) != action.call:
            return calls.REWRITTEN
        gates: list[Seam] = ["ask_consent", "checkpoint"] if checkpoint else ["ask_consent"]
        verdict = await calls.authorize(self, action, gates, exact=exact)
        return verdict if isinstance(verdict, Refusal) else None

    async def call(self, call: Call) -> Result:
        """Make a call in the model's place, between two steps. It passes every guard, and enters the history."""
        call, results = replace(call, id=call.id or new_id()), list[Result]()

        def keep(event: Event) -> None:
            if isinstance(event, CallFinished) and event.call.id == call.id:
                results.append(event.result)

        self.record("reply", reply := Reply(calls=(call,), usage=Usage(cost=0.0)))
        self.emit(Replied(reply))
        stop_listening = self.listen(keep)
        try:
            await calls.run_calls(self, [call])
            calls.close_open_calls(self)
        finally:
            stop_listening()
        return results[0]

    async def run_hooks(self, seam: Seam, value: Any = None, *more: Any) -> Any:
        """For a seam that a plug-in drives. Gives the changed value or a Refusal; with no value, all the answers."""
        return await (self.hooks.collect(seam) if value is None else self.hooks.gate(seam, value, *more))

    def spawn(
        self,
        *,
        model: str | None = None,
        root: Path | None = None,
        on_question: Callable[[Question], Any] | None = None,
        **settings: Any,
    ) -> CodingAgent:
        """A sub-agent: a fresh context, the same plug-ins and guards, and no more rights than this agent."""
        child = self.factory.spawn(self, model, root, settings)
        if on_question and self.can_ask:
            child.answerer = on_question
        return child

    def connect(self, name: str) -> Model:
        """A model by name, with none of the agent's wrappers."""
        return self.factory.connect(name)

    async def run_command(self, line: str) -> str | UserMessage | None:
        name, *words = line.split(None, 1)
        await self.start()
        if name not in self.commands:
            near = sorted(known for known in self.commands if name[1:] and known.startswith(name.lower()))
            near = near or get_close_matches(name.lower(), self.commands, 1, 0.65)
            guess = f" Did you mean {' or '.join(near[:3])}?" if near else ""
            raise CommandError(f"There is no command {name}.{guess} /help lists them.")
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
        self._wrappers.append((self.owner, wrapper))
        self.model = wrapper(self.model)

    def use_model(self, model: Model | str) -> None:
        chosen = self.connect(model) if isinstance(model, str) else model
        self._retired.append(self.bare_model)
        self.bare_model = chosen
        for _, wrapper in self._wrappers:
            chosen = wrapper(chosen)
        self.model = chosen
        self.record("model", chosen.info.name)

    async def consult(self, request: Request, *, through: Model | None = None) -> Reply:
        """Ask the model on the side: it is paid for, but is no step and enters no history.

        Only notices reach the user, unless it goes `through` a wrapper of the caller's, which chooses what to show.
        """
        reply = await relay.listen(self, through or _OnlyNotices(self.model), self.filter(request))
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
