"""The base of class models whose annotators are pooled: what follows from a response and a prevalence prior."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.base import Draws, Parameters
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.kernel import ClassModel
from bayes_annot.models.newton import ClassSolver, Response
from bayes_annot.models.simulation import Simulates
from bayes_annot.numerics.roc import trapezoid_auc

MARK_DIMS = {"lacks_class": ("annotator",), "lacks_curve": ("annotator",)}


@dataclass(frozen=True)
class PooledModel(ClassModel, Simulates):
    """A class model with a hierarchical prior on its annotators' effects."""

    swapped_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of effect that change sign when the two classes change places."""

    @abstractmethod
    def response(self, layout: Layout) -> Response: ...

    @abstractmethod
    def concentration(self, layout: Layout) -> FloatArray:
        """(class,): the Dirichlet prior of the class shares."""

    def swapped(self, draws: Draws) -> Draws:
        """The parameters of the likelihood that change when the two classes change places."""
        flipped = {name: -draws[name] for name in self.swapped_kinds if name in draws}
        return flipped | {"prevalence": 1 - draws["prevalence"]}

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return super().coords(layout) | self.response(layout).hierarchy.coords

    def class_solver(self, layout: Layout, *, with_prior: bool) -> ClassSolver:
        response, concentration = self.response(layout), self.concentration(layout)
        spread = response.hierarchy.median_spread if with_prior else None
        concentration = concentration if with_prior else np.ones_like(concentration)
        return ClassSolver(response, layout.n_annotators, spread, concentration, not self.dims["prevalence"])

    def population_sample(self, draws: Draws, design: Design) -> Draws:
        response = self.response(design.layout)
        return response.parameters(response.hierarchy.population_sample(draws))

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        response, shares = self.response(layout), rng.dirichlet(self.concentration(layout))
        drawn = response.hierarchy.sample(layout.n_annotators, rng)
        prevalence = shares if self.dims["prevalence"] else shares[1]
        return drawn | response.parameters(drawn["effects"]) | {"prevalence": prevalence}

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        hierarchy = self.response(layout).hierarchy
        signs, (first, second) = hierarchy.signs(*self.swapped_kinds), self.concentration(layout)
        lopsided = "typical" in draws and (first != second or hierarchy.mean[signs < 0].any())
        if layout.has_gold or lopsided:
            return draws
        table = self.level_probabilities(draws, None)
        backwards = (trapezoid_auc(table[..., 0, :], table[..., 1, :]) - 0.5) @ layout.n_ratings < 0
        mirror = self.swapped(draws) | {name: draws[name] * signs for name in ("effects", "typical") if name in draws}
        return draws | {name: where_draws(backwards, value, draws[name]) for name, value in mirror.items()}

    def derived(self, draws: Draws, design: Design) -> Draws:
        return {name: undefined_where(draws, "lacks_class", v) for name, v in super().derived(draws, design).items()}

    def doubts(self, draws: Draws) -> dict[str, Any]:
        text = "met no item of some class, so maximum likelihood cannot score them (NaN); other methods can"
        return {text: draws["lacks_class"].all(axis=0)} if "lacks_class" in draws else {}


def where_draws(chosen: BoolArray, first: FloatArray, second: FloatArray) -> FloatArray:
    """The first array in the chosen draws, and the second in the others."""
    return np.where(chosen.reshape(-1, *[1] * (first.ndim - 1)), first, second)


def undefined_where(draws: Draws, mark: str, value: FloatArray) -> FloatArray:
    return np.where(draws[mark], np.nan, value) if mark in draws else value
