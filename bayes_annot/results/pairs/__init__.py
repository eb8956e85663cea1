"""A fit of pairwise comparisons, and its tables."""
