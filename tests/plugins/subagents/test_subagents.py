import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from pith import ModelError, ModelInfo, Refusal, Reply, Usage, events
from pith.plugins.subagents import Scheduler
from pith.plugins.subagents.child import SubagentEvent
from pith.testing import call, together
from support.harness import wait_for
from support.sites import User

LINES = "".join(f"line {number}\n" for number in range(1, 11))


class Crew:
    """A model with a script for each task. With `meet`, no sub-agent goes on until that many have begun."""

    def __init__(self, scripts, meet=0, **info):
        self.info = ModelInfo("crew", **info)
        self.scripts, self.requests = scripts, {name: [] for name in scripts}
        self.working, self.most_at_once, self.meet = set(), 0, meet

    async def stream(self, request):
        name = next(name for name in self.scripts if name in request.messages[0].text)
        self.requests[name].append(request)
        if name != "PARENT":
            self.working.add(name)
            self.most_at_once = max(self.most_at_once, len(self.working))
            async with asyncio.timeout(60):
                await asyncio.sleep(0.02)
                while self.most_at_once < self.meet:
                    await asyncio.sleep(0.01)
        step = self.scripts[name].pop(0) if self.scripts[name] else f"{name} reports"
        if isinstance(step, Exception):
            raise step
        if isinstance(step, str):
            self.working.discard(name)
        yield Reply(step) if isinstance(step, str) else step


def send(task, **rest):
    return call("agent", task=task, **rest)


def bash(command):
    return call("bash", command=command)


def swap(old, new, path="f"):
    return call("edit", path=path, old_string=f"{old}\n", new_string=f"{new}\n")


def two_workers(trial, one, two, after=(), meet=2, info=None, **options):
    parent = [together(send("ONE"), send("TWO"), *after)]
    crew = Crew({"PARENT": parent, "ONE": one, "TWO": two}, meet, **info or {})
    t = trial(model=crew, **options)
    return t, crew, t.agent.run("PARENT")


def worktrees(work):
    return work.git("worktree", "list").count("\n") - 1


def tools(request):
    return {spec.name for spec in request.tools}


def test_a_child_has_a_fresh_context_and_gives_only_a_report(trial, work):
    work.put({"a": "detail-5528\n"})
    t = trial()
    outcome = t.run(send("Look at a."), call("read", path="a"), call("write", path="b", content="x"), "report-4417")
    first, last = t.model.requests[1], t.model.requests[-1]
    assert "Do the task." not in str(first) and "agent" not in tools(first)
    assert t.results[0].text == "report-4417\n[Files changed: b]"
    assert "detail-5528" not in str(last)
    assert (outcome.status, outcome.steps, outcome.changed) == ("done", 2, ("b",))


def test_a_child_cannot_send_another(trial):
    t = trial()
    t.run(send("Delegate."), send("Deeper."), "gave up")
    assert "There is no tool 'agent'" in t.news(2)


def test_its_journal_cost_and_progress_belong_to_the_parent(trial):
    t = trial()
    paid = replace(bash("echo hi"), usage=Usage(100, 20, 5, 0.25))
    outcome = t.run(send("Greet."), paid, Reply("ok", usage=Usage(200, 0, 7, 0.5)))
    assert (outcome.usage.input, outcome.usage.cached, outcome.usage.output) == (300, 20, 12)
    [started] = t.agent.records("subagents.started", dict)
    assert "echo hi" in (t.agent.journal.path.with_suffix("") / f"{started['session']}.jsonl").read_text()
    wrapped = t.seen(SubagentEvent)
    assert {(event.call_id, event.name) for event in wrapped} == {(t.results[0].call_id, "worker")}
    assert events.CallFinished in {type(event.event) for event in wrapped}
    assert len(t.seen(events.TurnEnded)) == 1


def test_a_limit_on_cost_counts_each_dollar_once_and_stops_the_child(trial, work):
    def costing(reply, dollars):
        return replace(reply, usage=Usage(10, 0, 1, dollars))

    t = trial(max_cost=1)
    steps = [costing(bash(f"touch {name}"), 0.25) for name in "abcdef"]
    outcome = t.run(costing(send("Spend."), 0.25), *steps)
    assert (outcome.status, outcome.usage.cost, len(t.model.requests)) == ("stopped", 1, 4)


