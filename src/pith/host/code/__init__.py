"""Parsing source code with tree-sitter."""
