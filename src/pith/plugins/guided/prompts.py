"""What the model is shown. It is short, and what changes between tries comes last, since reading is slow."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Literal

from pith.host.code import comments, languages
from pith.host.words import fenced
from pith.plugins.guided import excerpts, places, splice
from pith.plugins.guided.places import Place
from pith.plugins.verify import intent, results
from pith.plugins.verify.project import Project, is_test, owners
from pith.plugins.verify.results import WHOLE_COMMAND, TestRun

SYSTEM = "You are an expert programmer. Be brief."
ROUTE = """\
A user of a coding assistant wrote:
{task}

What does the user want?
A. A change to the code or text in a file: a bug fixed, or something added or changed.
B. An answer to a question, or a chat.
C. A command run, or files moved, copied or deleted.
Reply with one letter."""
HANGS = "The tests never finish, so the code probably loops forever."
LONGEST_REWRITTEN = 25  # lines of a function that may be written again from its description
LONGEST_DESCRIPTION = 900  # characters of a docstring
LONGEST_FAILURE = 900
LEAD = 8  # lines before a place that is no whole function
Style = Literal["plain", "explained", "afresh"]


def failure(project: Project, run: TestRun, names: list[str]) -> str:
    """The shortest failure is the easiest to reason about. A second one is added if there is room."""
    if run.code is None:
        return HANGS
    parts: list[str] = []
    for name in names[:20]:
        report = run.failures[name]
        stack = results.frames(report, project.root)
        test = excerpts.failing_test(project.shown, name, stack)
        part = fenced(textwrap.dedent(test)) + "\n" if test != name else f"{name}\n".lstrip()
        for file, line in stack[:1]:
            if file in project.sources and 0 < line <= len(rows := project.shown(file)):
                part += f"At `{rows[line - 1].strip()[:200]}` in {file}:\n"
        parts.append(part + results.message(report))
    parts = sorted(dict.fromkeys(parts), key=len)
    shown = parts[:2] if sum(map(len, parts[:2])) < LONGEST_FAILURE // 2 else parts[:1]
    heading = f"`{run.command}` fails:" if names == [WHOLE_COMMAND] else "This test fails:"
    return "\n".join([heading, *shown])[: 2 * LONGEST_FAILURE]


def tests_to_pass(project: Project, reports: Mapping[str, str]) -> str:
    """For code that is not written yet, a few tests show how it is called. Why they fail says nothing."""
    stacks = (results.frames(report, project.root) for report in reports.values())
    frames = {frame for stack in stacks for frame in stack if is_test(frame[0])}
    tests = [
        textwrap.dedent("\n".join(rows[first - 1 : last])).rstrip()
        for file in sorted({file for file, _ in frames})
        for rows in [project.shown(file)]
        for first, last in excerpts.tests_in(rows)
        if any((file, line) in frames for line in range(first, last + 1))
    ]
    short = [test for test in tests if len(test) <= LONGEST_FAILURE // 2] or sorted(tests, key=len)[:1]
    spread = dict.fromkeys(test[:LONGEST_FAILURE] for test in [*short[:1], *short[len(short) // 2 :][:1], *short[-1:]])
    if not spread:
        return f"The tests fail:\n{results.message(next(iter(reports.values())))}"
    return "These are some of the tests that it must pass:\n" + fenced("\n\n".join(spread))


def suspect_loop(project: Project, place: Place, failure: str) -> str:
    """A hang has no traceback, but a place with one `while` leaves little doubt."""
    loops = [
        row.strip() for row in project.rows(place.file)[place.first - 1 : place.last] if re.match(r"\s*while\b", row)
    ]
    return f" Look at `{loops[0]}`: it must come to an end." if failure == HANGS and len(loops) == 1 else ""


def examples(assertions: Sequence[str]) -> str:
    return "This must hold too:\n" + fenced("\n".join(assertions)) if assertions else ""


def code(project: Project, place: Place, *, repairing: bool, without_body: bool = False) -> str:
    """A short file whole, else the place under its class's head. A docstring is set apart, so that it is not copied."""
    rows, function = project.shown(place.file), place.function
    if not any(map(str.strip, rows)):
        return ""
    own, description = rows[place.first - 1 : place.last], ""
    if function and repairing and (span := comments.docstring(own)):
        words = (re.sub("\"{3}|'{3}", "", row).strip() for row in own[span.start : span.stop])
        text = "\n".join(filter(None, words))
        text = text if len(text) <= LONGEST_DESCRIPTION else text[:LONGEST_DESCRIPTION].rsplit("\n", 1)[0]
        description = f"What `{function.name}` should do:\n{text}\n\n"
        own = own[: span.start] + ([] if without_body else own[span.stop :])
    elif without_body:
        own = own[:1]
    short = places.is_short(project, place.file)
    before = rows[: place.first - 1] if short else _context(project, place, own)
    shown = "\n".join([*before, *own, *(rows[place.last :] if short and not without_body else [])]).strip("\n")
    title = place.file if short else f"From {place.file}"
    return f"{description}{title}:\n{fenced(shown, _label(place.file))}"


