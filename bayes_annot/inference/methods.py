"""From a model, ratings and a method to the record of a fit."""

from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.inference.bootstrap import refits
from bayes_annot.inference.budget import Budget
from bayes_annot.inference.diagnostics import diagnose
from bayes_annot.inference.em.loop import InMemory, ItemSums, Optimum, optimise
from bayes_annot.inference.options import EMOptions, LaplaceOptions, NutsOptions
from bayes_annot.models.base import Draws, Model, one_draw
from bayes_annot.models.design import Design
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
    """All the items, if they are on a cluster. `data` and `design` then hold only the gold items and a few others."""

    @property
    def passes(self) -> ItemSums:
        return self.spread or InMemory(self.design)

    def affordable(self, n_draws: int, *, with_prior: bool) -> Budget:
        """Raises if the machine cannot hold the fit."""
        budget = Budget.of(self.model, self.data, self.design, with_prior=with_prior)
        budget.require(n_draws)
        return budget

    def point(self, *, with_prior: bool) -> Record:
        self.affordable(0, with_prior=with_prior)
        optimum = self._optimum(with_prior)
        link = self.model.link_draws(optimum.draws, self.design, np.random.default_rng(self.seed))
        return self._record("map" if with_prior else "ml", optimum.draws | link, optimum)

    def laplace(self, options: LaplaceOptions) -> Record:
        from bayes_annot.inference.laplace.draws import approximate

        self.affordable(options.draws or 200, with_prior=True).require_curvature()
        optimum = self._optimum(True)
        draws = approximate(self.model, self.passes, optimum, options, seed=self.seed, progress=self.progress)
        draws |= self.model.link_draws(draws, self.design, np.random.default_rng(self.seed))
        return self._record("laplace", draws, optimum, asdict(options))

    def nuts(self, options: NutsOptions, custom: Any = None) -> Record:
        self.affordable(options.chains * options.draws, with_prior=True).warn_if_slow(options, progress=self.progress)
        from bayes_annot.inference import nuts  # imports PyMC

        model, optimum = self.model, self._optimum(True)
        graph = model.graph().build(model, self.data, self.design, collapsed=True) if custom is None else custom
        start = one_draw(optimum.draws, 0)
        draws, stats = nuts.sample(graph, start, options, seed=self.seed, progress=self.progress)
        if custom is None:  # nothing is known of a changed model's symmetries
            draws = model.oriented(draws, self.design.layout)
            if self.design.layout.has_gold:  # adds what is learned after sampling, and keeps all that was sampled
                draws = model.link_draws(draws, self.design, np.random.default_rng(self.seed)) | draws
        named = {"chains": stats.sizes["chain"], "dims": graph.named_vars_to_dims, "coords": graph.coords}
        record = self._record("nuts", draws, optimum, vars(options), named)
        record.groups["sample_stats"] = stats
        found = diagnose(record.groups["posterior"], stats)
        return record.with_run(diagnostics=found, converged=chains_agree(found), custom_graph=custom is not None)

    def bootstrap(self, n: int, *, with_prior: bool) -> Record:
        self.affordable(n, with_prior=with_prior)
        optimum = self._optimum(with_prior)
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        draws, failed = refits(self.model, self.data, n, self.em, with_prior=with_prior, **settings)
        record = self._record("bootstrap", draws, optimum, {"n": n, "method": "map" if with_prior else "ml"})
        return record.with_run(converged=not failed, diagnostics={"unconverged": failed})

    def _optimum(self, with_prior: bool) -> Optimum:
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        return optimise(self.model, self.passes, self.em, with_prior=with_prior, **settings)

    def _record(
        self,
        method: str,
        draws: Draws,
        optimum: Optimum,
        options: dict[str, Any] | None = None,
        named: dict[str, Any] | None = None,
    ) -> Record:
        model, data, design = self.model, self.data, self.design
        log_likelihood = optimum.point.expected.log_likelihood
        if method in ("laplace", "nuts"):
            mean = {name: value.mean(axis=0) for name, value in draws.items()}
            log_likelihood = self.passes.total(partial(model.expect, mean)).log_likelihood
        run = Run(
            method,
            self.seed,
            log_likelihood,
            optimum.converged,
            optimum.n_iter,
            asdict(self.em) | (options or {}),
            versions=versions(method),
            size={"items": len(data.items), "gold": int(design.weight[design.gold != UNKNOWN].sum())},
            read_options=dict(data.options),
        )
        groups = as_groups(model, with_derived(model, draws, design), design.layout, data.annotators, **(named or {}))
        return Record(model, data, design.layout, data.annotators, groups, run).with_design(design)
