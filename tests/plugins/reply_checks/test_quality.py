"""The quality monitor and the loop stop."""

import itertools

import pytest

from pith import Reply, events
from pith.plugins.reply_checks.quality import announces_an_action
from pith.testing import call, together
from support.server import Raw, chunk

FAILS = call("bash", command="echo took $RANDOM.5s; false")


def notes(one):
    found = (request.messages[-1].text.partition("[note from pith]\n")[2] for request in one.model.requests)
    return list(found)


@pytest.mark.parametrize("profile", ["small", "large"])
def test_a_repeat_is_corrected_twice_and_then_stopped(trial, profile):
    one = trial(profile=profile, features={"overview": False, "guidance": False})
    outcome = one.run(*[FAILS] * 9)
    assert (outcome.status, outcome.steps) == ("stopped", 5)
    assert "bash echo took" in outcome.reason
    assert [bool(note) for note in notes(one)] == [False, False, False, True, True]
    assert len(set(notes(one))) == 3
    assert one.run(FAILS, FAILS).status == "done"


@pytest.mark.parametrize("length", [2, 3, 7])
def test_a_cycle_is_stopped(small, length):
    outcome = small().run(*[call("glob", pattern=f"*.{n}") for n in range(length)] * 10)
    assert (outcome.status, outcome.steps) == ("stopped", 4 * length + 1)


def test_an_edit_and_its_reverse_are_a_loop(small, work):
    work.put({"a": "x"})
    there, back = (call("edit", path="a", old_string=old, new_string=new) for old, new in ("xy", "yx"))
    assert small().run(*[there, back] * 10).status == "stopped"


def test_a_command_that_succeeds_and_changes_nothing_is_a_loop(small):
    outcome = small().run(*[call("bash", command="echo x > a")] * 9)
    assert (outcome.status, outcome.steps) == ("stopped", 5)


@pytest.mark.parametrize(
    "steps",
    [
        [step for n in range(6) for step in (call("write", path=f"f{n}", content="x"), FAILS)],
        [step for n in range(6) for step in (call("bash", command=f"echo {n} > f"), FAILS)],
        [call("bash", command="echo x >> log")] * 7,
        [call("bash", command="sleep 0; test -f ready")] * 7,
        [together(*[call("glob", pattern="*")] * 6)],
        [call("bash", command="sleep 60", background=True), *[call("job", id=1)] * 8],
    ],
)
def test_legitimate_repeats_get_no_correction(small, steps):
    one = small()
    assert one.run(*steps).status == "done"
    assert not one.notices("loop_stop")


def test_a_model_that_also_finds_new_things_is_not_stopped(small):
    steps = [step for n in range(8) for step in (call("glob", pattern=f"*.{n}"), call("glob", pattern="*"))]
    assert small().run(*steps).status == "done"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(" \n"), "empty"),
        (Reply(reasoning="Hmm."), "empty"),
        (Reply("The bug is in add(). I will now fix it."), "no call"),
        (Reply("Well. " + "The test fails because it fails. " * 20), "same words"),
    ],
)
def test_a_useless_reply_is_corrected_twice_and_then_stopped(small, reply, reason):
    one = small()
    outcome = one.run(*[reply] * 5)
    assert (outcome.status, outcome.steps) == ("stopped", 3)
    assert reason in outcome.reason
    assert one.news(1) != one.news(2)
    assert one.run(reply, reply, call("glob", pattern="*"), reply).answer == "done"


def test_empty_replies_are_counted_across_questions_about_a_quoted_call(small):
    quoted = '{"name": "write", "arguments": {"path": "a", "content": "x"}}\n\nCreated a (1 line).'
    one = small()
    outcome = one.run(*[quoted, Reply("\n")] * 9)
    assert (outcome.status, outcome.steps) == ("stopped", 6)
    assert "empty" in outcome.reason
    assert len(one.notices("repair")) == 3


def test_unknown_tools_are_corrected_and_then_stopped(small):
    one = small()
    outcome = one.run(*(call(f"teleport{n}") for n in range(9)))
    assert (outcome.status, outcome.steps) == ("stopped", 5)
    assert "Only these tools exist: read" in notes(one)[3]


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_an_endless_repetition_is_cut_and_history_keeps_one_round(small, server, field):
    server.steps = [Raw(itertools.chain([chunk({field: "Look: "})], itertools.repeat(chunk({field: "again and "}))))]
    one = small(model="scripted", base_url=server.url)
    assert one.agent.run("Go.").answer == "done"
    reply = one.agent.context.messages[1]
    assert (reply.text + reply.reasoning).strip() == "Look: again and"
    assert "repeat" in server.last_message()


@pytest.mark.parametrize(
    "text",
    [
        "```python\nGRID = [\n" + f"    {[0] * 100},\n" * 100 + "]\n```\nThat is the empty board.",
        "~~~\n" + '{"cell": "empty", "owner": null},\n' * 200 + "~~~",
        "````md\n```\n" + "the same line\n" * 300 + "```\n````",
        "| day | note |\n|---|---|\n" + "| n/a | none yet |\n" * 150,
        "The board:\n\n" + "    wall floor floor wall\n" * 150,
        "The rows:\n" + "0,0,0.0,null,0x00\n" * 200,
        str([[False, "."] * 15] * 30),
    ],
    ids=["grid", "records", "nested fence", "table", "indented", "csv", "one line"],
)
def test_data_that_repeats_is_an_answer(small, text):
    assert small(text).agent.run("Go.").answer == text


@pytest.mark.parametrize(
    ("start", "unit", "most"),
    [
        ("```python\n", "    [0, 0, 0, 0, 0, 0, 0, 0, 0, 0],\n", 45_000),
        ("```\nx = 1\n```\n", "It is fixed now. ", 2_000),
        ("", "```\nx = 1\n```\n", 2_000),
        ("", "!", 2_000),
    ],
)
def test_only_data_may_repeat_for_long_and_even_that_is_cut(small, start, unit, most):
    one = small()
    one.run(start + unit * (60_000 // len(unit)))
    assert sum(len(delta.text) for delta in one.seen(events.TextDelta)) < most
    assert "repeat" in one.news(1)


@pytest.mark.parametrize(
    ("text", "is_promise"),
    [
        ("Let me check the tests:", True),
        ("Found it. Now I’ll update the config file.", True),
        ("The import is wrong, so I need to fix main.py", True),
        ("I'm going to go ahead and create the file...", True),
        ("Now I will write your function.", True),
        ("Done. Let me know if you need more.", False),
        ("I'll add tests too if you want.", False),
        ("Which file? Then I'll fix it once you say.", False),
        ("I will use tabs from now on.", False),
        ("I'll leave the rest as it is.", False),
        ("I'll fix it. Fixed: the tests pass.", False),
        ("I need to see the log, which is not here. Please paste it.", False),
    ],
)
def test_what_counts_as_an_announced_action(text, is_promise):
    assert announces_an_action(text) == is_promise


def test_a_plan_may_end_by_announcing_an_action(small):
    assert small("Last, I will run the tests.", mode="plan").agent.run("Plan it.").steps == 1


def test_the_model_is_warned_once_before_the_step_limit(small):
    one = small(max_steps=10)
    one.run(*(call("glob", pattern=f"*.{n}") for n in range(12)))
    assert [(at, note[:12]) for at, note in enumerate(notes(one)) if note] == [(7, "Only 3 steps")]


def test_a_loop_exits_3_with_the_reason(cli):
    cli.server.rest = call("glob", pattern="*")
    done = cli.run()
    assert (done.returncode, "Stopped a loop" in done.stderr) == (3, True)
