"""What each part of a shell command would do from the shell's present directory: only read, and if so, what."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from pith.host.shell.syntax import Loops, Part, Script, parse
from pith.host.shell.words import Word, expand
from pith.host.workspace import Workspace
from pith.plugins.permissions.read_only import git_commands, programs
from pith.plugins.permissions.read_only.programs import LISTED, ReadSet

MOST_RUNS = 500  # of one part, over the values of its loops
_HARMLESS_SETTING = r"(LC_\w+|LANG|TZ|NO_COLOR)=[\w.-]*|(GIT_)?PAGER=cat"
_XARGS_OPTION = r"-[0r]+|-[nLP]\d*|\d+|--null|--no-run-if-empty"
_NAME_FILTER = r"(sort|uniq|head|tail)( -[rnuV\d]+| \d+)*|grep( -[viEF]+)* (\w[\w./-]*|'[^-'][^']*')"

Variables = dict[str, str]


class Step(Struct):
    part: Part
    reads: list[ReadSet] | None  # None: it may do more than read
    named: list[Path] | None = []  # what its words point at; None: not known


class Analysis(NamedTuple):
    steps: list[Step]
    clear: bool

    @property
    def read_only(self) -> bool:
        return self.clear and bool(self.steps) and all(step.reads is not None for step in self.steps)


def analyze(workspace: Workspace, command: str) -> Analysis:
    return _Analyzer(workspace, parse(command)).walk()


class _Analyzer:
    def __init__(self, workspace: Workspace, script: Script) -> None:
        self.workspace, self.script = workspace, script
        self.environment = workspace.shell.variables
        self.cwds = [workspace.shell.cwd]  # every directory that the shell may be in by now
        self.visited = list(self.cwds)
        self.cwd_unknown = False  # after a `cd` whose target cannot be known
        self.steps: dict[Part, Step] = {}

    def walk(self) -> Analysis:
        leading = True
        for part in self.script.parts:
            step = self.steps[part] = self._step(part)
            if part.kind == "command" and part.words and part.words[0].unquoted in ("cd", "pushd", "popd"):
                self._change_directory(step, certain=leading and part.certain)
            leading &= part.certain and step.reads is not None and part.words[0].unquoted == "cd"
        return Analysis(list(self.steps.values()), self.script.clear)

    def _step(self, part: Part) -> Step:
        step = Step(part, [])
        for cwd in self.cwds if part.kind == "command" else self.visited:
            for variables in self._bindings(part.loops, cwd, {"PWD": str(cwd)}):
                self._add_run(step, cwd, variables)
        opens_no_file = part.kind == "command" and part.words and part.words[0].unquoted in programs.TAKE_NO_FILES
        if self.cwd_unknown and not opens_no_file:
            step.reads, step.named = None, step.named if part.kind == "command" else None
        return step

    def _bindings(self, loops: Loops, cwd: Path, bound: Variables) -> Iterator[Variables]:
        if not loops:
            yield {name: self.environment[name] for name in ("HOME", "TMPDIR") if name in self.environment} | bound
            return
        name, words = loops[0]
        expanded = [expand(word, cwd, bound) for word in words]
        values = [value for found in expanded for value in found or []]
        if None in expanded or len(values) ** len(loops) > MOST_RUNS:
            yield from self._bindings(loops[1:], cwd, bound)  # its variable stays unknown
            return
        for value in values:
            yield from self._bindings(loops[1:], cwd, bound | {name: value})

    def _add_run(self, step: Step, cwd: Path, variables: Variables) -> None:
        part, arguments, sources, known = step.part, [], [], True
        for word in part.words:
            values = expand(word, cwd, variables)
            if values is None and (source := self._name_source(self.script.outputs.get(word.output_of or ""))):
                sources += source
            elif values is None:
                known = False
            arguments += values or [LISTED]
        if step.named is not None:
            paths = arguments[1:] if part.kind == "command" else arguments
            step.named += [self.workspace.locate(cwd / word) for word in paths if _could_be_a_path(word)]
            step.named = step.named if part.kind == "command" or LISTED not in arguments else None
        reads = self._reads(part, arguments, cwd, sources, known) if self.script.clear else None
        step.reads = None if reads is None or step.reads is None else step.reads + reads

    def _reads(
        self, part: Part, words: list[str], cwd: Path, sources: list[ReadSet], known: bool
    ) -> list[ReadSet] | None:
        if part.kind != "command":
            plain = part.kind == "read" and LISTED not in words and not words[0].startswith(("/dev/tcp", "/dev/udp"))
            return [ReadSet(cwd, files=words)] if plain else None
        if not words or not all(re.fullmatch(_HARMLESS_SETTING, setting) for setting in part.assignments):
            return None
        if words[0] in (*programs.TAKE_NO_FILES, "printf"):  # but a wildcard lists a folder
            listed = [path for word in part.words for path in _wildcard_matches(word, cwd, self.environment)]
            alone = self._program(words, cwd)
            return alone and [*alone, ReadSet(cwd, names=listed)]
        if not known:
            return None
        if words[0] == "xargs":
            rest = words[1:]
            while rest and re.fullmatch(_XARGS_OPTION, rest[0]):
                rest.pop(0)
            fed = self._name_source(part.fed_by)
            if not (fed and rest and self._is_system_program("xargs", cwd)):
                return None
            return self._with_listed_files([*rest, LISTED], cwd, sources + fed, splits="-0" not in words)
        if words[0] == "find" and "-exec" in words and not sources:
            return self._find_and_run(words, cwd)
        if part.fed_by and re.fullmatch(r"rg( -[ivnFwoc]+)* [^-\s]\S*", " ".join(words)):
            words = [*words, "-"]  # it reads the pipe, not the folder
        return self._with_listed_files(words, cwd, sources) if sources else self._program(words, cwd)

    def _program(self, words: list[str], cwd: Path) -> list[ReadSet] | None:
        name, *arguments = words
        name = re.sub(r"^(/usr)?/bin/", "", name)
        if name == "cd":
            target = self._destination(arguments, cwd)
            return [ReadSet(cwd, names=[str(target)])] if target else None
        if not self._is_system_program(name, cwd):
            return None
        if name == "git" and arguments != ["--version"]:
            found = git_commands.read_set(arguments, cwd)
        elif found := programs.read_set(name, arguments):
            found.cwd = cwd
        return [found] if found else None

    def _with_listed_files(
        self, words: list[str], cwd: Path, sources: list[ReadSet], *, splits: bool = True
    ) -> list[ReadSet] | None:
        """A program whose files another lists, as in `wc -l $(git ls-files)`. A name could pass for an option."""
        own = self._program(words, cwd)
        if not own or words[0] not in ("wc", "cat", "head", "tail", "grep", "ls", "stat"):
            return None
        if words[0] in ("wc", "ls", "stat"):
            return own
        places = [str(read.cwd / name) for read in sources for name in read.names + read.trees]
        return [*own, ReadSet(cwd, trees=[".", *places], follows_links=True, splits_names=splits)]

    def _find_and_run(self, words: list[str], cwd: Path) -> list[ReadSet] | None:
        start = words.index("-exec")
        inner = [LISTED if word == "{}" else word for word in words[start + 1 : -1]]
        if not inner or words[-1] not in (";", "+") or any(word in (";", "+") or "{}" in word for word in inner):
            return None
        # Were "-exec" only the value of an option, the words after it would be find's own.
        if not (found := self._program(words[:start], cwd)) or not programs.read_set("find", words[start + 1 :]):
            return None
        found[0].prints_names = False
        run = self._with_listed_files(inner, cwd, found, splits=False)
        return run and found + run

    def _name_source(self, part: Part | None) -> list[ReadSet]:
        """What a command looked at, if all that it prints is the names of files there."""
        if not part or not (step := self.steps.get(part)) or not step.reads:
            return []
        if all(read.prints_names for read in step.reads):
            return step.reads
        passes_names_on = re.fullmatch(_NAME_FILTER, part.text)
        return self._name_source(part.fed_by) if passes_names_on else []

    def _destination(self, arguments: list[str], cwd: Path) -> Path | None:
        if len(arguments) != 1 or arguments[0].startswith("-") or LISTED in arguments or "CDPATH" in self.environment:
            return None
        target = os.path.normpath(cwd / arguments[0])  # bash takes `..` by name, even after a link
        return Path(target) if os.path.realpath(cwd / arguments[0]) == target else None

    def _change_directory(self, step: Step, *, certain: bool) -> None:
        if step.reads is None or step.part.loops or self.script.repeats or len(self.visited) > 20:
            self.cwd_unknown, step.reads = True, None
            return
        targets = [Path(read.names[0]) for read in step.reads]
        arrives = certain and all(path.is_dir() and os.access(path, os.X_OK) for path in targets)
        self.cwds = list(dict.fromkeys(targets if arrives else self.cwds + targets))
        self.visited = list(dict.fromkeys(self.visited + targets))

    def _is_system_program(self, name: str, cwd: Path) -> bool:
        """Not a program of the same name that the project brings, as in an activated .venv/bin."""
        boundary = self.workspace.boundary
        for folder in [] if name in programs.BUILT_IN else self.environment.get("PATH", os.defpath).split(os.pathsep):
            if os.access(program := os.path.join(cwd, folder, name), os.X_OK):
                return not boundary.inside(Path(os.path.realpath(program)))
        return True


def _could_be_a_path(word: str) -> bool:
    return LISTED not in word and 0 < len(word) < 1024 and "\n" not in word


def _wildcard_matches(word: Word, cwd: Path, variables: Variables) -> list[str]:
    if not any(piece.kind == "text" and not piece.quoted and piece.text in "*?[" for piece in word.pieces):
        return []
    return expand(word, cwd, variables | {"PWD": str(cwd)}) or ["/"]
