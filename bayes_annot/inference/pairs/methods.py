"""From the model, comparisons and a method to the record of a fit."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_annot.arrays import IntArray
from bayes_annot.data.pairs import LEFT, RIGHT, Pairs
from bayes_annot.data.phrases import listed, option
from bayes_annot.errors import DataError
from bayes_annot.inference.automatic import Costs, choose_method
from bayes_annot.inference.budget import LONG, require_memory
from bayes_annot.inference.diagnostics import diagnose
from bayes_annot.inference.options import AutoOptions, LaplaceOptions, MethodOptions, NutsOptions
from bayes_annot.inference.pairs.peak import Peak, climb
from bayes_annot.models.draws import Draws, one_draw
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.likelihood import PairLikelihood
from bayes_annot.models.preference.model import Preference
from bayes_annot.numerics.noise import mirrored_pairs, unit_noise
from bayes_annot.progress import duration, say
from bayes_annot.results.chunks import thinned
from bayes_annot.results.pairs.record import OF_PROMPTS, PairRecord, as_groups
from bayes_annot.results.pairs.standings import scores
from bayes_annot.results.run import Run, chains_agree, versions

MOST_LINKED_OBJECTS = 3000
"""Prompts or a reference make the objects' effects depend on each other, and take no more objects than this."""
MOST_PAIRS_OF_CELLS = 100_000_000
"""This limits the sum over the prompts of the square of their number of objects."""
MANY_EFFECTS = 20_000
"""A study with more effects than this gets fewer draws."""
NUTS_SECONDS_EACH, LAPLACE_SECONDS_EACH = 2e-6, 1e-4
"""Each comparison takes about so long: in a draw of NUTS, and in a whole fit by Laplace's method."""


@dataclass(frozen=True, eq=False)
class PairJob:
    """This is the model on one set of comparisons, with what every method needs."""

    model: Preference
    data: Pairs
    seed: int
    progress: bool = False
    max_iter: int = 200

    @cached_property
    def likelihood(self) -> PairLikelihood:
        """This is the fast path, once the study is known to be within its limits."""
        layout = self.model.layout(self.data)
        _require_within_limits(self.model, layout, self.data.source)
        return PairLikelihood.of(self.model, layout, self.data)

    def by(self, method: str, options: MethodOptions) -> PairRecord:
        """Fit by this method, with its options."""
        if options is None:
            return self.maximum_likelihood() if method == "ml" else self.point()
        if isinstance(options, AutoOptions):
            laplace_seconds = LAPLACE_SECONDS_EACH * len(self.data)
            costs = Costs(self._nuts_seconds(NutsOptions()), laplace_seconds, self._laplace_bytes(None))
            choice = choose_method(costs, wants_draws=options.draws is not None)
            return self.by(choice.method, options.of(choice.method)).with_run(method_reason=choice.reason)
        return self.nuts(options) if isinstance(options, NutsOptions) else self.laplace(options)

    def maximum_likelihood(self) -> PairRecord:
        """Fit by "ml", which pools nothing and so is Bradley and Terry's model."""
        if self.data.reference:
            raise DataError(f'"ml" would let the others outvote the reference. Use {option("method", "laplace")}.')
        _require_finite_scores(self.data)
        plain = replace(self, model=self.model.bradley_terry())
        peak = climb(plain.likelihood, self.max_iter, with_prior=False, progress=self.progress)
        at_the_peak = plain._named(peak, peak.theta[:, None])
        return plain._record("ml", peak, at_the_peak, at_the_peak)

    def point(self) -> PairRecord:
        """Fit by "map"."""
        peak = self._peak()
        return self._record("map", peak, self._named(peak, peak.theta[:, None]), self._joint_draws(peak))

    def laplace(self, options: LaplaceOptions) -> PairRecord:
        """Fit by "laplace"."""
        (names, wanted), n = self._kept_effects, self._n_draws(options.draws)
        remedy = 'Ask for fewer draws, or use the method "map".'
        require_memory(self._laplace_bytes(options.draws), self.data.source, remedy)
        peak = self._peak()
        doubts = peak.normal.marginal_draws(wanted, n, np.random.default_rng([self.seed, 1]))
        draws = self._named(peak, peak.theta[wanted, None] + doubts, names)
        return self._record("laplace", peak, draws, self._joint_draws(peak), {"draws": n})

    def nuts(self, options: NutsOptions) -> PairRecord:
        """Fit by "nuts", on the model's page of PyMC."""
        quicker = f"{option('method', 'laplace')} gives intervals far sooner."
        require_memory(8 * 5 * options.chains * options.draws * self.likelihood.size, self.data.source, quicker)
        if (seconds := self._nuts_seconds(options)) > LONG:
            say(f"NUTS will take about {duration(seconds)}; {quicker}", show=self.progress)
        peak = self._peak()
        from bayes_annot.inference.graphs.pairs import sample_pairs  # imports PyMC

        start = one_draw(self._named(peak, peak.theta[:, None]), 0)
        settings: dict[str, Any] = {"seed": self.seed, "progress": self.progress}
        draws, stats, doubts = sample_pairs(self.model, self.likelihood.layout, self.data, start, options, **settings)
        record = self._record("nuts", peak, draws, thinned(draws, self._n_joint), asdict(options), stats)
        of_annotators = [draws[name] for name in ("discrimination", "position_bias") if name in draws]
        found = diagnose([scores(record.layout, draws), *of_annotators], stats)
        return record.with_run(diagnostics=found, converged=chains_agree(found), doubts=doubts)

    @cached_property
    def _kept_effects(self) -> tuple[list[str], IntArray]:
        """These are the effects of which Laplace's method keeps draws, and their places in the vector."""
        names = [name for name in self.likelihood.effects if name not in OF_PROMPTS]
        return names, np.r_[tuple(self.likelihood.places[name] for name in names)]

    def _n_draws(self, asked: int | None) -> int:
        return asked or (1000 if len(self._kept_effects[1]) <= MANY_EFFECTS else 200)

    def _laplace_bytes(self, asked: int | None) -> int:
        return 8 * 5 * self._n_draws(asked) * len(self._kept_effects[1])

    def _nuts_seconds(self, options: NutsOptions) -> float:
        return NUTS_SECONDS_EACH * len(self.data) * options.chains * (options.draws + options.tune)

    @property
    def _n_joint(self) -> int:
        return 64 if self.likelihood.size <= MANY_EFFECTS else 16

    def _peak(self) -> Peak:
        return climb(self.likelihood, self.max_iter, with_prior=True, progress=self.progress)

    def _joint_draws(self, peak: Peak) -> Draws:
        normal, rng = peak.normal, np.random.default_rng([self.seed, 0])
        noise = unit_noise(self._n_joint, normal.kept_root.shape[0] + len(peak.theta), rng)[::2]
        doubts = mirrored_pairs(normal.draws_from(noise.T)[0].T, self._n_joint)
        return self._named(peak, (peak.theta + doubts).T)

    def _named(self, peak: Peak, theta: np.ndarray, names: list[str] | None = None) -> Draws:
        pooled = [name for name, effect in self.likelihood.effects.items() if effect.dim not in (None, "bias_term")]
        spreads = {f"spread_{name}": np.full(theta.shape[1], peak.spreads[name]) for name in pooled}
        return self.likelihood.named(theta, names) | spreads

    def _record(
        self,
        method: str,
        peak: Peak,
        draws: Draws,
        joint: Draws,
        options: dict[str, Any] | None = None,
        stats: xr.Dataset | None = None,
    ) -> PairRecord:
        layout, n_prompts = self.likelihood.layout, 0 if self.data.prompts is None else len(self.data.prompts)
        run = Run(
            method,
            self.seed,
            self.likelihood.total(peak.theta[:, None]),
            peak.converged,
            peak.n_iter,
            options={"max_iter": self.max_iter} | (options or {}),
            versions=versions(method),
            size={"comparisons": len(self.data), "prompts": n_prompts},
            read_options=dict(self.data.options),
        )
        return PairRecord(self.model, self.data, layout, as_groups(layout, draws, joint, stats), run)


