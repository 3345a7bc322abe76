"""The whole idea of a coding agent, with nothing but an HTTP client.

    python ten_lines.py http://localhost:8080/v1 MODEL "Count the lines of Python here."

It runs whatever the model says, as you and unasked, so try it only in a container. It leaves out all that
the rest of pith is for: approval, a sandbox, undo, masked secrets, timeouts, limits on steps and output,
streaming, retries, the repair of broken calls, saved sessions, and what to do when the window fills.
"""

import json
import subprocess
import sys

import httpx2

url, model, task = sys.argv[1:]
shape = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
tools = [{"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": shape}}]
messages = [{"role": "user", "content": task}]
while True:
    request = {"model": model, "messages": messages, "tools": tools}
    reply = httpx2.post(f"{url}/chat/completions", json=request, timeout=None).json()["choices"][0]["message"]
    messages.append(reply)
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        output = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
print(reply["content"])
