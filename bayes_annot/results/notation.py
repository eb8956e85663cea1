"""The table of parameters as the papers write them."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.results.estimates.design_effect import modelled
from bayes_annot.results.record import Record

COLUMNS = {"boundary": "level", "response": "level", "outcome": "truth"}
"""These dimensions are shown in a column of another name."""
PROBABILITIES = {"p", "pi", "alpha", "beta", "h"}


def parameter_table(fit: Record, prob: float) -> pd.DataFrame:
    """Tabulate each parameter under its symbol in the papers, with a row for each of its entries."""
    scale = fit.layout.scale
    everyone = np.arange(len(fit.annotator_ids))
    parts = []
    for symbol, (dims, draws) in fit.model.notation(fit.values, fit.layout).items():
        bounds = (0, 1) if symbol in PROBABILITIES else (-np.inf, np.inf)
        rows = _entries(fit, symbol, dims).assign(**modelled(fit, draws, bounds).columns(prob))
        if scale.own and dims == ("annotator", "boundary"):  # each has fewer thresholds, in their own units
            own_levels = [label for j in everyone.tolist() for label in scale.labels_of(j)[1:]]
            rows = rows[scale.has_threshold(everyone).ravel()]
            rows = rows.assign(level=pd.array(own_levels, dtype=object))
        parts.append(rows)
    table = pd.concat(parts, ignore_index=True)
    last = ["estimate", "low", "high"]
    return table[[*table.columns.drop(last), *last]]


def _entries(fit: Record, symbol: str, dims: tuple[str, ...]) -> pd.DataFrame:
    """Label each entry of one parameter, in the order of its flattened array."""
    labels = [_labels(fit, dim) for dim in dims]
    columns = [COLUMNS.get(dim, dim) for dim in dims]
    # The product is of positions, so that each label keeps its own type.
    positions = [range(len(values)) for values in labels]
    rows = pd.MultiIndex.from_product([[symbol], *positions], names=["parameter", *columns]).to_frame(index=False)
    for column, values in zip(columns, labels, strict=True):
        rows[column] = pd.Index(values, dtype=object, tupleize_cols=False).take(rows[column])
    return rows


def _labels(fit: Record, dim: str) -> list[Any]:
    """Return the labels along a dimension: the user's own where there are any, or else the posterior's."""
    levels = list(fit.layout.scale.bin_labels)
    known = {"annotator": fit.annotator_ids, "truth": fit.layout.classes, "response": levels, "boundary": levels[1:]}
    if dim in known:
        return list(known[dim])
    stored = fit.groups["posterior"].coords[fit.run.renamed.get(dim, dim)]
    return list(stored.to_numpy())
