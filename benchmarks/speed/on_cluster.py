"""The default model on Dask worker processes, on loopback, beside one process."""

import logging
import os
import pickle
import resource
from unittest.mock import patch

import numpy as np
import pandas as pd
from crowds import PREVALENCE, crowd_parameters, fit
from measure import note, require, row, timed, with_memory

N_ANNOTATORS, N_WORKERS, LIMIT = 2000, 4, 2e9


def _write(folder, n_ratings):
    """Fifty files. An item's five ratings are by five annotators and in five files, so the shuffle has work to do."""
    folder.mkdir()
    rng, given, n = np.random.default_rng(0), crowd_parameters(N_ANNOTATORS), int(n_ratings) // 50
    for block in range(10):
        side, who = np.where(rng.random(n) < PREVALENCE, 1, -1), rng.integers(N_ANNOTATORS, size=n)
        for turn in range(5):
            who = (who + rng.integers(1, N_ANNOTATORS // 5, size=n)) % N_ANNOTATORS
            seen = rng.normal(side * given["separation"][who] / 2, np.exp(side * given["asymmetry"][who]))
            rating = 1 + (seen[:, None] > given["thresholds"][who]).sum(axis=1)
            table = pd.DataFrame({"item": block * n + np.arange(n), "annotator": who, "rating": rating})
            table.to_parquet(folder / f"{turn}-{block}.parquet")
    return folder


def cluster(settings):
    folder, consensus = _write(settings.scratch / "ratings", 5e7 * settings.size), settings.scratch / "items"
    spread = yield from _on_workers(folder, consensus)

    alone, seconds, n_bytes = with_memory(lambda: fit(pd.read_parquet(folder), "auto", spread.method))
    yield note("The same in one process", f"{seconds:.0f} s and {n_bytes / 1e9:.1f} GB")
    ours, theirs = pd.read_parquet(consensus), alone.consensus()
    ours = ours.set_axis(ours.index.astype(int)).sort_index()  # ids from files are text
    require(ours.index.equals(theirs.index), "the items of the consensus")
    of_items = np.abs(ours["probability"] - theirs["probability"]).max()
    of_aucs = np.abs(spread.annotators()["auc"].to_numpy() - alone.annotators()["auc"].to_numpy()).max()
    require(of_items < 1e-4, f"a cluster's probabilities differ from one process's by {of_items:.1g}")
    # Each side measures the part that insight adds to an AUC on a sample of its own.
    narrowest = (alone.annotators()["high"] - alone.annotators()["low"]).min()
    require(of_aucs < narrowest / 4, f"a cluster's AUCs differ from one process's by {of_aucs:.1g}")
    yield note("The largest difference from one process", f"{of_items:.0e} in a probability, {of_aucs:.0e} in an AUC")


def _on_workers(folder, consensus):
    from distributed import Client, LocalCluster

    from bayes_annot.inference.distributed import study
    from bayes_annot.inference.distributed.cluster import OnCluster

    passes, writing, total, write_parts = [], [], OnCluster.total, study.write_parts

    def watched_pass(data, function):
        expected, seconds = timed(lambda: total(data, function))
        passes.append((seconds, len(pickle.dumps(function)), len(pickle.dumps(expected))))
        return expected

    def watched_writing(*given, **named):
        writing.append(timed(lambda: write_parts(*given, **named))[1])

    options = {"threads_per_worker": 1, "memory_limit": LIMIT, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=N_WORKERS, silence_logs=logging.ERROR, **options) as workers, Client(workers) as client:
        processes = client.run(os.getpid)
        with patch.object(OnCluster, "total", watched_pass), patch.object(study, "write_parts", watched_writing):
            found, seconds, n_bytes = with_memory(
                lambda: fit(folder, "auto", "auto", scheduler=client, consensus=consensus)
            )
        require(client.run(os.getpid) == processes, "a worker ran out of memory and was restarted")
        peak = 1024 * max(usage.ru_maxrss for usage in client.run(resource.getrusage, resource.RUSAGE_SELF).values())

    work = f"Dask, `{found.model.name}` by `{found.method}`, {found.annotators()['n_ratings'].sum():,} ratings"
    yield row(f"{work}: the fullest of {N_WORKERS} workers", "its cap", peak / 1e9, LIMIT / 1e9, "GB")
    yield note("The same: the client's memory", f"{n_bytes / 1e9:.2f} GB")
    climbing = sum(one[0] for one in passes)
    parts = f"{climbing:.0f} s for {len(passes)} passes, and {sum(writing):.0f} s for the consensus"
    yield note("The same: from the files to the written consensus", f"{seconds:.0f} s, with {parts}")
    a_pass, out, back = np.median(passes, axis=0)
    yield note("The same: one pass", f"{a_pass:.2f} s; {out / 1e3:.0f} kB out, {back / 1e3:.0f} kB back a partition")
    return found
