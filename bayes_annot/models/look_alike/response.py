"""An annotator answers through their own confusion matrix, unless the item sways them to another class or a guess."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.dawid_skene import Confusion, RowInformation
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.look_alike.states import SWAY
from bayes_annot.models.parts.hierarchy import is_pooled
from bayes_annot.models.parts.responses import Response
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import PREDICTION_FLOOR, TINY

NAMES = ("clear_confusion", "guesses", "sway")


@dataclass(frozen=True, eq=False)
class Swayed(Response):
    """Effects are those of a `Confusion`, then a habit for each label, and the focus.

    The E-step finds whether each rating was swayed, so that the M-step has three plain tables of counts. `table` lays
    them end to end: by class and label, the guesses by label, and by look how many were not swayed and were.
    """

    dims: ClassVar = {
        "clear_confusion": ("annotator", "truth", "response"),
        "guesses": ("annotator", "response"),
        "sway": ("annotator", "hard_look"),
    }

    held: ClassVar = ("focus",)

    @cached_property
    def clear(self) -> Confusion:
        return Confusion({name: self.kinds[name] for name in ("skill", "mix_up")}, self.n_levels)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {
            "clear_confusion": self.clear.parameters(effects, xp)["confusion"],
            "guesses": xp.softmax(effects["habit"], axis=-1),
            "sway": xp.sigmoid(SWAY - effects["focus"][..., None]),
        }

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        confusion, guesses, sway = (parameters[name] for name in NAMES)
        return end_to_end(confusion, guesses, 1 - sway, sway)

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, "Beside"]:
        (own, guessed, kept, swayed), n = self._apart(counts), self.n_levels
        by_own, information = self.clear.linearise(effects[:, : -n - 1], own)
        parameters = self.at(effects)
        guesses, sway = guessed.sum(axis=1, keepdims=True) * parameters["guesses"], parameters["sway"]
        gradient = np.c_[by_own, guessed - guesses, ((kept + swayed) * sway - swayed).sum(axis=1)]
        diagonal = np.c_[guesses, ((kept + swayed) * sway * (1 - sway)).sum(axis=1)]
        mistakes = own.sum() - np.einsum("jcc->", own) + TINY
        return gradient, Beside(information, diagonal, np.sqrt(mistakes / (mistakes + swayed.sum())))

    def guess(self, counts: FloatArray) -> FloatArray:
        return np.c_[self.clear.guess(self._apart(counts)[0]), np.zeros((len(counts), self.n_levels + 1))]

    def tables_for(self, parameters: Parameters, design: Design) -> list[FloatArray]:
        """The three tables. For new items they have one more annotator, as in `log_table_for`."""
        tables = [parameters[name] for name in NAMES]
        if not design.is_new:
            return tables
        if is_pooled(parameters):
            others, weights = self.parameters(self.hierarchy.population_sample(parameters), NUMPY), None
        else:
            others, weights = parameters, design.layout.n_ratings
        anyone = (np.average(others[name], 0, weights, keepdims=True) for name in NAMES)
        return [
            np.concatenate(both).clip(PREDICTION_FLOOR, 1 - PREDICTION_FLOOR)
            for both in zip(tables, anyone, strict=True)
        ]

    def _apart(self, counts: FloatArray) -> tuple[FloatArray, ...]:
        n = self.n_levels
        own, *rest = np.split(counts[:, 0], np.cumsum([n * n, n, len(SWAY)]), axis=1)
        return own.reshape(-1, n, n), *rest


def end_to_end(*tables: FloatArray) -> FloatArray:
    """(annotator, 1, cell)"""
    return np.concatenate([table.reshape(len(table), 1, -1) for table in tables], axis=-1)


@dataclass(frozen=True, eq=False)
class Beside:
    """The confusion matrix's information, and beside it a diagonal for the other effects."""

    first: RowInformation
    diagonal: FloatArray  # (annotator, effect)
    own: float
    """About the share of the counts' information on the matrix that the ratings hold, as nobody sees which mistakes
    were swayed. It would be the share that were not if an item's other ratings said nothing of its look, and 1 if they
    showed it. This is their geometric mean. Without it, spreads come out half as large as by NUTS."""

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        n = self.diagonal.shape[1]
        return np.c_[self.first.solve(precision, gradient[:, :-n]), gradient[:, -n:] / (self.diagonal + precision[-n:])]

    def variances(self, precision: FloatArray) -> FloatArray:
        first = replace(self.first, total=self.own * self.first.total).variances(precision)
        return np.c_[first, 1 / (self.diagonal + precision[-self.diagonal.shape[1] :])]
