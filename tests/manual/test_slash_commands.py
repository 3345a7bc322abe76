"""The commands of a session, as they are typed."""

import re

from manual.pages import PAGES, fill, runs

from pith.testing import call


def write(path):
    return call("write", path=path, content=f"in {path}\n")


@runs(help_="/help", leave="/quit")
def test_help_lists_the_commands_of_the_pages_table(reader, server, help_, leave):
    [listed] = reader.talk([help_, leave, "Too late"])
    table = "".join(re.findall(r"(?m)^\| `/[^|]*", PAGES["terminal.md"].read_text()))
    assert set(re.findall(r"(?m)^/\w+", listed)) == {help_, *re.findall(r"/\w+", table)}
    assert server.requests == []


@runs(edits="/mode edits", yes="/mode yes", flag="--set mode")
@runs(choose="/mode", named="/mode NAME")
def test_each_mode_lets_more_run_unasked(reader, work, edits, yes, flag, choose, named):
    steps = [write("a"), call("bash", command="touch b"), "Half.", call("bash", command="touch c"), "All.", write("d")]
    lines = [edits, "One", "n", yes, "Two", fill(named, NAME="ask"), "Three", "n", choose, "plan"]
    assert "The mode is ask" in reader.talk(lines, *steps, flags="")[-1]
    assert work.files().keys() == {"a", "c"}
    reader.sh(f"pith -p Four {flag}", write("e"), call("bash", command="touch f"), code=4)
    assert work.files().keys() == {"a", "c", "e"}


@runs(lines=["/permissions", "/permissions allow", "/permissions forget N", "/permissions forget all"])
def test_rules_are_remembered_listed_and_forgotten(reader, work, lines):
    show, allow, forget, forget_all = lines
    allowing = [fill(allow, RULE=f"Edit({name})") for name in "ab"]
    typed = [*allowing, fill(forget, N=1), show, "Write both", forget_all, show]
    shown = reader.commands(typed, write("a"), write("b"), yes=False)
    assert "1. Edit(b)" in shown[3] and "Edit(" not in shown[-1]
    assert work.files().keys() == {"b"}


@runs(with_task="/plan [TASK]")
@runs(bare="/plan")
def test_a_plan_changes_nothing(reader, work, with_task, bare):
    for lines in ([fill(with_task, TASK="Tidy up")], [bare, "Tidy up"]):
        reader.commands(lines, write("a"), "1. Write a.")
        assert "Tidy up" in reader.sent(0) and "plan mode" in reader.server.last_message(1).lower()
    assert work.files() == {}


@runs(lines=["/model", "/model NAME", "/think", "/think auto", "/cost"])
def test_the_model_and_its_effort_are_changed_and_the_cost_is_shown(reader, server, lines):
    choose, switch, think, auto, cost = lines
    typed = [choose, "1", "One", fill(switch, NAME="other"), f"{think} low", "Two", auto, "Three", cost]
    shown = reader.talk(typed, "Apples.")
    assert "1. scripted" in shown[0] and "Apples." in reader.sent()
    asked = [(request["model"], request.get("reasoning_effort")) for request in server.requests]
    assert asked == [("scripted", None), ("other", "low"), ("other", None)]
    assert re.search(r"Last turn: .* 10 out.*\nSession: .* 30 out", shown[-1])


@runs(lines=["/diff", "/undo", "/redo", "/undo force"])
def test_a_turn_is_shown_undone_and_redone(reader, work, lines):
    diff, undo, redo, force = lines
    shown = reader.talk(["Write", diff, undo, "!ls", redo, "!ls", "!echo mine > note", force], write("note"))
    assert "+in note" in shown[1] and "note" not in shown[3] and "note" in shown[5]
    assert work.files() == {}


@runs(rewind="/rewind [NUMBER]")
@runs(asking="/rewind", tree="/tree [N]")
def test_a_rewind_leaves_a_branch_to_go_back_to(reader, work, rewind, asking, tree):
    rewind = fill(rewind, NUMBER=2).replace("[both|files|conversation]", "both")
    lines = ["One", "Two", rewind, "Three", fill(tree, N=1), "Four", asking, "no"]
    shown = reader.talk(lines, write("a"), "Apples.", write("b"), "Pears.", "Plums.")
    assert "Apples." in reader.sent(4) and "Pears." not in reader.sent(4)
    assert "Pears." in reader.sent(5) and "Plums." not in reader.sent(5)
    assert work.files().keys() == {"a"} and "Four" in shown[-1]


@runs(lines=["/new", "/resume [ID]", "/fork", "/export [FILE]", "/export"])
def test_sessions_are_begun_resumed_forked_and_exported(reader, work, lines):
    new, resume, fork, export_to, export = lines
    first = reader.turn("Apples.").outcome.session
    typed = ["One", new, "Two", fill(resume, ID=first), fork, "Three", fill(export_to, FILE="out.md"), export]
    reader.talk(typed, "Pears.", "Plums.", "Figs.")
    assert "Pears." not in reader.sent(1) and "Apples." in reader.sent(2)
    assert [b"Apples." in text and b"Figs." in text for text in work.files().values()] == [True, True]
    assert (work / "out.md").exists()
    reader.turn(resume=first)
    assert "Apples." in reader.sent() and "Figs." not in reader.sent()


@runs(given="/commit [MESSAGE]", drafted="/commit")
def test_only_the_sessions_files_are_committed(reader, work, given, drafted):
    work.commit({"mine": "old"})
    work.put({"mine": "new"})
    work.git("config", "user.name", "test")
    work.git("config", "user.email", "test@example.invalid")
    lines = ["One", fill(given, MESSAGE="Add a"), "y", "Two", drafted, "y"]
    reader.talk(lines, write("a"), "Done.", write("b"), "Done.", "Add b")
    assert work.git("log", "-2", "--format=%s", "--name-only").split() == ["Add", "b", "b", "Add", "a", "a"]
