"""The model of pairwise preferences."""
