"""An edit changes the place that was meant, or nothing. The cases are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith.host.files import lines
from pith.plugins.files import loose, matching
from pith.plugins.files.edit_feedback import closest
from pith.testing import call

NAMES = st.text("abcdef", min_size=2, max_size=6)


def edited(content, old, new, replace_all=False):
    return lines.apply(content, matching.find(content, old, new, replace_all).changes)


def edit(old, new, path="a.py", **more):
    return call("edit", path=path, old_string=old, new_string=new, **more)


@given(
    NAMES,
    st.integers(0, 99),
    st.sampled_from(["", "max_", "x", "x-", "é", "9"]),
    st.sampled_from(["", "0", ".5", "_000", "e3"]),
    st.sampled_from(["=", " = ", "  =  ", None]),
    st.booleans(),
)
def test_an_edit_never_begins_or_ends_inside_a_token(name, number, prefix, suffix, equals, replace_all):
    decoy = f"{prefix or ('' if suffix else '_')}{name} = {number}{suffix}\n"
    request = (f"{name} = {number}", "changed", replace_all)
    if equals:
        assert edited(f"{decoy}{name}{equals}{number}\n", *request) == f"{decoy}changed\n"
    else:
        with pytest.raises(matching.NoMatch, match="part of a longer"):
            edited(decoy, *request)


@given(st.lists(st.text("ab1 .-=_\t", max_size=6), min_size=1, max_size=8), st.data())
def test_whole_lines_that_occur_once_are_replaced_exactly(rows, data):
    first = data.draw(st.integers(0, len(rows) - 1))
    last = data.draw(st.integers(first, len(rows) - 1))
    content, old = "\n".join(rows) + "\n", "\n".join(rows[first : last + 1]) + data.draw(st.sampled_from(["", "\n"]))
    if old and content.find(old) == content.rfind(old):
        assert edited(content, old, "  x\n\ty") == content.replace(old, "  x\n\ty")


@pytest.mark.parametrize(
    ("content", "old"),
    [
        ("account = 0\n", "count"),
        ("max = 1\n", "x = 1"),
        ("return xs\n", "return x"),
        ("port = 8080\n", "80"),
        ("v10\n", "v1"),
        ("version 1.2.3\n", "2.3"),
        ("if a <= b:\n", "a <"),
        ("n += 1\n", "= 1"),
        ("self.retries = 3\nretries=3\n", "retries = 3"),
        ("ls -l\n", "ls - l"),
        ("ls -l\n", "ls-l"),
        ("rm -rf /tmp/x\n", "rm -rf / tmp/x"),
        ("rm *.o\n", "rm * .o"),
        ("git checkout -- main\n", "git checkout --main"),
        ("run 2> log\n", "run 2 > log"),
        ("echo $HOME\n", "echo $ HOME"),
    ],
)
def test_text_with_another_meaning_does_not_match(content, old):
    with pytest.raises(matching.EditError):
        edited(content, old, "new")


@pytest.mark.parametrize(
    ("content", "old", "expected"),
    [
        ("recieved\n", "recieve", "Xd\n"),
        ("the lazy dog\n", "zy dog", "the laX\n"),
        ("bgColour\n", "Colour", "bgX\n"),
        ("self.retries = 3\n", "retries = 3", "self.X\n"),
        ('"a\\nno such file"\n', "no such file", '"a\\nX"\n'),
        ("List<List<int>>\n", "List<int>", "List<X>\n"),
        ("n = end-start\n", "start", "n = end-X\n"),
        ("显示的内容\n", "的内", "显示X容\n"),
        ("n = a+b*c\n", "a + b * c", "n = X\n"),
    ],
)
def test_a_part_of_a_line_with_one_meaning_still_matches(content, old, expected):
    assert edited(content, old, "X") == expected


@given(NAMES, NAMES, st.sampled_from(["-", "--", "/", "*", "+", "&", ">"]), st.data())
def test_spaces_around_an_operator_may_differ_only_if_both_sides_are_even(left, right, operator, data):
    a, b, c, d = (data.draw(st.sampled_from(["", " ", "  ", "\t"])) for _ in range(4))
    content, old = f"{left}{a}{operator}{b}{right}\n", f"{left}{c}{operator}{d}{right}"
    found, asked = (bool(a), bool(b)), (bool(c), bool(d))
    if found == asked or len(set(found)) == len(set(asked)) == 1:
        assert edited(content, old, "X") == "X\n"
    else:
        with pytest.raises(matching.NoMatch):
            edited(content, old, "X")


@pytest.mark.parametrize(
    ("path", "head", "applies"), [("a.py", "", True), ("a.sh", "", False), ("a", "#!/bin/sh\n", False)]
)
def test_no_space_may_be_added_in_a_shell_script(trial, work, path, head, applies):
    work.put({path: f"{head}n=1\n"})
    trial().run(edit("n = 1", "n = 2", path))
    assert (work / path).read_text() == head + ("n = 2\n" if applies else "n=1\n")


def test_replace_all_leaves_longer_names_and_says_so(trial, work):
    work.put({"a.py": "count = account + count_all\nprint(count)\n"})
    t = trial()
    t.run(edit("count", "n", replace_all=True), edit("count +", "x"))
    assert (work / "a.py").read_text() == "n = account + count_all\nprint(n)\n"
    assert "Not changed: 2 places" in t.results[0].text
    assert "part of a longer name" in t.results[1].text


GUARD = "    if x is None:\n        return None\n"
METHOD = "class B:\n    def b(self, x):\n        if x is None:\n            return None\n"


@pytest.mark.parametrize(
    ("content", "old", "new"),
    [
        (f"def a(x):\n{GUARD}\n{METHOD}", GUARD, GUARD.replace("return None", "return 0")),
        (f"def a(x):\n    pass\n{GUARD}\n{METHOD}", GUARD, ""),
        ("f(a, b)\nf(a,b)\n", "f(a, b)", "g()"),
        ("size = 1\nmax_size = 2\n", "size", "n"),
        ("def f():\n    a()\n", "a()", "a()\n    b()"),
        ("f(a)\n", "f(a", "f(a, b"),
    ],
)
def test_an_edit_sent_again_changes_nothing_even_after_a_resume(trial, work, content, old, new):
    work.put({"a.py": content})
    first = trial()
    first.run(edit(old, new))
    once = work.files()
    assert once != {"a.py": content.encode()}
    first.run(edit(old, new))
    first.agent.close()
    again = trial(resume="latest")
    again.run(edit(old, new))
    assert work.files() == once
    assert all("already" in result.text for result in [first.results[-1], *again.results])


def test_an_edit_that_another_session_made_does_not_move_to_a_sibling(trial, work):
    new = GUARD.replace("return None", "return 0")
    work.put(before := {"a.py": f"def a(x):\n{new}\n{METHOD}".encode()})
    trial().run(edit(GUARD, new))
    assert work.files() == before


def test_an_edit_applies_again_after_it_was_undone_or_when_quoted_exactly(trial, work):
    t = trial()
    for _ in range(2):
        work.put({"a.py": "f(a,b)\n"})
        t.run(edit("f(a, b)", "g()"))
        assert (work / "a.py").read_text() == "g()\n"
    work.put({"a.py": "g()\nf(a,  b)\n"})
    t.run(edit("f(a,  b)", "g()"), *[edit("g()\ng()\n", "g()\ng()\nh()\n")] * 2)
    assert (work / "a.py").read_text() == "g()\ng()\nh()\nh()\n"
    assert "there twice" in t.results[-1].text


@given(st.text("a é\u0301…\u200b\n", max_size=12), st.integers(loose.CHUNK - 20, loose.CHUNK + 5))
def test_a_loose_match_is_found_at_any_offset(filler, offset):
    head = (filler + "#" * offset)[:offset] + "\n"
    assert edited(f"{head}cafe\u0301( “x…” )\n{filler}", 'café("x...")', "X") == f"{head}X\n{filler}"


def test_a_search_that_runs_out_of_budget_changes_nothing():
    content = "f( a )\n" + "xf( a )\n" * 8000 + "f( a )\n"
    for replace_all in (False, True):
        with pytest.raises(matching.NoMatch):
            edited(content, "f(a)", "X", replace_all)


@given(st.integers(0, 496))
def test_a_miss_in_a_lock_file_shows_the_right_entries(at):
    row = '"pkg-{}": {{"version": "{}"}},\n'
    content = "".join(row.format(n, "1.0") for n in range(500))
    near = closest(content, "".join(row.format(n, "9.9") for n in range(at, at + 4)))
    assert row.format(at, "1.0").strip() in near.lines[:2]
