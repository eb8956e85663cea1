"""The posterior of the link from states to truth, given the parameters of the ratings.

Ratings say nothing of the link, so without gold this is its prior, exactly. With gold it is sampled, starting from
a normal about its peak. A point fit averages over it, as more ratings fix the other parameters ever more closely,
and never these.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.inference.em.loop import MOST_SPREAD_UPDATES, SPREAD_TOLERANCE
from bayes_annot.models.base import Model
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, as_draws, mean_draw, n_draws, one_draw
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.insight import MOST_JOINT
from bayes_annot.models.parts.known import EarlierStudies
from bayes_annot.models.parts.priors import Priors
from bayes_annot.models.parts.question_links import SHIFT
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.noise import stratified_noise
from bayes_annot.results.chunks import BUDGET, slices

LINK_DRAWS = 256
"""A point fit has so many draws of its link."""
METROPOLIS_STEPS = 6
MOST_SAMPLED, MOST_SAMPLED_WITH_INSIGHT = 5000, 600
"""Draws take those steps if gold items and classes, together, times the classes come to no more than this."""
MOST_STEPS, STEP = 50, 1e-6
SMALLEST = 1e-12
LEAST_GAIN = 1e-4
"""A step that promises less than this in log density is a hundredth of a standard deviation long."""


def link_draws(model: Model, draws: Draws, design: Design, rng: np.random.Generator, *, afresh: bool = False) -> Draws:
    """Return a draw of the link for each of these draws, or `LINK_DRAWS` for a point. A model may have no link.

    What the gold says is judged at the mean of the draws. The search for its peak starts from their link or, if
    `afresh`, from the prior.
    """
    if not isinstance(model, Composed) or not (parts := model.parts(design.layout)).truth_priors:
        return {}
    n = n_draws({name: value for name, value in draws.items() if name not in parts.truth_dims})
    mean, n_parameters = mean_draw(draws), len(Priors(parts.truth_priors))
    noise = stratified_noise(LINK_DRAWS if n == 1 else n, n_parameters, rng)
    order = _order_of_parameters(parts, mean, design)
    if afresh:
        mean |= _from_the_prior(parts, np.zeros((1, n_parameters)), rng)
        mean |= {"insight_spread": np.array([parts.link.insight.median])} if parts.link.insight else {}
    if design.layout.has_gold or model.known:
        gold = _gold_rows(design, parts)
        posterior = LinkPosterior(
            parts, mean, gold, model.item_states(mean, gold), model.earlier_studies(design.layout)
        )
        link = _from_the_posterior(posterior, noise, order, rng)
    else:
        link = _from_the_prior(parts, noise[:, np.argsort(order)], rng)
    others = {name: value for name, value in draws.items() if name not in parts.truth_dims}
    return {name: value for name, value in parts.with_link(others | link).items() if name not in others}


def link_given_the_rest(model: Composed, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
    """Return the link of these draws, with each moved toward its exact posterior given the rest of its draw.

    Laplace's normal suits the parameters of the ratings, which are many. Of the link it is only a start if gold is few.
    """
    parts, mean = model.parts(design.layout), mean_draw(draws)
    gold = _gold_rows(design, parts)
    if not _is_worth_sampling(gold, parts):
        return {}
    others = {name: value for name, value in draws.items() if name not in parts.truth_dims}
    at_the_mean = LinkPosterior(parts, mean, gold, model.item_states(mean, gold), model.earlier_studies(design.layout))
    normal = _normal_at_the_peak(at_the_mean, _order_of_parameters(parts, mean, design))
    of_each = replace(at_the_mean, parts=normal.parts, others=others, states=model.item_states(draws, gold))
    vectors = np.array([of_each.priors.unconstrained(one_draw(draws, k)) for k in range(n_draws(draws))])
    link = _metropolis(of_each, normal, normal.precision.noise(vectors - normal.peak), rng)
    return {name: value for name, value in parts.with_link(others | link).items() if name not in others}


def _from_the_prior(parts: Parts, noise: FloatArray, rng: np.random.Generator) -> Draws:
    priors = Priors(parts.truth_priors)
    vectors = noise / np.sqrt(priors.kernel(priors.centre)[2])
    vectors += priors.centre
    link = priors.values(vectors)
    if insight := parts.link.insight:
        of_pairs = stratified_noise((len(noise) + 1) // 2, 1, rng)[:, 0]  # so that mirrored draws still cancel
        link["insight_spread"] = insight.median * np.exp(insight.log_sd * of_pairs.repeat(2)[: len(noise)])
        link["insight"] *= link["insight_spread"][:, None] / insight.spread
    return link


def _from_the_posterior(
    posterior: "LinkPosterior", noise: FloatArray, order: IntArray, rng: np.random.Generator
) -> Draws:
    normal = _normal_at_the_peak(posterior, order)
    posterior = replace(posterior, parts=normal.parts)
    if _is_worth_sampling(posterior.gold, posterior.parts):
        return _metropolis(posterior, normal, noise, rng)
    link = posterior.priors.values(normal.peak + normal.precision.offsets(noise))
    if insight := posterior.parts.link.insight:
        link["insight_spread"] = np.full(len(noise), insight.spread)
    return link


def _is_worth_sampling(gold: Design, parts: Parts) -> bool:
    """Say whether Metropolis steps are affordable. With more gold the posterior is also closer to normal."""
    n_classes = parts.link.n_classes
    return (gold.n_rows + n_classes) * n_classes <= (MOST_SAMPLED_WITH_INSIGHT if parts.link.insight else MOST_SAMPLED)


class Approximation(NamedTuple):
    """This is a normal about the link's peak."""

    parts: Parts
    """These hold the insights' spread for which it was found."""
    peak: FloatArray
    precision: "Precision"


