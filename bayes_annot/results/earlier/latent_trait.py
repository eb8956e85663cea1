"""The latent trait of formats 1 and 2, whose insight weighed surprises."""

from dataclasses import dataclass, field
from typing import ClassVar, cast

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Dims, Draws, Parameters, n_draws, one_draw, take_draws
from bayes_annot.models.latent_trait.groups import InGroups
from bayes_annot.models.latent_trait.link import Probit
from bayes_annot.models.latent_trait.model import LatentTrait
from bayes_annot.models.latent_trait.response import Grouped, perceived_sd
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.numerics.mixture import TINY
from bayes_annot.results.earlier.common import Earlier, in_raw_units, recast

SURE = 1e-12
DIMS: Dims = {
    "link": ("link_coordinate",),
    **dict.fromkeys(("typical_insight", "insight_sd", "face_value"), ()),
    **dict.fromkeys(("insight", "own_insight"), ("annotator",)),
}


@dataclass(frozen=True)
class EarlierTrait(Earlier, LatentTrait):
    """This is the latent trait as an earlier release fitted it.

        θ ~ one of two normals, at −m and m with sd s, where m² + s² = 1
        P(rating > k | θ) = Φ(discrimination θ + loading u − thresholds[k])
        P(z = 1 | θ) = Φ(slope (θ − cut))

    On the probit scale, an item's probability is then moved by Σ insight × surprise, where a rating's surprise is the
    error of perception behind it. The priors are of the discrimination itself, and of the thresholds in its units.
    """

    separation: tuple[float, float] = field(default=(0.0, 1.0), kw_only=True)
    items_to_shape: float = field(default=0.0, kw_only=True, repr=False)

    insight_log_sd: float = field(default=1.0, kw_only=True)

    name: ClassVar = "latent_trait"
    successor: ClassVar = LatentTrait
    kept: ClassVar = ("groups", "prevalence", "deciding_level", "prevalence_sd")

    @property
    def reach(self) -> float:
        return 4.5

    @property
    def group_nodes(self) -> int:
        return 2 * ((self.nodes or 41) // 5) + 1

    def compose(self, layout: Layout) -> Parts:
        parts = super().compose(layout)
        link = recast(parts.link, _Surprised, insight=None, scale=self.insight_prior)
        response = in_raw_units(parts.response)
        return Parts(parts.states, response, link, InGroups(response) if isinstance(response, Grouped) else None)

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | DIMS

    def insight_shift(self, draws: Draws, layout: Layout) -> FloatArray | None:
        """Without gold, format 2 took an insight for the correlation of an annotator's error with the truth's noise."""
        if "insight_shift" in draws or "insight_sd" not in draws:
            return draws.get("insight_shift")
        parts = self.parts(layout)
        link, weights = cast(Probit, parts.link), np.exp(parts.states.log_weights(draws))
        joint, nodes = np.exp(parts.log_joint(draws)) + TINY, link.trait.nodes
        shares = joint.sum(axis=-1)
        variance_within = weights @ nodes**2 - ((joint @ nodes) ** 2 / shares).sum(axis=-1)
        density = (weights * np.exp(-(link.distance(draws) ** 2) / 2)).sum(axis=-1) / np.sqrt(2 * np.pi)
        sd = np.sqrt(1 + draws["discrimination"] ** 2 * variance_within[..., None] + draws.get("loading", 0) ** 2)
        return draws["insight"] * (density / shares.prod(axis=-1))[..., None] / sd


@dataclass(frozen=True, eq=False, kw_only=True)
class _Surprised(Probit):
    """Format 1 holds one estimate of each insight and averages over its prior, and format 2 holds draws."""

    scale: float

    @property
    def is_a_table(self) -> bool:
        return False

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        if "insight" not in parameters:
            return super().chances(parameters, states, design)
        if len(states) == 1:
            positive = self._positive(parameters, states[0], design)
        else:
            each = (take_draws(parameters, slice(k, k + 1)) for k in range(n_draws(parameters)))
            positive = np.concatenate([self._positive(*one, design) for one in zip(each, states, strict=True)])
        return np.stack([1 - positive, positive], axis=-1)

    def _positive(self, draws: Draws, states: FloatArray, design: Design) -> FloatArray:
        """Return P(positive) as (draw, row), for draws of the link that share their annotators."""
        annotators = one_draw(draws, 0)
        surprise = _surprises(annotators, design, states @ self.trait.nodes)
        by_trait = ndtr(self.distance(draws)) @ states.T
        if "insight_sd" not in draws:
            widening = np.sqrt(1 + self.scale**2 * surprise.power(2).sum(axis=1))
            return ndtr(ndtri(by_trait.clip(0, 1)) + surprise @ annotators["insight"] / widening)

        surprise.data *= ~np.isin(surprise.indices, self.known)
        of_own, of_typical = (
            draws["insight_sd"][:, None] ** 2 * surprise.power(2).sum(axis=1),
            self.scale * surprise.sum(axis=1),
        )
        margin = ndtri(by_trait.clip(SURE, 1 - SURE)) + draws["face_value"][:, None] * self._leans(annotators, design)
        return ndtr((margin * np.sqrt(1 + of_own + of_typical**2) + (surprise @ draws["insight"].T).T).clip(-8, 8))

    def _leans(self, annotators: Parameters, design: Design) -> FloatArray:
        """Return how far each row's annotators' shares of positive ratings lie above everyone's, where those differ."""
        thresholds = annotators["thresholds"] / perceived_sd(annotators)[:, None]
        positive = self.votes[0] + ndtr(-thresholds) @ np.diff(self.votes)
        overall = self.say @ positive
        between = self.say @ (positive - overall) ** 2 / (overall * (1 - overall) + 1e-3)
        by_cell = np.r_[(positive - overall) * between**2, [0] * design.is_new].repeat(design.layout.n_levels)
        return design.counts @ by_cell / np.maximum(design.counts.sum(axis=1), 1)


def _surprises(annotators: Parameters, design: Design, trait: FloatArray) -> sparse.csr_array:
    """Return the mean error of perception (row, annotator) behind the ratings of items at this trait (row,)."""
    n_annotators, n_levels = design.layout.usage.shape
    ratings = design.counts[:, : n_annotators * n_levels].tocoo()
    annotator, level = np.divmod(ratings.col, n_levels)
    edges = np.pad(annotators["thresholds"], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    perceived = annotators["discrimination"][annotator] * trait[ratings.row]
    low, high = ((edges[annotator, level + side] - perceived).clip(-5, 5) for side in (0, 1))
    error = (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi) / (ndtr(high) - ndtr(low) + 1e-12)
    return sparse.csr_array((ratings.data * error, (ratings.row, annotator)), (design.n_rows, n_annotators))
