"""Runs the project's tests, and reports what was checked."""

PLUGINS = ["report", "attempts"]
