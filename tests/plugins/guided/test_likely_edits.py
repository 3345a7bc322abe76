"""A bug that no test shows, through the real loop with real pytest. The model's probabilities are scripted."""

import re

import pytest

from pith import ModelError, Reply

TASK = "The soonest time is wrong, and comes too late. Fix it."
SOURCE = "def soonest(times, late):\n    if not times:\n        return None\n    return max(times) + late * 2\n"
TESTS = "from times import soonest\n\ndef test_one():\n    assert soonest([1], 1) == 3\n"
SAME = f"```python\n{SOURCE}```"


def would_write(source):
    """A model that goes on, from any point, as that source does after the same number of words."""
    pieces = re.findall(r"\s*(?:\w+|[^\w\s])", f"```python\n{source}```")

    def step(request):
        assert request.max_output == 1 and "max(" not in request.messages[0].text
        done = len(re.findall(r"\w+|[^\w\s]", request.messages[-1].text))
        return Reply("", native={"chat": {"first_token": {"".join(pieces[done : done + 1]) or "\n": -0.1}}})

    return [step] * 200


@pytest.fixture
def run(guided, work):
    def run(*steps, source=SOURCE, tests=TESTS, task=TASK, features=None, **options):
        work.put({"times.py": source, "test_times.py": tests})
        features = {"likely_edits": True} | (features or {})
        one = guided(*steps, features=features, **{"server": "llama.cpp", "guided_tries": 2} | options)
        return one.agent.run(task), (work / "times.py").read_text(), one.model

    return run


def test_the_likeliest_edit_that_breaks_no_test_is_applied_and_reported_as_not_checked(run):
    outcome, text, _ = run(SAME, *would_write(SOURCE.replace("max", "min").replace("2", "3")))
    assert text == SOURCE.replace("max", "min")
    assert outcome.status == "done" and "Not checked" in outcome.answer and "times.py:4" in outcome.answer


def test_by_default_the_model_is_asked_again_instead(guided, work):
    work.put({"times.py": SOURCE, "test_times.py": TESTS})
    one = guided(SAME, SAME.replace("max", "min"), server="llama.cpp")
    one.agent.run(TASK)
    assert (work / "times.py").read_text() == SOURCE.replace("max", "min")
    assert [request.max_output > 1 for request in one.model.requests] == [True, True]


def test_code_that_the_model_would_write_itself_is_left_alone(run):
    scoring = would_write(SOURCE)[0]
    outcome, text, _ = run(*[lambda request: scoring(request) if request.max_output == 1 else SAME] * 200)
    assert (outcome.status, text) == ("stopped", SOURCE)


def test_a_guard_is_not_turned_around_however_likely(run):
    scoring = would_write(SOURCE.replace("not ", ""))[0]
    steps = [lambda request: scoring(request) if request.max_output == 1 else SAME] * 200
    assert run(*steps, tests="def test_nothing():\n    assert 1\n")[1] == SOURCE


def test_a_fix_that_the_model_sees_at_once_comes_first(run):
    _, text, model = run(SAME.replace("max(times)", "sorted(times)[0]"))
    assert text == SOURCE.replace("max(times)", "sorted(times)[0]") and len(model.requests) == 1


@pytest.mark.parametrize("answer", ["x", ModelError("logprobs are not supported", "fatal")])
def test_a_server_without_probabilities_is_asked_once(run, answer):
    _, text, model = run(SAME, answer, SAME.replace("max", "min"), features={"line_rewrites": False})
    assert text == SOURCE.replace("max", "min") and model.steps == []


def test_the_models_wrong_test_must_see_a_difference(run):
    test = "```python\ndef test_bug():\n    assert soonest([1, 5], 0) == 'never'\n```"
    options = {"task": "soonest([1, 5], 0) comes too late. Fix it.", "features": {"small_edits": False}}
    outcome, text, _ = run(*[test] * 4, SAME, *would_write(SOURCE.replace("max", "min")), **options)
    assert text == SOURCE.replace("max", "min") and "Not checked" in outcome.answer


def test_without_a_test_a_fix_may_not_replace_much_code(run):
    source = SOURCE.replace("    return max", "".join(f"    late += {n} - {n}\n" for n in range(6)) + "    return max")
    small = f"```python\n{source.replace('max', 'min')}```"
    _, text, model = run(SAME.replace("max", "min"), small, source=source, server="")
    assert text == source.replace("max", "min") and "changes too much" in model.requests[1].messages[-1].text
