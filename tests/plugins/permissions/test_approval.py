import asyncio
import json

import pytest

import pith
from pith import events
from pith.agent.coding_agent import CommandError
from pith.core.tools import Effects
from pith.host.settings import SettingsError
from pith.testing import ScriptedModel, call

WRITE, TOUCH = call("write", path="src/a", content="x\n"), call("bash", command="touch b")


def slash(t, line):
    t.agent._runner = t.agent._runner or asyncio.Runner()
    return t.agent._runner.run(t.agent.run_command(line))


@pytest.mark.parametrize(
    ("mode", "made", "status"),
    [("ask", [], "refused"), ("edits", ["src/a"], "refused"), ("yes", ["b", "src/a"], "done"), ("plan", [], "done")],
)
def test_what_each_mode_lets_through_with_nobody_there(trial, work, mode, made, status):
    assert trial(mode=mode).run(WRITE, TOUCH).status == status
    assert sorted(work.files()) == made


def test_a_question_shows_all_and_a_no_carries_its_reason(attended, work):
    t, user = attended("yes", events.Answer(text="Use make."))
    command = "touch b # \x1b[2K\r\u202eharmless\n" + "echo more\n" * 300
    t.run(WRITE, call("bash", command=command))
    assert "+x" in user.asked[0].detail
    assert user.asked[1].detail == "touch b # \\x1b[2K\\r\\u202eharmless\n" + "echo more\n" * 300
    assert "Use make." in t.news()
    assert list(work.files()) == ["src/a"]


def test_always_lasts_for_this_project_alone_and_is_kept_outside_it(attended, trial, work, state, elsewhere, bash):
    t, user = attended("always")
    bash(t, "ls && mkdir one")
    assert user.asked[0].options[:2] == ("yes", "always in this project: Bash(mkdir *)")
    (stored,) = state.path.glob("consent/*.json")
    assert json.loads(stored.read_text()) == {"version": 1, "allow": ["Bash(mkdir *)"]}
    assert stored.stat().st_mode & 0o077 == 0 and not work.files()
    later = trial(yes=False)
    assert bash(later, "mkdir two").status == "ok"
    assert bash(later, "mkdir three; touch x").status == "denied"
    assert bash(trial(yes=False, root=elsewhere.path), "mkdir two").status == "denied"
    assert "1. Bash(mkdir *)" in slash(later, "/permissions")
    slash(later, "/permissions forget 1")
    assert bash(later, "mkdir four").status == "denied"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("npm run build --silent", "Bash(npm run build *)"),
        ("python -m pytest -q 2>&1 | tail -3", "Bash(python -m pytest *)"),
        ("git commit -m x", "Bash(git commit *)"),
        ("python -c 'print(1)'", "Bash(python -c 'print(1)')"),
        ("uv run python x.py", "Bash(uv run python x.py)"),
        ("rm *.o", r"Bash(rm \*.o)"),
        ("git reset --hard", "Bash(git reset --hard)"),
        ("echo $((1 + 1))", "Bash(echo $((1 + 1)))"),
    ],
)
def test_the_offered_pattern_is_no_wider_than_it_looks(attended, bash, command, rule):
    t, user = attended()
    bash(t, command)
    assert user.asked[0].options[1] == f"always in this project: {rule}"


def test_a_secret_is_never_remembered(attended, bash, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "madeUp-7hT2pX9vKq41")
    t, user = attended()
    bash(t, "rm madeUp-7hT2pX9vKq41")
    assert not any(option.startswith("always") for option in user.asked[0].options)


def test_an_allow_rule_must_cover_every_part(trial, work):
    allowed = ["touch a", "touch", "ls | touch b && cat a", "sleep 0; touch c > /dev/null", "touch d > logs.txt"]
    allowed += ["touch \"$(cat <<'EOF'\ne\nEOF\n)\"", "mkdir exact", "ln -s a l"]
    asked = ["touch a; rm a", "touch $(rm a)", "touchy", "A=1 touch a", "touch a > a", "mkdir exact more"]
    asked += ["touch a; ls ..", "touch `rm a", "touch a\nrm a", "touch ${x:-$(rm a)}"]
    t = trial(yes=False, allow=["Bash(touch *)", "Bash(mkdir exact)", "Bash(ln:*)", "Edit(*.txt)"])
    t.run(*(call("bash", command=command) for command in allowed + asked))
    assert [c for c, result in zip(allowed + asked, t.results, strict=True) if result.status == "denied"] == asked


