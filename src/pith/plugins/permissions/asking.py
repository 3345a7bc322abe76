"""The question about a call, and the refusal when the answer is no or nobody is there."""

import json
import shlex
from typing import NamedTuple

from pith import Action, CodingAgent, Question, Refusal
from pith.events import Notice
from pith.host.control_codes import visible
from pith.host.words import one_line, some
from pith.plugins.permissions import auto, modes
from pith.plugins.permissions.policy import Policy, Requirement

CANNOT_ASK = "Not run: it needs approval, and nobody can be asked. Say what you would do instead."
OUTSIDE, INSIDE = "yes, outside the sandbox, this once", "no, keep it inside"
MODE_OPTIONS: dict[str, modes.Mode] = {
    "edits mode: yes, and allow all edits for this session": "edits",
    "auto mode: yes, and allow edits and offline commands for this session": "auto",
}


class _Refused(NamedTuple):
    subject: str
    rules: list[str]  # that would allow it
    mandatory: bool


class Unapproved(list[_Refused]):
    """This turn's calls that nobody could be asked about, those of sub-agents too."""

    def summary(self) -> str:
        subjects = list(dict.fromkeys(f"`{one.subject}`" for one in self))
        rules = dict.fromkeys(rule for one in self for rule in one.rules)
        ways = [" ".join(f"--allow {shlex.quote(rule)}" for rule in rules)] if all(one.rules for one in self) else []
        ways += [] if any(one.mandatory for one in self) else ["--yes"]
        cure = " or ".join(f"`{way}`" for way in ways)
        advice = f"Allow {'them' if subjects[1:] else 'it'} with {cure}." if ways else "To be asked, leave out -p."
        return f"{some(subjects, 3)} needed approval. {advice}"


async def ask(agent: CodingAgent, policy: Policy, action: Action, needs: list[Requirement]) -> Refusal | None:
    reasons = list(dict.fromkeys(need.reason for need in needs if need.reason))[:3]
    rules = list(dict.fromkeys(need.rule or "" for need in needs))
    always = f"always in this project: {', '.join(rules)}"
    # A rule must fit on the screen, and must not put a secret on the disk.
    if not (all(rules) and len(always) <= 200 and always.isprintable() and agent.filter(always) == always):
        rules = []
    refused = _Refused(_subject(agent, action), rules, any(need.mandatory for need in needs))
    details = {"needed_approval": refused.subject, "allow": rules}
    leaves = policy.reason_to_leave(action)

    answer = None
    if agent.can_ask:
        switches = [] if refused.mandatory else _mode_options(agent, policy, action)
        remember = (always,) if rules else ()
        options, more = ((OUTSIDE, INSIDE), remember) if leaves else (("yes", *remember, "no"), tuple(switches))
        text, detail = _describe(agent, action, reasons, leaves)
        answer = await agent.ask(Question(visible(text), options, visible(detail), action.call, more))
    if answer is None:
        if not agent.can_ask:
            agent.top.state(Unapproved).append(refused)
        words = [CANNOT_ASK, *reasons, *(["Without `unsandboxed` it may not need any."] if leaves else [])]
        # A plan that was finished without this is still a finished plan.
        return Refusal(" ".join(words), agent.can_ask or modes.current(agent) != "plan", details)

    # A program that says "yes" to everything does not mean to open the sandbox.
    choice = "no" if leaves and answer.option not in (*options, *more) else answer.option.partition(" ")[0].rstrip(",")
    if answer.option in switches:
        if modes.current(agent) != "plan":
            modes.switch(agent.top, MODE_OPTIONS[answer.option])
    elif choice not in ("yes", "always"):
        advice = answer.text or "Do not try it another way; ask what they want."
        return Refusal(f"Not run: the user said no. {advice}", True, details | {"user_reason": answer.text})
    elif choice == "always" and rules:
        try:
            policy.remembered.update(add=rules)
        except OSError as error:
            agent.emit(Notice("consent", f"Allowed only this once: cannot save the rule: {error}", "warning"))
    return None


def _mode_options(agent: CodingAgent, policy: Policy, action: Action) -> list[str]:
    """The looser modes in which this call would have run unasked."""
    effects, mode = action.effects, modes.current(agent)
    if mode not in ("ask", "edits") or mode != agent.top.settings.mode or effects.network:
        return []
    if effects.command:
        spared = {"auto": not policy.why_not_auto(action)}
    else:
        spared = {"edits": bool(effects.writes), "auto": bool(effects.writes) and not auto.why_unavailable(agent)}
    return [option for option, looser in MODE_OPTIONS.items() if looser != mode and spared.get(looser)]


def _subject(agent: CodingAgent, action: Action) -> str:
    effects = action.effects
    places = [*effects.network, *map(agent.workspace.relative, effects.writes or effects.reads)]
    return one_line(agent.filter(effects.command or " ".join([action.call.name, *places[:1]])), 200)


def _describe(agent: CodingAgent, action: Action, reasons: list[str], leaves: str) -> tuple[str, str]:
    """The question's text, and its detail."""
    call, effects, workspace, reasons = action.call, action.effects, agent.workspace, list(reasons)
    preview = action.tool.preview(**action.tool.validate(call.arguments)) if action.tool.preview else ""
    shown = [effects.command] if effects.command and effects.command not in preview else []
    if directory := workspace.directory:
        if effects.command:
            reasons.append(f"It runs in {directory}/.")
        elif effects.writes and not preview:  # the arguments alone would not say where
            reasons.append(f"It writes {some([workspace.relative(path) for path in effects.writes], 3)}.")
    if modes.current(agent) == "plan" and not effects.read_only:
        reasons.append("In plan mode it runs read-only, with no network.")
    subject = f"a sub-agent's {call.name}" if agent.parent else call.name
    if leaves:
        shown[:0] = [_as_bash(name, value) for name, value in workspace.shell.exported.items() if name != "OLDPWD"]
        subject += " outside the sandbox, with all of your own rights"
        reasons.append(f'The model says: "{one_line(leaves, 300)}"')
    detail = "\n".join(filter(None, [*shown, preview])) or json.dumps(call.arguments, indent=2, ensure_ascii=False)
    return " ".join([f"Allow {subject}?", *reasons]), detail


def _as_bash(name: str, value: str | None) -> str:
    return f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
