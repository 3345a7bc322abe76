import json

from manual.pages import calls, fill, runs

from pith.testing import call


@runs(block="background: true")
def test_a_dev_server_as_a_job(reader, block):
    reader.stand_in("npm", 'echo "$* is ready in 1 ms"; exec sleep 600')
    done = reader.turn(*calls(block), call("job"))
    assert done.statuses == ["ok"] * 5
    assert "run dev is ready in" in done.texts[0] + done.texts[1] and "ready in" not in done.texts[2]
    assert "running" in done.texts[2] and "stopped" in done.texts[3].lower()


@runs(kind="name: reviewer")
def test_a_kind_of_sub_agent(reader, state, server, work, kind):
    state.put({"agents/mine.md": kind})
    steps = [call("agent", task="Review.", kind="reviewer"), call("bash", command="touch made"), "A bug in a.py:1."]
    done = reader.turn(*steps, profile="large")
    parent, child = server.requests[:2]
    assert "Finds bugs in a change" in json.dumps(parent["tools"])
    assert child["model"] == "qwen3.5:9b" and "Review the change for bugs." in reader.sent(1)
    assert {tool["function"]["name"] for tool in child["tools"]} == {"read", "grep", "glob", "bash"}
    assert "A bug in a.py:1." in done.texts[0] and work.files() == {}


@runs(block="--worktree fix-login", removal="git branch -d")
def test_a_worktree_from_its_task_to_its_removal(reader, work, block, removal):
    task, diff, merge = block.splitlines()
    work.commit({"login.py": "to = '/'\n"})
    done = reader.sh(task, call("edit", path="login.py", old_string="/", new_string="/home"))
    assert work.files() == {"login.py": b"to = '/'\n"}
    assert "+to = '/home'" in reader.sh(diff).stdout
    reader.sh(merge)
    assert work.files() == {"login.py": b"to = '/home'\n"}
    assert work.git("log", "-1", "--format=%s, by %an <%ae>") == "Fix the login redirect, by pith <pith@localhost>\n"

    remove, delete = removal.splitlines()
    path = work.git("worktree", "list").splitlines()[1].split()[0]
    assert path in done.stderr
    reader.sh(fill(remove, PATH=path))
    reader.sh(fill(delete, NAME="fix-login"))
    assert work.git("branch") == "* main\n"
