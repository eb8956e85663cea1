"""The fit of a PyMC model that the user wrote or changed, by any method or from their own trace."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.ratings import MarginalRatingsRV
from bayes_annot.errors import DataError
from bayes_annot.inference import nuts
from bayes_annot.inference.budget import require_dense_curvature
from bayes_annot.inference.graphs.evaluation import Tensor
from bayes_annot.inference.graphs.handwritten import Handwritten
from bayes_annot.inference.graphs.peak import Surface
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.inference.graphs.stock import Graph
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import EMOptions, LaplaceOptions, NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import ITEM_WEIGHT
from bayes_annot.models.draws import Draws, n_draws, one_draw, take_draws
from bayes_annot.models.from_graph import BY_ITEM
from bayes_annot.models.graphs.embedding import PREFIX
from bayes_annot.models.parts.states import starting_classes
from bayes_annot.models.study import runs_against_gold
from bayes_annot.results.lazy import PRIOR_DRAWS
from bayes_annot.results.posterior import as_dataset, as_groups, with_derived
from bayes_annot.results.record import Record

FIRST_CLIMB = EMOptions(max_iter=40)
"""So long is the climb that only serves to find the right side of the posterior."""


def graph_of(pymc_model: Any, data: Ratings, named: Model | None) -> Graph:
    """Find these ratings in the PyMC model. `named` is the model that the user said it is of."""
    ratings = _observed_ratings(pymc_model)
    graphs = [
        Graph.of(pymc_model, rv) for rv in ratings if rv.owner.op.origin and _is_same(rv.owner.op.origin.data, data)
    ]
    if graphs and named and graphs[0].origin.model.name != named.name:
        raise DataError(
            f'The PyMC model is of "{graphs[0].origin.model.name}", not "{named.name}". Leave out the model.'
        )
    if graphs:
        return graphs[0]
    refusal = DataError(
        f"{data.source}: the PyMC model was built from other ratings, gold or features than these, or from "
        "the same in another order. Give fit the same Ratings that you gave to_pymc."
    )
    for rv in (rv for rv in ratings if not rv.owner.op.origin):
        if named:
            raise DataError(f'The PyMC model did not come from the to_pymc of "{named.name}". Leave out the model.')
        try:
            return Handwritten.around(pymc_model, rv, data).with_gold()
        except DataError as error:
            refusal = error
    raise refusal


def fitted(job: Job, graph: Graph, options: LaplaceOptions | NutsOptions | None) -> Record:
    """Fit the graph by NUTS, by Laplace's method or, with no such options, by its peak."""
    start = _start(job, graph, options)
    graph.verify(graph.first_draw(start))
    free = {rv.name: rv for rv in graph.pymc.free_RVs}
    if isinstance(options, NutsOptions):
        draws, stats, doubts = nuts.sample(graph.pymc, start, free, options, seed=job.seed, progress=job.progress)
        return _sampled(job, graph, draws, stats, vars(options)).with_run(doubts=doubts)

    if discrete := [value.name for value in graph.pymc.discrete_value_vars]:
        raise DataError(f'The variables {listed(discrete)} are discrete, so there is no peak to find. Use "nuts".')
    surface = Surface(LogPosterior.of(graph.pymc, start, job.seed))
    if options:
        require_dense_curvature(len(surface.posterior.start), job.data)
    peak = surface.climb(surface.posterior.start, job.em)
    vectors = (
        surface.normal_draws(peak.x, options.draws, seed=job.seed, progress=job.progress) if options else peak.x[None]
    )
    draws = surface.posterior.at(vectors, free)
    method, settings = ("laplace", asdict(options)) if options else ("map", {})
    record = job.record(method, _parameters(graph, draws), settings)
    return _with_theirs(record.with_run(converged=peak.converged, n_iter=peak.n_iter), graph, draws)


def from_trace(trace: Any, pymc_model: Any, name: str | None, data: Ratings | None, seed: int) -> Record:
    """Return the record of a posterior that the user sampled."""
    ratings = _observed_ratings(pymc_model)
    chosen = [rv for rv in ratings if name in (None, rv.name)]
    if len(chosen) != 1:
        raise DataError(
            f"from_pymc needs one set of observed ratings in the PyMC model, and found {len(chosen)}. Choose its "
            f"ratings with name=, one of: {', '.join(f'"{rv.name}"' for rv in ratings)}."
        )
    if not isinstance(trace, xr.DataTree) or "posterior" not in trace:
        raise DataError('The trace must be what pm.sample returned, with the group "posterior".')
    graph = Graph.of(pymc_model, chosen[0]) if chosen[0].owner.op.origin else _handwritten(pymc_model, chosen[0], data)
    posterior = trace["posterior"].to_dataset().transpose("chain", "draw", ...)
    draws = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in posterior.data_vars.items()}
    _require_own_trace(graph, trace, draws)

    stats = nuts.numeric(trace["sample_stats"].to_dataset()) if "sample_stats" in trace else xr.Dataset()
    sizes = {"chains": posterior.sizes["chain"], "draws": posterior.sizes["draw"]}
    stats = stats.assign_coords(chain=np.arange(sizes["chains"]), draw=np.arange(sizes["draws"]))
    job = Job(graph.origin.model, graph.origin.data, graph.design, seed)
    return _sampled(job, graph, {rv.name: draws[rv.name] for rv in pymc_model.free_RVs}, stats, sizes)


