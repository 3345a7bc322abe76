"""Cards, and the view of the workspace."""

import re

import pytest

from pith.host import tokens
from pith.plugins import guidance
from pith.testing import call, together

CARDS = {card.name: card for card in guidance.load_cards([guidance.SHIPPED], pytest.fail)}


@pytest.fixture
def guided(small):
    return lambda **options: small(features={"guidance": True}, guidance_skip=[], **options)


def given(one, request):
    return [name for name, card in CARDS.items() if card.body in one.news(request)]


def test_every_tool_has_a_card_and_every_card_is_short(small):
    one = small()
    assert one.agent.tools.keys() <= {card.tool for card in CARDS.values()}
    assert max(tokens.of_text(card.body) for card in CARDS.values()) <= 100


@pytest.mark.parametrize(
    ("task", "cards"),
    [
        ("Do the task.", []),
        ("Draw a graph.", []),
        ("Is there a cycle in these graphs?", ["graphs"]),
        ("Find the SHORTEST-paths.", ["graphs"]),
        ("Why are the tests failing? The tests fail since Monday.", ["failing-tests"]),
        ("Where is it?", ["grep"]),
    ],
)
def test_a_word_counts_one_a_phrase_two_and_two_are_needed(guided, task, cards):
    one = guided()
    one.run(task=task)
    assert given(one, 0) == cards


def test_a_keyword_matches_in_either_accent_form(guided, work):
    work.put({".pith/cards/menu.md": "---\nkeywords: cafe\u0301 menu\n---\nPrices are in cents."})
    one = guided()
    one.run(task="Change the caf\u00e9 menu.")
    assert "Prices are in cents." in one.news(0)


def test_an_error_comes_before_use_and_the_budget_holds(guided):
    one = guided(guidance_budget=60)

    one.run(together(call("glob", pattern="*"), call("read", path="absent"), call("grep", pattern="x")))
    assert given(one, 1) == ["read"]


def test_the_basic_tools_built_in_cards_are_off_by_default_and_a_users_own_is_not(small, state):
    state.put({"cards/write.md": "---\ntool: write\n---\nMy own way."})
    one = small(features={"guidance": True})
    one.run(call("read", path="a"), call("glob", pattern="*"), call("write", path="a", content=""))
    assert (given(one, 1), given(one, 2)) == ([], ["glob"])
    assert one.news(3).endswith("My own way.")


def test_no_card_is_given_twice_even_after_a_resume(guided):
    one = guided()
    one.run(call("read", path="a"), call("read", path="b"))
    assert (given(one, 1), given(one, 2)) == (["read"], [])
    one.agent.close()
    again = guided(resume="latest")
    again.run(call("read", path="c"))
    assert given(again, 1) == []
    assert again.model.requests[0].messages[:5] == one.model.requests[2].messages


def test_users_add_replace_and_remove_cards(guided, state, work):
    state.put({"cards/read.md": "", "cards/glob.md": "---\ntool: glob\n---\nMy own way.", "cards/lost.md": "No keys."})
    text = '---\r\nkeywords: ["release notes", changelog]\r\n---\r\nNotes go in NEWS.\r\n'
    work.put({".pith/cards/releases.md": text.encode("utf-16")})
    one = guided()
    one.run(call("read", path="a"), call("glob", pattern="*"), task="Draft the release notes.")
    assert "Notes go in NEWS." in one.news(0)
    assert "note from pith" not in one.news(1)
    assert one.news(2).endswith("My own way.")
    assert "lost.md can never be chosen" in one.notices("guidance")[0]


@pytest.mark.parametrize(("version", "warning"), [("1", ""), ("2", "format 2.*Upgrade pith"), ("one", "version: 1")])
def test_a_card_in_an_unknown_format_is_skipped_and_replaces_nothing(guided, state, version, warning):
    state.put({"cards/glob.md": f"---\nversion: {version}\ntool: glob\n---\nMy own way."})
    one = guided()
    one.run(call("glob", pattern="*"))
    assert one.news(1).endswith(CARDS["glob"].body if warning else "My own way.")
    assert re.search(warning, one.notices("guidance")[0])


def test_a_project_card_cannot_be_a_link_out(guided, home, work):
    home.put({"private.md": "---\nkeywords: the task\n---\nPrivate words."})
    (work / ".pith/cards").mkdir(parents=True)
    (work / ".pith/cards/a.md").symlink_to(home / "private.md")
    one = guided()
    one.run()
    assert "Private" not in one.news(0)


def test_the_first_turn_alone_gets_a_view_of_the_workspace(small, work):
    files = {f"src/m{n}.py": "" for n in range(30)} | {"README.md": "", "tests/test_m.py": "", "docs/use.md": ""}
    work.commit(files | {".gitignore": "built/\n", ".pithignore": "private.txt\n", "private.txt": ""})
    work.put({"src/m1.py": "x", "built/a": "", "private.txt": "x"})
    one = small(features={"overview": True})
    one.run()
    assert one.news(0).split("\n")[3:] == [
        "Files here: docs/ (1), src/ (30), tests/ (1), README.md, .gitignore, .pithignore",
        "Docs: README.md, docs/use.md",
        "Git: on main, with uncommitted changes in src/m1.py",
        "Tests probably run with: python3 -m pytest",
    ]
    one.run()
    assert one.news(1) == "Do the task."


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error\\""}}'}, ""),
        ({"Makefile": "all:\ntest: all\n", "go.mod": ""}, "make test"),
        ({"Makefile": "all:\n", "Cargo.toml": ""}, "cargo test"),
    ],
)
def test_the_likely_test_command(small, work, files, command):
    work.put(files)
    one = small(features={"overview": True})
    one.run()
    assert one.news(0).partition("Tests probably run with: ")[2] == command
