"""The closed-form M-step of free probability tables: EM-ROC, and Dawid and Skene's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.protocols import Expectations

NEGLIGIBLE = 1e-6
"""An expected number of ratings below this is what EM leaves of a zero."""
REVIVED = 0.01
"""This is the square root of a probability that is small, and still makes itself felt."""


def lacks_a_class(counts: FloatArray) -> FloatArray:
    """Return 1 for each annotator who rated no item of some class, from counts (annotator, class, level)."""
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
        """Return the square roots of the shares of the expected counts: the tables' first, and then the classes'."""
        cells = expected.counts["cells"]  # (annotator, class, level)
        classes = expected.counts["states"]
        # A class that an annotator never met borrows everyone's row: no likelihood depends on it.
        pooled = _shares(cells.sum(axis=0) + 1e-250)
        table = _shares(cells + 1e-250 * pooled)
        return np.sqrt(np.concatenate([table.ravel(), _shares(classes)]))

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return the M-step, which is exact and so does not depend on `x`."""
        return self.begin(expected)

    def ascent(self, x: FloatArray, expected: Expectations) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the M-step."""
        return self.gradient(x, expected), self.begin(expected)

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return the log likelihood's gradient, by Fisher's identity, if `expected` is the E-step at `x`."""
        n_classes = self.shape[1]
        of_table = _root_gradient(x[:-n_classes].reshape(self.shape), expected.counts["cells"])
        of_classes = _root_gradient(x[-n_classes:], expected.counts["states"])
        return np.concatenate([of_table.ravel(), of_classes])

    def revived(self, trial: FloatArray, x: FloatArray, stepped: FloatArray) -> FloatArray:
        """Return the trial vector, with a head start for each cell that is growing back from almost nothing.

        EM multiplies a cell by a factor on each pass. One that fell to 1e-40 gains nothing visible for hundreds of
        passes, so the climb would crawl, or stop short of the optimum. No cell is kept from falling to zero.
        """
        growing = (x > 0) & (stepped > 1.02 * x)
        return np.maximum(np.abs(trial), REVIVED * (growing & (x < REVIVED)))

    def parameters(self, x: FloatArray) -> Parameters:
        """Square and normalise the vector, to give the confusion matrices and the prevalence."""
        n_classes = self.shape[1]
        squares = x**2
        shares = _shares(squares[-n_classes:])
        confusion = _shares(squares[:-n_classes].reshape(self.shape))
        return {"confusion": confusion, "prevalence": shares[1] if self.scalar_prevalence else shares}

    def log_prior(self, x: FloatArray) -> float:
        """Return zero, as maximum likelihood has no prior."""
        return 0.0

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        """Return the same solver and no change, as there are no spreads to fit."""
        return self, 0.0

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        """Return the final parameters, with a mark on each annotator whose table the data leave undefined."""
        cells = expected.counts["cells"]
        # Accuracy weighs each class by its share, so it does not need the row of a class that is empty for everyone.
        met = expected.counts["states"] >= NEGLIGIBLE if self.shape[1] > 2 else slice(None)
        return self.parameters(x) | {"lacks_class": lacks_a_class(cells[:, met])}


def _root_gradient(root: FloatArray, counts: FloatArray) -> FloatArray:
    """Return the gradient in `root` of Σ counts × log _shares(root²)."""
    ones = np.ones(root.shape[-1])
    of_cell = np.divide(counts, root, out=np.zeros_like(root), where=root != 0)
    of_normaliser = root * (counts @ ones / (root**2 @ ones))[..., None]
    return 2 * (of_cell - of_normaliser)


def _shares(counts: FloatArray) -> FloatArray:
    """Normalise counts along their last axis."""
    return counts / (counts @ np.ones(counts.shape[-1]))[..., None]
