"""`pith acp`: serves an editor over the Agent Client Protocol, on stdin and stdout."""
