"""What several features share, and that has nothing to do with the machine."""
