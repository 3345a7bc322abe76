import os
import re
from pathlib import Path

from pith import Action, Call, CodingAgent, Plugin, Request, Result, UserMessage, Value
from pith.events import Notice, State
from pith.host import tokens
from pith.plugins.instructions.files import Reader, RulesFile

PLUGIN = Plugin("instructions", "Gives the model AGENTS.md or CLAUDE.md.", stage="context")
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
    folder: str = ""  # whose file it is, or imported it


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
        exists = (agent.workspace.root / "AGENTS.md").exists()
        name = agent.workspace.show(agent.workspace.root / "AGENTS.md")
        aim = f"Read {name} and improve it, keeping what is true." if exists else f"Write {name} for this project."
        return UserMessage(f"{INIT.format(aim=aim)} {words}".strip())


class Instructions:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._given: dict[str, Given] = {}
        self._looked_in: set[Path] = set()
        self._queued: list[Path] = []  # folders whose file the model may not have yet
        self._touches: dict[str, tuple[Path, ...]] = {}  # by call
        self._reader = Reader(agent)

    def start(self) -> None:
        agent = self.agent
        self.load_given()
        folders = [*self._reader.own_folders, *_folders_between(self._reader.top, agent.workspace.root)]
        if agent.context.prefix:  # the prompt stays as it was, so a file that has changed since comes as a note
            self._queued = folders
        else:
            found = self._load(folders)
            for rules, text in zip(found, self._format(found, warn=True), strict=True):
                agent.instructions.append(text)
                self._record(rules, late=False)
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
        queued, self._queued = self._queued, []
        digests = {path: given.digest for path, given in self._given.items()}
        new = [rules for rules in self._load(queued) if digests.get(str(rules.path)) != rules.digest]
        for rules, text in zip(new, self._format(new, late=True, warn=True), strict=True):
            changed = "This file has changed, and replaces what you read before.\n"
            self.agent.note(changed + text if str(rules.path) in digests else text)
            self._record(rules, late=True)
            self.agent.emit(Notice("instructions", f"Read {self.agent.workspace.relative(rules.path)}."))

    def preserved(self) -> str:
        """The newest first and the names before all, since the end may be cut."""
        late = {path: given.folder for path, given in reversed(self._given.items()) if given.late}
        folders = [Path(folder or os.path.dirname(path)) for path, folder in late.items()]
        found = [rules for rules in self._load(folders) if str(rules.path) in late]
        texts = self._format(found, late=True)
        if len(found) > 1:
            names = ", ".join(self.agent.workspace.relative(rules.path) for rules in found)
            texts.insert(0, f"These apply in their folders: {names}")
        return "\n\n".join(texts)

    def load_given(self) -> None:
        self._given = {given.path: given for given in self.agent.records(GIVEN, Given)}
        self._looked_in = set()

    def _record(self, rules: RulesFile, *, late: bool) -> None:
        given = Given(str(rules.path), rules.digest, late, str(rules.folder))
        self._given[given.path] = self.agent.record(GIVEN, given).read(Given)

    def _load(self, folders: list[Path]) -> list[RulesFile]:
        found: dict[Path, RulesFile] = {}
        for folder in dict.fromkeys(folders):
            for rules in self._reader.load(folder):
                found.setdefault(rules.path, rules)
        return list(found.values())

    def _format(self, found: list[RulesFile], *, late: bool = False, warn: bool = False) -> list[str]:
        """Each under its heading. They share the room, and one that comes late takes at most half."""
        room, texts = min(self.agent.model.info.window // 5, MOST_TOKENS), []
        cap = min(tokens.fair_share([tokens.of_text(rules.text) for rules in found], room), room // 2 if late else room)
        for rules in found:
            name = self.agent.workspace.relative(rules.path)
            text = tokens.clip(rules.text, cap, f"\n[Cut to fit the window. Read {name} for the rest.]")
            if warn and text != rules.text:
                words = f"{name} is too long for this window; the model is shown its first {len(text):,} characters."
                self.agent.emit(Notice("instructions", words, "warning"))
            texts.append(f"# {self._heading(rules, name)}\n{text}")
        return texts

    def _heading(self, rules: RulesFile, name: str) -> str:
        if rules.folder in self._reader.own_folders:
            return "The user's own instructions" + ("" if rules.path.parent == rules.folder else f", from {name}")
        if self.agent.workspace.root not in rules.folder.parents:
            return f"Instructions from {name}"
        place = "that folder" if rules.path.parent == rules.folder else self.agent.workspace.relative(rules.folder)
        return f"Instructions from {name}, for work in {place}"


def _folders_between(top: Path, bottom: Path) -> list[Path]:
    return [path for path in (*reversed(bottom.parents), bottom) if path.is_relative_to(top)]
