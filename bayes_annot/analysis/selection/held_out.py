"""How well a model predicts the ratings and gold of items that it was not fitted to."""

from functools import partial

import numpy as np
from scipy.special import logsumexp

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.base import Model
from bayes_annot.results.chunks import over_draws, thinned
from bayes_annot.results.tables import design_of_new

MOST_LINK_DRAWS = 200


def held_out_log_likelihood(
    model: Model, data: Ratings, *, folds: int = 5, seed: int = 0, with_prior: bool = True, em: EMOptions | None = None
) -> FloatArray:
    """(item,): the log likelihood of each item under an EM fit to the other folds.

    The folds depend only on the seed and the number of items, so two models can be compared item by item.
    """
    data, model = model.for_study(data, with_prior=with_prior)
    fold = np.random.default_rng(seed).permutation(len(data.items)) % folds
    result = np.empty(len(fold))
    for k in np.unique(fold):
        seen, unseen = (take_items(data, np.flatnonzero(chosen)) for chosen in (fold != k, fold == k))
        fit = Job(model, seen, model.design(seen), seed, em=em or EMOptions()).point(with_prior=with_prior)
        draws, design = thinned(fit.draws, MOST_LINK_DRAWS), design_of_new(fit, unseen)
        by_draw = over_draws(partial(model.item_log_likelihood, design=design), draws, model.cost(draws, design))
        result[fold == k] = logsumexp(by_draw, axis=0, b=1 / len(by_draw))[design.row]
    return result
