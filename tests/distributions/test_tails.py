"""A table's far tails, as PyMC's own samplers meet them once PyTensor has rewritten the graph."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

from bayes_annot.distributions import graded_table


@pytest.mark.parametrize("mode", ["FAST_COMPILE", pytest.param("NUMBA", marks=pytest.mark.slow)])
def test_a_sharp_annotators_log_table_and_its_gradient_are_right_in_the_tails(mode):
    discrimination, thresholds, traits = pt.vector(), np.array([[-1.0, 0.5]]), np.array([-3.0, 3.0])
    middle = pt.log(graded_table(discrimination, thresholds, traits))[0, :, 1]
    value, gradient = pytensor.function([discrimination], [middle, pt.grad(middle.sum(), discrimination)], mode)([5.0])

    def exact(a):
        return np.log(
            [stats.norm.sf(3 * a - 1) - stats.norm.sf(3 * a + 0.5), np.diff(stats.norm.cdf(thresholds[0] - 3 * a))[0]]
        )

    np.testing.assert_allclose(value, exact(5.0), rtol=1e-10)
    np.testing.assert_allclose(gradient, (exact(5 + 1e-5) - exact(5 - 1e-5)).sum() / 2e-5, rtol=1e-6)
