"""The methods, for pairwise comparisons."""
