"""The expertise model: its options, its E-step, its summaries and its simulation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Features, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout, binary_design, labelled_design
from bayes_annot.models.draws import Dims, Draws, Parameters, as_draws, changed_where
from bayes_annot.models.expertise.design import FeatureDesign, FittedFeatures, standard_of
from bayes_annot.models.expertise.likelihood import log_classifier, log_joint, log_seen, mean_table, rated_u
from bayes_annot.models.expertise.link import TruthLink
from bayes_annot.models.expertise.noise import Bernoulli, Gaussian, Noise, Ordinal, TwoPoint
from bayes_annot.models.expertise.objective import Estimate, Responsibilities
from bayes_annot.models.expertise.prior import Prior
from bayes_annot.models.expertise.solver import ExpertiseSolver
from bayes_annot.models.generative import Generative, drawn_truth
from bayes_annot.models.parts.hierarchy import HIERARCHY_DIMS, Hierarchy, Pooled, is_pooled
from bayes_annot.models.parts.states import starting_classes
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.models.protocols import EStep, Notation
from bayes_annot.models.simulation import Simulation, blank_study
from bayes_annot.models.study import Study
from bayes_annot.numerics.mixture import PREDICTION_FLOOR, TINY, draw_categories, normalise
from bayes_annot.numerics.roc import trapezoid_auc
from bayes_annot.reading.features import with_features
from bayes_annot.signatures import check_fields, check_numbers, check_positive, checked

NOISES = ("bernoulli", "gaussian", "ordinal")
LINEAR_DIMS = {
    "classifier_intercept": ("outcome",),
    "classifier_weights": ("outcome", "feature"),
    "expertise_intercept": ("annotator",),
    "expertise_weights": ("annotator", "feature"),
}
"""In the user's units."""
STANDARD_DIMS = {
    "standard_intercept": ("outcome",),
    "standard_classifier": ("outcome", "feature"),
    "standard_expertise": ("annotator", "feature"),
}
"""The same in standard units, where the annotators' intercepts are the first of their effects."""
DIMS: Dims = {
    **LINEAR_DIMS,
    "thresholds": ("annotator", "boundary"),
    **STANDARD_DIMS,
    **HIERARCHY_DIMS,
    "classifier_spread": (),
    "expertise_spread": (),
    "unbounded_classifier": ("outcome",),
    "unbounded_expertise": ("annotator",),
    ITEM_WEIGHT: ("item", "truth"),
    # Averages over the items, kept with the parameters for a fit that is saved without its items.
    "prevalence": ("truth",),
    "confusion": ("annotator", "truth", "response"),
}


