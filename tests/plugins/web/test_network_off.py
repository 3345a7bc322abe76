from pith.testing import call
from support.server import document


def test_no_web_tool_works_with_the_network_off(reader, server):
    hit = {"title": "Tea", "url": "https://tea.invalid/", "content": "All about tea."}
    server.routes["/search"] = lambda _: document({"results": [hit]})
    web = [call("web_search", query="tea"), call("web_fetch", url=server.url), call("browser", action="look")]
    assert "All about tea." in reader.turn(web[0], searxng_url=server.origin).texts[0]
    done = reader.turn(*web, profile="large", searxng_url=server.origin, network=False)
    assert len(done.statuses) == 3 and "ok" not in done.statuses, done.texts
