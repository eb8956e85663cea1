"""The share of each class in groups of items."""
