"""Outlines of files, maps of folders, and the start of a big read."""

import re

import pytest

from pith.host import tokens
from pith.testing import call

SAMPLES = {
    "a.py": (
        "@wrap\nclass A(B):\n    async def f(\n        self,  # why\n    ) -> int:\n        def inner(): ...\n",
        "1-6 class A(B)\n  3-6 async def f(self) -> int",
    ),
    "a.js": ("const go = (a) => a;\nclass B {\n  m() {}\n}\n", "1-1 go = (a) =>\n2-4 class B\n  3-3 m()"),
    "a.ts": (
        "export interface A {\n  f(): void\n}\ntype T = { a: 1 }\n",
        "1-3 interface A\n  2-2 f(): void\n4-4 type T",
    ),
    "a.tsx": ("export function View() {\n  return <p>é</p>\n}\n", "1-3 function View()"),
    "a.go": ("package p\ntype S struct {\n}\nfunc (s *S) M() {}\n", "2-3 type S struct\n4-4 func (s *S) M()"),
    "a.rs": ("struct P;\nimpl T for P {\n  fn f(&self) {}\n}\n", "1-1 struct P\n2-4 impl T for P\n  3-3 fn f(&self)"),
    "A.java": ("class A {\n  int f(int a) { return a; }\n}\n", "1-3 class A\n  2-2 int f(int a)"),
    "a.c": (
        "typedef struct {\n} point;\nchar *f(struct n *p) {}\n",
        "1-2 typedef struct point\n3-3 char *f(struct n *p)",
    ),
    "a.cpp": ("template <class T>\nclass K {\n  void g();\n};\n", "1-4 class K\n  3-3 void g()"),
    "a.rb": ("module M\n  def x(a)\n    1\n  end\nend\n", "1-5 module M\n  2-4 def x(a)"),
    "a.sh": ("f() {\n  :\n}\n", "1-3 f()"),
    "a.md": ("# C#\n~~~\n# no\n~~~\n## B ##\n#tag\n\nC\n===\n", "1-7 # C#\n  5-7 ## B\n8-9 # C"),
    "a.rst": ("===\nTop\n===\n\nPart\n----\ntext\n", "1-7 # Top\n  5-7 ## Part"),
}
BIG = "".join(f"def step_{n}(value):\n" + "    value += 1\n" * 60 + "    return value\n\n\n" for n in range(40))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_language(narrow, work, ending):
    work.put({name: source.replace("\n", ending) for name, (source, _) in SAMPLES.items()})
    made = narrow(yes=False)
    made.run(*(call("outline", path=name) for name in SAMPLES))
    assert [result.text for result in made.results] == [outline for _, outline in SAMPLES.values()]


def test_what_has_no_outline_says_why(narrow, work):
    work.put({"a.bin": b"\0\1", "a.csv": "1,2", "broken.py": "def ok():\n    pass\n\ndef bad(:\n", "empty/.keep": ""})
    made = narrow()
    made.run(*(call("outline", path=name) for name in ("a.bin", "a.csv", "absent.py", "broken.py", "empty")))
    wanted = ["binary file", "No definitions", "No such file", "1-2 def ok()", "no code or prose"]
    assert [words for words, result in zip(wanted, made.results, strict=True) if words not in result.text] == []


def test_a_map_puts_what_is_most_used_first_and_keeps_to_its_budget(trial, work, home):
    files = {f"app/part{n}.py": f"from z import open_ledger\n\ndef handle_{n}(): open_ledger()\n" for n in range(80)}
    work.put(files | {"z.py": "def rarely_used(): ...\ndef open_ledger(): ...\n", "hidden.py": "def concealed(): ..."})
    home.put({"outside.py": "def from_outside(): ..."})
    (work / "link.py").symlink_to(home / "outside.py")
    made = trial()
    made.agent.workspace.hiding.append(lambda path: path.name == "hidden.py")
    made.run(call("outline", budget=200), call("outline", budget=5000))
    small, large = (result.text for result in made.results)
    assert small.startswith("z.py\n 2-2 def open_ledger()\n")
    assert 150 < tokens.of_text(small) <= 200
    assert "more definitions" in small
    assert large.count(" def ") == 82
    assert "hidden" not in large


def test_a_long_outline_is_thinned_over_the_whole_file(trial, work):
    work.put({"a.py": "class Only:\n" + "".join(f"    def method_{n}(self): ...\n" for n in range(1000))})
    made = trial()
    made.run(call("outline", path="a.py", budget=300))
    assert tokens.of_text(made.results[0].text) <= 300
    assert re.search(r"method_9\d\d\n\[\d+ more are left out", made.results[0].text)


def test_a_read_too_big_for_the_window_begins_with_the_outline_and_misses_no_line(trial, work):
    work.put({"big.py": BIG, "small.py": "def f(): ...\n"})
    made = trial(context_window=8192)
    made.run(call("read", path="big.py"))
    text = made.results[0].text
    assert text.index("2497-2558 step_39") < text.index("\n1\tdef step_0")
    assert len(text) <= made.agent.output_limit
    last, offset = map(
        int, re.search(r"(\d+)\t.*\n\[Lines 1-\d+ of 2560. To go on, read with offset=(\d+)", text).groups()
    )
    assert offset == last + 1

    pages = [{"path": "big.py", "offset": offset}, {"path": "big.py", "limit": 5}, {"path": "small.py"}]
    made.run(*(call("read", **page) for page in pages))
    assert [result.text.split("\t")[0] for result in made.results[1:]] == [str(offset), "1", "1"]
