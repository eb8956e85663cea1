"""Agreement statistics, which need no model. `comparisons/inter_rater.py` chooses among them."""
