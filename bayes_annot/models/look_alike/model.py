"""The model of classes whose items can look alike: its options, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.arguments import check_concentration, check_numbers
from bayes_annot.models.base import Expectations, ItemSummary, KernelTerms
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout, labelled_design
from bayes_annot.models.draws import Draws, Parameters, n_draws, one_draw, take_draws
from bayes_annot.models.generative import drawn_truth
from bayes_annot.models.look_alike.likelihood import MeanSteps, Posterior, expected_counts, posterior, settled_odds
from bayes_annot.models.look_alike.link import FOUND_SD, SHARPNESS_SD, Slips, Steps
from bayes_annot.models.look_alike.response import NAMES, Swayed
from bayes_annot.models.look_alike.states import FAINT, IS_BLENDED, LOOKS, Looks
from bayes_annot.models.look_alike.sweep import is_worth_sweeping, swept
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts import trust
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.states import Classes
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import TINY, draw_categories, normalise, safe_log
from bayes_annot.signatures import check_fields

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

CAREFUL = 0.9
"""The accuracy on clear items that EM begins with."""
ROWS_AT_ONCE = 100_000
"""Times the classes."""
LINKS_AT_ONCE = 3_000_000
"""Times the square of the classes."""
_LAST: WeakKeyDictionary[Design, tuple[FloatArray, Posterior]] = WeakKeyDictionary()
"""A point fit's draws of the link are worked through in pieces, which all need the same posterior."""


