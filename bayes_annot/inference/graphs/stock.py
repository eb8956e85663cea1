"""One of our models inside a PyMC model: where its variables are, and whether the tables can follow it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.traversal import ancestors

from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.ratings import UNCOMPILED
from bayes_annot.errors import DataError
from bayes_annot.inference.graphs.evaluation import Tensor, for_all_draws
from bayes_annot.models.design import ITEM_WEIGHT, Design
from bayes_annot.models.draws import Draws, Parameters, as_draws, one_draw
from bayes_annot.models.generative import Generative
from bayes_annot.models.graphs.embedding import Origin, embedded
from bayes_annot.models.parts.hierarchy import HIERARCHY_DIMS


@dataclass(frozen=True, eq=False)
class Graph:
    """This is a PyMC model, with the ratings in it that a fit is to be about."""

    pymc: pm.Model
    origin: Origin
    design: Design
    rating: Tensor

    @classmethod
    def stock(cls, model: Generative, data: Ratings, design: Design) -> Self:
        """Return a model's page without the anchor. Relabelling the draws does the same, and chains meet no wall."""
        with pm.Model(model=None) as graph:
            embedded(model, data)
        if "anchor" in graph.named_vars:
            graph.potentials.remove(graph["anchor"])
        return cls(graph, graph["rating"].owner.op.origin, design, graph["rating"])

    @classmethod
    def of(cls, graph: pm.Model, rating: Tensor) -> Self:
        """Find what `to_pymc` added for this variable. Items that differ by more than their ratings each get a row."""
        origin = rating.owner.op.origin
        data = origin.data.positioned() if ITEM_WEIGHT in origin.names else origin.data
        return cls(graph, origin, origin.model.design(data), rating)

    @cached_property
    def names(self) -> dict[str, str]:
        """These are the graph's names for ours. `pm.do` renames a variable that is set to a function of itself."""
        names = dict(self.origin.names)
        for ours in names:
            while f"do_{names[ours]}" in self.pymc.named_vars:
                names[ours] = f"do_{names[ours]}"
        return names

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        """These are the variables that the tables are worked out from."""
        wanted = list(self.origin.model.prior_draw(self.design.layout, np.random.default_rng(0)))
        names = {name: self.names.get(name, name) for name in wanted + [ITEM_WEIGHT] * (ITEM_WEIGHT in self.names)}
        if missing := [name for name in names.values() if name not in self.pymc.named_vars]:
            raise DataError(f"The PyMC model has no variable {', '.join(missing)}. Start from model.to_pymc(data).")
        return {ours: self.pymc[name] for ours, name in names.items()}

    def start(self, estimate: Parameters) -> dict[Tensor, Any]:
        """Return the value of each free variable that an estimate by EM has."""
        values = estimate | one_draw(self.origin.model.hierarchy(self.design.layout).by_kind(as_draws(estimate)), 0)
        named = {self.origin.names.get(name, name): value for name, value in values.items()}
        return {rv: named[rv.name] for rv in self.pymc.free_RVs if rv.name in named}

    def first_draw(self, start: dict[Tensor, Any]) -> Draws:
        """Return the free variables at the start, as one draw."""
        return as_draws(make_initial_point_fn(model=self.pymc, overrides=start, return_transformed=False)(0))

    def at(self, free: Draws, variables: dict[str, Tensor]) -> Draws:
        """Return the variables, from the draws of the free ones."""
        return for_all_draws({rv: free[rv.name].astype(rv.dtype) for rv in self.pymc.free_RVs}, variables)

    def others(self) -> dict[str, Tensor]:
        """Return the variables that a posterior holds and that are neither our parameters nor derived from them."""
        ours = {*self.parameters.values(), *(self.pymc.named_vars.get(self.names.get(n)) for n in self._reported)}
        return {var.name: var for var in self.pymc.free_RVs + self.pymc.deterministics if var not in ours}

    def verify(self, free: Draws) -> None:
        """Refuse a graph whose own likelihood is not, item by item, the one that the tables use."""
        variables = self.parameters
        if not np.array_equal(self.pymc.rvs_to_values[self.rating].eval(mode=UNCOMPILED), self.origin.levels):
            raise DataError("The PyMC model observes other ratings than it was built for. Call to_pymc on those.")
        for name in (*self._reported, *(HIERARCHY_DIMS.keys() & self.names.keys())):
            if self._is_set(name) and self.pymc.named_vars.get(self.names[name]) not in ancestors([self.rating]):
                raise DataError(f'"{name}" only reports on other variables, so setting it does nothing. Set those.')
        free_rvs, model = self.pymc.free_RVs, self.origin.model
        by_item = self.rating.owner.op.structure.log_likelihood(
            pt.as_tensor(self.origin.levels), *self.rating.owner.inputs[2:]
        )
        function = pytensor.function(free_rvs, by_item, mode=UNCOMPILED, on_unused_input="ignore")
        draws = self.at(free, variables)
        with np.errstate(all="ignore"):
            ours = model.item_log_likelihood(draws, self._observed)[:, self.design.row]
            theirs = [function(*(np.asarray(free[rv.name][k], rv.dtype) for rv in free_rvs)) for k in range(len(ours))]
        if not (agree := np.isclose(ours, theirs, rtol=1e-6, atol=1e-5).all(axis=0)).all():
            raise DataError(
                f"The PyMC model's likelihood is not finite, or is not that of {model.name} at the same parameters, "
                f"for the items {listed(self.origin.data.items[~agree], 3)}. The tables would be wrong. Check that "
                "probabilities lie from 0 to 1 and thresholds rise. For another likelihood, use MarginalRatings."
            )

    def changes(self) -> tuple[dict[str, str], tuple[str, ...]]:
        """Return what the user added, each in words, and which of our variables they replaced."""
        named, ours = set(self.pymc.named_vars.values()), {*self.origin.names.values(), *self.names.values()}
        added = {rv.name: pm.printing.str_for_dist(rv, named_vars=named) for rv in self.pymc.basic_RVs}
        added |= {var.name: f"the potential {var.name}" for var in self.pymc.potentials}
        added |= {var.name: var.name for var in self.pymc.deterministics}
        replaced = [name for name in self.origin.variables if self._is_set(name)]
        added = {name: text for name, text in added.items() if name not in ours and name not in self.parameters}
        return added, tuple(replaced)

    def log_prior(self, free: Draws) -> Draws:
        """Return the log density of each prior that depends on no other variable."""
        top = {rv: rv.type() for rv in self.pymc.free_RVs if not rvs_in_graph(rv.owner.inputs)}
        densities = {rv.name: pm.logp(rv, value).sum() for rv, value in top.items()}
        found = for_all_draws({value: free[rv.name].astype(rv.dtype) for rv, value in top.items()}, densities)
        return found | self.at(free, {name: self.pymc[self.names[name]] for name in {"known"} & self.names.keys()})

    def prior(self, n: int, seed: int) -> Draws | None:
        """Return at most `n` draws of the free variables that lie inside the anchor. An improper prior has none."""
        with suppress(NotImplementedError):
            values = pm.draw(self.pymc.free_RVs, 2 * n, random_seed=seed, mode=UNCOMPILED)
            free = {rv.name: value for rv, value in zip(self.pymc.free_RVs, values, strict=True)}
            walls = self.at(free, {name: self.pymc[self.names[name]] for name in {"anchor"} & self.names.keys()})
            kept = np.flatnonzero(walls.get("anchor", np.zeros(n)) == 0)[:n]
            return {name: value[kept] for name, value in free.items()} if len(kept) else None
        return None

    @property
    def _observed(self) -> Design:
        """This is what the variable `rating` itself observes."""
        return self.design

    @property
    def _reported(self) -> tuple[str, ...]:
        return self.design.layout.truth.score, "prevalence"

    def _is_set(self, name: str) -> bool:
        """Say whether `pm.do` plainly replaced it."""
        variable = self.pymc.named_vars.get(self.names[name])
        was_free = name in self.origin.free and variable not in self.pymc.free_RVs
        return variable is None or was_free or variable.owner is None or variable.name != self.origin.names[name]
