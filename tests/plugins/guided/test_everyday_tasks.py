"""Requests that come without a failing test. The model's replies are scripted."""

import pytest

from pith import ModelInfo
from pith.plugins.guided import expected_output
from pith.plugins.verify import intent
from pith.testing import ScriptedModel
from support.harness import PYTHON

PRINTS = "`python3 main.py` should print 6, and does not. Fix it."


def code(text, language="python"):
    return f"```{language}\n{text}\n```"


@pytest.fixture
def small(trial, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def make(*steps, local=True, server="", **options):
        model = ScriptedModel(*steps)
        model.info = ModelInfo("small", local=local, server=server, parameters=3 * 10**9)
        one = trial(model=model, features={"small_edits": False, "reproduction": False}, **options)
        one.model = model
        return one

    return make


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (PRINTS, ("python3 main.py", "6")),
        ("`node a.js` prints NaN. It should print `total: 3`.", ("node a.js", "total: 3")),
        ("`python a.py` prints 2 instead of 3.", ("python a.py", "3")),
        ("`python a.py` prints 2, but the right total is 3. Fix it.", ("python a.py", "3")),
        ("`python a.py` prints 2, but only on Python 3.", None),
        ("`python a.py` should print 3 lines.", None),
        ("`python a.py` should print 3, like `python b.py`.", None),
        ("It should print 3.", None),
    ],
)
def test_the_output_that_a_task_asks_for(task, expected):
    assert expected_output.of(task) == expected


def test_a_program_must_print_what_the_task_says_and_not_by_stating_it(small, work):
    work.put({"main.py": "numbers = [1, 2, 3]\nprint(sum(numbers[1:]))\n"})
    prints = ("sum(numbers) + 10", "6", "sum(numbers)")
    one = small(*(code(f"numbers = [1, 2, 3]\nprint({value})") for value in prints))
    outcome = one.agent.run(PRINTS)
    assert (outcome.status, outcome.steps) == ("done", 3) and "It prints `6`" in outcome.answer
    assert (work / "main.py").read_text() == "numbers = [1, 2, 3]\nprint(sum(numbers))\n"
    assert "Expected `6`, but it prints `5`." in one.model.requests[0].messages[0].text


def test_a_short_import_is_shown_unless_a_rule_denies_it(small, work):
    main = "from prices import price\nfrom rates import RATE\n\nprint(price() * RATE)"
    work.put({"main.py": f"{main}\n", "prices.py": "def price():\n    return 7\n", "rates.py": "RATE = 12345\n"})
    one = small(code(f"{main}\nprint('end')"), deny=["read(rates.py)"])
    assert one.agent.run("Make main.py print end last.").changed == ("main.py",)
    prompt = one.model.requests[0].messages[0].text
    assert "return 7" in prompt and "12345" not in prompt


def test_one_test_that_shows_two_bugs(small, work):
    tests = "from a import first\nfrom b import second\n\n"
    tests += "def test_both():\n    assert first() == 1\n    assert second() == 2\n"
    work.put({"a.py": "def first():\n    return 0\n", "b.py": "def second():\n    return 0\n", "test_ab.py": tests})

    def fix(request):
        name, value = ("first", 1) if "a.py:\n" in request.messages[0].text else ("second", 2)
        return code(f"def {name}():\n    return {value}")

    outcome = small(*[fix] * 8).agent.run(f"The tests fail: `{PYTHON} -m pytest -q`. Fix them.")
    assert (outcome.status, outcome.changed) == ("done", ("a.py", "b.py"))


def test_a_file_that_is_written_whole_keeps_its_tabs(small, work):
    work.put({"run.py": "for name in 'ab':\n\tprint(name)\n"})
    small(code("for name in 'abc':\n    print(name)")).agent.run("Change run.py to go over c too.")
    assert (work / "run.py").read_text() == "for name in 'abc':\n\tprint(name)\n"


