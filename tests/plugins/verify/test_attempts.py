"""--verify, --attempts and escalation."""

import subprocess

import pytest

from pith import Reply, events
from pith.core.events import Answer
from pith.core.messages import Usage
from pith.host.checks import failure_excerpt
from pith.testing import ScriptedModel, call

CHECK = "test -f right || { echo Error: no-$((1+1)); false; }"


def writes(name):
    return call("write", path=name, content="x")


@pytest.mark.parametrize("profile", ["small", "large"])
def test_the_model_cannot_finish_while_the_check_fails(trial, profile):
    one = trial(profile=profile, verify=CHECK)
    outcome = one.run(call("bash", command="mkdir sub; cd sub"), "All done!", writes("../right"))
    assert (outcome.status, outcome.answer) == ("done", "done")
    assert "Error: no-2" in one.news(2)


def test_the_rounds_run_out_with_exit_3(cli):
    done = cli.run(flags=("--yes", "--verify", CHECK))
    assert (done.returncode, len(cli.server.requests)) == (3, 4)
    assert "still fails (exit code 1): Error: no-2" in done.stderr


def test_a_check_that_hangs_is_ended(small):
    outcome = small(verify="sleep 60", verify_timeout=0.2, verify_rounds=0).run()
    assert "ran out of time" in outcome.reason


def test_a_plan_is_not_checked_and_a_refusal_is_not_pressed(small):
    assert small(verify="false", mode="plan").run().status == "done"
    outcome = small(verify="false", mode="ask").run(writes("a"))
    assert (outcome.status, outcome.steps) == ("refused", 2)


def test_the_telling_part_has_the_first_failure_and_the_end():
    noise = [f"test_{n} passed" for n in range(2000)]
    part = failure_excerpt("\n".join([*noise, "    x = add(2, 2)", "E   assert 5 == 4", *noise, "1 failed"]), 1000)
    assert len(part) <= 1000
    assert "    x = add(2, 2)\nE   assert 5 == 4" in part
    assert part.endswith("1 failed")


def test_a_failed_attempt_is_rolled_back_and_stays_reachable(small, work):
    work.put({"kept": "old\n"})

    def user_saves(_):
        work.put({"mine": "saved meanwhile"})
        one.agent.note("Use tabs.", by_user=True)
        return call("bash", command="echo new > kept; mkdir sub; cd sub; touch made")

    one = small(verify=CHECK, attempts=3, verify_rounds=0, sampling={"temperature": 0.2, "seed": 1})
    outcome = one.run(writes("wrong"), user_saves, "All done!", writes("right"))
    assert work.files() == {"kept": b"old\n", "mine": b"saved meanwhile", "right": b"x"}
    assert not (work / "sub").exists()
    assert (outcome.status, outcome.changed) == ("done", ("right",))

    fresh = one.model.requests[3]
    [opening] = fresh.messages
    assert opening.text.startswith("Do the task.")
    assert "Use tabs." in opening.text
    assert "Attempt 1 changed kept, sub/made, wrong." in opening.text
    assert "Error: no-2" in opening.text
    assert fresh.sampling == {"temperature": 0.4, "seed": 3}

    [how] = [text.partition("To see it: ")[2] for text in one.notices("attempts") if "To see it" in text]
    subprocess.run(f"{how} | git apply --exclude=mine", shell=True, cwd=work.path, check=True)
    assert (work.files()["kept"], work.files()["wrong"]) == (b"new\n", b"x")


def test_if_none_passes_the_last_stays_and_undo_takes_it_back(small, work):
    one = small(verify=CHECK, attempts=3, verify_rounds=0)
    outcome = one.run(writes("a"), "done", writes("b"), "done", writes("c"))
    assert (outcome.status, list(work.files())) == ("stopped", ["c"])
    assert "None of 3 attempts passed" in outcome.reason
    assert "Attempt 1 changed a." in one.news(4)
    assert "Attempt 2 changed b." in one.news(4)
    one.agent._runner.run(one.agent.run_command("/undo"))
    assert not work.files()


def test_an_attempt_keeps_the_earlier_turns_and_their_work(small, work):
    one = small(attempts=2, verify_rounds=0, verify="test ! -f wrong")
    one.run(writes("first"), task="One.")
    one.run(writes("wrong"), "done", writes("second"), task="Two.")
    assert sorted(work.files()) == ["first", "second"]
    assert [message.text[:4] for message in one.model.requests[4].messages] == ["One.", "", "Crea", "done", "Two."]


def test_a_loop_ends_the_attempt_and_not_the_task(small, work):
    one = small(verify=CHECK, attempts=2)
    assert one.run(writes("wrong"), *[call("glob", pattern="*")] * 5, writes("right")).status == "done"
    assert list(work.files()) == ["right"]


