"""EM in one process."""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from crowds import binormal_crowd, fit
from measure import in_process, quickest, require, row

import bayes_annot as ba
from bayes_annot.api import MODELS
from bayes_annot.inference.em.loop import EMRun, InMemory
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.generative import Generative
from bayes_annot.numerics.mixture import safe_log


def beside_crowd_kit(settings):
    for n_labels in (2, 5):
        study = ba.DawidSkene().simulate(int(2e5 * settings.size), 2000, n_labels, ratings_per_item=5, seed=0)
        path = settings.scratch / "ratings.npy"
        np.save(path, study.ratings.to_frame().to_numpy().T)
        pythons = {"ours": sys.executable, "crowd-kit": settings.peers}
        runs = [[in_process(python, "dawid_skene", who, path) for who, python in pythons.items()] for _ in range(3)]
        ours, theirs = (pd.DataFrame(list(own)).median() for own in zip(*runs, strict=True))
        gap = np.abs(np.subtract(*(np.load(path.with_name(f"{who}.npy")) for who in pythons))).max()
        require(gap < 1e-4, f"crowd-kit's probabilities differ by {gap:.1g}")
        work = f"20 EM iterations, {len(study.ratings):,} ratings, {n_labels} labels"
        yield row(f"{work}: time", "crowd-kit", ours["seconds"], theirs["seconds"], "s")
        yield row("The same: memory", "crowd-kit", ours["bytes"] / 1e6, theirs["bytes"] / 1e6, "MB")


def _begun(model, data, *, with_prior):
    """A run of EM that has yet to begin, and its first vector."""
    data, model = model.for_study(data, with_prior=with_prior)
    design = model.design(data)
    e_step, solver = model.e_step(design.layout), model.solver(design, with_prior=with_prior)
    return EMRun(e_step, InMemory(design), solver), solver.begin(e_step.start(design, 0, 0))


def _step(em, point):
    """One iteration of plain EM."""
    return em.at(em.solver.maximise(point.x, point.expected))


def beside_bare_products(settings):
    data = binormal_crowd(1e7 * settings.size, 2000).ratings
    em, x = _begun(ba.EmpiricalROC(), data, with_prior=False)
    point, design, parameters = em.at(x), em.data.design, em.solver.parameters(x)
    table = safe_log(parameters["confusion"]).transpose(0, 2, 1).reshape(-1, 2).copy()
    scores = design.effective_counts @ table + np.log([1 - parameters["prevalence"], parameters["prevalence"]])
    expected = design.weight @ np.logaddexp(*scores.T)
    require(np.isclose(point.objective, expected, rtol=1e-11), "the log likelihood of the bare product")
    ours = quickest(lambda: _step(em, point), 5)
    bare = quickest(lambda: design.counts.T @ (design.counts @ table), 5)
    work = f"One EM iteration, {len(data):,} ratings"
    yield row(work, "the two sparse products", 1e3 * ours, 1e3 * bare, "ms")


def beside_plain_em(settings):
    """Under a prior its scales are held fixed, so that both have the same objective."""
    for name in ("web", "adult", "trec"):
        data = ba.read(settings.data / name / "ratings.csv")
        for model, method in ((ba.EmpiricalROC(), "ml"), (ba.Binormal(), "map")):
            passes, objective = {}, {}
            for accelerate in (True, False):
                em, x = _begun(model, data, with_prior=method == "map")
                objective[accelerate] = em.run(x, EMOptions(accelerate=accelerate), fit_spreads=False).objective
                passes[accelerate] = em.n_iter
            gain = objective[True] - objective[False]
            require(gain > -0.01, f"accelerated EM ends {-gain:.2f} lower on {name}")
            work = f"Passes to converge on {name}, `{model.name}` by `{method}` (ends {abs(gain):.1f} higher)"
            yield row(work, "plain EM", passes[True], passes[False], "")


def binormal_beside_empirical(settings):
    data = binormal_crowd(1e6 * settings.size, 2000).ratings
    runs = [partial(fit, data, name, "ml") for name in ("binormal", "empirical_roc")]
    gap = np.abs(np.subtract(*(run().annotators()["auc"] for run in runs))).mean()
    require(gap < 0.02 / settings.size**0.5, f"the two models' AUCs differ by {gap:.3f}")
    work = f"`binormal` by `ml`, {len(data):,} ratings from 2,000 annotators"
    yield row(work, "`empirical_roc`", *(quickest(run, 2) for run in runs), "s")


def growth(settings):
    studies = [binormal_crowd(n * 500 * settings.size, n) for n in (2000, 200)]
    for name, model in MODELS.items():
        if issubclass(model, Generative):
            large, small = (_iteration(model(), study) for study in studies)
            work = f"An iteration of `{name}` by `map`, {len(studies[0].ratings):,} ratings"
            yield row(f"{work}: time", "a tenth of all", 1e3 * large[0], 1e3 * small[0], "ms")
            yield row("The same: memory", "a tenth of all", large[1] / 1e6, small[1] / 1e6, "MB")


def _iteration(model, study):
    """Seconds, and the most bytes allocated from the design on."""
    data = study.ratings
    if model.uses_features:
        noise = np.random.default_rng(0).normal(size=(len(data.items), 5))
        data = ba.read(data, features=pd.DataFrame(noise + 0.5 * study.truth.to_numpy()[:, None], data.items))

    def begun():
        em, x = _begun(model, data, with_prior=True)
        return em, _step(em, em.at(x))

    seconds = quickest(partial(_step, *begun()), 5)
    tracemalloc.start()
    begun()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak
