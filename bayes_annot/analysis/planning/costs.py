"""Labels of least expected cost."""

from numbers import Real

import numpy as np
import pandas as pd

from bayes_annot.errors import DataError
from bayes_annot.results.record import Record


def decide(fit: Record, false_positive: float, false_negative: float, prob: float) -> pd.DataFrame:
    """The consensus table with `label` chosen by cost, that label's expected `cost`, and the cost's interval."""
    fit.require_binary("Weighing false positives against false negatives")
    for name, cost in (("false_positive", false_positive), ("false_negative", false_negative)):
        if not isinstance(cost, Real) or not 0 < cost < np.inf:
            raise DataError(f"{name}={cost!r} cannot be the cost of an error: give a finite number above 0.")
    table = fit.consensus(prob)
    probability = table[["probability", "low", "high"]].to_numpy()
    if_positive, if_negative = false_positive * (1 - probability), false_negative * probability
    positive = if_positive[:, 0] < if_negative[:, 0]
    # Calling an item positive costs least where its probability is highest, so the bounds change places.
    cost, low, high = np.where(positive[:, None], if_positive[:, [0, 2, 1]], if_negative).T
    label = pd.Index(fit.layout.classes).take(positive.astype(np.intp))
    return table.assign(label=label, cost=cost, cost_low=low, cost_high=high)