def test_accepting_edits_accepts_no_command(trial, work):
    t = trial(mode="edits", allow=["Bash(mkdir *)"])
    t.run(*(call("bash", command=command) for command in ("echo 1 > a", "> a", "sleep 0; ls", "mkdir -v d > log")))
    assert [result.status for result in t.results] == ["denied"] * 3 + ["ok"]


def test_deny_beats_yes_allow_and_hooks_in_any_spelling(trial, work):
    work.put({"a": "1\n"})
    forms = ["rm a", "ls && rm a", "echo $(rm a)", "/bin/rm a", "'r'm  a", "\\rm a", "A=1 rm a", "env -i rm a"]
    forms += ["timeout 5 nice rm a", "bash -c 'ls; rm a'", "eval rm a", "echo a | xargs rm", "find . -exec rm {} +"]
    forms += ["case x in x) rm a;; esac", "f() { rm a; }; f", "rm a; (", "git -C . push", "cat <<E\n`rm a`\nE"]
    t = trial(allow=["Bash"], deny=["Bash(rm *)", " bash(git\xa0push  *) "])
    t.agent.on("before_tool")(lambda action: pith.Allow())
    t.run(*(call("bash", command=command) for command in [*forms, "echo rm a"]))
    assert [c for c, result in zip(forms, t.results, strict=False) if "forbids" not in result.text] == []
    assert t.results[-1].status == "ok" and (work / "a").exists()


def test_path_rules_follow_links_and_bind_commands_too(trial, work):
    work.put({"conf/.env": "needle-31\n", "lock/a": "1\n", "b": "needle-open\n"})
    (work / "alias").symlink_to("conf/.env")
    t = trial(deny=["Read(.env)", "Edit(/lock/**)"])
    reads = [call("read", path="alias"), call("bash", command="cat conf/.e*"), call("bash", command="cp alias c")]
    writes = [call("write", path="lock/n", content="x"), call("bash", command="echo > lock/a")]
    t.run(
        *reads, *writes, call("bash", command="rm lock/a"), call("grep", pattern="needle"), call("read", path="lock/a")
    )
    assert [result.status for result in t.results] == ["refused"] * 6 + ["ok"] * 2
    assert "needle-open" in t.results[-2].text and "needle-31" not in str(t.model.requests)


def test_edit_rules_and_ask_rules(attended, work):
    t, user = attended(allow=["Edit(src/**)"], ask=["Edit(src/keys/**)"])
    t.run(*(call("write", path=path, content="x") for path in ("src/deep/a", "src/keys/a", "other/src/a", "src/../a")))
    assert list(work.files()) == ["src/deep/a"]
    assert user.asked[0].options == ("yes", "no")
    t, user = attended(mode="yes", ask=["Bash(touch *)"])
    t.run(TOUCH)
    assert "Bash(touch *)" in user.asked[0].text


def test_a_file_outside_is_read_only_with_approval(attended, elsewhere):
    elsewhere.put({"a": "one\n", "b": "two\n"})
    t, user = attended("always")
    t.run(call("read", path=str(elsewhere / "a")), call("grep", pattern="two", path=str(elsewhere.path)))
    assert len(user.asked) == 1 and "outside the workspace" in user.asked[0].text
    assert "two" in t.news()


@pytest.mark.parametrize("rule", ["Bash(", "Bash()", "npm test", "WebFetch(example.invalid)", "Fetch(x)", "Read( )"])
def test_a_bad_rule_is_an_error_and_never_ignored(trial, rule):
    with pytest.raises(SettingsError, match=r"^deny: "):
        trial(deny=[rule])


@pytest.mark.parametrize(("text", "cure"), [('{"version": 2}', "Upgrade pith"), ("{", "remove it")])
def test_an_unreadable_store_allows_nothing_and_is_left_as_it_is(attended, state, bash, text, cure):
    t, _ = attended("always", "always")
    bash(t, "touch a")
    (stored,) = state.path.glob("consent/*.json")
    stored.write_text(text)
    assert bash(t, "touch b").status == "denied"
    assert cure in t.notices("consent")[0] and stored.read_text() == text


def with_a_pretend_fetch(t):
    @t.agent.tool(effects=lambda host: Effects(read_only=True, network=(host,)))
    def pretend(host: str) -> str:
        """Connects to nothing."""
        return "pretended"

    def fetch(*hosts):
        t.run(*(call("pretend", host=host) for host in hosts))
        return t.results

    return fetch


