"""Parameters by name. EM works on one set of them, and all else on draws: the same with a leading axis on each."""

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray

type Parameters = dict[str, FloatArray]
"""This is one value of each parameter, by name."""
type Draws = dict[str, FloatArray]
"""These are parameters by name, each with a leading axis of draws."""
type Dims = dict[str, tuple[str, ...]]
"""These are the named dimensions of each variable."""


def as_draws(parameters: Parameters) -> Draws:
    """Turn a point estimate into a posterior of one draw."""
    return {name: np.asarray(value)[None] for name, value in parameters.items()}


def n_draws(draws: Draws) -> int:
    """Count the draws. A parameter that is common to all of them has only one."""
    return max(len(value) for value in draws.values())


def take_draws(draws: Draws, index: slice | IntArray) -> Draws:
    """Select some of the draws. A parameter with one draw is common to all, and stays as it is."""
    return {name: value if len(value) == 1 else value[index] for name, value in draws.items()}


def one_draw(draws: Draws, index: int) -> Parameters:
    """Return the parameters of one draw. The index wraps around, so a common parameter serves every draw."""
    return {name: value[index % len(value)] for name, value in draws.items()}


def mean_draw(draws: Draws) -> Draws:
    """Return the mean of each parameter, as a posterior of one draw."""
    return {name: value.mean(axis=0, keepdims=True) for name, value in draws.items()}


def changed_where(chosen: BoolArray, changes: Draws, draws: Draws) -> Draws:
    """Return the draws with these changes made in the chosen ones."""
    # Transposing puts the axis of draws last, where the mask broadcasts.
    changed = {name: np.where(chosen, value.T, draws[name].T).T for name, value in changes.items()}
    return draws | changed


def marked(draws: Draws, mark: str) -> BoolArray:
    """Find those for whom maximum likelihood left this mark of an undefined estimate.

    The result is (draw, annotator), or a plain False if the draws have no such mark.
    """
    return np.asarray(draws.get(mark, 0)) > 0
