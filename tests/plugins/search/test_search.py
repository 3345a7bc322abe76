"""Ranked search of files and of compacted history."""

import os
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.plugins.search import passages
from pith.testing import call, together

FILLER = {f"notes/{n}.md": f"# Note {n}\n\nThe weekly meeting covered the usual budget items.\n" for n in range(12)}
GUIDE = """\
---
title: Operations
---
# Operations

## Backups

Snapshots are taken nightly.

```sh
# Restoring is not a heading
restore --latest
```

Rotation
--------

Keys are rotated every ninety days.
"""
CODE = '''\
def unrelated(count):
    """Nothing to see here, but long enough to be a passage of its own, since short ones are joined."""
    return [number * number for number in range(count) if number % 2 == 0 and number > 10]


class Client:
    # Waits longer after each failure, so that a server in trouble has the time to recover from it.
    def retryWithBackoff(self, attempt_limit):
        return [self.send(wait=2**attempt) for attempt in range(attempt_limit) if not self.closed]
'''


def search(made, query, **more):
    made.run(call("search", query=query, **more))
    return made.results[-1].text


def places(text):
    return re.findall(r"(?m)^(\S+):\d+-\d+", text)


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("How often do we rotate the keys?", "ops.md:15-18 (Operations > Rotation)"),
        ("restoring a snapshot", "ops.md:6-13 (Operations > Backups)"),
        ("backoff", "client.py:6-9 (Client, Client.retryWithBackoff)"),
        ("attemptLimit", "client.py:6-9 (Client, Client.retryWithBackoff)"),
    ],
)
def test_the_best_passage_comes_first_with_its_place(trial, work, query, heading):
    work.put(FILLER | {"ops.md": GUIDE, "client.py": CODE})
    assert search(trial(yes=False), query).split("\n")[0] == heading


def test_accents_and_scripts_without_spaces(trial, work):
    texts = {
        "fr.md": ("Le café de l'hôtel", ["cafe hotel", "CAFÉ"]),
        "nfd.md": (unicodedata.normalize("NFD", "Tiếng Việt résumé"), ["tieng viet", "résumé"]),
        "de.md": ("Die Straße in Łódź", ["strasse", "lodz"]),
        "el.md": ("Καλημέρα κόσμε", ["καλημερα"]),
        "zh.md": ("我们每天晚上备份数据库到云端猫", ["数据库", "备份", "如何备份数据", "猫", "云"]),
        "ja.md": ("東京でPythonの会議があります。ｶﾀｶﾅ", ["会議", "python", "カタカナ"]),
        "ko.md": ("데이터베이스를 백업합니다", ["데이터베이스", "백업"]),
        "hi.md": ("यह हिन्दी में लिखा है", ["हिन्दी"]),
        "th.md": ("ภาษาไทยไม่มีช่องว่าง", ["ไทย"]),
    }
    work.put(FILLER | {name: text for name, (text, _) in texts.items()})
    work.put({"old.md": "Größe und Maße".encode("cp1252"), "wide.md": "Zürich".encode("utf-16")})
    wanted = {query: name for name, (_, queries) in texts.items() for query in queries}
    wanted |= {"größe": "old.md", "zurich": "wide.md"}
    made = trial()
    assert {query: "".join(places(search(made, query))[:1]) for query in wanted} == wanted


