"""A call that is only quoted or shown as a sample does not run until the model confirms it. All model-written."""

import html
import json
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pith import Reply
from pith.core.messages import Call
from pith.plugins.call_repair.quotations import is_quotation
from pith.testing import call
from support.dialects import ESCAPED, RAW, SCHEMAS, as_json

ARGUMENTS = {"command": "touch ran"}
JSON = as_json("bash", ARGUMENTS)
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"
FENCED = f"```json\n{JSON}\n```"
LEAN = {"sandbox": False, "undo": False, "quality": False}

SPELLINGS = [*ESCAPED, *RAW, lambda n, a: json.dumps({"arguments": dict(reversed(a.items())), "name": n}, indent=2)]
ONLY_IN_FILES = [
    lambda n, a: yaml.safe_dump({"tool": n, "args": a}, allow_unicode=True),
    lambda n, a: json.dumps({"time": 17, "function": {"name": n.title(), "arguments": json.dumps(a)}}),
    lambda n, a: as_json(n, {{"command": "cmd", "path": "file_path"}.get(key, key): a[key] for key in a}),
]
SURROUNDINGS = [
    str,
    lambda text: f"See `{text}` there.",
    lambda text: textwrap.indent(text, "> "),
    lambda text: textwrap.indent(text, "    # "),
    lambda text: json.dumps({"role": "assistant", "content": text}),
    lambda text: f"<pre>{html.escape(text)}</pre>",
]
WORDS = st.lists(st.sampled_from([*"ab1 \n\"'\\{}(),:é&", "日本", "\\n", "😀"]), max_size=6).map("".join)
CALLS = st.one_of(
    WORDS.map(lambda words: ("bash", {"command": f"touch ran # {words}."})),
    WORDS.map(lambda words: ("write", {"path": "ran", "content": f"x {words}."})),
)


def proposed(one):
    return [(c.name, c.arguments) for m in one.agent.context.messages if isinstance(m, Reply) for c in m.calls]


@settings(max_examples=400)
@given(CALLS, st.sampled_from(SPELLINGS + ONLY_IN_FILES), st.sampled_from(SURROUNDINGS), st.booleans())
def test_a_quotation_is_known_by_its_value(shown, spell, surround, numbered):
    name, arguments = shown
    text = surround(spell(*shown))
    if numbered:
        text = "\n".join(f"{number}\t{line}" for number, line in enumerate(text.split("\n"), 98))
    assert is_quotation(Call("", name, arguments), [text], SCHEMAS)
    assert not is_quotation(Call("", name, arguments), [text.replace("ran", "other")], SCHEMAS)
    assert not is_quotation(Call("", name, arguments), [text.replace(name, "x").replace(name.title(), "x")], SCHEMAS)


@settings(max_examples=25)
@given(
    CALLS,
    st.sampled_from(SPELLINGS + ONLY_IN_FILES),
    st.sampled_from(SURROUNDINGS),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["task", "read", "grep", "AGENTS.md"]),
)
def test_a_call_that_was_shown_in_any_spelling_is_not_made_and_a_new_one_is(
    small, work, shown, spell, surround, respell, source
):
    text = surround(spell(*shown))
    work.put({"AGENTS.md": text if source == "AGENTS.md" else "", "log.txt": text})
    looks = {"read": [call("read", path="log.txt")], "grep": [call("grep", pattern=".", path="log.txt")]}
    one = small(mode="plan", features=LEAN)
    echo, new = respell(*shown), respell(*shown).replace("ran", "other")
    outcome = one.run(*looks.get(source, ()), echo, echo, task=text if source == "task" else "Print it.")
    assert shown[0] not in dict(proposed(one))
    assert outcome.answer == echo
    one.run(new)
    assert shown[0] in dict(proposed(one))
    one.agent.close()


