"""Rebuilds parts of a PyTensor graph, and evaluates it for many draws with no compiling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort

from bayes_annot.arrays import FloatArray
from bayes_annot.distributions.ratings import UNCOMPILED
from bayes_annot.distributions.tables import Formula
from bayes_annot.models.draws import Draws

type Tensor = Any

AT_ONCE = 250
"""So many draws are evaluated at a time."""


def written_out(function: Callable[..., Tensor], inputs: list[Tensor]) -> Tensor:
    """Return a formula as PyTensor's own operators."""
    return function(*inputs)


def rebuilt(
    outputs: list[Tensor], done: dict[Tensor, Tensor], formula: Callable[..., Tensor] = written_out
) -> list[Tensor]:
    """Return the outputs, with the replacements in `done`, which grows, and with `formula` for each `Formula`."""
    for node in list(toposort(outputs, blockers=list(done))):
        inputs = [done.get(part, part) for part in node.inputs]
        if isinstance(node.op, Formula):
            done[node.outputs[0]] = formula(node.op.function, inputs)
        else:
            done.update(zip(node.outputs, node.clone_with_new_inputs(inputs, strict=False).outputs, strict=True))
    return [done.get(output, output) for output in outputs]


def for_all_draws(inputs: dict[Tensor, FloatArray], outputs: dict[str, Tensor]) -> Draws:
    """Return each output at every draw of the inputs."""
    stacks = {one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape)) for one in inputs}
    stacked = vectorize_graph(rebuilt(list(outputs.values()), {one: one for one in inputs}), stacks)
    function = pytensor.function(list(stacks.values()), stacked, mode=UNCOMPILED, on_unused_input="ignore")
    n = len(next(iter(inputs.values())))
    with np.errstate(all="ignore"):
        parts = [function(*(value[k : k + AT_ONCE] for value in inputs.values())) for k in range(0, n, AT_ONCE)]
    return {
        name: np.concatenate(values) if values[0].ndim > one.ndim else np.repeat(values[0][None], n, axis=0)
        for (name, one), *values in zip(outputs.items(), *parts, strict=True)
    }