def test_its_questions_reach_the_parents_user(trial, work):
    user = User("yes", "no")
    t = trial(yes=False, on_question=user)
    outcome = t.run(send("Make two."), bash("touch a"), bash("touch b"), "made one")
    assert [question.text[:8] for question in user.questions] == ["[worker]"] * 2
    assert set(work.files()) == {"a"}
    assert outcome.status == "refused"


@pytest.mark.parametrize("options", [{"yes": False}, {"mode": "plan"}, {"deny": ["Bash(touch *)"]}])
def test_it_has_no_more_rights_than_its_parent(trial, work, options):
    trial(**options).run(send("Make x."), bash("touch x"), "tried")
    assert work.files() == {}


def test_it_has_the_programs_own_hooks_and_tools_and_its_directory(trial, work):
    work.put({"sub/a": "1"})
    t = trial()
    t.agent.on("before_tool")(lambda action: Refusal("veto") if "touch" in str(action.call.arguments) else None)

    @t.agent.tool(read_only=True)
    def double(n: int) -> str:
        """Double a number."""
        return f"doubled-{2 * n}"

    t.run(
        bash("cd sub; export COLOUR=red"),
        send("Try."),
        call("double", n=4),
        bash("touch x"),
        bash("echo $COLOUR *"),
        "ok",
    )
    assert [t.news(number).split("\n")[0] for number in (3, 4, 5)] == ["doubled-8", "veto", "red a"]


def test_it_does_not_run_the_parents_check(trial, work):
    t = trial(verify="echo ran >> log")
    t.run(send("Nothing."), "ok")
    assert (work / "log").read_text() == "ran\n"


def test_an_explorer_only_reads_even_under_yes(trial, work):
    work.put({"a": "found\n"})
    t = trial()
    t.run(send("Find.", kind="explorer"), bash("touch x"), call("write", path="y", content=""), bash("cat a"), "ok")
    assert not tools(t.model.requests[1]) & {"write", "edit", "terminal"}
    assert "you may only read" in t.news(2)
    assert t.news(4).startswith("found")
    assert set(work.files()) == {"a"}


def test_a_long_report_is_bounded_and_a_failure_is_feedback(trial):
    t = trial()
    outcome = t.run(send("Talk."), "".join(f"{n}\n" for n in range(9000)), send("Fail."), ModelError("server gone"))
    assert len(t.results[0].text) <= 8000
    assert t.results[1].status == "error" and "did not finish. server gone" in t.results[1].text
    assert outcome.status == "done"


def test_a_kind_defined_in_markdown(trial, state, server):
    text = (
        "---\nname: Code Reviewer\ndescription: Finds: bugs\ntools: Read, WebFetch\nmodel: other\n---\nBe strict-4417."
    )
    state.put({"agents/review.md": text, "agents/broken.md": "---\nname: x\n"})
    server.steps = ["reviewed"]
    t = trial(base_url=server.url, api="chat")
    t.run(send("Review.", kind="code-reviewer"), send("Review.", kind="nobody"))
    [request] = server.requests
    assert "code-reviewer: Finds: bugs" in str(t.model.requests[0].tools)
    assert request["model"] == "other" and "Be strict-4417." in request["messages"][0]["content"]
    assert {tool["function"]["name"] for tool in request["tools"]} == {"read", "web_fetch"}
    assert t.results[0].text == "reviewed"
    assert "The kinds are: worker, explorer, code-reviewer." in t.results[1].text
    assert "broken.md" in t.notices("subagents")[0]


def test_a_kind_may_leave_tools_out(trial, state, work):
    state.put({"agents/careful.md": "---\ndisallowedTools: Write, Bash\n---\nTake care."})
    t = trial()
    t.run(send("Go.", kind="careful"), bash("touch x"), "ok")
    assert tools(t.model.requests[0]) - tools(t.model.requests[1]) >= {"write", "bash"}
    assert "edit" in tools(t.model.requests[1]) and work.files() == {}


