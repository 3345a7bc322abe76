from pith.agent import loader
from pith.agent.plugin import in_order
from pith.testing import call

PLUGIN = """
def setup(agent):
    agent.tool(lambda: "kept", name="kept")
    agent.tool(lambda: "dropped", name="dropped")
"""


def listed(request):
    return {spec.name for spec in request.tools}


def test_a_plug_ins_tool_obeys_the_setting_and_the_programs_does_not(trial, state):
    state.put({"plugins/mine.py": PLUGIN})
    t = trial(tools=["kept", "agent"])
    t.agent.tool(lambda: "own", name="own")
    t.run(call("kept"), call("dropped"), call("own"), call("agent", task="Look."), "nothing")
    assert [result.status for result in t.results] == ["ok", "error", "ok", "ok"]
    assert listed(t.model.requests[0]) == {"kept", "agent", "own"}
    assert listed(t.model.requests[4]) == {"kept", "own"}


def test_jobs_keeps_its_tool_when_it_is_listed_before_bash(trial, monkeypatch):
    jobs_first = sorted(loader.builtin(), key=lambda one: one.name != "jobs")
    monkeypatch.setattr(loader, "builtin", lambda: in_order(jobs_first))
    t = trial()
    t.run(call("bash", command="echo started", background=True))
    assert t.results[0].status == "ok"
    assert "job" in listed(t.model.requests[0])
