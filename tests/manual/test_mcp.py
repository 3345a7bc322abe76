import shutil
import tomllib

from manual.pages import runs

from pith.testing import call
from support import mcp_stand_in
from support.server import Raw, document, failure

STAND_IN = f'exec python "{mcp_stand_in.__file__}" "$@"'


@runs(config="[mcp_servers.files]")
def test_servers_on_stdio_and_on_http(reader, server, monkeypatch, config):
    rule = 'allow = ["mcp__files__read_text_file"]'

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
    shown = reader.sh("pith -p /mcp").stdout
    assert "files: ready" in shown and "tracker: ready" in shown
    done = reader.turn(
        call("mcp__files__read_text_file"), call("mcp__tracker__read_text_file"), yes=False, status="refused"
    )
    assert done.statuses == ["ok", "denied"] and "server-filesystem /srv/docs" in done.texts[0]


@runs(config="mcpServers")
def test_a_projects_server_waits_for_trust(reader, work, monkeypatch, config):
    monkeypatch.delenv("DB_URL", raising=False)
    reader.stand_in("db-server", STAND_IN)
    shutil.move(reader.programs / "db-server", work.path)
    work.put({".mcp.json": config})
    use = call("mcp__db__read_text_file")
    assert reader.turn(use).statuses == ["error"]
    assert "sqlite:///dev.db" in reader.turn(use, trust=True).texts[0]
