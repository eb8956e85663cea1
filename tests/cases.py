"""The models that the shared suite runs on, and small studies for them."""

import numpy as np
import pandas as pd
import pytest

import bayes_annot as ba
from bayes_annot.api import MODELS
from bayes_annot.inference.em.loop import EMRun, InMemory
from bayes_annot.models.generative import Generative

VARIANTS = {name: model() for name, model in MODELS.items()}
VARIANTS |= {"median_vote": ba.MajorityVote("median")}
VARIANTS |= {f"expertise_{noise}": ba.Expertise(noise) for noise in ("bernoulli", "gaussian")}
VARIANTS |= {"expertise_blurred": ba.Expertise(ambiguity=0.3, lapse=0.1, base_rates=(0.6, 0.4))}
VARIANTS |= {"expertise_constant": ba.Expertise("bernoulli", input_dependent=False)}
VARIANTS |= {"grouped_trait": ba.LatentTrait(groups=[[0, 1]], nodes=21)}
GENERATIVE = {name: model for name, model in VARIANTS.items() if isinstance(model, Generative)}

every_model = pytest.mark.parametrize("model", VARIANTS.values(), ids=VARIANTS)
every_generative_model = pytest.mark.parametrize("model", GENERATIVE.values(), ids=GENERATIVE)

THRESHOLDS = np.array([-1.2, -0.4, 0.4, 1.2])


def binormal_study(separation, n_items=300, prevalence=0.5, seed=0, thresholds=THRESHOLDS, **options):
    parameters = {"prevalence": prevalence, "separation": separation, "asymmetry": 0, "thresholds": thresholds}
    shape = (n_items, len(separation), len(thresholds) + 1)
    return ba.Binormal().simulate(*shape, parameters=parameters, seed=seed, **options)


def table_for(model, n_items=120, seed=0, n_gold=0):
    """A long table with gaps and repeats, and the options for `read` that this model needs with it."""
    levels = np.array([0.0]) if getattr(model, "needs_two_levels", False) else np.array([-0.6, 0.6])
    study = binormal_study([2.4, 2.0, 1.6, 1.2, 0.8], n_items, 0.4, seed, levels, ratings_per_item=4)
    table = study.ratings.to_frame()
    table = pd.concat([table, table.sample(n_items // 10 + 1, random_state=seed)], ignore_index=True)
    truth = study.truth
    if isinstance(model, ba.DawidSkene | ba.LatentGrade | ba.LookAlike):
        truth = table.groupby("item")["rating"].median().round().astype(int)
    options = {"gold": truth.iloc[:n_gold]} if n_gold else {}
    if model.uses_features:
        noise = np.random.default_rng(seed).normal(size=(n_items, 2))
        options["features"] = pd.DataFrame(noise + np.outer(study.truth, [1, 0]), columns=["x", "y"])
    return table, options


def study_for(model, **size):
    table, options = table_for(model, **size)
    return ba.read(table, **options)


def prepared(model, data, with_prior=True):
    """The model as a fit would use it on these ratings, and its design."""
    data, model = model.for_study(data, with_prior=with_prior)
    return model, model.design(data)


def em_run(model, design, with_prior=True):
    """A run of EM that has not begun, and its first vector."""
    e_step, solver = model.e_step(design.layout), model.solver(design, with_prior=with_prior)
    return EMRun(e_step, InMemory(design), solver), solver.begin(e_step.start(design, 0, 0))


def quick_fit(data, model, method="map", **options):
    return ba.fit(data, model, method=method, **{"seed": 0, "progress": False} | options)


UNITS = {
    "rapid": lambda x: (x > 0) * 1,
    "reader": lambda x: 1 + np.searchsorted(THRESHOLDS, x),
    "model": lambda x: 1 / (1 + np.exp(-x)),
    "elisa": lambda x: np.exp(x + 3),
    "score": lambda x: 15 * x + 55,
}


def in_units(units=UNITS, n_items=300, seed=0, prevalence=0.3):
    """A long table and the truth. Each annotator reports a function of what they perceive."""
    rng = np.random.default_rng(seed)
    truth = pd.Series((rng.random(n_items) < prevalence) * 1)
    perceived = np.outer(rng.uniform(1, 2.2, len(units)), truth - 0.5) + rng.normal(size=(len(units), n_items))
    wide = pd.DataFrame({who: unit(x) for (who, unit), x in zip(units.items(), perceived, strict=True)}).round(3)
    return wide.rename_axis(index="item", columns="annotator").stack().rename("rating").reset_index(), truth
