"""Notices replies that make no progress."""

PLUGINS = ["loop_stop", "quality"]
