"""Rows from Markdown, diffs and states."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith import Reply, Usage, events
from pith.host.files import lines
from pith.ui.questions import Pick, interpret
from pith.ui.terminal import diffs, status
from pith.ui.terminal.highlight import Highlighter
from pith.ui.terminal.markdown import MarkdownStream
from pith.ui.terminal.rows import CONSOLE, ansi

PIECES = ["# ", "- ", "1. ", "> ", "```", "```py", "|", "|-|", "**", "`", "_", "[a](b)", "\n", "\n", " ", "word", "字"]
PIECES += ["\x1b[2J", "\r", "\t", "\\", "&#27;", "[x](&#27;)", "~~", '"""']


def draw(*pieces, width=40):
    stream, rows = MarkdownStream(), []
    for piece in pieces:
        rows += stream.feed(piece, width)
        assert all(row.cell_len <= width for row in stream.preview(width))
    return rows + stream.finish(width)


def plain(rows):
    return [row.plain.rstrip() for row in rows]


def style_of(row, word):
    return str(row.get_style_at_offset(CONSOLE, row.plain.index(word)))


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_how_a_reply_is_cut_into_pieces_changes_nothing_and_loses_no_word(pieces):
    rows = draw(*pieces)
    assert ansi(rows) == ansi(draw("".join(pieces)))
    assert all(row.plain.isprintable() for row in rows)
    if "|" not in "".join(pieces):  # a table may fold a word in two
        assert "".join(plain(rows)).replace(" ", "").replace("│", "").count("word") == pieces.count("word")


def test_markdown_is_styled_and_wraps_under_its_markers():
    text = "## Plan\n- Use **bold** and `code` in a long item that wraps\n> See [docs](http://x.test)\n"
    heading, item, *_ = rows = draw(text)
    assert plain(rows) == ["Plan", "• Use bold and code in a long item that", "  wraps", "│ See docs (http://x.test)"]
    assert (style_of(heading, "Plan"), style_of(item, "bold"), style_of(item, "code")) == ("bold cyan", "bold", "cyan")


@pytest.mark.parametrize("line", ["List<String> and <div>", "__init__.py in my_long_name", "2 * 3 * 4", "a[0][1]"])
def test_what_programmers_write_is_not_taken_for_markup(line):
    assert plain(draw(line)) == [line]


def test_a_table_is_aligned():
    assert plain(draw("| name | n |\n|---|--:|\n| 字 | 10 |\n| `b` | 2 |"))[2:] == ["字     10", "b       2"]


@pytest.mark.parametrize(
    ("language", "source", "inside"),
    [
        ("python", ['x = """', "if this", "is text", '"""', "if y:"], "green"),
        ("js", ["/*", "if", "*/", "if (y)"], "dim"),
    ],
)
def test_a_string_or_comment_keeps_its_colour_over_several_lines(language, source, inside):
    rows = list(map(Highlighter(language).colour, source))
    assert (style_of(rows[1], "if"), style_of(rows[-1], "if")) == (inside, "magenta")


def test_code_is_neither_wrapped_nor_parsed_and_a_longer_fence_holds_a_shorter():
    code = "x = a * b * c  # " + "long " * 20 + "end"
    assert plain(draw(f"````nosuch\n{code}\n```\n**a**\n````\n**b**"))[1:] == [code, "```", "**a**", "````", "b"]


def test_a_diff_is_numbered_and_lines_that_look_like_headers_are_kept():
    old = "".join(f"{number}\n" for number in range(1, 21))
    diff = lines.diff(old.replace("\n2\n", "\n-- a\n"), old.replace("\n2\n", "\n++ b\n").replace("19", "x"), "f.sql")
    rows = diffs.draw(diff, 40)
    assert plain(rows)[:4] == ["f.sql", "   1   1", "   2 - -- a", "   2 + ++ b"]
    assert plain(rows)[-3:] == ["  19 - 19", "  19 + x", "  20   20"]
    assert (style_of(rows[2], "a"), style_of(rows[3], "b"), diffs.line_counts(diff).plain) == ("red", "green", "+2 -2")


def test_the_status_line_shows_everything_and_keeps_the_mode_when_narrow(monkeypatch):
    line, clock = status.Status(), iter([10.0, 12.0])
    monkeypatch.setattr(status, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    for event in (events.TextDelta("a"), events.Replied(Reply(usage=Usage(output=81)))):
        line.handle(event)
    states = {"model": "org/coder-9b", "mode": "yes", "sandbox": "none", "context": {"used": 8192, "window": 32768}}
    states |= {"cost": {"turn": 0.1, "session": 1.5}, "prompt_progress": {"processed": 1, "cache": 0, "total": 4}}
    for key, value in states.items():
        line.handle(events.State(key, value))
    assert (
        line.line(120).plain
        == "  coder-9b · yes mode · no sandbox · 25% of 32k · $1.50 · 40 tok/s · reading prompt 25%"
    )
    line.handle(events.State("context", "a plug-in's nonsense"))
    assert line.line(59).plain == "  yes mode · no sandbox · 25% of 32k · reading prompt 25%"


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("Y", "yes"),
        ("always", "always allow ls"),
        ("a", "always allow ls"),
        ("3", "no"),
        ("yes but not there", ""),
        ("you know", ""),
        ("", ""),
    ],
)
def test_only_a_plain_yes_is_a_yes(words, option):
    assert interpret(events.Question("?", ("yes", "always allow ls", "no")), words).option == option


def test_words_choose_from_a_list_only_when_one_entry_has_them():
    pick = Pick("?", ("fix the parser", "fix the lexer"))
    assert (interpret(pick, "LEX").option, interpret(pick, "fix").option) == ("fix the lexer", "")
