"""A project's tests: the command that runs them, what its output says, and which failures a task is about."""
