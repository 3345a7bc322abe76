"""Running and parsing shell commands."""
