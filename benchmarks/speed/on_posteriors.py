"""NUTS and Laplace's method."""

import json
import os
import shutil
import sys
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from crowds import binormal_crowd, fit
from measure import HERE, in_process, note, require, row, timed

import bayes_annot as ba
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.parts.hierarchy import LOG_SPREAD_SD, RATINGS_TO_CENTRE

BRIEF = {"draws": 10, "tune": 10, "chains": 1}
"""Enough to warm the caches: compilation is left out on both sides."""


def beside_stan(settings):
    work, same = settings.work or settings.scratch, NutsOptions()
    work.mkdir(exist_ok=True)
    shutil.copy2(HERE / "processes/binormal.stan", work)
    paths = f"{settings.cmdstan / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": paths, "CMDSTAN": str(settings.cmdstan / "bin/cmdstan")}
    if compiler := next(settings.cmdstan.glob("bin/*-conda-*-c++"), None):
        env["CXX"] = str(compiler)
    for n_ratings, n_annotators in ((1500, 3), (20_000, 20)):
        data = binormal_crowd(n_ratings * settings.size, n_annotators).ratings
        fit(data, "binormal", "nuts", **BRIEF)
        ours, seconds = timed(partial(fit, data, "binormal", "nuts"))
        posterior = ours.datatree["posterior"]
        draws = np.dstack([posterior["auc"], posterior["prevalence"]])
        options = {
            "chains": same.chains,
            "iter_warmup": same.tune,
            "iter_sampling": same.draws,
            "adapt_delta": same.target_accept,
        }
        (work / "job.json").write_text(json.dumps(_stan_job(data) | options, default=np.ndarray.tolist))
        stan_seconds = in_process(settings.peers, "stan", work.absolute(), env=env)["seconds"]
        stan = np.load(work / "draws.npy")
        sizes = [array_stats.ess(sample, chain_axis=0, draw_axis=1, method="bulk") for sample in (draws, stan)]
        error = draws.std(axis=(0, 1)) * np.sqrt(1 / sizes[0] + 1 / sizes[1])
        require((np.abs(draws.mean(axis=(0, 1)) - stan.mean(axis=(0, 1))) < 4.5 * error).all(), "Stan's means")
        require(np.allclose(draws.std(axis=(0, 1)), stan.std(axis=(0, 1)), rtol=0.15), "Stan's standard deviations")
        rates = sizes[0].min() / seconds, sizes[1].min() / stan_seconds
        label = f"NUTS, effective draws a second, {len(data):,} ratings from {n_annotators} annotators"
        yield row(label, "Stan", *rates, "", at_least=10, more_is_better=True)


def _stan_job(data):
    """The data, our priors, our partly centred form, and our start."""
    model = ba.Binormal()
    layout = model.design(data).layout
    response, centring = model.parts(layout).response, layout.n_ratings / (layout.n_ratings + RATINGS_TO_CENTRE)
    prior, mode = response.hierarchy, fit(data, model, "map").datatree["posterior"].isel(chain=0, draw=0)
    start = {name: mode[name].to_numpy() for name in ("prevalence", "typical", "spread")}
    weight, deviation = centring[:, None], mode["effects"].to_numpy() - start["typical"]
    start["raw"] = weight * start["typical"] + deviation / start["spread"][prior.kind] ** (1 - weight)
    given = {
        "N": len(data),
        "I": len(data.items),
        "J": layout.n_annotators,
        "K": layout.n_levels,
        "G": len(prior.kinds),
        "item": data.item_codes + 1,
        "annotator": data.annotator_codes + 1,
        "rating": data.level_codes + 1,
        "kind": prior.kind + 1,
        "prevalence_prior": model.prevalence,
        "typical_mean": prior.mean,
        "typical_sd": prior.sd,
        "median_spread": prior.median_spread,
        "log_spread_sd": LOG_SPREAD_SD,
        "centring": centring,
        "usual_log_gap": np.log(3 / layout.n_levels),
        "gap_basis": response.thresholds.gap_basis,
    }
    return {"data": given, "inits": start}


def laplace_beside_nuts(settings):
    data = ba.read(settings.data / "web/ratings.csv")
    for name in ("latent_trait", "binormal"):
        fit(data, name, "nuts", **BRIEF)
        sampled, slow = timed(partial(fit, data, name, "nuts", draws=int(1000 * settings.size)))
        approximate, quick = timed(partial(fit, data, name, "laplace"))
        exact, near = sampled.annotators(), approximate.annotators()
        width = (near["high"] - near["low"]) / (exact["high"] - exact["low"])
        shift = ((near["auc"] - exact["auc"]).abs() / (exact["high"] - exact["low"])).mean()
        require(shift < 0.1 and 0.8 < width.median() < 1.25, f"Laplace's intervals for {name}")
        yield row(f"`laplace` on web, `{name}`", "`nuts`", quick, slow, "s", at_least=20)


def large_laplace(settings):
    for name in ("latent_trait", "binormal"):
        found = in_process(sys.executable, "laplace", name, 1e6 * settings.size)
        work = f"`laplace`, {1e6 * settings.size:,.0f} ratings from 2,000 annotators, `{name}`"
        yield row(f"{work}: whole process", "the limit", found["bytes"] / 1e9, 2, "GB", at_most=1)
        yield note("The same: time", f"{found['seconds']:.0f} s")
    require(found["coverage"] > 0.9, f"95% intervals hold {found['coverage']:.0%} of the simulated AUCs")
