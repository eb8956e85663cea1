"""`mean_by` beside prediction-powered inference, with a few checked items of each system.

    python benchmarks/leaderboards.py DATA/summeval_coherence DATA/frank [--gold 10] [--repeats 10]

Each folder holds ratings.csv, truth.csv, and items.csv with the column `system`. It needs ppi-python.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import classical_mean_ci, ppi_mean_ci, ppi_mean_pointestimate

import bayes_annot as ba

PROB = 0.9


def ours(ratings, gold, system):
    levels = {} if gold.max() == 1 else {"levels": sorted(ratings["rating"].unique()), "truth": "grade"}
    fit = ba.fit(ratings, gold=gold, item_data=system, method="map", seed=0, progress=False, **levels)
    return fit.mean_by("system", PROB, scope="rated")


def by_system(estimate):
    def table(ratings, gold, system):
        ranks = ratings.groupby("annotator")["rating"].rank(pct=True).groupby(ratings["item"]).mean()
        # PPI++ keeps its weight between 0 and 1, so the judges' mean rank is first put in the units of the truth.
        judged = pd.Series(np.polyval(np.polyfit(ranks[gold.index], gold, 1), ranks), ranks.index)
        rows = {
            name: estimate(
                y.to_numpy(float), judged[y.index].to_numpy(), judged[system == name].drop(y.index).to_numpy()
            )
            for name, y in gold.groupby(system)
        }
        return pd.DataFrame(rows, ["estimate", "low", "high"]).T

    return table


METHODS = {
    "mean_by": ours,
    "ppi-python": by_system(lambda *own: np.ravel([ppi_mean_pointestimate(*own), *ppi_mean_ci(*own, alpha=1 - PROB)])),
    "checked items alone": by_system(lambda y, *_: np.r_[y.mean(), classical_mean_ci(y, alpha=1 - PROB)]),
}


def scores(folder, n_gold, repeats):
    ratings = pd.read_csv(folder / "ratings.csv", dtype={"item": str})
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"]
    system = pd.read_csv(folder / "items.csv", dtype={"item": str}).set_index("item")["system"][truth.index]
    actual = truth.groupby(system).mean()
    for repeat in range(repeats):
        gold = truth.groupby(system).sample(n_gold, random_state=repeat)
        for name, method in METHODS.items():
            off = method(ratings, gold, system)[["estimate", "low", "high"]].sub(actual, axis=0) / truth.std()
            miss, width = off["low"].clip(lower=0) - off["high"].clip(upper=0), (off["high"] - off["low"]).mean()
            found = {"error": off["estimate"].abs().mean(), "coverage": (miss < 1e-9).mean(), "width": width}
            yield {"method": name, "data": folder.name, **found, "interval score": width + 2 / (1 - PROB) * miss.mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--gold", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=10)
    settings = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [row for folder in settings.folders for row in scores(folder, settings.gold, settings.repeats)]
    table = pd.DataFrame(rows).groupby(["method", "data"]).mean()
    print(table.round(3).to_string(), table.groupby("method").mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
