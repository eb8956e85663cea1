"""The two directions in which EM creeps: shifting the trait, and stretching it.

Annotators' thresholds and discriminations can make up for either move exactly, so only the trait's distribution fixes
them. An M-step holds the items' traits, and so hardly moves that way. A further step along the two directions is the
parameter expansion of Liu, Rubin and Wu (1998).
"""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import Graded
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.numerics.backend import NUMPY


def shift_and_stretch(
    trait: Trait, response: Graded, effects: FloatArray, parameters: Parameters
) -> tuple[FloatArray, FloatArray]:
    """Return how each move changes the effects (move, annotator, effect), and an item's information (move, move)."""
    named, correlation = response.hierarchy.named, response.direction(parameters, NUMPY)
    moves = np.zeros((2, *effects.shape))
    own, shift, stretch = named(effects), named(moves[0]), named(moves[1])  # these are views

    shift["leniency"][:] = correlation
    stretch["acuity"][:] = np.tanh(own["acuity"])
    # Thresholds are in sds of what is perceived, and that sd grows with the discrimination.
    stretch["leniency"][:] = -(correlation**2) * own["leniency"]
    if "spacing" in stretch:
        stretch["spacing"][:] = -(correlation**2)

    log_weights = trait.log_weights(parameters)
    by_trait = np.gradient(log_weights, trait.nodes)
    score = np.stack([by_trait, 1 + trait.nodes * by_trait])
    return moves, (score * np.exp(log_weights)) @ score.T
