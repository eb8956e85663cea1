"""The table of parameters as the papers write them."""

import numpy as np
import pandas as pd

from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record

COLUMNS = {"boundary": "level", "response": "level", "outcome": "truth"}


def parameter_table(fit: Record, prob: float) -> pd.DataFrame:
    stored, levels = fit.groups["posterior"].coords, list(fit.layout.scale.bin_labels)
    labels = {"annotator": fit.annotator_ids, "truth": fit.layout.classes, "response": levels, "boundary": levels[1:]}
    scale, everyone, parts = fit.layout.scale, np.arange(len(fit.annotator_ids)), []
    for symbol, (dims, draws) in fit.model.notation(fit.values, fit.layout).items():
        own = [labels[dim] if dim in labels else stored[fit.run.renamed.get(dim, dim)].to_numpy() for dim in dims]
        names = ["parameter", *(COLUMNS.get(dim, dim) for dim in dims)]
        rows = pd.MultiIndex.from_product([[symbol], *(range(len(one)) for one in own)], names=names).to_frame(False)
        for name, values in zip(names[1:], own, strict=True):
            rows[name] = pd.Index(list(values), dtype=object, tupleize_cols=False).take(rows[name])
        estimate, low, high = (bound.ravel() for bound in interval(draws, prob))
        rows = rows.assign(estimate=estimate, low=low, high=high)
        if scale.own and dims == ("annotator", "boundary"):  # each has fewer thresholds, in their own units
            own = [label for j in everyone.tolist() for label in scale.labels_of(j)[1:]]
            rows = rows[scale.has_threshold(everyone).ravel()].assign(level=pd.array(own, dtype=object))
        parts.append(rows)
    table, last = pd.concat(parts, ignore_index=True), ["estimate", "low", "high"]
    return table[[*table.columns.drop(last), *last]]