def test_the_index_follows_edits_moves_and_deletions_and_reads_only_what_changed(trial, work):
    work.put(FILLER | {"a.md": "walrus", "b.md": "walrus"})
    made, read = trial(), []
    made.agent.filter.add(lambda text: (read.append(text), text)[1])
    assert places(search(made, "walrus")) == ["a.md", "b.md"]
    assert FILLER["notes/1.md"] in read
    stamp = (work / "a.md").stat()
    work.put({"a.md": "ferret"})
    os.utime(work / "a.md", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (work / "b.md").rename(work / "c.md")
    read.clear()
    assert (places(search(made, "walrus")), places(search(made, "ferret"))) == (["c.md"], ["a.md"])
    assert FILLER["notes/1.md"] not in read
    (work / "c.md").unlink()
    assert search(trial(), "walrus").startswith("Nothing matches in 13 files")


def test_ignored_hidden_and_linked_files_and_secrets_stay_out_of_the_index(trial, work, home, state):
    home.put({"diary.md": "walrus diary", "folder/more.md": "walrus diary"})
    work.commit({".gitignore": "build/\n", "a.md": "walrus hunter2222", "late.md": "walrus plans", ".env": "walrus"})
    work.put({"build/out.md": "walrus built", "private.md": "walrus quokka"})
    (work / "link.md").symlink_to(home / "diary.md")
    (work / "folder").symlink_to(home / "folder")
    made, hidden = trial(), {"private.md"}
    made.agent.workspace.hiding.append(lambda path: path.name in hidden)
    made.agent.filter.add(lambda text: text.replace("hunter2222", "[masked]"))
    assert sorted(places(search(made, "walrus"))) == ["a.md", "late.md"]
    hidden.add("late.md")
    assert places(search(made, "walrus")) == ["a.md"]
    assert places(search(made, "walrus", path="private.md")) == []
    stored = b"".join(content for name, content in state.files().items() if "search" in name)
    assert [word in stored for word in (b"walrus", b"hunter2222", b"quokka", b"diary")] == [True, False, False, False]
    assert places(search(made, "walrus", path="build")) == ["build/out.md"]
    assert places(search(made, "walrus")) == ["a.md"]


def test_a_path_narrows_it(trial, work):
    work.put({"a/x.md": "walrus", "a-b/x.md": "walrus", "a0/x.md": "walrus", "data.log": "walrus"})
    made = trial()
    assert len(places(search(made, "walrus"))) == 3
    assert places(search(made, "walrus", path="a")) == ["a/x.md"]
    assert places(search(made, "walrus", path="data.log")) == ["data.log"]
    assert "does not exist" in search(made, "walrus", path="b")


def test_a_damaged_index_is_made_again_and_searches_may_run_together(trial, work, state):
    work.put(FILLER | {"a.md": "walrus"})
    made = trial()
    search(made, "walrus")
    next(state.path.rglob("*.v1.sqlite")).write_bytes(b"rubbish" * 1000)
    made.run(together(*(call("search", query="walrus", limit=n) for n in range(1, 5))))
    assert [places(result.text) for result in made.results] == [["a.md"]] * 5


def test_results_fit_a_small_window_and_show_the_words(trial, work):
    work.put({f"{n}.md": "padding words\n" * 90 + "the walrus sleeps\n" for n in range(30)})
    work.put({"line.md": "pad " * 9000 + "walrus sleeps " + "pad " * 9000})
    made = trial(context_window=4096)
    text = search(made, "walrus sleeps", limit=50)
    assert len(text) <= made.agent.output_limit
    assert text.count("the walrus sleeps") == len(places(text)) >= 5
    assert "walrus sleeps" in search(made, "walrus", path="line.md")


def test_compacted_history_is_found_and_what_was_rewound_is_not(narrow, slash):
    made = narrow()
    made.run(task="Begin.")
    head = made.agent.journal.head
    made.run(
        call("emit", text="checksum walrus 9f3a"), call("emit", text="more", times=200), "We chose the ferret plan."
    )
    assert search(made, "walrus").startswith("Nothing matches")
    slash(made, "/compact")
    assert "checksum walrus 9f3a" in search(made, "walrus checksum")
    assert "you said:\nWe chose the ferret plan." in search(made, "which plan")
    made.agent.branch(head)
    made.run(call("emit", text="other", times=200))
    slash(made, "/compact")
    assert search(made, "walrus").startswith("Nothing matches")


def test_no_query_is_a_syntax_error(narrow, work):
    work.put({"a.md": "walrus"})
    made = narrow()

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from([*'"*():^-+_ \0', "NEAR", "OR", "NOT", "title:", "語", "\u0301"]) | st.text()))
    def check(parts):
        assert places(search(made, "walrus " + "".join(parts))) == ["a.md"]

    check()
    assert "use grep" in search(made, "-> *")


@given(
    st.sampled_from(["a.md", "a.rst", "a.py", "a.ts", "a.c", "a.yaml"]),
    st.lists(st.sampled_from([*GUIDE.split("\n"), *CODE.split("\n"), "===", "x" * 900, "int f() {", "}"]), max_size=40),
)
def test_each_line_stands_in_exactly_one_passage(name, rows):
    found = list(passages.split(name, "\n".join(rows)))
    covered = [n for passage in found for n in range(passage.first, passage.last + 1) if rows[n - 1].strip()]
    assert covered == [n for n, row in enumerate(rows, 1) if row.strip()]
    assert all(passage.text == "\n".join(rows[passage.first - 1 : passage.last]) for passage in found)


def test_the_real_guards_hold_for_search_outline_and_evidence(trial, work, home, state):
    key = "sk-proj-" + "a1B2c3D4" * 6
    home.put({"notes/diary.md": "# Quokka\nwalrus"})
    work.put({".pithignore": "private/\n", "private/a.md": "# Quokka\nwalrus", "denied.md": "# Quokka\nwalrus"})
    work.put({"a.py": f"def walrus(key='{key}'): ...\n"})
    made = trial(yes=False, deny=["Read(denied.md)"])
    steps = [call("search", query="walrus"), call("outline"), call("evidence", source="a.py", snippet=f"key='{key}'")]
    for path in ("private/a.md", "denied.md", str(home / "notes/diary.md")):
        steps += [call("search", query="walrus", path=path), call("outline", path=path)]
        steps += [call("evidence", source=path, snippet="walrus")]
    made.run(*steps)
    assert [result.status == "ok" for result in made.results] == [True] * 3 + [False] * 9
    assert places(made.results[0].text) == ["a.py"]
    stored = b"".join(state.files().values())
    assert (key.encode() in stored, b"Quokka" in stored) == (False, False)
