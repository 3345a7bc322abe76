import codecs

import pytest

from pith.testing import call

FILES = {"private/plan": "needle", "a.key": "needle", "open.key": "fine", "src/b": "fine"}
RULES = "private/\n*.key\n!open.key\n"


@pytest.mark.parametrize(
    "rules",
    [RULES, codecs.BOM_UTF8 + RULES.replace("\n", "\r\n").encode(), RULES.encode("utf-16")],
    ids=["plain", "windows", "utf-16"],
)
def test_hidden_files_are_not_listed_or_searched(trial, work, rules):
    work.put(FILES | {".pithignore": rules})
    session = trial()
    session.run(call("glob", pattern="*"), call("grep", pattern="needle|fine"), call("read", path="."))
    assert [result.text.split() for result in session.results] == [
        [".pithignore", "open.key", "src/b"],
        ["open.key:1:fine", "src/b:1:fine"],
        [".pithignore", "open.key", "src/"],
    ]


def test_calls_that_name_a_hidden_file_are_refused(trial, work):
    work.put(FILES | {".pithignore": RULES})
    (work / "door").symlink_to("private")
    before = work.files()
    session = trial()
    session.run(
        *(call("read", path=path) for path in ("a.key", "private", "door/plan", "src/../a.key")),
        call("grep", pattern="n", path="private"),
        call("write", path="private/new", content="x"),
        call("edit", path="a.key", old_string="needle", new_string="x"),
        call("edit", path=".pithignore", old_string="private/", new_string=""),
        *(call("bash", command=text) for text in ("cat 'a.key'", "cat *.key", "cd src && cat <../private/plan")),
    )
    assert [result.status for result in session.results] == ["refused"] * 11
    assert work.files() == before
    session.run(call("bash", command="cat open.key src/*"))
    assert session.results[-1].status == "ok"


def test_the_rules_may_change_in_mid_session(trial, work):
    work.put(FILES)
    session = trial()
    for rules, status in ((RULES, "refused"), ("", "ok"), (b"\0\0\0\xff" * 9, "refused")):
        work.put({".pithignore": rules})
        session.run(call("read", path="a.key"))
        assert session.results[-1].status == status
    assert ".pithignore is a binary file" in session.results[-1].text
