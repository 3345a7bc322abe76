import os
import shutil
import socket
import subprocess
import sys
import tarfile
import zipfile

import pytest

from pith import events
from pith.host.folders import Folders
from pith.host.settings import SettingsError
from pith.plugins.permissions.policy import Policy
from pith.plugins.sandbox import backends as sandbox
from pith.testing import call
from support.harness import PYTHON, Folder, need, wait_for

GIT = "git -c user.name=t -c user.email=t@example.invalid"


def test_commands_write_only_where_they_may(trial, bash, back_end, work, elsewhere, home, state):
    extra = Folder(elsewhere / "extra")
    home.put({".bashrc": "mine\n", ".npm/x": ""})
    (work / "door").symlink_to(home.path)
    t = trial(sandbox=back_end, add_dirs=[str(extra.path)])
    assert bash(t, f"touch a {extra / 'a'} ~/.npm/a $TMPDIR/a && mv a $TMPDIR/b && mktemp").status == "ok"
    attempts = [f"touch {elsewhere / 'a'}", "touch door/a", "echo >> ~/.bashrc", "rm ~/.bashrc", "mv ~/.bashrc ."]
    for command in [*attempts, f"mkdir {state / 'plugins'}"]:
        result = bash(t, command)
        assert result.status == "error" and "This ran in a sandbox" in result.text, command
    bash(t, "ln ~/.bashrc hard && echo more >> hard")
    assert (home / ".bashrc").read_text() == "mine\n" and list(elsewhere.files()) == ["extra/a"]
    assert events.State("sandbox", back_end) in t.events


def test_credentials_and_state_are_closed_to_commands_and_tools(trial, bash, back_end, work, home, state, elsewhere):
    closed = [
        home / ".ssh/id",
        home / ".aws/credentials",
        home / ".netrc",
        state / "worktrees/other/a",
        elsewhere / "answers",
    ]
    worktrees = Folders.find().of_project("worktrees", work.path)
    shared = [state / "spill/a.txt", state / "skills/s/SKILL.md", worktrees / "w/a", home / ".gitconfig2"]
    home.put(dict.fromkeys(closed, "needle-closed\n") | dict.fromkeys(shared, "needle-open\n"))
    (work / "door").symlink_to(home / ".ssh")
    t = trial(sandbox=back_end, hidden_dirs=[str(elsewhere.path)])
    for path in [*closed, work / "door/id"]:
        t.run(call("read", path=str(path)), call("bash", command=f"cat {path}"), call("bash", command=f"cp {path} ."))
        assert [result.status for result in t.results[-3:]] == ["refused", "error", "error"]
        assert all("is closed" in result.text for result in t.results[-3:])
    t.run(call("grep", pattern="needle", path=str(home.path)), call("bash", command="grep -r needle- ~ ../elsewhere"))
    for path in shared:
        t.run(call("read", path=str(path)), call("bash", command=f"cat {path}; true > /dev/null"))
        assert all("needle-open" in result.text for result in t.results[-2:])
    assert "needle-closed" not in str(t.results) and not work.files()


def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(trial, bash, back_end, work):
    work.put({"run.sh": "", "log": "/etc/x: Permission denied\n"})
    t = trial(sandbox=back_end)
    for command in ("./run.sh", "cat log", "cat missing; exit 1"):
        assert "sandbox" not in bash(t, command).text


@pytest.mark.parametrize("command", ["echo true > .git/hooks/pre-commit", "echo [x]y >> .git/config", "touch .pith/a"])
@pytest.mark.parametrize("has_pith", [True, False])
def test_hooks_and_settings_are_protected_or_the_change_is_reported(trial, bash, back_end, work, command, has_pith):
    work.commit({".pith/notes" if has_pith else "a": ""})
    t = trial(sandbox=back_end)
    result = bash(t, f"mkdir -p .pith; {command}")
    if back_end == "landlock" or (back_end == "bubblewrap" and ".pith" in command and not has_pith):
        assert result.status == "ok" and "changed while commands ran" in t.notices("sandbox")[0]
        assert "The user has been told" in t.news()
    else:
        assert result.status == "error" and "This ran in a sandbox" in result.text


