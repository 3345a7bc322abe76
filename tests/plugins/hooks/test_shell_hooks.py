import asyncio
import json
import os
import shlex
from typing import get_args

import pytest

from pith import SettingsError
from pith.core.hooks import Refusal, Seam
from pith.testing import call
from support.harness import wait_for

TOUCH = call("bash", command="touch made")


def hook(event, command, **more):
    return {"event": event, "command": command, **more}


def says(**verdict):
    return f"echo {shlex.quote(json.dumps(verdict))}"


def is_gone(pid):
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/stat") as status:
            return ") Z" in status.read()
    except ProcessLookupError:
        return True
    except FileNotFoundError:
        return False


def test_every_seam_fires_with_json_on_stdin(trial, state, work, wait):
    log = state / "log"
    t = trial(hooks=[hook(seam, f"cat >> {log}") for seam in get_args(Seam) if seam != "branch"])
    t.run(call("write", path="a", content="é"), call("remember", text="The tests need Node."), task="Make a.")
    wait(t, t.agent.hooks.collect("before_compact"))
    t.agent.close()
    given = {}
    for line in map(json.loads, log.read_text().splitlines()):
        given.setdefault(line["event"], line)
    assert set(given) == set(get_args(Seam)) - {"branch"}
    assert given["turn_start"]["text"].startswith("Make a.")
    before = given["before_tool"]
    assert (before["version"], before["tool"], before["arguments"]) == (1, "write", {"path": "a", "content": "é"})
    assert (before["effects"]["writes"], before["root"]) == ([str(work / "a")], str(work.path))
    assert given["after_tool"]["status"] == "ok"
    assert given["turn_end"]["outcome"]["answer"] == "done"


@pytest.mark.parametrize("seam", ["unwrap_call", "rewrite_call", "before_tool", "ask_consent", "checkpoint"])
@pytest.mark.parametrize(
    "refusal", ["echo no-4417 >&2; exit 2", "echo chat; " + says(decision="refuse", reason="no-4417")]
)
def test_a_refusal_keeps_the_call_from_running(trial, work, seam, refusal):
    t = trial(hooks=[hook(seam, refusal, match="Bash|edit")])
    assert t.run(TOUCH, call("write", path="other", content="")).status == "done"
    assert "no-4417" in t.results[0].text
    assert set(work.files()) == {"other"}


def test_a_call_through_the_gateway_is_matched_by_its_own_name(trial, work):
    t = trial(hooks=[hook("before_tool", "exit 2", match="^ba.*")], listed_tools=["read"])
    t.run(call("more", tool="bash", arguments={"command": "touch made"}))
    assert t.results[0].status == "refused"
    assert not work.files()


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        ("echo oops >&2; exit 1", "exit code 1: oops"),
        ("./missing.sh", "exit code 127"),
        ("kill -9 $$", "exit code -9"),
        ("sleep 60", "timed out after 0.5 s"),
        ("yes", "timed out"),
        ("echo '{broken'", "JSON"),
        (says(decison="refuse"), "the keys are decision"),
    ],
)
def test_a_broken_guard_refuses_and_says_so(trial, work, broken, why):
    t = trial(hooks=[hook("before_tool", broken, timeout=0.5)])
    t.run(TOUCH)
    assert not work.files()
    assert why in t.results[0].text
    assert why in t.notices("shell_hooks")[0]


def test_another_broken_hook_only_warns(trial, work):
    t = trial(hooks=[hook("after_tool", "exit 1"), hook("turn_start", "exit 1")])
    assert t.run(TOUCH).status == "done"
    assert t.results[0].status == "ok"
    assert len(t.notices("shell_hooks")) == 2


def test_a_timeout_ends_all_that_the_hook_started(trial, state):
    t = trial(hooks=[hook("before_tool", f"sleep 60 & echo $! > {state / 'pid'}; wait", timeout=1)])
    t.run(TOUCH)
    wait_for(lambda: is_gone(int((state / "pid").read_text())))


def test_an_interrupt_ends_a_running_hook(trial, state, work, wait):
    t = trial(TOUCH, hooks=[hook("before_tool", f"echo $$ > {state / 'pid'}; exec sleep 60")])

    async def interrupt():
        turn = asyncio.create_task(t.agent.run_async("Go."))
        while not ((state / "pid").exists() and (state / "pid").read_text()):
            await asyncio.sleep(0.01)
        turn.cancel()
        await asyncio.wait([turn])

    wait(t, interrupt())
    assert is_gone(int((state / "pid").read_text()))
    assert not work.files()


