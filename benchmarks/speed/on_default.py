"""What a user gets who names no model."""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from crowds import fit, workers
from measure import in_process, note, require, row, seconds, timed

REAL = ("rte", "web", "adult", "trec", "llmjudge")


def _labels(table, method="map", **options):
    return fit(table, "auto", method, **options).consensus()


def _ours_and_theirs(settings, table, peer):
    """The first run loads any compiled code, and is not timed."""
    table.to_csv(path := settings.scratch / "ratings.csv", index=False)
    found = _labels(table)
    require(len(found) == table["item"].nunique() and found["probability"].between(0, 1).all(), "a label an item")
    return seconds(partial(_labels, table)), in_process(settings.peers, "crowd_kit", peer, path)["seconds"]


def _real(settings, name):
    return pd.read_csv(settings.data / name / "ratings.csv")


def labels(settings):
    tables = {name: _real(settings, name) for name in REAL} | {"a simulated crowd": workers(2e4 * settings.size, 2000)}
    times = []
    for name, table in tables.items():
        times.append(_ours_and_theirs(settings, table, "DawidSkene"))
        yield row(f"Labels by `map` on {name}, {len(table):,} ratings", "`DawidSkene()`", *times[-1], "s")
    yield row("The geometric mean of those six", "`DawidSkene()`", *np.exp(np.log(times).mean(axis=0)), "s")
    once = in_process(sys.executable, "first_labels", settings.data / "adult/ratings.csv")["seconds"]
    yield note("Labels on adult, as the first fit of a process", f"{once:.2f} s")


def beside_glad_and_mace(settings):
    for peer in ("GLAD", "MACE"):
        times = [_ours_and_theirs(settings, _real(settings, name), peer) for name in ("rte", "web", "adult")]
        work = "Labels by `map`, geometric mean of rte, web and adult"
        yield row(work, f"`{peer}()`", *np.exp(np.log(times).mean(axis=0)), "s")


def many_classes_and_annotators(settings):
    table = workers(1e4 * settings.size, 20, n_classes=100)
    work = f"Labels by `map`, 100 classes, {len(table):,} ratings"
    yield row(work, "`DawidSkene()`", *_ours_and_theirs(settings, table, "DawidSkene"), "s")
    many, few = (seconds(partial(_labels, workers(8000 * settings.size, n))) for n in (20_000, 2000))
    yield row("Labels by `map`, 20,000 annotators with two ratings each", "2,000, as many ratings", many, few, "s")


def intervals(settings):
    def tables(method):
        found = fit(table, "auto", method)
        return found.consensus(), found.annotators()

    table = _real(settings, "adult")
    yield row(
        "`laplace` on adult, with both tables", "`map`", *(seconds(partial(tables, m)) for m in ("laplace", "map")), "s"
    )


def leaderboard(settings):
    """Five systems answer each document, and one answer in eleven has gold."""

    def board(n_items):
        table, item = workers(n_items, 20), np.arange(int(n_items))
        facts = pd.DataFrame({"system": item % 5, "document": item // 5})
        gold = 1 * (table.groupby("item")["rating"].mean() > 2)[::11]
        found = fit(table, "auto", "map", item_data=facts, cluster="document", gold=gold)
        return timed(lambda: found.mean_by("system"))[1]

    work = f"`mean_by` with {2000 * settings.size:,.0f} clusters"
    yield row(work, "a tenth of all", board(1e4 * settings.size), board(1e3 * settings.size), "s")


def growth(settings):
    """Whole fits and their labels, with ten times the items and the annotators."""
    for truth, n_classes in (("binary", None), ("grade", None), ("class", 8)):
        times, peaks = [], []
        for n in (2000, 200):
            work = partial(_labels, workers(50 * n * settings.size, n, n_classes), truth=truth)
            times.append(seconds(work))
            tracemalloc.start()
            work()
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        yield row(
            f'Labels for `truth="{truth}"`, {5e5 * settings.size:,.0f} ratings: time', "a tenth of all", *times, "s"
        )
        yield row("The same: memory", "a tenth of all", *peaks, "MB")