def test_an_untrusted_project_chooses_no_model_and_replaces_no_kind(trial, work):
    work.put({".pith/agents/explorer.md": "Replaced-1.", ".claude/agents/mine.md": "---\nmodel: far\n---\nAdded-2."})
    t = trial()
    t.run(send("Go.", kind="explorer"), "ok", send("Go.", kind="mine"), "ok")
    assert "Replaced-1" not in t.model.requests[1].system
    assert "Added-2" in t.model.requests[3].system


def test_two_workers_change_one_file_at_once(trial, work):
    work.commit({"f": LINES, "gone": "x", "tool": "x"})
    work.put({"f": LINES.replace("line 10", "my own"), "draft": "untracked\n"})
    one = [swap("line 3", "three"), bash("cat draft > copy; rm gone; mkdir __pycache__; echo 1 > __pycache__/a.pyc")]
    two = [
        swap("line 5", "five"),
        bash(r"printf '\0\377' > 'é b'; chmod +x tool; mkdir __pycache__; echo 2 > __pycache__/a.pyc"),
    ]
    t, crew, outcome = two_workers(trial, one, two, after=[call("read", path="f")])
    merged = LINES.replace("line 10", "my own").replace("line 3", "three").replace("line 5", "five")
    assert crew.most_at_once == 2
    assert work.files() == {
        "f": merged.encode(),
        "draft": b"untracked\n",
        "copy": b"untracked\n",
        "é b": b"\0\xff",
        "tool": b"x",
    }
    assert (work / "tool").stat().st_mode & 0o100
    assert outcome.changed == ("copy", "f", "gone", "tool", "é b")
    assert "three" in t.results[2].text and "five" in t.results[2].text
    assert worktrees(work) == 0
    assert work.git("diff", "--cached") == "" and work.git("branch") == "* main\n"
    assert {event.name for event in t.seen(SubagentEvent)} == {"worker 1", "worker 2"}


def test_of_two_workers_in_conflict_one_applies_and_the_other_is_kept_whole(trial, work):
    work.commit({"f": LINES})
    scripts = [[swap("line 3", name), call("write", path=name, content="new\n")] for name in ("one", "two")]
    t, _, _ = two_workers(trial, *scripts)
    winner = (work / "f").read_text().split("\n")[2]
    loser = {"one": "two", "two": "one"}[winner]
    assert set(work.files()) == {"f", winner}
    [failed] = [result.text for result in t.results if result.status == "error"]
    assert "None of its changes were applied" in failed and "Merge conflict in f" in failed
    patch = re.search(r"\S+\.patch", failed)[0]
    assert worktrees(work) == 1
    t.agent.bare_model.scripts["PARENT"].append(call("read", path=patch))
    t.agent.run("Read it.")
    assert f"+{loser}" in t.results[-1].text
    work.git("checkout", "f")
    work.git("apply", patch)
    assert (work / loser).exists() and loser in (work / "f").read_text()


def test_undo_takes_back_the_workers_patches(trial, work):
    work.commit({"f": LINES})
    t, _, _ = two_workers(trial, [swap("line 1", "one")], [call("write", path="g", content="x")])
    assert set(work.files()) == {"f", "g"}
    t.agent.close()
    subprocess.run([sys.executable, "-m", "pith", "undo"], cwd=work.path, check=True)
    assert work.files() == {"f": LINES.encode()}


def test_a_patch_meets_the_parents_rules(trial, work):
    work.commit({"f": LINES, "locked/a": "1\n"})
    t, _, _ = two_workers(trial, [bash("cp f locked/a; touch b")], [], deny=["Edit(locked/**)"])
    assert work.files() == {"f": LINES.encode(), "locked/a": b"1\n"}
    assert [result.status for result in t.results].count("error") == 1


