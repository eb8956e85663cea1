"""A fit of comparisons in ArviZ's layout. What follows from the draws is computed when it is read."""

import numpy as np
import xarray as xr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import Draws, take_draws
from bayes_annot.models.preference.answers import chances
from bayes_annot.models.preference.simulation import drawn_answers
from bayes_annot.numerics.mixture import safe_log
from bayes_annot.results.chunks import over_draws
from bayes_annot.results.lazy import on_demand
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.pairs.storage import description


def datatree(fit: PairRecord) -> xr.DataTree:
    """With prompts, only the joint draws have every effect, so the groups by comparison follow those."""
    groups = {"/": xr.Dataset(attrs=description(fit)), **fit.groups}
    if (data := fit.data) is None:
        return xr.DataTree.from_dict(groups)
    has_prompts = "spread_prompt_effect" in fit.draws or "spread_prompt_tie" in fit.draws
    draws, source = (fit.joint_draws, "joint_posterior") if has_prompts else (fit.draws, "posterior")
    pair, rows = fit.layout.comparisons(data), np.arange(len(data))
    coords = {dim: np.arange(fit.groups[source].sizes[dim]) for dim in ("chain", "draw")} | {"comparison": rows}
    sizes = {dim: len(labels) for dim, labels in coords.items()}

    def of_the_answers(some: Draws) -> FloatArray:
        return safe_log(chances(some, pair)[:, rows, data.answer_codes])

    def log_likelihood(chosen: IntArray) -> np.ndarray:
        return over_draws(of_the_answers, take_draws(draws, chosen), 4 * len(data))

    def predictive(chosen: IntArray) -> np.ndarray:
        each = ((take_draws(draws, slice(k, k + 1)), np.random.default_rng([fit.run.seed, 2, k])) for k in chosen)
        return np.array([drawn_answers(chances(one, pair)[0], rng) for one, rng in each])

    groups["observed_data"] = xr.Dataset({"winner": ("comparison", data.answer_codes)}, {"comparison": rows})
    groups["log_likelihood"] = xr.Dataset({"winner": on_demand(log_likelihood, sizes)}, coords)
    groups["posterior_predictive"] = xr.Dataset({"winner": on_demand(predictive, sizes, np.int8)}, coords)
    return xr.DataTree.from_dict(groups)
