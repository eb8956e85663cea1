"""The record of a PyMC model that the user built or changed, whoever sampled it."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.builder import PREFIX, Origin
from bayes_annot.errors import DataError
from bayes_annot.inference import nuts
from bayes_annot.inference.methods import Job
from bayes_annot.inference.nuts.graphs import Graph
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.design import ITEM_WEIGHT
from bayes_annot.models.draws import Draws, n_draws, one_draw, take_draws
from bayes_annot.results.lazy import PRIOR_DRAWS
from bayes_annot.results.posterior import as_dataset, as_groups, with_derived
from bayes_annot.results.record import Record

UNCHECKED = (
    "graph",
    True,
    "The PyMC model's likelihood did not come from to_pymc, so nothing shows that the tables follow it.",
    "Start from model.to_pymc(data).",
)


def sampled(job: Job, pymc_model: Any, options: NutsOptions) -> Record:
    found = Graph.each_in(pymc_model)
    graphs = [graph for graph in found if _is_same(graph.origin.data, job.data)]
    if found and not graphs:
        raise DataError(
            f"{job.data.source}: the PyMC model was built from other ratings, gold or features than these, or from "
            "the same in another order. Give fit the same Ratings that you gave to_pymc."
        )
    if graphs and graphs[0].origin.model.name != job.model.name:
        raise DataError(
            f'The PyMC model is of "{graphs[0].origin.model.name}", not "{job.model.name}". Give that model.'
        )
    graph = (
        _placed(graphs[0]) if graphs else Graph(pymc_model, Origin(job.model, job.data, np.empty(0, int)), job.design)
    )
    job = replace(job, model=graph.origin.model, design=graph.origin.model.design(job.data))
    optimum = job.start_of_chains(options)
    start = graph.start(one_draw(optimum.draws, 0))
    graph.verify(graph.first_draw(start))
    wanted = {rv.name: rv for rv in pymc_model.free_RVs}
    free, stats, doubts = nuts.sample(pymc_model, start, wanted, options, seed=job.seed, progress=job.progress)
    record = _record(job, graph, free, stats, vars(options))
    return record.with_run(n_iter=optimum.n_iter, doubts=doubts + (() if graphs else (UNCHECKED,)))


def from_trace(trace: Any, pymc_model: Any, name: str | None, seed: int) -> Record:
    graphs = [graph for graph in Graph.each_in(pymc_model) if name in (None, graph.rating.name)]
    if len(graphs) != 1:
        names = ", ".join(f'"{graph.rating.name}"' for graph in Graph.each_in(pymc_model))
        remedy = f"Choose its ratings with name=, one of: {names}." if names else "Build it with model.to_pymc(data)."
        raise DataError(
            f"from_pymc needs one set of observed ratings in the PyMC model, and found {len(graphs)}. {remedy}"
        )
    if not isinstance(trace, xr.DataTree) or "posterior" not in trace:
        raise DataError('The trace must be what pm.sample returned, with the group "posterior".')
    graph, posterior = _placed(graphs[0]), trace["posterior"].to_dataset().transpose("chain", "draw", ...)
    draws = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in posterior.data_vars.items()}
    _require_own_trace(graph, trace, draws)
    stats = nuts.numeric(trace["sample_stats"].to_dataset()) if "sample_stats" in trace else xr.Dataset()
    sizes = {"chains": posterior.sizes["chain"], "draws": posterior.sizes["draw"]}
    stats = stats.assign_coords(chain=np.arange(sizes["chains"]), draw=np.arange(sizes["draws"]))
    job = Job(graph.origin.model, graph.origin.data, graph.design, seed)
    return _record(job, graph, {rv.name: draws[rv.name] for rv in pymc_model.free_RVs}, stats, sizes)


def _placed(graph: Graph) -> Graph:
    """Where items differ by more than their ratings, each has a row to itself."""
    if ITEM_WEIGHT not in graph.names:
        return graph
    return replace(graph, design=graph.origin.model.design(graph.origin.data.positioned()))


def _is_same(first: Ratings, second: Ratings) -> bool:
    def arrays(data: Ratings) -> list[Any]:
        gold = (data.gold.binary, data.gold.level) if data.gold else (None, None)
        codes = data.item_codes, data.annotator_codes, data.level_codes
        return [data.items, data.annotators, *codes, *gold, data.features and data.features.values]

    return first.scale == second.scale and all(map(np.array_equal, arrays(first), arrays(second)))


def _require_own_trace(graph: Graph, trace: xr.DataTree, draws: Draws) -> None:
    def refuse(cause: str) -> None:
        raise DataError(f"The trace is not of this PyMC model: {cause}. Sample this model, and keep all its variables.")

    for name, value in graph.first_draw({}).items():
        if name not in draws or draws[name].shape[1:] != value.shape[1:]:
            refuse(f'it has no "{name}" of shape {value.shape[1:]}')
    observed = trace["observed_data"].get(graph.rating.name) if "observed_data" in trace else None
    if observed is not None and not np.array_equal(observed, graph.origin.levels):
        refuse("it observed other ratings")
    some, known = take_draws(draws, slice(2)), {v.name: v for v in graph.pymc.deterministics if v.name in draws}
    for name, value in graph.at(some, known).items():
        if value.shape != some[name].shape or not np.allclose(value, some[name], 1e-4, 1e-6, equal_nan=True):
            refuse(f'its "{name}" does not follow from its other variables')


def _record(job: Job, graph: Graph, free: Draws, stats: xr.Dataset, options: dict[str, Any]) -> Record:
    """The user's variables and dimensions keep their names in the posterior, and ours make way."""
    model, design, pymc, chains = job.model, graph.design, graph.pymc, stats.sizes["chain"]
    graph.verify(take_draws(free, np.linspace(0, n_draws(free) - 1, 3).astype(int)))
    draws, others = graph.at(free, graph.parameters), graph.others()
    theirs = as_dataset(graph.at(free, others), chains, pymc.named_vars_to_dims, pymc.coords)
    record = replace(job, design=design).sampled(
        draws, stats, options, [free[name] for name in free if name not in graph.origin.names.values()]
    )
    taken = {*theirs.data_vars, *theirs.dims} - {"chain", "draw", *graph.names.values()}
    renamed: dict[str, str] = {}
    for ours in {*map(str, record.groups["posterior"].variables), *model.dims(design.layout)} - {"chain", "draw"}:
        renamed[ours] = graph.names.get(ours, ours)
        while renamed[ours] in taken:
            renamed[ours] = PREFIX + renamed[ours]
    renamed = {ours: name for ours, name in renamed.items() if name != ours}

    def merged(ours: xr.Dataset, theirs: xr.Dataset) -> xr.Dataset:
        ours = ours.rename({old: new for old, new in renamed.items() if old in ours.variables})
        return ours.merge(theirs, compat="override", join="override")

    record.groups["posterior"] = merged(record.groups["posterior"], theirs)
    record.groups["log_prior"] = as_dataset(graph.log_prior(free), chains, {}, {})
    if prior := graph.prior(PRIOR_DRAWS, job.seed):
        with np.errstate(all="ignore"):
            drawn = with_derived(model, graph.at(prior, graph.parameters), design)
        theirs = as_dataset(graph.at(prior, others), 1, pymc.named_vars_to_dims, pymc.coords)
        record.groups["prior"] = merged(as_groups(model, drawn, design.layout, job.data)["posterior"], theirs)
    added, replaced = graph.changes(draws)
    changes = {"added": tuple(added.values()), "replaced": replaced, "given": graph.origin.given}
    return record.with_run(custom_graph=True, renamed=renamed, by_item=ITEM_WEIGHT in draws, **changes)
