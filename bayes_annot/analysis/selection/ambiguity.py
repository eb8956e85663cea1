"""How far the truth of an item with features may differ from what its annotators see."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import expit, logit, logsumexp

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.inference.budget import checked_design
from bayes_annot.inference.methods import Job
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.likelihood import log_classifier, rated_u
from bayes_annot.models.expertise.link import TruthLink
from bayes_annot.models.expertise.model import Expertise

MOST_ITEMS = 20_000
USUAL, WEIGHT = np.array([0.125, 0.05]), np.array([8, 20])
"""The modes of the Beta priors of the ambiguity and the lapse, and how many observations each is worth."""


def calibrated_expertise(data: Ratings) -> Expertise:
    """The expertise model, with its ambiguity and lapse set by empirical Bayes from a first fit without gold.

    The truth is taken to stray from the class that annotators see as often as one annotator does for the same reason.
    That shows in the ratings: if a share of them are fresh draws of the classifier, annotators disagree where it is in
    doubt, and about the classes that it confuses, which slips of their own would not do. Only gold shows the lapse.
    """
    from scipy.optimize import minimize  # slow to import

    paper, rated = Expertise(), np.unique(data.item_codes)
    some = take_items(data, np.sort(np.random.default_rng(0).permutation(rated)[:MOST_ITEMS]))
    gold, design = paper.design(some).gold, checked_design(paper, some := replace(some, gold=None))
    draws = Job(paper, some, design, seed=0).point(with_prior=True).draws
    design = cast(FeatureDesign, design)
    noise, u = paper.noise_model(design.layout), rated_u(draws, design)
    log_classes, known = log_classifier(draws, design.features)[:, 0], np.flatnonzero(gold != UNKNOWN)
    classes, seen = np.exp(log_classes), paper.item_probabilities(draws, design)[0]
    base_rates = (seen.sum(axis=0) + 1) / (seen.sum() + seen.shape[1])

    def loss(free: FloatArray) -> float:
        """Annotators' skill is rescaled, as the first fit has blamed them for the ambiguity."""
        shares, scaled = expit(free[:2]), u * np.exp(free[2])
        own = np.exp(noise.log_likelihood(scaled, design.annotator, design.level, draws)[:, 0])
        mixed = (1 - shares[0]) * own + shares[0] * (own * classes[design.item]).sum(axis=1, keepdims=True)
        of_ratings = logsumexp(log_classes + design.sum_by_item(np.log(mixed)), axis=1).sum()
        link = TruthLink(shares[0], shares[1], base_rates)
        of_gold = np.log((link.kept * seen[known] + link.redrawn(classes[known]))[np.arange(len(known)), gold[known]])
        prior = WEIGHT @ (USUAL * np.log(shares) + (1 - USUAL) * np.log1p(-shares))
        return -float(of_ratings + of_gold.sum() + prior)

    found = minimize(loss, [*logit(USUAL), 0], method="L-BFGS-B", bounds=[(-6, 3), (-6, 0), (-1, 2)]).x
    ambiguity, lapse = expit(found[:2]).round(3).tolist()
    return Expertise(ambiguity=ambiguity, lapse=lapse, base_rates=tuple(base_rates.round(6).tolist()))
