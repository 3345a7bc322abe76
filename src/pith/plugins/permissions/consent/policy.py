"""Judges a call by its effects, the mode and the rules. It asks nobody: consent.py does that."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pith import Action, CodingAgent
from pith.host import addresses
from pith.host.folders import real
from pith.host.shell.syntax import Part
from pith.plugins.permissions import modes
from pith.plugins.permissions.commands.steps import Step, Survey, survey
from pith.plugins.permissions.consent import exposure, spellings
from pith.plugins.permissions.consent.remembered import Remembered
from pith.plugins.permissions.consent.rules import Rule, Rules, literally
from pith.plugins.sandbox.boundary import why_not_writable


class Need(NamedTuple):
    """One thing about a call that needs consent."""

    why: str = ""  # for the user, unless it goes without saying
    rule: str | None = None  # what "always" would remember; None if nothing can spare the question
    insists: bool = False  # even when everything else may run unasked


class Policy:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.workspace = agent, agent.workspace
        top = agent.top
        own, inherited = agent.settings, top.settings
        self.deny = Rules({*own.deny, *inherited.deny}, "deny", self.workspace)
        self.ask = Rules({*own.ask, *inherited.ask}, "ask", self.workspace)
        self._allow = Rules(inherited.allow, "allow", self.workspace)
        self.remembered = Remembered(self.workspace.folders, top.workspace.origin)
        self._surveyed: tuple[str, Survey] | None = None

    def survey(self, command: str, *, afresh: bool = False) -> Survey:
        """Made once for a call, when its effects are declared: looking at git's settings takes some milliseconds."""
        if afresh or not self._surveyed or self._surveyed[0] != command:
            self._surveyed = command, survey(self.workspace, command)
        return self._surveyed[1]

    def forget_survey(self) -> None:
        self._surveyed = None

    def denial(self, action: Action) -> str | None:
        """Why a call may not run, whatever anyone says."""
        if rule := self._matching(self.deny, action):
            return f"Not run: the user's rule {rule.text} forbids it. Do not try it another way."
        return None

    def needs(self, action: Action) -> list[Need]:
        """Empty, if the call may run unasked."""
        if rule := self._matching(self.ask, action):
            return [Need(f"The rule {rule.text} asks for this.", insists=True)]
        effects = action.effects
        if effects.read_only and not (effects.reads or effects.command or effects.network):
            return []
        needs = list(self._needs(action, self._allow))
        if needs and (remembered := self.remembered.read()):
            both = [rule.text for rule in self._allow.all] + remembered
            needs = list(self._needs(action, Rules(both, str(self.remembered.path), self.workspace)))
        return [need for need in needs if need.insists] if self._covers(action) else needs

    def searches_hidden_file(self, action: Action) -> Path | None:
        """For the mode that asks nothing, and so cannot leave this to the user."""
        if action.effects.command and self.workspace.hiding:
            for step in self.survey(action.effects.command).steps:
                for found in self._exposures(step):
                    if found.kind == "hidden" and not self.workspace.boundary.hides(found.path):
                        return found.path
        return None

    def _covers(self, action: Action) -> bool:
        return action.allowed or modes.current(self.agent) == "yes"

    def _matching(self, rules: Rules, action: Action) -> Rule | None:
        if not rules.all:
            return None
        effects = action.effects
        reads, writes = [*map(real, effects.reads + effects.writes)], [*map(real, effects.writes)]
        found = [rules.tool(action.call.name), *map(rules.host, effects.network)]
        if effects.command:
            found += map(rules.command, spellings.all_forms(effects.command))
            if rules.has("Read") or rules.has("Edit"):
                for step in self.survey(effects.command).steps:
                    named = [path for path in step.named or [] if step.part.kind != "command" or os.path.lexists(path)]
                    reads += named if step.looks is None or any(look.reading.files for look in step.looks) else []
                    writes += (step.named or []) if step.part.kind == "write" or _changes_its_files(step) else []
        found += [rules.path("Read", path) for path in reads] + [rules.path("Edit", path) for path in writes]
        return next(filter(None, found), None)

    def _needs(self, action: Action, allow: Rules) -> Iterator[Need]:
        effects, name = action.effects, action.call.name
        for host in effects.network:
            scope = addresses.scope(host)
            by_name = scope == "public" and allow.tool(name)
            if not (by_name or allow.host(host, exactly=scope != "public")):
                why = f"It connects to {host}" + ("." if scope == "public" else f", a {scope} address.")
                yield Need(why, f"WebFetch(domain:{host})", insists=scope == "link-local")
        if allow.tool(name) or self._covers(action):
            return
        for path in map(real, effects.reads):
            if not self.workspace.boundary.inside(path):
                yield from self._to_read(path, allow)
        for path in map(real, effects.writes):
            yield from self._to_write(path, allow)
        if effects.command:
            yield from self._to_run(action, effects.command, allow)
        elif not effects.read_only and not effects.writes:
            yield Need(rule=name)

    def _to_read(self, path: Path, allow: Rules) -> Iterator[Need]:
        if not (allow.path("Read", path) or (os.path.isdir(path) and allow.path("Read", path / "*"))):
            folder = path if os.path.isdir(path) else path.parent
            too_wide = real("~").is_relative_to(folder) or len(folder.parts) < 3
            pattern = glob.escape(str(path)) if too_wide else f"{glob.escape(str(folder))}/**"
            rule = None if too_wide and path == folder else f"Read(/{pattern})"
            yield Need(f"It reads {path}, outside the workspace.", rule)

    def _to_write(self, path: Path, allow: Rules) -> Iterator[Need]:
        if modes.current(self.agent) == "edits" or allow.path("Edit", path):
            return
        root, folder = self.workspace.root, path.parent
        if not path.is_relative_to(root):
            yield Need(rule=None if self._is_scratch(path) else f"Edit(/{glob.escape(str(folder))}/**)")
        else:
            first, *deeper = path.relative_to(root).parts or (".",)
            yield Need(rule=f"Edit(./{glob.escape(first)}{'/**' * bool(deeper)})")

    def _to_run(self, action: Action, command: str, allow: Rules) -> Iterator[Need]:
        found, exact = self.survey(command), f"Bash({literally(command.strip())})"
        if allow.whole_command(command) and not found.read_only:
            return
        # What only looks read-only, such as keys typed into a terminal, goes to a program that we do not know.
        if not found.clear or (found.read_only and not action.effects.read_only) or not found.steps:
            if not (allow.whole_command(command) or (found.read_only and self._all_allowed(found.steps, allow))):
                yield Need(rule=exact)
            return
        needs = [need for step in found.steps for need in self._for_step(step, allow, exact)]
        changing = [step.part for step in found.steps if step.looks is None]
        # Reading, waiting and redirecting are fine beside a program that is allowed, but are not allowed alone.
        if changing and not any(part.kind == "command" and not _waits(part) for part in changing):
            if not any(step.part.kind == "command" and allow.command(step.part.text) for step in found.steps):
                needs = [need for need in needs if need.why] + [Need(rule=exact)]
        yield from needs

    def _for_step(self, step: Step, allow: Rules, exact: str) -> Iterator[Need]:
        part = step.part
        if step.looks is not None:
            yield from self._to_look(step, allow)
        elif part.kind == "command":
            if not (_waits(part) or allow.command(part.text)):
                yield Need(rule=f"Bash({spellings.pattern_for(part)})")
        elif part.kind == "read" or not step.named or any(why_not_writable(self.workspace, p) for p in step.named):
            yield Need(rule=exact)
        else:
            for path in step.named:
                yield from [] if self._is_scratch(path) else self._to_write(path, allow)

    def _to_look(self, step: Step, allow: Rules) -> Iterator[Need]:
        for found in self._exposures(step):
            name = self.workspace.relative(found.path)
            if found.kind == "outside":
                if not allow.command(step.part.text):
                    yield from self._to_read(found.path, allow)
            elif found.kind == "hidden":
                yield Need(f"It would show {name}, which is hidden from the model.")
                return
            elif not allow.command(step.part.text):
                yield Need(
                    f"It may show what is hidden from the model: see {name}.", f"Bash({literally(step.part.text)})"
                )
                return

    def _exposures(self, step: Step) -> Iterator[exposure.Exposure]:
        hidden: Callable[[Path], bool] | None = None
        if self.workspace.hiding or self.ask.has("Read"):
            hidden = self._is_guarded
        for look in step.looks or []:
            yield from exposure.find(self.workspace, look, hidden)

    def _is_guarded(self, path: Path) -> bool:
        return self.workspace.hidden(path) or bool(self.ask.path("Read", path))

    def _all_allowed(self, steps: list[Step], allow: Rules) -> bool:
        return all(allow.command(step.part.text) for step in steps if step.part.kind == "command")

    def _is_scratch(self, path: Path) -> bool:
        return path.is_relative_to(self.workspace.boundary.temp)


def _waits(part: Part) -> bool:
    return not part.assignments and [word.source for word in part.words[:1]] == ["sleep"]


def _changes_its_files(step: Step) -> bool:
    """Of the usual few commands. What any other program writes cannot be told from its words."""
    words = step.part.words
    changing = ("rm", "mv", "tee", "touch", "truncate", "chmod", "sed", "unlink", "shred")
    return step.looks is None and bool(words) and os.path.basename(words[0].spelled) in changing
