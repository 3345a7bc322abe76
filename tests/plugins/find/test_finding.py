import shutil

import pytest

from pith.host.files import listing
from pith.plugins.find import searching
from pith.testing import call
from support.harness import need

FILES = {
    ".gitignore": "built/\n*.log\n!keep.log\n/top.txt\n",
    "a.py": "one\nNeedle(two)\r\nthree\n",
    "src/.gitignore": "made.*\n",
    "src/b c.ts": "needle é\n",
    "src/top.txt": "needle".encode("utf-16"),
    "src/made.py": "needle\n",
    "src/x.log": "needle\n",
    "built/b.py": "needle\n",
    "top.txt": "needle\n",
    "keep.log": "\ufeffneedle\n",
    "blob": b"\0needle\n",
}


@pytest.fixture(params=["fallback", pytest.param("rg", marks=pytest.mark.full)])
def find(request, trial, work, monkeypatch):
    if request.param == "rg":
        need(shutil.which("rg"), "ripgrep")
    else:
        monkeypatch.setattr(searching, "shutil", type("shutil", (), {"which": staticmethod(lambda _: None)}))
    work.commit(FILES)

    def run(tool, **arguments):
        t = trial()
        t.run(call(tool, **arguments))
        return t.results[0].text.split("\n")

    return run


def test_the_listing_is_gits(work):
    work.commit(FILES)
    tracked = work.git("ls-files", "-z").strip("\0").split("\0")
    assert sorted(listing.files(work.path)) == sorted(str(work / name) for name in tracked)


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.{py,ts}"}, ["a.py", "src/b c.ts"]),
        ({"pattern": "./*.py"}, ["a.py"]),
        ({"pattern": "src/**/*.t*"}, ["src/b c.ts", "src/top.txt"]),
        (
            {"pattern": "*.log", "path": "src"},
            ["No files match *.log. What .gitignore names is skipped, unless you give it as the path."],
        ),
        ({"pattern": "*.py", "path": "built"}, ["built/b.py"]),
    ],
)
def test_glob(trial, work, arguments, found):
    work.commit(FILES)
    t = trial()
    t.run(call("glob", **arguments))
    assert t.results[0].text.split("\n") == found


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "^needle"}, ["keep.log:1:needle", "src/b c.ts:1:needle é", "src/top.txt:1:needle"]),
        ({"pattern": "needle", "glob": "*.py", "ignore_case": True}, ["a.py:2:Needle(two)"]),
        ({"pattern": r"two\)$", "context": 1}, ["a.py-1-one", "a.py:2:Needle(two)", "a.py-3-three"]),
        ({"pattern": r"(?<=\()two"}, ["a.py:2:Needle(two)"]),
        ({"pattern": "[[:upper:]]e"}, ["a.py:2:Needle(two)"]),
        ({"pattern": "needle", "path": "top.txt"}, ["top.txt:1:needle"]),
    ],
)
def test_grep(find, arguments, found):
    assert find("grep", **arguments) == found


def test_a_broken_regex_is_searched_as_text(find):
    remark, hit = find("grep", pattern="Needle(")
    assert "plain text" in remark
    assert hit == "a.py:2:Needle(two)"


def test_results_are_bounded(find, work):
    work.put({f"many/{n:03}.md": "hay " * 200 + "straw\n" for n in range(300)})
    hits, names = find("grep", pattern="straw"), find("glob", pattern="*.md")
    assert "straw" in hits[0]
    assert len(hits[0]) < 400
    assert "Narrow" in hits[-1]
    assert names[-1].startswith("[100 more")


def test_an_ignore_file_that_lists_what_to_keep(work):
    work.put({".gitignore": "*\n!*/\n!*.py\n[z-a]\n!\n", "src/a.py": "", "b.txt": ""})
    assert list(listing.files(work.path)) == [str(work / "src/a.py")]
