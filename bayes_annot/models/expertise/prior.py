"""The priors, which are stated for features in standard units, and the flat vector that EM works on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.expertise.standard import Standard
from bayes_annot.models.parts.hierarchy import LOG_SPREAD_SD, Hierarchy, log_normal, log_spread_prior
from bayes_annot.models.parts.thresholds import Thresholds

INTERCEPT_SD = 2.5
"""Of the classifier's log odds at the mean features."""


class Coefficients(NamedTuple):
    """Everything that is free, in standard units, with any leading axes."""

    effects: FloatArray  # (annotator, effect): u at the mean features, then what sets the thresholds
    expertise: FloatArray  # (annotator, feature), with no features if expertise is constant
    typical: FloatArray  # (effect,)
    intercept: FloatArray  # (outcome,)
    classifier: FloatArray  # (outcome, feature)

    def packed(self) -> FloatArray:
        own = np.concatenate([self.effects, self.expertise], axis=1)
        return np.concatenate([own.ravel(), self.typical, self.intercept, self.classifier.ravel()])


@dataclass(frozen=True, eq=False)
class Prior:
    """Effects are pooled as in every model. Weights are Normal(0, spread / √features), so that their spread is how
    far the linear function varies over the items, however many features there are."""

    hierarchy: Hierarchy
    standard: Standard
    thresholds: Thresholds | None
    medians: dict[str, float]
    """The prior medians of `classifier_spread` and, if expertise depends on the input, of `expertise_spread`."""
    n_annotators: int
    n_outcomes: int

    @property
    def input_dependent(self) -> bool:
        return "expertise_spread" in self.medians

    @property
    def block(self) -> int:
        """How many numbers an annotator has."""
        return len(self.hierarchy.kind) + self.input_dependent * self.standard.n_features

    @property
    def size(self) -> int:
        shared = len(self.hierarchy.kind) + self.n_outcomes * (1 + self.standard.n_features)
        return self.n_annotators * self.block + shared

    @property
    def median_spreads(self) -> Parameters:
        return {"spread": self.hierarchy.median_spread} | {name: np.array(v) for name, v in self.medians.items()}

    def unpack(self, x: FloatArray) -> Coefficients:
        """Views of vectors along the last axis."""
        lead, n_effects, end = x.shape[:-1], len(self.hierarchy.kind), self.n_annotators * self.block
        own, rest = x[..., :end].reshape(*lead, self.n_annotators, self.block), x[..., end + n_effects :]
        classifier = rest[..., self.n_outcomes :].reshape(*lead, self.n_outcomes, -1)
        typical, intercept = x[..., end : end + n_effects], rest[..., : self.n_outcomes]
        return Coefficients(own[..., :n_effects], own[..., n_effects:], typical, intercept, classifier)

    def parameters(self, free: Coefficients, spreads: Parameters | None) -> Parameters:
        """Those of the likelihood, in the user's units, and with `spreads` also those of the prior."""
        names = ("classifier_intercept", "classifier_weights")
        found = dict(zip(names, self.standard.in_user_units(free.intercept, free.classifier), strict=True))
        found["expertise_intercept"] = free.effects[..., 0]
        if self.input_dependent:
            names = ("expertise_intercept", "expertise_weights")
            found.update(zip(names, self.standard.in_user_units(free.effects[..., 0], free.expertise), strict=True))
        if self.thresholds:
            found["thresholds"] = self.thresholds(self.hierarchy.named(free.effects))
        if spreads is None:
            return found
        lead = free.typical.shape[:-1]
        found |= {name: np.broadcast_to(value, (*lead, *np.shape(value))) for name, value in spreads.items()}
        found |= {"effects": free.effects, "typical": free.typical}
        found |= {"standard_intercept": free.intercept, "standard_classifier": free.classifier}
        return found | ({"standard_expertise": free.expertise} if self.input_dependent else {})

    def precision(self, spreads: Parameters) -> Coefficients:
        """Of each coefficient given those above it, in shapes that broadcast."""
        expertise, classifier = spreads.get("expertise_spread", np.ones(())), spreads["classifier_spread"]
        sds = (spreads["spread"][self.hierarchy.kind], expertise * self.standard.share, self.hierarchy.sd)
        return Coefficients(*(sd**-2.0 for sd in (*sds, np.array(INTERCEPT_SD), classifier * self.standard.share)))

    def log_density(self, free: Coefficients, spreads: Parameters) -> tuple[float, FloatArray]:
        """Up to a constant, with its gradient."""
        away = free._replace(effects=free.effects - free.typical, typical=free.typical - self.hierarchy.mean)
        pull = Coefficients(*(a * p for a, p in zip(away, self.precision(spreads), strict=True)))
        value = -float(away.packed() @ pull.packed()) / 2
        return value, -pull._replace(typical=pull.typical - pull.effects.sum(axis=0)).packed()

    def log_priors(self, draws: Draws) -> Draws:
        """Those of the variables that are not pooled."""
        spreads = {name: log_spread_prior(draws[name], median) for name, median in self.medians.items()}
        return spreads | {"standard_intercept": log_normal(draws["standard_intercept"], 0, INTERCEPT_SD)}

    def sample(self, rng: np.random.Generator) -> Parameters:
        pooled = self.hierarchy.sample(self.n_annotators, rng)
        spreads = {name: np.array(rng.lognormal(np.log(v), LOG_SPREAD_SD)) for name, v in self.medians.items()}
        spreads["spread"] = pooled["spread"]
        noise = self.unpack(rng.standard_normal(self.size))
        free = Coefficients(*(e / np.sqrt(p) for e, p in zip(noise, self.precision(spreads), strict=True)))
        return self.parameters(free._replace(effects=pooled["effects"], typical=pooled["typical"]), spreads)
