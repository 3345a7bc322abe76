import os

import pytest

from pith.testing import call


def test_read_numbers_and_pages(trial, work):
    work.put({"f": "a\r\nb\r\nc\r\nd"})
    t = trial()
    t.run(
        call("read", path="f", offset=2, limit=2), call("read", path="f", offset=-1), call("read", path="f", offset=9)
    )
    assert [result.text for result in t.results] == [
        "2\tb\n3\tc\n[Lines 2-3 of 4. To go on, read with offset=4.]",
        "4\td",
        "offset 9 is past the end: there are 4 lines.",
    ]
    assert t.results[0].details == {"lines_shown": [2, 3], "lines_total": 4}


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("src", "app.py\nsub/"),
        ("blob", "blob is a binary file."),
        ("empty", "The file is empty."),
        ("pipe", "pipe is not a regular file."),
        ("long", "more characters in this line]"),
        ("app.py", "Did you mean: src/app.py?"),
        ("src/ap.py", "Did you mean: src/app.py?"),
    ],
)
def test_read_says_what_it_found(trial, work, path, shown):
    work.put({"src/app.py": "", "src/sub/x": "", "blob": bytes(range(256)), "empty": "", "long": "x" * 99_999})
    os.mkfifo(work / "pipe")
    t = trial()
    t.run(call("read", path=path))
    assert shown in t.results[0].text


def test_write_creates_folders_and_reports_the_change(trial, work):
    assert trial().run(call("write", path="a b/ü/c", content="x\r\n")).changed == ("a b/ü/c",)
    assert work.files() == {"a b/ü/c": b"x\r\n"}


def test_write_keeps_the_encoding_mark_and_line_endings(trial, work):
    work.put({"f": "é\r\nb\nc\r\n".encode("utf-16")})
    trial().run(call("read", path="f"), call("write", path="f", content="é\nb\nc\nd\n"))
    assert work.files() == {"f": "é\r\nb\nc\r\nd\r\n".encode("utf-16")}


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (call("glob", pattern="f"), "you have not read it"),
        (call("read", path="f", limit=1), "only part"),
        (call("read", path="f", offset=2), "only part"),
    ],
)
def test_write_refuses_to_replace_what_was_not_read(trial, work, first, told):
    work.put({"f": "a\nb\n"})
    t = trial()
    t.run(first, call("write", path="f", content="x"))
    assert told in t.news()
    assert work.files() == {"f": b"a\nb\n"}


def test_reading_page_by_page_counts_and_lasts_across_a_resume(trial, work):
    work.put({"f": "a\nb\n"})
    t = trial()
    t.run(call("read", path="f", limit=1), call("read", path="f", offset=2))
    t.agent.close()
    trial(resume="latest").run(call("write", path="f", content="x"), call("write", path="f", content="y"))
    assert work.files() == {"f": b"y"}


def test_a_change_made_meanwhile_is_shown_and_survives_insisting_or_an_edit(trial, work):
    def the_user_saves(_):
        work.put({"f": "one\nmine\n"})
        return call("write", path="f", content="two\n")

    work.put({"f": "one\n"})
    t = trial()
    edit = call("edit", path="f", old_string="one", new_string="1")
    t.run(call("read", path="f"), the_user_saves, the_user_saves, edit, call("write", path="f", content="3\n"))
    assert "+mine" in t.results[1].text
    assert work.files() == {"f": b"1\nmine\n"}
