"""Plots of a fit. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from bayes_annot.plots.classes import confusion, prevalence
from bayes_annot.plots.curves import roc
from bayes_annot.plots.feature_space import expertise
from bayes_annot.plots.items import consensus, reliability
from bayes_annot.plots.latent import densities, thresholds
from bayes_annot.plots.operation import drift, expected_accuracy
from bayes_annot.plots.pairs import head_to_head, position_bias, ranking
from bayes_annot.plots.replicates import predictive
from bayes_annot.plots.scores import annotators
from bayes_annot.plots.sizing import power
from bayes_annot.plots.studies import conditions, leaderboard, reference
from bayes_annot.plots.usage import scale_use

__all__ = [
    "annotators",
    "conditions",
    "confusion",
    "consensus",
    "densities",
    "drift",
    "expected_accuracy",
    "expertise",
    "head_to_head",
    "leaderboard",
    "position_bias",
    "power",
    "predictive",
    "prevalence",
    "ranking",
    "reference",
    "reliability",
    "roc",
    "scale_use",
    "thresholds",
]
