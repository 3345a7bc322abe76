"""What several plug-ins share: files, the shell, git, and small helpers."""
