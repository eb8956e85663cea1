"""The prior of annotators' insight, whose spread is learned from the gold as other spreads are from the ratings.

    insight[annotator] ~ Normal(0, insight_spread)
    insight_spread     ~ LogNormal(log median, log_sd)

Most crowds have little insight, and a few have a great deal.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray
from bayes_annot.models.parts.hierarchy import Pooled, next_spread
from bayes_annot.models.parts.priors import LogNormal, Normal

MOST_JOINT = 600
"""Information is kept as a matrix among so many parameters, those of which the gold says the most."""


@dataclass(frozen=True)
class Insight:
    """This is that prior, with the spread at which EM holds it."""

    n_annotators: int
    median: float
    log_sd: float
    spread: float

    @property
    def given_spread(self) -> Normal:
        """This is the prior of the insights."""
        return Normal("insight", 0, self.spread, (self.n_annotators,), ("annotator",))

    @property
    def of_spread(self) -> LogNormal:
        """This is the prior of their spread."""
        return LogNormal("insight_spread", np.log(self.median), self.log_sd)

    def fitted(self, insight: FloatArray, information: sparse.csr_array) -> Self:
        """Return the prior after one empirical-Bayes update, from the insights at their peak and their information."""
        diagonal = information.diagonal()
        joint = np.argsort(-diagonal, kind="stable")[: min(np.count_nonzero(diagonal), MOST_JOINT)]
        diagonal[joint] = np.linalg.eigvalsh(information[joint][:, joint].toarray()).clip(0)
        determined = diagonal / (diagonal + self.spread**-2)
        prior = Pooled(0.0, 1.0, self.median, self.log_sd)
        spread = next_spread(prior, self.spread, float(insight @ insight), determined.sum(), determined @ determined)
        return replace(self, spread=float(spread))
