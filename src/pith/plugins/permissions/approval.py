import json

from pith import Action, Call, CodingAgent, CommandError, Plugin, Question, Refusal, Result, SettingsError
from pith.events import Notice
from pith.host.control_codes import visible
from pith.host.words import some
from pith.plugins.permissions import modes, rules
from pith.plugins.permissions.policy import Policy, Requirement

IN_PLAN_MODE = "Not run: this is plan mode, which only reads. Explore with read, grep and glob, then give your plan."
CANNOT_ASK = "Not run: it needs approval, and nobody can be asked. Say what you would do instead."

PLUGIN = Plugin(
    "consent",
    "Asks for approval, by the mode and the rules.",
    stage="guards",
    after=["pithignore", "sandbox"],
    settings=rules.RuleSettings,
    enforces=["mode=plan", "deny", "ask"],
)


def is_read_only(agent: CodingAgent, command: str) -> bool:
    """Whether a command surely only reads. None is judged to while approval is switched off."""
    return PLUGIN.name in agent.plugins and agent.state(Policy).is_read_only(command)


def declined(reason: str) -> Refusal:
    advice = reason or "Do not try it another way; ask what they want."
    return Refusal(f"Not run: the user said no. {advice}", wants_consent=True, details={"user_reason": reason})


def setup(agent: CodingAgent) -> None:
    policy = agent.state(Policy, lambda: Policy(agent))
    modes.setup(agent)
    if policy.deny.has("Read"):
        agent.workspace.hiding.append(lambda path: bool(policy.deny.path("Read", path)))

    @agent.on("before_tool")
    def forbid(action: Action) -> Refusal | None:
        mode = modes.current(agent)
        if mode == "plan" and not action.effects.read_only:
            return Refusal(IN_PLAN_MODE)
        if reason := policy.why_denied(action):
            return Refusal(reason)
        if (mode == "yes" or action.allowed) and (path := policy.searches_hidden_file(action)):
            name = agent.workspace.relative(path)
            return Refusal(f"Not run: it would show {name}, which the user has hidden. The grep tool skips such files.")
        return None

    @agent.on("ask_consent")
    async def approve(action: Action) -> Refusal | None:
        if action.effects.command and action.effects.command == agent.workspace.shell.exempted:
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
        policy.approved.setdefault(action.call.id, action)
        return None

    @agent.on("after_tool")
    def forget_call(result: Result, call: Call) -> None:
        policy.approved.pop(call.id, None)
        policy.analyze.cache_clear()

    if not agent.parent:
        about = "List the rules. `allow RULE` remembers one for this project; `forget N` or `forget all` drops it."
        agent.command("/permissions", about)(lambda words: _permissions_command(agent, policy.remembered, words))


async def _ask(agent: CodingAgent, policy: Policy, action: Action, needs: list[Requirement]) -> Refusal | None:
    call, effects = action.call, action.effects
    reasons = list(dict.fromkeys(need.reason for need in needs if need.reason))[:3]
    if not agent.can_ask:
        # A plan that was finished without this is still a finished plan.
        return Refusal(" ".join([CANNOT_ASK, *reasons]), wants_consent=modes.current(agent) != "plan")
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
    who = "a sub-agent's " if agent.parent else ""
    text = " ".join([f"Allow {who}{call.name}?", *reasons])
    options = ("yes", always, "no") if offered else ("yes", "no")
    answer = await agent.ask(Question(visible(text), options, visible(detail), call))

    if answer is None:
        return Refusal(CANNOT_ASK, wants_consent=True)
    choice = answer.option.partition(" ")[0]
    if choice == "always" and offered:
        try:
            policy.remembered.update(add=patterns)
        except OSError as error:
            agent.emit(Notice("consent", f"Allowed only this once: cannot save the rule: {error}", "warning"))
    return None if choice in ("yes", "always") else declined(answer.text)


def _permissions_command(agent: CodingAgent, remembered: rules.Remembered, words: str) -> str:
    verb, _, rest = (part.strip() for part in words.partition(" "))
    try:
        if verb == "allow":
            remembered.update(add=[rules.parse(rest, "/permissions").text])
        elif verb == "forget":
            chosen = [rule for number, rule in enumerate(remembered.read(), 1) if rest in ("all", str(number), rule)]
            if not chosen and rest != "all":
                raise CommandError(f"No remembered rule is {rest!r}. Give its number, as /permissions lists it.")
            remembered.update(remove=chosen)
        elif verb:
            raise CommandError("Use /permissions, /permissions allow RULE, or /permissions forget N.")
        saved = remembered.read()
    except SettingsError as error:
        raise CommandError(str(error)) from None
    mode, settings, sandbox = agent.settings.mode, agent.settings_of(rules.RuleSettings), agent.workspace.shell.sandbox
    lines = [f"Mode {mode}: {modes.ABOUT[mode]}."]
    lines.append(f"Sandbox: {sandbox.back_end if sandbox else 'none'}.")
    lines.append(f"Folders: {', '.join(map(str, agent.workspace.boundary.work_folders))}")
    for name, texts in (("deny", settings.deny), ("ask", settings.ask), ("allow", settings.allow)):
        lines += [f"{name}: {text}" for text in texts]
    lines.append("Remembered for this project:" if saved else "Nothing is remembered for this project.")
    return visible("\n".join(lines + [f"  {number}. {rule}" for number, rule in enumerate(saved, 1)]))