def test_an_addition_replaces_nothing_and_a_data_file_gets_no_program(small, work):
    work.put({"fruit.txt": "apple\nbanana\n"})
    program = code("open('fruit.txt', 'a').write('cherry')")
    one = small(program, code("apple\ncherry", ""), code("apple\nbanana\ncherry", ""))
    assert one.agent.run("Add cherry to fruit.txt.").status == "done"
    assert (work / "fruit.txt").read_text() == "apple\nbanana\ncherry\n"


def test_a_class_gains_its_field_in_the_file_that_defines_it(small, work):
    book, main = "class Book:\n    title = ''", "from models import Book\n\nprint(Book.title)"
    work.put({"models.py": f"{book}\n", "main.py": f"{main}\n"})
    one = small(code(f"{book}\n    year = 0"), code(f"{main}\nprint(Book.year)"))
    assert one.agent.run("Add a field year to Book, and print it in main.py.").changed == ("main.py", "models.py")
    assert "year = 0" in one.model.requests[1].messages[0].text


@pytest.mark.parametrize(("options", "is_off"), [({}, True), ({"think": "low"}, False), ({"local": False}, False)])
def test_a_small_local_model_thinks_only_when_told_to(small, options, is_off):
    one = small("Two.", server="llama.cpp", **options)
    one.agent.run("What is one and one?")
    assert (one.model.requests[-1].think == "off") is is_off


def test_files_are_deleted_by_one_command_and_a_failed_one_is_corrected(small, work):
    work.put({"a.tmp": "", "deep/b.tmp": "", "keep.txt": ""})
    one = small(code("remove *.tmp", "bash"), code("find . -name '*.tmp' -delete", "bash"))
    outcome = one.agent.run("Delete every .tmp file, and nothing else.")
    assert (outcome.status, outcome.changed) == ("done", ("a.tmp", "deep/b.tmp"))
    assert "Ran `find" in outcome.answer and "command not found" in one.model.requests[1].messages[0].text


def test_a_data_file_is_worked_out_by_a_command(small, work):
    work.put({"words.txt": "one\ntwo\nthree\nfour\nfive\n"})
    one = small(code("wc -l < words.txt > size.txt", "bash"))
    assert (
        "size.txt holds `5`" in one.agent.run("Count the lines of words.txt and write the number to size.txt.").answer
    )
    prompt = one.model.requests[0].messages[0].text
    assert "four" in prompt and "five" not in prompt


def test_a_file_command_needs_approval_and_one_with_no_effect_is_left_to_the_free_loop(small, work):
    work.put({"a.txt": ""})
    assert small(code("rm a.txt", "bash"), yes=False).agent.run("Delete a.txt.").status == "refused"
    one = small(code("rm -f b.txt", "bash"), "That was the wrong file.")
    assert one.agent.run("Delete a.txt.").answer == "That was the wrong file."
    assert (work / "a.txt").exists() and one.model.requests[1].tools


@pytest.mark.parametrize(
    "task", ["Rename a.py to b.py and fix the imports.", "Delete a.txt. Then run make.", "Should I delete a.txt?"]
)
def test_a_task_with_more_to_it_is_no_file_command(task):
    assert not intent.is_a_file_operation(task)


def test_a_call_runs_though_the_model_goes_on_to_invent_the_next_turn(small, work):
    written = '<tool_call>\n{"name": "bash", "arguments": {"command": "touch made"}}\n</tool_call>'
    one = small(f"{written}\n\n[message from the user]\nI made it. It was empty.", "Done.")
    assert one.agent.run("Run touch made").answer == "Done." and (work / "made").exists()


@pytest.mark.parametrize("after", ["</response>", " That is all.", "  "])
def test_text_after_the_closing_fence_and_an_import_for_a_file_that_has_none(small, work, after):
    work.put({"circle.py": "def area(r):\n    return 3 * r * r\n"})
    fixed = "import math\n\n\ndef area(r):\n    return math.pi * r * r"
    assert small(code(fixed) + after).agent.run("area() in circle.py is too small. Fix it.").status == "done"
    assert (work / "circle.py").read_text() == f"{fixed}\n"


