"""Fits of the same ratings, ranked by how well they predict an item that they have not seen."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_annot.analysis.selection.held_out import held_out_log_likelihood
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ids import as_text
from bayes_annot.data.phrases import counted, shown
from bayes_annot.data.ratings import UNKNOWN, warn_all
from bayes_annot.data.stretches import rejoined
from bayes_annot.data.subsets import take_items
from bayes_annot.errors import DataError
from bayes_annot.inference.options import EMOptions, require_count
from bayes_annot.models.draws import n_draws
from bayes_annot.models.generative import Generative
from bayes_annot.results.chunks import BUDGET, over_draws, slices
from bayes_annot.results.record import Fitted, Record
from bayes_annot.signatures import checked

LEAST_DRAWS = 100
"""Fewer leave too short a tail for Pareto smoothing."""


@checked
def compare(
    fits: Iterable[Fitted] | Mapping[Any, Fitted],
    *,
    criterion: Literal["auto", "loo", "held_out"] = "auto",
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Rank fits of the same ratings, best first. `fits` is a list, or a dict by name.

    `elpd` is the log likelihood of items that the model has not seen, summed over the items, and `difference` is its
    distance from the best. Each has a standard error. `criterion="loo"` estimates it from posterior draws by
    Pareto-smoothed importance sampling. `"held_out"` refits each model by EM on `folds` folds, which `seed` picks.
    `"auto"` takes LOO if every fit has a posterior.
    """
    require_count("folds", folds, 2)
    require_count("seed", seed, 0)
    records = _named(fits)
    _require_comparable(records)
    if _chosen(criterion, records) == "loo":
        by_item, unreliable = zip(*(_loo(fit) for fit in records.values()), strict=True)
        warn_all(_unreliable(name, n) for name, n in zip(records, unreliable, strict=True) if n)
        extra = {"criterion": "loo", "n_unreliable": unreliable}
    else:
        by_item = tuple(_held_out(fit, folds, seed) for fit in records.values())
        extra = {"criterion": "held_out"}
    names = pd.Index(list(records), name="fit", tupleize_cols=False)
    return pd.DataFrame(_totals(np.array(by_item), _cases(records)) | extra, names).sort_values(
        "elpd", ascending=False, kind="stable"
    )


def _totals(by_item: FloatArray, case: IntArray) -> dict[str, Any]:
    """Sum over the items. Models find the same items hard, so a difference is far surer than either of its terms."""
    behind = by_item - by_item[by_item.sum(axis=1).argmax()]

    def standard_error(values: FloatArray) -> FloatArray:
        by_case = pd.DataFrame((values - values.mean(axis=1, keepdims=True)).T).groupby(case).sum()
        return np.sqrt(len(by_case)) * by_case.std().to_numpy()

    return {
        "elpd": by_item.sum(axis=1),
        "se": standard_error(by_item),
        "difference": behind.sum(axis=1),
        "difference_se": standard_error(behind),
    }


def _cases(records: dict[Any, Record]) -> IntArray:
    """Return each observed item's cluster, by the first fit that was read with clusters."""
    fit = max(records.values(), key=lambda one: one.ratings.cluster is not None)
    return fit.ratings.cluster_codes[_observed(fit)]


def _named(fits: Iterable[Fitted] | Mapping[Any, Fitted]) -> dict[Any, Record]:
    given = list(fits.values() if isinstance(fits, Mapping) else fits) if isinstance(fits, Iterable) else []
    if len(given) < 2 or not all(isinstance(fit, Fitted) for fit in given):
        raise DataError("compare needs two or more results of `fit`, in a list or in a dict by name.")
    models = [fit._record.model.name for fit in given]
    numbered = [
        name if models.count(name) == 1 else f"{name} {models[:k].count(name) + 1}" for k, name in enumerate(models)
    ]
    return {name: fit._record for name, fit in zip(fits if isinstance(fits, Mapping) else numbered, given, strict=True)}


