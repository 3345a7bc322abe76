"""Model-written edits, in the shape of public bug reports on edit tools."""

import pytest

from pith.host.files import lines
from pith.plugins.files import matching


def edited(content, old, new, replace_all=False):
    return lines.apply(content, matching.find(content, old, new, replace_all)[0])


APPLIED = {
    "crlf-line-added-after-one-line": ("a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"),
    "crlf-line-deleted": ("a\r\nb\r\nc\r\n", "b\n", "", "a\r\nc\r\n"),
    "crlf-request-begins-with-a-break": ("a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n"),
    "crlf-request-ends-in-a-bare-cr": ("a = 1\r\nb\r\n", "a = 1\r", "a = 2\r", "a = 2\r\nb\r\n"),
    "crlf-escaped": ("a\r\nb\r\n", "a\\r\\nb", "c\\r\\nd", "c\r\nd\r\n"),
    "crlf-and-tabs": ("{\r\n\ta\r\n\tb\r\n}", "  a\n  b", "  a\n  x\n  b", "{\r\n\ta\r\n\tx\r\n\tb\r\n}"),
    "cr-file-cr-request": ("a\rb\rc\r", "a\rb", "a\rx\rb", "a\rx\rb\rc\r"),
    "lone-cr-is-content": ("p('a\rb')\nx\n", "x", "y", "p('a\rb')\ny\n"),
    "no-final-break-multi-line": ("a\nb", "a\nb\n", "a\nc\n", "a\nc"),
    "no-final-break-appended-to": ("a\nb", "b\n", "b\nc\n", "a\nb\nc"),
    "no-final-break-last-line-deleted": ("a\nb", "b\n", "", "a\n"),
    "final-break-added-on-purpose": ("a\nb", "b", "b\n", "a\nb\n"),
    "extra-break-in-old-only": ("a\nb\n", "b\n\n", "c\n", "a\nc\n"),
    "extra-break-before-the-first-line": ("a\nb\n", "\na", "\nc", "c\nb\n"),
    "extra-break-before-the-first-line-old-only": ("a\nb\n", "\na", "c", "c\nb\n"),
    "break-after-part-of-a-line": ("x = 1  # why\n", "x = 1\n", "x = 2\n", "x = 2  # why\n"),
    "spaces-file-tabs-request": (
        "if a:\n  b\n  c\n",
        "\tb\n\tc",
        "\tb\n\tif d:\n\t\tc",
        "if a:\n  b\n  if d:\n    c\n",
    ),
    "recipe-in-a-makefile": ("a:\n\tcc a\n", "a:\n    cc a", "a:\n    cc a\n    ld a", "a:\n\tcc a\n\tld a\n"),
    "too-much-indentation": ("a\nb\n", "    a\n    b", "    a\n    if x:\n        b", "a\nif x:\n    b\n"),
    "one-tab-too-many": ("{\n\ta\n\tb\n}", "\t\ta\n\t\tb", "\t\tif x\n\t\t\ta\n\t\tb", "{\n\tif x\n\t\ta\n\tb\n}"),
    "one-tab-too-few": ("{\n\t\ta\n\t\tb\n}", "\ta\n\tb", "\ta\n\tx\n\tb", "{\n\t\ta\n\t\tx\n\t\tb\n}"),
    "too-little-and-dedented": ("c:\n  d:\n    a\n    b\n", "  a\n  b", "  a\nb", "c:\n  d:\n    a\n  b\n"),
    "too-little-with-exact-tail": (
        "        a\n    b\n",
        "    a\n    b",
        "    a\n    b\n    c",
        "        a\n    b\n    c\n",
    ),
    "first-line-bare-and-wrapped": (
        "    a \n    b\n",
        "a\n    b",
        "if x:\n        a\n    b",
        "    if x:\n        a\n    b\n",
    ),
    "two-spaces-for-four": ("a:\n    b \n    c\n", "  b\n  c", "  b:\n    c", "a:\n    b:\n        c\n"),
    "deleted-with-too-little-indentation": ("    a\n    b\n", "  a\n", "", "    b\n"),
    "yaml-list": (
        "k:\n    - a\n    - b\n",
        "- a\n- b",
        "- a\n- x: 1\n  y: 2\n- b",
        "k:\n    - a\n    - x: 1\n      y: 2\n    - b\n",
    ),
    "block-comment-under-tabs": (
        "\ta\n\tb\n",
        "    a\n    b",
        "    /*\n     * c\n     */\n    b",
        "\t/*\n\t * c\n\t */\n\tb\n",
    ),
    "aligned-with-tabs": (
        "\tid\tint\n\tn\tint\n",
        "    id int\n    n int",
        "    id int\n    n uint",
        "\tid\tint\n\tn uint\n",
    ),
    "only-indentation-changes": ("a: \n  b\n", "a:\n  b", "a:\n    b", "a: \n    b\n"),
    "request-has-trailing-spaces": ("a\nb\n", "a  \nb", "a  \nc", "a\nc\n"),
    "request-ends-in-a-space": ("a\nb\n", "a ", "c", "c\nb\n"),
    "markdown-hard-break-in-new": ("a \nb\n", "a\nb", "x  \ny", "x  \ny\n"),
    "markdown-hard-break-ends-new": ("\u201ca\u201d\nb\n", '"a"', "x  ", "x  \nb\n"),
    "space-ends-both": ("say \u201ca\u201d now\n", '"a" ', "b ", "say b now\n"),
    "space-ends-old-only": ("say \u201ca\u201d now\n", '"a" ', "", "say now\n"),
    "space-begins-old-only": ("say \u201ca\u201d now\n", ' "a"', "", "say now\n"),
    "space-begins-new-only": ("f(\u201ca\u201d)\n", '"a"', " b", "f( b)\n"),
    "space-ends-new-only": ("\u201ca\u201db\n", '"a"', "x ", "x b\n"),
    "no-break-space-in-prose": ("10\u00a0km away\n", "10 km", "12 km", "12 km away\n"),
    "no-break-space-as-indent": ("a:\n\u00a0\u00a0b\n", "a:\n  b", "c", "c\n"),
    "dash": ("a \u2014 b\n", "a - b", "c", "c\n"),
    "dash-beside-a-word": ("pages 1\u20132\n", "1-2", "3", "pages 3\n"),
    "curly-request-straight-file": ('p("a")\n', "p(\u201ca\u201d)", 'p("b")', 'p("b")\n'),
    "apostrophes": ("it\u2019s  Bo\u2019s\n", "it's Bo's", "ours", "ours\n"),
    "nfc-file-nfd-request": ("caf\u00e9\n", "cafe\u0301", "bar", "bar\n"),
    "hangul-in-parts": ("\u1112\u1161\u11ab = 1\n", "\ud55c = 1", "x", "x\n"),
    "emoji-before-the-span": ("\U0001f600\r\n\U0001f600 a  b\r\n", "a b", "c", "\U0001f600\r\n\U0001f600 c\r\n"),
    "emoji-selector-dropped": ("\u26a0\ufe0f hot\n", "\u26a0 hot", "cold", "cold\n"),
    "numbers-in-both-with-a-bare-line": ("a\nb\n", "1\ta\n2\tb", "1\ta\nx\n2\tb", "a\nx\nb\n"),
    "numbers-on-all-but-the-first": ("a\nb\nc\n", "a\n2\tb\n3\tc", "a\n2\tb\n3\td", "a\nb\nd\n"),
    "numbers-and-a-new-first-line": ("a\nb\n", "1\ta\n2\tb", "x\n1\ta\n2\tb", "x\na\nb\n"),
    "numbers-with-tab-indent": ("f\n\ta\n", "2\t\ta", "2\t\tb", "f\n\tb\n"),
    "numbers-and-a-numeral-line": ("a\n5\n", "1\ta\n2\t5", "a\n6", "a\n6\n"),
    "numbers-and-dict-keys": ("d = {\n  1: a,\n}\n", "2\t  1: a,", "  1: a,\n  2: b,", "d = {\n  1: a,\n  2: b,\n}\n"),
    "numbers-and-an-added-dict-key": ("d = {\n}\n", "1\td = {\n2\t}", "1\td = {\n  7: a\n2\t}", "d = {\n  7: a\n}\n"),
    "numbers-from-grep": ("a\n  b\n", "2:  b", "2:  c", "a\n  c\n"),
    "numbers-with-a-final-break": ("a\nb\nc\n", "2\tb\n", "2\tx\n", "a\nx\nc\n"),
    "escaped-tab": ("\ta\n", "\\ta", "\\tb", "\tb\n"),
    "escaped-backticks": ("s = `${a}`\n", "\\`\\${a}\\`", "\\`\\${b}\\`", "s = `${b}`\n"),
    "escaped-quotes-in-old-only": ('p("a")\n', 'p(\\"a\\")', 'p("b\\n")', 'p("b\\n")\n'),
    "escaped-old-plain-new-with-quotes": ('p("a")\n', 'p(\\"a\\")', 'p("say \\"b\\"")', 'p("say \\"b\\"")\n'),
    "escaped-quotes-real-breaks": ('p("a")\nx\n', 'p(\\"a\\")\nx', 'p(\\"b\\")\nx', 'p("b")\nx\n'),
    "escaped-breaks-regex-in-new": ("a\nb\n", "a\\nb", 'a\\nr = "\\\\d"', 'a\nr = "\\d"\n'),
    "escaped-breaks-shell-variable": ("a\nb\n", "a\\nb", "a\\necho \\$HOME", "a\necho \\$HOME\n"),
    "escaped-quotes-path-in-new": ('p = "a"\n', 'p = \\"a\\"', "p = C:\\temp\\new", "p = C:\\temp\\new\n"),
    "escape-is-real-content": ("a\\nb\na\nb\n", "a\\nb", "c\\nd", "c\\nd\na\nb\n"),
    "entities-in-old-only": ("a < b\n", "a &lt; b", "a < b ? '&amp;' : c", "a < b ? '&amp;' : c\n"),
}

