"""Parameters by name. EM works on one set of them, and all else on draws: the same with a leading axis on each."""

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray

type Parameters = dict[str, FloatArray]
type Draws = dict[str, FloatArray]
type Dims = dict[str, tuple[str, ...]]
"""The named dimensions of each variable."""


def as_draws(parameters: Parameters) -> Draws:
    """A point estimate as a posterior of one draw."""
    return {name: np.asarray(value)[None] for name, value in parameters.items()}


def n_draws(draws: Draws) -> int:
    return max(len(value) for value in draws.values())


def take_draws(draws: Draws, index: slice | IntArray) -> Draws:
    """Some of the draws. A parameter with one draw is common to all, and stays as it is."""
    return {name: value if len(value) == 1 else value[index] for name, value in draws.items()}


def one_draw(draws: Draws, index: int) -> Parameters:
    return {name: value[index % len(value)] for name, value in draws.items()}


def changed_where(chosen: BoolArray, changes: Draws, draws: Draws) -> Draws:
    """The draws, with these changes in the chosen ones."""
    return draws | {name: np.where(chosen, value.T, draws[name].T).T for name, value in changes.items()}


def marked(draws: Draws, mark: str) -> BoolArray:
    """(draw, annotator), or plain False: those for whom maximum likelihood left this mark of an undefined estimate."""
    return np.asarray(draws.get(mark, 0)) > 0
