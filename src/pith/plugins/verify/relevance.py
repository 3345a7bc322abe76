"""Tells the failing tests that a task is about from those that merely fail too."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from pith.host.files.named_files import named_files
from pith.plugins.verify import commands, intent, results, stubs
from pith.plugins.verify.project import Project, is_test, module_name, outline

MOST_FOLLOWED = 200  # files, through imports


def related(project: Project, task: str, failures: Mapping[str, str]) -> list[str]:
    """Of the failures from before any change. If the task says that tests fail, it means some of these."""
    means_some = intent.is_about_tests(task) and not intent.asks_for_an_addition(task)
    return _evident(project, task, failures, ()) or (list(failures) if means_some else [])


def related_afterwards(project: Project, task: str, failures: Mapping[str, str], changed: Iterable[str]) -> list[str]:
    """Of failures that were first seen after a change. What may be the task's, or the change's doing, counts."""
    changed = [name for name in changed if not is_test(name)]
    if hits := _evident(project, task, failures, changed):
        return hits
    if not intent.is_about_tests(task):
        return []
    files = {*_named(project, task), *changed}
    if not _named(project, task) and not intent.identifiers(_words(task)):
        return list(failures)
    return depending_on(project, failures, files)


def depending_on(project: Project, failures: Mapping[str, str], files: set[str]) -> list[str]:
    return [name for name, report in failures.items() if _may_depend_on(project, name, report, files)]


def calling_stubs(project: Project, task: str, failures: Mapping[str, str]) -> list[str]:
    """Those that mention a function with no body, in a file that the task describes."""
    names = {name for file in stubs.described(project, task) for name in stubs.names_in(file, project.text(file))}
    return [test for test, report in failures.items() if names and names & _mentioned(project, test, report)]


def _evident(project: Project, task: str, failures: Mapping[str, str], changed: Iterable[str]) -> list[str]:
    """By the most exact evidence that there is: a name in the task, then a file, then plain words."""
    if not failures:
        return []
    named = _named(project, task)
    about_tests = intent.is_about_tests(task) and not intent.asks_for_an_addition(task)
    names = intent.identifiers(_words(task)) - {PurePath(file).stem for file in named}
    # "Add cube() to calc.py" is not about what else in calc.py is broken.
    files = [*(named if about_tests or not names else ()), *(() if about_tests else changed)]
    in_files = {one.name for file in files for one in outline(file, project.text(file)) if one.depth == 0}
    evidence = {name: _mentioned(project, name, report) for name, report in failures.items()}
    for subjects in (names, in_files | set(map(module_name, files))):
        wanted = subjects | {f"test_{subject}" for subject in subjects}
        if hits := [name for name, mentioned in evidence.items() if mentioned & wanted]:
            return hits
    describes_a_fault = not about_tests and (not names or (intent.asks_for_a_fix(task) and not named))
    topic = intent.topic(_words(task)) if describes_a_fault else set()
    return [
        name
        for name in failures
        if any(word in _title(name) for word in topic if len(word) > 3) or topic & intent.topic(_title(name))
    ]


def _title(test: str) -> str:
    """Its class and its own name, without its file and its parameters."""
    return test.partition("[")[0].split("::", 1)[-1].lower()


def _words(task: str) -> str:
    return task.replace(commands.named_in(task) or "\0", " ")


def _named(project: Project, task: str) -> list[str]:
    return [project.workspace.relative(path) for path in named_files(_words(task), project.root)]


def _mentioned(project: Project, name: str, report: str) -> set[str]:
    """Some runners do not print the failing line, so it is looked up."""
    lines = [project.rows(file)[line - 1 : line] for file, line in results.frames(report, project.root)[:5]]
    return set(re.findall(r"\w+", " ".join([name, report.replace(str(project.root), ""), *map("".join, lines)])))


def _may_depend_on(project: Project, name: str, report: str, files: set[str]) -> bool:
    """False only for a test whose file is known, and imports none of `files`, even through other files."""
    stack = (file for file, _ in results.frames(report, project.root))
    reached = [file for file in dict.fromkeys([name.partition("::")[0], *stack]) if file and project.text(file)]
    for file in reached:  # which grows meanwhile
        if file in files or len(reached) > MOST_FOLLOWED:
            return True
        reached += [one for one in project.imported_by(file) if one not in reached]
    return not reached
