import os
import re
import subprocess
from pathlib import Path

import pytest

from pith import events
from pith.host.words import headline
from pith.testing import call, together
from support.harness import wait_for


def outputs(t, *commands, **arguments):
    t.run(*(call("bash", command=command, **arguments) for command in commands))
    return [result.text for result in t.results]


def running(mark):
    return mark in subprocess.check_output(["ps", "-A", "-o", "args"], text=True)


@pytest.mark.parametrize("ending", ["true", "exit 3", "trap 'echo bye' EXIT", "set -e; false"])
def test_directory_and_exports_carry_over_however_a_command_ends(trial, ending):
    first = f"mkdir 'a b'; cd 'a b'; export N=$'1\\n\"2'; M=local; unset LANG; {ending}"
    moved, shown = outputs(trial(), first, 'echo "${PWD##*/}|$N|$M|$LANG"')
    assert "the directory is now" in moved
    assert shown == 'a b|1\n"2||\n[exit code 0]'


def test_other_tools_follow_the_shell_and_a_removed_directory_is_left(trial, work):
    t = trial()
    t.run(call("bash", command="mkdir d; cd d"), call("write", path="f", content="x"))
    assert work.files() == {"d/f": b"x"}
    assert outputs(t, "rm -r ../d", "pwd")[-1].startswith(f"{work.path}\n")


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("cat; echo out; echo err >&2; exit 7", "out\nerr\n[exit code 7]"),
        ("true", "(no output)\n[exit code 0]"),
        ("true\nnonesuch", "bash: line 2: nonesuch: command not found\n[exit code 127]"),
        (r"printf '\033[31mred\033[0m\n1%%\r2%%\r\n\377\n'", "red\n2%\n\ufffd\n[exit code 0]"),
        ("cat <<'END'\n$HOME `x`\nEND", "$HOME `x`\n[exit code 0]"),
        pytest.param(f"echo {'x' * 200_000} | wc -c | tr -d ' '", "200001\n[exit code 0]", id="longer-than-argv"),
    ],
)
def test_what_the_model_reads(trial, command, shown):
    assert outputs(trial(), command) == [shown]


def test_a_timeout_ends_even_children_that_ignore_it(trial):
    [shown] = outputs(trial(), "echo so-far; (trap '' TERM; sleep 61.234) & sleep 61.234", timeout=1)
    assert shown.startswith("so-far\n[Stopped after 1 s")
    wait_for(lambda: not running("sleep 61.234"))


def test_a_background_child_lives_until_the_session_ends(trial):
    t = trial()
    assert outputs(t, "sleep 602.345 & echo up") == ["up\n[exit code 0]"]
    wait_for(lambda: running("sleep 602.345"))
    t.agent.close()
    wait_for(lambda: not running("sleep 602.345"))


def test_long_output_streams_and_the_rest_is_in_a_file(trial):
    t = trial(output_limit=2000)
    [shown] = outputs(t, "seq 50000")
    whole = "".join(f"{n}\n" for n in range(1, 50001))
    head, first, last, path, tail = re.fullmatch(
        r"(?s)(.*)\n\[... lines (\d+)-(\d+) .* (/\S+) ...]\n(.*)", shown
    ).groups()
    assert len(shown) <= 2000
    assert (int(head.split()[-1]) + 1, int(tail.split()[0]) - 1) == (int(first), int(last))
    assert "".join(event.text for event in t.seen(events.CallOutput)) == whole
    assert Path(path).read_text() == whole.strip()
    t.run(call("read", path=path, offset=25000, limit=1))
    assert t.results[-1].text.startswith("25000\t25000")


def test_the_spill_file_is_capped(trial, state):
    [shown] = outputs(trial(), "echo first; yes | head -c 30000000; echo last")
    assert shown.startswith("first\n")
    assert shown.endswith("last\n[exit code 0]")
    assert sum(path.stat().st_size for path in state.path.glob("spill/*")) < 5_000_000


def test_the_directory_follows_the_session_from_branch_to_branch(trial, work):
    work.put({"a/here": "in a\n", "here": "at the top\n"})
    t = trial()
    t.run()
    before = t.agent.journal.head
    t.run(call("bash", command="cd a"))
    after = t.agent.journal.head
    for tip, found in ((before, "at the top"), (after, "in a")):
        t.agent.branch(tip)
        assert outputs(t, "cat here")[-1].startswith(found)


def test_after_a_cd_in_the_same_reply_files_are_named_from_the_root(trial, work):
    work.put({"top": "1\n", "docs/a": "1\n"})
    t = trial()
    edits = [call("edit", path=path, old_string="1", new_string="2") for path in ("a", "../top", str(work / "none"))]
    t.run(together(call("bash", command="cd docs"), *edits))
    titles = [headline(event.call) for event in t.seen(events.CallFinished)]
    assert titles[:3] == ["bash cd docs", "edit docs/a", "edit top"]
    assert [result.diff.split("\n")[0] for result in t.results[1:3]] == ["--- docs/a", "--- top"]
    assert t.results[1].text.startswith("Edited docs/a")
    assert t.results[3].text.startswith("none does not exist")
    assert all("You are in docs/" in result.text for result in t.results[1:])


def test_the_exit_code_is_a_detail_of_the_result(trial):
    t = trial()
    t.run(call("bash", command="exit 3"), call("bash", command="sleep 60", timeout=0.05))
    assert [result.details["exit_code"] for result in t.results] == [3, None]


def test_no_editor_is_ever_waited_for(trial, bash, work, monkeypatch):
    work.commit({"a": ""})
    work.git("commit", "-q", "--allow-empty", "-m", "second")
    work.git("config", "sequence.editor", "false")
    for name in ("EDITOR", "VISUAL", "HGEDITOR"):
        monkeypatch.setenv(name, "false")
    assert bash(trial(), "git rebase -i HEAD~1 && $EDITOR a && $VISUAL a && $HGEDITOR a").status == "ok"


def test_the_users_exported_functions_reach_commands_and_their_children(trial, bash, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_broken%%", "() { if")
    monkeypatch.setenv("BASH_FUNC_module%%", '() {  export TOOLCHAIN="$2"\n}')
    t = trial()
    bash(t, "module load cc/13; mine() { :; }; export -f mine")
    result = bash(t, "echo $TOOLCHAIN; bash -c 'module load go && echo $TOOLCHAIN'; type -t mine")
    assert result.text.split("\n")[:3] == ["cc/13", "go", "[exit code 1]"]


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs memfd_create")
def test_a_commands_exports_stay_off_the_disk(trial, bash):
    listing = bash(trial(), "ls -l /proc/$$/fd/").text
    assert listing.count("(deleted)") == listing.count("memfd:pith") == 1
