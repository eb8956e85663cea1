"""A PyMC model that the user wrote around a `MarginalRatings`: its three tables, and the study's gold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.fgraph import clone_model

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.distributions.ratings import UNCOMPILED, Independent, log_sum_exp, shape_of
from bayes_annot.errors import DataError
from bayes_annot.inference.graphs.evaluation import Tensor
from bayes_annot.inference.graphs.stock import Graph
from bayes_annot.models.design import ITEM_WEIGHT, Design
from bayes_annot.models.from_graph import BY_ITEM, LINK, TABLE, WEIGHTS, FromGraph
from bayes_annot.models.graphs.embedding import Origin
from bayes_annot.numerics.mixture import TINY

GOLD = "gold_of_the_ratings"
"""This names the potential by which the study's gold enters a copy of the user's model."""


@dataclass(frozen=True, eq=False)
class Handwritten(Graph):
    """The parameters are the inputs of the variable `rating`, whatever the user made them from."""

    @classmethod
    def around(cls, graph: pm.Model, rating: Tensor, data: Ratings) -> "Handwritten":
        """Check the variable against the ratings, and work out what its states and classes are."""
        structure, (_, link, _, *tables) = rating.owner.op.structure, rating.owner.inputs[2:]
        if type(structure) is not Independent or link.ndim > 2:
            raise DataError(
                f'A fit needs one table for each annotator and one link for all items, and "{rating.name}" has more. '
                "Use MarginalRatings with no group= and a link (state, class), or start from model.to_pymc(data)."
            )
        levels = graph.rvs_to_values[rating].eval(mode=UNCOMPILED).astype(np.int64)
        data = _as_observed(data, structure, levels, shape_of(tables[0]))
        rated, (n_states, n_classes) = structure.rated, shape_of(link)
        model = FromGraph(_truth(data, n_classes, rated.has_link), n_states, rated.has_link, rated.repeat_correlation)
        is_by_item = rated.has_item_priors or len(rated.checked)
        design = model.design(data.positioned() if is_by_item else data)
        return cls(graph, Origin(model, data, levels), design, rating)

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        p, link, _, table = self.rating.owner.inputs[2:]
        rated = self.rating.owner.op.structure.rated
        found = {WEIGHTS: p.mean(axis=0) if rated.has_item_priors else p.copy(), TABLE: table.copy()}
        if rated.has_link:
            found[LINK] = link.copy()
        if rated.has_item_priors:
            found[BY_ITEM] = pt.log((p + TINY) / (found[WEIGHTS] + TINY))
        if len(rated.checked):
            found[ITEM_WEIGHT] = self._evidence
        return found

    def with_gold(self) -> "Handwritten":
        """Return a copy in which the study's gold is observed. Gold that is in the evidence already counts once."""
        gold = self.design.item_gold
        items = np.flatnonzero(gold != UNKNOWN)
        return self.told(items, np.eye(len(self.design.layout.classes))[gold[items]]) if len(items) else self

    def told(self, items: IntArray, by_class: FloatArray) -> "Handwritten":
        """Return a copy that also observes this likelihood (item, class) of some items' classes."""
        graph = clone_model(self.pymc)
        copy = replace(self, pymc=graph, rating=graph[self.rating.name])
        with graph:
            chances = (copy._class_probabilities(items) * by_class).sum(axis=1)
            pm.Potential(GOLD + "_" * (graph.name_for(GOLD) in graph.named_vars), pt.log(chances + TINY).sum())
        return copy

    def changes(self) -> tuple[dict[str, str], tuple[str, ...]]:
        ours = self.rating.name, self.pymc.name_for(GOLD)
        return {name: text for name, text in super().changes()[0].items() if name not in ours}, ()

    @property
    def _evidence(self) -> Tensor:
        """This is the user's evidence (item, class), with zeros for the items that have none."""
        rated, evidence = self.rating.owner.op.structure.rated, self.rating.owner.inputs[4]
        return pt.zeros((rated.n_items, len(self.design.layout.classes)))[rated.checked].set(evidence)

    def _class_probabilities(self, items: IntArray) -> Tensor:
        """Return P(class | ratings, evidence) of these items, which must be in order."""
        (p, link, _, table), rated = self.rating.owner.inputs[2:], self.rating.owner.op.structure.rated
        kept = np.isin(rated.item, items)
        place = np.searchsorted(items, rated.item[kept])
        few = replace(rated, item=place, annotator=rated.annotator[kept], weight=rated.weight[kept], n_items=len(items))
        scores = Independent(few).scores(pt.as_tensor(self.origin.levels[kept]), table)
        scores += pt.log((p[items] if rated.has_item_priors else p) + TINY)
        states = pt.exp(scores - log_sum_exp(scores)[:, None])
        return pt.special.softmax(pt.log(states @ link + TINY) + self._evidence[items], axis=-1)

    @property
    def _observed(self) -> Design:
        return self.design.without_gold()

    @property
    def _reported(self) -> tuple[()]:
        return ()


def _as_observed(data: Ratings, structure: Independent, levels: IntArray, sizes: tuple[int, ...]) -> Ratings:
    """Return the ratings on the scale that the graph observes them on, which is with or without any bins."""

    def in_order(*columns: Any) -> np.ndarray:
        return np.stack(columns)[:, np.lexsort(columns)]

    rated = structure.rated
    theirs = in_order(rated.item, rated.annotator, levels)
    for scale in (data.scale, data.scale.unbinned()):
        ours = in_order(data.item_codes, data.annotator_codes, scale.responses(data))
        if not np.array_equal(ours, theirs):
            continue
        if (rated.n_items, sizes[0], sizes[2]) == (len(data.items), len(data.annotators), scale.n_bins):
            return replace(data, scale=scale)
        raise DataError(
            f"{data.source}: the PyMC model has {rated.n_items:,} items, {sizes[0]:,} annotators and {sizes[2]:,} "
            f"levels, and the ratings have {len(data.items):,}, {len(data.annotators):,} and {scale.n_bins:,}. Give "
            "the table a row for each annotator and a column for each level, and give n_items=len(data.items)."
        )
    raise DataError(
        f"{data.source}: the PyMC model observes other ratings than these. Give MarginalRatings the item_codes, "
        "annotator_codes and level_codes of the same Ratings that you give to fit."
    )


def _truth(data: Ratings, n_classes: int, has_link: bool) -> Literal["binary", "grade", "class"]:
    """Return what the graph's classes are: negative and positive, or the levels as grades or as labels."""
    asked = data.options.get("truth")
    if n_classes == 2 and data.scale.ordered and (asked in (None, "binary") or data.scale.is_binary):
        return "binary"
    if n_classes == data.scale.n_bins and data.scale.ordered and asked in (None, "grade"):
        return "grade"
    if n_classes == len(data.levels) == data.scale.n_bins and asked in (None, "class"):
        return "class"
    remedy = "Change the link's classes" if has_link else "To lead from other states to those, give it link="
    raise DataError(
        f"{data.source}: the PyMC model's MarginalRatings has {n_classes} classes, which does not suit "
        f"{f'truth={asked!r}' if asked else 'these ratings'}. A truth is negative or positive on an ordered scale, or "
        f"is one of the {data.scale.n_bins} levels. {remedy}."
    )
