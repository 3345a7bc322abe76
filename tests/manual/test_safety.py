from manual.pages import runs

from pith.testing import call

# Tools that only declare what they do, so that a rule about a remote host is tried without a connection.
DECLARING = """
import pith

def setup(agent):
    @agent.tool(effects=lambda host: pith.Effects(read_only=True, network=(host,)))
    def visit(host: str) -> str:
        "Stands for web_fetch."
        return "visited"

    @agent.tool(read_only=True)
    def mcp__db__drop_table() -> str:
        "Stands for a server's tool."
        return "dropped"
"""


def bash(command):
    return call("bash", command=command)


def write(path):
    return call("write", path=path, content="new")


@runs(config="Edit(migrations")
def test_rules_allow_ask_and_deny(reader, state, work, config):
    reader.configure(config)
    reader.stand_in("npm", "echo tested")
    state.put({"plugins/declaring.py": DECLARING})
    work.put({".env": "A=1"})
    allowed = [bash("npm test"), write("src/a.py"), call("visit", host="docs.python.org")]
    others = [bash("npm test && rm -r src"), write("b.py"), call("visit", host="example.invalid")]
    assert reader.turn(*allowed, *others, yes=False, status="refused").statuses == ["ok"] * 3 + ["denied"] * 3
    forbidden = [call("read", path=".env"), write("migrations/1.sql"), call("mcp__db__drop_table")]
    assert reader.turn(bash("git push"), *forbidden, status="refused").statuses == ["denied"] + ["refused"] * 3
    assert work.files().keys() == {".env", "src/a.py"}


@runs(ignore="!public.pem")
def test_pithignore(reader, work, ignore):
    names = ["customers/list.csv", "key.pem", "public.pem"]
    work.put({".pithignore": ignore} | dict.fromkeys(names, "words"))
    done = reader.turn(*(call("read", path=name) for name in names), bash("cat key.pem"), call("grep", pattern="words"))
    assert done.statuses == ["refused", "refused", "ok", "refused", "ok"]
    assert [name for name in names if name in done.texts[-1]] == ["public.pem"]
