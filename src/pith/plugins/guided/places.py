"""Ranks the places in the code that a task and its failing tests point to, without the model's help."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from pith.host.code.comments import without_prose
from pith.host.code.definitions import Definition
from pith.plugins.guided.excerpts import failing_test
from pith.plugins.verify import intent, results
from pith.plugins.verify.project import SHORT_FILE, Project, is_test, owners

LONG_FUNCTION = 1600  # characters of code, past which only a part is shown: a laptop writes that much in a minute
PART = 30  # lines
LEAST_SHARE = 0.35  # of the best score, below which a place is not worth a try
MOST_INDEXED = 1500  # files
# What each kind of evidence is worth. A name in the task beats all that is inferred.
NAMED_FUNCTION, NAMED_FILE, EXECUTED, IN_TRACEBACK, CALLED, SAME_WORDS = 6.0, 8.0, 6.0, 2.0, 2.5, 3.0
_NOT_SOURCE = re.compile(r"(?:^|/)(?:docs?|examples?|bench\w*|scripts|dist|build|vendor)/|\.min\.js$|\.d\.ts$|\.pyi$")

Suspicion = Mapping[str, Mapping[int, float]]  # by file and line, from 0 to 1


class Place(NamedTuple):
    file: str
    first: int  # lines, from 1
    last: int
    function: Definition | None = None  # None for a whole file, or for lines that are no whole function

    @property
    def label(self) -> str:
        return f"{self.function.name} in {self.file}" if self.function else self.file


class Evidence(NamedTuple):
    task: str
    files: Sequence[str]  # those that the task names
    reports: Mapping[str, str] = {}  # by failing test
    suspicion: Suspicion = {}
    program: str = ""  # the file that the failing command runs, if that is no test


def whole(project: Project, file: str) -> Place:
    return Place(file, 1, len(project.rows(file)))


def is_short(project: Project, file: str) -> bool:
    return len(project.text(file)) <= SHORT_FILE


def rank(project: Project, evidence: Evidence, *, only_named: bool = False) -> list[tuple[Place, float]]:
    """Best first, with scores. Places that nothing points to are left out."""
    stacks = [results.frames(report, project.root) for report in evidence.reports.values()]
    tests = [failing_test(project.rows, name, stack) for name, stack in zip(evidence.reports, stacks, strict=True)]
    files = evidence.files if only_named else _files(project, evidence, stacks)
    every = [place for file in files for place in _places(project, file)]
    outside = [file for stack in stacks for file, line in stack if not _is_in_a_function(project, file, line)]
    every += [
        whole(project, file) for file in files if file in (*outside, evidence.program) and is_short(project, file)
    ]
    every = list(dict.fromkeys(every))
    code = {place: "\n".join(project.rows(place.file)[place.first - 1 : place.last]) for place in every}
    names = intent.identifiers(evidence.task)
    program = project.text(evidence.program) if evidence.program else ""
    called = _called(project, code, [*tests[:5], without_prose(program), " ".join(f"{name}(" for name in names)])
    alike = _same_words(
        project, code, " ".join([evidence.task, *(name.rpartition("::")[2] for name in evidence.reports)])
    )
    same_name = Counter(place.function.name for place in every if place.function)
    traced = {file.rpartition(".")[2] for file in evidence.suspicion}
    last_resort = "" if any(stacks) else evidence.program  # a traceback says more than which file was run
    scored = []
    for place in every:
        lines = evidence.suspicion.get(place.file, {})
        executed = max((lines.get(line, 0) for line in range(place.first, place.last + 1)), default=0)
        score = EXECUTED * executed + CALLED * called[place] + SAME_WORDS * alike[place]
        score += IN_TRACEBACK * max((_depth_weight(place, stack) for stack in stacks), default=0)
        score += NAMED_FILE * (place.file in evidence.files) + CALLED * (place.file == last_resort)
        if place.function and place.function.name in names:
            score += NAMED_FUNCTION / math.sqrt(same_name[place.function.name])
        if place.function and not executed and place.file.rpartition(".")[2] in traced:
            score *= 0.3  # no failing test ran it
        if _NOT_SOURCE.search(place.file) and place.file not in evidence.files:
            score *= 0.5
        if score:
            scored.append((place, score if place.function else score * 0.8))
    scored.sort(key=lambda pair: -pair[1])
    likely = [(place, score) for place, score in scored[:12] if score >= LEAST_SHARE * scored[0][1]]
    return [(_narrowed(project, place, evidence, stacks), score) for place, score in likely]


def _files(project: Project, evidence: Evidence, stacks: list[list[tuple[str, int]]]) -> list[str]:
    """In a large project, those whose paths have the task's words come first."""
    certain = [*evidence.files, *(file for stack in stacks for file, _ in stack), *evidence.suspicion]
    certain = [file for file in certain if file in evidence.files or (not is_test(file) and file in project.names)]
    topic = intent.topic(" ".join([evidence.task, *evidence.reports]))
    others = sorted(project.sources, key=lambda file: -len(intent.topic(file) & topic))
    return [
        file
        for file in dict.fromkeys([*certain, *others[:MOST_INDEXED]])
        if file in evidence.files or project.text(file)
    ]


