"""A normal distribution of all the effects, whose precision is the Fisher information plus the prior's.

Objects, prompts and annotators are crossed, so the exact factor of that matrix would grow faster than the study. Its
correlations are kept among the objects, the prompts and the busiest annotators. Any other effect has only a variance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, cg, splu

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.models.preference.likelihood import PairLikelihood
from bayes_annot.numerics.noise import stratified_noise
from bayes_annot.results.chunks import BUDGET, slices

LEAST_JOINT_SHARE = 0.05
"""An annotator's correlations matter only if they gave this share of all answers, or of the reference's."""
LEAST_LEFT = 0.1
MOST_JOINT_OBJECTS = 1000
"""More objects than this have only their variances, unless a reference or prompts tie them to other effects."""


def joint_effects(likelihood: PairLikelihood) -> BoolArray:
    """Mark the effects whose correlations are kept."""
    layout, effects = likelihood.layout, likelihood.effects
    of_annotators = np.maximum(layout.shares, layout.say) >= LEAST_JOINT_SHARE
    of_objects = len(layout.objects) <= MOST_JOINT_OBJECTS or "favour" in effects or "prompt_effect" in effects
    by_dim: dict[str, BoolArray | bool] = {"annotator": of_annotators, "object": of_objects}
    return np.concatenate([np.broadcast_to(by_dim.get(one.dim or "", True), one.size) for one in effects.values()])


def _kept_root(root: sparse.csr_array, is_joint: BoolArray, doubts: FloatArray) -> sparse.csr_array:
    """Return the root of the information that is kept: that of the joint effects, and a number for each other one.

    A comparison tells less of an effect where others are in doubt too. So where a correlation is left out, each row is
    discounted by the leverage that those others have on it, as the last draws show it.
    """
    of_joint, of_alone = (sparse.csr_array(root @ sparse.diags_array(1.0 * part)) for part in (is_joint, ~is_joint))
    squares, variance = of_alone.power(2), (doubts**2).mean(axis=1)
    by_joint, by_alone = ((of_joint @ doubts) ** 2).mean(axis=1), squares @ variance
    left_for_joint, left_for_alone = (1 - by_alone).clip(LEAST_LEFT), (1 - by_alone - by_joint).clip(LEAST_LEFT)
    alone = left_for_alone @ squares + squares.power(2).sum(axis=0) * variance  # its own leverage is no discount
    return sparse.vstack(
        [of_joint * np.sqrt(left_for_joint)[:, None], sparse.diags_array(np.sqrt(alone))], format="csr"
    )


@dataclass(frozen=True, eq=False)
class Normal:
    """This distribution is centred on zero, and keeps the mean discrimination where it is."""

    information_root: sparse.csr_array
    """The Fisher information is its transpose times itself."""
    kept_root: sparse.csr_array
    """This is the same for the information that is kept."""
    sd: FloatArray  # (effect,): of the prior
    is_joint: BoolArray
    factor: SuperLU
    fixed: FloatArray
    """This is the unit vector that no step or draw may move along, or all zero."""
    along_fixed: FloatArray
    """This is the regression of the effects on that direction."""

    @classmethod
    def at(
        cls, likelihood: PairLikelihood, theta: FloatArray, information: FloatArray, sd: FloatArray, doubts: FloatArray
    ) -> Self:
        """Factorise the precision, given the information in each lead and threshold."""
        root = likelihood.information_root(theta, information, doubts)
        is_joint = joint_effects(likelihood)
        kept = _kept_root(root, is_joint, doubts)
        # The prompts' effects come first in the vector, so they are eliminated prompt by prompt.
        precision = sparse.csc_array(kept.T @ kept + sparse.diags_array(sd**-2))
        factor = splu(
            precision, permc_spec="NATURAL", diag_pivot_thresh=0, panel_size=2, relax=1, options={"SymmetricMode": True}
        )

        fixed, along_fixed = np.zeros((2, len(sd)))
        if "discrimination" in likelihood.places:
            shares = likelihood.layout.shares
            fixed[likelihood.places["discrimination"]] = shares / np.linalg.norm(shares)
            along_fixed = factor.solve(fixed)
            along_fixed /= fixed @ along_fixed
        return cls(root, kept, sd, is_joint, factor, fixed, along_fixed)

    def covariance_times(self, vectors: FloatArray) -> FloatArray:
        """Multiply a vector, or each column of a matrix, by the covariance."""
        free = self.factor.solve(vectors)
        return free - np.multiply.outer(self.along_fixed, self.fixed @ free)

    def newton_step(self, gradient: FloatArray, damping: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Solve for the step under the whole information, by conjugate gradients that this distribution guides."""

        def allowed(vector: FloatArray) -> FloatArray:
            return vector - self.fixed * (self.fixed @ vector)

        def precision_times(step: FloatArray) -> FloatArray:
            return allowed(self.information_root.T @ (self.information_root @ step) + step / self.sd**2 + damping(step))

        precision, guide = (
            LinearOperator(self.factor.shape, one, dtype=float) for one in (precision_times, self.covariance_times)
        )
        return cg(precision, allowed(gradient), rtol=0.03, maxiter=30, M=guide)[0]

    def draws_from(self, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Turn standard noise (row of `kept_root`, then effect; draw) into draws (effect, draw).

        They also show each effect's degrees of freedom: the share of its precision that is due to the data.
        """
        of_data, of_prior = self.kept_root.T @ noise[: -len(self.sd)], noise[-len(self.sd) :] / self.sd[:, None]
        draws = self.covariance_times(of_data + of_prior)
        return draws, 1 - (draws * of_prior).mean(axis=1) - self.fixed**2

    def marginal_draws(self, wanted: IntArray, n: int, rng: np.random.Generator) -> FloatArray:
        """Return n draws (effect, draw) of these effects alone, in mirrored pairs."""
        is_joint = self.is_joint[wanted]
        joint, columns = wanted[is_joint], [np.empty((is_joint.sum(), 0))]
        for part in slices(len(joint), 5 * BUDGET // len(self.sd)):
            units = np.zeros((len(self.sd), part.stop - part.start), order="F")
            units[joint[part], np.arange(units.shape[1])] = 1
            columns.append(self.factor.solve(units)[joint])
        variances, directions = np.linalg.eigh(np.hstack(columns))

        draws = stratified_noise(n, len(wanted), rng).T
        draws[is_joint] = directions * np.sqrt(variances.clip(0)) @ draws[is_joint]
        own_precision = self.kept_root.power(2).sum(axis=0) + self.sd**-2
        draws[~is_joint] /= np.sqrt(own_precision[wanted[~is_joint], None])
        return draws - np.outer(self.along_fixed[wanted], self.fixed[wanted] @ draws)
