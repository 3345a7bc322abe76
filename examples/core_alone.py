"""ten_lines.py again, on pith.core alone: a model, a tool, and the loop.

    python core_alone.py http://localhost:8080/v1 MODEL "Count the lines of Python here."

The core adds checked arguments, errors as feedback, events, the seams and a journal. It has no features,
so there is still no approval and no sandbox: try it only in a container.
"""

import asyncio
import json
import subprocess
import sys

import httpx2

from pith.core.agent import Agent
from pith.core.messages import Call, Reply, Result
from pith.core.model import ModelInfo


class Chat:
    """A model is one method: a request in, a reply out."""

    def __init__(self, url, name):
        self.url, self.info = url, ModelInfo(name)

    async def stream(self, request):
        specs = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        body = {
            "model": self.info.name,
            "messages": [on_the_wire(message) for message in request.messages],
            "tools": [{"type": "function", "function": spec} for spec in specs],
        }
        async with httpx2.AsyncClient(timeout=None) as client:
            response = await client.post(f"{self.url}/chat/completions", json=body)
        said = response.raise_for_status().json()["choices"][0]["message"]
        calls = [
            Call(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
            for call in said.get("tool_calls") or []
        ]
        yield Reply(said.get("content") or "", calls=tuple(calls))


def on_the_wire(message):
    if isinstance(message, Result):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not isinstance(message, Reply):
        return {"role": "user", "content": message.text}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text} | ({"tool_calls": calls} if calls else {})


url, model, task = sys.argv[1:]
agent = Agent(Chat(url, model))


@agent.tool
def bash(command: str) -> str:
    """Run a command."""
    return subprocess.getoutput(command)


print(asyncio.run(agent.run_async(task)).answer)
