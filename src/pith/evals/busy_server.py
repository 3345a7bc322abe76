"""llama.cpp reads on to the end of its batch after a client has gone, which would use up the next task's time."""

import asyncio
import time

from pith.agent.settings import Settings
from pith.models import http

LONGEST_WAIT, POLL = 120, 0.5  # seconds


async def wait_for_the_batch(settings: Settings) -> None:
    """Until a request that is in progress ends. The others, if there are any, belong to tasks that still run."""
    deadline, at_first = time.monotonic() + LONGEST_WAIT, await _in_progress(settings)
    while at_first and time.monotonic() < deadline and at_first <= await _in_progress(settings):
        await asyncio.sleep(POLL)


async def _in_progress(settings: Settings) -> set[int]:
    url = http.normalize_url(settings.base_url or "").removesuffix("/v1")
    headers = http.Key(settings.api_key or "").headers(None)
    status, slots = await asyncio.to_thread(http.fetch, f"{url}/slots", headers, LONGEST_WAIT)
    return {slot["id_task"] for slot in slots if slot["is_processing"]} if status == 200 else set()