def _places(project: Project, file: str) -> list[Place]:
    """Each function, and the lines between functions, where constants and tables are."""
    rows, found, done = project.rows(file), [], 0
    functions = [Place(file, one.first, one.last, one) for one in project.functions(file)]
    functions = [one for one in functions if not re.match(r"\s*@(?:\w+\.)?overload\b", rows[one.first - 1])]
    if is_short(project, file):
        return functions or [whole(project, file)]
    for place in [*functions, Place(file, len(rows) + 1, len(rows))]:
        for first in range(done + 1, place.first, PART):
            last = min(first + PART - 1, place.first - 1)
            if not functions or any(re.match(r"[\w\s.:\[\],]+=[^=]", row) for row in rows[first - 1 : last]):
                found.append(Place(file, first, last))
        done = max(done, place.last)
    return functions + found


def _is_in_a_function(project: Project, file: str, line: int) -> bool:
    return any(one.first <= line <= one.last for one in project.functions(file))


def _called(project: Project, code: Mapping[Place, str], callers: Iterable[str]) -> Mapping[Place, float]:
    """What the failing tests call, and at a lower weight what that calls. It goes by names alone."""
    by_name = defaultdict(list)
    for place, text in code.items():
        if not (function := place.function):
            for name in set(re.findall(r"(?m)^(?:export )?(?:const |let |var )?(\w+)(?:: [^=]+)? = (?!require)", text)):
                by_name[name].append(place)
        elif re.fullmatch(r"__\w+__|constructor", function.name):  # called without being named
            for owner in owners(place.file, project.text(place.file), function)[-1:]:
                by_name[owner.name].append(place)
        elif function.name == "exports":
            by_name[PurePath(place.file).stem].append(place)
        else:
            by_name[function.name].append(place)
    weights: dict[Place, float] = defaultdict(float)
    frontier = [(text, 1.0, "") for text in callers]
    for _ in range(4):
        reached = {}
        for text, weight, file in frontier:
            for name in set(re.findall(r"\w+", text)) & by_name.keys():
                found = [place for place in by_name[name] if place.file == file] or by_name[name]
                for place in found:
                    if (share := weight / math.sqrt(len(found))) > weights[place]:
                        weights[place] = reached[place] = share
        frontier = [(without_prose(code[place]), share * 0.7, place.file) for place, share in reached.items()]
    return weights


def _same_words(project: Project, code: Mapping[Place, str], question: str) -> Mapping[Place, float]:
    """Rare words count most, and most of all in a name. The best place gets 1."""
    wanted = intent.topic(question)
    found = {}
    for place, text in code.items():
        title = place.file
        if place.function:
            title = " ".join(one.name for one in owners(place.file, project.text(place.file), place.function))
            title += f" {place.function.name} {place.file.rpartition('/')[2]}"
        found[place] = wanted & intent.topic(text), wanted & intent.topic(title), len(text)
    spread = Counter(word for body, title, _ in found.values() for word in body | title)
    rarity = {word: math.log(1 + len(code) / places) for word, places in spread.items()}
    scores = {
        place: sum(rarity[word] for word in body) / (1 + size / 3000) + 1.5 * sum(rarity[word] for word in title)
        for place, (body, title, size) in found.items()
    }
    best = max(scores.values(), default=0) or 1
    return {place: score / best for place, score in scores.items()}


def _depth_weight(place: Place, stack: Sequence[tuple[str, int]]) -> float:
    inside = (at for at, (file, line) in enumerate(stack) if file == place.file and place.first <= line <= place.last)
    return next((0.7**at for at in inside), 0.0)


def _narrowed(project: Project, place: Place, evidence: Evidence, stacks: list[list[tuple[str, int]]]) -> Place:
    """Of a function too long to be written again, the lines around the most suspect one."""
    rows = project.rows(place.file)
    if len(without_prose("\n".join(rows[place.first - 1 : place.last]))) <= LONG_FUNCTION:
        return place
    topic, lines = intent.topic(evidence.task), evidence.suspicion.get(place.file, {})

    def suspicion(line: int) -> float:
        in_stack = any((place.file, line) in stack for stack in stacks)
        return in_stack + lines.get(line, 0) + 0.1 * len(intent.topic(rows[line - 1]) & topic)

    # The last of equals, since a function's first lines only read its options.
    centre = max(reversed(range(place.first, place.last + 1)), key=suspicion)
    first = max(place.first, min(centre - PART // 2, place.last - PART))
    return Place(place.file, first, min(place.last, first + PART))
