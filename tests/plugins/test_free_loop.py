"""What the free loop does for a model known to be under 40B, and not for any other."""

import pytest

from pith import Refusal, events
from pith.testing import call

SOURCE = "".join(f"x{n} = {n}\n" for n in range(30))
LONG = "".join(f"line {n} of a long file\n" for n in range(2000))
SECRET = "Zq77madeUp7hT2pX9vKq"


@pytest.fixture
def known(small):
    def make(parameters=9e9, **options):
        one = small(**options)
        one.model.info.parameters = parameters
        return one

    return make


def test_named_files_come_with_the_first_request_and_count_as_read(known, work):
    work.put({"src/calc.py": SOURCE, "src/AGENTS.md": "Rule 4417.\n", "other.py": "unnamed\n"})
    one = known()
    one.run(call("write", path="src/calc.py", content=SOURCE + "y = 1\n"), task="Extend calc.py.")
    assert "src/calc.py" in one.news(0)
    assert "30\tx29 = 29" in one.news(0)
    assert "Rule 4417." in one.news(0)
    assert "unnamed" not in one.news(0)
    assert one.results[0].status == "ok"
    assert one.model.requests[1].messages[0] == one.model.requests[0].messages[0]


def test_a_named_file_is_sent_again_only_after_it_changed(known, work):
    work.put({"a.py": "first\n"})
    one = known()
    one.run(task="Explain a.py")
    one.run(task="And a.py's name?")
    assert one.news() == "And a.py's name?"
    work.put({"a.py": "second\n"})
    one.run(task="And a.py now?")
    assert "1\tsecond" in one.news()


@pytest.mark.parametrize("parameters", [None, 70e9])
def test_other_models_keep_the_plain_loop(known, work, parameters):
    work.put({"a.py": SOURCE})
    one = known(parameters)
    misses = [call("edit", path="a.py", old_string=f"absent{n}", new_string="b") for n in range(6)]
    reads = [call("read", path="a.py", offset=n, limit=5) for n in range(1, 7)]
    assert one.run(*misses, *reads, task="Fix a.py").status == "done"
    assert one.news(0) == "Fix a.py"
    assert "x20" not in str(one.results)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({".pithignore": "private.txt\n"}, {}),
        ({}, {"deny": ["Read(./private.txt)"]}),
        ({}, {"deny": ["read"]}),
        ({}, {"ask": ["Read(./private.txt)"]}),
        ({}, {"tools": ["bash"]}),
        ({}, {"features": {"named_files": False}}),
    ],
)
def test_a_named_file_that_read_may_not_show_is_left_out(known, work, files, options):
    work.put({"private.txt": "payroll\n"} | files)
    (work / "link.txt").symlink_to("private.txt")
    one = known(**options)
    assert one.run(task="Explain private.txt and link.txt").status == "done"
    assert "payroll" not in str(one.model.requests)


def test_named_files_obey_the_boundary_and_hooks_and_are_masked(known, work, home):
    home.put({"outside.txt": "payroll\n"})
    work.put({".env": f"MODE=fast\nDB_PASSWORD={SECRET}\n", "vault/a.txt": "payroll\n", "b.txt": "payroll\n"})
    (work / "out.txt").symlink_to(home / "outside.txt")
    one = known(hidden_dirs=["vault"])
    one.agent.on("before_tool")(lambda action: Refusal("No.") if work / "b.txt" in action.effects.reads else None)
    one.run(task=f"Explain .env, vault/a.txt, b.txt, out.txt and {home / 'outside.txt'}")
    assert "MODE=fast" in one.news(0)
    assert "payroll" not in one.news(0)
    assert SECRET not in one.news(0) + one.agent.journal.path.read_text()


def test_named_files_stay_within_one_results_size(known, work):
    work.put({"long.txt": LONG, "image.bin": b"\0\1\2"} | {f"f{n}.txt": f"{n}" * 1500 + "\n" for n in range(5)})
    one = known(output_limit=5000)
    one.run(call("write", path="f4.txt", content="x"), task="long.txt image.bin f0.txt f1.txt f2.txt f3.txt f4.txt")
    assert len(one.news(0)) <= 5000
    assert one.notices("named_files") == ["Gave the model f0.txt, f1.txt."]
    assert "have not read it" in one.results[0].text


def test_a_short_file_is_read_whole_once_and_a_long_one_in_pages(known, work):
    work.put({"a.py": SOURCE, "long.txt": LONG})
    one = known()
    one.run(*(call("read", path=path, offset=3, limit=2) for path in ("a.py", "a.py", "long.txt")))
    assert [result.text.count("\t") for result in one.results] == [30, 2, 2]


@pytest.mark.parametrize("yes", [True, False])
@pytest.mark.parametrize("old", ["def invented():", " = ", "x3 = 3"])
def test_an_edit_of_an_unseen_file_shows_the_file_once(known, work, old, yes):
    work.put({"a.py": f"{SOURCE}password = '{SECRET}'\n", ".env": f"DB_PASSWORD={SECRET}\n"})
    one = known(yes=yes, on_question=lambda question: events.Answer("yes"))
    one.run(*(call("edit", path="a.py", old_string=text, new_string="y = 0") for text in (old, "absent")))
    assert ["21\tx20 = 20" in result.text for result in one.results] == [True, False]
    assert SECRET not in str(one.model.requests)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([call("read", path="long.txt", offset=n, limit=10) for n in range(1, 30, 3)], "already shown"),
        ([call("read", path="./a.py", offset=n, limit=2) for n in range(1, 30, 3)], "already shown"),
        ([call("edit", path="a.py", old_string=f"guess{n}", new_string="b") for n in range(9)], "failed each time"),
    ],
)
def test_overlapping_reads_and_failing_edits_are_loops(known, work, steps, reason):
    work.put({"a.py": SOURCE, "long.txt": LONG})
    outcome = known().run(*steps)
    assert (outcome.status, outcome.steps) == ("stopped", 5)
    assert reason in outcome.reason


def test_paging_and_misses_between_changes_are_no_loop(known, work):
    work.put({"a.py": SOURCE, "long.txt": LONG})
    steps = [call("read", path="long.txt", offset=n, limit=50) for n in range(1, 400, 45)]
    for n in range(6):
        steps.append(call("edit", path="a.py", old_string="absent", new_string="b"))
        steps.append(call("edit", path="a.py", old_string=f"x{n} = {n}", new_string=f"y{n} = 0"))
        steps.append(call("read", path="a.py"))
    one = known()
    assert one.run(*steps).status == "done"
    assert not one.notices("loop_stop")
