"""`fit`, `from_pymc`, `bootstrap` and `load`, and the table of model names."""

import inspect
import secrets
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.analysis.checks.suite import with_warnings
from bayes_annot.analysis.drift.changes import with_changes
from bayes_annot.analysis.selection.automatic import choose_model, named_model, reading_for, require_truth
from bayes_annot.analysis.selection.sbc import SimulationSize, ranks, verdict
from bayes_annot.api_pairs import as_pairs, asks_for_pairs, fit_pairs
from bayes_annot.data.pairs import Pairs
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.fitted import Fit
from bayes_annot.fitted_pairs import PairFit
from bayes_annot.inference.budget import checked_design
from bayes_annot.inference.distributed import is_partitioned, require_dask
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import AutoOptions, EMOptions, LaplaceOptions, NutsOptions, require_count
from bayes_annot.models.base import NAMED, Model
from bayes_annot.models.baselines import MajorityVote, MeanRating
from bayes_annot.models.binormal.model import Binormal
from bayes_annot.models.dawid_skene.model import DawidSkene
from bayes_annot.models.empirical_roc.model import EmpiricalROC
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.models.from_graph import FromGraph
from bayes_annot.models.generative import Generative
from bayes_annot.models.latent_grade.model import LatentGrade
from bayes_annot.models.latent_trait.model import LatentTrait
from bayes_annot.models.look_alike.model import LookAlike
from bayes_annot.models.preference.model import Preference
from bayes_annot.reading.formats import reopenable
from bayes_annot.reading.pairs.recognition import HoldsPairs
from bayes_annot.reading.read import as_ratings, read
from bayes_annot.results import netcdf, storage
from bayes_annot.results.pairs import storage as pair_storage
from bayes_annot.signatures import checked

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        EmpiricalROC,
        Binormal,
        Expertise,
        LatentTrait,
        LatentGrade,
        LookAlike,
        DawidSkene,
        MajorityVote,
        MeanRating,
    )
}
METHODS: dict[str, Any] = {
    "auto": AutoOptions,
    "ml": None,
    "map": None,
    "laplace": LaplaceOptions,
    "nuts": NutsOptions,
}
"""These are each method's options, beside those of EM."""
ONLY_OF_NUTS = ["tune", "chains", "sampler_options"]
READ_OPTIONS = list(inspect.signature(read).parameters)[1:]


@checked
def fit(
    data: Any,
    model: str | Model | Preference = "auto",
    *,
    truth: str | None = None,
    formulas: Mapping[str, str] | None = None,
    method: str = "auto",
    seed: int | None = None,
    progress: bool = True,
    pymc_model: Any = None,
    executor: Executor | None = None,
    scheduler: Any = None,
    consensus: str | PathLike[str] | None = None,
    class_probabilities: str | PathLike[str] | None = None,
    **options: Any,
) -> Fit:
    """Fit a model to ratings, or to pairwise comparisons.

    `data` is `Ratings` or `Pairs`, or anything that `read` or `read_pairs` takes, whose options may then be given here.
    `model` is a name or a model object.

    `truth` is what is to be found: "binary", "grade" or "class". Left out, words with no order are classes, and so are
    numbers that show themselves to be codes. Ratings with gold of three or more levels are grades, and all else is
    binary.
    `formulas` maps "truth", "skill" or "leniency" to a right-hand side over the facts, like {"truth": "site"}.

    | method    | gives                                 | options                                            |
    |-----------|---------------------------------------|----------------------------------------------------|
    | "ml"      | maximum likelihood, by EM             | max_iter, tol, restarts, accelerate                |
    | "map"     | the posterior mode, by EM             | the same                                           |
    | "laplace" | draws from the curvature at the mode  | the same, and draws                                |
    | "nuts"    | the full posterior                    | the same, and draws, tune, chains, sampler_options |

    "auto" picks "nuts" where that takes seconds, "laplace" above that, and "map" where even that would take many
    minutes. It goes by the study's sizes alone, and `Fit.method` says what it picked. With a `pymc_model`, or an option
    that only NUTS has, it is "nuts".

    `pymc_model` is any PyMC model that holds a `MarginalRatings` of these ratings, or that `to_pymc` added to. It
    takes the place of `model`. `executor` runs restarts side by side.

    `scheduler` fits on a Dask cluster, by any method but "nuts": it is an address, a `Client` or "local". A Dask
    DataFrame or a folder of Parquet files goes to a local cluster unless it is given. Past 500,000 ratings those stay
    on the workers, and the `Fit` is without its ratings. The table by item is written to the folder `consensus`, as
    Parquet files. Those of grades and classes go to the folder `class_probabilities`.
    """
    if method not in METHODS:
        raise DataError(f'The method "{method}" is unknown. Use one of: {", ".join(METHODS)}.')
    if method == "auto" and (pymc_model is not None or options.keys() & ONLY_OF_NUTS):
        method = "nuts"
    if pymc_model is not None and (method == "ml" or formulas or scheduler is not None or is_partitioned(data)):
        raise DataError('A pymc_model is fitted in one process, by "map", "laplace" or "nuts", and takes no formulas.')
    own = METHODS[method] and METHODS[method](**_take(options, _field_names(METHODS[method])))
    options |= {"truth": truth, "formulas": formulas}
    elsewhere = {"pymc_model": pymc_model, "executor": executor, "scheduler": scheduler, "consensus": consensus}
    of_pairs = options | elsewhere | {"class_probabilities": class_probabilities}
    if isinstance(model, Preference) or asks_for_pairs(data, model, options):
        return fit_pairs(data, model, method, own, _seed(seed), progress, of_pairs)

    if scheduler is None and not is_partitioned(data):
        if consensus is not None or class_probabilities is not None:
            name = "class_probabilities" if consensus is None else "consensus"
            raise DataError(f"{name}= is for a fit on a cluster. Give scheduler=, or use the fit's {name}().")
        if pymc_model is not None:
            return _fit_of_graph(data, model, pymc_model, method, own, seed, progress, options)
        again = reopenable(data)
        try:
            job, reason = _job(again(), model, method, seed, progress, executor, options)
        except HoldsPairs:
            return fit_pairs(again(), model, method, own, _seed(seed), progress, of_pairs)
        return Fit(with_warnings(job.by(method, own), reason))
    if method == "nuts" or executor is not None:
        raise DataError('A fit on a cluster takes the method "map", "ml" or "laplace" (--method), and no executor.')
    require_dask()
    from bayes_annot.inference.distributed.folders import Folders
    from bayes_annot.inference.distributed.study import spread

    _, reading = _settings(model, method, dict(options))  # a slip should not wait for the shuffle
    _take(options, READ_OPTIONS)
    folders = Folders.checked(consensus, class_probabilities)
    with spread(data, scheduler, reading, folders, progress=progress) as study:
        options["truth"] = reading["truth"]
        job, reason = _job(study.ratings, model, method, seed, progress, None, options, study.ratings_per_item)
        return Fit(with_warnings(study.fit(job, lambda job: job.by(method, own)), reason))


