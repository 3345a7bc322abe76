import pytest

from pith.testing import call


@pytest.mark.parametrize("undo", [True, False])
def test_changed_lists_what_commands_changed_with_or_without_undo(trial, work, undo):
    work.put({".gitignore": "built/\n", "edited": "1\n", "gone": "", "kept": "", "built/old": ""})
    command = "echo 22 > edited; rm gone; mkdir sub; touch sub/new built/new; cat kept"
    outcome = trial(features={"undo": undo}).run(call("bash", command=command), call("write", path="w", content=""))
    assert outcome.changed == ("edited", "gone", "sub/new", "w")


def test_a_name_that_is_not_utf8_survives_the_log(trial, work, pith):
    trial().run(call("bash", command=r"touch $'caf\351'"))
    assert len(list(work.path.iterdir())) == 1
    assert pith("undo")[0] == 0
    assert not list(work.path.iterdir())
