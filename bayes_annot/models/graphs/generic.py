"""The page of any model that is made of `ba.parts`: classes, and a response that is written with `xp`."""

import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions import MarginalRatings
from bayes_annot.distributions.backend import TENSORS
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.models.graphs.pieces import anchor, by_item, dimension, earlier_studies, pooled
from bayes_annot.models.parts.responses import kind_for, parameter_dims
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.study import Study


def from_parts(model: Composed, study: Study) -> None:
    """Pool each kind of effect that the response names, and observe the ratings through its table."""
    parts = model.compose(study.layout)
    states, response, hierarchy = parts.states, parts.response, parts.response.hierarchy
    if not isinstance(states, Classes) or parts.own_link:
        raise DataError(f'"{model.name}" has other states than `Classes`, so it needs a method `page` of its own.')

    if states.is_scalar:
        prevalence = pm.Beta("prevalence", *states.concentration[::-1])
        shares = pt.stack([1 - prevalence, prevalence])
    else:
        shares = pm.Dirichlet("prevalence", states.concentration, dims="truth")

    roles = {kind_for(response, role): role for role in ("skill", "leniency")}
    effects = {}
    for name, kind in hierarchy.given.items():
        prior, n_terms = kind if isinstance(kind, tuple) else (kind, None)
        effects[name] = pooled(name, prior, study, n_terms=n_terms, role=roles.get(name))

    parameters, dims = response.parameters(effects, TENSORS), parameter_dims(response)
    for name, value in parameters.items():
        if value is not effects.get(name):
            for dim in set(dims[name]) - set(pm.modelcontext(None).coords):
                dimension(dim, model.coords(study.layout)[dim])
            parameters[name] = pm.Deterministic(name, value, dims=dims[name])
    table = response.table(parameters, TENSORS)

    truth = study.layout.truth
    pm.Deterministic(truth.score, truth.scores(table, shares), dims="annotator")
    earlier_studies(model, table, study)
    if model.is_symmetric(study.layout):
        anchor(response.direction(parameters, TENSORS), study)
    MarginalRatings("rating", by_item(shares, model, study), table, **study.ratings)