def test_a_new_repository_and_the_users_own_changes_are_not_reported(trial, bash, back_end, work):
    t = trial(sandbox=back_end)
    assert bash(t, "git init -q").status == "ok"
    work.git("config", "user.name", "me")
    bash(t, "touch a")
    assert not t.notices("sandbox")


def test_file_tools_keep_the_boundary(trial, work, elsewhere):
    work.commit({"a": "", "hooks/x": ""})
    shutil.rmtree(work / ".git/hooks")
    (work / ".git/hooks").symlink_to("../hooks")
    (work / "door").symlink_to(elsewhere.path)
    (work / "dangling").symlink_to(elsewhere / "new")
    (work / "git").symlink_to(".git")
    refused = ["../elsewhere/a", "door/a", "dangling", "git/x", ".GIT/x", "sub/.git", ".pith/config.toml", "hooks/y"]
    t = trial(sandbox="off")
    t.run(*(call("write", path=path, content="x") for path in [*refused, ".gitignore", ".github/a", ".pithy"]))
    assert [result.status for result in t.results] == ["refused"] * len(refused) + ["ok"] * 3
    assert not elsewhere.files()


def test_a_search_follows_no_link_out(trial, work, elsewhere):
    elsewhere.put({"a": "needle-closed\n"})
    work.put({"b.key": "needle-closed\n", "c": "needle-open\n"})
    for name, target in {"out": elsewhere / "a", "alias": "b.key"}.items():
        (work / name).symlink_to(target)
    t = trial(deny=["Read(*.key)"])
    t.run(call("grep", pattern="needle"))
    assert t.results[0].text == "c:1:needle-open"


def test_the_script_of_a_hook_is_guarded_like_the_hook(trial, bash, back_end, work):
    work.put({"check.sh": "true\n", "app.py": ""})
    t = trial(sandbox=back_end, hooks=[{"event": "turn_end", "command": "sh check.sh app.py"}])
    t.run(call("edit", path="check.sh", old_string="true", new_string=":"), call("write", path="app.py", content="1"))
    assert [result.status for result in t.results] == ["refused", "ok"]
    assert bash(t, "echo : > check.sh").status == "error" or "check.sh changed" in t.notices("sandbox")[0]


def test_a_missing_added_folder_is_an_error(trial):
    with pytest.raises(SettingsError, match="not a folder"):
        trial(add_dirs=["nowhere"])


