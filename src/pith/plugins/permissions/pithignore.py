import os
from functools import partial
from pathlib import Path

from pith import Action, CodingAgent, Plugin, Refusal
from pith.host.files.patterns import Patterns
from pith.host.files.text import NotText, read_text
from pith.host.shell.named_paths import named_paths

NAME = ".pithignore"
PLUGIN = Plugin("pithignore", "Hides the files that `.pithignore` names.", stage="guards", after=["boundary"])


def setup(agent: CodingAgent) -> None:
    rules = IgnoreRules(agent)
    rules.refresh()
    agent.on("session_start")(rules.refresh)
    agent.on("turn_start")(lambda _: rules.refresh())

    @agent.on("before_tool")
    def refuse_hidden_files(action: Action) -> Refusal | None:
        rules.refresh()
        effects, workspace = action.effects, agent.workspace
        if not rules.exist or not (effects.reads or effects.writes or effects.command):
            return None
        if rules.error:
            return Refusal(f"Not run: {rules.error}, so any file may be a hidden one. Ask the user to fix it.")
        if workspace.resolve(workspace.root / NAME) in effects.writes:
            return Refusal(f"Not run: only the user may change {NAME}.")
        for path in (*effects.reads, *effects.writes, *named_paths(effects.command or "", workspace.shell.cwd)):
            if rules.hides(path):
                name = workspace.relative(path)
                return Refusal(f"Not run: the user hides {name} from you with {NAME}. Do without it.")
        return None


class IgnoreRules:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._texts: list[str] = []
        self._patterns: list[Patterns] = []
        # In a worktree, the rules of the folder that pith began in hold too: .pithignore may not be committed.
        inherited = agent.parent.state(IgnoreRules, partial(IgnoreRules, agent.parent)).roots if agent.parent else []
        self.roots: list[str] = list(dict.fromkeys([os.path.join(agent.workspace.root, ""), *inherited]))
        self.error = ""

    @property
    def exist(self) -> bool:
        return bool(self._patterns or self.error)

    def refresh(self) -> None:
        texts, self.error = [], ""
        for root in self.roots:
            try:
                texts.append(read_text(Path(root, NAME)))
            except FileNotFoundError:
                continue
            except OSError as error:
                self.error = f"{NAME} cannot be read ({error.strerror})"
            except NotText as error:
                self.error = f"{NAME} {error}"
        if texts != self._texts:
            self._texts, self._patterns = texts, [Patterns(text.split("\n")) for text in texts]
        hiding = self._agent.workspace.hiding
        if self.exist and self.hides not in hiding:  # only then, since a rule slows every listing
            hiding.append(self.hides)

    def hides(self, path: Path) -> bool:
        whole = str(path)
        for name in (whole[len(root) :] for root in self.roots if whole.startswith(root)):
            for patterns in self._patterns:
                if patterns.verdict(name) or (patterns.verdict(f"{name}/") and os.path.isdir(whole)):
                    return True
        return bool(self.error)
