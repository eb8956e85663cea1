"""The E-step of a model that is made of parts."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import Design, item_log_weight
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.links import IMPOSSIBLE
from bayes_annot.models.protocols import Expectations
from bayes_annot.numerics.mixture import TINY


@dataclass(frozen=True, eq=False)
class MixtureEStep:
    """Its counts are the gradient of the log likelihood in the logs of the three tables.

    They are "states" by state, "cells" by annotator, state and level, and "link" by class and state.
    """

    parts: Parts

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        return self.counted(design, self.parts.states.start(design, attempt, seed))

    def counted(self, design: Design, chances: FloatArray) -> Expectations:
        """Return the counts that these probabilities (row, state) give."""
        items = chances * design.weight[:, None]
        return Expectations(-np.inf, {"states": items.sum(axis=0), "cells": self.parts.likelihood.cells(design, items)})

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        parts, n_checked = self.parts, len(design.checked)
        groups, checked_groups = design.by_prior, design.prior_group[design.checked]
        log_prior = parts.item_log_prior(parameters, groups)
        log_prior = np.broadcast_to(log_prior, (max(groups.n_rows, 1), log_prior.shape[1])).copy()

        if n_checked:
            by_class = class_log_weights(parameters, design.checked_rows)
            largest = by_class.max(axis=1, keepdims=True)
            evidence = parts.evidence(parameters, design.checked_rows, np.exp(by_class - largest))
            log_prior[checked_groups] += largest + np.log(evidence.by_state + TINY)

        log_likelihood, items, counts = parts.likelihood.expect(parameters, design, log_prior)
        counts["states"] = items.sum(axis=0)
        if n_checked:
            counts |= evidence.gradients(items[checked_groups] / (evidence.by_state + TINY))
            counts["n_checked"] = np.array(design.checked_rows.weight.sum())
        for term in parts.item_terms:
            counts |= term.sums(parameters, groups, items)
        return Expectations(float(log_likelihood), counts)


def class_log_weights(parameters: Parameters, design: Design, n_axes: int = 0) -> FloatArray:
    """Return the log likelihood (row, ..., class) of the rows' gold and of any evidence of the user's.

    The parameters have `n_axes` leading axes.
    """
    gold = design.gold[:, None]
    is_allowed = (gold == np.arange(len(design.layout.classes))) | (gold == UNKNOWN)
    by_gold = np.expand_dims(np.where(is_allowed, 0, IMPOSSIBLE), tuple(range(1, 1 + n_axes)))
    by_evidence = item_log_weight(parameters, design.position)
    return by_gold if by_evidence is None else by_gold + by_evidence
