"""Comparisons that are drawn without the package's own model."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_annot as ba

SCORES = pd.Series([1.2, 0.6, 0.1, -0.3, -0.6, -1.0], ["ash", "birch", "cedar", "elm", "fir", "oak"])


def votes(
    seed, n=1500, keenness=(1.0,) * 4, position=0.0, tie=0.4, n_prompts=0, by_prompt=0.7, scores=SCORES, name="a"
):
    rng, k = np.random.default_rng(seed), len(scores)
    who, prompt, left = (rng.integers(size, size=n) for size in (len(keenness), max(n_prompts, 1), k))
    right = (left + rng.integers(1, k, n)) % k
    quality = scores.to_numpy() + by_prompt * bool(n_prompts) * rng.normal(size=(max(n_prompts, 1), k))
    lead = np.take(keenness, who) * (quality[prompt, left] - quality[prompt, right])
    lead += np.broadcast_to(position, len(keenness))[who] + rng.logistic(size=n)
    table = pd.DataFrame(
        {"annotator": [f"{name}{k}" for k in who], "left": scores.index[left], "right": scores.index[right]}
    )
    table["winner"] = np.select([lead > tie, lead < -tie], ["left", "right"], "tie")
    return table.assign(prompt=prompt) if n_prompts else table


def true_win_rates(tie=0.4, by_prompt=0.0, scores=SCORES):
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    gaps = np.subtract.outer(scores.to_numpy(), scores.to_numpy())[..., None] + np.sqrt(2) * by_prompt * nodes
    chances = (expit(gaps - tie) + expit(gaps + tie)) / 2 @ weights / weights.sum()
    return pd.Series((chances.sum(axis=1) - 0.5) / (len(scores) - 1), scores.index)


def fit_of(table, model="auto", method="laplace", **options):
    return ba.fit(table, model, method=method, seed=0, progress=False, **options)
