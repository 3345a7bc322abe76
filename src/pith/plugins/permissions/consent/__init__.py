"""Asks the user about whatever the mode and the rules leave open, and remembers an "always"."""

from __future__ import annotations

import json

from pith import Action, Call, CodingAgent, Plugin, Question, Refusal, Result, SettingsError
from pith.core.tools import running_call
from pith.events import Notice
from pith.host.showing import visible
from pith.host.words import some
from pith.plugins.permissions import modes
from pith.plugins.permissions.consent import commands
from pith.plugins.permissions.consent.policy import Need, Policy

IN_PLAN_MODE = "Not run: this is plan mode, which only reads. Explore with read, grep and glob, then give your plan."
NOBODY_THERE = "Not run: it needs consent, and nobody can be asked. Say what you would do instead."


PLUGIN = Plugin(
    "consent",
    "Asks for approval, by the mode and the rules.",
    stage="guards",
    after=["pithignore", "sandbox"],
    enforces=["mode=plan", "deny", "ask"],
)


def setup(agent: CodingAgent) -> None:
    policy, shell = Policy(agent), agent.workspace.shell
    modes.follow_parent(agent)
    if policy.deny.has("Read"):
        agent.workspace.hiding.append(lambda path: bool(policy.deny.path("Read", path)))
    judged: dict[str, Action] = {}  # the calls that were let through and have not finished

    def reads_only(command: str) -> bool:
        """A running call keeps the verdict that let it through, whatever has changed since."""
        if (call := running_call.get(None)) and (action := judged.get(call.id)) and action.effects.command == command:
            return action.effects.read_only
        return policy.survey(command, afresh=True).read_only

    shell.reads_only = reads_only

    @agent.on("before_tool")
    def forbid(action: Action) -> Refusal | None:
        mode = modes.current(agent)
        if mode == "plan" and not action.effects.read_only:
            return Refusal(IN_PLAN_MODE)
        if reason := policy.denial(action):
            return Refusal(reason)
        if (mode == "yes" or action.allowed) and (path := policy.searches_hidden_file(action)):
            name = agent.workspace.relative(path)
            return Refusal(f"Not run: it would show {name}, which the user has hidden. The grep tool skips such files.")
        return None

    @agent.on("ask_consent")
    async def consent(action: Action) -> Refusal | None:
        if action.effects.command and action.effects.command == shell.let_out:
            return None  # the user has just approved more than this
        try:
            needs = policy.needs(action)
        except SettingsError as error:
            agent.emit(Notice("consent", str(error), "error"))
            return Refusal(f"Not run: {error}", wants_consent=True)
        if needs and (refusal := await _ask(agent, policy, action, needs)):
            return refusal
        if modes.current(agent) == "plan" and not action.effects.read_only:  # chosen while the question was open
            return Refusal(IN_PLAN_MODE)
        judged.setdefault(action.call.id, action)
        return None

    @agent.on("after_tool")
    def close(result: Result, call: Call) -> None:
        judged.pop(call.id, None)
        policy.forget_survey()

    if not agent.parent:
        commands.add(agent, policy)


async def _ask(agent: CodingAgent, policy: Policy, action: Action, needs: list[Need]) -> Refusal | None:
    call, effects = action.call, action.effects
    reasons = list(dict.fromkeys(need.why for need in needs if need.why))[:3]
    if not agent.can_ask:
        # A plan that was finished without this is still a finished plan.
        return Refusal(" ".join([NOBODY_THERE, *reasons]), wants_consent=modes.current(agent) != "plan")
    preview = action.tool.preview(**action.tool.validate(call.arguments)) if action.tool.preview else ""
    shown = [effects.command] if effects.command and effects.command not in preview else []
    detail = "\n".join(filter(None, [*shown, preview])) or json.dumps(call.arguments, indent=2, ensure_ascii=False)
    if directory := agent.workspace.directory:
        if effects.command:
            reasons.append(f"It runs in {directory}/.")
        elif effects.writes and not preview:  # the arguments alone would not say where
            reasons.append(f"It writes {some([agent.workspace.relative(path) for path in effects.writes], 3)}.")

    patterns = list(dict.fromkeys(need.rule or "" for need in needs))
    always = f"always in this project: {', '.join(patterns)}"
    # A rule must fit on the screen, and must not put a secret on the disk.
    offered = all(patterns) and len(always) <= 200 and always.isprintable() and agent.filter(always) == always
    who = "a sub-agent's " * bool(agent.parent)
    text = " ".join([f"Allow {who}{call.name}?", *reasons])
    options = ("yes", always, "no") if offered else ("yes", "no")
    answer = await agent.ask(Question(visible(text), options, visible(detail), call))

    if answer is None:
        return Refusal(NOBODY_THERE, wants_consent=True)
    choice = answer.option.partition(" ")[0]
    if choice == "always" and offered:
        try:
            policy.remembered.add(patterns)
        except OSError as error:
            agent.emit(Notice("consent", f"Allowed only this once: cannot save the rule: {error}", "warning"))
    if choice in ("yes", "always"):
        return None
    advice = answer.text or "Do not try it another way; ask what they want."
    return Refusal(f"Not run: the user said no. {advice}", wants_consent=True, details={"user_reason": answer.text})
