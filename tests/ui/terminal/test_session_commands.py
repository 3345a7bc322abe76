"""/new, /resume, /fork, /tree, /export, /commit, and `pith sessions`."""

import json
import subprocess

from pith.agent import sessions
from pith.core.journal import Journal
from pith.testing import call
from pith.ui.cli import sessions as command
from support.terminal import ESC, SHIFT_TAB, ctrl


def tasks(server):
    messages = server.requests[-1]["messages"]
    return [message["content"].split("\n")[0] for message in messages if message["role"] == "user"]


def test_new_resume_and_fork(pith, server, state):
    terminal = pith("About apples.", "About pears.", "More.", "Forked.")
    terminal.command("/resume", "There is no other session")
    terminal.command("apples", "About apples.")
    terminal.type(SHIFT_TAB)
    terminal.command("/new", "This is a new session")
    terminal.command("pears", "About pears.")
    assert tasks(server) == ["pears"]
    assert "edits mode" in terminal.visible

    terminal.command("/new", "This is a new session")
    terminal.command("/resume", "Type to search")
    terminal.type("appl")
    terminal.until(lambda: "1 turn  pears" not in terminal.visible)
    terminal.command("", "About apples.")
    terminal.command("more", "More.")
    assert tasks(server) == ["apples", "more"]

    terminal.command("/fork", "This is a copy")
    terminal.command("only in the copy", "Forked.")
    assert tasks(server) == ["apples", "more", "only in the copy"]
    terminal.type(ctrl("d"))
    terminal.wait()
    files = list(state.path.glob("sessions/*/*.jsonl"))
    assert sorted(sessions.summary(path).turns for path in files) == [1, 2, 3]


def test_a_plug_ins_command_beats_piths_and_a_markdown_file_beats_only_export_and_commit(cli, state, server):
    plugin = "def setup(agent):\n    agent.command('/new')(lambda _: 'from the plug-in')"
    state.put({"plugins/mine.py": plugin, "commands/commit.md": "My commit.", "commands/fork.md": "My fork."})
    process = cli.spawn("--model", "scripted", "--base-url", server.url, stdin=subprocess.PIPE)
    shown = cli.finish(process, "/new\n/fork\n/commit\n").stdout
    assert "from the plug-in" in shown
    assert "There is nothing to fork yet." in shown
    assert tasks(server) == ["My commit."]


def test_resume_without_an_id_offers_the_list_and_spares_a_session_in_use(pith, trial):
    busy = trial()
    busy.run(task="held elsewhere")
    terminal = pith(flags=["-r"])
    terminal.expect("held elsewhere")
    terminal.answer("")
    terminal.expect("is in use by another pith")
    terminal.command("/resume", "Type to search")
    terminal.type(ESC)
    terminal.ready()
    terminal.command("hello", "done")


def test_tree_moves_between_branches(pith, trial, server):
    past = trial()
    past.run(task="trunk")
    fork = past.agent.journal.head
    past.run(task="left")
    past.agent.branch(fork)
    past.run(task="right")
    past.agent.close()

    terminal = pith(flags=["-c"])
    terminal.command("/tree", "branch 2 (here), 2 turns: right")
    terminal.answer("left")
    terminal.expect("Moved to this branch")
    terminal.command("onward", "done")
    assert tasks(server) == ["trunk", "left", "onward"]
    terminal.command("/tree 7", "from 1 to 2")
    terminal.command("/tree 2", "Moved to this branch")
    terminal.command("back", "done")
    assert tasks(server) == ["trunk", "right", "back"]


def test_export_writes_markdown_and_asks_before_replacing(pith, work):
    work.put({"notes.md": "mine", "a.md": "```\nfenced\n```\n"})
    terminal = pith(call("read", path="a.md"), "It has **a fence**.")
    terminal.command("/export", "nothing to export")
    terminal.command("Look.", "It has a fence.")
    terminal.send("/export notes.md")
    terminal.answer("")
    terminal.expect("Nothing was written")
    assert (work / "notes.md").read_text() == "mine"
    terminal.command("/export", "Wrote pith-")
    [text] = [path.read_text() for path in work.path.glob("pith-*.md")]
    assert "## You\n\nLook." in text
    assert "`read a.md`\n\n````text\n1\t```" in text
    assert text.endswith("It has **a fence**.\n")


