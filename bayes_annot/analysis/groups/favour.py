"""How gold corrects the ratings' verdict on each item, by an ordered probit regression.

    P(truth > k) = Φ(score + common + slope × score + between × its group's mean score
                     + favour[group] + Σ weight[annotator] × rating + effect[cluster] − cuts[k])

With every coefficient at zero this is the verdict of the ratings alone. The favours, the weights and the clusters'
effects are each pooled, with a spread that is learned too. The terms are sparse, so the work grows with their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu
from scipy.special import ndtr, ndtri, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.noise import stratified_noise
from bayes_annot.numerics.probit import edge_derivatives, interval_probabilities
from bayes_annot.results.chunks import BUDGET, slices
from bayes_annot.results.record import Record

MOST_TEACHING = 5000
"""At most this many checked items, picked at random, teach the coefficients."""
N_SPREADS = 48
"""So many draws of the spreads are taken from their prior, and weighed by the gold."""
LOG_SD = 0.7
"""This is the prior sd of the log of each spread."""
COMMON_SD, SLOPE_SD, CLUSTER_SD = 0.5, 0.5, 0.3
WEIGHTS_SD = 0.4
"""This is the typical size of the annotators' weights, all together."""
MOST_WEIGHED = 40
"""So many of the busiest annotators get a weight."""
FIXED, FAVOURS, WEIGHTS, CLUSTERS = range(4)
"""These are the pools of coefficients. Those of the first have fixed priors."""
SUREST = 1e-4


class Peak(NamedTuple):
    """This is Laplace's approximation of the coefficients' posterior, at one draw of the spreads."""

    mode: FloatArray
    precision: SuperLU
    root: sparse.csr_array
    """The precision is root' root."""
    log_evidence: float