def test_the_network_asks_per_domain(attended, trial):
    t, user = attended("always", allow=["WebFetch(domain:*.docs.invalid)"], deny=["WebFetch(domain:bad.docs.invalid)"])
    results = with_a_pretend_fetch(t)("a.invalid", "a.invalid", "x.docs.invalid", "bad.docs.invalid.", "a.invalid.test")
    assert [result.status for result in results] == ["ok", "ok", "ok", "refused", "denied"]
    assert len(user.asked) == 2
    wide = with_a_pretend_fetch(trial(yes=False, allow=["WebFetch"]))("a.invalid", "localhost")
    assert [result.status for result in wide] == ["ok", "denied"]
    under_yes = with_a_pretend_fetch(trial())("localhost", "fe80::7")
    assert [result.status for result in under_yes] == ["ok", "denied"]


def test_other_tools_go_by_name(attended):
    t, user = attended("always", allow=["mcp__one"], deny=["mcp__one__drop"])
    names = ["mcp__one__get", "mcp__one__drop", "mcp__two__get", "mcp__two__get", "mcp__onex__get"]
    for name in set(names):
        t.agent.tool(name=name)(lambda: "ran")
    t.run(*map(call, names))
    assert [result.status for result in t.results] == ["ok", "refused", "ok", "ok", "denied"]
    assert len(user.asked) == 2


def test_mode_is_switched_by_name_or_by_choice(attended, work):
    t, _ = attended("edits")
    slash(t, "/mode")
    t.run(WRITE)
    assert (work / "src/a").exists()
    assert [state.value for state in t.seen(events.State) if state.key == "mode"] == ["ask", "edits"]
    with pytest.raises(CommandError, match="ask, edits, auto, yes"):
        slash(t, "/mode wild")


def run_child(t, **settings):
    child = t.agent.spawn(**settings)

    def run(*steps):
        t.model.steps += [*steps, "done"]
        return child.run("Help.").status

    return child, run


def test_a_sub_agent_follows_its_parent_and_never_gets_more(trial, work, elsewhere):
    t = trial(yes=False)
    greedy = {"mode": "yes", "allow": ["Bash"], "sandbox": "off", "add_dirs": [str(elsewhere.path)]}
    (child, run), (plain, run_plain) = run_child(t, **greedy), run_child(t)
    with child, plain:
        assert run(TOUCH) == run_plain(TOUCH) == "refused"
        slash(t, "/permissions allow Bash(touch *)")
        assert run_plain(TOUCH) == "done"
        slash(t, "/mode yes")
        assert run_plain(WRITE) == "done"
        run(call("write", path=str(elsewhere / "a"), content="x"), call("bash", command=f"touch {elsewhere / 'b'}"))
        slash(t, "/mode plan")
        run(call("bash", command="touch c"))
    assert sorted(work.files()) == ["b", "src/a"] and not elsewhere.files()


def test_a_plan_is_revised_approved_and_carried_out(attended, work):
    t, user = attended(events.Answer(text="Name it a."), "yes, and edit", mode="plan")
    outcome = t.run(WRITE, "1. Write b.", "1. Write a.", WRITE)
    assert [question.detail for question in user.asked] == ["1. Write b.", "1. Write a."]
    assert "Plan mode" in t.news(0) and "Name it a." in t.news(2) and "approved" in t.news(3)
    assert (outcome.status, list(work.files()), t.agent.settings.mode) == ("done", ["src/a"], "edits")
    assert len({request.system for request in t.model.requests}) == 1


def test_a_declined_plan_changes_nothing_and_a_resumed_model_hears_that_planning_is_over(attended, trial):
    t, _ = attended()
    task = slash(t, "/plan Tidy up.")
    assert t.run("1. Tidy.", task=task).answer == "1. Tidy."
    assert t.agent.settings.mode == "plan"
    t.agent.close()
    later = trial(resume="latest")
    later.run()
    assert "Plan mode is over" in later.news()


def test_another_model_can_carry_out_the_plan(attended, work, monkeypatch):
    t, _ = attended("yes, and edit", mode="plan", plan_model="worker")
    worker = ScriptedModel(WRITE, "Finished.")
    monkeypatch.setattr(t.agent, "connect", {"worker": worker}.get)
    assert t.run("1. Write a.").answer == "Finished."
    assert "1. Write a." in str(worker.requests[0].messages) and (work / "src/a").exists()
