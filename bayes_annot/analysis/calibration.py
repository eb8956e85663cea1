"""Learning from checked items, and choosing which to check."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.checks.suite import with_warnings
from bayes_annot.analysis.selection.ambiguity import calibrated_expertise
from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.inference.link import link_draws
from bayes_annot.inference.methods import Job, at_the_mean
from bayes_annot.inference.options import EMOptions, LaplaceOptions, NutsOptions, require_count
from bayes_annot.models.base import Model
from bayes_annot.models.draws import mean_draw, n_draws
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.reading.gold import with_gold
from bayes_annot.results.chunks import BUDGET, thinned
from bayes_annot.results.consensus import probability_draws
from bayes_annot.results.posterior import as_groups, with_derived
from bayes_annot.results.record import Record

MOST_CANDIDATES = 20_000
DIRECTIONS = 12
"""How many of the ways in which the consensus varies over the draws are followed."""


def calibrate(fit: Record, gold: Any, positive: Any) -> Record:
    """A model with a link learns only that, with its rating model held fixed. Any other is fitted again."""
    if fit.run.custom_graph:
        raise DataError("This fit is of a changed PyMC model. Read the ratings with gold=, and build that again.")
    data = with_gold(fit.ratings, gold, positive)
    if data.levels != fit.ratings.levels:
        raise DataError(f'positive="{positive}" turns the scale round, so the fit must be made again with it.')
    data, model = fit.model.for_study(data, with_prior=not fit.run.is_ml)
    design = model.design(data)
    # Gold may show that the scale is reversed, and a fit of an earlier release has the link of that release.
    is_the_same = type(model) is type(fit.model) and getattr(model, "structure", None) == getattr(
        fit.model, "structure", None
    )
    link = link_draws(model, fit.draws, design, np.random.default_rng(fit.run.seed), afresh=True) if is_the_same else {}
    if not link:
        return with_warnings(_refitted(fit, model, data).with_run(method_reason=fit.run.method_reason), fit.run.reason)
    draws = with_derived(model, fit.draws | link, design)
    groups = as_groups(model, draws, design.layout, data, fit.groups["posterior"].sizes["chain"])
    log_likelihood = at_the_mean(model, mean_draw(draws), design).log_likelihood
    record = Record.of(model, data, design, fit.groups | groups, fit.run)
    size = fit.run.size | {"gold": design.layout.n_gold}
    record = record.with_run(size=size, calibrated=True, log_likelihood=log_likelihood)
    return with_warnings(record, fit.run.reason)


def _refitted(fit: Record, model: Model, data: Ratings) -> Record:
    run = fit.run

    def kept(options: Any) -> Any:
        return options(**{field.name: run.options[field.name] for field in fields(options)})

    if run.reason and isinstance(model, Expertise) and model.lapse:
        model = calibrated_expertise(data)
    job = Job(model, data, model.design(data), run.seed, em=kept(EMOptions))
    if run.method == "bootstrap":
        return job.bootstrap(run.options["n"], with_prior=run.options["method"] == "map")
    if run.method in ("ml", "map"):
        return job.point(with_prior=run.method == "map")
    return job.by(run.method, kept(NutsOptions if run.method == "nuts" else LaplaceOptions))


def next_gold(fit: Record, n: int) -> pd.DataFrame:
    """The items whose truth would most reduce the doubt in the consensus, each allowing for those before it.

    An item's class probabilities vary over the draws. Treating its truth as a noisy reading of them makes the draws'
    covariance shrink in closed form, so the choice is a greedy A-optimal design. With one draw there is no
    covariance, and the most doubtful items come first.
    """
    require_count("n", n, 1)
    unchecked = np.flatnonzero(fit.design.item_gold == UNKNOWN)
    if not len(unchecked):
        raise DataError("Every item already has gold, so there is none left to check.")
    draws = thinned(fit.draws, 200)
    most = min(MOST_CANDIDATES, 10 * BUDGET // (n_draws(draws) * len(fit.layout.classes)))
    items = np.random.default_rng(fit.run.seed).permutation(unchecked)[: max(most, n)]
    chances = np.concatenate(list(probability_draws(fit.model, draws, fit.design.take(fit.design.row[items]))), axis=1)
    likeliest = chances.sum(axis=0).argmax(axis=1)
    chance = chances[:, np.arange(len(items)), fit.layout.truth.stated_class(likeliest)]
    doubt = 1 - np.einsum("dic,dic->i", chances, chances) / len(chances) + 2e-3
    order = np.argsort(-doubt, kind="stable")[:n] if len(chances) == 1 else _greedy(chances, doubt, n)
    label = pd.Index(fit.layout.classes).take(likeliest[order])
    return pd.DataFrame({"probability": chance.mean(axis=0)[order], "label": label}, fit.ratings.items[items[order]])


def _greedy(chances: FloatArray, doubt: FloatArray, n: int) -> list[int]:
    """`doubt` is the variance of an item's truth given a draw, summed over the classes."""
    mean = chances.mean(axis=0)
    centred = (chances - mean).reshape(len(chances), -1)
    importance, directions = (part[..., -DIRECTIONS:] for part in np.linalg.eigh(centred @ centred.T))
    slopes = (centred.T @ directions).reshape(*mean.shape, -1)  # (item, class, direction)
    # A multinomial's Fisher information, scaled to the doubt that is left once the draw is known.
    precision = ((mean * (1 - mean)).sum(axis=1) / doubt / len(chances))[:, None] / np.maximum(mean, 1e-12)
    information = (slopes * precision[..., None]).swapaxes(1, 2) @ slopes
    known, flat = np.eye(len(importance)), information.reshape(len(doubt), -1)
    order: list[int] = []
    for _ in range(min(n, len(doubt))):
        covariance = np.linalg.inv(known)
        # Exact for two classes. With more, it takes an item's classes to teach much the same thing.
        gain = flat @ (covariance * importance @ covariance).ravel() / (1 + flat @ covariance.ravel())
        gain[order] = -np.inf
        order.append(int(gain.argmax()))
        known += information[order[-1]]
    return order
