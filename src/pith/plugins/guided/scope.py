"""What a task's words say of the work: its test command, its files, and where a change goes if no test shows."""

import os
import re
from collections.abc import Sequence

from pith.host.code.languages import language_of
from pith.host.files.named_files import named_files
from pith.host.words import ends
from pith.plugins.guided import expected_output, places
from pith.plugins.guided.places import Evidence, Place
from pith.plugins.verify import commands, intent, stubs
from pith.plugins.verify.project import Project, is_test, outline

MOST_FILES = 5  # that one task changes
LEAST_SCORE = 3.0  # for a place that no test confirms
_NEW_FILE = re.compile(
    r"(?i)\b(?:create|write|add|new|file|named|called|in|into|to)\s+[`'\"]?"
    r"(?!(?-i:[A-Z][a-z]+\.js\b))([\w-][\w./-]*\.[a-z]{1,4})\b(?!\(|\.\w)"  # not Node.js, nor a call
)
_TEXT_FILE = re.compile(r"\.(?:txt|md|rst|json|toml|ya?ml|ini|cfg|html|css|csv|sql|xml|php|lua|kt|cs|pl)$")


class Scope:
    def __init__(self, project: Project, task: str, verify: str | None, recent: Sequence[str]) -> None:
        """`recent` are the files that the last turn changed."""
        self.project, self.task = project, task
        expected = expected_output.of(task)
        given = verify or commands.named_in(task) or (expected.command if expected else "")
        self.expected = expected if expected and expected.command == given else None
        scripts = map(project.workspace.relative, named_files(given, project.root))
        self.program = next(
            (name for name in scripts if name in project.sources and not commands.runs_tests(given)), ""
        )
        self.command = given or commands.of_project(project.root, project.names)
        words = task.replace(given or "\0", " ")
        named = map(project.workspace.relative, named_files(words, project.root))
        self.named = [name for name in named if project.original(name) is not None]
        self.new = self._new_files(words)
        self.protected = {name for name in self.named if intent.protects(task, name) or self._is_input(name)}
        self.stubs = self._stubs()  # the named file, if all its code is to be written
        self._ranked: list[tuple[Place, float]] | None = None
        self.extended: list[str] = []  # files that are not named, but must change
        found = self._uses(name) if (name := intent.renamed(task)) else self._places(recent)
        self.is_too_hard = len(found) > MOST_FILES or not all(map(self._can_be_written, found))
        self.places = [] if self.is_too_hard else found
        # The one case in which a test may be changed to make it pass
        self._wrong_tests = [name for name in self.named if is_test(name)] if intent.blames_the_test(task) else []

    @property
    def suspects(self) -> list[str]:
        """The named files in which a failing test may be fixed."""
        return self._wrong_tests or [name for name in self.named + self.new if self.allows(name)]

    @property
    def is_derived(self) -> bool:
        """Is a new file of data to be worked out from others? That takes a command."""
        return bool(self.new and self.named) and not language_of(self.new[0])

    @property
    def names_the_place(self) -> bool:
        functions = {place.function.name for place in self.places if place.function}
        return bool(self.named or functions & intent.identifiers(self.task))

    def unwritten(self) -> str:
        """The file of stubs, until it has a draft."""
        return "" if self.stubs in self.project.changes else self.stubs

    def ranked(self) -> list[tuple[Place, float]]:
        """Where the task's words alone point, in the code as it was before any change."""
        if self._ranked is None:
            found = places.rank(self.project, Evidence(self.task, self.suspects))
            self._ranked = [(place, score) for place, score in found if self.allows(place.file)]
        return self._ranked

    def _is_input(self, file: str) -> bool:
        """Data that is only mentioned beside a program that goes wrong must not be changed to suit the program."""
        order = rf"(?i)\b(?:fix|correct|change|edit|update|set)\b[^.\n]*?{re.escape(os.path.basename(file))}"
        return bool(self.program) and not language_of(file) and not re.search(order, self.task)

    def _stubs(self) -> str:
        """A short task must ask for them, and if it names only some functions it means those."""
        project, task = self.project, self.task
        file, *others = [name for name in self.named if language_of(name) and not is_test(name)] or [""]
        if not file or others or self.new or file in self.protected or intent.to_be_added(task):
            return ""
        names = {one.name for one in project.functions(file)}
        is_for_all = names & set(re.findall(r"\w+(?![\w.]\w)", task)) in (names, set())
        is_asked = len(task) >= stubs.SHORTEST_SPECIFICATION or (is_for_all and intent.asks_for_an_implementation(task))
        return file if is_asked and stubs.is_unwritten(file, project.text(file)) else ""

    def allows(self, file: str) -> bool:
        return file in self._wrong_tests if self._wrong_tests else not is_test(file) and file not in self.protected

    def _can_be_written(self, place: Place) -> bool:
        """A fence inside Markdown would end the reply's own, and a function cannot be written as its absence."""
        text = self.project.text(place.file)
        if place.file.endswith((".md", ".mdx", ".markdown")) and ("```" in text or not text):
            return False
        removes = re.search(
            r"(?i)\b(?:remove|delete) (?:the )?(?:unused )?(?:function|method|class|\w+\(\))", self.task
        )
        return not removes or places.is_short(self.project, place.file)

    def _new_files(self, words: str) -> list[str]:
        project = self.project
        known = set(map(os.path.basename, project.names))
        names = dict.fromkeys(map(os.path.normpath, _NEW_FILE.findall(ends(words))))
        may_be_data = not intent.identifiers(re.sub(r"\S*\.\w+", "", words))  # else it is a file that the code handles
        possible = (name for name in names if language_of(name) or (may_be_data and _TEXT_FILE.search(name)))
        possible = (name for name in possible if ".." not in name)
        return [name for name in possible if name not in known and not os.path.lexists(project.root / name)]

    def _places(self, recent: Sequence[str]) -> list[Place]:
        project, task = self.project, self.task
        if self.is_derived:
            return []
        files = [name for name in self.named if name not in self.protected]
        if self.new and not re.search(r"(?i)\b(?:import|move|use|call|update)\b", task):
            files = []  # they are named to be read
        self.extended = self._classes_to_extend(files)
        files = [*self.extended, *files]
        found = [Place(name, 1, 0) for name in self.new]
        for name in [name for name in files if language_of(name)] or files:
            ranked = places.rank(project, Evidence(task, [name]), only_named=True)
            found.append(ranked[0][0] if ranked else places.whole(project, name))
        if found:
            return found
        ranked = places.rank(project, Evidence(task, [] if intent.identifiers(task) else recent))
        return [place for place, score in ranked[:1] if score >= LEAST_SCORE and place.file not in self.protected]

    def _classes_to_extend(self, files: list[str]) -> list[str]:
        """The files of classes that are to gain something, as in "add a field to Book", if `files` import them."""
        project = self.project
        wanted = set(re.findall(r"(?:\b[Gg]ive|\b[Aa]dd [^.\n]{1,60}? to(?: the)?(?: class)?) `?([A-Z]\w+)", self.task))
        imported = dict.fromkeys(one for name in files for one in project.imported_by(name)) if wanted else {}
        others = (name for name in imported if name not in self.named)
        return [name for name in others if wanted & {one.name for one in outline(name, project.text(name))}]

    def _uses(self, name: str) -> list[Place]:
        """Every use of a name has to change with it, which is within reach only in short files."""
        project = self.project
        users = [one for one in project.names if language_of(one) and re.search(rf"\b{name}\b", project.text(one))]
        short = all(places.is_short(project, one) for one in users)
        return [places.whole(project, one) for one in users] if short else []
