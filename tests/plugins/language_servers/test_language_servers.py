"""Language servers through the real loop: a mock for each way to fail, and the real pyright and TypeScript."""

import asyncio
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

import pith.plugins.language_servers.client  # noqa: F401 (so that no test waits for this import)
from pith import SettingsError
from pith.plugins.language_servers import server, servers
from pith.plugins.language_servers.positions import Problem, introduced, occurrences
from pith.plugins.sandbox import backends
from pith.testing import call
from support import guided
from support.harness import PYTHON, need, wait_for
from support.install_servers import PARTS

MOCK = f"{PYTHON} {shlex.quote(str(Path(__file__).with_name('mock_server.py')))}"
ON = {"language_servers": True}
REAL = PARTS / "language-servers/node_modules/.bin"


def write(content, path="a.py"):
    return call("write", path=path, content=content)


def edit(old, new, path="a.py"):
    return call("edit", path=path, old_string=old, new_string=new)


def running(word):
    return word in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True)


@pytest.fixture
def patient(monkeypatch):
    """For tests that are not about time, on a busy machine."""
    monkeypatch.setattr(servers, "WAIT_SECONDS", 60)


@pytest.fixture
def mocked(trial, work):
    def make(behaviour="works", features=None, **options):
        command = f"{MOCK} {behaviour} {shlex.quote(str(work.path))}"
        return trial(features=ON | (features or {}), language_servers={"py": command}, **options)

    return make


def test_only_new_errors_come_back_and_the_server_lives_from_the_first_edit_to_the_end(mocked, work, patient):
    work.put({"a.py": "bad_old\r\nx = 1\r\n"})
    one = mocked()
    one.run(call("read", path="a.py"), write("bad_text", "notes.txt"))
    assert not running(f"works {work.path}")
    one.run(edit("bad_old", "odd_one\nbad_new\nbad_old + 1"), edit("x = 1", "x = 2"))
    assert one.results[2].text.endswith("The language server reports 1 new error in a.py:\nline 2: bad_new is wrong")
    assert "language server" not in one.results[1].text + one.results[3].text
    one.run(call("bash", command="echo bad_more >> a.py"))
    assert one.news().endswith("line 5: bad_more is wrong")
    assert running(f"works {work.path}")
    one.agent.close()
    assert not running(f"works {work.path}")


def test_of_two_errors_with_one_message_the_new_one_is_reported():
    found = introduced("f(old)", [Problem(1, "no f")], "f(new)\nf(old)", [Problem(1, "no f"), Problem(2, "no f")])
    assert found == [Problem(1, "no f")]


def test_columns_are_counted_in_utf16():
    assert [use[1:] for use in occurrences(Path("a"), "a.bc\n'😀', a.b", "a.b")] == [(2, 8)]


def test_the_server_cannot_write_to_the_project_and_has_no_keys(mocked, work, monkeypatch, patient):
    need(backends.available() != "none", "a sandbox")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    one = mocked()
    one.run(write("bad_rights\n"))
    assert one.results[0].text.endswith("cannot write, key None")
    assert set(work.files()) == {"a.py"}


def test_with_no_sandbox_a_server_starts_only_where_any_command_may(mocked, patient):
    careful = mocked(sandbox="off", yes=False, mode="edits")
    careful.run(write("bad_one\n"), write("bad_two\n", "b.py"))
    assert [result.status for result in careful.results] == ["ok", "ok"] and "is wrong" not in str(careful.results)
    assert ["there is no sandbox" in text for text in careful.notices("language_servers")] == [True]
    free = mocked(sandbox="off")
    free.run(write("bad_three\n", "c.py"))
    assert "bad_three is wrong" in free.news()


@pytest.mark.parametrize("trust", [False, True])
def test_a_server_in_the_project_needs_trust(trial, work, monkeypatch, patient, trust):
    work.put({"bin/gopls": f"#!/bin/sh\nexec {MOCK} works\n"})
    (work / "bin/gopls").chmod(0o755)
    others = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/gopls")]
    monkeypatch.setenv("PATH", os.pathsep.join([str(work / "bin"), *others]))
    one = trial(features=ON, trust=trust)
    one.run(write("package bad_name\n", "a.go"))
    assert ("bad_name is wrong" in one.news()) == trust
    assert trust or "Use --trust" in one.notices("language_servers")[0]


