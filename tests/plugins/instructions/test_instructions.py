"""AGENTS.md and CLAUDE.md."""

import pytest

from pith.events import State
from pith.testing import call, together
from support.narrow import NarrowModel, text_of


def test_the_users_file_comes_first_and_then_each_from_the_repositorys_root_down(trial, work, state):
    state.put({"AGENTS.md": "Rule 1."})
    (work.path.parent / "AGENTS.md").write_text("Above the repository.")
    work.commit({"AGENTS.md": "Rule 2.", "CLAUDE.md": "Shadowed.", "a/CLAUDE.md": "Rule 3.", "z/AGENTS.md": "Beside."})
    work.put({"a/b/AGENTS.md": "Rule 4.", "a/b/c/AGENTS.md": "Below."})
    made = trial(root=work / "a/b")
    made.run()
    system = made.model.requests[0].system
    assert sorted(range(1, 5), key=lambda n: system.index(f"Rule {n}.")) == [1, 2, 3, 4]
    assert not [words for words in ("Above", "Shadowed", "Beside", "Below") if f"\n{words}" in system]


@pytest.mark.parametrize(
    "step",
    [
        call("read", path="web/ui/a.js"),
        call("write", path="web/ui/new/b.js", content="2\n"),
        call("grep", pattern="1", path="web/ui"),
        call("bash", command="cat web/ui/a.js"),
        call("bash", command="cd web && cd ui"),
    ],
    ids=["read", "write", "grep", "command", "cd"],
)
def test_a_subfolders_file_is_appended_once_on_first_working_there(trial, work, step):
    work.put({"web/AGENTS.md": "Rule 5.", "web/ui/CLAUDE.md": "Rule 6.", "web/ui/a.js": "1\n", "db/AGENTS.md": "No."})
    made = trial()
    again = call("read", path=str(work / "web/ui/a.js"))
    made.run(step, together(again, again))
    assert made.news(1).index("Rule 5.") < made.news(1).index("Rule 6.")
    made.agent.close()
    resumed = trial(resume="latest")
    resumed.run(again)
    shown = text_of(resumed.model.requests[-1])
    assert (shown.count("Rule 5."), shown.count("Rule 6."), shown.count("db/AGENTS.md\n")) == (1, 1, 0)


def test_rules_that_a_step_limit_held_back_arrive_after_the_resume(trial, work):
    work.put({"web/AGENTS.md": "Rule 5.", "web/a.js": "1\n"})
    made = trial(max_steps=1)
    made.run(call("read", path="web/a.js"))
    made.agent.close()
    resumed = trial(resume="latest")
    resumed.run(call("read", path="web/a.js"))
    assert "Rule 5." in resumed.news()


def test_on_resume_the_prompt_stays_and_a_changed_file_comes_as_a_note(trial, work):
    work.put({"AGENTS.md": "Old rule."})
    made = trial()
    made.run()
    made.agent.close()
    for rule, times in (("Old rule.", 0), ("New rule.", 1), ("New rule.", 1)):
        work.put({"AGENTS.md": rule})
        resumed = trial(resume="latest")
        resumed.run()
        resumed.agent.close()
        assert resumed.model.requests[0].system == made.model.requests[0].system
        assert text_of(resumed.model.requests[0]).count(rule) == times


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding_and_line_ending_is_read(trial, work, encoding):
    work.put({"AGENTS.md": "Règle 1.\r\nRègle 2.\r\n".encode(encoding)})
    made = trial()
    made.run()
    assert "AGENTS.md\nRègle 1.\nRègle 2." in made.model.requests[0].system


def test_a_link_out_of_the_project_and_a_binary_file_are_skipped_with_a_warning(trial, work, home):
    home.put({"diary": "Private words."})
    work.put({"CLAUDE.md": "Fallback.", "a/AGENTS.md": b"\0\1\2", "docs/rules.md": "Linked.", "a/b/x.txt": "1"})
    (work / "AGENTS.md").symlink_to(home / "diary")
    (work / "a/b/AGENTS.md").symlink_to(work / "docs/rules.md")
    made = trial()
    made.run(call("read", path="a/b/x.txt"))
    assert "Private words." not in made.model.requests[0].system
    assert "Fallback." in made.model.requests[0].system
    assert "Linked." in made.news()
    assert made.notices("instructions")[:2] == [
        "Skipped AGENTS.md: it is a link that leads out of the project.",
        "Skipped a/AGENTS.md: it is a binary file.",
    ]


def test_a_long_file_is_cut_to_suit_the_window_and_a_short_one_stays_whole(narrow, work, state):
    state.put({"AGENTS.md": "My own rule."})
    work.put({"AGENTS.md": "First rule.\n" + "Another rule to follow.\n" * 5000})
    made = narrow(NarrowModel(4096))
    assert made.run().answer == "done"
    system = made.model.requests[0].system
    assert all(words in system for words in ("My own rule.", "First rule.", "Read AGENTS.md for the rest"))
    assert made.model.refused == 0
    assert "too long for this window" in made.notices("instructions")[0]


def test_init_has_the_model_draft_one_or_improve_it(cli, server, work):
    cli.run(call("write", path="AGENTS.md", content="Test with make.\n"), task="/init mention the linter")
    assert "Write AGENTS.md for this project" in server.last_message(0)
    assert "mention the linter" in server.last_message(0)
    cli.run(task="/init")
    assert "Read AGENTS.md and improve it" in server.last_message()
    assert "Test with make." in server.requests[-1]["messages"][0]["content"]


def test_the_front_end_is_told_which_files_were_loaded_also_on_resume(trial, work):
    work.put({"AGENTS.md": "Rule 1.", "web/AGENTS.md": "Not yet."})
    for resume in (None, "latest"):
        made = trial(resume=resume)
        made.run()
        made.agent.close()
        assert State("instructions", ["AGENTS.md"]) in made.events
