"""From the readers in a study to readers at large, by the method of Obuchowski and Rockette."""

from typing import NamedTuple, Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import JointScores


class ReaderDifferences(NamedTuple):
    """These are the parts of the variance of a mean of readers' differences in score."""

    n_readers: int
    mean: float
    between: float
    """This is the variance between the readers' differences, which holds each one's own sampling error."""
    own: float
    """This is the variance of that sampling error."""
    common: float
    """This is the variance of the error that all readers share, from seeing the same cases."""

    @classmethod
    def of(cls, scores: JointScores, coefficients: FloatArray) -> Self:
        """Analyse the differences, whose coefficients are (annotator, reader)."""
        n = coefficients.shape[1]
        of_model = coefficients * (1 - scores.weight)[:, None]
        each, mean = scores.of_model(of_model), scores.of_model(of_model.mean(axis=1))
        values = each.value
        own, common = _own_and_common(np.mean(each.se**2), float(mean.se) ** 2, n) if of_model.any() else (0.0, 0.0)
        # A posterior's means lack the readers' own errors, which their true differences and the mean both have.
        unseen = 0.0 if scores.fit.run.method == "bootstrap" and scores.is_of_population else 2 * own
        if scores.counts is not None:
            of_counts = coefficients * scores.weight[:, None]
            values = values + np.nan_to_num(scores.counts.value) @ of_counts
            if len(scores.draws) == 1 and scores.weight.all():  # a point fit borrows the counts' errors
                of_counts, own, common, unseen = coefficients, 0.0, 0.0, 0.0
            errors = scores.counts.errors @ of_counts  # (fold, reader)
            counted = _own_and_common((errors**2).sum() / n, (errors.mean(axis=1) ** 2).sum(), n)
            own, common = (np.sqrt([own, common]) + np.sqrt(counted)) ** 2
        return cls(n, float(values.mean()), float(values.var(ddof=1) + unseen), float(own), float(common))

    @property
    def se(self) -> float:
        """This is the standard error of the mean difference for readers at large."""
        return float(np.sqrt(self.between / self.n_readers + self.common))

    @property
    def freedom(self) -> float:
        """These are Hillis's degrees of freedom."""
        return (self.n_readers - 1) * (1 + self.n_readers * self.common / max(self.between, 1e-18)) ** 2

    def at_large(self) -> Estimate:
        """Return the mean difference for readers at large."""
        return Estimate.student(np.array(self.mean), np.array(self.se), self.freedom).clipped(-1, 1)

    def for_size(self, n_readers: int, case_ratio: float) -> "ReaderDifferences":
        """Return what to expect of a study with so many readers, and `case_ratio` times the cases (Hillis et al.)."""
        of_readers = max(self.between - self.own, 0)
        own, common = self.own / case_ratio, self.common / case_ratio
        return ReaderDifferences(n_readers, self.mean, of_readers + own, own, common)


def _own_and_common(of_each: float, of_mean: float, n: int) -> tuple[float, float]:
    """Split the error variance of each of n readers into its two parts, given that of their mean."""
    common = np.maximum((n * of_mean - of_each) / (n - 1), 0)
    return np.maximum(of_each - common, 0), common
