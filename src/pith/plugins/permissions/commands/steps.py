"""What each part of a shell command would do from the shell's present directory: only read, and if so, what."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from pith.host.shell.syntax import Loops, Part, Script, parse
from pith.host.shell.words import Word, expand
from pith.host.workspace import Workspace
from pith.plugins.permissions.commands import git_reading, programs
from pith.plugins.permissions.commands.programs import LISTED, Reading

MOST_RUNS = 500  # of one part, over the values of its loops
_HARMLESS_SETTING = r"(LC_\w+|LANG|TZ|NO_COLOR)=[\w.-]*|(GIT_)?PAGER=cat"
_XARGS_OPTION = r"-[0r]+|-[nLP]\d*|\d+|--null|--no-run-if-empty"
_NAME_FILTER = r"(sort|uniq|head|tail)( -[rnuV\d]+| \d+)*|grep( -[viEF]+)* (\w[\w./-]*|'[^-'][^']*')"

Variables = dict[str, str]


class Look(NamedTuple):
    """One program's reading, and the folder that its paths start from."""

    reading: Reading
    cwd: Path


class Step(Struct):
    part: Part
    looks: list[Look] | None  # None: it may do more than read
    named: list[Path] | None = []  # what its words point at; None: not known


class Survey(NamedTuple):
    steps: list[Step]
    clear: bool

    @property
    def read_only(self) -> bool:
        return self.clear and bool(self.steps) and all(step.looks is not None for step in self.steps)


def survey(workspace: Workspace, command: str) -> Survey:
    script = parse(command)
    return Survey(_Surveyor(workspace, script).walk(), script.clear)