def _observed_ratings(pymc_model: Any) -> list[Tensor]:
    if not isinstance(pymc_model, pm.Model):
        raise DataError(f"The graph, or pymc_model, must be a pm.Model. It is a {type(pymc_model).__name__}.")
    ratings = [rv for rv in pymc_model.observed_RVs if isinstance(rv.owner.op, MarginalRatingsRV)]
    if not ratings:
        raise DataError(
            "The PyMC model observes no ratings. Add a ba.distributions.MarginalRatings with observed=, or call "
            "model.to_pymc(data) inside it."
        )
    return ratings


def _handwritten(pymc_model: pm.Model, rating: Tensor, data: Ratings | None) -> Graph:
    if data is None:
        raise DataError("This PyMC model knows items and annotators only by position. Give its Ratings as data=.")
    if data.gold is not None:
        raise DataError("The trace was sampled without the gold. Read the ratings without it, or use ba.fit.")
    return Handwritten.around(pymc_model, rating, data)


def _start(job: Job, graph: Graph, options: LaplaceOptions | NutsOptions | None) -> dict[Tensor, Any]:
    """Return first values of the free variables, on the side of the posterior where the classes follow the votes."""
    if not isinstance(graph, Handwritten):
        optimum = job.start_of_chains(options) if isinstance(options, NutsOptions) else job.optimum(with_prior=True)
        return graph.start(one_draw(optimum.draws, 0))
    if graph.pymc.discrete_value_vars:
        return {}
    design = replace(
        graph.design,
        is_reversed=graph.design.layout.truth.has_roc and runs_against_gold(job.data, graph.design.item_gold),
    )
    votes = starting_classes(design, 0, job.seed)[design.row] ** 3
    told = graph.told(np.arange(len(votes)), votes / votes.sum(axis=1, keepdims=True))
    surface = Surface(LogPosterior.of(told.pymc, {}, job.seed))
    peak = surface.climb(surface.posterior.start, FIRST_CLIMB)
    found = surface.posterior.at(peak.x[None], {rv.name: rv for rv in told.pymc.free_RVs})
    return {rv: found[rv.name][0] for rv in graph.pymc.free_RVs}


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
    # A fit's scores hold what insight and face value add, which the page of a default model leaves out.
    scores = ("auc", "accuracy") if graph.origin.model.allows_hard_items else ()
    known = {v.name: v for v in graph.pymc.deterministics if v.name in draws and v.name not in scores}
    some = take_draws(draws, slice(2))
    for name, value in graph.at(some, known).items():
        if value.shape != some[name].shape or not np.allclose(value, some[name], 1e-4, 1e-6, equal_nan=True):
            refuse(f'its "{name}" does not follow from its other variables')


def _parameters(graph: Graph, free: Draws) -> Draws:
    """Return the draws that the tables need, once a few of them have shown that the tables follow the graph."""
    graph.verify(take_draws(free, np.linspace(0, n_draws(free) - 1, 3).astype(int)))
    return graph.at(free, graph.parameters)


def _sampled(job: Job, graph: Graph, free: Draws, stats: xr.Dataset, options: dict[str, Any]) -> Record:
    watched = [free[name] for name in free if name not in graph.origin.names.values()]
    return _with_theirs(job.sampled(_parameters(graph, free), stats, options, watched), graph, free)


def _with_theirs(record: Record, graph: Graph, free: Draws) -> Record:
    """Add the user's variables to the posterior, and the priors. Theirs keep their names, and ours make way."""
    model, design, pymc, others = record.model, graph.design, graph.pymc, graph.others()
    groups = dict(record.groups)
    chains = groups["posterior"].sizes["chain"]
    theirs = as_dataset(graph.at(free, others), chains, pymc.named_vars_to_dims, pymc.coords)
    taken = {*theirs.data_vars, *theirs.dims} - {"chain", "draw", *graph.names.values()}
    renamed: dict[str, str] = {}
    for ours in {*map(str, groups["posterior"].variables), *model.dims(design.layout)} - {"chain", "draw"}:
        renamed[ours] = graph.names.get(ours, ours)
        while renamed[ours] in taken:
            renamed[ours] = PREFIX + renamed[ours]
    renamed = {ours: name for ours, name in renamed.items() if name != ours}

    def merged(ours: xr.Dataset, theirs: xr.Dataset) -> xr.Dataset:
        ours = ours.rename({old: new for old, new in renamed.items() if old in ours.variables})
        return ours.merge(theirs, compat="override", join="override")

    groups["posterior"] = merged(groups["posterior"], theirs)
    groups["log_prior"] = as_dataset(graph.log_prior(free), chains, {}, {})
    if prior := graph.prior(PRIOR_DRAWS, record.run.seed):
        with np.errstate(all="ignore"):
            drawn = with_derived(model, graph.at(prior, graph.parameters), design)
        theirs = as_dataset(graph.at(prior, others), 1, pymc.named_vars_to_dims, pymc.coords)
        groups["prior"] = merged(as_groups(model, drawn, design.layout, graph.origin.data)["posterior"], theirs)
    added, replaced = graph.changes()
    changes: dict[str, Any] = {"added": tuple(added.values()), "replaced": replaced, "given": graph.origin.given}
    by_item = bool({ITEM_WEIGHT, BY_ITEM} & graph.parameters.keys())
    run = replace(record.run, custom_graph=True, renamed=renamed, by_item=by_item, **changes)
    return Record.of(model, graph.origin.data, design, groups, run)