def _normal_at_the_peak(posterior: "LinkPosterior", order: IntArray) -> Approximation:
    """Find the peak, with the insights' spread by empirical Bayes as in EM. A point fit is there already."""
    parts, start = posterior.parts, one_draw(posterior.others, 0)
    x, insight = posterior.priors.unconstrained(start), parts.link.insight
    insight = insight and replace(insight, spread=float(start["insight_spread"]))
    for _ in range(MOST_SPREAD_UPDATES):
        posterior = replace(posterior, parts=parts.with_insight(insight)) if insight else posterior
        x, information = posterior.peak(x)
        if insight is None:
            break
        place = posterior.priors.places["insight"]
        fitted = insight.fitted(x[place], information[place, place])
        if abs(np.log(fitted.spread / insight.spread)) < 2 * SPREAD_TOLERANCE:
            break
        insight = fitted
    return Approximation(posterior.parts, x, posterior.precision(x, information, order))


def _metropolis(
    posterior: "LinkPosterior", normal: Approximation, noise: FloatArray, rng: np.random.Generator
) -> Draws:
    """Return the links that Metropolis steps reach from these draws of the normal, which are given as standard noise.

    One kind of step would always be accepted if the posterior were that normal. The other stretches the insights
    together with their spread, since gold that a few annotators settle rules out small insights and not large ones.
    """
    priors, insight, (n, size) = posterior.priors, posterior.parts.link.insight, noise.shape

    def vectors(noise: FloatArray, log_stretch: FloatArray) -> FloatArray:
        found = normal.peak + normal.precision.offsets(noise)
        if insight:
            found[:, priors.places["insight"]] *= np.exp(log_stretch)[:, None]
        return found

    def log_ratio(noise: FloatArray, log_stretch: FloatArray) -> FloatArray:
        """This is the log of the posterior over the normal."""
        log_prior = posterior.log_priors(vectors(noise, np.zeros(n)))
        if insight:
            log_prior -= ((log_stretch + np.log(insight.spread / insight.median)) / insight.log_sd) ** 2 / 2
        return posterior.log_likelihoods(vectors(noise, log_stretch)) + log_prior + np.vecdot(noise, noise) / 2

    log_stretch = np.zeros(n)
    here = log_ratio(noise, log_stretch)
    for step in range(METROPOLIS_STEPS * (2 if insight else 1)):
        if insight and step % 2:
            proposed = noise, log_stretch + insight.log_sd * stratified_noise(n, 1, rng)[:, 0]
        else:
            proposed = np.sqrt(0.5) * (noise + stratified_noise(n, size, rng)), log_stretch
        there = log_ratio(*proposed)
        is_accepted = there - here > -rng.exponential(size=n)
        noise = np.where(is_accepted[:, None], proposed[0], noise)
        log_stretch = np.where(is_accepted, proposed[1], log_stretch)
        here = np.where(is_accepted, there, here)

    link = priors.values(vectors(noise, log_stretch))
    return link | {"insight_spread": insight.spread * np.exp(log_stretch)} if insight else link


