"""The instruction files of a repository that was set up for Claude Code."""

import pytest

from pith.testing import call
from support.narrow import text_of


def system(made):
    made.run()
    return made.model.requests[0].system


def test_every_place_is_read_in_order_through_the_command(cli, server, work, home, state):
    home.put({".claude/CLAUDE.md": "Rule 1. @~/notes/style.md", "notes/style.md": "Rule 2."})
    state.put({"AGENTS.md": "Rule 3. @more.md", "more.md": "Rule 4."})
    work.put({"CLAUDE.md": "Rule 5. See @docs/my\\ rules.md, and @gone.md.", "docs/my rules.md": "Rule 6."})
    work.put({".claude/CLAUDE.md": "Rule 7.", ".claude/rules/a/b.md": "Rule 8.", "CLAUDE.local.md": "Rule 9."})
    work.put({".claude/rules/api.md": '---\npaths:\n  - "api/**"\n---\nOnly for the API.'})
    result = cli.run()
    shown = server.requests[0]["messages"][0]["content"]
    assert sorted(range(1, 10), key=lambda n: shown.index(f"Rule {n}.")) == list(range(1, 10))
    assert ".claude/rules/api.md\nRead this file before you work on: api/**" in shown
    assert "Only for the API." not in shown
    assert "Skipped gone.md: it is imported by CLAUDE.md, but there is no such file." in result.stderr


def test_imports_start_from_their_file_and_end_at_a_circle_or_the_fifth_hop(trial, work):
    work.put({"CLAUDE.md": "Top rule. @docs/1.md#part"})
    work.put({f"docs/{n}.md": f"Rule {n}.\n- @{n + 1}.md\n- @../CLAUDE.md\n- @1.md" for n in range(1, 8)})
    made = trial()
    shown = system(made)
    assert [shown.count(f"Rule {n}.") for n in range(1, 8)] == [1, 1, 1, 1, 1, 0, 0]
    assert shown.count("Top rule.") == 1
    assert made.notices("instructions") == ["Skipped docs/6.md: it is more than 5 imports deep."]


@pytest.mark.parametrize(
    "text",
    [
        "Write `see @a.md` or ``x ` @a.md``.",
        "```\n@a.md\n```",
        "- item\n  ~~~md\n\n  @a.md\n  ~~~",
        "Like so:\n\n    @a.md",
        "Mail me@a.md, ask @alice, use @types/node and @pytest.fixture.",
    ],
)
def test_code_addresses_and_handles_are_no_imports(trial, work, text):
    work.put({"CLAUDE.md": f"{text}\n\nA lone ` mark.\n\n@b.md", "a.md": "Rule 1.", "b.md": "Rule 2."})
    made = trial()
    shown = system(made)
    assert ("Rule 1." in shown, "Rule 2." in shown, made.notices("instructions")) == (False, True, [])


@pytest.mark.parametrize("name", ["~/diary.md", "../home/diary.md", "link.md", ".git/diary.md"])
def test_an_import_leaves_the_project_only_with_trust(trial, work, home, name):
    work.commit({"CLAUDE.md": f"@{name}"})
    home.put({"diary.md": "Private words."})
    work.put({".git/diary.md": "Private words."})
    (work / "link.md").symlink_to(home / "diary.md")
    made = trial()
    assert "Private words." not in system(made)
    assert "needs --trust" in made.notices("instructions")[0]
    assert "Private words." in system(trial(trust=True))


@pytest.mark.parametrize("name", ["pay/may.md", "ignored.md", "link.md", "~/.ssh/notes.md", "~/pith/notes.md"])
def test_even_a_trusted_project_imports_nothing_that_is_hidden(trial, work, home, name):
    work.put({"CLAUDE.md": f"@{name}", ".pithignore": "ignored.md"})
    work.put(dict.fromkeys(["pay/may.md", "ignored.md"], "Private words."))
    home.put(dict.fromkeys([".ssh/notes.md", "pith/notes.md"], "Private words."))
    (work / "link.md").symlink_to(work / "pay/may.md")
    made = trial(trust=True, deny=["Read(./pay/**)"])
    assert "Private words." not in system(made)
    assert made.notices("instructions")[0].endswith("it is hidden from the model.")


def test_a_project_file_gains_no_rights_by_being_imported_from_the_users_own(trial, work, home):
    home.put({".claude/CLAUDE.md": f"@{work.path}/notes.md", "diary.md": "Private words."})
    work.put({"notes.md": "Rule 1. @~/diary.md"})
    shown = system(trial())
    assert ("Rule 1." in shown, "Private words." in shown) == (True, False)


@pytest.mark.parametrize(("claude", "told"), [("Rule 1.", 0), ("@AGENTS.md", 0), ("Rule 2.", 1)])
def test_a_claude_md_that_gives_way_is_named_if_it_says_something_else(trial, work, claude, told):
    work.put({"AGENTS.md": "Rule 1.", "CLAUDE.md": claude, ".claude/CLAUDE.md": "Rule 1."})
    made = trial()
    assert system(made).count("Rule ") == 1
    assert len([text for text in made.notices("instructions") if "@CLAUDE.md" in text]) == told


def test_a_late_or_changed_import_comes_once_and_outlasts_a_compaction(trial, work, wait):
    work.put({"CLAUDE.md": "Top rule. @a.md", "a.md": "Old rule.", "web/x.js": "1\n"})
    work.put({"web/.claude/CLAUDE.md": "@../../a.md @../../b.md", "b.md": "Web rule."})
    made = trial()
    made.run(call("read", path="web/x.js"))
    assert "b.md, for work in web\nWeb rule." in made.news()
    assert text_of(made.model.requests[-1]).count("Old rule.") == 0  # the prompt has it
    made.agent.close()
    work.put({"a.md": "New rule."})
    resumed = trial(resume="latest")
    resumed.run()
    assert text_of(resumed.model.requests[0]).count("New rule.") == 1
    kept = "".join(filter(None, wait(resumed, resumed.agent.hooks.collect("before_compact"))))
    assert [rule in kept for rule in ("Web rule.", "New rule.", "Top rule.")] == [True, True, False]
