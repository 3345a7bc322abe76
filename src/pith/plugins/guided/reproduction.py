"""For a bug that no test shows, takes one from a docstring, or has the model write some.

They stay in the copy, and judge the candidates.
"""

import re
import textwrap
import warnings
from collections.abc import Sequence

from pith import UserMessage
from pith.host.code import languages
from pith.host.files import lines
from pith.host.words import fenced, some
from pith.plugins.guided import doc_examples, excerpts, places
from pith.plugins.guided.alignment import indented
from pith.plugins.guided.asking import Asker, blocks
from pith.plugins.guided.checker import Checker
from pith.plugins.guided.places import Place
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.scope import Scope
from pith.plugins.verify import intent, results
from pith.plugins.verify.commands import is_test_file
from pith.plugins.verify.project import Project, module_name

TRIES = 4
ENOUGH = 2  # failing tests, since one may ask for what no fix gives; or tests that crash by themselves
NAME = "_reported_bug"
LONGEST_EXAMPLE = 8  # lines that are shown
LONGEST_REPLY = 160  # tokens
PROMPT = """\
A test in {file}:
{example}

A user reports this bug:
{task}

Write one test like the one above for the user's case, with a single assertion of the correct behaviour."""


async def from_examples(reader: Reader, checker: Checker, scope: Scope) -> list[str]:
    """As `reproduce`, from the examples in the suspect's docstring."""
    project, name = scope.project, f"test{NAME}_examples"
    files = (file for file in project.names if re.search(r"(?:^|/)test_\w+\.py$|_test\.py$", file))
    file = max(files, key=lambda one: _is_about(one, scope.places), default="")
    if not (file and scope.places):
        return []
    with warnings.catch_warnings(action="ignore"):  # of invalid escapes in the user's code
        test = doc_examples.as_a_test(project, scope.places[0], name)
    if not (test and await reader.may_read(scope.places[0])):
        return []
    project.overlay[file] = "\n".join([*project.rows(file), "", *test, ""])
    run = await checker.run_all({})
    new = [one for one in run.failures if name in one]
    if new and run.ran_through and _shows_the_bug(project, scope.task, run.failures[new[0]]):
        checker.baseline = run
        return new
    project.overlay = {}
    return []


async def reproduce(asker: Asker, reader: Reader, checker: Checker, scope: Scope) -> list[str]:
    """The names of the new tests that fail. They are then in `project.overlay`, and in the baseline."""
    project, task = scope.project, scope.task
    example = _example(project, task, scope.places)
    if not example or not await reader.may_read(example):
        return []
    file, language = example.file, languages.language_of(example.file) or ""
    rows, shown = project.rows(file), project.shown(file)[example.first - 1 : example.last]
    if len(shown) > LONGEST_EXAMPLE:
        shown = _shortened(shown, language)
    prompt = PROMPT.format(file=file, example=fenced(textwrap.dedent("\n".join(shown)), language), task=task)
    suspects = [(one.file, one.function.name) for one in scope.places[:1] if one.function and not one.function.depth]
    suspects = [(source, name) for source, name in suspects if not re.match(r"_|exports$", name)]
    imports = [row for source, name in suspects for row in doc_examples.import_of(project, source, name)]
    if names := sorted(_names(task) or {name for _, name in suspects}):
        prompt += f" It must use {some([f'`{name}`' for name in names], 3)}."
    before, like, after = rows[: example.last], rows[example.first - 1 : example.last], rows[example.last :]
    seen: set[str] = set()
    found, unusable = list[str](), 0
    for attempt in range(TRIES):
        opening = f"```{language}\n{_head(shown[0].strip(), language, NAME)}\n"
        reply = await asker.ask([UserMessage(prompt)], 0.8 if attempt else 0.1, LONGEST_REPLY, bool, opening)
        code = lines.split("".join(blocks(reply)[:1]))
        start = next((at for at, row in enumerate(code) if excerpts.HEAD.match(row)), None)
        if start is None or reply in seen:
            continue
        seen.add(reply)
        body = code[start + 1 :]
        body[:0] = indented(imports, body) if imports and language == "python" else []
        test = indented([_head(code[start], language, f"{NAME}_{attempt}"), *body], like)
        project.overlay[file] = "\n".join([*before, "", *test, *after, ""])
        run = await checker.run_all({})
        new = [name for name in run.failures if f"{NAME}_{attempt}" in name]
        if new and run.ran_through and _shows_the_bug(project, task, run.failures[new[0]]):
            checker.baseline, before = run, [*before, "", *test]
            found.append(new[0])
        elif new:
            unusable += 1
        if ENOUGH in (len(found), unusable):
            break
    project.overlay = {file: "\n".join([*before, *after, ""])} if found else {}
    return found


def gives_an_example(task: str) -> bool:
    """From words alone, a small model invents the interface that it tests."""
    return bool(re.search(r"""\w\([^)]|(?<!\w)(['"`]).+?\1(?!\w)|\b\d""", task))


def _head(row: str, language: str, name: str) -> str:
    """A test's first line, under another name."""
    head = re.sub(r"(?<=def test)\w*|(?<=\(['\"`]).*(?=['\"`],)", name, row, count=1)
    # Its parameters may come from a decorator that the new test lacks.
    return re.sub(r"\((self)?.*", r"(\1):", head) if language == "python" else head


def _shows_the_bug(project: Project, task: str, report: str) -> bool:
    """A wrong name or argument in the test itself fails too, but no fix would make it pass."""
    error = re.search(r"(?m)^(?!Assertion)(\w+(?:Error|Exception))\b", results.message(report))
    in_source = any(file in project.sources for file, _ in results.frames(report, project.root)[:1])
    return not error or error[1] in task or (in_source and bool(re.search(r"(?i)crash|raise|throw|error", task)))


def _example(project: Project, task: str, suspects: Sequence[Place]) -> Place | None:
    """The test that is most like what is needed. The new one goes beside it, and so has its imports."""
    names = _names(task) | {place.function.name for place in suspects[:2] if place.function}
    topic = intent.topic(task)

    def likeness(test: Place) -> float:
        text = "\n".join(project.rows(test.file)[test.first - 1 : test.last][:LONGEST_EXAMPLE])
        shared = 3 * len(names & set(re.findall(r"\w+", text))) + len(topic & intent.topic(text))
        return shared + 2 * _is_about(test.file, suspects) - len(text) / 1000

    files = [name for name in project.names if is_test_file(name) and languages.language_of(name)]
    best = max(
        (Place(file, *span) for file in files[: places.MOST_INDEXED] for span in excerpts.tests_in(project.rows(file))),
        key=likeness,
        default=None,
    )
    return best if best and likeness(best) > 1 else None


def _names(task: str) -> set[str]:
    """Without those such as `f` and `x`, which only stand for the user's own code."""
    return {name for name in intent.identifiers(task) if len(name) > 1}


def _is_about(file: str, suspects: Sequence[Place]) -> bool:
    return any(module_name(place.file) in module_name(file) for place in suspects[:1])


def _shortened(rows: list[str], language: str) -> list[str]:
    """Its first whole statements, and how it ends."""
    ends = [at for at in range(2, LONGEST_EXAMPLE + 1) if not excerpts.is_open("".join(rows[1:at]))]
    return rows[: ends[-1] if ends else LONGEST_EXAMPLE] + ([] if language == "python" else rows[-2:])
