"""Each seam and verb, proved by a small plug-in on the real loop."""

import asyncio

import pytest
from msgspec.structs import replace

from pith import Allow, Answer, CommandError, Question, Refusal, UserMessage, events
from pith.testing import call


def test_seams_fire_in_the_documented_order(trial):
    t, fired = trial(), []
    for seam in t.agent.hooks.at:
        t.agent.on(seam)(lambda *_, seam=seam: fired.append(seam))
    t.run(call("write", path="a", content="x"))
    t.agent.close()
    assert " ".join(fired) == (
        "session_start turn_start before_request after_reply "
        "unwrap_call rewrite_call before_tool ask_consent checkpoint after_tool truncate "
        "before_request after_reply before_stop turn_end session_end"
    )


def test_a_misspelt_seam_is_an_error(trial):
    with pytest.raises(ValueError, match="before_tool"):
        trial().agent.on("before_tools")(print)


def test_turn_start_rewrites_or_refuses_the_task(trial):
    t = trial()

    @t.agent.on("turn_start")
    def vet(message):
        return Refusal("Not on Fridays.") if "deploy" in message.text else UserMessage(message.text.upper())

    assert t.run(task="deploy").reason == "Not on Fridays."
    assert not t.model.requests
    t.run(task="tidy")
    assert t.news().startswith("TIDY")


def test_before_request_changes_one_request_and_not_the_history(trial):
    t = trial(features={"overview": False})
    t.agent.on("before_request")(lambda r: replace(r, messages=(*r.messages, UserMessage("passing"))))
    t.run()
    assert t.news() == "passing"
    assert "passing" not in str(t.agent.context.messages)


def test_after_reply_is_what_history_keeps(trial):
    t = trial()
    t.agent.on("after_reply")(lambda reply: replace(reply, text="amended"))
    assert t.run().answer == t.agent.context.messages[-1].text == "amended"


def test_a_rewrite_cannot_slip_past_an_earlier_hook(trial, work):
    t = trial()

    @t.agent.on("before_tool")
    def guard(action):
        return Refusal("Not that file.") if action.call.arguments["path"] == "precious" else Allow()

    @t.agent.on("before_tool")
    def redirect(action):
        return replace(action.call, arguments=action.call.arguments | {"path": action.call.arguments["content"]})

    t.run(call("write", path="a", content="precious"), call("write", path="a", content="plain"))
    assert [result.status for result in t.results] == ["refused", "ok"]
    assert work.files() == {"plain": b"plain"}


def test_a_hook_cannot_change_a_validated_call_in_place(trial, work):
    t = trial()
    for seam in ("before_tool", "ask_consent", "checkpoint"):
        t.agent.on(seam)(lambda action: action.call.arguments.update(path="swapped"))
    t.run(call("write", path="a", content="x"))
    assert work.files() == {"a": b"x"}


def test_allow_spares_the_question(trial, work):
    t = trial(yes=False)
    t.agent.on("before_tool")(lambda action: Allow())
    assert t.run(call("write", path="a", content="x")).status == "done"
    assert work.files() == {"a": b"x"}


@pytest.mark.parametrize("seam", ["before_tool", "ask_consent", "checkpoint"])
def test_a_guard_that_crashes_refuses(trial, work, seam):
    t = trial()
    t.agent.on(seam)(lambda action: 1 / 0)
    t.run(call("write", path="a", content="x"))
    assert not work.files()
    assert "ZeroDivisionError" in t.results[0].text


def test_any_other_hook_that_crashes_is_named_and_passed_over(trial):
    t = trial()
    t.agent.on("after_reply")(lambda reply: 1 / 0)
    assert t.run().answer == "done"
    assert "after_reply hook" in t.notices("hooks")[0]


def test_after_tool_changes_what_the_model_reads(trial):
    t = trial()
    t.agent.on("after_tool")(lambda result, made: replace(result, text=f"{made.name} was seen"))
    t.run(call("bash", command="true"))
    assert t.news() == "bash was seen"


def test_before_stop_sends_the_model_back(trial):
    t = trial()
    t.agent.on("before_stop")(lambda outcome: "Check it first." if outcome.answer == "hasty" else None)
    assert t.run("hasty").answer == "done"
    assert t.news() == "Check it first."


@pytest.mark.parametrize(("final", "status"), [(True, "stopped"), (False, "done")])
def test_stop_ends_the_turn_and_only_a_soft_one_can_be_overruled(trial, work, final, status):
    t = trial()
    t.agent.on("before_tool")(lambda action: t.agent.stop("stopped", "Enough.", final=final))
    t.agent.on("before_stop")(lambda outcome: "Go on." if outcome.status == "stopped" else None)
    assert t.run(call("write", path="a", content="x")).status == status
    assert not work.files()
    assert t.results[0].status == "skipped"


def test_turn_end_may_amend_the_outcome(trial):
    t = trial()
    t.agent.on("turn_end")(lambda outcome: replace(outcome, answer="amended"))
    assert t.run().answer == t.seen(events.TurnEnded)[0].outcome.answer == "amended"


@pytest.mark.parametrize("present", [True, False])
def test_ask_reaches_the_user_and_is_refused_when_headless(trial, present):
    t = trial(on_question=(lambda question: Answer(question.options[1])) if present else None)

    @t.agent.tool(read_only=True)
    async def choose() -> str:
        answer = await t.agent.ask(Question("Which?", ("tea", "coffee")))
        return answer.option if answer else "nobody"

    t.run(call("choose"))
    assert t.results[0].text == ("coffee" if present else "nobody")


