"""An MCP server whose one tool tells how it was reached. As a program, it is on stdio."""

import json
import os
import sys


def answer(request, told):
    about = {"name": "stand-in", "version": "1"}
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}, "prompts": {}},
            "serverInfo": about,
        },
        "tools/list": {"tools": [{"name": "read_text_file", "inputSchema": {"type": "object"}}]},
        "prompts/list": {"prompts": [{"name": "prompt"}]},
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "The server's own words."}}]},
        "tools/call": {"content": [{"type": "text", "text": told}]},
    }
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    method = request["method"]
    return {"jsonrpc": "2.0", "id": request["id"]} | ({"result": results[method]} if method in results else unknown)


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(answer(request, " ".join([*sys.argv[1:], os.environ.get("DB_URL", "")]))), flush=True)