@dataclass(frozen=True, eq=False)
class Favour:
    """This is the regression, for one outcome: a scale of grades, or one class against the others."""

    score: FloatArray  # (item,)
    cuts: FloatArray  # (boundary,)
    terms: sparse.csr_array  # (item, coefficient)
    sd: FloatArray  # (coefficient,): of its prior, or the median of its pool's spread
    pool: IntArray  # (coefficient,)
    known: FloatArray  # (item, grade): the chance of each grade, by gold or by a reference, or all zero

    @classmethod
    def of(
        cls, fit: Record, score: FloatArray, cuts: FloatArray, known: FloatArray, group: IntArray, bias: float
    ) -> Self:
        """Set up the terms. If nothing is known, a doubt about slopes would only pull the groups together."""
        mean = (np.bincount(group, score) / np.maximum(np.bincount(group), 1))[group]
        bias = max(bias, 1e-6)
        # `bias` is on the probit scale of a group's share, which moves less than the scores that make it up.
        favour_sd = bias * np.sqrt(1 + (score - mean).var())
        blocks = [
            (_indicators(group), favour_sd, FAVOURS),
            (sparse.csr_array(np.ones((len(score), 1))), COMMON_SD, FIXED),
        ]
        if known.any():
            blocks.append((sparse.csr_array((score - score.mean())[:, None]), SLOPE_SD, FIXED))
            blocks.append((sparse.csr_array((mean - score.mean())[:, None]), bias, FIXED))
            if fit.layout.truth.is_ordered:
                ratings = _ranked_ratings(fit, score)
                blocks.append((ratings, WEIGHTS_SD / np.sqrt(max(ratings.power(2).sum() / len(score), 1e-9)), WEIGHTS))
            if fit.ratings.cluster is not None:
                blocks.append((_indicators(fit.ratings.cluster_codes), CLUSTER_SD, CLUSTERS))
        terms, sds, pools = zip(*blocks, strict=True)
        sizes = [block.shape[1] for block in terms]
        return cls(
            score, cuts, sparse.hstack(terms, format="csr"), np.repeat(sds, sizes), np.repeat(pools, sizes), known
        )

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[FloatArray]:
        """Yield n draws of the coefficients, a few at a time, as (draw, coefficient)."""
        factors = np.c_[np.ones(N_SPREADS), np.exp(LOG_SD * stratified_noise(N_SPREADS, 3, rng))]
        teaching = rng.permutation(np.flatnonzero(self.known.any(axis=1)))[:MOST_TEACHING]
        peaks: list[Peak] = []
        for factor in factors:
            start = peaks[-1].mode if peaks else np.zeros(len(self.sd))
            peaks.append(self._peak(teaching, start, self.sd * factor[self.pool]))
        chances = softmax([peak.log_evidence for peak in peaks])
        chosen = np.searchsorted(chances.cumsum(), (np.arange(n) + 0.5) / n)
        for peak, count in zip(peaks, np.bincount(chosen, minlength=N_SPREADS), strict=False):
            for part in slices(int(count), BUDGET // (len(self.score) + peak.root.shape[0])):
                noise = stratified_noise(part.stop - part.start, peak.root.shape[0], rng)
                yield peak.mode + peak.precision.solve(peak.root.T @ noise.T).T

    def _peak(self, rows: IntArray, start: FloatArray, sd: FloatArray) -> Peak:
        """Climb to the mode by Newton's method."""
        terms, known, mode = self.terms[rows], self.known[rows], start
        for _ in range(50):
            edges = self.cuts - (self.score[rows] + terms @ mode)[:, None]
            slope, diagonal, beside = edge_derivatives(edges, known)
            information = np.maximum(diagonal.sum(axis=1) + 2 * beside.sum(axis=1), 0)
            root = sparse.vstack([terms * np.sqrt(information)[:, None], sparse.diags_array(1 / sd)], format="csr")
            precision = splu((root.T @ root).tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
            step = precision.solve(-slope.sum(axis=1) @ terms - mode / sd**2)
            if np.abs(step).max() < 1e-2:
                break
            mode = mode + step / max(np.abs(step).max(), 1)
        log_density = np.vdot(known, np.log(interval_probabilities(edges))) - ((mode / sd) ** 2).sum() / 2
        log_volume = -np.log(np.abs(precision.U.diagonal())).sum() / 2 - np.log(sd).sum()
        return Peak(mode + step, precision, root, log_density + log_volume)


def as_probit(chances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a score for each item, and cuts, under which an ordered probit gives about these chances (item, grade).

    Each item keeps its expected grade, and each grade its share.
    """
    above = (1 - chances.cumsum(axis=1)[:, :-1]).clip(SUREST, 1 - SUREST)
    cuts, share = -ndtri(above).mean(axis=0), above.mean(axis=0)
    if len(cuts) == 1:
        return ndtri(above[:, 0]) + cuts, cuts
    least_gaps = 0.01 * np.arange(len(cuts))
    for _ in range(10):
        grid = np.linspace(cuts[0] - 4, cuts[-1] + 4, 400)
        score = np.interp(above.sum(axis=1), ndtr(grid[:, None] - cuts).sum(axis=1), grid)
        edges = score[:, None] - cuts
        density = np.exp(-(edges**2) / 2).mean(axis=0) / np.sqrt(2 * np.pi)
        step = (ndtr(edges).mean(axis=0) - share) / (density + TINY)
        cuts = np.maximum.accumulate(cuts + step.clip(-0.5, 0.5) - least_gaps) + least_gaps
    return score, cuts


def _indicators(codes: IntArray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _ranked_ratings(fit: Record, score: FloatArray) -> sparse.csr_array:
    """Return the ranks (item, annotator) of the busiest annotators' ratings, less what the score says of them."""
    data = fit.ratings
    n_ratings = np.where(fit.annotator_ids.isin(fit.study.reference), 0, fit.layout.n_ratings)
    busiest = np.argsort(-n_ratings, kind="stable")[: min(MOST_WEIGHED, np.count_nonzero(n_ratings))]
    table = pd.DataFrame({"item": data.item_codes, "who": data.annotator_codes, "level": data.level_codes})
    table = table[table["who"].isin(busiest)]
    table["rank"] = table.groupby("who")["level"].rank(pct=True)
    wide = table.groupby(["item", "who"])["rank"].mean().unstack().reindex(range(len(score))).to_numpy()
    rated = np.isfinite(wide)

    def centred(values: FloatArray) -> FloatArray:
        values = np.where(rated, values, 0)
        return rated * (values - values.sum(axis=0) / np.maximum(rated.sum(axis=0), 1))

    ranks, along = centred(wide), centred(pd.Series(score).rank(pct=True).to_numpy()[:, None])
    return sparse.csr_array(ranks - along * (ranks * along).sum(axis=0) / ((along**2).sum(axis=0) + 1e-9))
