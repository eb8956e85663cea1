"""From a model, ratings and a method to the record of a fit."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np
import xarray as xr

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.inference.bootstrap import refits
from bayes_annot.inference.budget import Budget
from bayes_annot.inference.diagnostics import diagnose
from bayes_annot.inference.em.loop import InMemory, ItemSums, Optimum, optimise
from bayes_annot.inference.options import EMOptions, LaplaceOptions, NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws, one_draw
from bayes_annot.models.generative import Generative
from bayes_annot.models.mixture import Mixture
from bayes_annot.results.posterior import as_groups, with_derived
from bayes_annot.results.record import Record
from bayes_annot.results.run import Run, chains_agree, versions


@dataclass(frozen=True, eq=False)
class Job:
    """One model on one data set, with what every method needs."""

    model: Model
    data: Ratings
    design: Design
    seed: int
    progress: bool = False
    em: EMOptions = field(default_factory=EMOptions)
    executor: Executor | None = None
    spread: ItemSums | None = None
    """All the items, if a cluster makes the passes. `data` and `design` may then hold only the gold and a sample."""
    typical: Design | None = None
    """In that case the sample alone, as gold items are seldom typical."""

    @property
    def passes(self) -> ItemSums:
        return self.spread or InMemory(self.design)

    def affordable(self, n_draws: int, *, with_prior: bool) -> Budget:
        """Raises if the machine cannot hold the fit."""
        budget = Budget.of(self.model, self.data, self.design, with_prior=with_prior)
        budget.require(n_draws)
        return budget

    def point(self, *, with_prior: bool) -> Record:
        budget = self.affordable(0, with_prior=with_prior)
        budget.warn_if_slow("EM", budget.em_seconds(self.em), progress=self.progress)
        optimum = self._optimum(with_prior)
        link = self.model.link_draws(optimum.draws, self.design, np.random.default_rng(self.seed))
        return self._record("map" if with_prior else "ml", optimum.draws | link, optimum)

    def laplace(self, options: LaplaceOptions) -> Record:
        from bayes_annot.inference.laplace.draws import approximate

        budget = self.affordable(n := options.draws or 200, with_prior=True)
        budget.require_curvature()
        budget.warn_if_slow("Laplace's method", budget.laplace_seconds(self.em, n), progress=self.progress)
        optimum = self._optimum(True)
        draws = approximate(self.model, self.passes, optimum, options, seed=self.seed, progress=self.progress)
        draws |= self.model.link_draws(draws, self.design, np.random.default_rng(self.seed))
        return self._record("laplace", draws, optimum, asdict(options))

    def nuts(self, options: NutsOptions) -> Record:
        optimum, model = self.start_of_chains(options), cast(Generative, self.model)
        from bayes_annot.inference.nuts import graphs, sample  # imports PyMC

        graph = graphs.Graph.stock(model, self.data, self.design)
        start = graph.start(one_draw(optimum.draws, 0))
        draws, stats, doubts = sample(
            graph.pymc, start, graph.parameters, options, seed=self.seed, progress=self.progress
        )
        draws = model.oriented(draws, self.design.layout)
        return self.sampled(draws, stats, vars(options)).with_run(n_iter=optimum.n_iter, doubts=doubts)

    def start_of_chains(self, options: NutsOptions) -> Optimum:
        budget = self.affordable(options.chains * options.draws, with_prior=True)
        budget.warn_if_slow("NUTS", budget.nuts_seconds(options), progress=self.progress)
        return self._optimum(True)

    def sampled(
        self, draws: Draws, stats: xr.Dataset, options: dict[str, Any], watched: Sequence[FloatArray] = ()
    ) -> Record:
        """The record of chains. Those of the reported quantities are diagnosed, and those in `watched`."""
        record = self._record("nuts", draws, None, options, stats.sizes["chain"])
        record.groups["sample_stats"] = stats
        found = diagnose([record.values[record.score], record.values["prevalence"], *watched], stats)
        return record.with_run(diagnostics=found, converged=chains_agree(found))

    def bootstrap(self, n: int, *, with_prior: bool) -> Record:
        budget = self.affordable(n, with_prior=with_prior)
        budget.warn_if_slow("The bootstrap", budget.em_seconds(self.em, n), progress=self.progress)
        optimum = self._optimum(with_prior)
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        draws, failed = refits(self.model, self.data, n, self.em, with_prior=with_prior, **settings)
        record = self._record("bootstrap", draws, optimum, {"n": n, "method": "map" if with_prior else "ml"})
        return record.with_run(converged=not failed, diagnostics={"unconverged": failed})

    def _optimum(self, with_prior: bool) -> Optimum:
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        return optimise(self.model, self.passes, self.em, with_prior=with_prior, **settings)

    def _record(
        self, method: str, draws: Draws, optimum: Optimum | None, options: dict[str, Any] | None = None, chains: int = 1
    ) -> Record:
        model = self.model if method in ("ml", "map") else self.model.for_posterior(n_draws(draws))
        data, design = self.data, self.design
        if optimum and method != "laplace":
            log_likelihood = optimum.point.expected.log_likelihood
        else:
            mean = {name: value.mean(axis=0) for name, value in draws.items()}
            log_likelihood = self.passes.total(partial(model.expect, mean)).log_likelihood
        run = Run(
            method,
            self.seed,
            log_likelihood,
            bool(optimum and optimum.converged),
            optimum.n_iter if optimum else 0,
            asdict(self.em) | (options or {}),
            versions=versions(method),
            size={"items": len(data.items), "gold": int(design.weight[design.gold != UNKNOWN].sum())},
            read_options=dict(data.options),
        )
        groups = partial(_groups, model, draws, self.typical or design, data, chains)
        if (
            isinstance(model, Mixture) and method != "nuts" and not design.layout.has_gold
        ):  # gold derives parameters too
            return Record.of(model, data, design, groups, run, draws=draws)
        return Record.of(model, data, design, groups(), run)


def _groups(model: Model, draws: Draws, design: Design, data: Ratings, chains: int) -> dict[str, xr.Dataset]:
    return as_groups(model, with_derived(model, draws, design), design.layout, data, chains)
