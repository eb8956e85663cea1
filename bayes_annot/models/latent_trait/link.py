"""From the trait to the truth: P(z = 1 | θ) = Φ(slope (θ − cut)). Ratings say nothing of it. Gold does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.latent_trait.response import standard
from bayes_annot.models.parts.links import Link
from bayes_annot.models.parts.states import Trait
from bayes_annot.numerics import bivariate
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.tables import SIDE

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

STEEPEST = 8.0
"""The slope's upper limit. No trait settles the truth entirely, and the grid resolves a link this steep."""
EDGE = 1e-3
"""Keeps the centre finite when annotators agree perfectly, or not at all, or never use half of the scale."""
SHARPER, NEARER = 0.75, 0.25
"""The truth's noise about the trait, and the cut's distance from the lumps' midpoint, go by these powers of their sd.

Items that fall into two tight lumps are likelier to be divided between the lumps, and cleanly.
"""
CUTS = np.linspace(-6, 6, 241)
SURE = 1e-12


class View(NamedTuple):
    """What the link sees of some items, at one set of the annotators' parameters."""

    trait: FloatArray  # (row, node), given the ratings
    surprise: sparse.csr_array  # (row, annotator)
    lean: FloatArray  # (row,)

    def take(self, rows: slice) -> "View":
        return self if rows.start == 0 and rows.stop >= len(self.lean) else View(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False, kw_only=True)
class Probit(Link):
    """The link's prior: normal in two coordinates, which place the cut and give the log of the slope before its limit.

    On a normal trait the first is Φ⁻¹(prevalence). Its centre is the annotators' expected share of positive ratings,
    unless a prevalence is stated. The second's is a multiple of their typical discrimination, since annotators who
    agree closely are more likely to be tracking the truth. Each counts there by how well they see the trait, so that
    guessers do not blunt the link.
    """

    trait: Trait
    share: FloatArray  # (annotator,): of all ratings
    votes: FloatArray  # (level,): how far each counts as a positive rating
    stated: float | None
    sharpness: float
    voted: float = 0.5
    """The share of all ratings that are positive."""
    xp: Backend = NUMPY
    """For work on many items."""

    dims: ClassVar = {"link": ("link_coordinate",), "cut": (), "slope": (), "insight": ("annotator",)}

    @property
    def coordinates(self) -> tuple[str, ...]:
        return "prevalence", "sharpness"

    @property
    def n_offsets(self) -> int:
        """How many standard normal numbers make a draw, apart from those of single annotators."""
        return 2

    @property
    def apparent(self) -> FloatArray:
        """Items come to look positive about where the votes do, and between the lumps if those lie far apart."""
        return ndtr(2 * SIDE * (self.trait.nodes + np.clip(ndtri(self.voted), -0.7, 0.7)))

    def distance(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., node): Φ⁻¹ of the probability of being positive."""
        return parameters["slope"][..., None] * (xp.constant(self.trait.nodes) - parameters["cut"][..., None])

    def log_table(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        return xp.log_normal_cdf(SIDE * self.distance(parameters, xp)[..., None, :])

    def positive(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., annotator): each one's share of positive ratings on a normal trait."""
        thresholds = standard(parameters, xp)[1]
        return xp.constant(self.votes[0]) + xp.normal_cdf(-thresholds) @ xp.constant(np.diff(self.votes))

    def terms(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """Each annotator's part of the share of positive ratings, of the variance due to θ, and of its square."""
        explained = standard(parameters, xp)[0] ** 2
        own = [self.positive(parameters, xp), explained, explained**2]
        return xp.constant(self.share)[:, None] * xp.stack(own, axis=-1)

    def centre_at(self, sums: Array, xp: Backend = NUMPY) -> Array:
        positive, explained = (EDGE + (1 - 2 * EDGE) * x for x in (sums[..., 0], sums[..., 2] / (sums[..., 1] + EDGE)))
        prevalence = positive if self.stated is None else 0 * positive + xp.constant(float(self.stated))
        log_slope = xp.constant(np.log(self.sharpness)) + xp.log(explained / (1 - explained)) / 2
        return xp.stack([xp.normal_quantile(prevalence), log_slope], axis=-1)

    def at(self, point: Array, others: Parameters, xp: Backend = NUMPY, *, exact: bool = False) -> Parameters:
        """With `exact`, or a stated prevalence, the first coordinate is Φ⁻¹(prevalence) whatever the trait's shape."""
        m, s, p = self.trait.lumps(others, xp)
        variance = s ** (2 * SHARPER) * xp.exp(-2 * point[..., 1]) + STEEPEST**-2  # of the truth about the trait
        if not exact and self.stated is None:
            return {"cut": -point[..., 0] * xp.sqrt(1 + variance) * s**NEARER, "slope": variance**-0.5}
        # The prevalence falls as the cut rises. Its probit is nearly straight, and is inverted piece by piece.
        reach, (m, sd, p) = xp.sqrt(1 + variance), (x[..., None] for x in (m, xp.sqrt(s**2 + variance), p))
        cuts = reach[..., None] * CUTS
        above = p * xp.normal_cdf((m - cuts) / sd) + (1 - p) * xp.normal_cdf((-m - cuts) / sd)
        probit = xp.normal_quantile(xp.clip(above, 1e-10, 1 - 1e-10))
        passed = (probit[..., :-1] - point[..., :1]) / (probit[..., :-1] - probit[..., 1:] + 1e-12)
        return {"cut": reach * (CUTS[0] + xp.clip(passed, 0, 1) @ np.diff(CUTS)), "slope": variance**-0.5}

    def declare(self, graph: "Builder", others: Parameters, shares: Array | None) -> Parameters:
        point = self.declared_point(graph, others)
        if shares is not None:
            point = graph.stack([graph.normal_quantile(graph.named("prevalence", shares[1])), point[1]])
        return self.at(point, others, graph, exact=shares is not None)

    def view(self, parameters: Parameters, design: Design, trait: FloatArray) -> View:
        return View(trait, sparse.csr_array((len(trait), len(self.share))), np.zeros(len(trait)))

    def margins(self, link: Draws, view: View) -> FloatArray:
        """(draw, row): Φ⁻¹ of the probability of being positive."""
        return self.xp.normal_quantile(np.clip(ndtr(self.distance(link)) @ view.trait.T, SURE, 1 - SURE))

    def shift(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., annotator), or 0: how much further apart each perceives the classes than the trait alone implies."""
        return np.zeros(1)

    def in_closed_form(self, draws: Draws, thresholds: FloatArray) -> FloatArray:
        """(draw, annotator, class, level), for any thresholds, with the trait integrated exactly and no `shift`."""
        (m, s, p), a = np.broadcast_arrays(*self.trait.lumps(draws), draws["cut"])[:3], draws["discrimination"]
        mean, truth_sd = np.stack([-m, m]), np.hypot(s, 1 / draws["slope"])
        sd = np.sqrt(1 + (a * s[:, None]) ** 2 + draws.get("loading", 0) ** 2)
        rho = np.clip(a * (s**2 / truth_sd)[:, None] / sd, -0.999999, 0.999999)
        edges = (thresholds - (a * mean[..., None])[..., None]) / sd[..., None]
        cut = np.clip((draws["cut"] - mean) / truth_sd, -5, 5)
        return bivariate.level_probabilities(np.stack([1 - p, p]), edges, rho, cut)