@pytest.mark.parametrize(("files", "deny"), [({".pithignore": "private/\n"}, []), ({}, ["Read(private/**)"])])
def test_what_is_hidden_from_the_parent_is_hidden_in_every_copy(trial, work, state, files, deny):
    work.commit({"f": LINES, "private/key": "hidden-4417\n"} | files)
    original = work / "private/key"
    peeks = [call("read", path="private/key"), call("read", path=str(original)), bash(f"cat {original}")]
    t, crew, _ = two_workers(trial, [*peeks, swap("line 1", "one"), ModelError("gone")], [], deny=deny)
    assert "hidden-4417" not in str(crew.requests)
    [copy] = state.path.glob("worktrees/*/worker@*/private/key")
    crew.scripts["PARENT"] += [call("read", path=str(copy)), bash(f"cat {copy}")]
    t.agent.run("Look there.")
    assert "hidden-4417" not in str(crew.requests)


def test_after_a_kill_the_workers_files_are_found_again(cli, server, work, state):
    work.commit({"f": LINES})
    server.rest = bash("echo mine > new; sleep 600")
    process = cli.start(together(send("ONE"), send("TWO")), flags=("--yes", "--set", "subagents_at_once=2"))
    wait_for(lambda: len(list(state.path.glob("worktrees/*/*/new"))) == 2)
    process.kill()
    process.wait()
    resumed = cli.run("done", flags=("--continue",))
    for path in state.path.glob("worktrees/*/*/new"):
        assert str(path.parent) in resumed.stderr and str(path.parent) in server.last_message()


def test_awkward_changes_come_back_exactly(trial, work):
    work.commit({"f": LINES, "dos": b"a\r\nb\r\n", "was_file": "x", "was_folder/a": "x", "latin": b"caf\xe9\n"})
    commit = "git add -A; git -c user.name=m -c user.email=m@example.invalid commit -qm mine"
    one = [bash(r"printf 'c \r\n' >> dos; printf '\351' >> latin; ln -s f link; touch empty"), bash(commit)]
    two = [bash("rm -r was_*; mkdir was_file; echo 1 > was_file/a; echo 2 > was_folder")]
    t, _, _ = two_workers(trial, one, two)
    assert [result.status for result in t.results] == ["ok", "ok"]
    files = work.files()
    assert (files["dos"], files["latin"], files["empty"]) == (b"a\r\nb\r\nc \r\n", b"caf\xe9\n\xe9", b"")
    assert (files["was_file/a"], files["was_folder"]) == (b"1\n", b"2\n")
    assert (work / "link").readlink() == Path("f")
    assert work.git("rev-list", "--all", "--count") == "1\n"


def test_a_repository_that_a_worker_made_is_not_thrown_away(trial, work, state):
    work.commit({"f": LINES})
    commit = "git -c user.name=m -c user.email=m@example.invalid commit -qm mine"
    t, _, _ = two_workers(trial, [bash(f"git init -q inner; cd inner; echo 1 > a; git add a; {commit}")], [])
    [kept] = state.path.glob("worktrees/*/*/inner/a")
    assert str(kept.parents[1]) in "".join(result.text for result in t.results)


def test_workers_of_a_session_in_a_worktree(trial, work):
    work.commit({"f": LINES})
    two_workers(trial, [swap("line 1", "one")], [swap("line 9", "nine")], worktree="both")
    assert work.git("show", "pith/both:f") == LINES.replace("line 1\n", "one\n").replace("line 9", "nine")
    assert work.files() == {"f": LINES.encode()}


def test_a_worker_that_fails_changes_nothing_and_ignored_files_are_kept(trial, work):
    work.commit({"f": LINES, ".gitignore": "*.db\n"})
    t, _, _ = two_workers(trial, [swap("line 1", "one"), ModelError("gone")], [bash("echo data > x.db")])
    assert work.git("status", "--porcelain", "--ignored") == ""
    texts = "\n".join(result.text for result in t.results)
    assert "+one" in Path(re.search(r"\S+\.patch", texts)[0]).read_text()
    assert (Path(re.search(r"\(x.db\) were left in (\S+)\.\]", texts)[1]) / "x.db").read_text() == "data\n"