def _require_comparable(records: dict[Any, Record]) -> None:
    for name, fit in records.items():
        if not isinstance(fit.model, Generative):
            raise DataError(f"{shown(name)} is a baseline, which gives ratings no probability. Leave it out.")
        if fit.model.is_density:
            raise DataError(
                f"{shown(name)} gives ratings a density, which cannot be set beside a probability. Leave it out."
            )
        if fit.data is None:
            raise DataError(f"{shown(name)} was saved without its ratings, which a comparison needs. Fit it again.")
    (first, fit), *others = records.items()
    if len(_observed(fit)) < 2:
        raise DataError("compare predicts each item from the others, so it needs at least two rated items.")
    expected = _observations(fit)
    for name, other in others:
        for what, arrays in _observations(other).items():
            if not all(map(np.array_equal, arrays, expected[what])):
                raise DataError(
                    f"{shown(first)} and {shown(name)} were fitted to different {what}, so their likelihoods are of "
                    f"different things. {_REMEDIES[what]}"
                )


_REMEDIES = {
    "ratings": "Fit every model to the result of one call of `read`.",
    "bins": "Read the ratings with bins=None, or group the levels before reading them.",
    "evidence": "Give every PyMC model the same evidence=, or none.",
    "gold": "Give every model the same gold in the same classes, or none.",
}


def _observed(fit: Record) -> IntArray:
    """The items with a rating or gold. One that has only features adds nothing to a likelihood."""
    rated = np.bincount(fit.ratings.item_codes, minlength=len(fit.ratings.items)) > 0
    return np.flatnonzero(rated | (fit.design.item_gold != UNKNOWN))


def _observations(fit: Record) -> dict[str, list[Any]]:
    """All that the likelihood is of, in a form that the order of the rows and the type of the ids do not change."""
    data, items = rejoined(fit.ratings), _observed(fit)
    codes = np.stack([np.searchsorted(items, data.item_codes), data.annotator_codes, data.level_codes])
    order = np.lexsort(codes)
    ids = (data.items[items], data.annotators, pd.Index(data.levels, dtype=object))
    return {
        "ratings": [*map(as_text, ids), codes[:, order]],
        "evidence": ["evidence" in fit.run.given],
        "bins": [fit.layout.scale.responses(fit.ratings)[order]],
        "gold": [fit.design.item_gold[items], len(fit.layout.classes) * fit.layout.has_gold],
    }


def _chosen(criterion: str, records: dict[Any, Record]) -> str:
    without = [name for name, fit in records.items() if not _has_posterior(fit)]
    if criterion == "loo" and without:
        raise DataError(
            f'LOO needs {LEAST_DRAWS} or more draws by "laplace" or "nuts", which {shown(without[0])} lacks. '
            'Fit it so, or use criterion="held_out".'
        )
    if criterion != "held_out" and not without:
        return "loo"
    if custom := [name for name, fit in records.items() if fit.run.custom_graph]:
        raise DataError(
            f"{shown(custom[0])} came from a changed PyMC model, which EM cannot refit on folds. "
            'Fit every model by "laplace" or "nuts", and use criterion="loo".'
        )
    return "held_out"


def _has_posterior(fit: Record) -> bool:
    return fit.run.method in ("laplace", "nuts") and n_draws(fit.draws) >= LEAST_DRAWS


def _loo(fit: Record) -> tuple[FloatArray, int]:
    """Each observed item's LOO log likelihood, and for how many the Pareto k says that it is unreliable."""
    from arviz_stats.base import array_stats  # slow to import

    rows, row = np.unique(fit.design.row[_observed(fit)], return_inverse=True)
    n, parts = n_draws(fit.draws), []
    for some in slices(len(rows), 5 * BUDGET // n):
        design = fit.design.take(rows[some])
        by_row = partial(fit.model.item_log_likelihood, design=design)
        parts.append(array_stats.loo(over_draws(by_row, fit.draws, fit.model.cost(fit.draws, design)).T[:, None]))
    elpd, pareto_k, _ = np.concatenate(parts, axis=1)[:, row]
    return elpd, int((pareto_k > min(1 - 1 / np.log10(n), 0.7)).sum())


def _unreliable(name: Any, n: int) -> str:
    return (
        f"LOO is unreliable for {counted(n, 'item')} of {shown(name)}, as the fit leans heavily on each of them. "
        'If the ranking is close, use criterion="held_out".'
    )


def _held_out(fit: Record, folds: int, seed: int) -> FloatArray:
    options = fit.run.options
    em = EMOptions(**{field.name: options[field.name] for field in fields(EMOptions) if field.name in options})
    data = take_items(fit.ratings, _observed(fit))
    return held_out_log_likelihood(fit.model, data, folds=folds, seed=seed, with_prior=not fit.run.is_ml, em=em)
