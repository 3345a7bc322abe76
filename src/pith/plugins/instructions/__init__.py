import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from pith import Action, Call, CodingAgent, Plugin, Request, Result, UserMessage, Value
from pith.events import Notice, State
from pith.host import tokens
from pith.host.files.text import NotText, read_text
from pith.host.git import repository

PLUGIN = Plugin("instructions", "Gives the model AGENTS.md or CLAUDE.md.", stage="context")
NAMES = ("AGENTS.md", "CLAUDE.md")
GIVEN = "instructions.given"
MOST_TOKENS = 10_000
MOST_WORDS = 40  # of a command, tried as paths
INIT = """\
{aim} It is read at the start of every session, so keep it under 60 lines, and put in only what a capable \
newcomer could not guess: what the project is, the commands to set up, test (a single test too) and lint, where \
things are, and conventions or traps. Look at the README, the build and CI files, some code, and any CLAUDE.md or \
other agents' rules first. Name only commands and paths that you have seen. Change no other file."""


class Given(Value):
    path: str
    digest: str
    late: bool = False  # in a note, which compaction would drop, and not in the system prompt


class RulesFile(NamedTuple):
    path: Path
    text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def setup(agent: CodingAgent) -> None:
    instructions = Instructions(agent)
    agent.on("session_start")(instructions.start)
    agent.on("branch")(instructions.load_given)
    agent.on("before_tool")(instructions.note_paths)
    agent.on("after_tool")(instructions.queue_folders)
    agent.on("before_request", order="last")(instructions.send_queued)  # after the hooks that read files for the model
    agent.on("before_compact")(instructions.preserved)

    @agent.command("/init")
    def init(words: str) -> UserMessage:
        """Have the model draft this project's AGENTS.md, or improve the one that it has."""
        exists = (agent.workspace.root / NAMES[0]).exists()
        name = agent.workspace.show(agent.workspace.root / NAMES[0])
        aim = f"Read {name} and improve it, keeping what is true." if exists else f"Write {name} for this project."
        return UserMessage(f"{INIT.format(aim=aim)} {words}".strip())


class Instructions:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._given: dict[str, Given] = {}
        self._looked_in: set[Path] = set()
        self._queued: list[Path] = []  # folders whose file the model may not have yet
        self._touches: dict[str, tuple[Path, ...]] = {}  # by call
        self._top = agent.workspace.root

    def start(self) -> None:
        agent, root = self.agent, self.agent.workspace.root
        self._top = repository.project_of(root)
        self.load_given()
        folders = [agent.workspace.folders.config, *_folders_between(self._top, root)]
        if agent.context.prefix:  # the prompt stays as it was, so a file that has changed since comes as a note
            self._queued, found = folders, []
        else:
            found = [rules for folder in dict.fromkeys(folders) if (rules := self._load(folder))]
        cap = tokens.fair_share([tokens.of_text(rules.text) for rules in found], self._room())
        for rules in found:
            agent.instructions.append(self._format(rules, cap, warn=True))
            self._record(Given(str(rules.path), rules.digest))
        if not agent.parent:
            agent.emit(State("instructions", [agent.workspace.relative(Path(path)) for path in self._given]))

    def note_paths(self, action: Action) -> None:
        effects = action.effects
        words = re.findall(r"[\w./@+-]+", (effects.command or "")[:2000])[:MOST_WORDS]
        paths = [self.agent.workspace.shell.cwd / word for word in words if "/" in word.strip("/")]
        named = (Path(os.path.realpath(path)) for path in paths if os.path.exists(path))
        self._touches[action.call.id] = (*effects.reads, *effects.writes, *named)

    def queue_folders(self, result: Result, call: Call) -> None:
        root, touched = self.agent.workspace.root, self._touches.pop(call.id, ())
        if result.status not in ("ok", "error"):
            return
        for path in (*touched, self.agent.workspace.shell.cwd):
            deepest = path if os.path.isdir(path) else path.parent
            if deepest != root and deepest not in self._looked_in and deepest.is_relative_to(root):
                new = [folder for folder in _folders_between(root, deepest)[1:] if folder not in self._looked_in]
                self._queued += new
                self._looked_in.update(new)

    def send_queued(self, request: Request) -> None:
        if not self._queued or not self.agent.turn.running:  # a note would not be sent, and might be lost
            return
        queued, self._queued = dict.fromkeys(self._queued), []
        for rules in filter(None, map(self._load, queued)):
            known = self._given.get(str(rules.path))
            if not known or known.digest != rules.digest:
                changed = "This file has changed, and replaces what you read before.\n" if known else ""
                self.agent.note(changed + self._format(rules, self._room() // 2, warn=True))
                self._record(Given(str(rules.path), rules.digest, late=True))
                self.agent.emit(Notice("instructions", f"Read {self.agent.workspace.relative(rules.path)}."))

    def preserved(self) -> str:
        """The newest first and the names before all, since the end may be cut."""
        folders = [Path(given.path).parent for given in reversed(self._given.values()) if given.late]
        found = list(filter(None, map(self._load, folders)))
        texts = [self._format(rules, self._room() // 2) for rules in found]
        if len(found) > 1:
            names = ", ".join(self.agent.workspace.relative(rules.path) for rules in found)
            texts.insert(0, f"These apply in their folders: {names}")
        return "\n\n".join(texts)

    def load_given(self) -> None:
        self._given = {given.path: given for given in self.agent.records(GIVEN, Given)}
        self._looked_in = set()

    def _record(self, given: Given) -> None:
        self._given[given.path] = self.agent.record(GIVEN, given).read(Given)

    def _room(self) -> int:
        return min(self.agent.model.info.window // 5, MOST_TOKENS)

    def _load(self, folder: Path) -> RulesFile | None:
        workspace = self.agent.workspace
        for path in (folder / name for name in NAMES):
            if not os.path.isfile(path):
                continue
            real = path.resolve()
            try:
                if folder != workspace.folders.config:
                    if workspace.hidden(path) or workspace.hidden(real):
                        continue
                    if not real.is_relative_to(self._top) or ".git" in real.relative_to(self._top).parts:
                        raise NotText("is a link that leads out of the project")
                if text := self.agent.filter(read_text(real)).strip():
                    return RulesFile(path, text)
            except (OSError, NotText) as error:
                why = f"cannot be read: {error.strerror}" if isinstance(error, OSError) else error
                self.agent.emit(Notice("instructions", f"Skipped {workspace.relative(path)}: it {why}.", "warning"))
        return None

    def _format(self, rules: RulesFile, most: int, *, warn: bool = False) -> str:
        workspace, name = self.agent.workspace, self.agent.workspace.relative(rules.path)
        text = tokens.clip(rules.text, most, f"\n[Cut to fit the window. Read {name} for the rest.]")
        if warn and text != rules.text:
            words = f"{name} is too long for this window; the model is shown its first {len(text):,} characters."
            self.agent.emit(Notice("instructions", words, "warning"))
        if rules.path.parent == workspace.folders.config:
            return f"# The user's own instructions\n{text}"
        below = rules.path.parent != workspace.root and rules.path.is_relative_to(workspace.root)
        return f"# Instructions from {name}{', for work in that folder' if below else ''}\n{text}"


def _folders_between(top: Path, bottom: Path) -> list[Path]:
    return [path for path in (*reversed(bottom.parents), bottom) if path.is_relative_to(top)]
