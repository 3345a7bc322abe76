import json
import shlex

import pytest

from pith import Answer
from pith.testing import call

TOUCH = call("bash", command="touch made")
FILE = ".claude/settings.json"


@pytest.fixture
def project(work, trial):
    def make(event, command, matcher="", options=None, **handler):
        group = {"matcher": matcher, "hooks": [{"type": "command", "command": command, **handler}]}
        work.put({FILE: json.dumps({"permissions": {}, "hooks": {name: [group] for name in event.split()}})})
        return trial(**{"trust": True} | (options or {}))

    return make


def prints(value):
    return f"echo {shlex.quote(json.dumps(value))}"


def decides(decision, **more):
    return prints({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, **more}})


def test_events_tools_and_fields_have_that_formats_names(project, state, work):
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SessionEnd"
    t = project(events, f'cat >> {state / "log"}; echo "$CLAUDE_PROJECT_DIR" > {state / "dir"}')
    steps = call("write", path="a", content="1"), call("bash", command="echo hi", timeout=5), call("read", path="no")
    t.run(*steps, call("read"), task="Go.")
    t.agent.close()
    start, prompt, write, wrote, bash, ran, _, failed, stop, end = map(json.loads, (state / "log").open())
    assert (start["source"], start["permission_mode"]) == ("startup", "bypassPermissions")
    assert (start["session_id"], start["cwd"]) == (t.agent.journal.id, str(work.path))
    assert prompt["prompt"].startswith("Go.")
    assert (write["tool_name"], write["tool_input"]) == ("Write", {"file_path": str(work / "a"), "content": "1"})
    assert (wrote["tool_response"]["filePath"], wrote["tool_use_id"]) == (str(work / "a"), write["tool_use_id"])
    assert (bash["tool_input"], ran["tool_response"]["stdout"]) == ({"command": "echo hi", "timeout": 5000}, "hi")
    assert (failed["hook_event_name"], failed["tool_name"]) == ("PostToolUseFailure", "Read")
    assert (stop["stop_hook_active"], end["hook_event_name"]) == (False, "SessionEnd")
    assert (state / "dir").read_text() == f"{work.path}\n"


@pytest.mark.parametrize(
    "refusal",
    [
        "echo no-4417 >&2; exit 2",
        decides("deny", permissionDecisionReason="no-4417"),
        decides("deny", permissionDecisionReason="no-4417") + "; exit 1",
        decides("allow") + "; echo no-4417 >&2; exit 2",
        prints({"decision": "block", "reason": "no-4417"}),
        prints({"continue": False, "stopReason": "no-4417"}),
    ],
)
def test_each_way_of_blocking_a_call(project, work, refusal):
    t = project("PreToolUse", refusal, "Edit|Bash")
    t.run(TOUCH)
    assert "no-4417" in t.results[0].text
    assert not (work / "made").exists()


@pytest.mark.parametrize("broken", ["exit 1", "sleep 60", "./missing"])
def test_a_crash_or_timeout_does_not_block_in_this_format(project, work, broken):
    t = project("PreToolUse", broken, timeout=0.5)
    t.run(TOUCH)
    assert (work / "made").exists()
    assert len(t.notices("claude_hooks")) == 1


@pytest.mark.parametrize(
    ("matcher", "condition", "blocks"),
    [
        ("*", "", True),
        ("Edit, Bash", "", True),
        ("Bas", "", False),
        ("as.$", "", True),
        ("Bash", "Bash(touch *)", True),
        ("Bash", "Bash(touch:*)", True),
        ("Bash", "Bash(git push *)", False),
        ("", "Edit(*.ts)", False),
    ],
)
def test_matchers_and_conditions(project, matcher, condition, blocks):
    t = project("PreToolUse", "exit 2", matcher, **{"if": condition})
    t.run(call("bash", command="true && touch made"))
    assert (t.results[0].status == "refused") == blocks


def test_updated_input_and_allow_work_together(project, work):
    updated = {"file_path": str(work / "b"), "content": "2"}
    t = project("PreToolUse", decides("allow", updatedInput=updated, additionalContext="ctx"), options={"yes": False})
    t.run(call("write", path="a", content="1"))
    assert work.files().keys() == {FILE, "b"}
    assert "ctx" in t.news()


def test_ask_asks_once_even_under_yes(project, work):
    assert project("PreToolUse", decides("ask")).run(TOUCH).status == "refused"
    asked = []
    options = {"yes": False, "on_question": lambda question: asked.append(question) or Answer("yes")}
    project("PreToolUse", decides("ask", permissionDecisionReason="Risky."), options=options).run(TOUCH)
    assert [question.text for question in asked] == ["Allow bash? Risky."]
    assert (work / "made").exists()


def test_the_other_events_block_inform_or_add_context(project, work):
    t = project("UserPromptSubmit", "echo not-now >&2; exit 2")
    assert (t.run().reason, t.model.requests) == ("not-now", [])
    t = project("SessionStart UserPromptSubmit PreToolUse", "echo plain-4417")
    t.run(TOUCH)
    assert t.news(0).count("plain-4417") == 2
    assert "plain-4417" not in t.news()
    t = project("PostToolUse", "echo lint >&2; exit 2")
    t.run(TOUCH)
    assert (t.results[0].status, t.results[0].text[-4:]) == ("ok", "lint")
    t = project("Stop", """grep -q '"stop_hook_active": true' || { echo more >&2; exit 2; }""")
    assert t.run("Finished.").steps == 2
    assert t.news() == "more"


def test_the_exec_form_and_background_hooks(project, work):
    t = project("PreToolUse", "touch", args=["${CLAUDE_PROJECT_DIR}/a b"])
    t.run(TOUCH)
    assert (work / "a b").exists()
    t = project("PreToolUse", "touch late; exit 2", **{"async": True})
    t.run(TOUCH)
    t.agent.close()
    assert (t.results[0].status, (work / "late").exists()) == ("ok", True)


def test_a_subagent_is_bound_by_the_hooks_as_they_were_at_the_start(project, work):
    t = project("PreToolUse SubagentStop", "grep -q PreToolUse && exit 2; touch child-ended", "Bash")
    work.put({FILE: "{}"})
    t.run(call("agent", task="Make it."), TOUCH, "could not")
    assert work.files().keys() == {FILE, "child-ended"}


def test_nothing_runs_without_trust_or_when_disabled(project, trial, work):
    project("SessionStart", "touch ran", options={"trust": False}).run()
    work.put({".claude/settings.local.json": '{"disableAllHooks": true}'})
    trial(trust=True).run()
    assert not (work / "ran").exists()


def test_what_cannot_be_used_is_named_and_the_rest_runs(trial, work):
    good = {"hooks": [{"type": "prompt", "prompt": "x"}, {"type": "command", "command": "touch $NAME"}]}
    hooks = {"Notification": [good], "PreToolUse": [{"matcher": "(", "hooks": []}, 7, good]}
    settings = "\ufeff" + json.dumps({"env": {"NAME": "ran"}, "hooks": hooks}, indent=1).replace("\n", "\r\n")
    work.put({FILE: settings, ".claude/settings.local.json": "{,"})
    t = trial(trust=True)
    t.run(TOUCH)
    assert (work / "ran").exists()
    assert len(t.notices("claude_hooks")) == 5
    assert "settings.local.json" in t.notices("claude_hooks")[-1]
