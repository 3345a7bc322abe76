"""The main job, on a real llama.cpp server with a real model."""

import asyncio
import json
from contextlib import aclosing

from pith import Request, create_agent
from pith.plugins.guided.asking import Asker


def test_an_answer_streams_and_a_resumed_session_finds_its_prefix_cached(cli, llama):
    flags = ["--base-url", llama, "--output", "stream-json", "--set", "sampling.temperature=0"]
    flags += ["--set", "max_output=24", "--set", "features.text_protocol=false"]

    def turn(*words):
        done = cli(*words, *flags)
        assert done.returncode == 0, done.stderr
        events = [json.loads(line) for line in done.stdout.splitlines()]
        return [event["text"] for event in events if event["type"] == "text_delta"], events[-1]["outcome"]

    deltas, first = turn("-p", "What is the capital of France?")
    assert len(deltas) > 1
    assert "".join(deltas).strip() == first["answer"].strip()
    assert "Paris" in first["answer"]

    _, second = turn("-p", "And of Italy?", "--continue")
    assert second["session"] == first["session"]
    assert second["usage"]["cached"] >= first["usage"]["input"] > 100


def test_the_probabilities_of_the_token_after_an_opening(work, llama):
    agent = create_agent(root=work.path, base_url=llama)
    asker = Asker(agent, Request("", (), ()))

    async def ask():
        async with aclosing(agent):
            return await asker.next_tokens("What is the capital of France?", "The capital of France is")

    tokens = asyncio.run(ask())
    assert max(tokens, key=tokens.get) == " Paris" and len(tokens) > 10 and max(tokens.values()) < 0