def can_be_written_afresh(project: Project, place: Place) -> bool:
    """Is it a short function whose docstring, or the comment above it, says what it should do?"""
    rows = project.rows(place.file)
    own = rows[place.first - 1 : place.last]
    described = len(comments.docstring(own)) or (
        len(_comment_above(rows, place)) if own and own[0].endswith("{") else 0
    )
    return bool(place.function) and described > 1 and len(own) - len(comments.docstring(own)) <= LONGEST_REWRITTEN


def request(project: Project, target: splice.Target, style: Style) -> str:
    place, function = target.place, target.place.function
    if not target.source.strip():
        if _label(place.file) == "text":  # told to write it, a model writes a script
            return f"What would `cat {place.file}` print afterwards? Reply with only that, in one code block."
        return f"Write the whole of {place.file}, in one code block."
    if target.is_unwritten:
        return f"Write the whole of {place.file}, in one code block, with no comments, examples or tests."
    if function and style == "afresh":
        return f"Write the function `{function.name}` in one code block, with no comments."
    several = target.shown_whole and len(project.functions(place.file)) > 1
    if not target.repairing and intent.asks_for_a_definition(target.task):
        what = "only the new code"
    elif function and (target.repairing or not target.shown_whole):
        name = "" if function.name == "exports" else f" `{function.name}`"
        what = f"the whole function{name}" if _is_only_suspect(project, target) else "the function that has to change"
    elif several:
        what = "each function that is new or has to change, whole,"
    else:
        what = f"the whole of {place.file}" if target.shown_whole else "these lines"
    if not target.repairing:
        return f"Make the change. Write {what} in one code block, and nothing else."
    if style == "explained":
        return f"Say in one sentence what is wrong with the code. Then write {what}, corrected, in one code block."
    return f"Reply with {what}, corrected, in one code block, and nothing else."


def opening(project: Project, target: splice.Target) -> str:
    """The start of the reply: the fence, and for a fix in a known function its first line up to the parameters."""
    place, head = target.place, ""
    if not (language := languages.language_of(place.file)):
        # Left to choose the block's language, a model writes a program that would make the change.
        return fenced(target.source, _label(place.file)).partition("\n")[0] + "\n"
    if place.function and target.repairing and _is_only_suspect(project, target):
        rows = project.rows(place.file)[place.first - 1 : place.last]
        line = next((row for row in rows if not row.lstrip().startswith("@")), "")
        head = line.lstrip().partition("(")[0].rstrip() if place.function.name in line else ""
    return f"```{language}\n{head}" if head else ""


def to_write_again(project: Project, place: Place, task: str, failure: str) -> str:
    """Asks for a place's code without showing it."""
    head = code(project, place, repairing=True, without_body=True) if place.function else ""
    what = f"the function `{place.function.name}`" if place.function else f"this part of {place.file}"
    return "\n\n".join(filter(None, (task, head, failure, f"Write {what} in one code block, with no comments.")))


def bare_lines(place: Place, rows: list[str]) -> dict[int, str]:
    """By number, the lines that would answer `to_write_again`. `rows` are the whole file's."""
    first = place.first if place.function else max(place.first - LEAD, 1)
    rows = comments.stripped(place.file, rows)[first - 1 : place.last]
    docstring = comments.docstring(rows)
    return {first + at: row for at, row in enumerate(rows) if row and at not in docstring}


def opened(place: Place, rows: Sequence[str]) -> str:
    return "\n".join([f"```{languages.language_of(place.file)}", *rows])


def _label(file: str) -> str:
    """The language of a block that holds this file."""
    suffix = re.search(r"(?<=[^/]\.)\w+$", file)
    return languages.language_of(file) or (suffix[0] if suffix and suffix[0] != "txt" else "text")


def _is_only_suspect(project: Project, target: splice.Target) -> bool:
    """False if the model sees other functions too, and the fault may as well be in those."""
    shown = {one.name for one in project.functions(target.place.file)} if target.shown_whole else set()
    return len(shown) <= 1 or shown & set(re.findall(r"\w+", target.task)) == {target.place.label.split()[0]}


def references(files: Mapping[str, str]) -> str:
    return "\n\n".join(
        f"{name}:\n{fenced(text.rstrip(), languages.language_of(name) or '')}" for name, text in files.items()
    )


def _context(project: Project, place: Place, own: list[str]) -> list[str]:
    """The constants that the place uses, the head of its class, and the comment above it."""
    rows, source = project.shown(place.file), project.text(place.file)
    if not place.function:
        return []
    words = set(re.findall(r"\w+", comments.without_prose("\n".join(own))))
    constants = [
        row
        for row in rows
        if (m := re.match(r"(?:const |var )?(_?[A-Z][A-Z_\d]+) = .{1,120}[^(\[{]$", row)) and m[1] in words
    ]
    heads = [
        next((row for row in rows[one.first - 1 : one.last] if one.name in row), "")
        for one in owners(place.file, source, place.function)
    ]
    return [*constants[:6], *([""] if constants else []), *heads, *_comment_above(rows, place)]


def _comment_above(rows: list[str], place: Place) -> list[str]:
    above = rows[max(0, place.first - 31) : place.first - 1]
    bare = comments.stripped(place.file, rows[: place.first - 1])[len(rows[: place.first - 1]) - len(above) :]
    start = len(above)
    while start and not bare[start - 1] and (above[start - 1].strip() or above[-1].rstrip().endswith("*/")):
        start -= 1
    return above[start:]
