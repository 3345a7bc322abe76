"""The guided workflow's settings."""

from typing import Literal

from pith import Section
from pith.host.settings import Count, Seconds


class GuidedSettings(Section):
    workflow: Literal["auto", "guided", "free"] = "auto"
    """Who takes the steps of a change: pith, or the model. `auto` guides a model under 7B, or one without tools."""
    guided_tries: Count = 6
    """Candidates that the guided workflow asks for at one place. Over several places it takes up to twice as many."""
    guided_seconds: Seconds = 300
    """Seconds after which the guided workflow starts no further try."""
