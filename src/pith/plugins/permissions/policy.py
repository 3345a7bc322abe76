"""Judges a call by its effects, the mode and the rules. It asks nobody: approval.py does that."""

import glob
import os
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from pith import Action, CodingAgent
from pith.host import addresses
from pith.host.folders import real
from pith.host.git import repository
from pith.host.shell.session import Limit
from pith.host.shell.syntax import Part
from pith.plugins.permissions import auto, command_patterns, modes, planted
from pith.plugins.permissions.read_only import Step, analyze, exposure
from pith.plugins.permissions.rules import Remembered, Rule, Rules, RuleSettings, exact_pattern

_RUNS_A_PROGRAM = re.compile(
    r"git .*(--(exe|rece|upl)|::|[$`])"  # such as --receive-pack, even shortened
    r"|gh ((alias|auth|browse|codespace|cs|config|ext|extensions?)\b|.*( -- |[$`]))",
    re.S,
)


class Requirement(NamedTuple):
    """One thing about a call that needs approval."""

    reason: str = ""  # for the user, unless it is obvious
    rule: str | None = None  # what "always" would remember; None if nothing can spare the question
    mandatory: bool = False  # even when everything else may run unasked


class Verdict(NamedTuple):
    needs: list[Requirement]  # empty, if the call may run unasked
    limit: Limit = None  # on the commands that it starts


def stated_reason(unsandboxed: object) -> str:
    """The model's reason for leaving the sandbox. Small models fill in every argument, with words that mean no."""
    reason = " ".join(unsandboxed.split()) if isinstance(unsandboxed, str) else ""
    return "" if reason.lower() in ("false", "no", "none", "null", "n/a", "0") else reason


