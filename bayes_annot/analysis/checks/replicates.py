"""Data sets drawn from a fit, with the same items and annotators, to hold the real one against."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_annot.data.ratings import Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.models.draws import Draws, as_draws, n_draws, one_draw
from bayes_annot.results.record import Record

N_REPLICATES = 30
MOST_RATINGS = 60_000


def sample_of(data: Ratings, most: int = MOST_RATINGS) -> Ratings:
    """The ratings of evenly spaced items, if there are more than `most`: enough to see any misfit that matters."""
    if len(data) <= most:
        return data
    n_items = len(data.items)
    return take_items(data, np.linspace(0, n_items - 1, max(n_items * most // len(data), 1)).astype(int))


def replicates(fit: Record) -> tuple[Ratings, list[tuple[Draws, Ratings]]]:
    """A sample of the ratings, and pairs of a draw of the parameters and that sample simulated from it."""

    def simulated() -> tuple[Ratings, list[tuple[Draws, Ratings]]]:
        return (data := sample_of(fit.ratings)), list(_simulated(fit, data))

    return fit.cached("replicates", simulated)


def _simulated(fit: Record, data: Ratings) -> Iterator[tuple[Draws, Ratings]]:
    rng, scale = np.random.default_rng([fit.run.seed, 4]), fit.layout.scale
    model = fit.generative("Simulating ratings")
    for k in rng.integers(n_draws(fit.draws), size=N_REPLICATES):
        parameters = one_draw(fit.draws, k)
        responses = model.replicate(parameters, data, fit.layout, rng)[1]
        yield as_draws(parameters), replace(data, level_codes=scale.level_codes(data.annotator_codes, responses))
