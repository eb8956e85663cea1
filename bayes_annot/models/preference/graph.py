"""The model of preferences as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.arrays import IntArray
from bayes_annot.data.pairs import ANSWERS, Pairs
from bayes_annot.models.graphs.pieces import dimension, learned_spread, partly_centred
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Preference
from bayes_annot.numerics.backend import Array


def preference(model: Preference, layout: PairLayout, data: Pairs) -> None:
    """An annotator compares the quality of two objects on a prompt, and answers left, tie or right.

    Each `effect` is Normal(its mean, σ), where σ ~ LogNormal(log median, log sd) by the model's option for it.
    An effect that the model leaves out, or that the study cannot show, is its mean.
    """
    effects, pair = model.effects(layout), layout.comparisons(data)

    def effect(name: str, of: IntArray, mean: Array = 0.0) -> Array:
        """Add an effect, and return its values for these members of its dimension."""
        if name not in effects:
            return mean + pt.zeros(of.shape)
        n_seen = np.bincount(of.ravel(), minlength=effects[name].size)
        spread = learned_spread(f"spread_{name}", *effects[name].spread)
        return partly_centred(name, mean, spread, n_seen, dims=effects[name].dim)[of]

    # The objects. Each has a score, and is better or worse than that on each prompt.
    # With a reference, the annotators outside it share a favour for each object, which also varies by prompt.
    sides, cells = np.stack([pair.left, pair.right]), np.stack([pair.left_cell, pair.right_cell])
    quality = effect("score", sides) + effect("prompt_effect", cells)
    quality += (effect("favour", sides) + effect("prompt_favour", cells)) * pair.is_judge
    gap = quality[0] - quality[1]

    # The annotators. Discrimination is Normal(1, σ), given that its mean over the comparisons is 1.
    # That sets the scores' unit. 0 is a guesser, and under 0 prefers the worse object.
    if "discrimination" in effects:
        spread = learned_spread("spread_discrimination", *effects["discrimination"].spread)
        departure = balanced("keenness", spread, layout.n_answers)
        gap *= pm.Deterministic("discrimination", 1 + departure, dims="annotator")[pair.annotator]

    # A position bias above 0 favours the left. The formula's terms add a bias, such as a liking for length.
    typical = pm.Normal("typical_position_bias", 0, model.position_sd) if "typical_position_bias" in effects else 0.0
    lead = gap + effect("position_bias", pair.annotator, typical)
    if layout.terms is not None:
        standard = pm.Normal("bias_standard", 0, model.coefficient_sd, dims="bias_term")
        pm.Deterministic("bias_coefficients", layout.terms.parameters(standard)["bias_coefficients"], dims="bias_term")
        lead += pair.terms @ standard

    # The answer. The lead, with logistic noise, must pass a threshold either way, or else the objects tie.
    if layout.has_ties:
        typical = pm.Normal("typical_log_tie", *model.typical_tie)
        threshold = pt.exp(effect("log_tie", pair.annotator, typical) + effect("prompt_tie", pair.prompt))
        left, right = pt.sigmoid(lead - threshold), pt.sigmoid(-lead - threshold)
        tie = left * right * pt.expm1(2 * threshold)  # this is 1 − left − right, without its rounding
    else:
        left, tie, right = pt.sigmoid(lead), pt.zeros_like(lead), pt.sigmoid(-lead)
    pm.Categorical("winner", pt.stack([left, tie, right], axis=1), observed=data.answer_codes, dims="comparison")


def balanced(name: str, spread: Array, weights: IntArray) -> Array:
    """Add effects that are Normal(0, spread), given that their weighted sum is zero.

    All but the heaviest are free, and a reflection turns that one's axis onto the weights.
    """
    heaviest = weights.argmax()
    free = partly_centred(
        name, 0.0, spread, np.delete(weights, heaviest), dims=dimension(f"{name}_term", range(len(weights) - 1))
    )
    padded = pt.concatenate([free, pt.zeros(1)])[np.insert(np.arange(len(weights) - 1), heaviest, len(weights) - 1)]
    mirror = weights / np.linalg.norm(weights) + (np.arange(len(weights)) == heaviest)
    return padded - 2 * mirror * (mirror @ padded) / (mirror @ mirror)


def graph_of(model: Preference, layout: PairLayout, data: Pairs) -> pm.Model:
    """Run the page in the PyMC model of the enclosing `with` block, or in a new one, and return that."""
    with pm.Model.get_context(error_if_none=False) or pm.Model() as graph:
        graph.add_coords({"object": layout.objects, "annotator": layout.annotators, "answer": ANSWERS})
        graph.add_coord("comparison", length=len(data))
        if len(layout.prompts):
            graph.add_coord("prompt", layout.prompts)
            graph.add_coord("cell", length=len(layout.cells))
        if layout.terms is not None:
            graph.add_coord("bias_term", layout.terms.names)
        preference(model, layout, data)
    return graph
