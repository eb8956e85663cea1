"""The model of classes whose items can look alike, as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from bayes_annot.distributions import BlendedRatings
from bayes_annot.models.graphs.pieces import by_item, dimension, given_truth, pooled, with_face_value
from bayes_annot.models.look_alike.model import LookAlike
from bayes_annot.models.look_alike.states import IS_BLENDED, LOOKS
from bayes_annot.models.study import Study
from bayes_annot.numerics.backend import Array


def look_alike(model: LookAlike, study: Study) -> None:
    """Each item has a look and a class, and a blend has a second class too. The ratings depend on those.

    The five looks are clear, two blends (leaning and borderline), and two faint ones (murky and lost).

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless a formula or a classifier's probabilities
    make items differ in their prior.
    """
    n = study.layout.n_levels
    is_right, is_wrong = np.eye(n), 1 - np.eye(n)
    pair_of = np.zeros((n, n), dtype=int)  # the place of each pair of classes in `likeness`
    pair_of[np.triu_indices(n, 1)] = np.arange(n * (n - 1) // 2)

    # The items. A blend's two classes are drawn together, in proportion to both their shares and to exp(likeness).
    class_shares = pm.Dirichlet("class_shares", np.full(n, float(model.prevalence)), dims="truth")
    look_shares = pm.Dirichlet("look_shares", np.array(model.looks, dtype=float), dims=dimension("look", LOOKS))
    likeness_sd = model.likeness_prior_sd(study.layout)  # likeness_sd × items / (items + items_to_likeness × pairs)
    likeness = pm.Normal("likeness", 0, likeness_sd, dims=dimension("pair", model.pairs(study.layout)))
    blends = class_shares[:, None] * class_shares * pt.exp(likeness)[pair_of + pair_of.T] * is_wrong
    second = blends / blends.sum(axis=1, keepdims=True)  # P(second class | class)
    by_look = pt.where(IS_BLENDED[:, None], blends.sum(axis=1) / blends.sum(), class_shares)  # P(class | look)
    weights = (look_shares[:, None] * by_look).ravel()

    # The annotators. Unless swayed, one answers through their confusion matrix, which favours the right label and, by
    # habit, some labels over others. Focus makes them both more often right and less often swayed.
    skill = pooled("skill", model.skill, study, role="skill")
    focus = pooled("focus", model.focus, study)
    habit = pooled("habit", model.habit, study, n_terms=n)
    advantage = skill + model.focus_weight * focus + log_mean_ratio(habit, n)
    confusion = pt.special.softmax(advantage[:, None, None] * is_right + habit[:, None, :], axis=-1)
    confusion = pm.Deterministic("clear_confusion", confusion, dims=("annotator", "truth", "response"))

    # With the chance `sway`, a blend makes them give its second class, and a faint item makes them guess by habit.
    # `model.sway` holds log odds. An item's look and its two classes are the same for all who rate it.
    guesses = pm.Deterministic("guesses", pt.special.softmax(habit, axis=-1), dims=("annotator", "response"))
    sway = pt.sigmoid(np.array(model.sway) - focus[:, None])
    sway = pm.Deterministic("sway", sway, dims=("annotator", dimension("hard_look", LOOKS[1:])))

    # The link. z is the item's class unless it slips, in any look. A slip is a fresh draw, from P(second class | class)
    # or else from the classes' shares, and so may land on the same class. Each z is then weighted by exp(tilt).
    slip_log_odds = pm.Normal("slip_log_odds", logit(model.slip_rate[0]), model.slip_rate[1])
    tilt = pm.Normal("tilt", 0, model.tilt_sd, dims="truth")
    slip = pt.sigmoid(slip_log_odds + np.array(model.slip_by_look) - log_mean_ratio(tilt, n))
    slip = pm.Deterministic("slip", slip, dims="look")
    destination = model.slips_to_alike * second + (1 - model.slips_to_alike) * class_shares
    tilted = (is_right + slip[:, None, None] * (destination - is_right)) * pt.exp(tilt)
    by_state = (tilted / tilted.sum(axis=-1, keepdims=True)).reshape((-1, tilt.shape[0]))  # (look × class, z)

    # With the chance `face_value`, z is instead one of the item's ratings, picked at random. For the prior
    # (median, sd, power, n), its log odds are Normal(logit(m), sd), where
    # m = median / (ratings an item)^power / (1 + gold items / n).
    link, shares = with_face_value(by_state, weights @ by_state, model.face_value, is_right, study)
    p = by_item(weights, model, study)
    BlendedRatings("rating", p, second, confusion, guesses, sway, link=link, **study.ratings)

    truth = study.layout.truth  # annotators are scored by accuracy or, on two ordered labels, by AUC
    by_class = given_truth(weights, by_state, answers(confusion, guesses, sway, second))
    pm.Deterministic("prevalence", truth.reported(shares), dims=None if truth.has_roc else "truth")
    pm.Deterministic(truth.score, truth.scores(by_class, weights @ by_state), dims="annotator")


def answers(confusion: Array, guesses: Array, sway: Array, second: Array) -> Array:
    """Return P(label | look, class) of a single rating, as (annotator, look × class, label)."""
    if_swayed = second, second, guesses[:, None], guesses[:, None]
    hard = [confusion + sway[:, look, None, None] * (other - confusion) for look, other in enumerate(if_swayed)]
    return pt.concatenate([confusion, *hard], axis=1)


def log_mean_ratio(liking: Array, n: int) -> Array:
    """Return the log of the mean of exp(liking[k] − liking[c]) over all k ≠ c.

    With it, a liking for some classes says where mistakes go, and hardly how many there are.
    """
    return pt.log((pt.exp(liking).sum(axis=-1) * pt.exp(-liking).sum(axis=-1) - n) / (n * (n - 1)))