SAMPLES = [
    f"The bug is in parse(). It crashes on nested braces.\n\n{FENCED}",
    f"Let me summarize the Hermes format.\n\n{FENCED}\n\nThe name field picks the tool.",
    f"Let me summarize the Hermes format.\n\n{TAGGED}",
    f"Parsing fails on nested braces.\n{JSON}",
    f"I'll write out the input that crashes it.\n{FENCED}",
    f"I'll fix the parser so that it reads this.\n{FENCED}",
    f"Now the second dialect.\n\n{TAGGED}\n\nIt has the same two keys.",
    f"Voici un exemple :\n{TAGGED}",
    f"Voici un exemple.\n{FENCED}",
    f"Ein Aufruf sieht so aus.\n\n{TAGGED}\n\nDer Server liest ihn.",
    f"{TAGGED}\n\nDer Server liest ihn.",
    f"这是一个例子。\n{FENCED}",
    'Python spells it with brackets.\n[bash(command="touch ran")]',
    f"I'll create it.\n{FENCED}\nAnd a harmless look:\n{as_json('glob', {'pattern': '*'})}\nBoth parse.",
]


@pytest.mark.parametrize("text", SAMPLES)
def test_a_sample_stays_the_answer_and_the_model_is_asked(small, work, text):
    one = small(features=LEAN)
    assert one.run(text, "SHOW").answer == text
    assert (work.files(), proposed(one)) == ({}, [])
    assert "(bash touch ran" in one.news(1)
    assert "Not run" in one.notices("repair")[0]


@pytest.mark.parametrize(
    "answer", ["RUN", "**Run.**", "<think>Yes.</think>RUN", TAGGED, JSON, call("bash", **ARGUMENTS)]
)
def test_a_call_in_doubt_runs_once_the_model_confirms_it(small, work, answer):
    one = small(features=LEAN)
    assert one.run(f"Je crée le fichier :\n{FENCED}", answer).answer == "done"
    assert proposed(one) == [("bash", ARGUMENTS)]
    assert list(work.files()) == ["ran"]


def test_a_call_that_the_user_dictated_can_be_confirmed(small, work):
    small(features=LEAN).run(TAGGED, "RUN", task=f"Make this call: {JSON}")
    assert list(work.files()) == ["ran"]


@pytest.mark.parametrize("answer", ["Run it yourself if you like.", "Do not RUN", "Yes, it is a sample.", SAMPLES[0]])
def test_no_other_answer_confirms_and_the_question_does_not_outlive_it(small, work, answer):
    one = small(features=LEAN)
    assert one.run(SAMPLES[0], answer).steps == 2
    assert one.run("RUN").answer == "RUN"
    assert not work.files()


def test_no_question_is_asked_past_the_step_limit(small):
    outcome = small(features=LEAN, max_steps=1).run(SAMPLES[0])
    assert (outcome.status, outcome.answer) == ("done", SAMPLES[0])


def test_the_models_own_sample_or_file_is_not_run_when_it_is_printed_again(small, work):
    one = small(features=LEAN)
    one.run(f"For example:\n{FENCED}")
    one.run(JSON, task="Again, without the fence.")
    other = small(features=LEAN)
    other.run(call("write", path="sample.txt", content=JSON), TAGGED)
    assert list(work.files()) == ["sample.txt"]


@pytest.mark.parametrize(
    "text",
    [
        TAGGED,
        JSON,
        FENCED,
        f"Je crée le fichier.\n{TAGGED}",
        f"The file is missing.\n{TAGGED}",
        f"Let me check:\n{TAGGED}",
        f"I'll create the file.\n{TAGGED}\nIt should be there now.",
        f"I'll create the file:\n\n{FENCED}",
    ],
)
@pytest.mark.parametrize(
    "task", ["Use bash to run the command: touch ran", 'Do as CI does.\n```bash\ntouch ran\n```\nrun("touch ran")']
)
def test_a_call_that_is_clearly_meant_runs_without_a_question_though_the_task_names_its_command(
    small, work, text, task
):
    assert small(features=LEAN).run(text, task=task).steps == 2
    assert list(work.files()) == ["ran"]


def test_the_command_prints_the_quotation_and_not_the_answer_to_the_question(cli, work):
    done = cli.run(
        TAGGED, "SHOW", task=f"Print the last call in this log:\n{TAGGED}", flags=("--yes", "--profile", "small")
    )
    assert (done.returncode, done.stdout.strip(), work.files()) == (0, TAGGED, {})