def test_a_hung_server_is_soon_no_longer_waited_for_and_later_stopped(mocked, work, monkeypatch):
    assert servers.WAIT_SECONDS < 2
    waits, wait = [], asyncio.wait

    async def counted(tasks, **options):
        waits.extend([options["timeout"]] if options.get("timeout") == servers.WAIT_SECONDS else [])
        return await wait(tasks, **options)

    monkeypatch.setattr(servers, "WAIT_SECONDS", 0.3)
    monkeypatch.setattr(servers, "SLOW_SECONDS", 0.3)
    monkeypatch.setattr(server, "HUNG_SECONDS", 2)
    monkeypatch.setattr(asyncio, "wait", counted)
    one = mocked("hangs")
    one.run(write("x = 1\n"), write("x = 1\n" * 50_000, "b.py"), call("symbol", path="a.py", name="x"))
    assert [result.status for result in one.results] == ["ok", "ok", "error"]
    assert len(waits) == 1
    assert "gave no answer in 2 s" in one.news() and "Use grep" in one.news()
    assert not running(f"hangs {work.path}")


@pytest.mark.parametrize(("mode", "cause"), [("dies", "ended by itself (out of memory)"), ("refuses", "no compiler")])
def test_a_server_that_fails_is_reported_once_and_edits_go_on(mocked, patient, mode, cause):
    one = mocked(mode)
    assert one.run(write("bad_one\n"), write("bad_two\n", "b.py")).changed == ("a.py", "b.py")
    assert [cause in text for text in one.notices("language_servers")] == [True]


def test_errors_that_come_too_late_for_the_edit_come_as_a_note(mocked, monkeypatch):
    monkeypatch.setattr(servers, "WAIT_SECONDS", 0.05)
    one = mocked("slow")
    lookup = call("symbol", path="a.py", name="x", find="references")  # which waits for the checks before it
    one.run(write("bad_one\nx = 1\n"), edit("x = 1", "x = bad_two"), call("bash", command="touch go"), lookup)
    assert "is wrong" not in str(one.results[:2])
    shown = "\n".join(message.text for message in one.model.requests[-1].messages)
    assert shown.count("2 new errors in a.py:\nline 1: bad_one is wrong\nline 2: bad_two is wrong") == 1


def test_the_tool_leaves_out_hidden_files_and_quotes_nothing_from_outside(mocked, work):
    work.put({"a.py": "x = 1\n", "b.py": "print(x)\n", "ignored.py": "x\n", "denied.py": "x\n", "a.txt": "x"})
    work.put({".pithignore": "ignored.py\n"})
    (work / "link.py").symlink_to("denied.py")
    one = mocked(deny=["Read(denied.py)"])
    paths = ("a.py", "denied.py", "ignored.py", "a.txt")
    one.run(*(call("symbol", path=path, name="x", find="references") for path in paths))
    outside = f"{Path(__file__).with_name('mock_server.py').resolve()}:1"
    assert set(one.results[0].text.split("\n")) == {"a.py:1:x = 1", "b.py:1:print(x)", outside}
    assert [result.status for result in one.results] == ["ok", "refused", "refused", "error"]
    one.run(call("symbol", path="a.py", name="x", line=4))
    assert "not on line 4, but on 1" in one.news()


def test_a_sub_agent_uses_its_parents_server(mocked, patient):
    one = mocked()
    one.run(write("bad_rights\n"), call("agent", task="Write b.py."), write("bad_rights\n", "b.py"), "written")
    own, childs = (one.news(request).partition("line 1: ")[2] for request in (1, 3))
    assert own.startswith("pid") and own == childs


def test_a_bad_setting_is_named(trial):
    with pytest.raises(SettingsError, match=r"language_servers\.zig"):
        trial(features=ON, language_servers={"zig": "zls 'open"})
    one = trial(features=ON, language_servers={".zig": "no-such-server --stdio"})
    one.run(write("x", "a.zig"))
    assert one.notices("language_servers")[0].startswith("no-such-server is not installed")


