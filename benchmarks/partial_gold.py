"""The contrast of two conditions for readers at large, in Roe and Metz's simulated studies with part of the gold.

    python benchmarks/partial_gold.py [--studies 1000] [--model auto] [--seed 0] [--workers 2]

Five readers rate 200 cases on five levels under both conditions. The second is worse, by about 0.05 in AUC. A false
claim is one of non-inferiority, at a margin that equals the true loss, so 2.5% are due.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm

import bayes_annot as ba

N_READERS, N_CASES = 5, 200
LATENT_AUCS = np.array([0.85, 0.80])
CUTS = np.array([-0.3, 0.4, 1.1, 1.8])
OF_READERS = 0.011
"""This is the variance of a reader's mean in each class, and again of their mean under each condition."""
OF_CASES = {(1, 1): 0.3, (2, 1): 0.3, (1, N_READERS): 0.2, (2, N_READERS): 0.2}
"""These are the variances of a case's effects, by the (conditions, readers) that have one of their own."""
TOTAL_SD = np.sqrt(sum(OF_CASES.values()) + 2 * OF_READERS)
SEPARATIONS = np.sqrt(2) * TOTAL_SD * norm.ppf(LATENT_AUCS)


def true_difference():
    """A random reader's rating is normal in each class, so the AUC of the levels is a sum over pairs of them."""
    negative = np.diff(norm.cdf(np.r_[-np.inf, CUTS, np.inf], 0, TOTAL_SD))
    aucs = []
    for separation in SEPARATIONS:
        pairs = np.outer(np.diff(norm.cdf(np.r_[-np.inf, CUTS, np.inf], separation, TOTAL_SD)), negative)
        aucs.append(np.tril(pairs, -1).sum() + np.trace(pairs) / 2)
    return aucs[1] - aucs[0]


def study(rng):
    truth = rng.integers(2, size=N_CASES)
    seen = np.zeros((2, N_READERS, N_CASES)) + SEPARATIONS[:, None, None] * truth
    for n_conditions in (1, 2):
        seen += rng.normal(0, np.sqrt(OF_READERS), (n_conditions, N_READERS, 2))[..., truth]
    for shape, variance in OF_CASES.items():
        seen += rng.normal(0, np.sqrt(variance), (*shape, N_CASES))
    return np.searchsorted(CUTS, seen), truth


def verified(ratings, rng):
    """Say which cases get gold under each plan. The last favours those that look suspicious under one condition."""
    plans = {f"{share:.0%} at random": np.arange(N_CASES) < share * N_CASES for share in (0.15, 0.3, 0.6)}
    is_suspicious = ratings[0].mean(axis=0) >= 2.5
    return plans | {
        "all": np.ones(N_CASES, bool),
        "by the ratings": rng.random(N_CASES) < np.where(is_suspicious, 0.8, 0.2),
    }


def analyse(model, seed, number):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, number])
    ratings, truth = study(rng)
    index = pd.MultiIndex.from_product(map(range, ratings.shape), names=["condition", "annotator", "item"])
    table = pd.DataFrame({"rating": ratings.ravel()}, index).reset_index()
    rows = []
    for plan, has_gold in verified(ratings, rng).items():
        data = ba.read(table, condition="condition", gold=pd.Series(truth)[has_gold])
        fit = ba.fit(data, model, method="map", seed=0, progress=False)
        rows.append({"gold": plan, **fit.contrast(1, 0, by="condition", readers="any")})
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--model", default="auto", help="mean_rating is far quicker, and its counts are the same")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    settings = parser.parse_args()
    with ProcessPoolExecutor(settings.workers) as workers:
        found = pd.concat(
            workers.map(partial(analyse, settings.model, settings.seed), range(settings.studies), chunksize=10)
        )
    actual = true_difference()
    scores = pd.DataFrame(
        {
            "bias": found["estimate"] - actual,
            "hold": (found["low"] <= actual) & (actual <= found["high"]),
            "false claims": found["low"] > actual,
            "width": found["high"] - found["low"],
            "no interval": found["low"].isna(),
        }
    )
    print(f"{settings.studies} studies with a true difference of {actual:.4f}")
    print(scores.groupby(found["gold"].to_numpy(), sort=False).mean().round(4).to_string())


if __name__ == "__main__":
    main()
