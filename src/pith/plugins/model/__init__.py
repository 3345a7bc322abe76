"""Retries, cost and fallback for the agent's model, and the commands that change it."""

PLUGINS = ["options", "retry", "cost", "fallback", "unparsed_calls", "local_key", "commands", "session_model"]