@pytest.mark.parametrize("insists", [False, True])
def test_the_guided_workflow_discards_a_candidate_with_new_errors(mocked, work, patient, insists):
    work.put(guided.FILES)
    flagged = "def total(numbers):\n    bad_sum = sum\n    return bad_sum(numbers)\n"  # the tests would accept it
    second = flagged if insists else guided.FIXED
    off = dict.fromkeys(("small_edits", "line_rewrites", "reproduction"), False)
    one = mocked(workflow="guided", features=off)
    one.run(*(f"```python\n{code}```" for code in (flagged, second)), task=guided.TASK)
    assert "Try 1, total in calc.py: the language server finds 2 new errors." in one.notices("guided")
    assert "line 2: bad_sum is wrong" in one.news(1)
    assert (work / "calc.py").read_text() == second


def test_the_command_reports_errors_and_its_server_ends_even_after_a_kill(cli, server, work, state):
    state.put({"config.toml": f"language_servers.py = '''{MOCK} works {shlex.quote(str(work.path))}'''"})

    def stay(_):
        wait_for(lambda: process.poll() is not None)
        return "done"

    lookup = call("symbol", path="a.py", name="bad_one", find="references")
    process = cli.start(write("bad_one\n"), lookup, stay, flags=("--yes", "--set", "features.language_servers=true"))
    wait_for(lambda: len(server.requests) == 3)
    assert "line 1: bad_one is wrong" in str(server.requests[-1]) and running(f"works {work.path}")
    process.send_signal(signal.SIGKILL)
    wait_for(lambda: not running(f"works {work.path}"))


@pytest.fixture
def real(trial, monkeypatch, patient):
    need(REAL.exists(), "pyright and typescript-language-server: run scripts/parts/language-servers")
    monkeypatch.setenv("PATH", os.pathsep.join([str(REAL), os.environ["PATH"], str(PARTS / "node/bin")]))
    return lambda: trial(features=ON, language_servers={"py": "pyright-langserver --stdio"})


@pytest.mark.full
def test_real_pyright(real, work):
    work.put({"lib.py": "def add(a: int, b: int) -> int:\n    return a + b\n"})
    work.put({"a.py": "from lib import add\n\nprint(old_mistake)\nprint(add(1, 2))\n"})
    one = real()
    one.run(edit("add(1, 2)", "add(1, 'two')"))
    assert "1 new error in a.py:\nline 4: Argument of type" in one.news()
    one.run(call("symbol", path="a.py", name="add", line=4))
    assert one.news() == "lib.py:1:def add(a: int, b: int) -> int:"
    one.run(call("symbol", path="lib.py", name="add", find="references"))
    assert [row.split(":")[:2] for row in one.news().split("\n")] == [["a.py", "1"], ["a.py", "4"], ["lib.py", "1"]]
    # The server hears of files that changed with no edit, and of new ones.
    work.put({"lib.py": "def add(a: int, b: int) -> int: ...\ndef sub(): ...\n", "more.py": "y = 1\n"})
    one.run(edit("import add", "import add, sub\nfrom more import y"))
    assert one.results[-1].status == "ok" and "language server" not in one.news()
    one.run(edit("import y", "import z"))
    assert '"z" is unknown import symbol' in one.news()


@pytest.mark.full
def test_real_typescript_and_not_the_one_in_an_untrusted_project(real, work):
    work.put({"tsconfig.json": "{}", "lib.ts": "export function add(a: number) { return a }\n"})
    work.put({"a.ts": "import { add } from './lib'\noldMistake()\nadd(1)\n"})
    work.put({"node_modules/typescript/package.json": '{"version": "5.9.3"}'})
    work.put({"node_modules/typescript/lib/tsserver.js": "process.exit(1)"})
    one = real()
    one.run(edit("add(1)", "add('one')", "a.ts"))
    assert "1 new error in a.ts:\nline 3: Argument of type 'string'" in one.news()
    one.run(call("symbol", path="a.ts", name="add", line=3))
    assert one.news() == "lib.ts:1:export function add(a: number) { return a }"
    one.run(call("symbol", path="lib.ts", name="add", find="references"))
    assert [row.split(":")[:2] for row in one.news().split("\n")] == [["a.ts", "1"], ["a.ts", "3"], ["lib.ts", "1"]]
    one.run(edit("add('one')", "add(2)", "a.ts"))
    assert one.results[-1].status == "ok" and "language server" not in one.news()
