"""Which tools the model has, and how much of a result it sees."""

PLUGINS = ["toolset", "truncate", "gateway"]
