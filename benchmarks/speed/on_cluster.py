"""EM on Dask worker processes, on loopback."""

import logging
import os
import pickle
import resource
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.dataset
from crowds import PREVALENCE, crowd_parameters, fit
from measure import note, require, row, timed

N_ANNOTATORS, N_WORKERS, LIMIT = 2000, 4, 2e9


def _write(folder, n_ratings):
    """Fifty files. An item's five ratings are in five of them, so the shuffle has real work to do."""
    folder.mkdir()
    rng, given, n = np.random.default_rng(0), crowd_parameters(N_ANNOTATORS), int(n_ratings) // 50
    for block in range(10):
        side = np.where(rng.random(n) < PREVALENCE, 1, -1)
        for turn in range(5):
            who = rng.integers(N_ANNOTATORS, size=n)
            seen = rng.normal(side * given["separation"][who] / 2, np.exp(side * given["asymmetry"][who]))
            rating = 1 + (seen[:, None] > given["thresholds"][who]).sum(axis=1)
            table = pd.DataFrame({"item": block * n + np.arange(n), "annotator": who, "rating": rating})
            table.to_parquet(folder / f"{turn}-{block}.parquet")
    return folder


def cluster(settings):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "memory_limit": LIMIT, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=N_WORKERS, silence_logs=logging.ERROR, **options) as workers, Client(workers) as client:
        small = _write(settings.scratch / "small", 1e6 * settings.size)
        spread, alone = fit(small, "binormal", "map", scheduler=client), fit(pd.read_parquet(small), "binormal", "map")
        gap = np.abs(spread.annotators()["auc_latent"].to_numpy() - alone.annotators()["auc_latent"].to_numpy()).max()
        require(gap < 1e-8, f"a cluster's estimates differ from one process's by {gap:.1g}")
        yield note(f"Dask beside one process, {1e6 * settings.size:,.0f} ratings", f"AUCs within {gap:.0e}")
        yield from _large(client, _write(settings.scratch / "large", 5e7 * settings.size), settings.scratch / "items")


def _large(client, folder, consensus):
    from bayes_annot.inference.distributed.cluster import OnCluster

    passes, total, processes = [], OnCluster.total, client.run(os.getpid)

    def watched(data, function):
        expected, seconds = timed(lambda: total(data, function))
        passes.append((seconds, len(pickle.dumps(function)), len(pickle.dumps(expected))))
        return expected

    with patch.object(OnCluster, "total", watched):
        found, seconds = timed(lambda: fit(folder, "binormal", "map", scheduler=client, consensus=consensus))
    n_ratings = found.annotators()["n_ratings"].sum()
    require(abs(found.prevalence()["estimate"] - PREVALENCE) < 0.01, "the simulated prevalence")
    require(pyarrow.dataset.dataset(consensus).count_rows() == n_ratings // 5, "the number of items in the consensus")
    require(client.run(os.getpid) == processes, "a worker ran out of memory and was restarted")
    peak = 1024 * max(usage.ru_maxrss for usage in client.run(resource.getrusage, resource.RUSAGE_SELF).values())
    work = f"Dask, `binormal` by `map`, {n_ratings:,} ratings"
    yield row(f"{work}: the fullest of {N_WORKERS} workers", "its cap", peak / 1e9, LIMIT / 1e9, "GB")
    a_pass, out, back = np.median(passes, axis=0)
    yield note("The same: from the files to the written consensus", f"{seconds:.0f} s, with {len(passes)} passes")
    yield note("The same: one pass", f"{a_pass:.2f} s; {out / 1e3:.0f} kB out, {back / 1e3:.0f} kB back a partition")
