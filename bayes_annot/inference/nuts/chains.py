"""nutpie's chains on a graph's compiled log density.

`pm.sample` would have nutpie compile wrappers of its own in every process, which takes longer than sampling a small
study.
"""

from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import xarray as xr

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.graphs.evaluation import Tensor
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.inference.nuts.native import Density
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.draws import Draws
from bayes_annot.progress import progress_bar, say

JITTER = 0.05
"""Chains start this far from the MAP, in unconstrained units: apart, and still within its mode."""
STATISTICS = {
    "diverging": "diverging",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "energy": "energy",
    "tree_depth": "depth",
    "lp": "logp",
}
"""These are ArviZ's names for the sampler's statistics, and nutpie's."""


def sample(
    graph: pm.Model,
    start: dict[Tensor, Any],
    wanted: dict[str, Tensor],
    options: NutsOptions,
    seed: int,
    progress: bool,
) -> tuple[Draws, xr.Dataset]:
    """Return the draws of the wanted variables, chain after chain, and the sampler's statistics."""
    say("Preparing the sampler. The first run of a model compiles it, which can take a minute.", show=progress)
    posterior = LogPosterior.of(graph, start, seed)
    trace = _run(Density.of(posterior), posterior.start, options, seed, progress)
    vectors, stats = _after_tuning(trace, options.draws)
    return posterior.at(vectors, wanted), stats


def _run(density: Density, centre: FloatArray, options: NutsOptions, seed: int, progress: bool) -> Any:
    target = density.for_nutpie(len(centre), lambda seed: np.random.default_rng(seed).normal(centre, JITTER))
    done = [0]
    running = nutpie.sample(
        target,
        draws=options.draws,
        tune=options.tune,
        chains=options.chains,
        seed=seed,
        target_accept=options.target_accept,
        save_warmup=False,
        progress_bar=False,
        progress_callback=lambda chains: done.append(sum(chain.finished_draws for chain in chains)),
        blocking=False,
        return_raw_trace=True,
    )
    try:
        with progress_bar("NUTS", options.chains * (options.draws + options.tune), show=progress) as advance:
            while True:
                try:
                    return running.wait(timeout=0.2)
                except TimeoutError:
                    advance(done[-1])
    except KeyboardInterrupt:
        running.cancel()
        raise


def _after_tuning(trace: Any, n: int) -> tuple[FloatArray, xr.Dataset]:
    """Return the last `n` vectors and statistics of each chain. nutpie's own conversion is slow."""
    draws, stats = trace.get_arrow_trace()

    def column(chains: list[Any], name: str) -> list[pa.Array]:
        return [pa.array(chain.column(name))[-n:] for chain in chains]

    vectors = np.concatenate([np.asarray(chain.flatten()).reshape(n, -1) for chain in column(draws, "x")])
    kept = {ours: (("chain", "draw"), np.stack(column(stats, theirs))) for ours, theirs in STATISTICS.items()}
    return vectors, xr.Dataset(kept, {"chain": np.arange(len(stats)), "draw": np.arange(n)})