@dataclass(frozen=True, eq=False)
class LinkPosterior:
    """Each gold item's class is a draw from P(class | its ratings), and each earlier study is binomial."""

    parts: Parts
    others: Draws
    """This is one draw of the other parameters."""
    gold: Design
    states: FloatArray  # (1, row, state), given the ratings
    earlier: EarlierStudies | None

    @cached_property
    def priors(self) -> Priors:
        """These are the priors of the link's vector."""
        return Priors(self.parts.truth_priors)

    def peak(self, x: FloatArray) -> tuple[FloatArray, sparse.csr_array]:
        """Return the peak, by Fisher scoring from this vector, and the likelihood's information there."""
        for _ in range(MOST_STEPS):
            chances = self._chances(x[None])[0]
            score = sparse.diags_array(1 / chances) @ self._jacobian(x, chances)
            log_prior, by_prior, _ = self.priors.kernel(x)
            gradient = self._counts @ score + by_prior
            information = sparse.csr_array(score.T @ (score * (self._totals * chances)[:, None]))

            step = self.precision(x, information, np.arange(len(x))).solve(gradient)
            here = self._counts @ np.log(chances) + log_prior
            while step @ gradient > LEAST_GAIN and not self.log_densities((x + step)[None])[0] > here:
                step /= 2
            if step @ gradient <= LEAST_GAIN:
                break
            x = x + step
        return x, information

    def log_likelihoods(self, vectors: FloatArray) -> FloatArray:
        """Return the log likelihood of each vector."""
        return np.log(self._chances(vectors)) @ self._counts

    def log_priors(self, vectors: FloatArray) -> FloatArray:
        """Return the log prior of each vector, up to a constant. All of the link's priors are normal."""
        centre = self.priors.centre
        return -((vectors - centre) ** 2) @ self.priors.kernel(centre)[2] / 2

    def log_densities(self, vectors: FloatArray) -> FloatArray:
        """Return the log posterior of each vector, up to a constant."""
        return self.log_likelihoods(vectors) + self.log_priors(vectors)

    def precision(self, x: FloatArray, information: sparse.csr_array, order: IntArray) -> "Precision":
        """Add the prior's precision to the information."""
        return Precision.of(sparse.csr_array(information + sparse.diags_array(self.priors.kernel(x)[2])), order)

    @cached_property
    def _counts(self) -> FloatArray:
        """These are the observed counts of each outcome, in the order of `_chances`."""
        of_gold = self.gold.weight[:, None] * np.eye(self.parts.link.n_classes)[self.gold.gold]
        return np.r_[of_gold.ravel(), self.earlier.counts.ravel() if self.earlier else []]

    @cached_property
    def _totals(self) -> FloatArray:
        """These are the numbers of trials behind each outcome."""
        of_earlier = self.earlier.counts.sum(axis=-1).repeat(2) if self.earlier else np.empty(0)
        return np.r_[self.gold.weight.repeat(self.parts.link.n_classes), of_earlier]

    def _chances(self, vectors: FloatArray) -> FloatArray:
        """Return the chance (vector, outcome) of each class of each gold row, and then of the studies' outcomes."""
        draws = self.parts.with_link(self.others | self.priors.values(vectors))
        found = [self.parts.chances(draws, self.states, self.gold)]
        if self.earlier:
            found.append(self.earlier.chances(self.parts.by_class(draws)))
        return np.hstack([part.reshape(len(vectors), -1) for part in found]) + SMALLEST

    def _jacobian(self, x: FloatArray, chances: FloatArray) -> sparse.csr_array:
        """Return the derivatives (outcome, parameter) of the chances. Those in insight have a closed form."""
        parts, link, places = self.parts, self.parts.link, self.priors.places
        n_few = min((places[name].start for name in (SHIFT, "insight") if name in places), default=len(x))
        nudged = x + STEP * np.eye(n_few, len(x))
        at_once = BUDGET // (link.n_classes * parts.states.size)
        moved = np.vstack([self._chances(nudged[some]) for some in slices(n_few, at_once)])
        columns = [sparse.csr_array((moved - chances).T / STEP)]
        if parts.question_links:
            columns.append(self._by_shift(x, chances, parts.question_links.n_questions))
        if link.insight:
            parameters = one_draw(parts.with_link(self.others | as_draws(self.priors.values(x))), 0)
            of_positive = (parts.question_links or link).by_insight(parameters, self.states[0], self.gold)
            of_insight = sparse.kron(of_positive * (1 - parameters.get("face_value", 0)), [[-1], [1]], format="csr")
            of_insight.resize((len(chances), of_insight.shape[1]))
            columns.append(of_insight)
        return sparse.hstack(columns, format="csr")

    def _by_shift(self, x: FloatArray, chances: FloatArray, n_questions: int) -> sparse.csr_array:
        """A question's shift moves the chances of its own rows alone, so all are nudged at once."""
        nudged = x.copy()
        nudged[self.priors.places[SHIFT]] += STEP
        question = np.repeat(np.asarray(self.gold.question), self.parts.link.n_classes)
        derivative = (self._chances(nudged[None])[0] - chances) / STEP
        return sparse.csr_array((derivative, (np.arange(len(chances)), question)), (len(chances), n_questions))


