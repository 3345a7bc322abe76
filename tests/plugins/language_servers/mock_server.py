"""A language server that publishes an error for each `bad_` word. Its argument says how it misbehaves."""

import json
import os
import re
import sys
import time
from pathlib import Path

MODE = sys.argv[1]


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()


def span(line):
    return dict.fromkeys(("start", "end"), {"line": line, "character": 0})  # noqa: RUF024


def rights():
    try:
        Path("written-by-the-server").touch()
    except OSError:
        return f"pid {os.getpid()} cannot write, key {os.environ.get('OPENAI_API_KEY')}"
    return f"pid {os.getpid()} can write"


def publish(document, text):
    while MODE == "slow" and not Path("go").exists():
        time.sleep(0.01)
    found = [
        {"range": span(number), "message": rights() if word == "bad_rights" else f"{word} is wrong", "severity": level}
        for number, row in enumerate(text.split("\n"))
        for level, pattern in ((1, r"bad_\w+"), (2, r"odd_\w+"))
        for word in re.findall(pattern, row)
    ]
    send(method="textDocument/publishDiagnostics", params={**document, "diagnostics": found})


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message.get("method"), message.get("params")
    if method == "initialize":
        if MODE == "refuses":
            send(id=message["id"], error={"code": -32603, "message": "no compiler"})
        else:
            send(id=message["id"], result={"capabilities": {"textDocumentSync": 1}})
    elif method in ("textDocument/didOpen", "textDocument/didChange"):
        if MODE == "dies":
            sys.exit("out of memory")
        if MODE == "hangs":
            time.sleep(600)
        document = params["textDocument"]
        publish({key: document[key] for key in ("uri", "version")}, params.get("contentChanges", [document])[0]["text"])
    elif method == "textDocument/references":
        paths = [*Path.cwd().glob("*.py"), Path(__file__)]
        send(id=message["id"], result=[{"uri": path.as_uri(), "range": span(0)} for path in paths])
