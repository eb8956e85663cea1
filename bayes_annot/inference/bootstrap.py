"""Refits on items, or whole clusters of them, drawn with replacement."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from bayes_annot.data.ratings import Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.inference.em.loop import InMemory, optimise
from bayes_annot.inference.link import link_draws
from bayes_annot.inference.options import EMOptions
from bayes_annot.inference.tasks import run_all
from bayes_annot.models.base import Model
from bayes_annot.models.draws import Draws, n_draws, take_draws


def refits(
    model: Model,
    data: Ratings,
    n: int,
    options: EMOptions,
    *,
    with_prior: bool,
    seed: int,
    progress: bool,
    executor: Executor | None,
) -> tuple[Draws, int]:
    """Refit the model on `n` bootstrap samples. Return a draw from each, and how many did not converge."""
    refit = partial(_refit, model, data, options, with_prior, seed)
    results = run_all(refit, range(n), executor, "Bootstrap samples", progress=progress)
    draws = {name: np.concatenate([draw[name] for draw, _ in results]) for name in results[0][0]}
    return draws, sum(not converged for _, converged in results)


def _refit(model: Model, data: Ratings, options: EMOptions, with_prior: bool, seed: int, k: int) -> tuple[Draws, bool]:
    """Fit the k-th bootstrap sample. Return one draw, and whether EM converged."""
    rng = np.random.default_rng([seed, k])
    cluster = data.cluster_codes
    n_clusters = int(cluster.max()) + 1
    picked = rng.integers(n_clusters, size=n_clusters)
    if data.cluster is None:
        items = picked
    else:
        copies = np.bincount(picked, minlength=n_clusters)
        items = np.arange(len(cluster)).repeat(copies[cluster])
    design = model.design(take_items(data, items))
    optimum = optimise(model, model.solver(design, with_prior=with_prior), InMemory(design), options, seed=seed)
    draws = optimum.draws | link_draws(model, optimum.draws, design, rng)
    chosen = rng.integers(n_draws(draws), size=1)
    return take_draws(draws, chosen), optimum.converged
