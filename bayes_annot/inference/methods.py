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
from bayes_annot.inference.automatic import Choice, Costs, choose_method
from bayes_annot.inference.bootstrap import refits
from bayes_annot.inference.budget import Budget
from bayes_annot.inference.diagnostics import diagnose
from bayes_annot.inference.em.loop import InMemory, ItemSums, Optimum, optimise
from bayes_annot.inference.laplace.normal import FEWER_DRAWS
from bayes_annot.inference.link import link_draws
from bayes_annot.inference.options import AutoOptions, EMOptions, LaplaceOptions, MethodOptions, NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, mean_draw, one_draw
from bayes_annot.models.generative import Generative
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.protocols import Expectations
from bayes_annot.results.posterior import as_groups, with_derived
from bayes_annot.results.record import Record
from bayes_annot.results.run import Run, chains_agree, versions


@dataclass(frozen=True, eq=False)
class Job:
    """This is one model on one data set, with what every method needs."""

    model: Model
    data: Ratings
    design: Design
    seed: int
    progress: bool = False
    em: EMOptions = field(default_factory=EMOptions)
    executor: Executor | None = None
    spread: ItemSums | None = None
    """These are all the items, if a cluster makes the passes. `data` and `design` may hold the gold and a sample."""
    typical: Design | None = None
    """In that case this is the sample alone, as gold items are seldom typical."""
    peak: Optimum | None = None
    """This is the posterior's peak, if EM has found it already."""

    @property
    def passes(self) -> ItemSums:
        """These are the items, wherever they are held."""
        return self.spread or InMemory(self.design)

    def budget(self, *, with_prior: bool) -> Budget:
        """Return what the fit will cost."""
        is_a_sample = self.passes.whole is None
        return Budget.of(self.model, self.data, self.design, with_prior=with_prior, is_a_sample=is_a_sample)

    def affordable(self, n_draws: int, *, with_prior: bool) -> Budget:
        """Return what the fit will cost, or refuse it if the machine cannot hold it."""
        budget = self.budget(with_prior=with_prior)
        budget.require(n_draws)
        return budget

    def by(self, method: str, options: MethodOptions) -> Record:
        """Fit by this method, with its options. A baseline has only a point to give."""
        if options is None or not isinstance(self.model, Generative):
            return self.point(with_prior=method != "ml")
        if isinstance(options, AutoOptions):
            choice = self.choice(options)
            return self.by(choice.method, options.of(choice.method)).with_run(method_reason=choice.reason)
        return self.nuts(options) if isinstance(options, NutsOptions) else self.laplace(options)

    def choice(self, options: AutoOptions) -> Choice:
        """Return the method that "auto" picks. A tight `known` bends the posterior, which a normal does not follow."""
        budget, n = self.budget(with_prior=True), FEWER_DRAWS
        costs = Costs(
            nuts_seconds=None if self.spread else budget.nuts_seconds(NutsOptions()),
            laplace_seconds=budget.laplace_seconds(EMOptions(), n),
            laplace_bytes=budget.draw_bytes(n) + budget.curvature_bytes(),
        )
        has_known = bool(getattr(self.model, "known", ()))
        return choose_method(costs, wants_draws=options.draws is not None, is_far_from_normal=has_known)

    def point(self, *, with_prior: bool) -> Record:
        """Fit by "map" or by "ml". A baseline has no prior to use."""
        with_prior = with_prior and isinstance(self.model, Generative)
        budget = self.affordable(0, with_prior=with_prior)
        budget.warn_if_slow("EM", budget.em_seconds(self.em), progress=self.progress)
        optimum = self.optimum(with_prior=with_prior)
        link = link_draws(self.model, optimum.draws, self.design, np.random.default_rng(self.seed))
        return self._after_em("map" if with_prior else "ml", optimum.draws | link, optimum)

    def laplace(self, options: LaplaceOptions) -> Record:
        """Fit by "laplace"."""
        from bayes_annot.inference.laplace.draws import approximate

        budget = self.affordable(n := options.draws or FEWER_DRAWS, with_prior=True)
        budget.require_curvature()
        budget.warn_if_slow("Laplace's method", budget.laplace_seconds(self.em, n), progress=self.progress)
        optimum = self.optimum(with_prior=True)
        draws = approximate(self.model, self.passes, optimum, options, seed=self.seed, progress=self.progress)
        return self._after_em("laplace", draws, optimum, asdict(options))

    def nuts(self, options: NutsOptions) -> Record:
        """Fit by "nuts", on the model's page of PyMC."""
        optimum, model = self.start_of_chains(options), cast(Generative, self.model)
        from bayes_annot.inference.graphs.stock import Graph  # imports PyMC
        from bayes_annot.inference.nuts import sample

        graph = Graph.stock(model, self.data, self.design)
        start = graph.start(one_draw(optimum.draws, 0))
        draws, stats, doubts = sample(
            graph.pymc, start, graph.parameters, options, seed=self.seed, progress=self.progress
        )
        draws = model.oriented(draws, self.design.layout)
        return self.sampled(draws, stats, vars(options)).with_run(n_iter=optimum.n_iter, doubts=doubts)

    def start_of_chains(self, options: NutsOptions) -> Optimum:
        """Return the peak, once it is known that the machine can hold the chains."""
        budget = self.affordable(options.chains * options.draws, with_prior=True)
        budget.warn_if_slow("NUTS", budget.nuts_seconds(options), progress=self.progress)
        return self.optimum(with_prior=True)

    def sampled(
        self, draws: Draws, stats: xr.Dataset, options: dict[str, Any], watched: Sequence[FloatArray] = ()
    ) -> Record:
        """Return the record of chains. Those of the reported quantities are diagnosed, and those in `watched`."""
        record = self.record("nuts", draws, options, stats.sizes["chain"])
        record.groups["sample_stats"] = stats
        found = diagnose([record.values[record.score], record.values["prevalence"], *watched], stats)
        return record.with_run(diagnostics=found, converged=chains_agree(found))

    def bootstrap(self, n: int, *, with_prior: bool) -> Record:
        """Refit by EM on `n` samples of the items."""
        with_prior = with_prior and isinstance(self.model, Generative)
        budget = self.affordable(n, with_prior=with_prior)
        budget.warn_if_slow("The bootstrap", budget.em_seconds(self.em, n), progress=self.progress)
        optimum = self.optimum(with_prior=with_prior)
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        draws, failed = refits(self.model, self.data, n, self.em, with_prior=with_prior, **settings)
        record = self._after_em("bootstrap", draws, optimum, {"n": n, "method": "map" if with_prior else "ml"})
        return record.with_run(converged=not failed, diagnostics={"unconverged": failed})

    def optimum(self, *, with_prior: bool) -> Optimum:
        """Run EM."""
        if self.peak and with_prior:
            return self.peak
        solver = self.model.solver(self.design, with_prior=with_prior)
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress, "executor": self.executor}
        return optimise(self.model, solver, self.passes, self.em, **settings)

    def record(
        self, method: str, draws: Draws, options: dict[str, Any], chains: int = 1, log_likelihood: float | None = None
    ) -> Record:
        """Return the record of these draws. The log likelihood is by default that at their mean."""
        model, data, design = self.model, self.data, self.design
        if log_likelihood is None:
            log_likelihood = self.passes.total(partial(at_the_mean, model, mean_draw(draws))).log_likelihood
        run = Run(
            method,
            self.seed,
            log_likelihood,
            converged=False,
            n_iter=0,
            options=asdict(self.em) | options,
            versions=versions(method),
            size={"items": len(data.items), "gold": int(design.weight[design.gold != UNKNOWN].sum())},
            read_options=dict(data.options),
        )
        groups = partial(_groups, model, draws, self.typical or design, data, chains)
        if isinstance(model, Mixture) and method != "nuts":  # labels need no scores, so those wait until asked for
            return Record.of(model, data, design, groups, run, draws=draws)
        return Record.of(model, data, design, groups(), run)

    def _after_em(self, method: str, draws: Draws, optimum: Optimum, options: dict[str, Any] | None = None) -> Record:
        at_the_peak = None if method == "laplace" else optimum.point.expected.log_likelihood
        record = self.record(method, draws, options or {}, log_likelihood=at_the_peak)
        return record.with_run(converged=optimum.converged, n_iter=optimum.n_iter)


def at_the_mean(model: Model, mean: Draws, design: Design) -> Expectations:
    """Return the log likelihood of one draw, as a sum over the items."""
    return Expectations(float(model.item_log_likelihood(mean, design)[0] @ design.weight), {})


def _groups(model: Model, draws: Draws, design: Design, data: Ratings, chains: int) -> dict[str, xr.Dataset]:
    return as_groups(model, with_derived(model, draws, design), design.layout, data, chains)
