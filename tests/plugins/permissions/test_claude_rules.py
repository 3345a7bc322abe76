import json

import pytest

import pith
from pith.testing import call

PROJECT, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def rules(**lists):
    return json.dumps({"permissions": lists})


@pytest.mark.parametrize("folder", [".", "app"])
def test_deny_and_ask_hold_without_trust_from_every_file(trial, work, home, folder):
    work.commit({"app/pay/a": "needle-31\n", PROJECT: rules(deny=["Read(./app/pay/**)", "Write(*.lock)"])})
    work.put({LOCAL: rules(ask=["Bash(touch:*)"])})
    home.put({PROJECT: rules(deny=["Bash(mkdir *)", "TodoWrite"])})
    t = trial(root=work / folder)
    files = call("read", path=str(work / "app/pay/a")), call("write", path="deep/a.lock", content="")
    t.run(*files, call("bash", command="mkdir d"), call("bash", command="touch x"))
    assert [result.status for result in t.results] == ["refused", "refused", "refused", "denied"]
    assert not t.notices("claude_rules")


def test_a_projects_allow_rules_need_trust_and_the_users_own_do_not(trial, bash, work, home):
    work.put({PROJECT: rules(allow=["Bash(touch *)"])})
    home.put({PROJECT: rules(allow=["Bash(mkdir *)"])})
    t = trial(yes=False)
    assert [bash(t, command).status for command in ("touch a", "mkdir d")] == ["denied", "ok"]
    assert f"allow rules in {PROJECT}" in t.notices("trust")[0]
    assert bash(trial(yes=False, on_setup=lambda question: pith.Answer(question.options[0])), "touch a").status == "ok"
    work.put({PROJECT: rules(allow=["Bash"])})
    assert bash(trial(yes=False), "touch b").status == "denied"


def test_each_rule_that_pith_cannot_use_is_named(cli, work):
    unusable = ["Agent(Explore)", "PowerShell", "Bash(", "Unsandboxed"]
    work.put({PROJECT: rules(deny=[*unusable, "Bash(touch *)"])})
    done = cli.run(call("bash", command="touch x"))
    assert f"{PROJECT}: {', '.join(f'deny {rule}' for rule in unusable)}." in done.stderr
    assert "x" not in work.files()


def test_a_default_mode_is_named_unless_pith_is_in_it(trial, work):
    work.put({PROJECT: rules(defaultMode="plan"), LOCAL: rules(defaultMode="default")})
    (notice,) = trial(yes=False).notices("claude_rules")
    assert notice.endswith(f"{PROJECT}: defaultMode plan (use --mode plan).")
    assert not trial(mode="plan").notices("claude_rules")


@pytest.mark.parametrize("text", ['{"permissions": {"deny": ["Bash"]', rules(deny="Bash"), '{"hooks": {"PreToolUse"'])
def test_a_damaged_file_that_holds_guards_stops_the_start(cli, work, text):
    work.put({LOCAL: text})
    done = cli.run(call("bash", command="touch x"), flags=["--yes", "--trust"])
    assert done.returncode == 2 and LOCAL in done.stderr and not cli.server.requests
