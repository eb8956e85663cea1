"""One of our models inside a PyMC model: where its variables are, and whether the tables can follow it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.traversal import ancestors

from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.backend import UNCOMPILED
from bayes_annot.distributions.builder import Origin
from bayes_annot.distributions.ratings import MarginalRatingsRV, constant
from bayes_annot.errors import DataError
from bayes_annot.inference.nuts.evaluation import Tensor, for_all_draws
from bayes_annot.models.design import ITEM_WEIGHT, Design
from bayes_annot.models.draws import Draws, Parameters, as_draws, one_draw
from bayes_annot.models.generative import Generative


@dataclass(frozen=True, eq=False)
class Graph:
    pymc: pm.Model
    origin: Origin
    design: Design
    rating: Tensor = None
    """The observed variable, unless the PyMC model was written without `to_pymc`."""

    @classmethod
    def stock(cls, model: Generative, data: Ratings, design: Design) -> Self:
        """Without the anchor. Relabelling the draws gives the same posterior, and sampling meets no wall."""
        with pm.Model(model=None) as graph:
            model.add_to_graph(data, design)
        if "anchor" in graph.named_vars:
            graph.potentials.remove(graph["anchor"])
        return cls(graph, graph["rating"].owner.op.origin, design, graph["rating"])

    @classmethod
    def each_in(cls, graph: Any) -> list[Self]:
        if not isinstance(graph, pm.Model):
            raise DataError(f"The graph must be a pm.Model, as to_pymc gives. It is a {type(graph).__name__}.")
        ratings = [rv for rv in graph.observed_RVs if isinstance(rv.owner.op, MarginalRatingsRV) and rv.owner.op.origin]
        return [cls(graph, own := rv.owner.op.origin, own.model.design(own.data), rv) for rv in ratings]

    @cached_property
    def names(self) -> dict[str, str]:
        """By our name for a variable or dimension, the graph's. `pm.do` renames one that is set to its own function."""
        names = dict(self.origin.names)
        for ours in names:
            while f"do_{names[ours]}" in self.pymc.named_vars:
                names[ours] = f"do_{names[ours]}"
        return names

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        """The variables that the tables are worked out from."""
        wanted = list(self.origin.model.prior_draw(self.design.layout, np.random.default_rng(0)))
        names = {name: self.names.get(name, name) for name in wanted + [ITEM_WEIGHT] * (ITEM_WEIGHT in self.names)}
        if missing := [name for name in names.values() if name not in self.pymc.named_vars]:
            raise DataError(f"The PyMC model has no variable {', '.join(missing)}. Start from model.to_pymc(data).")
        return {ours: self.pymc[name] for ours, name in names.items()}

    def start(self, estimate: Parameters) -> dict[Tensor, Any]:
        """By free variable, where its chains begin."""
        values = estimate | one_draw(self.origin.model.hierarchy(self.design.layout).by_kind(as_draws(estimate)), 0)
        named = {self.origin.names.get(name, name): value for name, value in values.items()}
        return {rv: named[rv.name] for rv in self.pymc.free_RVs if rv.name in named}

    def first_draw(self, start: dict[Tensor, Any]) -> Draws:
        return as_draws(make_initial_point_fn(model=self.pymc, overrides=start, return_transformed=False)(0))

    def at(self, free: Draws, variables: dict[str, Tensor]) -> Draws:
        """The variables, from the draws of the free ones."""
        return for_all_draws({rv: free[rv.name].astype(rv.dtype) for rv in self.pymc.free_RVs}, variables)

    def others(self) -> dict[str, Tensor]:
        """The variables that a posterior holds and that are neither our parameters nor derived from them."""
        ours = {*self.parameters.values(), *(self.pymc.named_vars.get(self.names.get(n)) for n in self._reported)}
        return {var.name: var for var in self.pymc.free_RVs + self.pymc.deterministics if var not in ours}

    def verify(self, free: Draws) -> None:
        """Refuses a graph whose own likelihood is not, item by item, the one that the tables use."""
        variables = self.parameters
        if self.rating is None:
            return
        if not np.array_equal(self.pymc.rvs_to_values[self.rating].eval(mode=UNCOMPILED), self.origin.levels):
            raise DataError("The PyMC model observes other ratings than it was built for. Call to_pymc on those.")
        for name in self._reported:
            if self._is_set(name) and self.pymc.named_vars.get(self.names[name]) not in ancestors([self.rating]):
                raise DataError(f'"{name}" only reports on other variables, so setting it does nothing. Set those.')
        free_rvs, model = self.pymc.free_RVs, self.origin.model
        by_item = self.rating.owner.op.structure.log_likelihood(
            constant(self.origin.levels), *self.rating.owner.inputs[2:]
        )
        function = pytensor.function(free_rvs, by_item, mode=UNCOMPILED, on_unused_input="ignore")
        draws = self.at(free, variables)
        with np.errstate(all="ignore"):
            ours = model.item_log_likelihood(draws, self.design)[:, self.design.row]
            theirs = [function(*(np.asarray(free[rv.name][k], rv.dtype) for rv in free_rvs)) for k in range(len(ours))]
        if not (agree := np.isclose(ours, theirs, rtol=1e-6, atol=1e-5).all(axis=0)).all():
            raise DataError(
                f"The PyMC model's likelihood is not finite, or is not that of {model.name} at the same parameters, "
                f"for the items {listed(self.origin.data.items[~agree], 3)}. The tables would be wrong. Check that "
                "probabilities lie from 0 to 1 and thresholds rise. For another likelihood, use ba.parts."
            )

    def changes(self, draws: Draws) -> tuple[dict[str, str], tuple[str, ...]]:
        """What the user added, each in words, and which of our variables they replaced."""
        named, ours = set(self.pymc.named_vars.values()), {*self.origin.names.values(), *self.names.values()}
        added = {rv.name: pm.printing.str_for_dist(rv, named_vars=named) for rv in self.pymc.basic_RVs}
        added |= {var.name: f"the potential {var.name}" for var in self.pymc.potentials}
        added |= {var.name: var.name for var in self.pymc.deterministics}
        implied = self.origin.model.implied(draws, self.design.layout)
        differ = [name for name, value in implied.items() if name in draws and not np.allclose(value, draws[name])]
        replaced = [name for name in self.origin.variables if name in differ or self._is_set(name)]
        added = {name: text for name, text in added.items() if name not in ours and name not in self.parameters}
        return added, tuple(replaced)

    def log_prior(self, free: Draws) -> Draws:
        """Of each prior that depends on no other variable."""
        top = {rv: rv.type() for rv in self.pymc.free_RVs if not rvs_in_graph(rv.owner.inputs)}
        densities = {rv.name: pm.logp(rv, value).sum() for rv, value in top.items()}
        found = for_all_draws({value: free[rv.name].astype(rv.dtype) for rv, value in top.items()}, densities)
        return found | self.at(free, {name: self.pymc[self.names[name]] for name in {"known"} & self.names.keys()})

    def prior(self, n: int, seed: int) -> Draws | None:
        """At most `n` draws of the free variables that lie inside the anchor. An improper prior has none."""
        with suppress(NotImplementedError):
            values = pm.draw(self.pymc.free_RVs, 2 * n, random_seed=seed, mode=UNCOMPILED)
            free = {rv.name: value for rv, value in zip(self.pymc.free_RVs, values, strict=True)}
            walls = self.at(free, {name: self.pymc[self.names[name]] for name in {"anchor"} & self.names.keys()})
            kept = np.flatnonzero(walls.get("anchor", np.zeros(n)) == 0)[:n]
            return {name: value[kept] for name, value in free.items()} if len(kept) else None
        return None

    @property
    def _reported(self) -> tuple[str, str]:
        return self.design.layout.truth.score, "prevalence"

    def _is_set(self, name: str) -> bool:
        """Whether `pm.do` plainly replaced it."""
        variable = self.pymc.named_vars.get(self.names[name])
        was_free = name in self.origin.free and variable not in self.pymc.free_RVs
        return variable is None or was_free or variable.owner is None or variable.name != self.origin.names[name]
