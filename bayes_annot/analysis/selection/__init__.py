"""Choosing among models, and testing one by simulation."""