@dataclass(frozen=True)
class Expertise(Generative):
    """A classifier gives the truth, and how good an annotator is depends on the item's features x (Yan et al.).

        P(z = 1 | x) = logistic(classifier_weights · x + classifier_intercept), or a softmax for several classes
        u = expertise_weights[annotator] · x + expertise_intercept[annotator]

        noise="bernoulli"   rating = z with probability logistic(u), and otherwise any other class
        noise="gaussian"    rating ~ Normal(z, logistic(u) + floor), for two levels
        noise="ordinal"     Normal((z − ½) u, 1) is cut at the annotator's thresholds

    By default the noise is ordinal for an ordered scale of three levels or more, and otherwise Bernoulli. With
    `input_dependent=False` the expertise weights are zero.

    `skill` is the prior of u at the mean features. `specialisation` and `predictability` are prior medians of how far
    u and the classifier's log odds vary over the items; both are learned, and `spread_sd` is their log sd.
    `intercept_sd` is the prior sd of the classifier's log odds at the mean features. The rest are as in `Binormal`.

    In the paper, what annotators see in an item is its truth, so a few who agree leave no doubt. Here the truth may
    differ: with the chance `ambiguity` it is a fresh draw of the classifier, and with the chance `lapse` a draw from
    `base_rates`, which are even by default. Both chances are zero unless the model is picked by "auto".
    """

    noise: str | None = None
    input_dependent: bool = True
    floor: float = 0.3
    skill: Pooled = Pooled(0.0, 2.0, 0.5)
    specialisation: float = 1.0
    predictability: float = 2.5
    leniency: Pooled = LENIENCY
    spacing: Pooled = SPACING
    pattern: Pooled = PATTERN
    ambiguity: float = field(default=0.0, kw_only=True)
    lapse: float = field(default=0.0, kw_only=True)
    intercept_sd: float = field(default=2.5, kw_only=True)
    spread_sd: float = field(default=0.5, kw_only=True)
    base_rates: tuple[float, ...] | None = field(default=None, kw_only=True, repr=False)

    name: ClassVar = "expertise"
    uses_features: ClassVar[bool] = True
    assumption: ClassVar = (
        "The model assumes that annotators err independently given the features, and that items yet to come have "
        "features like those in hand."
    )

    def __post_init__(self) -> None:
        if self.noise is not None and self.noise not in NOISES:
            raise DataError(f"noise={self.noise!r} is unknown. Leave it out, or use one of: {', '.join(NOISES)}.")
        if not isinstance(self.input_dependent, bool | np.bool_):
            raise DataError(f"input_dependent={self.input_dependent!r} cannot be used: give True or False.")
        check_positive(self, "floor", "specialisation", "predictability", "intercept_sd", "spread_sd")
        for name in ("ambiguity", "lapse"):
            check_numbers(name, getattr(self, name), 1, lambda x: 0 <= x < 1, "a chance from 0 to under 1")
        check_fields(self)

    @property
    def is_density(self) -> bool:
        """Its likelihood is not a probability of the ratings, so it cannot be compared with other models'."""
        return self.noise == "gaussian"

    @property
    def needs_two_levels(self) -> bool:
        """Only on two levels is the truth negative or positive."""
        return self.noise in ("bernoulli", "gaussian")

    def design(self, data: Ratings) -> FeatureDesign:
        features = features_of(data)
        return FeatureDesign.of(self._counted(data), features).standardised(features)

    def for_new_items(self, data: Ratings, layout: Layout) -> FeatureDesign:
        features = features_of(data)
        layout, is_marginal = replace(layout, has_gold=data.gold is not None), isinstance(features, FittedFeatures)
        design = self._counted(data, collapse=is_marginal)
        return FeatureDesign.of(design, features, layout=layout, is_new=True, is_marginal=is_marginal)

    def noise_model(self, layout: Layout) -> Noise:
        if self.is_ordinal(layout):
            return Ordinal()
        return Gaussian(2, self.floor) if self.is_density else Bernoulli(len(layout.classes))

    def truth_link(self, layout: Layout) -> TruthLink | None:
        """None if the truth is what annotators see."""
        if not (self.ambiguity or self.lapse):
            return None
        n = len(layout.classes)
        rates = (1,) * n if self.base_rates is None else self.base_rates
        check_numbers("base_rates", rates, n, lambda x: x > 0, f"a share above zero for each of the {n} classes")
        return TruthLink(self.ambiguity, self.lapse, np.divide(rates, np.sum(rates)))

    def prior(self, layout: Layout) -> Prior:
        medians = {"classifier_spread": float(self.predictability)}
        medians |= {"expertise_spread": float(self.specialisation)} if self.input_dependent else {}
        parts = (self.hierarchy(layout), standard_of(layout), self._thresholds(layout), medians)
        return Prior(*parts, layout.n_annotators, len(outcomes(layout)), self.intercept_sd, self.spread_sd)

    def dims(self, layout: Layout) -> Dims:
        return DIMS | {"prevalence": ()} if layout.truth.has_roc else DIMS

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        own = {"outcome": outcomes(layout), "feature": list(standard_of(layout).features.names)}
        return super().coords(layout) | own

    def n_states(self, layout: Layout) -> int:
        return len(layout.classes)

    def e_step(self, layout: Layout) -> EStep:
        return self

    def solver(self, design: Design, *, with_prior: bool) -> ExpertiseSolver:
        layout = design.layout
        prior = self.prior(layout)
        return ExpertiseSolver(prior, self.noise_model(layout), prior.median_spreads if with_prior else None)

    def start(self, design: Design, attempt: int, seed: int) -> Responsibilities:
        if attempt < 2 and design.layout.n_levels > len(design.layout.classes):
            # The mean rank goes first: where ratings crowd one half of a scale, the vote leads to poor optima.
            attempt = 1 - attempt
        # A share of the votes is far less sure than a posterior would be, which makes all weights start too small.
        truth = starting_classes(design, attempt, seed) ** 3
        return Responsibilities(-np.inf, {}, cast(FeatureDesign, design), truth / truth.sum(axis=1, keepdims=True))

    def expect(self, parameters: Parameters, design: Design) -> Responsibilities:
        draws, design, redrawn = as_draws(parameters), cast(FeatureDesign, design), None
        point = Estimate(self.noise_model(design.layout), draws, rated_u(draws, design))
        by_item, seen = (part[:, 0] for part in self._classify(draws, design, u=point.u))
        if link := self.truth_link(design.layout):
            seen = normalise(log_seen(point.noise, draws, design, u=point.u))[1][:, 0]
            seen, redrawn = link.given_gold(seen, np.exp(log_classifier(draws, design.features)[:, 0]), design.gold)
        return Responsibilities(float(design.weight @ by_item), {}, design, seen, redrawn, point)

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        return self._classify(draws, design)[0].T

    def label_log_probability(self, draws: Draws, design: Design) -> FloatArray:
        """As `item_log_likelihood`, but a true probability under every noise: a density takes its two-point form."""
        return self._classify(draws, design, TwoPoint(2, self.floor) if self.is_density else None)[0].T

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        return self._classify(draws, design)[1].swapaxes(0, 1)

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        if design is None:
            return draws["confusion"]
        features = cast(FeatureDesign, design).features
        return mean_table(
            self.noise_model(design.layout), draws, features, design.layout.n_levels, self.truth_link(design.layout)
        )

    def derived(self, draws: Draws, design: Design) -> Draws:
        shares = np.exp(log_classifier(draws, cast(FeatureDesign, design).features)).mean(axis=0)
        shares = link.shares(shares) if (link := self.truth_link(design.layout)) else shares
        table, truth = self.level_probabilities(draws, design.layout, design), design.layout.truth
        return {"prevalence": truth.reported(shares), "confusion": table, truth.score: truth.scores(table, shares)}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        symbols = {"alpha": "classifier_weights", "beta": "classifier_intercept", "w": "expertise_weights"}
        symbols |= {"gamma": "expertise_intercept", "c": "thresholds"}
        return {symbol: (DIMS[name], draws[name]) for symbol, name in symbols.items() if name in draws}

    def cost(self, draws: Draws, design: Design | None) -> int:
        of_items = (design.n_rows + design.counts.nnz) * len(design.layout.classes) if design else 0
        return of_items + 2 * sum(value[0].size for value in draws.values())

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        """Whether swapping two classes leaves the posterior as it is."""
        return not (layout.has_gold or (with_prior and self.skill.mean) or self.is_density or len(layout.classes) > 2)

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        if not self.is_symmetric(layout, with_prior=is_pooled(draws)):
            return draws
        standard = standard_of(layout)
        table = mean_table(self.noise_model(layout), draws, standard.features.values, layout.n_levels)
        backwards = (trapezoid_auc(table[:, :, 0], table[:, :, 1]) - 0.5) @ layout.n_ratings < 0
        return changed_where(backwards, self.swapped(draws, layout), draws)

    def swapped(self, draws: Draws, layout: Layout) -> Draws:
        """The parameters that change when the two classes change places."""
        linear = {name: -draws[name] for name in LINEAR_DIMS | STANDARD_DIMS if name in draws}
        return linear | self.hierarchy(layout).mirrored(draws, ("skill",))

    def doubts(self, draws: Draws) -> dict[str, Any]:
        if "unbounded_expertise" not in draws:
            return {}
        stopped = 'weights would grow without limit and were stopped at large finite values; "map" needs no such stop'
        own = draws["unbounded_expertise"].all(axis=0)
        everyone = np.full(len(own), draws["unbounded_classifier"].any(axis=1).all())
        return {
            f"seem perfect on items that the features separate from the rest, so their ML {stopped}": own,
            f"rated classes that the features separate perfectly, so the ML classifier's {stopped}": everyone,
        }

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        return self.prior(layout).sample(rng)

    def log_prior(self, draws: Draws, layout: Layout) -> Draws:
        return super().log_prior(draws, layout) | self.prior(layout).log_priors(draws)

    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        """A density that is normalised over two levels is its own two-point form."""
        draws, design = as_draws(parameters), FeatureDesign.of(self._counted(data), features_of(data))
        log_shares = log_classifier(draws, design.features)[:, 0]
        if link := self.truth_link(layout):
            shares = np.exp(log_shares)
            truth = drawn_truth(np.log(link.shares(shares) + TINY), parameters, data, layout, rng)
            seen = draw_categories(link.given_gold(shares, shares, truth)[0], rng)
        else:
            truth = seen = drawn_truth(log_shares, parameters, data, layout, rng)
        # The design merges repeats and sorts by item and annotator, so each rating looks up its pair's u.
        n = np.int64(len(data.annotators))
        pair = np.searchsorted(design.item * n + design.annotator, data.item_codes * n + data.annotator_codes)
        u, levels = rated_u(draws, design)[pair, :, None], np.arange(layout.n_levels)[None]
        noise, chances = self.noise_model(layout), []
        n_pieces = 1 + len(data) * layout.n_levels * len(layout.classes) // 2_000_000  # to bound each table's size
        for some in np.array_split(np.arange(len(data)), n_pieces):
            table = noise.log_likelihood(u[some], data.annotator_codes[some, None], levels, draws)
            chances.append(np.exp(table[np.arange(len(some)), :, 0, seen[data.item_codes[some]]]))
        return truth, draw_categories(np.concatenate(chances), rng)

    def page(self, study: Study) -> None:
        from bayes_annot.models.expertise.graph import expertise  # imports PyMC

        expertise(self, study)

    def with_free_prevalence(self) -> Generative:
        raise DataError("The expertise model's classifier is its prevalence. Give your covariates as features=.")

    @checked
    def simulate(
        self,
        n_items: int = 200,
        n_annotators: int = 5,
        n_levels: int | None = None,
        *,
        ratings_per_item: int | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        seed: int | None = None,
        features: Any = 2,
    ) -> Simulation[Ratings]:
        """Draw a study, as every model does. `features` is how many standard normal ones to draw, or a table of them.

        There are five levels by default, or two for Bernoulli and Gaussian noise.
        """
        rng = np.random.default_rng(seed)
        n_levels = (2 if self.needs_two_levels else 5) if n_levels is None else n_levels
        blank = blank_study(n_items, n_annotators, n_levels, ratings_per_item, rng)
        if isinstance(features, Integral):
            if (n := int(features)) < 1:
                raise DataError(f"features={n} cannot be used: give at least 1, or a table of them.")
            drawn = Features(rng.standard_normal((n_items, n)), tuple(f"x{k + 1}" for k in range(n)))
            return self.fill(replace(blank, features=drawn), parameters or {}, rng)
        return self.fill(with_features(blank, features), parameters or {}, rng)

    def fill(self, blank: Ratings, given: Mapping[str, ArrayLike], rng: np.random.Generator) -> Simulation[Ratings]:
        used = {*LINEAR_DIMS, "thresholds"}
        # With a whole fit's parameters, the rest of its posterior follows from those that the likelihood uses.
        is_whole = given.keys() >= LINEAR_DIMS.keys() - {"expertise_weights"}
        if (idle := (given.keys() & DIMS.keys()) - used) and not is_whole:
            raise DataError(f'"{min(idle)}" follows from other parameters. Give any of: {", ".join(sorted(used))}.')
        study = super().fill(blank, {name: value for name, value in given.items() if name not in idle}, rng)
        return replace(study, parameters={k: v for k, v in study.parameters.items() if k in used or not given})

    def _counted(self, data: Ratings, *, collapse: bool = False) -> Design:
        is_two = len(data.levels) == 2
        if self.is_density and not is_two:
            raise DataError(
                f"{data.source}: Gaussian noise is for labels of two levels, and these have {len(data.levels)}. "
                'Use noise="ordinal" for a scale, or noise="bernoulli" for classes.'
            )
        is_binary = self.noise == "ordinal" or (data.scale.ordered and (is_two or self.noise is None))
        return (binary_design if is_binary else labelled_design)(data, collapse=collapse)

    def is_ordinal(self, layout: Layout) -> bool:
        return self.noise == "ordinal" or layout.n_levels > len(layout.classes)

    def _thresholds(self, layout: Layout) -> Thresholds | None:
        return Thresholds(layout.n_levels) if self.is_ordinal(layout) else None

    def hierarchy(self, layout: Layout) -> Hierarchy:
        thresholds = self._thresholds(layout)
        cuts = thresholds.kinds(self.leniency, self.spacing, self.pattern) if thresholds else {}
        return Hierarchy({"skill": self.skill, **cuts})

    def _classify(
        self, draws: Draws, design: Design, noise: Noise | None = None, u: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        newcomer = self._newcomer(draws, design.layout) if design.is_new else None
        noise = noise or self.noise_model(design.layout)
        return normalise(
            log_joint(noise, draws, cast(FeatureDesign, design), newcomer, self.truth_link(design.layout), u)
        )

    def _newcomer(self, draws: Draws, layout: Layout) -> FloatArray:
        """(level, draw, class): the log likelihood of a rating by one of the population, of unknown specialism.

        An ML fit has no population, and takes the average of its own annotators by their ratings.
        """
        if not is_pooled(draws):
            table = np.einsum("djck,j->kdc", draws["confusion"], layout.n_ratings / layout.n_ratings.sum())
            return np.log(np.maximum(table, PREDICTION_FLOOR))
        spread, thresholds = draws["spread"].copy(), self._thresholds(layout)
        spread[:, 0] = np.hypot(spread[:, 0], draws.get("expertise_spread", 0))
        effects = self.hierarchy(layout).population_sample({"typical": draws["typical"], "spread": spread})
        cuts = {"thresholds": thresholds(effects)} if thresholds else {}
        table = self.noise_model(layout).table(
            effects["skill"][..., None], np.ones((len(spread), 1, len(layout.classes))), cuts
        )
        return np.log(np.maximum(table.mean(axis=1).transpose(2, 0, 1), PREDICTION_FLOOR))


def outcomes(layout: Layout) -> list[Any]:
    """The classes that have a score in the classifier: of two, only the second."""
    return list(layout.classes[1:] if len(layout.classes) == 2 else layout.classes)


def features_of(data: Ratings) -> Features:
    if data.features is None:
        raise DataError(
            f"{data.source}: the expertise model needs numbers that describe the items. "
            "Give a table of them with features= (--features), or use another model."
        )
    return data.features
