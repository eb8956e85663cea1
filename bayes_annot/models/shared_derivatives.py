"""The log likelihood's derivatives in the parameters that set the states' weights and the link.

The E-step gives its gradient in the logs of those two small tables. Their parameters are few, so the last step of the
chain rule is taken by central differences.
"""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.priors import Priors
from bayes_annot.models.parts.question_links import SHIFT
from bayes_annot.numerics.newton import STEP, central_differences


def through_the_tables(
    parts: Parts, priors: Priors, x: FloatArray, parameters: Parameters, counts: Parameters, *, with_link: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and the Fisher information in `x`, the unconstrained numbers of these priors."""
    n = len(x)
    nudged = parameters | priors.values(x + STEP * np.vstack([np.eye(n), -np.eye(n)]))

    def derivative(log_table: FloatArray, shape: tuple[int, ...]) -> FloatArray:
        up, down = np.broadcast_to(log_table, (2 * n, *shape)).reshape(2, n, -1)
        return (up - down) / (2 * STEP)

    weights = np.exp(parts.states.log_weights(parameters))
    score = derivative(parts.states.log_weights(nudged), weights.shape)
    gradient = score @ counts["states"]
    information = (score * counts["states"].sum() * weights) @ score.T
    if with_link:
        joint = parts.joint_by_question(parameters) if parts.question_links else np.exp(parts.log_joint(parameters))
        score = derivative(parts.log_links(parts.with_link(nudged)), joint.shape)
        gradient += score @ counts["link"].ravel()
        information += (score * counts["n_checked"] * joint.ravel()) @ score.T
    return gradient, information


def through_the_shifts(parts: Parts, parameters: Parameters, counts: Parameters) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and the information in each question's shift. Each moves its own table alone."""
    up, down = (parts.log_links(parameters | {SHIFT: parameters[SHIFT] + step}) for step in (STEP, -STEP))
    score, expected = (up - down) / (2 * STEP), counts["n_checked"] * parts.joint_by_question(parameters)
    return (score * counts["link"]).sum(axis=(1, 2)), (score**2 * expected).sum(axis=(1, 2))


def through_the_link(parts: Parts, effects: FloatArray, parameters: Parameters, counts: Parameters) -> FloatArray:
    """Return the gradient in annotators' effects that arises because the link's prior is centred on them."""
    return through_the_sums(parts, effects, parameters, gradient_in_the_sums(parts, parameters, counts))


def gradient_in_the_sums(parts: Parts, parameters: Parameters, counts: Parameters) -> FloatArray:
    """Return the gradient in the few sums over the crowd on which the link's prior is centred."""
    link = parts.link
    sums = link.crowd(parameters).sum(axis=0)
    if not len(sums):
        return sums

    def log_likelihood(trial: FloatArray) -> FloatArray:
        log_links = parts.log_links(parameters | link.derived(parameters, trial))
        return (counts["link"] * log_links).sum(axis=tuple(range(-counts["link"].ndim, 0)))

    steps = STEP * (sums + 1e-6)  # the sums are positive, and some are small
    nudges = np.diag(steps)
    return (log_likelihood(sums + nudges) - log_likelihood(sums - nudges)) / (2 * steps)


def through_the_sums(parts: Parts, effects: FloatArray, parameters: Parameters, by_sum: FloatArray) -> FloatArray:
    """Carry a gradient in those sums over to annotators' effects."""
    if not len(by_sum):
        return np.zeros_like(effects)
    return central_differences(lambda trial: parts.link.crowd(parameters | parts.response.at(trial)) @ by_sum, effects)
