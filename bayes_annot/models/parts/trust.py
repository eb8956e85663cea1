"""A classifier's probabilities as evidence of what an item looks like, trusted as far as the ratings bear them out.

    recalibrated[i] = softmax(trust × log probabilities[i] + trust_offset)
    P(item i's probabilities | it looks like class c) ∝ recalibrated[i, c] / its mean over the items

The classifier counts as one more observer of the item. It may share the crowd's mistakes, above all if it learned from
them, so its agreeing with the crowd says nothing of the link from looks to truth.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Parameters
from bayes_annot.models.parts.item_terms import ItemTerm, TermDerivatives
from bayes_annot.models.parts.priors import Normal

FLOOR = 1e-4
"""This is added to each probability, so that none can rule a class out."""


def log_probabilities(probabilities: FloatArray) -> FloatArray:
    """Return the logs (row, class) that the trust multiplies. A row without probabilities has equal ones."""
    return np.log(np.nan_to_num(probabilities) + FLOOR)


@dataclass(frozen=True, eq=False)
class Trust(ItemTerm):
    """This is the term of the probabilities."""

    apparent: FloatArray  # (class, state), as in `Link`
    trust: tuple[float, float]
    """These are the mean and the sd of the trust's prior."""
    offset_sd: float

    @property
    def priors(self) -> tuple[Normal, Normal]:
        offset = Normal("trust_offset", 0, self.offset_sd, (len(self.apparent),), ("truth",))
        return Normal("trust", *self.trust), offset

    @property
    def dims(self) -> Dims:
        return {"trust_mean": ("truth",)}

    def derived(self, parameters: Parameters, design: Design | None) -> Parameters:
        trust, offset = parameters["trust"], parameters["trust_offset"]
        mean = np.full(offset.shape, 1 / len(self.apparent))
        if design is not None and design.probabilities is not None:
            logs = log_probabilities(design.probabilities[_is_given(design)])
            for draw in np.ndindex(trust.shape):
                mean[draw] = softmax(trust[draw] * logs + offset[draw], axis=1).mean(axis=0)
        return {"trust_mean": mean}

    def log_ratio(self, parameters: Parameters, design: Design) -> FloatArray | None:
        if design.probabilities is None:
            return None
        return np.log(self._by_class(parameters, design) @ self.apparent)

    def sums(self, parameters: Parameters, design: Design, items: FloatArray) -> Parameters:
        """These are the sums of a logistic regression of the rows' apparent classes on their log probabilities."""
        assert design.probabilities is not None
        by_class, is_given = self._by_class(parameters, design), _is_given(design)
        looks = (by_class * (items / (by_class @ self.apparent) @ self.apparent.T))[is_given]
        logs = log_probabilities(design.probabilities[is_given])
        fitted = softmax(parameters["trust"] * logs + parameters["trust_offset"], axis=1)
        logs -= (fitted * logs).sum(axis=1, keepdims=True)

        across = (fitted * logs).sum(axis=0)
        among_offsets = np.diag(fitted.sum(axis=0)) - fitted.T @ fitted
        return {
            "looks": looks.sum(axis=0),
            "fitted_looks": fitted.sum(axis=0),
            "trust_gradient": np.r_[np.vdot(looks, logs), (looks - fitted).sum(axis=0)],
            "trust_information": np.block([[np.vdot(fitted, logs**2), across], [across[:, None], among_offsets]]),
        }

    def derivatives(self, parameters: Parameters, counts: Parameters) -> TermDerivatives:
        information = counts["trust_information"]
        # The rows of the offsets in the information are also the derivatives of the sums of the fitted looks.
        through_the_mean = counts["looks"] / (counts["fitted_looks"] + 1e-100) @ information[1:]
        return TermDerivatives(counts["trust_gradient"] - through_the_mean, information, counts["states"])

    def _by_class(self, parameters: Parameters, design: Design) -> FloatArray:
        """Return the likelihood (..., row, class), which is 1 for a row without probabilities."""
        assert design.probabilities is not None
        scores = parameters["trust"][..., None, None] * log_probabilities(design.probabilities)
        recalibrated = softmax(scores + parameters["trust_offset"][..., None, :], axis=-1)
        ratio = recalibrated / parameters["trust_mean"][..., None, :]
        return np.where(_is_given(design)[:, None], ratio, 1) + 1e-100


def _is_given(design: Design) -> np.ndarray:
    assert design.probabilities is not None
    return np.isfinite(design.probabilities[:, 0])
