"""Simulation-based calibration (Talts and others, 2018).

Draw parameters from the prior, simulate a study from them, and fit it. If the posterior is right, each true value's
rank among its draws is uniform, and a 90% interval holds it 90% of the time.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayes_annot.errors import DataError
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import LaplaceOptions, NutsOptions
from bayes_annot.inference.tasks import run_all
from bayes_annot.models.base import Model
from bayes_annot.models.draws import Draws, as_draws
from bayes_annot.models.generative import Generative
from bayes_annot.results.posterior import with_derived


@dataclass(frozen=True)
class SimulationSize:
    n_items: int = 100
    n_annotators: int = 5
    n_levels: int = 3


def ranks(
    model: Model, study: SimulationSize, n: int, method: str, *, seed: int, progress: bool, executor: Executor | None
) -> pd.DataFrame:
    """A row for each simulation and a column for each quantity: the share of its draws below the true value."""
    if not isinstance(model, Generative) or model.is_density:
        raise DataError(f"{model!r} is not a distribution over ratings, so it cannot be calibrated by simulation.")
    if method not in ("nuts", "laplace"):
        raise DataError(f'Calibration needs draws, so its method is "nuts" or "laplace", not "{method}".')
    one = partial(_ranks, model, study, method, seed)
    return pd.DataFrame(run_all(one, range(n), executor, "Simulations", progress=progress))


def verdict(ranks: pd.DataFrame) -> pd.DataFrame:
    """By quantity: how often the 50% and 90% intervals held it, and the Kolmogorov-Smirnov p of uniform ranks."""
    from scipy.stats import kstest  # slow to import

    distance = (ranks - 0.5).abs()
    p_values = ranks.apply(lambda column: kstest(column, "uniform").pvalue)
    table = {"coverage_50": (distance < 0.25).mean(), "coverage_90": (distance < 0.45).mean(), "p_uniform": p_values}
    return pd.DataFrame(table).rename_axis("quantity")


def _ranks(model: Generative, study: SimulationSize, method: str, seed: int, k: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, k])
    drawn = model.simulate(study.n_items, study.n_annotators, study.n_levels, seed=int(rng.integers(2**31)))
    data, model = model.for_study(drawn.ratings)
    job = Job(model, data, model.design(data), int(rng.integers(2**31)))
    fit = job.nuts(NutsOptions(draws=250, tune=300, chains=2)) if method == "nuts" else job.laplace(LaplaceOptions())
    truth, posterior = _watched(with_derived(model, as_draws(drawn.parameters), job.design)), _watched(fit.values)
    return {name: float((posterior[name] < truth[name]).mean()) for name in truth}


def _watched(draws: Draws) -> Draws:
    """The prevalence, one annotator's score, the crowd's mean score, and how far the first two annotators differ."""
    score, prevalence = draws["auc" if "auc" in draws else "accuracy"], draws["prevalence"]
    return {
        "prevalence": prevalence if prevalence.ndim == 1 else prevalence[:, -1],
        "first annotator": score[:, 0],
        "mean annotator": score.mean(axis=1),
        "difference": score[:, 0] - score[:, 1],
    }
