"""Recovers tool calls that arrive damaged, or as text. Parsing does no I/O, and takes linear time."""

PLUGINS = ["repair", "arguments"]