@dataclass(frozen=True, eq=False)
class Precision:
    """This is a precision matrix that is taken as diagonal outside the `joint` parameters."""

    order: IntArray
    """Noise is dealt out to the parameters in this order."""
    diagonal: FloatArray
    joint: IntArray
    root: FloatArray  # the upper Cholesky factor among those

    @classmethod
    def of(cls, matrix: sparse.csr_array, order: IntArray) -> "Precision":
        """Factorise the matrix among the parameters that go together with any other."""
        diagonal = matrix.diagonal()
        coupled = order[np.diff(matrix.indptr)[order] > 1]
        joint = coupled[np.sort(np.argsort(-diagonal[coupled].round(3), kind="stable")[:MOST_JOINT])]
        return cls(order, diagonal, joint, cho_factor(matrix[joint][:, joint].toarray())[0])

    def solve(self, gradient: FloatArray) -> FloatArray:
        """Return Newton's step."""
        step = gradient / self.diagonal
        step[self.joint] = cho_solve((self.root, False), gradient[self.joint])
        return step

    def offsets(self, noise: FloatArray) -> FloatArray:
        """Turn standard noise (draw, parameter) into draws with this precision."""
        noise = noise[:, np.argsort(self.order)]
        found = noise / np.sqrt(self.diagonal)
        found[:, self.joint] = solve_triangular(self.root, noise[:, self.joint].T).T
        return found

    def noise(self, offsets: FloatArray) -> FloatArray:
        """Return the noise that gives these offsets."""
        found = offsets * np.sqrt(self.diagonal)
        found[:, self.joint] = offsets[:, self.joint] @ np.triu(self.root).T
        return found[:, self.order]


def _gold_rows(design: Design, parts: Parts) -> Design:
    """Return the rows with gold. With very many of them and many classes, an even sample stands for all."""
    rows = np.flatnonzero(design.gold != UNKNOWN)
    n_classes = parts.link.n_classes
    stride = 1 + len(rows) * n_classes**2 // (5 * BUDGET)
    gold = design.take(rows[::stride])
    return gold if stride == 1 else replace(gold, weight=gold.weight * stride)


def _order_of_parameters(parts: Parts, mean: Draws, design: Design) -> IntArray:
    """Return the positions in the link's vector, with the insights in an order that does not depend on any id.

    Counts come first in that order, since rounding can swap the estimates of two annotators in a large crowd.
    """
    priors = Priors(parts.truth_priors)
    order = np.arange(len(priors))
    if parts.link.insight:
        place, direction = priors.places["insight"], parts.response.direction(mean, NUMPY)[0]
        order[place] = place.start + np.lexsort((*design.layout.usage.T, direction.round(4), design.layout.n_ratings))
    return order
