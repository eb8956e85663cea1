"""How many points the trait's grid needs."""

import numpy as np
from scipy import sparse

from bayes_annot.data.ratings import Ratings

MOST_ITEMS = 3000
"""Agreement is measured on about so many items at most."""
USUAL_DISCRIMINATION = 2.0


def usual_nodes(data: Ratings, ratings_per_item: float, reach: float) -> int:
    """Return the size of a grid from −reach to reach whose steps are about as narrow as an item's posterior.

    That narrows with the root of the item's ratings, and with the annotators' discrimination. On a grid that is too
    coarse the likelihood has false peaks, where thresholds fall between two points.
    """
    discrimination = 0.9 / max(1 - _kappa(data), 0.01)  # so it is for yes or no, where agreement is high
    sharpness = np.sqrt(ratings_per_item) * max(discrimination / USUAL_DISCRIMINATION, 1)
    tens = np.clip(np.ceil(0.3 * reach * sharpness), np.floor(reach), 4.5 * reach)
    return 10 * int(tens) + 1


def _kappa(data: Ratings) -> float:
    """Return how far two ratings of an item agree beyond chance, or 0 if the ratings cannot show that."""
    kept = np.flatnonzero(data.item_codes % (1 + len(data.items) // MOST_ITEMS) == 0)
    counts = sparse.csr_array((np.ones(len(kept)), (data.item_codes[kept], data.scale.responses(data)[kept])))
    n_ratings, by_level = counts.sum(axis=1), counts.sum(axis=0)
    n_pairs, by_chance = n_ratings @ (n_ratings - 1), by_level @ by_level / len(kept) ** 2
    if not n_pairs or by_chance == 1:
        return 0.0
    agreeing = counts.data @ (counts.data - 1) / n_pairs
    return float((agreeing - by_chance) / (1 - by_chance))
