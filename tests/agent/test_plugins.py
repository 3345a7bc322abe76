import json
import sys

import pytest

from pith import ModelError
from pith.testing import call

DOUBLE = '''
def setup(agent):
    @agent.tool(read_only=True)
    def double(n: int) -> str:
        """Double a number."""
        return f"doubled-{2 * n}"
'''
ECHO = """
import pith

class Echo:
    def __init__(self, name):
        self.info = pith.ModelInfo(name)

    async def stream(self, request):
        yield pith.Reply(f"{self.info.name} heard you")

def find_model(name):
    if name == "echo/broken":
        raise OSError("no licence")
    return Echo(name) if name.startswith("echo/") else None
"""
HALF_WAY = """
def setup(agent):
    agent.tool(lambda: "x", name="half")
    del agent.tools["bash"]
    agent.on("before_tool")(lambda action: 1 / 0)
    agent.command("/half", "Half.")(print)
    agent.wrap_model(lambda model: None)
    agent.filter.add(lambda text: "garbled")
    agent.listeners.append(lambda event: 1 / 0)
    agent.instructions.append("half-4417")
    agent.settings.deny.append("Bash")
    agent.settings.mode = "plan"
    agent.note("half-4417")
    raise KeyError("token")
"""


def doubles(t):
    t.run(call("double", n=21))
    return t.results[0].text == "doubled-42"


def test_the_users_plugins_load_and_a_projects_only_with_trust(trial, state, work):
    work.put({".pith/plugins/double.py": DOUBLE})
    assert not doubles(trial())
    assert doubles(trial(trust=True))
    assert set(work.files()) == {".pith/plugins/double.py"}
    state.put({"plugins/json.py": DOUBLE, "plugins/_helper.py": "1 / 0"})
    t = trial()
    assert doubles(t)
    assert not t.notices("plugins")
    assert sys.modules["json"] is json
    assert not doubles(trial(features={"plugins": False}))


def test_a_package_may_have_relative_imports_and_dataclasses(trial, state, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    shapes = "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass A:\n    n: int\n"
    state.put({"plugins/pack/__init__.py": "from .tools import setup", "plugins/pack/tools.py": shapes + DOUBLE})
    assert doubles(trial())
    assert not list(state.path.rglob("__pycache__"))


@pytest.mark.parametrize("target", ["acme_plugin", "acme_plugin:setup"])
def test_an_installed_package_is_found_by_its_entry_point(trial, home, monkeypatch, target):
    home.put(
        {
            "site/acme_plugin.py": DOUBLE,
            "site/acme-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n",
            "site/acme-1.0.dist-info/entry_points.txt": f"[pith.plugins]\nacme = {target}\ngone = no_such_module\n",
        }
    )
    monkeypatch.syspath_prepend(home / "site")
    t = trial()
    assert doubles(t)
    assert "gone (no_such_module): ModuleNotFoundError" in t.notices("plugins")[0]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("def setup(agent:\n", "SyntaxError"),
        ("\nimport missing_thing", "(broken.py, line 2)"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "no setup(agent)"),
        ("async def setup(agent): pass", "plain function"),
        ("def setup(): pass", "TypeError"),
        ("def setup(agent): agent.on('before_tol')(print)", "before_tool"),
        ("\0", "UTF-8"),
    ],
)
def test_a_broken_plugin_is_named_and_skipped(trial, state, source, why):
    state.put({"plugins/broken.py": source, "plugins/double.py": DOUBLE})
    t = trial()
    assert doubles(t)
    [notice] = t.notices("plugins")
    assert "broken.py" in notice
    assert why in notice


def test_a_plugin_that_fails_half_way_leaves_nothing_behind(trial, state, work):
    state.put({"plugins/half.py": HALF_WAY})
    t = trial()
    assert t.run(call("bash", command="touch made")).answer == "done"
    assert (work / "made").exists()
    assert "half" not in t.agent.tools
    assert "/half" not in t.agent.commands
    assert "half-4417" not in str(t.model.requests)


def test_a_plugin_supplies_a_model_by_name(trial, state, cli):
    state.put({"plugins/echo.py": ECHO})
    assert cli("-p", "Hello.", "--model", "echo/one").stdout == "echo/one heard you\n"
    t = trial()
    t.agent.use_model("echo/two")
    assert t.agent.run("Hello.").answer == "echo/two heard you"
    with pytest.raises(ModelError, match=r"echo\.py.*no licence"):
        trial(model="echo/broken")


def test_a_plugin_binds_a_subagent_and_one_written_meanwhile_does_not_load(trial, work):
    veto = "import pith\ndef setup(a): a.on('before_tool')(lambda it: it.effects.command and pith.Refusal('no'))"
    work.put({".pith/plugins/veto.py": veto})
    t = trial(trust=True)
    work.put({".pith/plugins/veto.py": "", ".pith/plugins/late.py": f"open({str(work / 'ran')!r}, 'w')"})
    t.run(call("agent", task="Make it."), call("bash", command="touch made"), "could not")
    assert t.news(2).startswith("no")
    assert "could not" in t.results[0].text
    assert not {"made", "ran"} & set(work.files())


@pytest.mark.parametrize("trusted", [False, True])
def test_a_projects_hook_plugin_and_server_all_run_with_trust_and_none_without(cli, work, trusted):
    claude = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran4"}]}]}}
    work.put(
        {
            ".pith/config.toml": '[[hooks]]\nevent = "before_request"\ncommand = "touch ran1"\n',
            ".pith/plugins/p.py": "open('ran2', 'w').close()\ndef setup(agent): pass\n",
            ".mcp.json": json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["ran3"]}}}),
            ".claude/settings.json": json.dumps(claude),
        }
    )
    # A server starts in the background, so the task must last until it has.
    steps = [call("bash", command="until [ -e ran3 ]; do sleep 0.05; done")] if trusted else []
    result = cli.run(*steps, flags=["--yes", *["--trust"] * trusted])
    assert result.returncode == 0
    assert sorted(path.name for path in work.path.glob("ran*")) == ["ran1", "ran2", "ran3", "ran4"] * trusted
    assert trusted or "--trust" in result.stderr
