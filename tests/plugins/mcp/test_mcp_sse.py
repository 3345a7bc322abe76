import json
import queue

from pith.testing import call
from support import mcp_stand_in
from support.server import Raw


def test_the_older_http_transport(reader, server):
    events = queue.Queue()

    def receive(request):
        if "id" in request:
            events.put(f"event: message\ndata: {json.dumps(mcp_stand_in.answer(request, 'over sse'))}\n\n")
        return Raw([], 202, {})

    events.put("event: endpoint\ndata: /messages\n\n")
    server.routes |= {"/sse": lambda _: Raw(iter(events.get, None)), "/messages": receive}
    reader.configure("[mcp_servers.old]", f'url = "{server.origin}/sse"', 'type = "sse"')
    try:
        assert "over sse" in reader.turn(call("mcp__old__read_text_file")).texts[0]
    finally:
        events.put(None)
