"""A model with a prior: it can make up a study, and has a page of PyMC."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import Layout, item_log_weight
from bayes_annot.models.draws import Draws, Parameters, as_draws, one_draw
from bayes_annot.models.parts.hierarchy import HIERARCHY_DIMS, Hierarchy
from bayes_annot.models.simulation import Simulation, blank_study, given_parameter
from bayes_annot.models.study import Study
from bayes_annot.numerics.mixture import draw_categories
from bayes_annot.signatures import checked


@dataclass(frozen=True)
class Generative(Model):
    """This is a distribution over whole studies."""

    has_prior: ClassVar[bool] = True
    """This is false for a model that is only kept to answer for its draws."""

    @abstractmethod
    def page(self, study: Study) -> None:
        """Add the model's variables to the PyMC model in context, by the function in its `graph.py`."""

    @abstractmethod
    def hierarchy(self, layout: Layout) -> Hierarchy:
        """Return the prior of annotators' effects."""

    @abstractmethod
    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        """Draw every parameter from the prior."""

    @abstractmethod
    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        """Draw new truths for the items of `data`, gold apart, and a new level in place of each of its ratings."""

    def log_prior(self, draws: Draws, layout: Layout) -> Draws:
        """Return the log density of each prior that depends on no other variable, for tests of sensitivity."""
        return self.hierarchy(layout).log_prior(draws)

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return super().coords(layout) | self.hierarchy(layout).coords

    def to_pymc(self, data: Ratings, prevalence: Any = None, evidence: Any = None) -> Any:
        """The PyMC model of these ratings. Inside a `with pm.Model()` block, it adds to that model and returns it.

        `prevalence` takes the place of that variable's prior: one share of positives, or one for each item. With
        several classes it has a last axis for them. `evidence` (item, class) is the log likelihood of whatever else
        was observed of each item, if it were of each class. Items are in the order of `data.items`.
        """
        if not isinstance(data, Ratings):
            raise DataError(
                f"to_pymc takes Ratings as its data, not a {type(data).__name__}. Pass it ba.read(...) of that."
            )
        from bayes_annot.models.graphs.embedding import embedded  # imports PyMC

        data, model = self.for_study(data)
        return embedded(model if prevalence is None else model.with_free_prevalence(), data, prevalence, evidence)

    def with_free_prevalence(self) -> "Generative":
        """Return the model whose page has a variable `prevalence` that a user's own can replace."""
        return self

    @checked
    def simulate(
        self,
        n_items: int = 200,
        n_annotators: int = 5,
        n_levels: int = 5,
        *,
        ratings_per_item: int | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        seed: int | None = None,
    ) -> Simulation[Ratings]:
        """Draw a study. Levels run from 1, or are 0 and 1 if there are two.

        Each item is rated by everyone, or by `ratings_per_item` annotators picked at random. Parameters come from the
        prior, apart from those in `parameters`, which go by their names in a fit's posterior.
        """
        rng = np.random.default_rng(seed)
        blank = blank_study(n_items, n_annotators, n_levels, ratings_per_item, rng)
        return self.for_study(blank)[1].fill(blank, parameters or {}, rng)

    def fill(self, blank: Ratings, given: Mapping[str, ArrayLike], rng: np.random.Generator) -> Simulation[Ratings]:
        """Draw the truth and the ratings of a study whose items and annotators are those of `blank`."""
        layout = self.design(blank).layout
        drawn = one_draw(self.oriented(as_draws(self.prior_draw(layout, rng)), layout), 0)
        if given:
            drawn = {name: value for name, value in drawn.items() if name not in HIERARCHY_DIMS}
            drawn |= {name: given_parameter(name, value, drawn) for name, value in given.items()}
        truth, levels = self.replicate(drawn, blank, layout, rng)
        labels = pd.Series(pd.Index(layout.classes).take(truth), index=blank.items, name="truth")
        return Simulation(replace(blank, level_codes=levels.astype(np.int32)), labels, drawn)


def drawn_truth(
    log_shares: FloatArray, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
) -> IntArray:
    """Draw a class for each item, from shares (class,) or (item, class) and all else that is known of it."""
    scores = np.broadcast_to(log_shares, (len(data.items), log_shares.shape[-1]))
    if (weight := item_log_weight(parameters, data.positions)) is not None:
        scores = scores + weight - weight.max(axis=1, keepdims=True)
    truth, gold = draw_categories(np.exp(scores), rng), layout.truth.coded(data.gold) if data.gold else None
    return truth if gold is None else np.where(gold == UNKNOWN, truth, gold)


def refuse_a_prevalence(model: Model) -> DataError:
    """Return the error of a model whose classes' shares are no variable of their own."""
    return DataError(
        f"The prevalence of {model.name} follows from its other variables. Give what you know of each item as "
        "evidence=, or use the prevalence= of ba.DawidSkene()."
    )
