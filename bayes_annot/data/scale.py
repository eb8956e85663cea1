"""The rating scale: its levels, their order, and the responses that ordinal models see.

A response is a rating's position on the model's scale: its level, or the bin that holds it. Where annotators have
their own scales, it also depends on who gave the rating.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.own_scales import OwnScales

type Label = Any  # an id, level or class as the user wrote it: a Python number, bool or text


class Coded(Protocol):
    """Ratings, as a scale knows them."""

    @property
    def annotator_codes(self) -> IntArray: ...

    @property
    def level_codes(self) -> IntArray: ...


@dataclass(frozen=True)
class Scale:
    """The levels of a scale, from most negative to most positive if `ordered`."""

    levels: tuple[Label, ...]
    ordered: bool = True
    bin_starts: tuple[int, ...] | None = None
    """The position in `levels` at which each bin begins, from 0. `None` makes each level its own bin."""
    missing: tuple[Label, ...] = ()
    """The user's own codes for "no rating"."""
    edges: tuple[Label, ...] | None = None
    """The values at which the user had the bins after the first begin. They need not be levels."""
    own: OwnScales | None = None
    """Annotators' own scales, in place of `bin_starts`. The levels are then all the numbers that anyone gave."""
    bin_means: tuple[float, ...] | None = None
    """The mean of each bin's levels, where `levels` has only the two that bound it."""
    bin_votes: tuple[float, ...] | None = None
    """Likewise, the `response_votes` that all the levels gave for the fit's own deciding level."""

    def responses(self, data: Coded) -> IntArray:
        """(rating,): its position on the model's scale."""
        if self.own:
            return self.own.responses(data.annotator_codes, self.numbers[data.level_codes])
        return data.level_codes if self.bin_starts is None else self.bins[data.level_codes]

    def positions(self, data: Coded) -> FloatArray:
        """(rating,): where it lies between the ends of its annotator's scale, 0 and 1."""
        if self.own:
            return self.own.positions(data.annotator_codes, self.numbers[data.level_codes])
        return self._level_positions[data.level_codes]

    def votes(self, data: Coded) -> FloatArray:
        """(rating,): as a vote for "positive"."""
        return as_votes(self.positions(data)) if self.own else as_votes(self._level_positions)[data.level_codes]

    def level_codes(self, annotators: IntArray, responses: IntArray) -> IntArray:
        """A level that stands for each response in made-up ratings, or for the nearest that its annotator can give."""
        if self.own:
            return np.searchsorted(self.numbers, self.own.medians[annotators, responses]).astype(np.int32)
        return np.searchsorted(self.bins, np.arange(self.n_bins)).astype(np.int32)[responses]

    def can_give(self, annotators: IntArray) -> BoolArray:
        """(annotator, response): whether it is on their scale."""
        return self.own.used[annotators] if self.own else np.ones((len(annotators), self.n_bins), dtype=bool)

    def has_threshold(self, annotators: IntArray) -> BoolArray:
        """(annotator, boundary): whether one of their bins begins there, other than the first."""
        given = self.can_give(annotators)
        return (given & (given.cumsum(axis=1) > 1))[:, 1:]

    def response_positions(self, annotators: IntArray) -> FloatArray:
        """(annotator, response): where it lies between the ends of their scale."""
        if self.own:
            return self.own.positions(annotators[:, None], self.own.medians[annotators])
        return np.tile(self._by_bin(self._level_positions), (len(annotators), 1))

    def response_votes(self, deciding: int | None = None, annotator: int | None = None) -> FloatArray:
        """(response,): how far it counts as positive: by the scale's middle, or from the level at `deciding` up."""
        if self.bin_votes is not None and annotator is None:
            return np.array(self.bin_votes)
        if self.own and annotator is not None:
            own = self.own.medians[annotator]
            return (
                (own >= self.levels[deciding]) * 1.0
                if deciding
                else as_votes(self.own.positions(np.array([annotator]), own))
            )
        if self.own:
            return self.own.votes(None if deciding is None else self.levels[deciding])
        if deciding is None:
            return self._by_bin(as_votes(self._level_positions))
        return self._by_bin((np.arange(len(self.levels)) >= deciding).astype(float))

    def unbinned(self) -> Self:
        """With each level a response of its own, whoever gave it."""
        return replace(self, bin_starts=None, edges=None, own=None, bin_means=None, bin_votes=None)

    @property
    def is_binary(self) -> bool:
        """Two ordered levels, whose truth can only be negative or positive."""
        return self.ordered and len(self.levels) == 2

    @property
    def n_bins(self) -> int:
        return self.own.n_responses if self.own else len(self.levels if self.bin_starts is None else self.bin_starts)

    @cached_property
    def bin_labels(self) -> tuple[Label, ...]:
        """A name for each response: the level itself, or its range as text. On own scales they are only numbered."""
        if self.own:
            return tuple(f"bin {k + 1}" for k in range(self.n_bins))
        if self.bin_starts is None:
            return self.levels
        ends = (*self.bin_starts[1:], len(self.levels))
        bounds = zip(self.bin_starts, ends, strict=True)
        return tuple(_span(self.levels[start], self.levels[end - 1]) for start, end in bounds)

    def labels_of(self, annotator: int) -> tuple[Label, ...]:
        """A name for each response that this annotator can give, in their own units."""
        if not self.own:
            return self.bin_labels
        scale = self.own.of(annotator)
        return tuple(_span(own.first, own.last) if scale.is_long else own.first for own in scale.bins)

    @cached_property
    def numbers(self) -> FloatArray:
        """The levels, if they are numbers."""
        return np.array(self.levels, dtype=float)

    @cached_property
    def bins(self) -> IntArray:
        """The bin of each level, on a scale that all annotators share."""
        if self.own:
            raise TypeError("A level's bin depends on the annotator. Use responses.")
        codes = np.arange(len(self.levels), dtype=np.int32)
        if self.bin_starts is None:
            return codes
        return (np.searchsorted(self.bin_starts, codes, side="right") - 1).astype(np.int32)

    @cached_property
    def _level_positions(self) -> FloatArray:
        """By value for numbers, else by rank."""
        values = np.arange(len(self.levels), dtype=float)
        if all(isinstance(level, int | float) for level in self.levels):
            steps = np.diff(self.numbers)
            if (steps > 0).all() or (steps < 0).all():
                values = self.numbers
        return (values - values[0]) / (values[-1] - values[0]) if len(values) > 1 else np.full(len(values), 0.5)

    def _by_bin(self, by_level: FloatArray) -> FloatArray:
        return np.bincount(self.bins, by_level) / np.bincount(self.bins)


def as_votes(positions: FloatArray) -> FloatArray:
    """1 above the scale's middle, ½ on it, 0 below."""
    return np.where(np.isclose(positions, 0.5, rtol=0, atol=1e-12), 0.5, positions > 0.5)


def _span(first: Label, last: Label) -> str:
    return str(first) if first == last else f"{first} to {last}"
