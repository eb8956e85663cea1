"""The truth of items in groups that annotators may favour, as an ordered probit regression on what the fit says.

    P(truth > k) = Φ(score + common + within × (score − its group's mean) + between × that mean
                     + favour[group] + Σ weight[annotator] × rating + effect[cluster] − cuts[k])

With every coefficient at zero this is the fit's own judgement by the ratings alone. Gold teaches the coefficients. The
favours, the weights and the clusters' effects are each pooled, with a spread that is learned too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import ndtr, ndtri, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.draws import as_draws
from bayes_annot.models.mixture import Mixture
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.noise import stratified_noise
from bayes_annot.numerics.probit import edge_derivatives, interval_probabilities
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.record import Record

N_DRAWS = 2000
MOST_GOLD = 5000
"""At most this many gold items, picked at random, teach the coefficients."""
N_SPREADS = 48
"""Draws of the spreads from their prior, which the gold then weighs."""
LOG_SD = 0.7
"""Of each spread."""
COMMON_SD, SLOPE_SD, GAP_SD = 0.5, 0.5, 0.4
WEIGHTS_SD = 0.4
"""The typical size of the annotators' weights, all together."""
CLUSTER_SD = 0.3
MOST_WEIGHED = 40
"""The busiest annotators get a weight."""


