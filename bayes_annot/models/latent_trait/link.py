"""From the trait to the truth: P(z = 1 | θ) = Φ(slope (θ − cut)). Ratings say nothing of it. Gold does."""

from dataclasses import dataclass
from math import isqrt
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import ndtr, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import standard
from bayes_annot.models.parts.links import Link
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.tables import SIDE

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

STEEPEST = 8.0
"""The slope's upper limit. No trait settles the truth entirely, and the grid resolves a link this steep."""
EDGE = 1e-3
"""Keeps the centre finite when annotators agree perfectly, or not at all, or never use half of the scale."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Probit(Link):
    """The link's prior: normal in two coordinates, Φ⁻¹(prevalence) and the log of the slope before its limit.

    The centre follows from the annotators' parameters. The first coordinate's is their expected share of positive
    ratings, unless a prevalence is stated. The second's is a multiple of their typical discrimination, since
    annotators who agree closely are more likely to be tracking the truth.
    """

    nodes: FloatArray
    share: FloatArray  # (annotator,): of all ratings
    votes: FloatArray  # (level,): how far each counts as a positive rating
    stated: float | None
    sharpness: float

    dims: ClassVar = {"link": ("link_coordinate",), "cut": (), "slope": ()}
    coordinates: ClassVar = ("prevalence", "sharpness")

    def log_table(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        distance = parameters["slope"][..., None] * (xp.constant(self.nodes) - parameters["cut"][..., None])
        return xp.log_normal_cdf(SIDE * distance[..., None, :])

    def terms(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """Each annotator's part of the share of positive ratings, and of the variance due to θ."""
        correlation, thresholds = standard(parameters, xp)
        positive = xp.constant(self.votes[0]) + xp.normal_cdf(-thresholds) @ xp.constant(np.diff(self.votes))
        return xp.constant(self.share)[:, None] * xp.stack([positive, correlation**2], axis=-1)

    def centre_at(self, sums: Array, xp: Backend = NUMPY) -> Array:
        positive, explained = (EDGE + (1 - 2 * EDGE) * sums[..., k] for k in (0, 1))
        prevalence = positive if self.stated is None else 0 * positive + xp.constant(float(self.stated))
        log_slope = xp.constant(np.log(self.sharpness)) + xp.log(explained / (1 - explained)) / 2
        return xp.stack([xp.normal_quantile(prevalence), log_slope], axis=-1)

    def at(self, point: Array, xp: Backend = NUMPY) -> Parameters:
        variance = xp.exp(-2 * point[..., 1]) + STEEPEST**-2  # of the truth about the trait
        return {"cut": -point[..., 0] * xp.sqrt(1 + variance), "slope": variance**-0.5}

    def declare(self, graph: "Builder", others: Parameters, shares: Array | None) -> Parameters:
        point = self.centre(others, graph) + graph.constant(self.sd) * graph.free("link", "Normal", 0, 1)
        prevalence = graph.named("prevalence", graph.normal_cdf(point[0]) if shares is None else shares[1])
        return self.at(graph.stack([graph.normal_quantile(prevalence), point[1]]), graph)

    def draws(
        self, centre: FloatArray, trait: FloatArray, gold: IntArray, weight: FloatArray, noise: FloatArray
    ) -> FloatArray:
        """Draws from the link's posterior, by inverting its distribution on a grid that closes in on its mass.

        `centre` is (draw, 2), and `trait` (draw, gold row, node) is each gold item's trait given its ratings alone.
        The draws share out the rows of the uniform `noise` (n, 2). The result is n points in the prior's coordinates.
        """
        signed = trait * (2 * gold - 1)[:, None]
        floor = np.where(weight < 0, 1e-9, 1e-15)[:, None]  # so that no ratio of two floors looks like certainty
        box = np.array([[-12.0, -6.0], [12.0, 6.0]]) * self.sd + centre.mean(axis=0)

        def on_grid(size: int) -> tuple[FloatArray, FloatArray]:
            link = self.at(points := _cells(box, size))
            return points, ndtr(link["slope"] * (self.nodes[:, None] - link["cut"]))

        def chances(points: FloatArray, positive: FloatArray, centre: FloatArray, signed: FloatArray) -> FloatArray:
            likelihood = np.maximum(signed @ positive + (1 - gold)[:, None], floor)
            return softmax(weight @ np.log(likelihood) - ((points - centre) ** 2 @ self.sd**-2) / 2)

        for _ in range(3):
            grid = on_grid(40)
            found = chances(*grid, centre.mean(axis=0), signed.mean(axis=0))
            held, step = grid[0][found > 1e-5 * found.max()], (box[1] - box[0]) / 40
            box = np.array([held.min(axis=0) - 1.5 * step, held.max(axis=0) + 1.5 * step])
        grid = on_grid(64 if len(centre) == 1 else 24)
        by_draw = zip(centre, signed, np.array_split(noise, len(centre)), strict=True)
        return np.concatenate([_invert(chances(*grid, own, trait), box, u) for own, trait, u in by_draw])


def _cells(box: FloatArray, size: int) -> FloatArray:
    """(size², 2): the centres of the cells of a grid over the box."""
    across, up = (box[0] + (np.arange(size)[:, None] + 0.5) / size * (box[1] - box[0])).T
    return np.stack([across.repeat(size), np.tile(up, size)], axis=1)


def _invert(chances: FloatArray, box: FloatArray, noise: FloatArray) -> FloatArray:
    """(n, 2): the first coordinate from its margin, and the second given the first."""
    size = isqrt(len(chances))
    chances = chances.reshape(size, size)
    first = np.interp(noise[:, 0], np.r_[0, chances.sum(axis=1).cumsum()], np.arange(size + 1))
    given = np.pad(chances.cumsum(axis=1), ((0, 0), (1, 0)))[np.minimum(first.astype(int), size - 1)]
    second = [np.interp(u * row[-1], row, np.arange(size + 1)) for u, row in zip(noise[:, 1], given, strict=True)]
    return box[0] + np.stack([first, second], axis=1) / size * (box[1] - box[0])