def _require_within_limits(model: Preference, layout: PairLayout, source: str) -> None:
    effects, n_objects = model.effects(layout), len(layout.objects)
    if n_objects > MOST_LINKED_OBJECTS and effects.keys() & {"prompt_effect", "favour"}:
        raise DataError(
            f"{source}: with prompts or a reference, up to {MOST_LINKED_OBJECTS:,} objects can be ranked, not "
            f"{n_objects:,}. Pass {option('prompt', False)} and no reference, or rank the objects in parts."
        )
    if "prompt_effect" in effects and (np.bincount(layout.cells // n_objects) ** 2).sum() > MOST_PAIRS_OF_CELLS:
        raise DataError(
            f"{source}: so many prompts, each with so many objects, are past the limit. Fit a sample of the prompts, "
            f"or pass {option('prompt', False)}."
        )


def _require_finite_scores(data: Pairs) -> None:
    """Maximum likelihood has no peak if some objects never lost or tied against the others that they met."""
    n, answer = len(data.objects), data.answer_codes
    upper = np.r_[data.left_codes[answer != RIGHT], data.right_codes[answer != LEFT]]
    lower = np.r_[data.right_codes[answer != RIGHT], data.left_codes[answer != LEFT]]
    tier = connected_components(sparse.coo_array((np.ones(len(upper)), (upper, lower)), (n, n)), connection="strong")[1]
    crosses = tier[upper] != tier[lower]
    if crosses.any():
        is_unbeaten = np.isin(tier, np.setdiff1d(tier[upper[crosses]], tier[lower[crosses]]))
        raise DataError(
            f"{data.source}: maximum likelihood has no finite scores, as {listed(data.objects[is_unbeaten], 5)} never "
            f"lost to the rest. Use {option('method', 'laplace')}."
        )