@checked
def from_pymc(trace: Any, graph: Any, *, name: str | None = None, data: Ratings | None = None, seed: int = 0) -> Fit:
    """The `Fit` of a posterior that you sampled yourself, from a PyMC model that holds a `MarginalRatings`.

    If the model holds several sets of ratings, `name` is the observed variable of the one that you mean. `data` is its
    `Ratings`, which a model from `to_pymc` knows already. `seed` serves what is drawn afterwards, such as the truths
    behind scope="rated".
    """
    from bayes_annot.inference.graphs.own import from_trace  # imports PyMC

    require_count("seed", seed, 0)
    return Fit(with_warnings(from_trace(trace, graph, name, data, seed), ""))


@checked
def bootstrap(
    data: Any,
    model: str | Model = "auto",
    n: int = 100,
    *,
    truth: str | None = None,
    method: str = "ml",
    seed: int | None = None,
    progress: bool = True,
    executor: Executor | None = None,
    **options: Any,
) -> Fit:
    """Refit by "ml" or "map" on `n` samples of the items, drawn with replacement. The refits are the `Fit`'s draws.

    `executor` runs them side by side, with the same result. Other options are those of `fit`.
    """
    require_count("n", n, 2)
    if method not in ("ml", "map"):
        raise DataError(f'The bootstrap refits by EM, so its method is "ml" or "map", not "{method}".')
    job, reason = _job(data, model, method, seed, progress, executor, options | {"truth": truth})
    return Fit(with_warnings(job.bootstrap(n, with_prior=method == "map"), reason))


