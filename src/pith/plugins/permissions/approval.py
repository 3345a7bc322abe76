from msgspec.structs import replace

from pith import Action, Call, CodingAgent, CommandError, Outcome, Plugin, Refusal, Result, SettingsError
from pith.events import Notice
from pith.host.control_codes import visible
from pith.plugins.permissions import asking, auto, modes, rules
from pith.plugins.permissions.policy import Policy

IN_PLAN_MODE = "Not run: this is plan mode, which only reads. Explore with read, grep and glob, then give your plan."
IN_AUTO_MODE = "Mode auto: commands have no network. If one needs it, even for localhost, give bash network=true."

PLUGIN = Plugin(
    "consent",
    "Asks for approval, by the mode and the rules.",
    stage="guards",
    uses=["undo"],
    after=["pithignore", "sandbox"],
    settings=rules.RuleSettings,
    enforces=["mode=plan", "mode=auto", "deny", "ask"],
)


def is_read_only(agent: CodingAgent, command: str) -> bool:
    """Whether a command surely only reads. None is judged to while approval is switched off."""
    return PLUGIN.name in agent.plugins and agent.state(Policy).is_read_only(command)


def setup(agent: CodingAgent) -> None:
    policy = agent.state(Policy, lambda: Policy(agent))
    shell, told_of_auto = agent.workspace.shell, False
    shell.limit = policy.limit
    modes.setup(agent)
    if policy.deny.has("Read"):
        agent.workspace.hiding.append(lambda path: bool(policy.deny.path("Read", path)))

    @agent.on("unwrap_call")
    def note_the_models_call(call: Call) -> None:
        policy.proposed = call.id

    @agent.on("before_tool")
    def forbid(action: Action) -> Refusal | None:
        mode = modes.current(agent)
        if mode == "plan" and not policy.fits_a_plan(action):
            return Refusal(IN_PLAN_MODE)
        if reason := policy.why_denied(action):
            return Refusal(reason)
        if policy.preapproved(action) and (path := policy.searches_hidden_file(action)):
            name = agent.workspace.relative(path)
            return Refusal(f"Not run: it would show {name}, which the user has hidden. The grep tool skips such files.")
        return None

    @agent.on("ask_consent")
    async def approve(action: Action) -> Refusal | None:
        try:
            needs, limit = policy.judge(action)
        except SettingsError as error:
            agent.emit(Notice("consent", str(error), "error"))
            return Refusal(f"Not run: {error}", wants_consent=True)
        if needs and (refusal := await asking.ask(agent, policy, action, needs)):
            return refusal
        if modes.current(agent) == "plan" and not action.effects.read_only:  # perhaps since the question opened
            if not policy.fits_a_plan(action):
                return Refusal(IN_PLAN_MODE)
            limit = "except_temp"
        if policy.reason_to_leave(action):
            # The user has seen the model's exports only in a question, and one such as GIT_SSH could run anything.
            shell.exempt(action.effects.command, with_exports=bool(needs))
            agent.record("sandbox.left", action.call.id)
        policy.approved.setdefault(action.call.id, action)
        if action.effects.command:
            policy.limits.setdefault(action.call.id, limit)
            policy.terminal_is_online |= action.tool.owner == "terminal" and not limit
        return None

    @agent.on("after_tool")
    def forget_call(result: Result, call: Call) -> None:
        policy.approved.pop(call.id, None)
        policy.limits.pop(call.id, None)
        policy.analyze.cache_clear()
        shell.exempt(None)  # one that was not used expires

    @agent.on("before_request")
    def announce_auto_mode(_: object) -> None:
        nonlocal told_of_auto
        shell.exempt(None)  # after an interrupt
        if not told_of_auto and modes.current(agent) == "auto" and agent.settings.network:
            told_of_auto = True
            if not auto.why_unavailable(agent):
                agent.note(IN_AUTO_MODE)

    if not agent.parent:
        unapproved = agent.state(asking.Unapproved)
        agent.on("turn_start")(lambda _: unapproved.clear())

        @agent.on("turn_end")
        def say_what_was_refused(outcome: Outcome) -> Outcome | None:
            return replace(outcome, reason=unapproved.summary()) if outcome.status == "refused" and unapproved else None

        about = "List the rules. `allow RULE` remembers one for this project; `forget N` or `forget all` drops it."
        agent.command("/permissions", about)(lambda words: _permissions_command(agent, policy.remembered, words))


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
