"""The manual's figures for labelling operations, from one run. Every fit is the default model's, by "map".

python benchmarks/operations.py DATA [SECTION ...]
"""

import argparse
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import bayes_annot as ba

fit = partial(ba.fit, method="map", seed=1, progress=False)


def crowd(n_items, n_questions, n_workers, seed=0, n_changed=0):
    """Three workers tick each item's questions. The first few of them guess from the middle on."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(rng.normal(-0.4, 0.6, n_questions), size=(n_items, n_questions))
    worker = np.array([rng.choice(n_workers, 3, replace=False) for _ in range(n_items)])
    item, turn, question = np.indices((n_items, 3, n_questions)).reshape(3, -1)
    worker = worker[item, turn]
    is_guess = (worker < n_changed) & (item > n_items / 2)
    seen = rng.normal(np.where(is_guess, 0, trait[item, question]), rng.uniform(0.3, 0.7, n_workers)[worker])
    columns = {"item": item, "question": question, "annotator": worker, "rating": (seen > 0) * 1, "time": item}
    return pd.DataFrame(columns).drop(columns=[] if n_questions > 1 else ["question"])


def real(folder):
    ratings, truth = (pd.read_csv(folder / f"{name}.csv", dtype={"question": str}) for name in ("ratings", "truth"))
    return ratings, truth.set_index(list(truth.columns.drop("truth")))["truth"]


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def questions(data):
    """One fit, a fit for each question and the share of ticks, on the items without gold."""
    for name in ("frogs", "news_frames"):
        ratings, truth = real(data / name)
        items = truth.index.get_level_values("item")
        for n_gold in (0, 20):
            is_known = items.isin(np.random.default_rng(0).choice(items.unique(), n_gold, replace=False))
            gold, hidden = truth[is_known] if n_gold else None, truth[~is_known]
            apart = {
                question: fit(own.drop(columns="question"), gold=gold.xs(question, level=1) if n_gold else None)
                for question, own in ratings.groupby("question")
                if own["rating"].nunique() > 1
            }
            each = pd.concat({question: one.consensus()["probability"] for question, one in apart.items()}).swaplevel()
            together = fit(ratings, gold=gold).consensus()["probability"]
            found = {
                "share of ticks": ratings.groupby(["item", "question"])["rating"].mean(),
                "a fit each": each.reindex(together.index).fillna(together),  # a tag that nobody ticked has no fit
                "one fit": together,
            }
            for way, chances in found.items():
                p = chances[hidden.index].clip(1e-6, 1 - 1e-6)
                area, loss = roc_auc_score(hidden, p), log_loss(hidden, p)
                yield f"{name}, {n_gold} gold, {way}: AUC {area:.3f}, log loss {loss:.3f}"


def drift(data):
    """Of 40 workers with about 150 or 600 yes-or-no ratings each, four start to guess. Ten crowds of each size."""
    for n_items in (2000, 8000):
        found = pd.concat(fit(crowd(n_items, 1, 40, seed, n_changed=4)).drift()["since"] for seed in range(10))
        changed, steady = found[found.index < 4], found[found.index >= 4]
        error = (changed / n_items - 0.5).abs().median()
        yield (
            f"{3 * n_items // 40} ratings each: found {changed.count()} of {len(changed)}, dated within {error:.1%} of "
            f"the period (median), and {steady.count()} of {len(steady)} steady workers"
        )


def foretold(data):
    """A pilot with 40 gold items foretells the accuracy at 1, 3, 5 and all ratings an item. Five samples each."""
    for name, kind, each in (
        ("dog", "class", 99),
        ("weather_amt", "class", 99),
        ("web_5class", "class", 99),
        ("rte", "binary", 99),
        ("rte", "binary", 3),
    ):
        ratings, truth = real(data / name)
        sizes, tables = [1, 3, 5, int(ratings.groupby("item").size().median())], []
        for seed in range(5):
            shuffled = ratings.sample(frac=1, random_state=seed).groupby("item")
            gold = truth.sample(40, random_state=seed)
            pilot, hidden = fit(shuffled.head(each), gold=gold, truth=kind), truth.drop(gold.index)
            actual = [(pilot.predict(shuffled.head(k))["label"][hidden.index] == hidden).mean() for k in sizes]
            tables.append(pilot.expected_accuracy(sizes).loc[sizes].assign(actual=actual))
        table = pd.concat(tables)
        error, held = table["estimate"] - table["actual"], table["actual"].between(table["low"], table["high"]).mean()
        yield f"{name}, up to {each} an item: bias {error.mean():+.3f}, error {error.abs().mean():.3f}, {held:.0%} held"


def growth(data):
    """Time and memory from a DataFrame to the labels and the annotators, with times and two workers who change."""

    def tables(table):
        found = fit(table)
        return found.consensus(), found.annotators()

    def cost(table):
        seconds = min(timed(partial(tables, table))[1] for _ in range(2))
        tracemalloc.start()
        tables(table)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([seconds, peak / 1e6])

    base = cost(crowd(3000, 4, 50, n_changed=2))
    yield f"36,000 ratings of 4 questions: {base[0]:.1f} s, {base[1]:.0f} MB"
    for what, sizes in (("questions", (3000, 40, 50)), ("items", (30_000, 4, 50))):
        times = cost(crowd(*sizes, n_changed=2)) / base
        yield f"Ten times the {what}: {times[0]:.1f} times the time, {times[1]:.1f} times the memory"


def speed(data):
    """Each is measured beside the fit that it asks."""
    for name, table, kind in (
        ("a simulated crowd", crowd(10_000, 4, 200, n_changed=2), "binary"),
        ("cue_conflict", real(data / "cue_conflict")[0], "class"),
        ("metaphors", real(data / "metaphors")[0], "grade"),
    ):
        found, seconds = timed(partial(fit, table, truth=kind))
        yield f"drift() on {name}: {timed(found.drift)[1] / seconds:.2f} of the fit's {seconds:.1f} s"
    for method in ("map", "laplace"):
        found, seconds = timed(partial(fit, real(data / "dog")[0], truth="class", method=method))
        share = timed(partial(found.next_ratings, 300))[1] / seconds
        yield f"Planning 300 ratings on dog, after {method}: {share:.2f} of the fit's {seconds:.1f} s"


SECTIONS = {section.__name__: section for section in (questions, drift, foretold, growth, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with frogs/ratings.csv, frogs/truth.csv and the like")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
    settings = parser.parse_args()
    if unknown := set(settings.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ba.AnnotationWarning)
    fit(crowd(200, 2, 10))  # this loads the compiled code
    for name in settings.sections or SECTIONS:
        for line in SECTIONS[name](settings.data):
            print(line, flush=True)


if __name__ == "__main__":
    main()