@pytest.mark.parametrize(
    ("name", "is_new", "is_reported"),
    [
        ("tests/data.txt", False, True),
        ("calc_test.go", False, True),
        ("check.sh", False, True),
        ("conftest.py", True, True),
        ("test_new.py", True, False),
        ("latest.py", False, False),
    ],
)
def test_a_change_to_the_tests_is_reported(small, work, name, is_new, is_reported):
    work.put({"check.sh": "true\n"} | ({} if is_new else {name: "true\n"}))
    one = small(verify="sh check.sh")
    assert one.run(call("bash", command=f"echo >> {name}")).status == "done"
    assert any(f"checked by: {name}" in text for text in one.notices("attempts")) == is_reported


@pytest.fixture
def escalating(small):
    def make(*steps, **options):
        stronger = ScriptedModel(*steps)
        stronger.info.name = "strong"
        one = small(escalate="strong", **options)
        one.agent.connect = {"strong": stronger}.get
        return one, stronger

    return make


LOOP = [call("bash", command="echo no-$((1+1)); false")] * 5


def test_a_loop_hands_the_task_over_with_a_digest_for_that_turn(escalating, work):
    paid = Usage(1000, 0, 10, 0.25)
    one, stronger = escalating(Reply(calls=writes("right").calls, usage=paid), Reply("Mended.", usage=paid))
    outcome = one.run(writes("begun"), *LOOP, task="Mend 4417.")
    assert (outcome.status, outcome.answer, outcome.changed) == ("done", "Mended.", ("begun", "right"))
    [opening] = stronger.requests[0].messages
    for part in ("Mend 4417.", "Stopped a loop", "no-2 [exit code 1] (5 times)", "begun"):
        assert part in opening.text
    summary = one.notices("escalation")[-1]
    assert "scripted took 6 steps" in summary
    assert "strong then took 2 steps (2,000 tokens in, 20 out, $0.5000)" in summary
    assert one.run().answer == "done"
    shown = [state.value for state in one.seen(events.State) if state.key == "model"]
    assert ("strong" in shown, shown[-1]) == (True, "scripted")


def test_the_stronger_model_comes_after_the_last_attempt_and_is_checked_too(escalating, work):
    one, stronger = escalating("Nothing to do.", writes("right"), "Mended.", verify=CHECK, attempts=2, verify_rounds=1)
    outcome = one.run(writes("a"), "done", "done", writes("b"), "done", "done")
    assert (outcome.status, sorted(work.files())) == ("done", ["b", "right"])
    assert "Attempt 2 changed b." in stronger.requests[0].messages[0].text
    assert stronger.requests[0].sampling == {}


def test_it_escalates_only_once(escalating):
    one, stronger = escalating(*LOOP * 3)
    assert one.run(*LOOP).status == "stopped"
    assert len(stronger.requests) == 5


@pytest.mark.parametrize("option", ["yes", "no"])
def test_it_asks_before_anything_leaves_the_machine(escalating, option):
    def answer(question):
        asked.append((question.text, len(stronger.requests)))
        return Answer(option)

    asked = []
    one, stronger = escalating("Mended.", on_question=answer)
    assert one.run(*LOOP).status == ("done" if option == "yes" else "stopped")
    assert [("leave this machine" in text, sent) for text, sent in asked] == [(True, 0)]
    assert len(stronger.requests) == (option == "yes")


def test_a_limit_is_not_escalated(escalating):
    one, stronger = escalating(max_steps=2)
    assert one.run(*LOOP).status == "stopped"
    assert not stronger.requests


def test_with_p_the_setting_is_the_consent(cli):
    cli.server.rest = lambda body: "Mended." if body["model"] == "strong" else LOOP[0]
    done = cli.run(flags=("--yes", "--set", "escalate=strong"))
    assert (done.returncode, done.stdout) == (0, "Mended.\n")
    assert "strong then took 1 step" in done.stderr


def test_a_rollback_spares_what_the_user_saved_over_the_models_change(small, work):
    def user_saves(_):
        work.put({"both": "the user's"})
        return "done"

    one = small(verify=CHECK, attempts=2, verify_rounds=0)
    one.run(writes("both"), user_saves, writes("right"))
    assert work.files()["both"] == b"the user's"
    assert "Not rolled back: both (changed since)." in one.notices("attempts")


def test_attempts_work_without_undo(small, work):
    one = small(verify=CHECK, attempts=2, verify_rounds=0, features={"undo": False})
    one.run(call("bash", command="touch wrong"), "done", writes("right"))
    assert list(work.files()) == ["right"]


def test_each_attempt_starts_from_the_same_bytes(small, work):
    work.put({"log": "0\n"})
    one = small(verify=CHECK, attempts=4, verify_rounds=0)
    one.run(*(step for n in (1, 1, 3) for step in (call("bash", command=f"echo {n} >> log"), "done")), writes("right"))
    assert work.files() == {"log": b"0\n", "right": b"x"}
    assert not [text for text in one.notices("attempts") if "Not rolled" in text]
