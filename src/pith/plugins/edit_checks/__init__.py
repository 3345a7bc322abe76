"""Checks before and after a change to a file."""

PLUGINS = ["elision_guard", "shrink_guard", "overwrite_guard", "syntax_check", "lint"]
