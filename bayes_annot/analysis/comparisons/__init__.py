"""Annotators side by side, and scores from parts of their ROC curves."""