@dataclass(frozen=True, eq=False)
class GroupBiasProbit:
    score: FloatArray  # (item,)
    cuts: FloatArray  # (boundary,)
    terms: sparse.csr_array  # (item, coefficient)
    sd: FloatArray  # (coefficient,): of its prior, or the median of its pooled spread
    pool: IntArray  # (coefficient,): which spread it has, from 1, or 0 for none
    gold: IntArray  # (item,)

    @classmethod
    def of(cls, fit: Record, items: IntArray, group: IntArray, bias: float) -> Self:
        score, cuts = _as_probit(_by_ratings(fit, items, group))
        mean = (np.bincount(group, score) / np.bincount(group))[group]
        gold = fit.design.item_gold[items]
        # Without gold nothing can teach a slope, and a doubt about it would only pull every share toward a half.
        slope_sd = SLOPE_SD if (gold != UNKNOWN).any() else 1e-6
        ratings = _ranked_ratings(fit, items, score)
        blocks = [
            (np.ones((len(items), 1)), COMMON_SD, 0),
            (np.c_[score - mean, mean - score.mean()], slope_sd, 0),
            (_indicators(group), max(bias, 1e-6), 1),
            (ratings, slope_sd / SLOPE_SD * WEIGHTS_SD / np.sqrt(max(ratings.power(2).sum() / len(items), 1e-9)), 2),
        ]
        if fit.ratings.cluster is not None:
            blocks.append((_indicators(fit.ratings.cluster_codes[items]), CLUSTER_SD, 3))
        sizes = [block.shape[1] for block, _, _ in blocks]
        sd, pool = (np.repeat([block[k] for block in blocks], sizes) for k in (1, 2))
        return cls(score, cuts, sparse.hstack([sparse.csr_array(b[0]) for b in blocks], format="csr"), sd, pool, gold)

    def draws(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """The coefficients (draw, coefficient) and the cuts (draw, boundary), by Laplace's method at each spread."""
        known = rng.permutation(np.flatnonzero(self.gold != UNKNOWN))[:MOST_GOLD]
        taught = np.unique(np.r_[0, self.terms[known].indices])
        checked = replace(self, score=self.score[known], terms=self.terms[known][:, taught], gold=self.gold[known])
        factors = np.c_[np.ones(N_SPREADS), np.exp(LOG_SD * stratified_noise(N_SPREADS, 3, rng))]
        sds, n_gaps = self.sd * factors[:, self.pool], len(self.cuts) - 1
        mode, found = np.zeros(len(taught) + n_gaps), []
        for sd in sds:
            found.append(checked._posterior(mode, np.r_[sd[taught], [GAP_SD] * n_gaps]))
            mode = found[-1][0]
        chosen = np.searchsorted(softmax([one[2] for one in found]).cumsum(), (np.arange(N_DRAWS) + 0.5) / N_DRAWS)
        coefficients, gaps = sds[chosen] * stratified_noise(N_DRAWS, len(self.sd), rng), np.empty((N_DRAWS, n_gaps))
        for k in np.unique(chosen):
            mode, root, _ = found[k]
            rows = np.flatnonzero(chosen == k)
            noise = stratified_noise(len(rows), len(mode), rng)
            own = mode + solve_triangular(root, noise.T, lower=True, trans="T").T
            coefficients[np.ix_(rows, taught)], gaps[rows] = own[:, : len(taught)], own[:, len(taught) :]
        return coefficients, self._cuts(gaps)

    def margins(self, coefficients: FloatArray, items: IntArray) -> Iterator[tuple[slice, FloatArray]]:
        """For a few draws at a time, the sum (draw, item) that the cuts are taken from."""
        terms = self.terms[items]
        for part in slices(len(coefficients), BUDGET // max(len(items), 1)):
            yield part, self.score[items] + (terms @ coefficients[part].T).T

    def _cuts(self, log_gaps: FloatArray) -> FloatArray:
        steps = np.triu(np.ones((len(self.cuts) - 1, len(self.cuts))), 1)
        return self.cuts + (np.diff(self.cuts) * np.expm1(log_gaps)) @ (steps - steps.mean(axis=1, keepdims=True))

    def _posterior(self, x: FloatArray, sd: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        """The mode, a root of the precision, and the log evidence. `x` ends with the logs of the gaps' factors."""
        n, terms, counts = self.terms.shape[1], self.terms.toarray(), np.eye(len(self.cuts) + 1)[self.gold]
        for _ in range(50):
            edges = self._cuts(x[n:]) - (self.score + terms @ x[:n])[:, None]
            by_gap = (self._cuts(x[n:] + 1e-6 * np.eye(len(x) - n)) - self._cuts(x[n:])) / 1e-6
            slope, diagonal, beside = edge_derivatives(edges, counts)
            rows = diagonal + np.pad(beside, ((0, 0), (1, 0))) + np.pad(beside, ((0, 0), (0, 1)))
            among = np.diag(diagonal.sum(axis=0)) + np.diag(beside.sum(axis=0), 1) + np.diag(beside.sum(axis=0), -1)
            across = -terms.T @ rows @ by_gap.T
            information = np.block(
                [[terms.T * rows.sum(axis=1) @ terms, across], [across.T, by_gap @ among @ by_gap.T]]
            )
            root = np.linalg.cholesky(information + np.diag(sd**-2))
            step = cho_solve((root, True), np.r_[-slope.sum(axis=1) @ terms, by_gap @ slope.sum(axis=0)] - x / sd**2)
            if np.abs(step).max() < 1e-3:
                break
            x = x + step / max(2 * np.abs(step).max(), 1)
        fit = np.vdot(counts, np.log(interval_probabilities(edges))) - ((x / sd) ** 2).sum() / 2
        return x, root, fit - np.log(sd * root.diagonal()).sum()


def _indicators(codes: IntArray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _by_ratings(fit: Record, items: IntArray, group: IntArray) -> FloatArray:
    """(item, class): without the item's gold, and with a population of its own for each group."""
    model, blind = fit.model, replace(fit.design.without_gold(), covariates=None).take(fit.design.row[items])
    if not isinstance(model, Mixture) or (parts := model.parts(fit.layout)).states.scores.ndim > 1:
        return class_probabilities(model, thinned(fit.draws, 100), fit.design.without_gold())[items]
    mean = {name: value.mean(axis=0) for name, value in fit.draws.items()}
    states, prior, scores = (
        model.item_states(as_draws(mean), blind)[0],
        parts.states.log_weights(mean),
        parts.states.scores,
    )
    tilt, n = np.zeros(group.max() + 1), np.bincount(group)
    for _ in range(30):  # EM, with a weak prior that keeps a group of one class finite
        expected, own = softmax(prior + np.outer(tilt, scores), axis=1), states * np.exp(np.outer(tilt, scores))[group]
        own /= own.sum(axis=1, keepdims=True)
        variance = expected @ scores**2 - (expected @ scores) ** 2
        tilt += ((np.bincount(group, own @ scores) - n * (expected @ scores) - tilt / 4) / (n * variance + 1 / 4)).clip(
            -1, 1
        )
    link = {name: value for name, value in thinned(fit.draws, 100).items() if name in parts.truth_dims}
    return parts.chances(as_draws(mean) | link, own[None], blind).mean(axis=0)


def _as_probit(chances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A score for each item, and cuts, under which an ordered probit gives about these chances (item, class)."""
    above = (1 - chances.cumsum(axis=1)[:, :-1]).clip(1e-3, 1 - 1e-3)
    cuts, share = -ndtri(above).mean(axis=0), above.mean(axis=0)
    for _ in range(10):
        grid = np.linspace(cuts[0] - 4, cuts[-1] + 4, 400)
        score = np.interp(above.sum(axis=1), ndtr(grid[:, None] - cuts).sum(axis=1), grid)
        edges = score[:, None] - cuts
        step = (ndtr(edges).mean(axis=0) - share) / (np.exp(-(edges**2) / 2).mean(axis=0) / np.sqrt(2 * np.pi) + TINY)
        cuts = np.maximum.accumulate(cuts + step.clip(-0.5, 0.5) - 0.01 * np.arange(len(cuts))) + 0.01 * np.arange(
            len(cuts)
        )
    return score, cuts


def _ranked_ratings(fit: Record, items: IntArray, score: FloatArray) -> sparse.csr_array:
    """(item, annotator): the ranks of the busiest annotators' ratings, less what the score already says of them."""
    data = fit.ratings
    table = pd.DataFrame({"item": data.item_codes, "who": data.annotator_codes, "level": data.level_codes})
    table = table[table["who"].isin(np.argsort(-fit.layout.n_ratings, kind="stable")[:MOST_WEIGHED])]
    table["rank"] = table.groupby("who")["level"].rank(pct=True)
    wide = table.groupby(["item", "who"])["rank"].mean().unstack().reindex(items).to_numpy()
    rated = np.isfinite(wide)

    def centred(values: FloatArray) -> FloatArray:
        values = np.where(rated, values, 0)
        return rated * (values - values.sum(axis=0) / np.maximum(rated.sum(axis=0), 1))

    ranks, along = centred(wide), centred(pd.Series(score).rank(pct=True).to_numpy()[:, None])
    return sparse.csr_array(ranks - along * (ranks * along).sum(axis=0) / ((along**2).sum(axis=0) + 1e-9))
