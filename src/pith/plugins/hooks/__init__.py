"""Hooks that are programs: pith's own `[[hooks]]`, and those written for Claude Code."""

PLUGINS = ["shell", "claude"]
