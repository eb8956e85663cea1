"""NUTS beside Stan. Neither side's time includes compiling."""

import json
import os
import shutil
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from crowds import BRIEF, binormal_crowd, fit
from measure import HERE, in_process, require, row, timed

import bayes_annot as ba
from bayes_annot.inference.link import link_draws
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.graphs.pieces import RATINGS_TO_CENTRE
from bayes_annot.models.latent_trait.trait import NARROWEST
from bayes_annot.results.posterior import with_derived

SAME = NutsOptions()
OF_THE_TRAIT = ("trait_separation", "trait_balance")


def binormal(settings):
    for n_ratings, n_annotators in ((1500, 3), (20_000, 20)):
        data, model = binormal_crowd(n_ratings * settings.size, n_annotators).ratings, ba.Binormal()
        given, start = _hierarchy(mode := fit(data, model, "map")._record)
        given |= {
            "N": len(data),
            "I": len(data.items),
            "item": data.item_codes + 1,
            "annotator": data.annotator_codes + 1,
            "rating": data.level_codes + 1,
            "prevalence_prior": model.prevalence,
        }
        stan = _sampled(settings, "binormal", given, start | {"prevalence": mode.draws["prevalence"][0]})
        rates = _rates(data, "binormal", *stan)
        work = f"`binormal`, effective draws a second, {len(data):,} ratings from {n_annotators} annotators"
        yield row(work, "Stan", *(rate.min() for rate in rates), "", more_is_better=True)


def latent_trait(settings):
    for name in ("vandyke", "rte"):
        mode = fit(data := ba.read(settings.data / name / "ratings.csv"), "auto", "map")._record
        (given, start), design, parts = _hierarchy(mode), mode.design, mode.model.parts(mode.layout)
        counts = design.effective_counts
        annotator, level = np.divmod(counts.indices, mode.layout.n_levels)
        given |= {
            "N": counts.nnz,
            "I": design.n_rows,
            "S": parts.states.size,
            "times": counts.data,
            "cell": level * mode.layout.n_annotators + annotator + 1,
            "start": counts.indptr + 1,
            "weight": design.weight,
            "nodes": parts.states.nodes,
            "narrowest": NARROWEST,
            "separation_prior": mode.model.separation_prior(mode.layout),
            "balance_sd": mode.model.balance_sd,
        }
        start |= {key: mode.draws[key][0] for key in OF_THE_TRAIT}
        draws, seconds = _sampled(settings, "latent_trait", given, start)
        draws = {key: draws[key] for key in OF_THE_TRAIT} | parts.response.at(draws["effects"])
        draws |= link_draws(mode.model, draws, design, np.random.default_rng(0))
        rates = _rates(data, "auto", with_derived(mode.model, draws, design), seconds)
        for which, pick in (("the slowest score", np.min), ("the median score", np.median)):
            work = f"The default on {name}, effective draws a second of {which}"
            yield row(work, "Stan", *map(pick, rates), "", more_is_better=True)


def _hierarchy(mode):
    """Our priors and our partly centred form as Stan's data, and our start as its first values."""
    layout, response = mode.layout, mode.model.parts(mode.layout).response
    prior, centring = response.hierarchy, layout.n_ratings / (layout.n_ratings + RATINGS_TO_CENTRE)
    start = {name: mode.draws[name][0] for name in ("typical", "spread")}
    weight, deviation = centring[:, None], mode.draws["effects"][0] - start["typical"]
    start["raw"] = weight * start["typical"] + deviation / start["spread"][prior.kind] ** (1 - weight)
    basis = response.thresholds.basis
    given = {
        "J": layout.n_annotators,
        "K": layout.n_levels,
        "G": len(prior.kinds),
        "kind": prior.kind + 1,
        "typical_mean": prior.mean,
        "typical_sd": prior.sd,
        "median_spread": prior.median_spread,
        "log_spread_sd": [kind.spread_sd for kind in prior.kinds.values()],
        "centring": centring,
        "gap_basis": np.vstack([np.ones(len(basis.steps)), basis.pattern])[: len(basis.steps)],
        "steps": basis.steps,
    }
    return given, start


def _sampled(settings, program, given, start):
    """Stan's draws, chain after chain, and its sampler's seconds."""
    work = settings.work or settings.scratch
    work.mkdir(exist_ok=True)
    shutil.copy2(HERE / f"processes/{program}.stan", work)
    paths = f"{settings.cmdstan / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": paths, "CMDSTAN": str(settings.cmdstan / "bin/cmdstan")}
    if compiler := next(settings.cmdstan.glob("bin/*-conda-*-c++"), None):
        env["CXX"] = str(compiler)
    job = {"data": given, "inits": start, "chains": SAME.chains, "adapt_delta": SAME.target_accept}
    job |= {"iter_warmup": SAME.tune, "iter_sampling": SAME.draws}
    (work / "job.json").write_text(json.dumps(job, default=lambda array: array.tolist()))
    seconds = in_process(settings.peers, "stan", work.absolute(), program, env=env)["seconds"]
    return dict(np.load(work / "draws.npz")), seconds


def _rates(data, model, stan, stan_seconds):
    """Ours and Stan's effective draws a second of each AUC and the prevalence, once their posteriors agree."""
    fit(data, model, "nuts", **BRIEF)
    found, seconds = timed(partial(fit, data, model, "nuts"))
    both = [np.c_[draws["auc"], draws["prevalence"]] for draws in (found._record.values, stan)]
    chains = (draws.reshape(SAME.chains, SAME.draws, -1) for draws in both)
    sizes = [array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk") for draws in chains]
    error = both[0].std(axis=0) * np.sqrt(1 / sizes[0] + 1 / sizes[1])
    require((np.abs(both[0].mean(axis=0) - both[1].mean(axis=0)) < 4.5 * error).all(), "Stan's means")
    require(np.allclose(both[0].std(axis=0), both[1].std(axis=0), rtol=0.15), "Stan's standard deviations")
    return sizes[0] / seconds, sizes[1] / stan_seconds
