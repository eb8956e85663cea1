"""The model of ordered grades."""
