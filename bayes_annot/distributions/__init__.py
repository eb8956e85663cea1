"""The PyMC pieces that every model's graph is built from, for use in models of your own."""

import pytensor

from bayes_annot.compile_folder import require_compile_folder
from bayes_annot.distributions.blends import BlendedRatings
from bayes_annot.distributions.ratings import MarginalRatings
from bayes_annot.distributions.tables import binary_table, binormal_table, graded_table
from bayes_annot.distributions.thresholds import OrderedThresholds

require_compile_folder(pytensor.config.base_compiledir)

__all__ = ["BlendedRatings", "MarginalRatings", "OrderedThresholds", "binary_table", "binormal_table", "graded_table"]
