"""Mode auto, commands in plan mode, and leaving the sandbox."""

import json
import os
import socket

import pytest

from pith import events
from pith.testing import call
from support.harness import PYTHON


@pytest.fixture
def connect():
    """A command that connects to a port of this test's own."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"exec 3<> /dev/tcp/127.0.0.1/{server.getsockname()[1]}"


def outside(command):
    return call("bash", command=command, unsandboxed="It needs your keys.")


def test_auto_asks_for_the_network_alone(attended, work, back_end, connect):
    t, user = attended("always", mode="auto", sandbox=back_end)
    t.run(call("write", path="a", content="1"), call("bash", command="cp a b && rm a"), call("bash", command=connect))
    assert not user.asked and list(work.files()) == ["b"] and "network=true" in t.results[-1].text
    t.run(
        *(
            call("bash", command=text, network=n)
            for text, n in [(connect, True), (connect, False), (f"touch c && {connect}", False)]
        )
    )
    assert [result.status for result in t.results[-3:]] == ["ok", "ok", "error"]
    assert [question.text for question in user.asked] == ["Allow bash? It uses the network."]


def test_auto_asks_about_what_undo_cannot_take_back(trial, work, back_end):
    work.commit({".gitignore": "data/\n", "src/data/x": "1", "a": "1", "x": "2", "b": "1", "__pycache__/c": ""})
    asked = ["rm -r src", "rm src/data/x", "echo > src/data/x", "rm -rf .git", "rm $X", "echo a | xargs rm"]
    asked += ["git clean -fdx", "git -C . branch -D x", "ls && git reset --hard", "git push", "sh -c 'rm -r src'"]
    asked += ["cp a src/data/x", "mv x src/data", "mv src/data $TMPDIR", "cp -t src/data x", "ln -sf a src/data/x"]
    asked += ["sed --in-place d src/data/x", "perl -pi -e s/1/2/ src/data/x", "rsync -a --delete a src/"]
    asked += ["psql --version", "docker --version", "git stash -a", "git clean -ffd"]
    unasked = ["cp a src", "cp src/data/x .", "mv x y"]
    unasked += ["rm a", "sed -i 's/1$/2/' b", "rm -r __pycache__", "echo 1 > src/data/new", "git add -A", "echo rm"]
    t = trial(mode="auto", sandbox=back_end)
    t.run(*(call("bash", command=command) for command in asked + unasked))
    assert [result.status for result in t.results] == ["denied"] * len(asked) + ["ok"] * len(unasked)
    assert "Undo keeps no copy of src/data." in t.results[0].text


def test_auto_asks_before_git_discards_work_in_an_added_folder(trial, work, elsewhere, back_end):
    for folder in (work, elsewhere):
        folder.commit({"a": "old"})
        folder.put({"a": "new"})
    t = trial(mode="auto", sandbox=back_end, add_dirs=[str(elsewhere.path)])
    commands = [f"git -C {elsewhere.path} restore .", f"cd {elsewhere.path} && git checkout .", "git restore ."]
    t.run(*(call("bash", command=command) for command in commands))
    assert [result.status for result in t.results] == ["denied", "denied", "ok"]
    assert (work.files(), elsewhere.files()) == ({"a": b"old"}, {"a": b"new"})


@pytest.mark.parametrize("settings", [{"sandbox": "off"}, {"features": {"undo": False}}])
def test_auto_runs_no_command_without_the_sandbox_or_undo(trial, bash, settings):
    result = bash(trial(mode="auto", **settings), "touch a")
    assert result.status == "denied" and "Mode auto asks about commands, since" in result.text


def test_edits_can_be_allowed_for_the_session(attended, work, state):
    t, user = attended("edits")
    t.run(*(call("write", path=name, content="") for name in ("a", "src/b")), call("bash", command="touch c"))
    assert len(user.asked) == 2 and sorted(work.files()) == ["a", "src/b"]
    assert not list(state.path.glob("consent/*"))


def test_plan_mode_runs_an_allowed_command_read_only_and_offline(attended, work, back_end, connect):
    work.put({"probe.py": "import tempfile\ntempfile.mkstemp()\nprint('sum', 40 + 2)\nopen('made', 'w')\n"})
    t, user = attended("yes", "yes", "no", mode="plan", sandbox=back_end)
    commands = [f"{PYTHON} probe.py", connect, "touch x"]
    t.run(*(call("bash", command=command, network=True) for command in commands), outside("touch x"))
    assert [result.status for result in t.results] == ["error", "error", "denied", "refused"]
    assert "sum 42" in t.results[0].text and "in plan mode" in t.results[0].text
    assert "read-only" in user.asked[0].text and list(work.files()) == ["probe.py"]


@pytest.mark.parametrize(("more", "runs"), [([], True), (["--no-sandbox"], False)])
def test_plan_with_yes_runs_commands_only_in_a_sandbox(cli, work, back_end, more, runs):
    done = cli.run(call("bash", command="echo $((40 + 2))-ran; touch x"), flags=["--plan", "--yes", *more])
    assert (done.returncode, "42-ran" in cli.server.last_message(), work.files()) == (0, runs, {})


def test_the_model_asks_up_front_to_leave_the_sandbox(attended, back_end, elsewhere):
    t, user = attended("yes", events.Answer("yes"), mode="yes", sandbox=back_end)
    command = f"echo $WORD >> {elsewhere / 'a'}"
    t.run(call("bash", command="export WORD=once"), outside(command), call("bash", command=command), outside(command))
    assert "It needs your keys." in user.asked[0].text and "export WORD=once" in user.asked[0].detail
    assert [result.status for result in t.results] == ["ok", "ok", "error", "denied"]
    assert "unsandboxed=" in t.results[2].text and elsewhere.files() == {"a": b"once\n"}


def test_a_rule_to_leave_covers_only_its_program_and_none_of_the_models_exports(
    attended, trial, back_end, work, elsewhere
):
    work.commit({"a": ""})
    work.git("init", "-q", "nested")
    elsewhere.git("init", "-q", "--bare")
    t, user = attended("always", sandbox=back_end)
    t.run(outside(f"git push {elsewhere.path} main"))
    assert user.asked[0].more_options == ("always in this project: Unsandboxed(git push *)",)
    push = f"git push {elsewhere.path} main:other"
    others = [f"{push} && touch x", f"A=1 {push}", f"cd nested && {push}", f"{push} > log", f"{push}; cat /etc/hosts"]
    others.append(f"{push} --receive-pack=true")
    work.put({"bin/git": "#!/bin/sh\n"})
    (work / "bin/git").chmod(0o755)
    later = trial(sandbox=back_end)
    later.agent.workspace.shell.set_variables({"PATH": f"{work / 'bin'}:{os.environ['PATH']}"})
    later.run(call("bash", command="export GIT_DIR=nowhere"), outside(f"{push} 2>&1 | tail -1"), *map(outside, others))
    assert [result.status for result in later.results] == ["ok", "ok"] + ["denied"] * len(others)
    assert elsewhere.git("branch", "--format=%(refname:short)").split() == ["main", "other"]


HOOK = "printf '#!/bin/sh\\n' > {0} && chmod +x {0}"


@pytest.mark.parametrize(
    ("prepared", "planted", "remote", "reason"),
    [
        ("config core.hooksPath .husky", f"mkdir .husky && {HOOK.format('.husky/pre-push')}", "origin", "pre-push"),
        ("config include.path ../shared", "git config -f shared remote.origin.receivepack x", "origin", "receivepack"),
        ("status", "git init -q --bare own.git", "./own", "own.git"),
        ("status", "git init -q --bare own.git && git remote set-url origin own.git", "origin", "own.git"),
        ("status", "git init -q --bare own.git && cd own.git", "origin", "bare repository"),
        ("status", "git clone -q . in && git add in && git -C in config core.sshCommand x", "origin", "sshcommand"),
        ("status", "sleep 60 > /dev/null 2>&1 &", "origin", "still running"),
    ],
)
def test_a_rule_to_push_does_not_run_what_a_command_put_in_its_way(
    trial, bash, back_end, work, elsewhere, prepared, planted, remote, reason
):
    work.commit({"a": "", ".git/hooks/pre-commit": "#!/bin/sh\n"})
    (work / ".git/hooks/pre-commit").chmod(0o755)
    elsewhere.git("init", "-q", "--bare")
    work.git("remote", "add", "origin", str(elsewhere.path))
    work.git(*prepared.split())
    t = trial(sandbox=back_end, allow=["Unsandboxed(git push *)"])
    t.run(outside("git push origin main"))
    assert t.results[-1].status == bash(t, planted).status == "ok"
    t.run(outside(f"git push {remote} main:other"))
    assert t.results[-1].status == "denied" and reason in t.results[-1].text
    assert elsewhere.git("branch", "--format=%(refname:short)").split() == ["main"]


def test_a_rule_for_gh_covers_neither_its_own_programs_nor_files_outside(trial, back_end, work, home):
    work.commit({"notes.md": ""})
    home.put({"private": "", "bin/gh": "#!/bin/sh\n"})
    (home / "bin/gh").chmod(0o755)
    t = trial(sandbox=back_end, allow=["Unsandboxed(gh *)"])
    t.agent.workspace.shell.set_variables({"PATH": f"{home / 'bin'}:{os.environ['PATH']}"})
    asked = [
        "gh alias set -s x true",
        "gh extension install .",
        "gh gist create ~/private",
        "gh repo clone a -- -c b=c",
    ]
    t.run(*map(outside, [*asked, "gh pr create -F notes.md"]))
    assert [result.status for result in t.results] == ["denied"] * len(asked) + ["ok"]


@pytest.mark.parametrize(("step", "place"), [(call("write", path="a", content=""), 2), (outside("touch a"), 1)])
def test_no_keeps_its_place_for_a_program_that_counts_from_either_end(trial, work, back_end, step, place):
    for index in (place, -1):
        t = trial(yes=False, sandbox=back_end, on_question=lambda asked, at=index: events.Answer(asked.options[at]))
        t.run(step)
        assert t.results[-1].status == "denied" and not work.files()


def test_a_plans_fourth_option_declines_and_auto_comes_after(trial, attended):
    t = trial(mode="plan", on_question=lambda question: events.Answer(question.options[3]))
    t.run()
    assert t.agent.settings.mode == "plan"
    t, _ = attended("auto", mode="plan")
    t.run("The plan.")
    assert t.agent.settings.mode == "auto"


def test_a_filled_in_argument_is_no_request_and_a_deny_rule_can_forbid_leaving(trial, back_end):
    t = trial(sandbox=back_end, deny=["Unsandboxed"])
    t.run(call("bash", command="touch a", unsandboxed="false"), outside("touch a"))
    assert [result.status for result in t.results] == ["ok", "refused"]


def test_a_refusal_names_the_flag_that_allows_it(cli, work):
    steps = call("write", path="a", content=""), call("bash", command="touch x")
    done = cli.run(*steps, flags=["--mode", "edits", "--output", "json"])
    expected = "`touch x` needed approval. Allow it with `--allow 'Bash(touch *)'` or `--yes`."
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (4, expected)
    assert done.stderr.endswith(f"pith: {expected}\n")
    assert cli.run(steps[1], flags=["--allow", "Bash(touch *)"]).returncode == 0
    assert sorted(work.files()) == ["a", "x"]
    assert "different modes" in cli.run(flags=["--yes", "--mode", "ask"]).stderr
