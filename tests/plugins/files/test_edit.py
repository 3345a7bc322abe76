import os
import resource

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pith.host.files import lines, text
from pith.plugins.files import matching
from pith.testing import call
from support import cases


def edited(content, old, new):
    return lines.apply(content, matching.find(content, old, new)[0])


@pytest.mark.parametrize("case", cases.load("edits"))
def test_recorded_edits(trial, work, case):
    work.put(cases.as_bytes(case["files"]))
    trial().run(call("edit", **case["edit"]))
    assert work.files() == cases.as_bytes(case["expect_files"])


@pytest.mark.parametrize(
    ("content", "old", "new", "wanted"),
    [
        ("a\r\nb\nc\r\nd\n", "a\nb\nc", "a\nx\nb\nc", "a\r\nx\r\nb\nc\r\nd\n"),
        ("a\rb\rc\r", "a\nb", "a\nx\nb", "a\rx\rb\rc\r"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "b\n", "b\nc\n", "a\r\nb\r\nc\r\n"),
        ("a\nb", "b\n", "c\n", "a\nc"),
        ("a\x0cb\u2028c\n", "c", "d", "a\x0cb\u2028d\n"),
        ("x  =  1\n", "x = 1", "x = 2", "x = 2\n"),
        ("f(a, b)\n", "f(a,b)", "g(a)", "g(a)\n"),
        ("a\n\n\nb\n", "a\nb", "c", "c\n"),
        ("a\n  \nb\nc\n", "a\n\nb\nc", "a\n\nb\nd", "a\n  \nb\nd\n"),
        ("k\n\tgone()\nk\n", "    gone()\n", "", "k\nk\n"),
        ("k\n\tgone()\nk\n", "\n    gone()", "", "k\nk\n"),
        ("say(“hi”)  \nx = 1\n", 'say("hi")\nx = 1', 'say("hi")\nx = 2', "say(“hi”)  \nx = 2\n"),
        ("wait…\n", "wait...", "go", "go\n"),
        ("a\u200bb = 1\n", "ab = 1", "c = 1", "c = 1\n"),
        (
            "if a:\n  if b:\n    c\n",
            "    if b:\n        c",
            "    if b:\n        if d:\n            c",
            "if a:\n  if b:\n    if d:\n      c\n",
        ),
        ("if a:\n    b\n", "\tb", "\tif c:\n\t\tb", "if a:\n    if c:\n        b\n"),
        ("if a:\n\tb\n", "  b", "  if c:\n    b", "if a:\n\tif c:\n\t\tb\n"),
        ("if a:\n        b\n", "    b", "    b\n    c", "if a:\n        b\n        c\n"),
        ("    a \n    b\n", "a\nb", "a\nif c:\n    b", "    a \n    if c:\n        b\n"),
        ("    if a: \n        b\n", "if a:\n        b", "if x:\n        b\n    c", "    if x:\n        b\n    c\n"),
        ("\ta()\n\tb()\n", "    a()\n    b()", "a()\nb()", "a()\nb()\n"),
        ("a\n\nb\n", "1\ta\n2\t\n3\tb", "1\ta\n2\t\n3\tc\n4\td", "a\n\nc\nd\n"),
        ("a\nb\n", "1: a\n2: b", "1: a\n2: c", "a\nc\n"),
        ("a\nb\n", "   2→b", "c", "a\nc\n"),
        ('p("a")\n', 'p(\\"a\\")', 'p(\\"b\\")', 'p("b")\n'),
        ("a\nb\n", "a\\nb", 'a\\np("x\\n")', 'a\np("x\\n")\n'),
        ('p("a\\n")\n', 'p("a\\\\n")', 'p("b\\\\n")', 'p("b\\n")\n'),
        ("a < b\n", "a &lt; b", "a &gt; b", "a > b\n"),
    ],
)
def test_sloppy_requests_with_one_reading(content, old, new, wanted):
    assert edited(content, old, new) == wanted