class LookAlikeParts(Parts):
    states: Looks
    response: Swayed
    link: Slips

    def log_joint(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        joint = self.link.joint(parameters, xp)[0]
        return xp.log(joint.reshape((*tuple(joint.shape)[:-3], -1, joint.shape[-1])) + TINY).swapaxes(-1, -2)

    def by_class(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        joint = self.link.with_labels(parameters, xp) + TINY
        return joint / joint.sum(axis=-1, keepdims=True)

    def scores(self, parameters: Parameters, shares: Array, layout: Layout, xp: Backend = NUMPY) -> Parameters:
        """An accuracy needs only the diagonal of `by_class`."""
        if layout.truth.has_roc:
            return layout.truth.all_scores(self.by_class(parameters, xp), shares)
        return {"accuracy": self.link.with_labels(parameters, xp, right_only=True)}


@dataclass(frozen=True, kw_only=True)
class LookAlike(Composed):
    """The truth is one of the labels. An item may be clear, a blend of two classes, or so faint that people guess.

        look ~ Categorical(look_shares), and the item's class ~ Categorical(class_shares)
        for a blend, P(class, second class) ∝ both their shares × exp(likeness of the pair)
        with probability sway[annotator, look], the rating is the second class, or a guess by the annotator's habit
        otherwise, P(rating = k) = clear_confusion[annotator, class, k]

    So agreement on a wrong class is blamed on the item, and is not counted as many independent votes. `skill` and
    `mix_up` are as in `DawidSkene`, and `focus` lowers the log odds of being swayed. `prevalence` and `looks` are the
    concentrations of the two Dirichlet priors, and `likeness_sd` is the sd of a pair's likeness. With 15 classes or
    more, EM narrows it if the ratings show that pairs differ less.

    The truth is one more annotator, of whom the ratings say nothing. Gold teaches how they choose. `slip_rate` is the
    median, and the sd of the log odds, of how often it is a class that the item does not look like, if no item were
    clear. `tilt_sd` is the doubt in how far it favours each class, on the log scale.
    """

    prevalence: float = 2.0
    looks: tuple[float, ...] = (6.0, 2.0, 2.0, 1.5, 1.5)
    likeness_sd: float = 1.5
    slip_rate: tuple[float, float] = (0.07, 1.0)
    tilt_sd: float = 1.0
    skill: Pooled = Pooled(3.0, 1.0, 0.7)
    mix_up: Pooled = Pooled(0.0, 0.1, 0.5)
    habit: Pooled = Pooled(0.0, 0.7, 0.5)
    focus: Pooled = Pooled(0.0, 0.2, 0.6)

    name: ClassVar = "look_alike"
    roles: ClassVar = ("skill",)
    allows_hard_items: ClassVar = True
    assumption: ClassVar = (
        "Every interval carries the doubt about how often an item is not what it looks like, which gold reduces."
    )

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence, 1)
        check_numbers("looks", self.looks, len(LOOKS), lambda x: x >= 1, f"five numbers from 1 up: {', '.join(LOOKS)}")
        check_numbers("slip_rate", self.slip_rate, 2, lambda x: x > 0, "a median share and an sd, both above zero")
        check_numbers("slip_rate", self.slip_rate[0], 1, lambda x: x < 1, "a median share below 1")
        for name in ("likeness_sd", "tilt_sd"):
            check_numbers(name, getattr(self, name), 1, lambda x: x > 0, "a number above zero")
        if self.known:
            raise DataError('look_alike takes no known=. Give that annotator\'s labels as gold, or use "dawid_skene".')
        check_fields(self)

    def design(self, data: Ratings) -> Design:
        return labelled_design(data)

    def compose(self, layout: Layout) -> LookAlikeParts:
        n = layout.n_levels
        shares = Classes(np.full(n, float(self.prevalence))), Classes(np.array(self.looks, dtype=float))
        looks, sd = (
            Looks(*shares, self.likeness_sd),
            np.r_[SHARPNESS_SD, FOUND_SD, self.slip_rate[1], [self.tilt_sd] * n],
        )
        kinds: Kinds = {"skill": self.skill, "mix_up": (self.mix_up, n * n), "habit": (self.habit, n)}
        link = Slips(n, sd, looks=looks, slip_rate=self.slip_rate[0])
        return LookAlikeParts(looks, Swayed(kinds | {"focus": self.focus}, n), link)

    def parts(self, layout: Layout) -> LookAlikeParts:
        return cast(LookAlikeParts, super().parts(layout))

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        pairs = [
            f"{layout.classes[a]} | {layout.classes[b]}" for a, b in zip(*self.parts(layout).states.pairs, strict=True)
        ]
        return super().coords(layout) | {"look": list(LOOKS), "hard_look": list(LOOKS[1:]), "pair": pairs}

    def cost(self, draws: Draws, design: Design | None) -> int:
        n_annotators, n, _ = draws["clear_confusion"].shape[1:]
        return n * ((design.n_rows if design else n_annotators * n) + 2 * n_annotators + 10 * n)

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> KernelTerms | None:
        return None

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        """An E-step for careful annotators with no mix-ups of their own, so that items take the blame for disagreement
        at first. The other way round, annotators would keep it. A restart makes annotators differ at random."""
        layout, parts = design.layout, self.parts(design.layout)
        n, prior = layout.n_levels, parts.response.hierarchy
        noise = np.random.default_rng([seed, attempt]).normal(size=(layout.n_annotators, len(prior.kind)))
        effects = bool(attempt) * noise * 2 * prior.median_spread[prior.kind]
        effects[:, 0] += np.log((n - 1) * CAREFUL / (1 - CAREFUL))
        parameters = parts.states.parameters(np.zeros(parts.states.n_free)) | parts.response.at(effects)
        parameters["look_shares"] = np.array(self.looks) / sum(self.looks)
        parameters |= parts.link.parameters(parameters, np.zeros(len(parts.link.sd)))
        return self.expect(parameters, replace(design, probabilities=None))

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        if is_worth_sweeping(design):
            states, tables = self.parts(design.layout).states, [parameters[name] for name in NAMES]
            if found := swept(design, tables, states.weights(parameters), states.second(parameters)):
                return found[0] + self._expect(parameters, found[1]) if found[1].n_rows else found[0]
        return self._expect(parameters, design)

    def _expect(self, parameters: Parameters, design: Design) -> Expectations:
        parts, (rows, log_weight) = self.parts(design.layout), self._of_class(parameters, design, 0)
        steps, weight, top = parts.link.steps(parameters), None, log_weight.max(axis=1, keepdims=True)
        if len(rows):
            weight = np.ones((design.n_rows, design.layout.n_levels))
            weight[rows] = np.exp(log_weight - top) @ steps.slip.T
        found = self._posterior(parameters, design, steps, weight)
        total = design.weight @ found.log_likelihood + design.weight[rows] @ top[:, 0]
        of_trust = {} if trust.used(design) is None else trust.counts(parameters, design, found.states.sum(axis=1))
        counts = expected_counts(found, design, steps, weight)
        if weight is not None:
            times = design.weight[rows, None]
            guessed = (times * found.common[rows, FAINT].sum(axis=2)).T @ weight[rows]
            slipped = (times * settled_odds(found, steps, weight)[rows]).T @ np.exp(log_weight - top)
            counts["groups"] += parts.link.counts(parameters, steps, guessed, slipped)
        return Expectations(float(total), counts | of_trust)

    def recentred(self, draws: Draws, mode: Parameters, layout: Layout) -> Draws:
        """Normal draws of the log of a rare mistake overstate its mean. In the posterior, as at the mode, the expected
        mistakes add up to those that were made, so the mix-ups are moved until the mean matrix is the mode's."""
        response, effects = self.parts(layout).response, draws["effects"].copy()
        for _ in range(3):
            shift = np.log(mode["clear_confusion"] / draws["clear_confusion"].mean(axis=0)).reshape(len(effects[0]), -1)
            effects[..., 1 : 1 + shift.shape[1]] += shift
            draws = draws | response.at(effects)
        return draws | {"effects": effects}

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        (rows, by_class), parts = self._of_class(draws, design, 1), []
        for some, found in self._posteriors(draws, design):
            parts.append(np.tile(found.log_likelihood, (n_draws(some), 1)))
        found_all = np.concatenate(parts)
        if len(rows):
            chances = self.under_any_link(draws, design.take(rows))(draws)
            found_all[:, rows] += normalise(safe_log(chances) + by_class.swapaxes(0, 1))[0]
        return found_all

    def under_any_link(self, draws: Draws, design: Design) -> Callable[[Draws], FloatArray]:
        link = self.parts(design.layout).link
        return lambda draws: np.concatenate(
            [one.chances(link.steps(some)) for some, one in self._posteriors(draws, design)]
        )

    def item_summaries(self, draws: Draws, design: Design) -> Iterator[ItemSummary] | None:
        """In a point fit, each item's chances are linear in the link, so only the mean link meets every class."""
        if len(draws["clear_confusion"]) > 1 or n_draws(draws) == 1 or design.position is not None:
            return None
        n, link, one = design.layout.n_levels, self.parts(design.layout).link, one_draw(draws, 0)
        at_once = max(LINKS_AT_ONCE // n**2, 1)
        starts = range(0, n_draws(draws), at_once)
        size = max((ROWS_AT_ONCE if len(starts) == 1 else 30 * ROWS_AT_ONCE) // n, 1)

        @lru_cache(1)
        def links(start: int) -> MeanSteps:
            return MeanSteps.of(link.steps(take_draws(draws, slice(start, start + at_once))))

        def summary(first: int) -> ItemSummary:
            part = design.take(slice(first, first + size))
            found, known = self._posterior(one, part, link.steps(one)), np.flatnonzero(part.gold != UNKNOWN)
            chances = sum(found.averaged(links(k)) * links(k).swap.shape[1] for k in starts) / np.array(n_draws(draws))
            chances[known] = np.eye(n)[part.gold[known]]

            def of(truth: IntArray) -> FloatArray:
                average, each = (
                    chances[np.arange(len(truth)), truth],
                    [found.chances_of(truth, links(k)) for k in starts],
                )
                varying = np.concatenate(each) * (part.gold == UNKNOWN)
                return (varying - varying.mean(axis=0) + average).clip(0, 1)

            return ItemSummary(chances, of)

        return map(summary, range(0, design.n_rows, size))

    def derived(self, draws: Draws, design: Design) -> Draws:
        parts = self.parts(design.layout)
        shares = parts.shares(draws)
        return {"prevalence": design.layout.truth.reported(shares)} | parts.scores(draws, shares, design.layout)

    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        parts, who, item = self.parts(layout), data.annotator_codes, data.item_codes
        truth = drawn_truth(safe_log(parts.shares(parameters)), parameters, data, layout, rng)
        look, first = np.divmod(parts.link.draw(parts.log_joint(parameters), truth, rng), layout.n_levels)
        steps = parts.link.steps(parameters)
        swap, as_first = steps.swap[(look - 1).clip(0, 1), first], steps.slip[first, truth, None]
        second = draw_categories(steps.second[first] * (as_first + swap * (steps.slip.T[truth] - as_first)), rng)
        confusion, guesses, sway = (parameters[name] for name in NAMES)
        swayed = rng.random(len(who)) < np.pad(sway, ((0, 0), (1, 0)))[who, look[item]]
        other = np.where(IS_BLENDED[look[item]], second[item], draw_categories(guesses[who], rng))
        return truth, np.where(swayed, other, draw_categories(confusion[who, first[item]], rng))

    def declare(self, graph: "Builder", data: Ratings, design: Design, shares: Array, evidence: Array) -> None:
        from bayes_annot.models.look_alike.graph import WithSecond, given  # imports PyMC

        layout, parts = design.layout, self.parts(design.layout)
        parameters, population, weight = self.declare_parameters(graph, design, shares, evidence)
        graph.all_named(parts.scores(parameters, population, layout, graph))
        gold, group = np.unique(design.item_gold, return_inverse=True)
        if weight is not None or layout.has_probabilities:
            gold, group = design.item_gold, np.arange(len(group))
        weight = graph.exp(graph.constant(parts.link.allowed(gold)) + (0 if weight is None else weight))
        log_prior, second = given(parts.states.weights(parameters, graph), parts.link.steps(parameters, graph), weight)
        structure = WithSecond(data.item_codes, data.annotator_codes, group, layout.n_levels)
        graph.observe(
            structure, log_prior + parameters.get(trust.BY_STATE, 0), second, *(parameters[name] for name in NAMES)
        )

    def _posterior(
        self, parameters: Parameters, design: Design, steps: Steps, weight: FloatArray | None = None
    ) -> Posterior:
        parts = self.parts(design.layout)
        prior, looks = parts.states.weights(parameters), trust.of_looks(parameters, design)
        prior = prior if looks is None else prior * looks[:, None]
        return posterior(design, parts.response.tables_for(parameters, design), prior, steps, weight)

    def _posteriors(self, draws: Draws, design: Design) -> Iterator[tuple[Draws, Posterior]]:
        """Given the ratings alone, each with the draws that it serves: all of a point fit's, or else one."""
        link, table = self.parts(design.layout).link, draws["clear_confusion"]

        def at(k: int) -> Posterior:
            one = one_draw(draws, k)
            return self._posterior(one, design, link.steps(one))

        if len(table) > 1:
            yield from ((take_draws(draws, slice(k, k + 1)), at(k)) for k in range(len(table)))
            return
        if (last := _LAST.get(design)) is None or not np.array_equal(last[0], table):
            last = _LAST[design] = table, at(0)
        yield draws, last[1]