class _Surveyor:
    def __init__(self, workspace: Workspace, script: Script) -> None:
        self.workspace, self.script = workspace, script
        self.environment = workspace.shell.variables
        self.here = [workspace.shell.cwd]  # every directory that the shell may be in by now
        self.visited = list(self.here)
        self.lost = False  # after a `cd` to who knows where
        self.steps: dict[Part, Step] = {}

    def walk(self) -> list[Step]:
        leading = True
        for part in self.script.parts:
            step = self.steps[part] = self._step(part)
            if part.kind == "command" and part.words and part.words[0].spelled in ("cd", "pushd", "popd"):
                self._move(step, surely=leading and part.certain)
            leading &= part.certain and step.looks is not None and part.words[0].spelled == "cd"
        return list(self.steps.values())

    def _step(self, part: Part) -> Step:
        step = Step(part, [])
        for cwd in self.here if part.kind == "command" else self.visited:
            for variables in self._bindings(part.loops, cwd, {"PWD": str(cwd)}):
                self._add_run(step, cwd, variables)
        if self.lost and not (
            part.words and part.words[0].spelled in programs.TAKE_NO_FILES and part.kind == "command"
        ):
            step.looks, step.named = None, step.named if part.kind == "command" else None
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
            if values is None and (lister := self._lister(self.script.outputs.get(word.output_of or ""))):
                sources += lister
            elif values is None:
                known = False
            arguments += values or [LISTED]
        if step.named is not None:
            paths = arguments[1:] if part.kind == "command" else arguments
            step.named += [self.workspace.locate(cwd / word) for word in paths if _could_be_a_path(word)]
            step.named = step.named if part.kind == "command" or LISTED not in arguments else None
        looks = self._looks(part, arguments, cwd, sources, known) if self.script.clear else None
        step.looks = None if looks is None or step.looks is None else step.looks + looks

    def _looks(self, part: Part, words: list[str], cwd: Path, sources: list[Look], known: bool) -> list[Look] | None:
        if part.kind != "command":
            plain = part.kind == "read" and LISTED not in words and not words[0].startswith(("/dev/tcp", "/dev/udp"))
            return [Look(Reading(files=words), cwd)] if plain else None
        if not words or not all(re.fullmatch(_HARMLESS_SETTING, setting) for setting in part.assignments):
            return None
        if words[0] in (*programs.TAKE_NO_FILES, "printf"):  # but a wildcard lists a folder
            listed = [path for word in part.words for path in _wildcard_matches(word, cwd, self.environment)]
            alone = self._program(words, cwd)
            return alone and [*alone, Look(Reading(names=listed), cwd)]
        if not known:
            return None
        if words[0] == "xargs":
            rest = words[1:]
            while rest and re.fullmatch(_XARGS_OPTION, rest[0]):
                rest.pop(0)
            fed = self._lister(part.fed_by)
            if not (fed and rest and self._is_the_systems("xargs", cwd)):
                return None
            return self._given_names([*rest, LISTED], cwd, sources + fed, splits="-0" not in words)
        if words[0] == "find" and "-exec" in words and not sources:
            return self._find_and_run(words, cwd)
        if part.fed_by and re.fullmatch(r"rg( -[ivnFwoc]+)* [^-\s]\S*", " ".join(words)):
            words = [*words, "-"]  # it reads the pipe, not the folder
        return self._given_names(words, cwd, sources) if sources else self._program(words, cwd)

    def _program(self, words: list[str], cwd: Path) -> list[Look] | None:
        name, *arguments = words
        name = re.sub(r"^(/usr)?/bin/", "", name)
        if name == "cd":
            target = self._destination(arguments, cwd)
            return [Look(Reading(names=[str(target)]), cwd)] if target else None
        if name == "git" and arguments != ["--version"]:
            found = git_reading.reading(arguments, cwd) if self._is_the_systems(name, cwd) else None
            return [Look(*found)] if found else None
        reading = programs.reading(name, arguments)
        return [Look(reading, cwd)] if reading and self._is_the_systems(name, cwd) else None

    def _given_names(
        self, words: list[str], cwd: Path, sources: list[Look], *, splits: bool = True
    ) -> list[Look] | None:
        """A program whose files another lists, as in `wc -l $(git ls-files)`. A name could pass for an option."""
        if words[0] not in ("wc", "cat", "head", "tail", "grep", "ls", "stat") or not (
            own := self._program(words, cwd)
        ):
            return None
        if words[0] in ("wc", "ls", "stat"):
            return own
        places = [str(look.cwd / name) for look in sources for name in look.reading.names + look.reading.trees]
        return [*own, Look(Reading(trees=[".", *places], follows_links=True, splits_names=splits), cwd)]

    def _find_and_run(self, words: list[str], cwd: Path) -> list[Look] | None:
        start = words.index("-exec")
        inner = [LISTED if word == "{}" else word for word in words[start + 1 : -1]]
        if not inner or words[-1] not in (";", "+") or any(word in (";", "+") or "{}" in word for word in inner):
            return None
        # Were "-exec" only the value of an option, the words after it would be find's own.
        if not (found := self._program(words[:start], cwd)) or not programs.reading("find", words[start + 1 :]):
            return None
        found[0].reading.prints_names = False
        run = self._given_names(inner, cwd, found, splits=False)
        return run and found + run

    def _lister(self, part: Part | None) -> list[Look]:
        """What a command looked at, if all that it prints is the names of files there."""
        if not part or not (step := self.steps.get(part)) or not step.looks:
            return []
        if all(look.reading.prints_names for look in step.looks):
            return step.looks
        passes_names_on = re.fullmatch(_NAME_FILTER, part.text)
        return self._lister(part.fed_by) if passes_names_on else []

    def _destination(self, arguments: list[str], cwd: Path) -> Path | None:
        if len(arguments) != 1 or arguments[0].startswith("-") or LISTED in arguments or "CDPATH" in self.environment:
            return None
        target = os.path.normpath(cwd / arguments[0])  # bash takes `..` by name, even after a link
        return Path(target) if os.path.realpath(cwd / arguments[0]) == target else None

    def _move(self, step: Step, *, surely: bool) -> None:
        if step.looks is None or step.part.loops or self.script.repeats or len(self.visited) > 20:
            self.lost, step.looks = True, None
            return
        targets = [Path(look.reading.names[0]) for look in step.looks]
        arrives = surely and all(path.is_dir() and os.access(path, os.X_OK) for path in targets)
        self.here = list(dict.fromkeys(targets if arrives else self.here + targets))
        self.visited = list(dict.fromkeys(self.visited + targets))

    def _is_the_systems(self, name: str, cwd: Path) -> bool:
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
