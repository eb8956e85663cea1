"""NUTS on a PyMC graph: by the compiled route where that serves, and otherwise by `pm.sample`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayes_annot.inference.graphs.evaluation import Tensor, for_all_draws
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.draws import Draws
from bayes_annot.results.run import Doubts


def sample(
    graph: pm.Model,
    start: dict[Tensor, Any],
    wanted: dict[str, Tensor],
    options: NutsOptions,
    *,
    seed: int,
    progress: bool,
) -> tuple[Draws, xr.Dataset, Doubts]:
    """Return the draws of the wanted variables, chain after chain, the sampler's statistics, and any doubts."""
    doubts: Doubts = ()
    if options.sampler_options.keys() <= {"target_accept"} and _can_compile(graph):
        try:
            from bayes_annot.inference.nuts import chains  # it leans on private names of nutpie and PyTensor

            return *chains.sample(graph, start, wanted, options, seed, progress), ()
        except Exception as error:  # a fault of the graph itself comes back below, in PyMC's words
            message = f"The fast sampler failed ({type(error).__name__}: {error!s:.200}), so pm.sample was used."
            doubts = (("sampler", False, message, "The posterior is the same. For the speed, upgrade bayes_annot."),)
    settings: dict[str, Any] = {
        "nuts_sampler": "pymc",
        "init": "adapt_diag",
        "target_accept": options.target_accept,
        "compute_convergence_checks": False,
        "progressbar": progress,
        "quiet": not progress,
        "random_seed": seed,
        "initvals": {rv.name: value for rv, value in start.items()},
        "var_names": [rv.name for rv in graph.free_RVs],
        "draws": options.draws,
        "tune": options.tune,
        "chains": options.chains,
    }
    with redirect_stdout(sys.stderr):
        trace = pm.sample(model=graph, **(settings | options.sampler_options))
    free = {rv: trace["posterior"][rv.name].to_numpy() for rv in graph.free_RVs}
    draws = for_all_draws({rv: value.reshape(-1, *value.shape[2:]) for rv, value in free.items()}, wanted)
    return draws, numeric(trace["sample_stats"].to_dataset()), doubts


def numeric(stats: xr.Dataset) -> xr.Dataset:
    """Keep the statistics that are numbers, as a saved fit can hold no others."""
    return stats.drop_attrs().drop_vars([name for name, value in stats.items() if value.dtype.kind not in "biuf"])


def _can_compile(graph: pm.Model) -> bool:
    """Say whether the parameters are real numbers and the data plain arrays, as a changed model's need not be."""
    arrays = all(isinstance(shared.type, pt.TensorType) for shared in graph.data_vars)
    return arrays and all(value.dtype == "float64" for value in graph.value_vars)
