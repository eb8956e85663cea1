"""Comparisons drawn from the model of preferences."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.pairs import LEFT, RIGHT, TIE, Pairs
from bayes_annot.models.draws import Parameters, as_draws
from bayes_annot.models.preference.answers import chances
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Preference
from bayes_annot.models.simulation import Simulation, given_parameter


def simulate(
    model: Preference,
    n: int,
    n_objects: int,
    n_annotators: int,
    n_prompts: int,
    ties: bool,
    given: Mapping[str, ArrayLike],
    rng: np.random.Generator,
) -> Simulation[Pairs]:
    """Draw who compares what, then the parameters, and then the answers."""
    left, annotator, prompt = (rng.permutation(n) % size for size in (n_objects, n_annotators, max(n_prompts, 1)))
    blank = Pairs(
        pd.RangeIndex(n_objects, name="object"),
        pd.RangeIndex(n_annotators, name="annotator"),
        left,
        (left + rng.integers(1, n_objects, n)) % n_objects,
        annotator,
        np.resize([LEFT, RIGHT, TIE] if ties else [LEFT, RIGHT], n),
        pd.RangeIndex(n_prompts, name="prompt") if n_prompts else None,
        prompt if n_prompts else None,
        source="the simulation",
    )
    layout = model.layout(blank)
    drawn = prior_draw(model, layout, given, rng)
    answers = drawn_answers(chances(as_draws(drawn), layout.comparisons(blank))[0], rng)
    return Simulation(
        replace(blank, answer_codes=answers), pd.Series(drawn["score"], blank.objects, name="score"), drawn
    )


def prior_draw(
    model: Preference, layout: PairLayout, given: Mapping[str, ArrayLike], rng: np.random.Generator
) -> Parameters:
    """Draw the parameters that are not given, each after those that it depends on."""
    drawn: Parameters = {}

    def add(name: str, value: ArrayLike) -> FloatArray:
        drawn[name] = np.asarray(value, float)
        drawn[name] = given_parameter(name, given.get(name, value), drawn)
        return drawn[name]

    for name, (dim, size, (median, log_sd), mean) in reversed(model.effects(layout).items()):
        if dim is None:
            add(name, rng.normal(mean, median))
            continue
        departure = rng.normal(0, add(f"spread_{name}", rng.lognormal(np.log(median), log_sd)), size)
        if name == "discrimination":
            shares = layout.shares
            departure += 1 - shares * (shares @ departure) / (shares @ shares)
        add(name, drawn.get(f"typical_{name}", 0) + departure)
    return drawn | {name: given_parameter(name, value, drawn) for name, value in given.items()}


def drawn_answers(chance: FloatArray, rng: np.random.Generator) -> IntArray:
    """Draw an answer for each row of these chances (..., answer)."""
    return (rng.random((*chance.shape[:-1], 1)) > chance.cumsum(axis=-1)[..., :-1]).sum(axis=-1).astype(np.int8)
