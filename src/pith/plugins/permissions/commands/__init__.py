"""Decides whether a shell command only reads."""
