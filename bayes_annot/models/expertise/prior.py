"""The priors, which are stated for features in standard units, and the flat vector that EM works on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.expertise.standard import Standardisation
from bayes_annot.models.parts.hierarchy import Hierarchy
from bayes_annot.models.parts.priors import LogNormal, log_normal
from bayes_annot.models.parts.thresholds import Thresholds


class Coefficients(NamedTuple):
    """These are all the free parameters, in standard units, with any leading axes."""

    effects: FloatArray  # (annotator, effect): u at the mean features, then what sets the thresholds
    expertise: FloatArray  # (annotator, feature), with no features if expertise is constant
    typical: FloatArray  # (effect,)
    intercept: FloatArray  # (outcome,)
    classifier: FloatArray  # (outcome, feature)

    def packed(self) -> FloatArray:
        """Lay the coefficients out as one vector: each annotator's block in turn, and then the shared ones."""
        own = np.concatenate([self.effects, self.expertise], axis=1)
        return np.concatenate([own.ravel(), self.typical, self.intercept, self.classifier.ravel()])


@dataclass(frozen=True, eq=False)
class Prior:
    """This is the prior of the coefficients, in which effects are pooled as in every model.

    Weights are Normal(0, spread / √features), so that their spread is how far the linear function varies over the
    items, however many features there are.
    """

    hierarchy: Hierarchy
    standard: Standardisation
    thresholds: Thresholds | None
    medians: dict[str, float]
    """These are the prior medians of `classifier_spread` and, if it exists, of `expertise_spread`."""
    n_annotators: int
    n_outcomes: int
    intercept_sd: float
    spread_sd: float
    """This is the log sd of the priors of the two spreads."""

    @property
    def input_dependent(self) -> bool:
        """Say whether an annotator's expertise depends on the item's features."""
        return "expertise_spread" in self.medians

    @property
    def block(self) -> int:
        """This is how many numbers of the vector belong to one annotator."""
        return len(self.hierarchy.kind) + self.input_dependent * self.standard.n_features

    @property
    def size(self) -> int:
        """This is the length of the whole vector."""
        shared = len(self.hierarchy.kind) + self.n_outcomes * (1 + self.standard.n_features)
        return self.n_annotators * self.block + shared

    @property
    def median_spreads(self) -> Parameters:
        """These are all the spreads at their prior medians, where EM starts."""
        of_weights = {name: np.array(median) for name, median in self.medians.items()}
        return {"spread": self.hierarchy.median_spread} | of_weights

    def unpack(self, x: FloatArray) -> Coefficients:
        """Undo `Coefficients.packed` along the last axis. The results are views of `x`."""
        leading = x.shape[:-1]
        n_effects = len(self.hierarchy.kind)
        typical_start = self.n_annotators * self.block
        intercept_start = typical_start + n_effects
        classifier_start = intercept_start + self.n_outcomes
        by_annotator = x[..., :typical_start].reshape(*leading, self.n_annotators, self.block)
        return Coefficients(
            effects=by_annotator[..., :n_effects],
            expertise=by_annotator[..., n_effects:],
            typical=x[..., typical_start:intercept_start],
            intercept=x[..., intercept_start:classifier_start],
            classifier=x[..., classifier_start:].reshape(*leading, self.n_outcomes, -1),
        )

    def parameters(self, free: Coefficients, spreads: Parameters | None) -> Parameters:
        """Return the likelihood's parameters in the user's units and, given `spreads`, also those of the prior."""
        intercept, weights = self.standard.in_user_units(free.intercept, free.classifier)
        found = {"classifier_intercept": intercept, "classifier_weights": weights}
        skill = free.effects[..., 0]
        if self.input_dependent:
            intercept, weights = self.standard.in_user_units(skill, free.expertise)
            found["expertise_intercept"] = intercept
            found["expertise_weights"] = weights
        else:
            found["expertise_intercept"] = skill
        if self.thresholds:
            found["thresholds"] = self.thresholds(self.hierarchy.named(free.effects))
        if spreads is None:
            return found

        leading = free.typical.shape[:-1]
        for name, spread in spreads.items():
            found[name] = np.broadcast_to(spread, (*leading, *np.shape(spread)))
        found["effects"] = free.effects
        found["typical"] = free.typical
        found["standard_intercept"] = free.intercept
        found["standard_classifier"] = free.classifier
        if self.input_dependent:
            found["standard_expertise"] = free.expertise
        return found

    def precision(self, spreads: Parameters) -> Coefficients:
        """Return the prior precision of each coefficient given those above it, in shapes that broadcast."""
        expertise_spread = spreads.get("expertise_spread", np.ones(()))
        return Coefficients(
            effects=spreads["spread"][self.hierarchy.kind] ** -2.0,
            expertise=(expertise_spread * self.standard.share) ** -2.0,
            typical=self.hierarchy.sd**-2.0,
            intercept=np.array(self.intercept_sd) ** -2.0,
            classifier=(spreads["classifier_spread"] * self.standard.share) ** -2.0,
        )

    def log_density(self, free: Coefficients, spreads: Parameters) -> tuple[float, FloatArray]:
        """Return the coefficients' log prior density given the spreads, up to a constant, and its gradient."""
        deviation = free._replace(effects=free.effects - free.typical, typical=free.typical - self.hierarchy.mean)
        pairs = zip(deviation, self.precision(spreads), strict=True)
        weighted = Coefficients._make([part * precision for part, precision in pairs])
        value = -float(deviation.packed() @ weighted.packed()) / 2
        # The typical effects are also the mean of every annotator's.
        by_typical = weighted.typical - weighted.effects.sum(axis=0)
        return value, -weighted._replace(typical=by_typical).packed()

    def log_priors(self, draws: Draws) -> Draws:
        """Return the log prior density, in each draw, of the variables that are not pooled."""
        spreads = {
            name: LogNormal(name, np.log(median), self.spread_sd).log_density(draws[name])
            for name, median in self.medians.items()
        }
        return spreads | {"standard_intercept": log_normal(draws["standard_intercept"], 0, self.intercept_sd)}

    def sample(self, rng: np.random.Generator) -> Parameters:
        """Draw all the parameters from the prior."""
        pooled = self.hierarchy.sample(self.n_annotators, rng)
        spreads = {}
        for name, median in self.medians.items():
            spreads[name] = np.array(rng.lognormal(np.log(median), self.spread_sd))
        spreads["spread"] = pooled["spread"]
        normals = self.unpack(rng.standard_normal(self.size))
        pairs = zip(normals, self.precision(spreads), strict=True)
        free = Coefficients._make([normal / np.sqrt(precision) for normal, precision in pairs])
        free = free._replace(effects=pooled["effects"], typical=pooled["typical"])
        return self.parameters(free, spreads)