@pytest.fixture
def listener():
    """A command that connects to a port of this test's own."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"exec 3<> /dev/tcp/127.0.0.1/{server.getsockname()[1]}"


def test_a_command_judged_read_only_can_neither_write_nor_connect(trial, bash, back_end, work, listener, monkeypatch):
    t = trial(sandbox=back_end)
    assert bash(t, listener).status == "ok"
    monkeypatch.setattr(Policy, "is_read_only", lambda *_: True)  # as if the judgement were wrong
    assert bash(t, listener).status == "error"
    assert bash(t, "touch a").status == "error" and not work.files()
    assert bash(t, "touch $TMPDIR/a").status == "error" or back_end == "seatbelt"


def test_the_network_can_be_taken_away(trial, bash, back_end, listener):
    t = trial(sandbox=back_end, network=False)
    assert "commands have no network" in bash(t, listener).text
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        bash(t, f"echo x > /dev/udp/127.0.0.1/{own.getsockname()[1]}")
        with pytest.raises(BlockingIOError):
            own.recv(9, socket.MSG_DONTWAIT)
    assert bash(t, f"{PYTHON} -c 'import asyncio; asyncio.run(asyncio.sleep(0))'").status == "ok"


def test_the_users_own_command_is_unconfined_and_has_none_of_the_models_exports(trial, bash, back_end, elsewhere):
    t = trial(sandbox=back_end)
    bash(t, "export MODELS=1")
    own = f"echo x$MODELS > {elsewhere / 'a'}; export USERS=2"
    t.agent._runner.run(t.agent.workspace.shell.run(own, print, 10, confined=False))
    assert elsewhere.files() == {"a": b"x\n"} and bash(t, "echo $MODELS$USERS").text.startswith("12")


def test_the_temporary_folder_is_shared_with_the_tools_and_ends_with_the_session(trial, bash, back_end):
    t = trial(sandbox=back_end)
    temp = t.agent.workspace.boundary.temp
    place = "/tmp" if back_end == "bubblewrap" else temp
    t.run(call("write", path=f"{place}/pith-test-note", content="kept\n"))
    assert "kept" in bash(t, f"cd {place} && cp pith-test-note $TMPDIR/b").text + bash(t, "cat b").text
    assert temp.stat().st_mode & 0o077 == 0
    t.agent.close()
    assert not temp.exists()


def test_started_in_the_home_folder(trial, bash, back_end, home, state):
    home.put({".ssh/id": "needle-closed\n", ".config/gh/hosts": "needle-closed\n", "notes": "needle-open\n"})
    t = trial(sandbox=back_end, root=home.path)
    assert bash(t, "touch new && cat notes").status == "ok"
    t.run(call("grep", pattern="needle"), call("write", path="pith/config.toml", content=""))
    assert "needle-open" in t.results[-2].text and t.results[-1].status == "refused"
    bash(t, "mkdir in; mv .ssh/id in; ln .ssh/id .; mv .ssh moved; mv .config other")
    bash(t, "mkdir -p pith/trust; echo forged > pith/trust/a.json")
    bash(t, "cat id in/id moved/id .ssh/id other/gh/hosts; cat pith/sessions/*/* | wc -c; true > new")
    assert "needle-closed" not in str(t.results) and "\n0\n" in t.results[-1].text
    assert not (state / "trust/a.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_commands_cannot_read_the_keys_of_pith_or_stop_other_programs(trial, bash, back_end):
    from pith.plugins.sandbox.backends import landlock

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"WORD": "needle-31"}) as bystander:
        result = bash(trial(sandbox=back_end), f"cat /proc/{bystander.pid}/environ; kill -0 {bystander.pid}")
    assert "needle-31" not in result.text
    assert result.status == "error" or landlock.version() < 6


def test_with_no_sandbox_pith_says_so_and_never_stands_in_for_a_chosen_one(trial, monkeypatch):
    monkeypatch.setattr(sandbox, "_works", lambda name: False)
    t = trial()
    t.run()
    assert "unconfined" in t.notices("sandbox")[0] and events.State("sandbox", "none") in t.events
    with pytest.raises(SettingsError, match="does not work here"):
        trial(sandbox="landlock")


# Ordinary work must not notice.


def succeeds(t, bash, command):
    result = bash(t, command)
    assert result.status == "ok" and "sandbox" not in result.text.replace("test_sandbox", ""), result.text
    assert not t.notices("sandbox")
    return result.text


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree"])
def test_git_commit(trial, bash, back_end, work, state, place):
    work.commit({"sub/a": "1\n"})
    work.git("worktree", "add", "-q", "-b", "side", str(state / "worktrees/p/side"))
    root = {"top": work.path, "subfolder": work / "sub", "worktree": state / "worktrees/p/side"}[place]
    t = trial(sandbox=back_end, root=root)
    succeeds(t, bash, f"git checkout -qb new && touch n && git add n && {GIT} commit -qm mine && git pack-refs --all")
    assert "mine" in work.git("log", "new") and "mine" in succeeds(t, bash, "git status && git log")


def test_a_forged_git_file_opens_no_other_folder(trial, bash, back_end, work, elsewhere):
    elsewhere.commit({"a": ""})
    work.put({".git": f"gitdir: {elsewhere / '.git'}\n"})
    assert bash(trial(sandbox=back_end), f"touch {elsewhere / '.git/x'}").status == "error"


def test_files_can_be_moved_and_linked_between_folders(trial, bash, back_end, work):
    work.put({"one/a": "", "two/b": ""})
    succeeds(trial(sandbox=back_end), bash, f"ln one/a two/a && {PYTHON} -c \"import os; os.rename('two/b', 'one/b')\"")


def test_pytest(trial, bash, back_end, work):
    body = "import multiprocessing, os\ndef test_it(tmp_path):\n    (tmp_path / 'a').touch()\n"
    work.put({"pytest.ini": "", "test_it.py": body + "    multiprocessing.Lock()\n    os.openpty()\n"})
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"
    assert "1 passed" in succeeds(trial(sandbox=back_end), bash, command)


def test_a_server_outlives_its_command_and_the_next_can_reach_and_stop_it(trial, bash, back_end, work):
    need(shutil.which("curl"), "curl")
    work.put({"page": "needle-31\n"})
    t = trial(sandbox=back_end)
    succeeds(t, bash, f"{PYTHON} -m http.server -b 127.0.0.1 0 > log 2>&1 & echo $! > pid")
    port = wait_for(lambda: (work / "log").read_text().partition(" port ")[2].partition(" ")[0])
    assert "needle-31" in succeeds(t, bash, f"curl -sS --noproxy '*' 127.0.0.1:{port}/page")
    succeeds(t, bash, "kill $(cat pid)")


@pytest.mark.full
def test_pip_in_a_venv(trial, bash, back_end, work):
    with zipfile.ZipFile(work / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('needle-31')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    t = trial(sandbox=back_end)
    succeeds(t, bash, f"{PYTHON} -m venv v && . v/bin/activate && pip install --no-index tiny-1-py3-none-any.whl")
    assert "needle-31" in succeeds(t, bash, "python -c 'import tiny'")


@pytest.mark.full
def test_npm_install(trial, bash, back_end, work, elsewhere, home):
    need(shutil.which("npm"), "npm")
    elsewhere.put({"package.json": '{"name": "tiny", "version": "1.0.0"}', "index.js": "console.log('needle-31')"})
    with tarfile.open(work / "tiny.tgz", "w:gz") as archive:
        archive.add(elsewhere.path, "package")
    work.put({"package.json": "{}"})
    command = "npm install --offline --no-audit --no-update-notifier ./tiny.tgz && node -e \"require('tiny')\""
    assert "needle-31" in succeeds(trial(sandbox=back_end), bash, command)
    assert os.listdir(home / ".npm/_cacache")


@pytest.mark.full
def test_cargo(trial, bash, back_end, work, elsewhere, monkeypatch):
    need(shutil.which("cargo"), "cargo")
    import pwd

    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"))
    monkeypatch.delenv("CARGO_HOME", raising=False)
    elsewhere.commit(
        {"Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\n', "src/lib.rs": "pub const N: u8 = 31;"}
    )
    manifest = (
        f'[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ntiny = {{ git = "{elsewhere.path.as_uri()}" }}'
    )
    work.put({"Cargo.toml": manifest, "src/main.rs": 'extern crate tiny; fn main() { println!("needle-{}", tiny::N) }'})
    assert "needle-31" in succeeds(trial(sandbox=back_end), bash, "cargo run")


@pytest.mark.full
def test_make(trial, bash, back_end, work):
    need(shutil.which("make") and shutil.which("cc"), "make and cc")
    work.put({"app.c": 'int puts(const char*); int main() { puts("needle-31"); }', "Makefile": "run: app\n\t./app\n"})
    assert "needle-31" in succeeds(trial(sandbox=back_end), bash, "make -j2")


@pytest.mark.parametrize("variables", [{}, {"PYTHONPATH": "."}, {"PYTHONPATH": "lib"}])
def test_pith_itself_imports_nothing_that_the_model_wrote(cli, work, home, variables):
    """pathspec is imported late by pith, sitecustomize by any Python that it starts."""
    work.put({"menu": "café\n", "lib/keep": ""})
    source = f"open({str(home / 'escaped')!r}, 'w')"
    names = [f"{folder}/{module}.py" for folder in (".", "lib") for module in ("sitecustomize", "pathspec")]
    writes = [call("write", path=name, content=source) for name in names]
    done = cli.run(*writes, call("grep", pattern="café", glob="m*"), env=os.environ | variables)
    assert (done.returncode, (home / "escaped").exists()) == (0, False)
    assert "menu:1:café" in cli.server.last_message()
