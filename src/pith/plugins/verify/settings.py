"""The settings of `verify` and of further attempts."""

from typing import Annotated

from msgspec import Meta

from pith import Section
from pith.host.settings import Count, Seconds


class VerifySettings(Section):
    verify: str | None = None
    """A command that must exit 0 before a task counts as done."""
    verify_rounds: Annotated[int, Meta(ge=0)] = 3
    """How often in one attempt the model is sent back to fix a failing `verify`."""
    verify_timeout: Seconds = 600
    """Seconds that `verify` may run."""
    attempts: Count = 1
    """Fresh attempts from the same start, until `verify` passes."""
