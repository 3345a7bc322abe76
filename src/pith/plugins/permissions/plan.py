from pith import CodingAgent, ModelError, Outcome, Plugin, Question, Section, UserMessage
from pith.events import Notice, State
from pith.host.control_codes import visible
from pith.plugins.permissions import modes

ENTERED = (
    "Plan mode: change nothing. Read and search as much as you need, then answer with a plan: "
    "the steps in order, the files that each changes, and how to check the result."
)
MAY_RUN = "You may run a command, such as a test: it can write only in $TMPDIR, and has no network."
LEFT = "Plan mode is over: you may change files and run commands again."
APPROVED = "The user approved your plan, and plan mode is over. Carry it out now, step by step."
CHOICES: dict[str, modes.Mode] = {
    "yes, and ask before each change": "ask",
    "yes, and edit files unasked": "edits",
    "yes, and do anything inside the sandbox unasked": "yes",
}
MORE_CHOICES: dict[str, modes.Mode] = {"auto mode: yes, and edit files and run offline commands unasked": "auto"}
KEEP_PLANNING = "no, stay in plan mode"
LONGEST_KEPT_PLAN = 6000


class PlanSettings(Section):
    plan_model: str | None = None
    """The model that carries out an approved plan. Left out, the one that made it."""


PLUGIN = Plugin(
    "plan",
    "Plan mode: the model proposes, and acts once you approve.",
    stage="guards",
    after=["consent"],
    settings=PlanSettings,
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_request")
    def announce_mode_change(_: object) -> None:
        told = [False, *agent.records("plan.told", bool)][-1]  # does the model believe that it is in plan mode?
        if (planning := modes.current(agent) == "plan") != told:
            reading = "You can only read and search: change nothing."
            entered = f"{ENTERED} {MAY_RUN}" if agent.workspace.shell.sandbox else ENTERED
            agent.note((reading if agent.parent else entered) if planning else LEFT)
            agent.record("plan.told", planning)

    if agent.parent:
        return

    @agent.on("before_stop")
    async def present(outcome: Outcome) -> str | None:
        if agent.settings.mode != "plan" or outcome.status != "done" or not outcome.answer.strip():
            return None
        options, plan = (*CHOICES, KEEP_PLANNING), visible(outcome.answer)
        answer = await agent.ask(Question("Carry out this plan?", options, plan, more_options=tuple(MORE_CHOICES)))
        if not answer:
            return None
        if not (mode := "ask" if answer.option == "yes" else (CHOICES | MORE_CHOICES).get(answer.option)):
            return f"Not approved yet. Revise the plan. The user says: {answer.text}" if answer.text else None
        if name := agent.settings_of(PlanSettings).plan_model:
            try:
                agent.use_model(name)
            except ModelError as error:
                agent.stop("error", f"The plan was not carried out, since plan_model cannot be used. {error}")
                return None
            agent.emit(State("model", agent.model.info.name))
            agent.emit(Notice("plan", f"{agent.model.info.name} carries out the plan."))
        modes.switch(agent, mode)
        agent.record("plan.approved", outcome.answer)
        agent.record("plan.told", False)
        return APPROVED

    @agent.on("before_compact")
    def keep_the_plan() -> str | None:
        if agent.settings.mode == "plan":
            return ENTERED
        plans = agent.records("plan.approved", str)
        return f"The plan that the user last approved:\n{plans[-1][:LONGEST_KEPT_PLAN]}" if plans else None

    @agent.command("/plan")
    def plan(task: str) -> str | UserMessage:
        """Explore and plan before anything is changed. A task may follow."""
        modes.switch(agent, "plan")
        return UserMessage(task) if task else f"Mode plan: {modes.ABOUT['plan']}. /mode ask leaves it."
