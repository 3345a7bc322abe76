"""The loop stop leaves polling alone, and calls two results the same only if they are."""

import random

import pytest

from pith.core.tools import Effects, Output
from pith.testing import call, together


@pytest.fixture
def play(small):
    """Runs steps whose `bash` calls print the given outputs, with no process started."""

    def run(steps, outputs=(), failed=False):
        one, printed = small(features={"undo": False, "sandbox": False}), iter(outputs)

        @one.agent.tool(name="bash", effects=lambda **_: Effects(read_only=True))
        async def bash(command: str) -> Output:
            return Output(next(printed, "pending"), failed=failed)

        return one.run(*steps), one.notices("loop_stop")

    return run


def bash(command):
    return call("bash", command=command)


@pytest.mark.parametrize("seed", range(8))
def test_a_call_that_follows_a_wait_may_repeat_but_not_for_ever(play, seed):
    chance = random.Random(seed)
    wait = bash(chance.choice(["sleep 5", "sleep .5", 'sleep "$DELAY"', "python -c 'import time; time.sleep(9)'"]))
    polls = chance.sample([bash("gh run view"), bash("cat log"), call("glob", pattern="*.done")], chance.randint(1, 3))
    cycle = chance.sample([wait, *polls], len(polls) + 1)
    cycle = [together(*cycle)] if seed % 4 == 0 else cycle
    outcome, notices = play(cycle * 19)
    assert (outcome.status, notices) == ("done", [])
    assert play(cycle * 25)[0].status == "stopped"


def test_an_earlier_wait_excuses_no_later_loop(play):
    outcome, _ = play([bash("sleep 5"), *[bash("gh run view")] * 9])
    assert (outcome.status, outcome.steps) == ("stopped", 6)


@pytest.mark.parametrize(
    ("shape", "failed"),
    [
        ("took {}ms", False),
        ("ETA {} s", False),
        ("00:01:{} left", False),
        ("checksum 0xabcdef{}", False),
        ("wrote /tmp/out/part-{}", False),
        ("p95 is {} ms, over the limit", True),
        ("retry in {}s", True),
        ("expected 0xabcdef{}", True),
        ("{} failed in 0.5s", True),
    ],
)
def test_outputs_whose_numbers_differ_are_not_the_same(play, shape, failed):
    outputs = map(shape.format, random.Random(shape).sample(range(10, 60), 25))
    outcome, notices = play([bash("check")] * 25, outputs, failed)
    assert (outcome.status, notices) == ("done", [])


@pytest.mark.parametrize(
    ("shape", "failed"),
    [
        ("1 failed, 2 passed in 0.{}s", False),
        ("Ran 3 tests in 0.0{}s\nFAILED", True),
        ("--- FAIL: TestA (0.{0}s)\nFAIL\tshop\t0.{0}s", True),
        ("2026-01-01 10:00:{} connection refused", True),
        ("assert <Cart object at 0x7f00{0}> in /tmp/pytest-{0}/a", True),
    ],
)
def test_one_failure_is_a_loop_however_long_each_run_took(play, shape, failed):
    outcome, _ = play([bash("check")] * 9, map(shape.format, range(10, 60)), failed)
    assert (outcome.status, outcome.steps) == ("stopped", 5)
    assert "apart from timings" in outcome.reason