class Policy:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.workspace = agent, agent.workspace
        own, inherited = agent.settings_of(RuleSettings), agent.top.settings_of(RuleSettings)
        self.deny = Rules({*own.deny, *inherited.deny}, "deny", self.workspace)
        self.ask = Rules({*own.ask, *inherited.ask}, "ask", self.workspace)
        self._allow = Rules(inherited.allow, "allow", self.workspace)
        self.remembered = Remembered(self.workspace.folders, agent.top.workspace.origin)
        self.approved: dict[str, Action] = {}  # the calls that were let through and have not finished
        self.limits: dict[str, Limit] = {}  # of those calls
        self.proposed = ""  # the id of the model's latest call, as against one that a plug-in asks about
        self.terminal_is_online = False  # then what is typed into one has the network, whatever the mode
        # Made once for a call, when its effects are declared: looking at git's settings takes some milliseconds.
        self.analyze = lru_cache(maxsize=1)(partial(analyze, self.workspace))

    def is_read_only(self, command: str) -> bool:
        """A running call keeps the verdict that let it through, whatever has changed since."""
        call = self.agent.running_call
        if call and (action := self.approved.get(call.id)) and action.effects.command == command:
            return action.effects.read_only
        self.analyze.cache_clear()
        return self.analyze(command).read_only

    def limit(self) -> Limit:
        """On a command that starts now, also one that no call names, such as a linter."""
        call = self.agent.running_call
        if call and call.id in self.limits:
            return self.limits[call.id]
        return "offline" if modes.current(self.agent) == "auto" else None

    def reason_to_leave(self, action: Action) -> str:
        """Why the model wants this call to run outside the sandbox, if it does."""
        can_leave = action.tool.owner == "bash" and self.workspace.shell.sandbox
        return stated_reason(action.call.arguments.get("unsandboxed")) if can_leave else ""

    def has_rule_to_leave(self) -> bool:
        return self._with_remembered().has("Unsandboxed")

    def fits_a_plan(self, action: Action) -> bool:
        """Besides reading, the model's own commands may run where a sandbox can keep them from writing."""
        agent = self.agent
        own_command = action.tool.owner == "bash" and action.call.id == self.proposed and not agent.parent
        confined = bool(self.workspace.shell.sandbox) and not self.reason_to_leave(action)
        return action.effects.read_only or (own_command and confined)

    def why_denied(self, action: Action) -> str | None:
        """Why a call may not run, whatever anyone says."""
        if rule := self._matching(self.deny, action):
            return f"Not run: the user's rule {rule.text} forbids it. Do not try it another way."
        return None

    def judge(self, action: Action) -> Verdict:
        effects, mode = action.effects, modes.current(self.agent)
        limit: Limit = "except_temp" if mode == "plan" and not effects.read_only else None
        if rule := self._matching(self.ask, action):
            return Verdict([Requirement(f"The rule {rule.text} asks for this.", mandatory=True)], limit)
        if effects.read_only and not (effects.reads or effects.command or effects.network):
            return Verdict([])
        needs = list(self._needs(action, self._allow))
        if needs and (allow := self._with_remembered()) is not self._allow:
            needs = list(self._needs(action, allow))
        if self.preapproved(action):
            return Verdict([need for need in needs if need.mandatory], "offline" if mode == "auto" else limit)
        if needs and mode == "auto" and effects.command and not any(need.mandatory for need in needs):
            if not (reason := self.why_not_auto(action)):
                return Verdict([], "offline")
            needs[0] = needs[0]._replace(reason=reason)
        return Verdict(needs, limit)

    def why_not_auto(self, action: Action) -> str:
        """Why mode auto asks about this command. What the user or a rule allows has the network, as in any mode."""
        command, owner = action.effects.command or "", action.tool.owner
        if why := auto.why_unavailable(self.agent):
            return f"Mode auto asks about commands, since {why}."
        if owner not in ("bash", "terminal") or not self.agent.top.busy:  # between turns there is no checkpoint
            return "Undo may not cover it."
        if self.terminal_is_online if owner == "terminal" else action.call.arguments.get("network"):
            if self.agent.settings.network and not action.effects.read_only:
                return "It uses the network."
        if path := self.searches_hidden_file(action):
            return f"It would show {self.workspace.relative(path)}, which is hidden from the model."
        return auto.why_irreversible(self.workspace, command, self.analyze(command))

    def searches_hidden_file(self, action: Action) -> Path | None:
        """For the mode that asks nothing, and so cannot leave this to the user."""
        if action.effects.command and self.workspace.hiding:
            for step in self.analyze(action.effects.command).steps:
                for found in self._exposures(step):
                    if found.kind == "hidden" and not self.workspace.boundary.hides(found.path):
                        return found.path
        return None

    def preapproved(self, action: Action) -> bool:
        mode = modes.current(self.agent)
        if mode == "plan" and not action.effects.read_only:
            return action.allowed or self.agent.settings_of(RuleSettings).plan_commands == "yes"
        return action.allowed or mode == "yes"

    def _with_remembered(self) -> Rules:
        if not (remembered := self.remembered.read()):
            return self._allow
        return Rules([rule.text for rule in self._allow.all] + remembered, str(self.remembered.path), self.workspace)

    def _matching(self, rules: Rules, action: Action) -> Rule | None:
        if not rules.all:
            return None
        effects = action.effects
        reads, writes = [*map(real, effects.reads + effects.writes)], [*map(real, effects.writes)]
        found = [rules.tool(action.call.name), *map(rules.host, effects.network)]
        if effects.command:
            kinds = ("Bash", "Unsandboxed") if self.reason_to_leave(action) else ("Bash",)
            found += (
                rules.command(form, kind) for form in command_patterns.all_forms(effects.command) for kind in kinds
            )
            if rules.has("Read") or rules.has("Edit"):
                for step in self.analyze(effects.command).steps:
                    named = [path for path in step.named or [] if step.part.kind != "command" or os.path.lexists(path)]
                    reads += named if step.reads is None or any(read.files for read in step.reads) else []
                    writes += (step.named or []) if step.part.kind == "write" or _changes_its_files(step) else []
        found += [rules.path("Read", path) for path in reads] + [rules.path("Edit", path) for path in writes]
        return next(filter(None, found), None)

    def _needs(self, action: Action, allow: Rules) -> Iterator[Requirement]:
        effects, name = action.effects, action.call.name
        if effects.command and self.reason_to_leave(action):
            yield from self._to_leave(effects.command, allow)
            return
        for host in effects.network:
            scope = addresses.scope(host)
            by_name = scope == "public" and allow.tool(name)
            if not (by_name or allow.host(host, exactly=scope != "public")):
                why = f"It connects to {host}" + ("." if scope == "public" else f", a {scope} address.")
                yield Requirement(why, f"WebFetch(domain:{host})", mandatory=scope == "link-local")
        if allow.tool(name) or self.preapproved(action):
            return
        for path in map(real, effects.reads):
            if not self.workspace.boundary.inside(path) and modes.current(self.agent) != "auto":
                yield from self._to_read(path, allow)
        for path in map(real, effects.writes):
            yield from self._to_write(path, allow)
        if effects.command:
            yield from self._to_run(action, effects.command, allow)
        elif not effects.read_only and not effects.writes:
            yield Requirement(rule=name)

    def _to_leave(self, command: str, allow: Rules) -> Iterator[Requirement]:
        """Rules must cover every part, and hold only in this repository: another's hooks may be the model's work."""
        found, workspace = self.analyze(command), self.workspace
        places = [workspace.shell.cwd, *(read.cwd for step in found.steps for read in step.reads or [])]
        places += [path for step in found.steps if _moves(step.part) for path in step.named or []]
        if any(repository.top_of(place) != repository.top_of(workspace.root) for place in places):
            yield Requirement("It runs in another repository.", mandatory=True)
            return
        if not any(rule.kind == "Unsandboxed" and rule.pattern in (None, "*") for rule in allow.all):
            if reason := planted.why_unsafe(workspace, command, found):
                yield Requirement(reason, mandatory=True)
                return
        if allow.whole_command(command, "Unsandboxed"):
            return
        # Beside a program that is allowed, a filter such as `| tail` is fine.
        parts = [step.part for step in found.steps if step.reads is None or any(True for _ in self._exposures(step))]
        plain = all(part.kind == "command" and not (part.assignments or _moves(part)) for part in parts)
        names_a_program = any(map(_RUNS_A_PROGRAM.match, command_patterns.all_forms(command)))
        if not (found.clear and parts and plain) or names_a_program:
            yield Requirement(rule=f"Unsandboxed({exact_pattern(command.strip())})", mandatory=True)
            return
        for part in parts:
            if not allow.command(part.text, "Unsandboxed"):
                yield Requirement(rule=f"Unsandboxed({command_patterns.unsandboxed_pattern_for(part)})", mandatory=True)

    def _to_read(self, path: Path, allow: Rules) -> Iterator[Requirement]:
        if not (allow.path("Read", path) or (os.path.isdir(path) and allow.path("Read", path / "*"))):
            folder = path if os.path.isdir(path) else path.parent
            too_wide = real("~").is_relative_to(folder) or len(folder.parts) < 3
            pattern = glob.escape(str(path)) if too_wide else f"{glob.escape(str(folder))}/**"
            rule = None if too_wide and path == folder else f"Read(/{pattern})"
            yield Requirement(f"It reads {path}, outside the workspace.", rule)

    def _to_write(self, path: Path, allow: Rules) -> Iterator[Requirement]:
        if modes.current(self.agent) in ("edits", "auto") or allow.path("Edit", path):
            return
        root, folder = self.workspace.root, path.parent
        if not path.is_relative_to(root):
            yield Requirement(rule=None if self._is_scratch(path) else f"Edit(/{glob.escape(str(folder))}/**)")
        else:
            first, *deeper = map(glob.escape, path.relative_to(root).parts or (".",))
            yield Requirement(rule=f"Edit(./{first}/**)" if deeper else f"Edit(./{first})")

    def _to_run(self, action: Action, command: str, allow: Rules) -> Iterator[Requirement]:
        found, exact = self.analyze(command), f"Bash({exact_pattern(command.strip())})"
        if allow.whole_command(command) and not found.read_only:
            return
        # What only looks read-only, such as keys typed into a terminal, goes to a program that we do not know.
        if not found.clear or (found.read_only and not action.effects.read_only) or not found.steps:
            each_allowed = all(allow.command(step.part.text) for step in found.steps if step.part.kind == "command")
            if not (allow.whole_command(command) or (found.read_only and each_allowed)):
                yield Requirement(rule=exact)
            return
        needs = [need for step in found.steps for need in self._for_step(step, allow, exact)]
        changing = [step.part for step in found.steps if step.reads is None]
        # Reading, waiting and redirecting are fine beside a program that is allowed, but are not allowed alone.
        if changing and not any(part.kind == "command" and not _is_sleep(part) for part in changing):
            if not any(step.part.kind == "command" and allow.command(step.part.text) for step in found.steps):
                needs = [need for need in needs if need.reason] + [Requirement(rule=exact)]
        yield from needs

    def _for_step(self, step: Step, allow: Rules, exact: str) -> Iterator[Requirement]:
        part = step.part
        if step.reads is not None:
            yield from self._to_show(step, allow)
        elif part.kind == "command":
            if not (_is_sleep(part) or allow.command(part.text)):
                yield Requirement(rule=f"Bash({command_patterns.pattern_for(part)})")
        elif part.kind == "read" or not step.named or any(map(self.workspace.boundary.why_not_writable, step.named)):
            yield Requirement(rule=exact)
        else:
            for path in step.named:
                yield from [] if self._is_scratch(path) else self._to_write(path, allow)

    def _to_show(self, step: Step, allow: Rules) -> Iterator[Requirement]:
        for found in self._exposures(step):
            name = self.workspace.relative(found.path)
            if found.kind == "outside":
                if not allow.command(step.part.text):
                    yield from self._to_read(found.path, allow)
            elif found.kind == "hidden":
                yield Requirement(f"It would show {name}, which is hidden from the model.")
                return
            elif not allow.command(step.part.text):
                rule = f"Bash({exact_pattern(step.part.text)})"
                yield Requirement(f"It may show what is hidden from the model: see {name}.", rule)
                return

    def _exposures(self, step: Step) -> Iterator[exposure.Exposure]:
        hidden = self._is_guarded if self.workspace.hiding or self.ask.has("Read") else None
        for read in step.reads or []:
            yield from exposure.find(self.workspace, read, hidden)

    def _is_guarded(self, path: Path) -> bool:
        return self.workspace.hidden(path) or bool(self.ask.path("Read", path))

    def _is_scratch(self, path: Path) -> bool:
        return path.is_relative_to(self.workspace.boundary.temp)


def _moves(part: Part) -> bool:
    return part.text.partition(" ")[0] in ("cd", "pushd", "popd")


def _is_sleep(part: Part) -> bool:
    return not part.assignments and [word.source for word in part.words[:1]] == ["sleep"]


def _changes_its_files(step: Step) -> bool:
    """Of the usual few commands. What any other program writes cannot be told from its words."""
    words = step.part.words
    changing = ("rm", "mv", "tee", "touch", "truncate", "chmod", "sed", "unlink", "shred")
    return step.reads is None and bool(words) and os.path.basename(words[0].unquoted) in changing
