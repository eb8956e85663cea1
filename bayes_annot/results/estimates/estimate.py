"""A quantity's value, with the distribution that its intervals and probabilities are read from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaincinv, ndtr, stdtrit

from bayes_annot.arrays import FloatArray
from bayes_annot.results.intervals import mean_of_draws, quantiles, tails

SHARES = (np.arange(20_000) + 0.5) / 20_000
"""A probability is the share of these evenly spaced quantiles that lie above a bound."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate of one quantity or of an array of them. Where it has no interval, its quantiles are NaN."""

    value: FloatArray
    se: FloatArray
    quantiles: Callable[[FloatArray], FloatArray]
    """This gives the values (share, ...) that these shares of the distribution lie below."""

    @classmethod
    def of_draws(cls, draws: FloatArray) -> Self:
        """Summarise draws, which lie along the first axis. A single draw has no interval."""
        mean = mean_of_draws(draws)
        sd = np.sqrt(mean_of_draws((draws - mean) ** 2)) if len(draws) > 1 else np.full_like(mean, np.nan)
        return cls(mean, sd, lambda shares: quantiles(draws, shares))

    @classmethod
    def student(cls, value: FloatArray, se: FloatArray, freedom: float) -> Self:
        """Return a t distribution about the value."""
        return cls(value, se, lambda shares: value + np.multiply.outer(stdtrit(freedom, shares), se))

    @classmethod
    def proportion(cls, value: FloatArray, se: FloatArray, n: FloatArray, freedom: float) -> Self:
        """Return Jeffreys's interval for a proportion that is measured with this standard error.

        It is that of as many independent trials as would give the error (Korn and Graubard). `n` is the number of
        cases behind the proportion, which stands in where none of them failed and the error is zero.
        """
        value = value.clip(0, 1)
        shrunk = (n * value + 0.5) / (n + 1)
        trials = shrunk * (1 - shrunk) / np.maximum(se**2, 0.5 / n**2)

        def of_beta(shares: FloatArray) -> FloatArray:
            levels = ndtr(stdtrit(freedom, shares)).reshape(-1, *[1] * value.ndim)
            found = betaincinv(trials * value + 0.5, trials * (1 - value) + 0.5, levels)
            return np.where(levels < 0.5, np.minimum(found, value), np.maximum(found, value))

        return cls(value, np.maximum(se, np.sqrt(0.5) / n), of_beta)

    def interval(self, prob: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the value and the ends of the equal-tailed interval."""
        low, high = self.quantiles(tails(prob))
        return self.value, low, high

    def columns(self, prob: float, name: str = "estimate", prefix: str = "") -> dict[str, FloatArray]:
        """Return the interval as three flat columns of a table."""
        names = name, f"{prefix}low", f"{prefix}high"
        return {column: np.ravel(values) for column, values in zip(names, self.interval(prob), strict=True)}

    def chance_above(self, least: float) -> float:
        """Return the probability that a single quantity is above this, with a tie counting half."""
        return float(np.sign((self.quantiles(SHARES) - least).round(12)).mean() + 1) / 2

    def clipped(self, lowest: float, highest: float) -> Self:
        """Keep the value and the interval within the range that the quantity can have."""
        value = np.clip(self.value, lowest, highest)
        return replace(self, value=value, quantiles=lambda shares: self.quantiles(shares).clip(lowest, highest))

    def times(self, factor: float) -> "Estimate":
        """Return the estimate of a positive multiple of the quantity."""
        return Estimate(factor * self.value, factor * self.se, lambda shares: factor * self.quantiles(shares))


def blend(first: Estimate, second: Estimate, weight: FloatArray) -> Estimate:
    """Average two estimates of the same thing, quantile by quantile, with this weight on the second.

    Where one has no value, the other stands alone. Where the first has no interval, it borrows the second's.
    """
    weight = np.where(np.isnan(second.value), 0, np.where(np.isnan(first.value) & (weight > 0), 1, weight))

    def mixed(of_first: FloatArray, of_second: FloatArray) -> FloatArray:
        between = (1 - weight) * of_first + weight * of_second
        return np.where(weight == 0, of_first, np.where(weight == 1, of_second, between))

    def or_borrowed(own: FloatArray, borrowed: FloatArray) -> FloatArray:
        return np.where(np.isnan(own) & (weight > 0), borrowed, own)

    def of_both(shares: FloatArray) -> FloatArray:
        of_second = second.quantiles(shares)
        return mixed(or_borrowed(first.quantiles(shares), of_second + first.value - second.value), of_second)

    return Estimate(mixed(first.value, second.value), mixed(or_borrowed(first.se, second.se), second.se), of_both)