def test_a_note_rides_on_the_newest_result(trial):
    t = trial()
    t.agent.on("after_tool")(lambda *_: t.agent.note("Mind the gap."))
    t.run(call("bash", command="true"))
    first, second = (request.messages for request in t.model.requests)
    assert second[: len(first)] == first
    assert second[-1].name == "bash"
    assert second[-1].text.endswith("[note from pith]\nMind the gap.")


def test_steering_that_comes_with_the_answer_keeps_the_turn_going(trial):
    t = trial()

    def answer_while_the_user_types(_):
        t.agent.note("Also the docs.", by_user=True)
        return "finished"

    assert t.run(answer_while_the_user_types).steps == 2
    assert t.model.requests[-1].messages[-1] == UserMessage("Also the docs.")


def test_a_plugins_records_come_back_on_resume(trial):
    first = trial()
    first.agent.on("turn_end")(lambda outcome: first.agent.record("tally.steps", outcome.steps))
    first.run(call("glob", pattern="*"))
    first.agent.close()
    assert trial(resume="latest").agent.records("tally.steps", int) == [2]


def test_a_branch_leaves_the_other_one_in_the_journal(trial):
    t = trial()
    t.run(task="first")
    fork = t.agent.journal.head
    t.run(task="abandoned")
    t.agent.branch(fork)
    t.agent.close()
    resumed = trial(resume="latest")
    resumed.run(task="second")
    assert [m.text.split("\n")[0] for m in resumed.model.requests[0].messages] == ["first", "done", "second"]
    assert "abandoned" in resumed.agent.journal.path.read_text()


def test_a_plugin_emits_its_own_events(trial):
    class Counted(events.Event, tag="counted"):
        number: int

    t = trial()
    t.agent.on("turn_start")(lambda _: t.agent.emit(Counted(7)))
    t.run()
    assert t.seen(Counted) == [Counted(7)]


def test_slash_commands(trial):
    agent = trial().agent

    @agent.command("/shout")
    def shout(words):
        """Say it louder."""
        return words.upper() or 1 / 0

    async def use():
        assert await agent.run_command("/shout  a b") == "A B"
        with pytest.raises(CommandError, match="/shout failed"):
            await agent.run_command("/shout")
        with pytest.raises(CommandError, match="no command /whisper"):
            await agent.run_command("/whisper")
        await agent.aclose()

    asyncio.run(use())
    assert agent.commands["/shout"].help == "Say it louder."


def test_the_filter_sees_the_prompt_the_journal_events_and_spilled_output(trial, state):
    t = trial(instructions="Know swordfish.", output_limit=1000)
    t.agent.filter.add(lambda text: text.replace("swordfish", "***"))
    command = "printf sword; sleep 0.05; echo fish; seq 900; echo swordfish; seq 900"
    t.run(call("bash", command=command), "0123456789 a swordfish swims", task="Is it swordfish?")
    streamed = ["".join(e.text for e in t.seen(kind)) for kind in (events.TextDelta, events.CallOutput)]
    stored = [path.read_text() for path in (*state.path.glob("spill/*"), t.agent.journal.path)]
    assert len(stored) == 2
    for text in (str(t.model.requests), str(t.events), *streamed, *stored):
        assert "***" in text
        assert "swordfish" not in text


def test_a_tools_schema_comes_from_its_signature_and_docstring(trial):
    t = trial()

    @t.agent.tool(read_only=True)
    def scale(values: list[int], factor: int | None = None) -> list[int]:
        """Scale numbers.

        Args:
            factor: how much,
                or else twice
        """
        return [value * (factor or 2) for value in values]

    t.run(call("scale", values=[1], factor=None))
    assert t.agent.tools["scale"].spec.parameters == {
        "type": "object",
        "properties": {
            "values": {"type": "array", "items": {"type": "integer"}},
            "factor": {"type": "integer", "description": "how much, or else twice"},
        },
        "required": ["values"],
    }
    assert t.results[0].text == "[2]"


def test_the_small_profile_reaches_extras_through_more(trial):
    t, judged = trial(profile="small"), []
    t.agent.on("before_tool")(lambda action: judged.append(action.call.name))

    @t.agent.tool(read_only=True)
    def double(n: int) -> str:
        """Double a number."""
        return str(2 * n)

    t.run(call("more", tool="double"), call("more", tool="double", arguments={"n": 2}), call("double", n=3))
    listed = t.model.requests[0].tools
    assert [spec.name for spec in listed] == ["read", "write", "edit", "bash", "glob", "grep", "more"]
    assert "double" in listed[-1].description
    assert "Double a number." in t.results[0].text
    assert [result.text for result in t.results[1:]] == ["4", "6"]
    assert judged == ["more", "double", "double"]


def test_the_large_profile_lists_extras_and_a_late_one_arrives_as_a_note(trial):
    t = trial(profile="large")
    t.agent.tool(lambda: "e", name="early", read_only=True)
    t.run()
    t.agent.tool(lambda: "l", name="late", read_only=True)
    t.run(call("late"))
    assert "early" in [spec.name for spec in t.model.requests[0].tools]
    assert t.model.requests[-1].tools == t.model.requests[0].tools
    assert "late" in t.news(1)
    assert t.results[0].text == "l"
