"""Annotators' own scales, for ratings that are numbers in different units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray

OVERSHOOT = 0.25
"""How far ratings may pass the ends of a long scale, as a share of its length, and still be taken to be on it."""


class Bin(NamedTuple):
    response: int
    """Its position on the model's scale."""
    first: float
    median: float
    last: float
    n_ratings: int


class OwnScale(NamedTuple):
    """The scale of one annotator, or of several who use the same one."""

    low: float
    middle: float
    high: float
    has_middle: bool
    """Whether the scale itself has one. Otherwise `middle` is the mean rating, and a vote by it means little."""
    is_long: bool
    """Whether it is a measurement, so that new ratings may have any value."""
    is_stated: bool
    """Whether the user gave the edges of its bins."""
    bins: tuple[Bin, ...]

    def holds(self, values: FloatArray) -> BoolArray:
        """Which values could be ratings on it. A short scale may have whole steps that nobody has used yet."""
        if self.is_long:
            reach = OVERSHOOT * (self.high - self.low)
            return (self.low - reach <= values) & (values <= self.high + reach)
        is_step = (self.low < values) & (values < self.high) & (values % 1 == 0)
        return is_step | np.isin(values, [own.median for own in self.bins])


@dataclass(frozen=True)
class OwnScales:
    """Every annotator's scale. One with fewer bins than the longest leaves some of the model's responses unused."""

    scales: tuple[OwnScale, ...]
    scale_of: tuple[int, ...]
    """By annotator, the position of theirs in `scales`."""

    @cached_property
    def n_responses(self) -> int:
        return max(len(scale.bins) for scale in self.scales)

    def of(self, annotator: int) -> OwnScale:
        return self.scales[self.scale_of[annotator]]

    def responses(self, annotators: IntArray, values: FloatArray) -> IntArray:
        scale, found = self._scale_of[annotators], np.zeros(len(values), dtype=np.int32)
        for threshold in self._thresholds.T:
            found += values >= threshold[scale]
        return found

    def positions(self, annotators: IntArray, values: FloatArray) -> FloatArray:
        """Where each value lies on its annotator's scale: 0 and 1 at the ends, and ½ at the middle."""
        low, middle, high = self._landmarks[:, self._scale_of[annotators]]
        half = np.where(values > middle, high - middle, middle - low)
        return np.clip(0.5 + (values - middle) / np.where(half > 0, 2 * half, np.inf), 0, 1)

    @cached_property
    def used(self) -> BoolArray:
        """(annotator, response): whether it is one of their bins."""
        responses = np.arange(self.n_responses)
        return np.array([np.isin(responses, [b.response for b in s.bins]) for s in self.scales])[self._scale_of]

    @cached_property
    def medians(self) -> FloatArray:
        """(annotator, response): the median rating of their nearest bin."""
        responses = range(self.n_responses)
        nearest = [[min(s.bins, key=lambda b: abs(b.response - k)).median for k in responses] for s in self.scales]
        return np.array(nearest, dtype=float)[self._scale_of]

    def votes(self, deciding_level: float | None) -> FloatArray:
        """(response,): the share of its ratings above their scale's middle, or from a deciding level that it holds."""
        positive, total = np.zeros((2, self.n_responses))
        for scale in self.scales:
            for own in scale.bins:
                vote = (1 + np.sign(own.median - scale.middle)) / 2
                if deciding_level is not None and scale.low < deciding_level <= scale.high:
                    vote = own.median >= deciding_level
                positive[own.response] += own.n_ratings * vote
                total[own.response] += own.n_ratings
        return positive / total

    @cached_property
    def _scale_of(self) -> IntArray:
        return np.array(self.scale_of)

    @cached_property
    def _landmarks(self) -> FloatArray:
        return np.array([(scale.low, scale.middle, scale.high) for scale in self.scales], dtype=float).T

    @cached_property
    def _thresholds(self) -> FloatArray:
        """(scale, boundary): the least value that passes it."""
        found = np.full((len(self.scales), self.n_responses - 1), np.inf)
        for row, scale in zip(found, self.scales, strict=True):
            for own in reversed(scale.bins):
                row[: own.response] = own.first
            row[: scale.bins[0].response] = -np.inf
        return found


def likeliest_scale(scales: Sequence[OwnScale], values: FloatArray) -> int | None:
    """The narrowest scale on which an annotator could have given these values, if there is one."""
    fitting = [k for k, scale in enumerate(scales) if scale.holds(values).all()]
    return min(fitting, key=lambda k: (scales[k].is_long, scales[k].high - scales[k].low), default=None)
