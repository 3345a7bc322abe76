import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pith.host.files import frontmatter
from pith.host.files.frontmatter import BadFrontMatter, parse


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: asked to release", "Use when: asked to release"),
        ('"Quoted: \\"so\\""', 'Quoted: "so"'),
        ("'It''s'", "It's"),
        (">-\n  Folded\n  lines.", "Folded lines."),
        ("|\n  Kept: lines\n  # here", "Kept: lines # here"),
        ("Goes on\n  below: here", "Goes on below: here"),
        ("\n  Starts below", "Starts below"),
        ('"Half" quoted: words', '"Half" quoted: words'),
        ("[pr] [priority]", "[pr] [priority]"),
        ("[message]", "[message]"),
        ("Fixes issue #4", "Fixes issue #4"),
        ("true  # a comment", "true"),
        ("[&a [x, x], *a]", "[&a [x, x], *a]"),
        ("", ""),
    ],
)
def test_a_field_reads_as_its_writer_meant(written, meant):
    document = parse(f"---\n# about\nname: a\ndescription: {written}\nlast: z\n---\nBody\n---\nmore\n")
    assert [document.text(key) for key in ("name", "description", "last")] == ["a", meant, "z"]
    assert document.body == "Body\n---\nmore"


@pytest.mark.parametrize(
    "written",
    ["Read, Bash(git add *)", "Read Bash(git add *)", "[Read, Bash(git add *)]", "\n- Read\n- Bash(git add *)"],
)
def test_a_list_may_be_written_in_any_of_its_ways(written):
    assert parse(f"---\ntools: {written}\n---\n").words("tools") == ["Read", "Bash(git add *)"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_ending_loads(work, encoding, ending):
    work.put({"a.md": "---\nname: café\n---\none\ntwo\n".replace("\n", ending).encode(encoding)})
    assert frontmatter.load(work / "a.md") == ({"name": "café"}, "one\ntwo")


@pytest.mark.parametrize(
    ("content", "fault"), [("---\nname: a\n", "never ends"), ("---\n- a\n---\n", "key: value"), (b"\0\1\2", "binary")]
)
def test_a_bad_file_says_what_is_wrong(work, content, fault):
    work.put({"a.md": content})
    with pytest.raises(BadFrontMatter, match=fault):
        frontmatter.load(work / "a.md")


@given(st.dictionaries(st.from_regex(r"[a-z][a-z-]{0,8}", fullmatch=True), st.text(), min_size=1))
def test_what_a_yaml_library_writes_is_read_back(fields):
    assert parse(f"---\n{yaml.safe_dump(fields, width=40)}---\n").fields == fields


def test_plain_fields_do_not_pay_for_importing_yaml():
    code = (
        "from pith.host.files.frontmatter import *; import sys; parse('---\\na: b\\n---'); print('yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("gap", ["", "\t", "\xa0"])
def test_any_gap_may_follow_a_colon(gap):
    fields = parse(f"---\nname:{gap}a\ndescription:{gap}See\nhttps://example.com\n---\n").fields
    assert fields == {"name": "a", "description": "See https://example.com"}
