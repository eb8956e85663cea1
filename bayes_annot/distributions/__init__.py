"""The PyMC pieces that every model's graph is built from, for use in models of your own."""

from bayes_annot.distributions.ratings import MarginalRatings
from bayes_annot.distributions.tables import binary_table, binormal_table, graded_table
from bayes_annot.distributions.thresholds import OrderedThresholds

__all__ = ["MarginalRatings", "OrderedThresholds", "binary_table", "binormal_table", "graded_table"]
