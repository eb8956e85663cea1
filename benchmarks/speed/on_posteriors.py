"""Laplace's method."""

import sys
from functools import partial

from crowds import BRIEF, fit
from measure import in_process, note, require, row, timed

import bayes_annot as ba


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
        yield row(f"`laplace` on web, `{name}`", "`nuts`", quick, slow, "s")


def large_laplace(settings):
    for name in ("latent_trait", "binormal"):
        found = in_process(sys.executable, "laplace", name, 1e6 * settings.size)
        work = f"`laplace`, {1e6 * settings.size:,.0f} ratings from 2,000 annotators, `{name}`"
        yield row(f"{work}: whole process", "the limit", found["bytes"] / 1e9, 2, "GB")
        yield note("The same: time", f"{found['seconds']:.0f} s")
    require(found["coverage"] > 0.9, f"95% intervals hold {found['coverage']:.0%} of the simulated AUCs")
