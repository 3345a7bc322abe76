"""Once a call is not approved, the rest of its reply only reads."""

import pytest

from pith.testing import call, together

WRITE, TOUCH = call("write", path="a", content="x"), call("bash", command="touch later")
ALLOWED = {"allow": ["Bash(touch *)", "Edit(free)"], "profile": "large"}


@pytest.mark.parametrize(
    "later",
    [
        TOUCH,
        call("write", path="free", content="x"),
        call("write", path="would-ask", content="x"),
        call("agent", task="Make a file."),
        call("remember", text="The file a exists."),
    ],
    ids=["allowed command", "allowed write", "write that asks", "sub-agent", "memory"],
)
def test_only_reading_goes_on_after_a_no(attended, work, later):
    work.put({"old": "needle\n"})
    t, user = attended("no", "yes", **ALLOWED)
    outcome = t.run(together(WRITE, call("read", path="old"), later, call("bash", command="cat old")))
    assert {result.name: result.status for result in t.results if "needle" in result.text} == {
        "read": "ok",
        "bash": "ok",
    }
    assert [result.call_id for result in t.results if result.status == "skipped"] == [later.calls[0].id]
    assert (len(user.asked), set(work.files()), outcome.status) == (1, {"old"}, "refused")


def test_the_next_reply_may_change_things_and_the_turn_still_counts_as_refused(attended, work):
    t, _ = attended("no", **ALLOWED)
    assert t.run(WRITE, TOUCH).status == "refused"
    assert set(work.files()) == {"later"}


def test_a_no_to_a_sub_agent_skips_the_rest_of_its_parents_reply(attended, work):
    t, user = attended("no", **ALLOWED)
    t.run(together(call("agent", task="Write a.", kind="worker"), TOUCH), WRITE, "I was told no.")
    assert (len(user.asked), t.results[-1].status, work.files()) == (1, "skipped", {})


def test_a_call_that_nobody_can_approve_skips_the_rest_too(trial, work):
    t = trial(yes=False, **ALLOWED)
    t.run(together(WRITE, TOUCH))
    assert ([result.status for result in t.results], work.files()) == (["denied", "skipped"], {})
