"""The approval modes, the /mode command, and how a sub-agent follows its parent's."""

from typing import Literal

from pith import CodingAgent, CommandError, Question
from pith.events import State

Mode = Literal["ask", "edits", "auto", "yes", "plan"]
# The strictest first.
ABOUT: dict[Mode, str] = {
    "plan": "read only, and end with a plan",
    "ask": "ask before each change",
    "edits": "edit files unasked, and ask before commands",
    "auto": "edit files and run offline commands unasked",
    "yes": "do anything inside the sandbox unasked",
}


class _Inheritance:
    follows_parent = False


def setup(agent: CodingAgent) -> None:
    if agent.parent:  # it follows, unless it was given a mode of its own or was started only to look
        agent.state(_Inheritance).follows_parent = agent.settings.mode == agent.parent.settings.mode != "plan"
        return
    agent.on("session_start")(lambda: switch(agent, agent.settings.mode))

    @agent.command("/mode")
    async def choose_mode(name: str) -> str | None:
        """Choose what runs unasked: ask, edits, auto, yes or plan."""
        if not name:
            options = {mode: f"{mode}: {about}" for mode, about in ABOUT.items()}
            text, more = f"The mode is {agent.settings.mode}. Change it?", (options.pop("auto"),)
            if not (answer := await agent.ask(Question(text, tuple(options.values()), more_options=more))):
                return f"The mode is {agent.settings.mode}."
            name = answer.option.partition(":")[0] or answer.text or agent.settings.mode
        for mode, about in ABOUT.items():
            if mode == name.lower():
                switch(agent, mode)
                return f"Mode {mode}: {about}."
        raise CommandError(f"There is no mode {name!r}. The modes are: {', '.join(ABOUT)}.")


def current(agent: CodingAgent) -> Mode:
    if not agent.parent:
        return agent.settings.mode
    above = current(agent.parent)
    if agent.state(_Inheritance).follows_parent:
        return above
    return min(above, agent.settings.mode, key=list(ABOUT).index)


def switch(agent: CodingAgent, mode: Mode) -> None:
    agent.settings.mode = mode
    agent.emit(State("mode", mode))
