"""Skills and commands that are written in Markdown."""

PLUGINS = ["skills", "commands"]