@checked
def sbc(
    model: str | Model,
    n: int = 200,
    *,
    method: str = "nuts",
    n_items: int = 100,
    n_annotators: int = 5,
    n_levels: int = 3,
    seed: int = 0,
    progress: bool = True,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Simulation-based calibration: fit `n` studies drawn from the model's prior, and see if its intervals hold.

    By quantity, gives the coverage of the 50% and 90% intervals, and the p value of the true values' ranks being
    uniform. `executor` runs the studies side by side, with the same result.
    """
    for name, value in {"n": n, "n_items": n_items, "n_annotators": n_annotators, "n_levels": n_levels}.items():
        require_count(name, value, 2)
    require_count("seed", seed, 0)
    study = SimulationSize(n_items, n_annotators, n_levels)
    return verdict(ranks(_named(model), study, n, method, seed=seed, progress=progress, executor=executor))


@checked
def inter_rater(data: Any, prob: float = 0.95, **read_options: Any) -> pd.DataFrame:
    """Percent agreement, the kappas, Gwet's AC, Krippendorff's alpha and the ICCs, as `estimate`, `low` and `high`.

    `data` is `Ratings`, or anything that `read` takes. Statistics that do not suit the scale or the design are left
    out. With conditions, each has its own rows.
    """
    from bayes_annot.analysis.comparisons.inter_rater import inter_rater

    return inter_rater(as_ratings(data, read_options), prob)


@checked
def load(path: str | PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote, in this or any earlier release. No code in the file is run.

    `path` is the file, or the folder of results that the command line wrote.
    """
    file = Path(path, "fit.nc") if Path(path).is_dir() else Path(path)

    def rebuild(about: dict[str, Any], tree: xr.DataTree) -> Fit:
        if "pairs" in about:
            return PairFit(pair_storage.record(about, tree))
        return Fit(storage.record(file, about, tree, NAMED | MODELS | {FromGraph.name: FromGraph}))

    return netcdf.read(file, rebuild)


def read_for(source: Any, model: str | Model, options: dict[str, Any]) -> tuple[Ratings | Pairs, str | None]:
    """The data as `fit` would read it for this model, and the truth that the options or the model ask for."""
    if not asks_for_pairs(source, model, options):
        reading = reading_for(None if model == "auto" else _named(model), options)
        with suppress(HoldsPairs):
            return as_ratings(source, reading), reading["truth"]
    return as_pairs(source, options), None


def _job(
    source: Any,
    model: str | Model,
    method: str,
    seed: int | None,
    progress: bool,
    executor: Executor | None,
    options: dict[str, Any],
    ratings_per_item: float | None = None,
) -> tuple[Job, str]:
    formulas = options.get("formulas")
    em, reading = _settings(model, method, options)
    seed, data = _seed(seed), _varied(as_ratings(source, reading))
    doubts = data.warnings
    data, chosen, reason = (
        choose_model(data, formulas) if model == "auto" else (*named_model(data, _named(model), reading["truth"]), "")
    )
    warn_all(doubt for doubt in data.warnings if doubt not in doubts)
    chosen = chosen if formulas is None else chosen.with_formulas(formulas)

    def job_of(data: Ratings) -> Job:
        data, model = chosen.for_study(data, with_prior=method != "ml", ratings_per_item=ratings_per_item)
        design = checked_design(model, data)
        require_truth(data, model, design.layout.truth.name, reading["truth"])
        return Job(model, data, design, seed, progress, em, executor)

    # The papers' estimates, a baseline and a comparison of conditions are each about an annotator's whole work.
    follows_changes = method != "ml" and isinstance(chosen, Generative) and data.condition is None
    if follows_changes and data.times is not None and not data.is_anonymous:
        return with_changes(job_of, data), reason
    return job_of(data), reason


def _fit_of_graph(
    source: Any,
    model: str | Model,
    pymc_model: Any,
    method: str,
    own: LaplaceOptions | NutsOptions | None,
    seed: int | None,
    progress: bool,
    options: dict[str, Any],
) -> Fit:
    from bayes_annot.inference.graphs.own import fitted, graph_of  # imports PyMC

    em, reading = _settings(model, method, options, has_graph=True)
    graph = graph_of(pymc_model, _varied(as_ratings(source, reading)), None if model == "auto" else _named(model))
    data, chosen = graph.origin.data, graph.origin.model
    require_truth(data, chosen, graph.design.layout.truth.name, reading["truth"])
    return Fit(with_warnings(fitted(Job(chosen, data, graph.design, _seed(seed), progress, em), graph, own), ""))


def _seed(seed: int | None) -> int:
    seed = secrets.randbits(31) if seed is None else seed
    require_count("seed", seed, 0)
    return int(seed)


def _varied(data: Ratings) -> Ratings:
    if np.ptp(data.level_codes) == 0:
        raise DataError(
            f'{data.source}: only one level was ever used ("{data.levels[data.level_codes[0]]}"), so the ratings '
            "cannot tell items apart. Check that the right column was read as the rating."
        )
    return data


def _named(model: str | Model) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise DataError(f"The model {model!r} is unknown. Use a model object, or one of: {', '.join(MODELS)}.")
    return MODELS[model]()


def _settings(
    model: str | Model, method: str, options: dict[str, Any], *, has_graph: bool = False
) -> tuple[EMOptions, dict[str, Any]]:
    """The options of EM and of `read`, once nothing else is left and the model is known.

    Ratings that a graph was built from must stay as they were read, whatever the model implies.
    """
    em = EMOptions(**_take(options, _field_names(EMOptions)))
    reading = _take(options, READ_OPTIONS)
    options.pop("formulas", None)
    if options:
        allowed = _field_names(EMOptions) + (_field_names(METHODS[method]) if METHODS[method] else [])
        allowed += ONLY_OF_NUTS * (method == "auto")
        raise DataError(f'The method "{method}" has no option {", ".join(options)}. It has: {", ".join(allowed)}.')
    named = None if model == "auto" else _named(model)
    return em, reading_for(None if has_graph else named, reading)


def _field_names(options: Any) -> list[str]:
    return [field.name for field in fields(options)]


def _take(options: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}
