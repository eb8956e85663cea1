"""Tables of pairwise comparisons become `Pairs`."""
