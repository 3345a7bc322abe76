import asyncio
import time
from contextlib import aclosing
from random import uniform

from pith import CodingAgent, Model, ModelError, Plugin, Request, Stream
from pith.events import Notice, Restarted
from pith.models.probe import LONGEST_LOADING

PLUGIN = Plugin("retry", "Sends a request again after a temporary error.", stage="model")

FIRST_WAIT = 0.5
LONGEST_WAIT = 30
LONGEST_RETRY_AFTER = 300


def setup(agent: CodingAgent) -> None:
    agent.wrap_model(lambda model: Retrying(model, agent.settings.retries))


class Retrying:
    def __init__(self, inner: Model, retries: int) -> None:
        self.inner, self.info, self.retries = inner, inner.info, retries
        self._was_reached = False

    async def stream(self, request: Request) -> Stream:
        failures, loading_since = 0, None
        while True:
            began, wait = False, FIRST_WAIT
            try:
                async with aclosing(self.inner.stream(request)) as items:
                    async for item in items:
                        began = self._was_reached = True
                        yield item
                return
            except ModelError as error:
                self._was_reached |= error.fault != "unreachable"
                if error.fault != "loading":
                    wait, failures = self._wait(error, failures), failures + 1
                    again = f"Trying again in {wait:.1f} s ({failures} of {self.retries})."
                    yield Notice("retry", f"{error} {again}", "warning")
                elif loading_since is None:
                    loading_since = time.monotonic()
                    yield Notice("retry", f"{error} Waiting for it.")
                elif time.monotonic() - loading_since > LONGEST_LOADING:
                    raise ModelError("The model never finished loading. See the server's log.", "transient") from None
            if began:
                yield Restarted()
            await asyncio.sleep(wait)

    def _wait(self, error: ModelError, failures: int) -> float:
        """Seconds until the next try. Raises where there should be none."""
        # An address that never answered is most likely wrong; one that did is most likely restarting.
        if error.fault != "transient" and not (error.fault == "unreachable" and self._was_reached):
            raise error
        if failures >= self.retries:
            raise ModelError(f"{error} Gave up after {failures + 1} tries; try again later.", error.fault)
        if error.wait is None:
            return min(FIRST_WAIT * 2.0**failures, LONGEST_WAIT) * uniform(0.8, 1.2)
        if error.wait > LONGEST_RETRY_AFTER:
            minutes = error.wait / 60
            raise ModelError(f"{error} It asks for a wait of {minutes:.0f} minutes; try again then.", error.fault)
        return error.wait
