"""A guard or a limit is never dropped in silence."""

import pytest

from pith import Refusal, SettingsError
from pith.testing import call

WRITE = call("write", path="made", content="x")


@pytest.mark.parametrize("seam", ["before_tool", "ask_consent", "checkpoint"])
@pytest.mark.parametrize("answer", [False, "Not today."])
def test_false_or_a_reason_refuses(trial, work, seam, answer):
    one = trial()
    one.agent.on(seam)(lambda action: answer)
    one.run(WRITE)
    assert (work.files(), one.results[0].status) == ({}, "refused")


def test_another_stray_value_is_warned_of(trial, work):
    one = trial()
    one.agent.on("before_tool")(lambda action: 7)
    one.run(WRITE)
    assert work.files() == {"made": b"x"} and "returned 7" in one.notices("hooks")[0]


def test_a_checkpoint_guard_holds_for_a_sub_agent(trial, work):
    one = trial()
    one.agent.on("checkpoint")(lambda action: Refusal("No.") if action.call.name == "write" else None)
    one.run(call("agent", task="Write it.", kind="worker"), WRITE, "tried")
    assert len(one.model.requests) == 4 and work.files() == {}


@pytest.mark.parametrize(
    ("feature", "setting"),
    [
        ("consent", {"mode": "plan"}),
        ("consent", {"deny": ["Bash"]}),
        ("limits", {"max_steps": 1}),
        ("cost", {"max_cost": 1}),
        ("toolset", {"tools": []}),
        ("attempts", {"verify": "true"}),
    ],
)
def test_a_setting_whose_feature_is_off_stops_the_start(trial, feature, setting):
    with pytest.raises(SettingsError, match=f"{next(iter(setting))} cannot hold, since {feature} is off"):
        trial(features={feature: False}, **setting)