def test_commit_takes_only_the_sessions_changes(pith, work, home, server):
    home.put({".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    work.commit({"old.txt": "1\n", "gone.txt": "1\n", "theirs.txt": "1\n", ".gitignore": "*.log\n"})
    work.put({"theirs.txt": "staged by the user\n"})
    work.git("add", "theirs.txt")
    change = call("bash", command="echo 2 > old.txt; echo 2 > 'new [1].txt'; echo 2 > run.log; rm gone.txt")
    terminal = pith(change, "Changed.", "```\nRaise the count\n```", "Second draft", flags=["--yes"])
    terminal.command("/commit", "[ ] M theirs.txt")
    terminal.type(ESC)
    terminal.expect("Cancelled.")
    terminal.command("Change.", "Changed.")
    terminal.command("/commit", "Raise the count")
    assert "+2" in server.last_message()
    assert server.requests[-1]["messages"][:-2] == server.requests[-2]["messages"]
    terminal.answer("n")
    terminal.expect("Nothing was committed")
    assert work.git("log", "--format=%s") == "start\n"

    terminal.command("/commit", "Second draft")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.command("Count to $(two)", "│ Count to $(two)")
    terminal.answer("y")
    terminal.expect("Committed 3 files")
    shown = work.git("show", "--format=%s", "--name-status", "--no-renames")
    assert shown == "Count to $(two)\n\nD\tgone.txt\nA\tnew [1].txt\nM\told.txt\n"
    assert work.git("status", "--porcelain") == "M  theirs.txt\n"


def test_commit_leaves_out_built_files_and_lets_the_user_choose(pith, work, home, server):
    home.put({".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    work.commit({"a.c": "1\n", "b.c": "1\n", "build/release.sh": "1\n"})
    work.put({"mine.md": "the user's\n"})
    build = r"mkdir -p target/x; touch target/x/1 target/2 a.o; printf '\177ELF' > prog"
    change = call("bash", command=f"echo 2 | tee a.c b.c build/new.sh; {build}")
    terminal = pith(change, "Changed.", "First draft", "Second draft", flags=["--yes"])
    terminal.command("Change.", "Changed.")
    terminal.command("/commit", "Left out (built): a.o, prog, target/")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.command("choose", " 2 [x] M b.c")
    terminal.until(lambda: "Your answer" in terminal.visible)
    terminal.command("0", "First draft")
    terminal.until(lambda: "↑↓ choose" in terminal.visible)
    terminal.command("choose", " 2 [x] M b.c")
    for words, reply in (("2 99", "Nothing matches 99"), ("2 *.md", "Second draft")):
        terminal.until(lambda: "Your answer" in terminal.visible)
        terminal.command(words, reply)
    assert "mine.md" in server.last_message() and "b.c" not in server.last_message()
    terminal.answer("y")
    terminal.expect("Committed 3 files")
    assert work.git("show", "--format=%s", "--name-only") == "Second draft\n\na.c\nbuild/new.sh\nmine.md\n"


def test_sessions_are_listed_shown_and_removed_with_their_subagents(trial, work, monkeypatch, capsys, cli):
    monkeypatch.chdir(work.path)
    old, in_use = trial(), trial()
    old.run(task="first \x1b[2J task")
    old.agent.close()
    path = old.agent.journal.path
    child = Journal(path.with_suffix("") / "child.jsonl")
    child.append("user", {"type": "user", "text": "inner"})
    child.close()
    in_use.run(task="second task")

    assert command.main([]) == 0
    newest, oldest = capsys.readouterr().out.splitlines()
    assert newest.startswith(in_use.agent.journal.id)
    assert oldest.endswith(r"1 turn  first \x1b[2J task")
    assert command.main(["show"]) == 0
    assert "## You\n\nsecond task" in capsys.readouterr().out

    refused = cli("sessions", "remove", in_use.agent.journal.id)
    assert refused.returncode == 1
    assert "in use" in refused.stderr
    assert command.main(["remove", path.stem[-6:]]) == 0
    assert list(path.parent.iterdir()) == [in_use.agent.journal.path]


def test_a_session_in_a_newer_format_is_refused_and_the_present_one_goes_on(pith, trial):
    past = trial()
    past.run(task="from the future")
    past.agent.close()
    path = past.agent.journal.path
    path.write_text(json.dumps({"pith_session": 99}) + "\n" + path.read_text().partition("\n")[2])
    terminal = pith()
    terminal.command("present", "done")
    terminal.command(f"/resume {path.stem}", "upgrade pith")
    terminal.command("still here", "done")
    assert path.exists()


def test_settings_broken_meanwhile_end_the_run_with_their_cause_and_the_way_back(pith, state):
    terminal = pith()
    terminal.command("hello", "done")
    state.put({"config.toml": "no_such_setting = 1"})
    terminal.send("/new")
    terminal.wait()
    assert "no_such_setting" in terminal.text
    assert "To continue: pith --resume" in terminal.text


def test_bash_completes_flags_values_and_commands(cli):
    script = cli("completion", "bash").stdout

    def complete(*words):
        ask = 'COMP_WORDS=(pith "$@"); COMP_CWORD=$#; _pith; echo "${COMPREPLY[*]}"'
        return subprocess.check_output(["bash", "-c", f"{script}\n{ask}", "bash", *words], text=True).split()

    assert complete("--max-") == ["--max-steps", "--max-cost"]
    assert complete("--think", "") == ["off", "low", "medium", "high"]
    assert complete("-p", "--set", "warm") == ["warm_start="]
    assert complete("ses") == ["sessions"]
    assert complete("sessions", "sh") == ["show"]
    assert complete("config", "set", "warm") == ["warm_start"]
    assert complete("login", "anth") == ["anthropic"]
    assert complete("--output-") == ["--output-schema"]


def test_help_fits_two_screens(cli):
    rows = sum(len(line) // 81 + 1 for line in cli("--help").stdout.splitlines())
    assert rows <= 60
