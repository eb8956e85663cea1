"""The score by which annotators are averaged or compared: the AUC or accuracy, or a sensitivity or specificity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_annot.analysis.comparisons.operating_point import Cut
from bayes_annot.arrays import IntArray
from bayes_annot.errors import DataError
from bayes_annot.results import rated
from bayes_annot.results.estimates.counted import auc_measure
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import JointScores
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_rated, rated_scores, score_estimate

CLASS_OF = {"specificity": 0, "sensitivity": 1}


@dataclass(frozen=True)
class Endpoint:
    """An endpoint is a score with, for a sensitivity or a specificity, the lowest level that is called positive."""

    score: str
    level: Any = None

    @classmethod
    def of(cls, fit: Record, score: str | None, level: Any, default: str) -> "Endpoint":
        """Check what the user asked for. On a scale of two levels, the cut goes without saying."""
        if score in CLASS_OF:
            fit.require_binary(f"A {score}")
            levels = fit.layout.scale.levels
            if level is None and len(levels) > 2:
                raise DataError(f"A {score} needs level=, the lowest rating that is called positive.")
            return cls(score, levels[-1] if level is None else level)
        if level is not None:
            raise DataError('level= belongs to score="sensitivity" or "specificity". Name one, or leave out level.')
        known = sorted({fit.score, fit.layout.truth.skill})
        if score not in (None, *known):
            raise DataError(f'This fit has no score "{score}". Use {" or ".join(f'"{name}"' for name in known)}.')
        return cls(score or default)

    def of_each(self, fit: Record) -> Estimate:
        """Return every annotator's score on items yet to come."""
        if self.score not in CLASS_OF:
            return score_estimate(fit, self.score)
        return Cut.at(fit, self.level, np.arange(len(fit.annotator_ids))).estimates()[self.score]

    def scores(self, fit: Record, who: IntArray, scope: str = "population") -> JointScores:
        """Return the scores of these annotators."""
        if self.score not in CLASS_OF:
            if is_rated(scope):
                return JointScores.in_hand(fit, who, rated_scores(fit, self.score)[:, who])
            measure = auc_measure(fit) if fit.layout.truth.has_roc else None
            return JointScores.of(fit, who, fit.values[self.score][:, who], measure)
        cut, truth = Cut.at(fit, self.level, who), CLASS_OF[self.score]
        if is_rated(scope):
            drawn = rated.rate(rated.drawn_truths(fit), fit.ratings, cut.calls == truth, truth)
            return JointScores.in_hand(fit, who, drawn[:, who])
        return JointScores.of(fit, who, cut.draws()[self.score], cut.measure(self.score))