REFUSED = {
    "break-inside-a-string": ('p("a\\nb")\n', 'p("a\nb")'),
    "spaces-in-part-of-a-string": ('s = "a  b c"\n', "a b"),
    "spaces-in-a-template-string": ("s = `a  b`\n", "s = `a b`"),
    "space-moved-in-a-string": ('s = "a ,b"\n', 's = "a, b"'),
    "space-parts-a-number": ("x = 1.5\n", "x = 1. 5"),
    "css-descendant": ("a .b {}\n", "a.b {}"),
    "lines-joined": ("a\nb\n", "a b"),
    "lines-swapped": ("a\nb\n", "b\na"),
    "middle-differs": ("f {\n  a\n}\n", "f {\n  b\n}"),
    "comment-dropped": ("a  # why\nb\n", "a\nb"),
    "semicolon-dropped": ("a;\nb;\n", "a\nb"),
    "tail-of-a-name": ("max_size  = 1\n", "size = 1"),
    "indented-tail-of-a-line": ("self.x = 1\n", "    x = 1"),
    "whole-line-against-a-longer-one": ("\treturn a + b\n", "    return a\n"),
    "whole-line-against-a-comment": ("# run()\n", "    run()\n"),
    "head-of-a-decimal": ("x  = 1.5\n", "x = 1"),
    "cyrillic-letter": ("\u0430 = 1\n", "a = 1"),
    "accent-dropped": ("r\u00e9sum\u00e9\n", "resume"),
    "full-width-bracket": ("f\uff08a\uff09\n", "f(a)"),
    "twice-with-other-tabs": ("\ta\n\tb\n\t\ta\n\t\tb\n", "  a\n  b"),
    "twice-after-numbers": ("a\nb\na\nb\n", "1\ta\n2\tb"),
    "twice-after-escaping": ("a\nb\na\nb\n", "a\\nb"),
    "number-is-a-key": ("404: gone\n", "410: gone"),
    "number-is-a-key-of-a-nested-line": ("gone\n", "410: gone\n500: gone"),
    "only-a-break": ("a\nb\n", "\n"),
}


@pytest.mark.parametrize("name", APPLIED)
def test_an_edit_with_one_reading_is_made(name):
    content, old, new, wanted = APPLIED[name]
    assert edited(content, old, new) == wanted


@pytest.mark.parametrize("name", REFUSED)
def test_a_guess_is_refused(name):
    with pytest.raises(matching.EditError):
        edited(*REFUSED[name], "new")


@pytest.mark.parametrize(
    ("content", "old", "new", "wanted"),
    [
        ("aaaa\n", "aa", "b", "bb\n"),
        ("a\r\nb\na\nb\r\n", "a\nb", "b\na", "b\r\na\nb\na\r\n"),
        ("  a\n  b\n\ta\n\tb\n", "a\nb", "c\nd", "  c\n  d\n\tc\n\td\n"),
        ("'a' \u2018a\u2019\n", "'a'", "b", "b \u2018a\u2019\n"),
    ],
)
def test_replace_all(content, old, new, wanted):
    assert edited(content, old, new, replace_all=True) == wanted
