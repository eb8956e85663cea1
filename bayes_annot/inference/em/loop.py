"""The one EM loop, for every model, with or without a prior, in one process or many."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.em.lbfgs import Iterate, LBFGSMemory
from bayes_annot.inference.options import EMOptions
from bayes_annot.inference.tasks import run_all
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, as_draws
from bayes_annot.models.protocols import EStep, Expectations, Solver
from bayes_annot.progress import Advance, progress_bar

USUAL_PASSES = 50
"""Few fits take twice as many."""
SPREAD_TOLERANCE = 0.01
"""The prior's scales are frozen once an update moves none of them by more than this share."""
FAR = 0.15
"""A move of the prior's scales by more than this share outdates what L-BFGS has learned."""
MOST_SPREAD_UPDATES = 30
STEPS_PER_SPREAD_UPDATE = 2
ROUNDING = 1e-12
"""The tables are right to about twelve digits, so a fall by this share of the objective is no fall."""
LENGTHS = (1.0, 0.25)
"""These shares of a quasi-Newton step are tried."""
MOST_HALVINGS = 12
"""An M-step by Fisher scoring may overshoot. It is then halved, at most so often."""


@runtime_checkable
class HasFloor(Protocol):
    """This is a solver whose vector has entries that can die out at zero."""

    def revived(self, trial: FloatArray, x: FloatArray, stepped: FloatArray) -> FloatArray: ...


class ItemSums(Protocol):
    """This is the data as EM meets it: something to sum a function over."""

    @property
    def layout(self) -> Layout: ...

    @property
    def whole(self) -> Design | None:
        """These are all the rows, if this process holds them."""

    def total(self, function: Callable[[Design], Expectations]) -> Expectations: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    """This process holds all the items."""

    design: Design

    @property
    def layout(self) -> Layout:
        return self.design.layout

    @property
    def whole(self) -> Design:
        return self.design

    def total(self, function: Callable[[Design], Expectations]) -> Expectations:
        return function(self.design)


@dataclass(frozen=True, eq=False)
class Point:
    """This is a parameter vector with its E-step."""

    x: FloatArray
    expected: Expectations
    objective: float

    def is_as_high_as(self, other: "Point") -> bool:
        """Say whether the objective is at least the other's, but for rounding."""
        return self.objective >= other.objective - ROUNDING * abs(other.objective)