def test_neither_a_background_child_nor_unread_input_holds_a_call_up(trial, work):
    t = trial(hooks=[hook("before_tool", "sleep 3 &", timeout=2.5)])
    t.run(call("write", path="big", content="x\n" * 200_000))
    assert t.results[0].status == "ok"


def test_a_hook_rewrites_vouches_and_adds_context_at_once(trial, work):
    verdict = says(decision="allow", arguments={"command": "touch safe"}, context="ctx-4417", message="rewrote")
    t = trial(yes=False, hooks=[hook("before_tool", verdict)])
    assert t.run(TOUCH).status == "done"
    assert set(work.files()) == {"safe"}
    assert "ctx-4417" in t.news()
    assert t.notices("shell_hooks") == ["rewrote"]


def test_a_rewritten_call_still_meets_earlier_hooks_and_consent(trial, work):
    rewrite = hook("before_tool", says(arguments={"command": "touch forbidden"}))
    trial(hooks=[hook("before_tool", "! grep -q forbidden || exit 2"), rewrite]).run(TOUCH)
    assert trial(yes=False, hooks=[rewrite]).run(TOUCH).status == "refused"
    assert not work.files()


def test_hooks_replace_text_and_add_context(trial, wait):
    t = trial(
        hooks=[
            hook("session_start", "echo branch-main"),
            hook("turn_start", says(text="Other task.")),
            hook("after_tool", says(text="replaced")),
            hook("after_tool", "echo lint-failed >&2; exit 2"),
            hook("before_compact", "echo keep-this"),
            hook("before_memory", "exit 2"),
            hook("turn_end", says(text="signed")),
        ]
    )
    assert t.run(TOUCH).answer == "signed"
    assert t.news(0).startswith("Other task.")
    assert "branch-main" in t.news(0)
    assert t.results[0].text == "replaced\n\n[from a hook]\nlint-failed"
    assert "keep-this" in wait(t, t.agent.hooks.collect("before_compact"))
    assert isinstance(wait(t, t.agent.hooks.gate("before_memory", "a note")), Refusal)


@pytest.mark.parametrize("seam", ["turn_start", "before_request", "after_reply"])
def test_exit_2_stops_the_turn(trial, work, seam):
    outcome = trial(hooks=[hook(seam, "echo closed >&2; exit 2")]).run(TOUCH)
    assert (outcome.status, outcome.reason) == ("stopped", "closed")
    assert not work.files()


def test_a_stop_hook_sends_the_model_back_but_not_for_ever(trial, work):
    t = trial(hooks=[hook("before_stop", "test -e made || { echo make-it >&2; exit 2; }")])
    outcome = t.run(*(f"Finished, {n}." for n in range(12)))
    assert (outcome.status, outcome.steps) == ("stopped", 9)
    assert t.run("Finished.", TOUCH).status == "done"
    assert "make-it" in t.news(-2)


def test_a_hook_runs_in_the_root_wherever_the_model_has_gone(trial, work):
    work.put({"policy.sh": "! grep -q touch || exit 2", "sub/policy.sh": "exit 0"})
    t = trial(hooks=[hook("before_tool", "bash policy.sh")])
    t.run(call("bash", command="cd sub"), TOUCH)
    assert [result.status for result in t.results] == ["ok", "refused"]


def test_hooks_bind_a_subagent_once_and_session_hooks_do_not_repeat(trial, work, state):
    log = state / "log"
    hooks = [hook("before_tool", f"cat >> {log}; exit 2", match="bash"), hook("session_start", f"cat >> {log}")]
    trial(hooks=hooks).run(call("agent", task="Make it."), TOUCH, "could not")
    seen = [(line["event"], line["subagent"]) for line in map(json.loads, log.read_text().splitlines())]
    assert seen == [("session_start", False), ("before_tool", True)]
    assert not work.files()


@pytest.mark.parametrize(
    ("bad", "cure"),
    [
        (hook("PreToolUse", "true"), "before_tool"),
        (hook("before_tool", "true", match="(bash"), "regular expression"),
        (hook("turn_end", "true", match="bash"), "not about a tool"),
        (hook("before_tool", "true", matcher="bash"), "match"),
        ({"event": "before_tool"}, "command"),
    ],
)
def test_a_bad_hook_is_an_error_that_names_the_cure(trial, bad, cure):
    with pytest.raises(SettingsError, match=cure):
        trial(hooks=[bad])
