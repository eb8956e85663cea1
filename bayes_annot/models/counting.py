"""The closed-form M-step of free probability tables: EM-ROC, and Dawid and Skene's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.draws import Parameters

NEGLIGIBLE = 1e-6
"""An expected number of ratings below this is what EM leaves of a zero."""
REVIVED = 0.01
"""The square root of a probability that is small, and still makes itself felt."""


def lacks_a_class(counts: FloatArray) -> FloatArray:
    """(annotator,): 1 for those who rated no item of some class, from counts (annotator, class, level)."""
    return (counts.sum(axis=-1) < NEGLIGIBLE).any(axis=-1).astype(float)


@dataclass(frozen=True)
class CountingSolver:
    """ML tables are shares of the expected counts, over the items that each annotator rated.

    The vector holds square roots, so that any extrapolation of it is a valid table and a cell can reach zero.
    """

    shape: tuple[int, int, int]  # annotators, classes, levels
    scalar_prevalence: bool = True
    blocks: tuple[int, int] = (0, 0)

    def begin(self, expected: Expectations) -> FloatArray:
        cells, classes = expected.counts["cells"], expected.counts["groups"].sum(axis=0)
        # A class that an annotator never met borrows everyone's row: no likelihood depends on it.
        table = _shares(cells + 1e-250 * _shares(cells.sum(axis=0) + 1e-250))
        return np.sqrt(np.concatenate([table.ravel(), _shares(classes)]))

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self.begin(expected)

    propose = maximise

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        n_classes, counts = self.shape[1], expected.counts
        of_table = _root_gradient(x[:-n_classes].reshape(self.shape), counts["cells"])
        return np.concatenate([of_table.ravel(), _root_gradient(x[-n_classes:], counts["groups"].sum(axis=0))])

    def revived(self, trial: FloatArray, x: FloatArray, stepped: FloatArray) -> FloatArray:
        """The trial vector, with a head start for each cell that is growing back from almost nothing.

        EM multiplies a cell by a factor on each pass. One that fell to 1e-40 gains nothing visible for hundreds of
        passes, so the climb would crawl, or stop short of the optimum. No cell is kept from falling to zero.
        """
        growing = (x > 0) & (stepped > 1.02 * x)
        return np.maximum(np.abs(trial), REVIVED * (growing & (x < REVIVED)))

    def parameters(self, x: FloatArray) -> Parameters:
        n_classes, squares = self.shape[1], x**2
        shares = _shares(squares[-n_classes:])
        confusion = _shares(squares[:-n_classes].reshape(self.shape))
        return {"confusion": confusion, "prevalence": shares[1] if self.scalar_prevalence else shares}

    def log_prior(self, x: FloatArray) -> float:
        return 0.0

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        return self, 0.0

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        cells = expected.counts["cells"]
        # Accuracy weighs each class by its share, so it does not need the row of a class that is empty for everyone.
        met = expected.counts["groups"].sum(axis=0) >= NEGLIGIBLE if self.shape[1] > 2 else slice(None)
        return self.parameters(x) | {"lacks_class": lacks_a_class(cells[:, met])}


def _root_gradient(root: FloatArray, counts: FloatArray) -> FloatArray:
    """Of Σ counts × log _shares(root²)."""
    ones = np.ones(root.shape[-1])
    own = np.divide(counts, root, out=np.zeros_like(root), where=root != 0)
    return 2 * (own - root * (counts @ ones / (root**2 @ ones))[..., None])


def _shares(counts: FloatArray) -> FloatArray:
    return counts / (counts @ np.ones(counts.shape[-1]))[..., None]
