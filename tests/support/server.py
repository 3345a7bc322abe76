"""A scripted HTTP server on loopback. It speaks Chat Completions, and any route that a test adds."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pith import Reply


@dataclass
class Raw:
    """A response, piece by piece. With `drop`, the connection is cut after the last piece."""

    chunks: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})
    drop: bool = False


def document(value, status=200, **headers):
    return Raw([json.dumps(value)], status, {"Content-Type": "application/json"} | headers)


def failure(status, message, headers=None, **error):
    return document({"error": {"message": message, **error}}, status, **(headers or {}))


def chunk(delta, finish=None, **rest):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(head | {'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]} | rest)}\n\n"


def prompt_bytes(body):
    return len(json.dumps([body.get("tools"), body["messages"]], separators=(",", ":"), ensure_ascii=False).encode())


def chunks_of(reply, prompt_tokens=0):
    for key, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        yield from (chunk({key: text[at : at + 20]}) for at in range(0, len(text), 20))
    for index, call in enumerate(reply.calls):
        arguments = json.dumps(call.arguments) if call.unparsed is None else call.unparsed
        function = {"name": call.name, "arguments": arguments}
        yield chunk({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10, "total_tokens": prompt_tokens + 10}
    yield chunk({}, "length" if reply.stop == "length" else "tool_calls" if reply.calls else "stop", usage=usage)
    yield "data: [DONE]\n\n"


class Server(ThreadingHTTPServer):
    """Plays `steps`, then `rest`. A step is text, a Reply, a Raw, or a function from the body to one."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.rest = [], "done"
        self.requests, self.headers = [], []
        self.routes = {
            "/v1/chat/completions": self.play,
            "/v1/models": lambda _: document({"data": [{"id": "scripted"}]}),
        }
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, body):
        self.requests.append(body)
        step = self.steps.pop(0) if self.steps else self.rest
        step = step(body) if callable(step) else step
        if isinstance(step, Raw):
            return step
        return Raw(chunks_of(Reply(step) if isinstance(step, str) else step, prompt_bytes(body) // 4))

    def last_message(self, request=-1):
        return self.requests[request]["messages"][-1]["content"]

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def respond(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionError
        self.server.headers.append(self.headers)
        self.server.method = self.command
        route = self.server.routes.get(self.path.partition("?")[0], lambda _: failure(404, "not found"))
        raw = route(json.loads(content) if content else None)
        self.send_response(raw.status)
        for name, value in {**raw.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, raw.chunks):
            data = piece.encode() if isinstance(piece, str) else piece
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.close_connection = raw.drop
        self.wfile.write(b"" if raw.drop or self.command == "HEAD" else b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = respond

    def log_message(self, *_):
        pass
