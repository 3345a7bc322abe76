"""Puts retries around the model."""

from __future__ import annotations

from pith import CodingAgent, Plugin
from pith.models.retry import Retrying

PLUGIN = Plugin("retry", "Sends a request again after a temporary error.", stage="model")


def setup(agent: CodingAgent) -> None:
    agent.wrap_model(lambda model: Retrying(model, agent.settings.retries))
