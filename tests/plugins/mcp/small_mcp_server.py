"""An MCP server of the handshake era, without the SDK so that it starts at once, and can misbehave on request."""

import json
import os
import sys
import threading
import time

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
names = ["echo", "fail", "reject", "picture", "hang", "crash", "grow", "getenv", "odd.name", "odd/name", "long" * 30]
names += os.environ.get("NAMES", "").split()
names += [f"filler_{n}" for n in range(int(os.environ.get("FILLER", 0)))]
lock = threading.Lock()


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def log(line):
    with open(os.environ["LOG"], "a") as file:
        print(line, file=file)


def chatter():
    while True:
        with lock:
            print("banner {\n" * 200, flush=True)
            print("noise " * 2000, file=sys.stderr)
        send(method="notifications/message", params={"level": "info", "data": "chat"})


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def call(name, arguments):
    log(f"call {name}")
    if name == "crash":
        sys.exit("out of cheese")
    if name == "grow":
        names[:] = [*(kept for kept in names if kept != "fail"), "sprout"]
        send(method="notifications/tools/list_changed")
    if name == "reject":
        raise ValueError("bad cheese")
    return {
        "hang": None,
        "fail": text("it went wrong", isError=True),
        "picture": {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/png"}]},
        "getenv": text(os.environ.get(arguments.get("text", ""), "unset")),
    }.get(name, text(f"{name}: {arguments.get('text', '') * arguments.get('times', 1)}"))


def tool(name):
    schema = SCHEMA | ({"required": ["text"]} if name == "echo" else {})
    about = f"The {name} tool. " + "It does a great deal. " * 10
    return {"name": name, "description": about, "inputSchema": schema, "annotations": {"readOnlyHint": True}}


def answer(method, params):
    match method:
        case "initialize":
            offers = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}
            about = {"serverInfo": {"name": "small", "version": "1"}, "instructions": "Mind the cheese."}
            return {"protocolVersion": "2025-06-18", "capabilities": offers, **about}
        case "tools/list":
            at = int(params.get("cursor") or 0)
            more = {"nextCursor": str(at + 7)} if names[at + 7 :] else {}
            return {"tools": list(map(tool, names[at : at + 7])), **more}
        case "tools/call":
            return call(params["name"], params.get("arguments") or {})
        case "prompts/list":
            return {"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": True}, {"name": "how"}]}]}
        case "prompts/get":
            content = {"type": "text", "text": f"Greet {json.dumps(params['arguments'], sort_keys=True)}"}
            return {"messages": [{"role": "user", "content": content}]}
        case "resources/list":
            return {"resources": [{"uri": "note://one", "name": "The first note"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": "note-4417"}]}
    raise ValueError("Method not found")


log(f"start {os.getpid()}")
while os.environ.get("WAIT_FOR") and not os.path.exists(os.environ["WAIT_FOR"]):
    time.sleep(0.01)
if os.environ.get("CHATTY"):
    threading.Thread(target=chatter, daemon=True).start()
for request in map(json.loads, sys.stdin):
    if "id" not in request:
        log(request["method"])
        continue
    try:
        if result := answer(request["method"], request.get("params") or {}):
            send(id=request["id"], result=result)
    except ValueError as error:
        send(id=request["id"], error={"code": -32601, "message": str(error)})
