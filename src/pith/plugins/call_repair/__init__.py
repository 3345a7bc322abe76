"""Recovers tool calls that arrive damaged, or as text."""

PLUGINS = ["repair", "arguments"]
