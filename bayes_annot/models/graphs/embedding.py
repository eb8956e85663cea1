"""Runs a model's page, and puts its variables into a user's PyMC model, beside any of their own."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.distributions import given
from bayes_annot.errors import DataError
from bayes_annot.models.design import ITEM_WEIGHT, Design
from bayes_annot.models.generative import Generative
from bayes_annot.models.graphs.pieces import PartlyCentred, dimension
from bayes_annot.models.parts.links import IMPOSSIBLE
from bayes_annot.models.study import Structure, Study
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY

PREFIX = "ratings_"
"""This goes before one of our names that the user has taken."""


@dataclass(frozen=True, eq=False)
class Origin:
    """This is what a graph was built from. Its variable `rating` carries it through any change that PyMC makes."""

    model: Any
    data: Ratings
    levels: IntArray  # (rating,)
    given: tuple[str, ...] = ()
    """These say which of `prevalence` and `evidence` the user gave."""
    names: dict[str, str] = field(default_factory=dict)
    """By our name for each variable and dimension, these are the graph's."""
    variables: tuple[str, ...] = ()
    free: tuple[str, ...] = ()


def embedded(model: Generative, data: Ratings, prevalence: Any = None, evidence: Any = None) -> pm.Model:
    """Add the model's variables to the PyMC model of the enclosing `with` block, or to a new one, and return it."""
    design = model.design(data.positioned())
    layout, levels = design.layout, design.layout.scale.responses(data).astype(np.int64)
    shares = None if prevalence is None else given.shares(prevalence, data.items, layout.classes)
    evidence = None if evidence is None else given.by_item_and_class("evidence", evidence, data.items, layout.classes)
    terms = getattr(model, "terms", {})
    if shares is not None and layout.questions:
        raise DataError("Each question has a prevalence of its own. Give what you know of each item as evidence=.")
    if shares is not None and shares.ndim == 2 and "truth" in terms:
        raise DataError("A formula for the truth and a prevalence by item say the same thing. Give one.")

    labels = list(layout.scale.bin_labels)
    coords = {"annotator": data.annotators, "truth": layout.classes, "response": labels, "boundary": labels[1:]}
    with pm.Model(coords=coords, model=None) as page:
        page.add_coord("observation", length=len(levels))
        checked, of_class = _what_is_known(design, data, shares, evidence)
        item, annotator = data.item_codes.astype(np.int64), data.annotator_codes.astype(np.int64)
        structure = getattr(model, "structure", Structure())
        model.page(Study(item, annotator, levels, layout, structure, terms, design, checked, of_class))
        _add_effects_side_by_side(page)

    replaced = {}
    if shares is not None:
        overall = shares.mean(axis=0) if shares.ndim == 2 else shares
        replaced[page["prevalence"]] = (overall if page["prevalence"].ndim else overall[1]).copy()
    target = pm.Model.get_context(error_if_none=False) or pm.Model()
    names, variables, free = _graft(page, target, replaced)
    used = tuple(name for name, value in {"prevalence": shares, "evidence": evidence}.items() if value is not None)
    target[names["rating"]].owner.op.origin = Origin(model, data, levels, used, names, variables, free)
    return target


def _what_is_known(design: Design, data: Ratings, shares: Array, evidence: Array) -> tuple[IntArray, Array]:
    """Return the items of whose class more is known than their ratings, and that as a log likelihood, or None."""
    gold = design.gold[:, None]
    by_gold = np.where((gold == np.arange(len(design.layout.classes))) | (gold == UNKNOWN), 0, IMPOSSIBLE)
    of_user = [] if evidence is None else [evidence]
    if shares is not None and shares.ndim == 2:
        of_user.append(pt.log((shares + TINY) / (shares.mean(axis=0) + TINY)))
    if of_user:
        weight = pm.Deterministic(
            ITEM_WEIGHT, sum(of_user[1:], of_user[0]), dims=(dimension("item", data.items.to_flat_index()), "truth")
        )
        return np.arange(len(gold)), weight + by_gold
    checked = np.flatnonzero(design.gold != UNKNOWN)
    return checked, by_gold[checked] if len(checked) else None


def _add_effects_side_by_side(page: pm.Model) -> None:
    """Add `effects`, `typical` and `spread`, which join those of each kind of pooled effect as a fit keeps them."""
    kinds = [rv for rv in page.free_RVs if isinstance(page.rvs_to_transforms[rv], PartlyCentred)]
    kinds = [rv for rv in kinds if f"typical_{rv.name}" in page.named_vars]
    labels = []
    for rv in kinds:
        terms = page.coords.get(f"{rv.name}_term", ()) if rv.ndim == 2 else ()
        labels += [f"{rv.name}_{term}" for term in terms] if len(terms) > 1 else [rv.name]
    effects = pt.concatenate([rv if rv.ndim == 2 else rv[:, None] for rv in kinds], axis=1)
    pm.Deterministic("effects", effects, dims=("annotator", dimension("effect", labels)))
    pm.Deterministic("typical", pt.concatenate([page[f"typical_{rv.name}"].ravel() for rv in kinds]), dims="effect")
    spread = pt.stack([page[f"spread_{rv.name}"] for rv in kinds])
    pm.Deterministic("spread", spread, dims=dimension("kind", [rv.name for rv in kinds]))


def _graft(
    page: pm.Model, target: pm.Model, replaced: dict[Array, Array]
) -> tuple[dict[str, str], tuple[str, ...], tuple[str, ...]]:
    """Register the page's variables in the target, with some of them replaced by tensors of the user's.

    It returns the names of the variables and dimensions there, our names for the variables, and those that are free.
    """
    names = {dim: _added_dimension(page, target, dim) for dim in page.coords}
    ours = list(page.named_vars.values())
    copies = graph_replace(ours, replaced, strict=False) if replaced else ours
    variables, free = [], []
    for variable, copy, name in zip(ours, copies, list(page.named_vars), strict=True):
        own = name
        while target.name_for(own) in target.named_vars or own in target.coords:
            own = PREFIX + own
        dims = tuple(names[dim] for dim in page.named_vars_to_dims.get(name, ())) or None
        if variable in page.basic_RVs and variable not in replaced:
            observed = page.rvs_to_values[variable].data if variable in page.observed_RVs else None
            transform = page.rvs_to_transforms[variable]
            target.register_rv(copy, own, observed=observed, dims=dims, default_transform=transform)
            free += [name] * (observed is None)
        else:
            copy.name = target.name_for(own)
            (target.potentials if variable in page.potentials else target.deterministics).append(copy)
            target.add_named_variable(copy, dims)
        names[name] = copy.name
        variables.append(name)
    return names, tuple(variables), tuple(free)


def _added_dimension(page: pm.Model, target: pm.Model, name: str) -> str:
    """Add one of the page's dimensions to the target. One of the user's that has the same labels is shared."""
    own, labels = name, page.coords[name]
    while own in target.named_vars or target.coords.get(own, labels or ()) != (labels or ()):
        own = PREFIX + own
    target.add_coord(own, labels, length=int(page.dim_lengths[name].get_value()) if labels is None else None)
    return own
