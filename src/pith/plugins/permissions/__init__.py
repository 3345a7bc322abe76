"""Which calls run, which need approval, and which never run."""

PLUGINS = ["pithignore", "claude_rules", "approval", "plan"]
