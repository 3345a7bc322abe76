"""A name that differs only in its kind of space, apostrophe or accent form."""

import asyncio

import pytest

from pith.testing import call
from pith.ui import mentions

PAIRS = [
    ("Shot at 7.15\u202fPM.txt", "Shot at 7.15 PM.txt"),
    ("Ann\u2019s\u00a0notes/a.txt", "Ann's notes/a.txt"),
    ("cafe\u0301/menu d'e\u0301te\u0301.txt", "caf\u00e9/menu d\u2019\u00e9t\u00e9.txt"),
]


@pytest.mark.parametrize(("real", "typed"), PAIRS)
def test_the_real_file_is_read_edited_written_and_attached(trial, work, real, typed):
    work.put({real: "one\n"})
    t = trial()
    t.run(call("read", path=typed), call("edit", path=typed, old_string="one", new_string="two"))
    assert "one" in t.results[0].text and work.files() == {real: b"two\n"}
    t.run(call("write", path=typed, content="three\n"))
    assert work.files() == {real: b"three\n"}
    assert "three" in asyncio.run(mentions.attach(t.agent, f'@"{typed}"', "")).text


def test_a_new_file_goes_into_the_existing_folder(cli, work):
    work.put({"Ann\u2019s/a.txt": ""})
    cli.run(call("write", path="Ann's/b c.txt", content="new"))
    assert work.files() == {"Ann\u2019s/a.txt": b"", "Ann\u2019s/b c.txt": b"new"}


def test_an_exact_name_wins_and_two_readings_are_not_chosen_between(trial, work):
    work.put({"a\u202fb.txt": "narrow", "a\u00a0b.txt": "wide"})
    t = trial()
    t.run(call("read", path="a\u00a0b.txt"), call("read", path="a b.txt"))
    exact, unclear = t.results
    assert "wide" in exact.text
    assert unclear.status == "error" and "a\u202fb.txt" in unclear.text and "a\u00a0b.txt" in unclear.text


@pytest.mark.parametrize("guard", ["deny", "pithignore", "link"])
def test_guards_judge_the_real_file(trial, work, home, guard):
    real, typed = PAIRS[0]
    home.put({".ssh/id_rsa": "private"})
    if guard == "link":
        (work / real).symlink_to(home / ".ssh/id_rsa")
    else:
        work.put({real: "private", ".pithignore": real if guard == "pithignore" else ""})
    t = trial(deny=[f"Read({real})"] if guard == "deny" else [])
    t.run(call("read", path=typed), call("edit", path=typed, old_string="private", new_string="x"))
    assert [result.status for result in t.results] == ["refused", "refused"]
    assert (work / real).read_text() == "private"
