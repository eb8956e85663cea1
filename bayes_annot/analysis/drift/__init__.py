"""Annotators whose work changes with time."""
