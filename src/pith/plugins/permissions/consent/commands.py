"""/mode and /permissions."""

from __future__ import annotations

from pith import CodingAgent, CommandError, Question, SettingsError
from pith.events import State
from pith.host.showing import visible
from pith.plugins.permissions import modes
from pith.plugins.permissions.consent import rules
from pith.plugins.permissions.consent.policy import Policy


def add(agent: CodingAgent, policy: Policy) -> None:
    @agent.on("session_start")
    def show_mode() -> None:
        agent.emit(State("mode", agent.settings.mode))

    @agent.command("/mode")
    async def choose_mode(name: str) -> str | None:
        """Choose what runs unasked: ask, edits, yes or plan."""
        if not name:
            options = tuple(f"{mode}: {about}" for mode, about in modes.ABOUT.items())
            if not (answer := await agent.ask(Question(f"The mode is {agent.settings.mode}. Change it?", options))):
                return f"The mode is {agent.settings.mode}."
            name = answer.option.partition(":")[0] or answer.text or agent.settings.mode
        for mode, about in modes.ABOUT.items():
            if mode == name.lower():
                modes.switch(agent, mode)
                return f"Mode {mode}: {about}."
        raise CommandError(f"There is no mode {name!r}. The modes are: {', '.join(modes.ABOUT)}.")

    @agent.command("/permissions")
    def permissions(words: str) -> str:
        """List the rules. `allow RULE` remembers one for this project; `forget N` or `forget all` drops it."""
        verb, _, rest = (part.strip() for part in words.partition(" "))
        try:
            remembered = policy.remembered.read()
            if verb == "allow":
                policy.remembered.add([rules.parse(rest, "/permissions").text])
            elif verb == "forget":
                chosen = [rule for number, rule in enumerate(remembered, 1) if rest in ("all", str(number), rule)]
                if not chosen and rest != "all":
                    raise CommandError(f"No remembered rule is {rest!r}. Give its number, as /permissions lists it.")
                policy.remembered.forget(chosen)
            elif verb:
                raise CommandError("Use /permissions, /permissions allow RULE, or /permissions forget N.")
            return _listing(agent, policy.remembered.read())
        except SettingsError as error:
            raise CommandError(str(error)) from None


def _listing(agent: CodingAgent, remembered: list[str]) -> str:
    settings, sandbox = agent.settings, agent.workspace.shell.sandbox
    lines = [f"Mode {settings.mode}: {modes.ABOUT[settings.mode]}."]
    lines.append(f"Sandbox: {sandbox.back_end if sandbox else 'none'}.")
    lines.append(f"Folders: {', '.join(map(str, agent.workspace.boundary.work_folders))}")
    for name, texts in (("deny", settings.deny), ("ask", settings.ask), ("allow", settings.allow)):
        lines += [f"{name}: {text}" for text in texts]
    lines.append("Remembered for this project:" if remembered else "Nothing is remembered for this project.")
    return visible("\n".join(lines + [f"  {number}. {rule}" for number, rule in enumerate(remembered, 1)]))
