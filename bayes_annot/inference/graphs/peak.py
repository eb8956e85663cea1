"""The peak of any graph's posterior and the normal distribution around it, with derivatives from PyTensor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from scipy.optimize import minimize

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.inference.laplace import normal
from bayes_annot.inference.options import EMOptions
from bayes_annot.numerics.noise import mirrored_pairs

IN_PYTHON = pytensor.compile.Mode(linker="py", optimizer="fast_compile").including(
    "local_check_parameter_to_ninf_switch"
)
"""Compiling a graph takes half a minute, which a few hundred gradients do not repay."""
OUTSIDE = 1e6
"""To the line search, a point without density lies so far below the start."""


@dataclass(frozen=True, eq=False)
class Peak:
    """This is where a climb ended."""

    x: FloatArray
    converged: bool
    n_iter: int


@dataclass(frozen=True, eq=False)
class Surface:
    """This is a log posterior in unconstrained coordinates, with their Jacobian, as EM and NUTS have it too."""

    posterior: LogPosterior

    def __call__(self, x: FloatArray) -> tuple[float, FloatArray]:
        """Return the log density and its gradient."""
        with np.errstate(all="ignore"):
            value, *gradients = self._function(*self.posterior.arguments(x))
        return float(value), np.concatenate([np.ravel(gradient) for gradient in gradients])

    def climb(self, x: FloatArray, options: EMOptions) -> Peak:
        """Find a peak by L-BFGS, from this vector."""
        at_start = self(x)[0]
        if not np.isfinite(at_start):
            raise DataError(
                "The PyMC model has no density at its initial point. Check that probabilities lie from 0 to 1 and "
                "thresholds rise, or give its variables an initval."
            )

        def loss(x: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = self(x)
            is_inside = np.isfinite(value) and np.isfinite(gradient).all()
            return (-value, -gradient) if is_inside else (OUTSIDE - at_start, np.zeros(len(x)))

        settings = {"maxfun": options.max_iter, "maxiter": options.max_iter, "ftol": options.tol / 100, "maxcor": 30}
        found = minimize(loss, x, jac=True, method="L-BFGS-B", options=settings)
        return Peak(found.x, bool(found.success or np.abs(found.jac).max() < 1e-2), int(found.nfev))

    def normal_draws(self, peak: FloatArray, n: int | None, *, seed: int, progress: bool) -> FloatArray:
        """Return vectors from the normal distribution that has the curvature at the peak."""
        rng, n = np.random.default_rng(seed), normal.number_of_draws(n, len(peak))
        noise = rng.standard_normal(((n + 1) // 2, len(peak)))
        curvature = normal.products_at(peak, lambda x: self(x)[1])
        return peak + mirrored_pairs(normal.factorised(normal.by_columns(curvature, len(peak), progress), noise), n)

    @cached_property
    def _function(self) -> Any:
        logp, inputs = rewrite_pregrad(self.posterior.logp), self.posterior.inputs
        gradients = pt.grad(logp, inputs, disconnected_inputs="ignore")
        return pytensor.function(inputs, [logp, *gradients], mode=IN_PYTHON, on_unused_input="ignore")