@pytest.mark.parametrize(
    ("content", "old"),
    [
        ("aaa\n", "aa"),
        ("int x\n", "intx"),
        ("a - -b\n", "a --b"),
        ('s = "a  b"\n', 's = "a b"'),
        ("s = 'a'\n", 's = "a"'),
        ("total  = 10\n", "total = 1"),
        ("if a:\n    b\nc\n", "if a:\n  b\n  c"),
        ("1\tpear\n2\tplum\n", "3\tplum"),
        ("a\nb\nc\n", "a\n...\nc"),
        ("x² = 1\n", "x2 = 1"),
        ("a\n", "  "),
    ],
)
def test_requests_that_would_be_a_guess(content, old):
    with pytest.raises(matching.EditError):
        matching.find(content, old, "new")


@pytest.mark.parametrize(
    ("encoding", "sample"),
    [
        ("cp1252", "Größe für Äpfel"),
        ("cp1252", "“é”"),
        ("cp1251", "Это файл настроек, здесь меняется размер окна"),
        ("cp932", "これは設定ファイルです。表示を変更します"),
        ("gb18030", "这是一个配置文件，用于修改显示的内容"),
        ("euc_kr", "이것은 설정 파일입니다. 여기에서 화면을 바꿉니다"),
        ("utf-16-be", "no byte-order mark é"),
        ("utf-32", "wide é"),
    ],
)
def test_new_text_is_written_in_the_files_encoding(trial, work, encoding, sample):
    work.put({"f": f"# {sample}\nname = old\n".encode(encoding)})
    trial().run(call("edit", path="f", old_string="old", new_string=sample))
    assert (work / "f").read_bytes() == f"# {sample}\nname = {sample}\n".encode(encoding)


def test_a_character_that_the_encoding_lacks_is_refused(trial, work):
    work.put(before := {"f": "café = 1\n".encode("cp1252")})
    t = trial()
    t.run(call("edit", path="f", old_string="1", new_string="✓"))
    assert "cp1252" in t.news()
    assert work.files() == before


PIECES = st.lists(st.sampled_from(["a", "é", " ", "\t", "\n", "\r\n", "\r", "“", "\x0c", "\udcff"])).map("".join)


@given(PIECES, PIECES, PIECES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.booleans())
def test_an_edit_changes_no_byte_outside_its_span(before, after, new, encoding, sloppy):
    def encode(content):
        return content.encode(encoding, "surrogatepass" if encoding == "utf-16" else "surrogateescape")

    data = encode(f"{before}x; OLD( 1 );{after}")
    try:
        decoded = text.decode(data)
        result = decoded.encode(edited(decoded.content, "OLD(1)" if sloppy else "OLD( 1 )", f"N{new}W"))
    except (UnicodeEncodeError, matching.NoMatch):  # refused, which changes nothing
        assume(False)
    assert result.startswith(encode(f"{before}x; "))
    assert result.endswith(encode(f";{after}").removeprefix(encode("")))


def test_a_miss_shows_the_closest_lines_and_an_ambiguity_its_places(trial, work):
    work.put({"p.py": "".join(f"x{n} = {n}\n" for n in range(50)) + "def pool():\n    wait = 30\n    x1 = 1\n"})
    t = trial()
    t.run(
        call("edit", path="p.py", old_string="def pool():\n    wait = 60", new_string="x"),
        call("edit", path="p.py", old_string="x1 = 1", new_string="x"),
    )
    assert "52\t    wait = 30" in t.results[0].text
    assert "do not have your line: wait = 60" in t.results[0].text
    assert "lines 2, 53" in t.results[1].text


def test_modes_and_both_kinds_of_link_survive(trial, work):
    work.put({"real": "one\n", "solo": "one\n"})
    (work / "solo").chmod(0o751)
    (work / "soft").symlink_to("solo")
    (work / "hard").hardlink_to(work / "real")
    trial().run(*(call("edit", path=path, old_string="one", new_string="2") for path in ("soft", "hard")))
    assert set(work.files().values()) == {b"2\n"}
    assert (work / "soft").is_symlink()
    assert (work / "solo").stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("linked", [False, True])
def test_a_full_disk_leaves_the_old_file_whole(cli, server, work, linked):
    work.put({"f": "x\n" * 60_000})
    if linked:
        os.link(work / "f", work / "g")
    before = work.files()
    grow = call("edit", path="f", old_string="x\n" * 100, new_string="yyyyyyyy\n" * 100, replace_all=True)
    cli.run(grow, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert "Cannot write f: File too large. Nothing was changed." in server.last_message()
    assert work.files() == before
