"""pith's own plug-ins and the user's are declared, ordered and switched off by the same rules."""

import ast
import random
from pathlib import Path

import pytest

import pith
from pith.agent import loader
from pith.agent.plugin import in_order
from pith.testing import call

BUILTIN = loader.builtin()
FOLDERS = Path(pith.__file__).parent / "plugins"
GREETER = """
import pith

class Options(pith.Section):
    word: str = "hello"
    forbid: str | None = None

PLUGIN = pith.Plugin("greeter", "Greets.", settings=Options, needs=["bash"], enforces=["forbid"])

def setup(agent):
    agent.instructions.append(f"Say {agent.settings_of(Options).word}.")
"""


def folder_of(module):
    return module.split(".")[2]


def test_a_plug_in_imports_only_the_plug_ins_that_it_declares():
    folders = {one.name: folder_of(one.source) for one in BUILTIN if one.setup}
    undeclared = set()
    for path in FOLDERS.glob("*/**/*.py"):
        own = path.relative_to(FOLDERS).parts[0]
        mine = [one.plugin for one in BUILTIN if folders.get(one.name) == own]
        allowed = {own, *(folders[name] for plugin in mine for name in (*plugin.needs, *plugin.uses))}
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pith.plugins"):
                found = {folder_of(f"{node.module}.{alias.name}") for alias in node.names}
                undeclared |= {f"{own} imports {other}" for other in found - allowed}
    assert not undeclared


def test_every_plug_in_has_a_line_for_the_manual_and_names_only_others_that_exist():
    names = [one.name for one in BUILTIN]
    assert len(names) == len(set(names))
    for plugin in (one.plugin for one in BUILTIN):
        assert plugin.about and {*plugin.needs, *plugin.uses, *plugin.after, *plugin.before} <= set(names), plugin.name


def test_shuffling_the_plug_ins_changes_neither_the_hooks_nor_the_first_request(trial, monkeypatch):
    def observed():
        t = trial(profile="small")
        t.run()
        return {seam: [hook.owner for hook in hooks] for seam, hooks in t.agent.hooks.at.items()}, t.model.requests[0]

    expected = observed()
    for seed in range(3):
        shuffled = random.Random(seed).sample(BUILTIN, len(BUILTIN))
        monkeypatch.setattr(loader, "builtin", lambda shuffled=shuffled: in_order(shuffled))
        assert observed() == expected


@pytest.mark.parametrize("name", [one.name for one in BUILTIN])
def test_a_task_runs_with_each_feature_off(trial, work, name):
    t = trial(profile="small", features={name: False})
    step = call("bash", command="echo x > made") if name == "files" else call("write", path="made", content="x\n")
    outcome = t.run(step)
    assert (outcome.status, outcome.changed, work.files()) == ("done", ("made",), {"made": b"x\n"})
    assert name not in t.agent.plugins
    assert not [hook for hooks in t.agent.hooks.at.values() for hook in hooks if hook.owner == name]


def test_a_users_plug_in_has_settings_and_a_switch(trial, state):
    state.put({"plugins/anything.py": GREETER})
    assert "Say hello." in trial().agent.instructions
    assert "Say hi." in trial(plugins={"greeter": {"word": "hi"}}).agent.instructions
    off = trial(features={"greeter": False}, plugins={"greeter": {"word": "hi"}})
    assert "greeter" not in off.agent.plugins
    assert "plugins.greeter.word has no effect" in off.notices("plugins")[0]
    with pytest.raises(pith.SettingsError, match=r"plugins\.greeter: there is no setting 'wrd'. The nearest is 'word'"):
        trial(plugins={"greeter": {"wrd": "hi"}})
    with pytest.raises(pith.SettingsError, match="forbid cannot hold"):
        trial(features={"greeter": False}, plugins={"greeter": {"forbid": "rm"}})
    assert "needs bash" in trial(features={"bash": False}).notices("plugins")[0]


def test_a_file_named_as_one_of_piths_plug_ins_does_not_replace_it(trial, state):
    state.put({"plugins/memory.py": "def setup(agent): pass"})
    assert {"memory", "my_memory"} <= set(trial().agent.plugins)


def test_declared_order_beats_the_files_names_and_a_circle_is_named(trial, state):
    source = "import pith\nPLUGIN = pith.Plugin({!r}, {})\ndef setup(agent): pass"
    state.put(
        {"plugins/a.py": source.format("a", "after=['b']"), "plugins/b.py": source.format("b", "before=['plan']")}
    )
    order = trial().agent.plugins
    assert order.index("b") < order.index("plan") < order.index("a")
    state.put({"plugins/b.py": source.format("b", "after=['a']")})
    with pytest.raises(pith.SettingsError, match="a after b after a"):
        trial()


def test_a_name_goes_to_the_program_then_a_users_plug_in_then_pith(trial, state):
    early = "import pith\nPLUGIN = pith.Plugin('early', stage='start')\n"
    early += "def setup(agent):\n    agent.command('/cost')(str)\n    agent.tool(lambda: '', name='read')"
    state.put({"plugins/early.py": early})
    agent = trial().agent
    assert agent.commands["/cost"].owner == agent.tools["read"].owner == "early"
    agent.command("/cost", "a fallback", fallback=True)(str)
    assert agent.commands["/cost"].owner == "early"
    agent.command("/cost", "the program's")(str)
    assert agent.commands["/cost"].help == "the program's"


def test_hooks_run_first_and_last_as_asked(trial):
    t, seen = trial(), []
    for order in ("last", "normal", "first"):
        t.agent.on("turn_start", order=order)(lambda _, order=order: seen.append(order))
    t.run()
    assert seen == ["first", "normal", "last"]