@dataclass(eq=False)
class EMRun:
    """This is one run of EM, from one start."""

    e_step: EStep
    data: ItemSums
    solver: Solver
    advance: Advance = lambda done: None
    n_iter: int = 0
    converged: bool = False
    history: list[float] = field(default_factory=list)
    """This is the objective after each round, once the prior's scales are frozen."""
    memory: LBFGSMemory = field(default_factory=LBFGSMemory)
    _last: Iterate | None = None

    def at(self, x: FloatArray) -> Point:
        """Make one pass over the data. A trial may overflow, and then has an objective that is not a number."""
        self.n_iter += 1
        self.advance(self.n_iter)
        with np.errstate(all="ignore"):
            expected = self.data.total(partial(self.e_step.expect, self.solver.parameters(x)))
            return Point(x, expected, expected.log_likelihood + self.solver.log_prior(x))

    def run(self, x: FloatArray, options: EMOptions, *, fit_spreads: bool = True) -> Point:
        """Climb from this vector to a peak."""
        if options.accelerate is None:
            options = replace(options, accelerate=not isinstance(self.solver, HasFloor))
        point = self.at(x)
        if fit_spreads:
            point = self._with_fitted_spreads(point, options)
        self.history = [point.objective]
        enough = options.tol * self.data.layout.usage.sum()
        while self.n_iter < options.max_iter and not self.converged:
            point = self._round(point, options)
            # One quasi-Newton step may gain little by bad luck, so two are judged together.
            before = self.history[-2:][0] if options.accelerate else self.history[-1]
            self.converged = bool(options.tol > 0 and point.objective - before < enough)
            self.history.append(point.objective)
        return point

    def _with_fitted_spreads(self, point: Point, options: EMOptions) -> Point:
        """Alternate empirical-Bayes updates of the spreads with rounds of EM, until the spreads settle."""
        for _ in range(MOST_SPREAD_UPDATES):
            if self.n_iter >= options.max_iter // 2:
                break
            self.solver, change = self.solver.with_fitted_spreads(point.x, point.expected)
            point = Point(point.x, point.expected, point.expected.log_likelihood + self.solver.log_prior(point.x))
            self._last = None  # its gradient was that of another objective
            if change > FAR:
                self.memory.moves.clear()
            if change < SPREAD_TOLERANCE:
                break
            for _ in range(STEPS_PER_SPREAD_UPDATE):
                point = self._round(point, options)
        return point

    def _round(self, point: Point, options: EMOptions) -> Point:
        """Take a quasi-Newton step if it climbs, which it nearly always does, and otherwise EM's own."""
        if not options.accelerate or self.n_iter + len(LENGTHS) + 1 >= options.max_iter:
            return self._toward(self.solver.maximise(point.x, point.expected), point, options)
        gradient, stepped = self.solver.ascent(point.x, point.expected)
        here = Iterate(point.x, gradient, stepped - point.x)
        if self._last is not None:
            self.memory.learn(self._last, here)
        self._last = here
        direction = self.memory.direction(here)
        for length in LENGTHS if self.memory.moves and direction @ gradient > 0 else ():
            x = point.x + length * direction
            trial = self.at(self.solver.revived(x, point.x, stepped) if isinstance(self.solver, HasFloor) else x)
            if trial.is_as_high_as(point):
                return trial
        self.memory.moves.clear()
        return self._toward(stepped, point, options)

    def _toward(self, x: FloatArray, point: Point, options: EMOptions) -> Point:
        """Move from the point to this vector or, if that does not climb, part of the way."""
        for _ in range(MOST_HALVINGS):
            if self.n_iter >= options.max_iter:
                break
            trial = self.at(x)
            if trial.is_as_high_as(point):
                return trial
            x = (x + point.x) / 2
        return point


@dataclass(frozen=True, eq=False)
class Optimum:
    """This is where a run of EM ended."""

    solver: Solver
    point: Point
    draws: Draws
    """This is the estimate, oriented, as a posterior of one draw."""
    n_iter: int
    converged: bool
    history: list[float]


def optimise(
    model: Model,
    solver: Solver,
    data: ItemSums,
    options: EMOptions,
    *,
    seed: int,
    progress: bool = False,
    executor: Executor | None = None,
) -> Optimum:
    """Return the best optimum over the first start and the restarts.

    The first run sets the prior's scales and the restarts keep them, so that all climb the same objective.
    """
    first = _from_start(model, data, solver, options, seed, 0, progress=progress)
    again = partial(_from_start, model, data, first.solver, options, seed)
    others = run_all(again, range(1, options.restarts + 1), executor, "Restarts", progress=progress)
    return max([first, *others], key=lambda optimum: optimum.point.objective)


def _from_start(
    model: Model, data: ItemSums, solver: Solver, options: EMOptions, seed: int, attempt: int, *, progress: bool = False
) -> Optimum:
    e_step = model.e_step(data.layout)
    start = partial(e_step.start, attempt=attempt, seed=seed)
    # A random start goes by the rows' positions, which partitions would change.
    x = solver.begin(data.total(start) if data.whole is None else start(data.whole))
    with progress_bar("EM passes", min(USUAL_PASSES, options.max_iter), show=progress, is_a_guess=True) as advance:
        em = EMRun(e_step, data, solver, advance)
        point = em.run(x, options, fit_spreads=attempt == 0)
    draws = model.oriented(as_draws(em.solver.estimate(point.x, point.expected)), data.layout)
    return Optimum(em.solver, point, draws, em.n_iter, em.converged, em.history)