def test_a_copy_with_fewer_blank_lines_is_no_change_to_a_class_that_must_gain_a_field(small, work):
    model = "import abc\n\n\nclass Book:\n    title = ''"
    work.put({"model.py": f"{model}\n", "shelf.py": "from model import Book\n"})
    replies = model.replace("\n\n\n", "\n\n"), f"{model}\n    year = 0", "from model import Book\n\nprint(Book.year)"
    outcome = small(*map(code, replies)).agent.run("Give Book a field `year`, and make shelf.py print it.")
    assert outcome.changed == ("model.py", "shelf.py") and (work / "model.py").read_text() == f"{replies[1]}\n"


def test_a_file_that_is_said_to_be_generated_is_not_written(small, work):
    work.put({"banner.txt": "Hello\n"})
    one = small("I cannot tell how it is made.", "I cannot tell.", "No.")
    assert one.agent.run("Change the greeting to Hi. banner.txt is generated.").changed == ()
    assert one.model.requests[0].tools


def test_the_end_of_a_traceback_comes_before_the_program_that_was_run(small, work):
    work.put({"main.py": "import rates\n\nprint(rates.RATE)\n", "rates.py": "RATE = 2 * base\n"})
    assert small(code("RATE = 2 * 3")).agent.run(PRINTS).changed == ("rates.py",)


@pytest.mark.parametrize(
    ("task", "reply", "changed"),
    [
        (
            "`python3 main.py` prints 3, but twice n.txt is 6. Fix it.",
            "print(2 * int(open('n.txt').read()))",
            "main.py",
        ),
        ("`python3 main.py` should print 6. Fix n.txt.", "6", "n.txt"),
    ],
)
def test_a_programs_data_is_changed_only_on_request(small, work, task, reply, changed):
    work.put({"main.py": "print(1 * int(open('n.txt').read()))\n", "n.txt": "3\n"})
    outcome = small(code(reply, "")).agent.run(task)
    assert outcome.changed == (changed,) and "It prints `6`" in outcome.answer


@pytest.mark.parametrize(
    ("task", "status"), [("Some adults are refused. Fix it.", "stopped"), ("is_adult() is wrong. Fix it.", "done")]
)
def test_words_alone_do_not_excuse_a_test_of_the_changed_code_that_still_fails(small, work, task, status):
    source = "def is_adult(age):\n    return age > 18\n\n\ndef least():\n    return 19\n"
    work.put({"ages.py": source, "test_it.py": "import ages\n\ndef test_one():\n    assert ages.least() == 18\n"})
    outcome = small(code("def is_adult(age):\n    return age >= 18")).agent.run(task)
    assert (outcome.status, outcome.changed) == (status, ("ages.py",)) and "test_one" in outcome.answer


@pytest.mark.parametrize(
    ("name", "before", "fence"),
    [
        ("notes.txt", "", "```text"),
        ("notes.txt", "size: 1\n", "```text"),
        ("conf/app.yaml", "size: 1\n", "```yaml"),
        ("v1.2/notes.md", "size: 1\n", "```md"),
    ],
)
def test_the_reply_for_a_file_that_is_no_program_begins_with_its_own_fence(small, work, name, before, fence):
    work.put({name: before} if before else {})
    one = small("size: 2\n```", server="llama.cpp")
    task = f"In {name}, set the size to 2." if before else f"Create {name}, with the size 2."
    assert one.agent.run(task).changed == (name,)
    assert (work / name).read_text() == "size: 2\n"
    prompt, opening = one.model.requests[0].messages
    assert opening.text == f"{fence}\n" and (not before or f"{fence}\n{before}" in prompt.text)


@pytest.mark.parametrize(
    "program", ['open("size.txt", "w").write("2")', "echo 2 > size.txt", "fs.writeFileSync('./size.txt', '2')"]
)
def test_a_program_that_writes_the_file_is_not_its_text_whatever_the_fence(small, work, program):
    one = small(code(program, "text"), code("size.txt (new) says 2", "text"))
    assert one.agent.run("Write 2 to the file size.txt.").steps == 2
    assert (work / "size.txt").read_text() == "size.txt (new) says 2\n"
    assert "`cat size.txt` print" in one.model.requests[0].messages[0].text
