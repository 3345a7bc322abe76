import random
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
            ["No files match *.log in src. What .gitignore names is skipped, unless you give it as the path."],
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


def test_files_and_counts(find, work):
    work.put({"src/a-b/x.py": "needle\nneedle needle\n"})
    names = ["keep.log", "src/a-b/x.py", "src/b c.ts", "src/top.txt"]
    assert find("grep", pattern="needle", output="files") == names
    counts = ["[5 matching lines in 4 files.]", "keep.log:1", "src/a-b/x.py:2", "src/b c.ts:1", "src/top.txt:1"]
    assert find("grep", pattern="needle", output="count") == counts
    assert find("grep", pattern="needle", output="count", path="src/a-b/x.py")[1:] == ["src/a-b/x.py:2"]
    assert find("grep", pattern="straw", output="count", glob="*.py")[0].startswith("No matches.")
    assert find("grep", pattern="needle", glob="*.rs")[0].startswith("No files match *.rs.")


def test_a_total_covers_the_files_that_are_not_shown(find, work, monkeypatch):
    work.put({f"many/{n:03}.md": "straw\nstraw\n" for n in range(230)})
    counts, names = (find("grep", pattern="straw", output=output) for output in ("count", "files"))
    assert counts[0] == "[460 matching lines in 230 files.]"
    assert names[-2] == "many/199.md" and "more matches" in names[-1] and "more matches" in counts[-1]
    monkeypatch.setattr("pith.plugins.find.MOST_COUNTED", 210)
    assert "420 matching lines in 210 files. The count stopped" in find("grep", pattern="straw", output="count")[0]


@pytest.mark.parametrize("output", ["lines", "files", "count"])
def test_hidden_and_denied_files_are_neither_named_nor_counted(find, work, state, output):
    state.put({"config.toml": 'deny = ["Read(payroll/**)"]'})
    work.put({".pithignore": "diary.md", "diary.md": "straw", "payroll/a.csv": "straw", "open.md": "straw"})
    found = {"lines": ["open.md:1:straw"], "files": ["open.md"], "count": ["[1 matching line in 1 file.]", "open.md:1"]}
    assert find("grep", pattern="straw", output=output) == found[output]


@pytest.mark.parametrize("in_a_repository", [True, False])
def test_grep_covers_what_glob_lists(find, trial, work, in_a_repository):
    chance, folders = random.Random(1), ["", "src/", "src/deep/", "src/deep/er/", "built/", "built/in/", ".ci/", "env/"]
    rules = ["*.log", "/a.py", "deep/", "!b.log", "/src/deep/a.py", "src/*.md", "**/er", "!*.md", "deep/er/c.md"]
    work.put({folder + name: "straw" for folder in folders for name in ("a.py", "b.log", "c.md", "__pycache__/d")})
    work.put({"env/pyvenv.cfg": "", ".ignore": "*.py", "../.gitignore": "*.md"})
    if not in_a_repository:
        shutil.rmtree(work / ".git")
    t = trial()
    for encoding in ("utf-8", "utf-8", "utf-8", "utf-8-sig", "utf-16"):
        for folder in ("", "src/"):
            work.put({f"{folder}.gitignore": "\n".join([*chance.sample(rules, 3), "built/"]).encode(encoding)})
        for path in (".", "src", "src/deep", "built", "env"):
            t.run(
                call("glob", pattern="[abcd]{.*,}", path=path), call("grep", pattern="straw", path=path, output="files")
            )
            listed, searched = (result.text.split("\n\n")[0].split("\n") for result in t.results[-2:])
            assert searched == [name for name in listed if name not in FILES or name == "a.py"] != []


def test_the_command_lists_files_or_counts(cli, work, server):
    work.put({"a.py": "needle\nneedle\n", "b.py": "straw\n"})
    cli.run(*(call("grep", pattern="needle", output=output) for output in ("files", "count")))
    names, counts = (server.last_message(number).partition("\n\n")[0] for number in (1, 2))
    assert (names, counts) == ("a.py", "[2 matching lines in 1 file.]\na.py:2")


def test_a_search_says_when_it_covered_one_folder(cli, work, server):
    work.put({"docs/a.md": "needle", "src/a.py": "needle"})
    searches = [call("grep", pattern="needle"), call("glob", pattern="*.py"), call("grep", pattern="needle", path="..")]
    cli.run(call("bash", command="cd docs"), *searches)
    grep, glob, whole = (server.last_message(number) for number in (2, 3, 4))
    remark = """[Searched only docs, the shell's directory. For the whole workspace, give path="..".]\n"""
    assert grep.startswith(f"{remark}a.md:1:needle") and glob.startswith(f"{remark}No files match *.py in docs.")
    assert whole.startswith("a.md:1:needle\n../src/a.py:1:needle")


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("app/(shop)/[sku]/*.tsx", "app/(shop)/[sku]/page.tsx"),
        (r"app/\(shop\)/\[sku\]/*", "app/(shop)/[sku]/page.tsx"),
        ("**/[sku]/*.[jt]sx", "app/(shop)/[sku]/page.tsx"),
        ("app/[[...slug]]/**/*.{ts,tsx}", "app/[[...slug]]/[user-id].ts"),
        ("[user-id].ts", "app/[[...slug]]/[user-id].ts"),
        ("app/[a-c].ts", "app/b.ts"),
    ],
)
def test_brackets_in_a_glob(find, work, pattern, name):
    work.put(dict.fromkeys(["app/(shop)/[sku]/page.tsx", "app/[[...slug]]/[user-id].ts", "app/b.ts"], "straw"))
    assert find("glob", pattern=pattern) == [name]
    assert find("grep", pattern="straw", glob=pattern) == [f"{name}:1:straw"]