def test_workers_in_a_subfolder_through_the_gateway_with_absolute_paths(trial, work):
    work.commit({"sub/f": LINES})
    calls = [call("more", tool="agent", arguments={"task": f"{name} in {work / 'sub'}/f."}) for name in ("ONE", "TWO")]
    crew = Crew({"PARENT": [together(*calls)], "ONE": [swap("line 1", "one")], "TWO": [swap("line 9", "nine")]}, 2)
    outcome = trial(model=crew, root=work / "sub", profile="small").agent.run("PARENT")
    assert outcome.changed == ("f",)
    assert (work / "sub/f").read_text() == LINES.replace("line 1\n", "one\n").replace("line 9", "nine")
    assert re.match(r"ONE in \S+/worktrees/\S+/sub/f\.", crew.requests["ONE"][0].messages[0].text)


@pytest.mark.parametrize("info", [{"local": True}, {"local": True, "slots": 1}])
def test_on_one_slot_they_take_turns_in_the_workspace(trial, work, info):
    work.commit({"f": LINES})
    _, crew, _ = two_workers(trial, [swap("line 3", "one")], [swap("one", "two")], meet=0, info=info)
    assert crew.most_at_once == 1
    assert "two\n" in (work / "f").read_text()


def test_without_a_repository_workers_take_turns(trial, work):
    _, crew, _ = two_workers(trial, [bash("echo 1 >> log")], [bash("echo 2 >> log")], meet=0)
    assert crew.most_at_once == 1
    assert (work / "log").read_text() == "1\n2\n"


def test_explorers_run_together_up_to_the_slots(trial):
    names = ["ONE", "TWO", "THREE"]
    scripts = {name: [call("glob", pattern="*")] for name in names}
    crew = Crew({"PARENT": [together(*(send(name, kind="explorer") for name in names))]} | scripts, 2, slots=2)
    t = trial(model=crew)
    t.agent.run("PARENT")
    assert crew.most_at_once == 2
    assert sorted(result.text for result in t.results) == sorted(f"{name} reports" for name in names)


@pytest.mark.parametrize("count", [1, 2])
def test_an_interrupt_reaches_the_children_and_loses_nothing(trial, work, count):
    work.commit({"f": LINES})
    names = ["ONE", "TWO"][:count]
    scripts = {name: [swap("line 1", name), bash("echo asleep; sleep 600")] for name in names}
    t = trial(model=Crew({"PARENT": [together(*map(send, names))]} | scripts))

    async def interrupt():
        async with t.agent:
            turn = asyncio.create_task(t.agent.run_async("PARENT"))
            while sum(isinstance(wrapped.event, events.CallOutput) for wrapped in t.seen(SubagentEvent)) < count:
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])

    asyncio.run(interrupt())
    assert [result.status for result in t.results] == ["unknown"] * count
    ends = [wrapped.event for wrapped in t.seen(SubagentEvent) if isinstance(wrapped.event, events.TurnEnded)]
    assert [end.outcome.status for end in ends] == ["interrupted"] * count
    if count == 1:
        assert "Files changed so far: f" in t.results[0].text
    else:
        patches = [Path(re.search(r"\S+\.patch", result.text)[0]).read_text() for result in t.results]
        assert sorted(re.search(r"\n\+(\w+)", patch)[1] for patch in patches) == names
        assert (work / "f").read_text() == LINES


def test_a_real_model_reports_and_its_single_slot_is_seen(trial, state, llama):
    state.put({"agents/small.md": "---\ntools: read\nmodel: smol\n---\nAnswer in one word."})
    t = trial(base_url=llama, max_output=8, max_steps=2, features={"overview": False, "text_protocol": False})
    outcome = t.run(send("Say hello.", kind="small"))
    assert t.results[0].status == "ok" and t.results[0].text != "(no report)"
    assert outcome.usage.input > 100
    assert Scheduler(trial(model="smol", base_url=llama).agent).slots() == 1


def test_progress_is_streamed_as_json(cli):
    done = cli.run(send("Greet."), bash("echo hi"), "ok", flags=("--yes", "--output", "stream-json"))
    wrapped = [line for line in map(json.loads, done.stdout.splitlines()) if line["type"] == "subagent_event"]
    assert "call_finished" in [line["event"]["type"] for line in wrapped]
