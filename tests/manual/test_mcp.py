import json
import queue
import shutil
import tomllib

from manual import mcp_stand_in
from manual.pages import fill, runs

from pith.testing import call
from support.server import Raw, document, failure

STAND_IN = f'exec python "{mcp_stand_in.__file__}" "$@"'


@runs("mcp.md", config="[mcp_servers.files]", rule="allow = ", states="pith -p /mcp")
def test_servers_on_stdio_and_on_http(reader, server, monkeypatch, config, rule, states):
    def tracker(request):
        if server.headers[-1]["Authorization"] != "Bearer made-up-4417":
            return failure(401, "who?")
        if not request:
            return failure(405, "no stream")
        return document(mcp_stand_in.answer(request, "")) if "id" in request else Raw([], 202, {})

    server.routes["/mcp"] = tracker
    monkeypatch.setenv("TRACKER_TOKEN", "made-up-4417")
    reader.stand_in("npx", STAND_IN)
    reader.configure(
        rule, config.replace(tomllib.loads(config)["mcp_servers"]["tracker"]["url"], f"{server.origin}/mcp")
    )
    shown = reader.sh(states).stdout
    assert "files: ready" in shown and "tracker: ready" in shown
    done = reader.turn(
        call("mcp__files__read_text_file"), call("mcp__tracker__read_text_file"), yes=False, status="refused"
    )
    assert done.statuses == ["ok", "denied"] and "server-filesystem /srv/docs" in done.texts[0]


@runs("mcp.md", lines=["/mcp restart NAME", "/mcp", "/mcp NAME", "/mcp__server__prompt"])
def test_a_server_is_restarted_shown_and_prompted(reader, lines):
    restart, states, one, prompt = lines
    reader.stand_in("serve", STAND_IN)
    reader.configure("[mcp_servers.server]", 'command = "serve"')
    shown = reader.commands([fill(restart, NAME="server"), states, fill(one, NAME="server"), prompt])
    assert "server: ready" in shown[1] and "read_text_file" in shown[2]
    assert "The server's own words." in reader.sent()


@runs("mcp.md", config="mcpServers")
def test_a_projects_server_waits_for_trust(reader, work, monkeypatch, config):
    monkeypatch.delenv("DB_URL", raising=False)
    reader.stand_in("db-server", STAND_IN)
    shutil.move(reader.programs / "db-server", work.path)
    work.put({".mcp.json": config})
    use = call("mcp__db__read_text_file")
    assert reader.turn(use).statuses == ["error"]
    assert "sqlite:///dev.db" in reader.turn(use, trust=True).texts[0]


@runs("mcp.md", setting="type = ")
def test_the_older_transport(reader, server, setting):
    events = queue.Queue()

    def receive(request):
        if "id" in request:
            events.put(f"event: message\ndata: {json.dumps(mcp_stand_in.answer(request, 'over sse'))}\n\n")
        return Raw([], 202, {})

    events.put("event: endpoint\ndata: /messages\n\n")
    server.routes |= {"/sse": lambda _: Raw(iter(events.get, None)), "/messages": receive}
    reader.configure("[mcp_servers.old]", f'url = "{server.origin}/sse"', setting)
    try:
        assert "over sse" in reader.turn(call("mcp__old__read_text_file")).texts[0]
    finally:
        events.put(None)
