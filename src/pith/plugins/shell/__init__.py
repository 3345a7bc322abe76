"""Commands, in the foreground and in the background."""

PLUGINS = ["bash", "jobs", "jobs.command"]
