"""Whether chains can be trusted."""

import numpy as np
import xarray as xr

from bayes_annot.arrays import FloatArray


def diagnose(draws: list[FloatArray], sample_stats: xr.Dataset) -> dict[str, float]:
    """Count the divergences, and find the worst R-hat and bulk effective sample size.

    Each array holds its draws chain after chain. Quantities that never vary are left out.
    """
    from arviz_stats.base import array_stats  # slow to import

    n_chains = sample_stats.sizes["chain"]
    shape = (n_chains, sample_stats.sizes["draw"], -1)
    values = np.concatenate([value.reshape(shape) for value in draws], axis=-1)  # (chain, draw, quantity)
    values = values[..., np.ptp(values, axis=(0, 1)) > 0]
    found = {"divergences": float(sample_stats["diverging"].sum()) if "diverging" in sample_stats else 0.0}
    if not values.size:
        return found | {"ess": 0.0}
    found["ess"] = float(array_stats.ess(values, chain_axis=0, draw_axis=1, method="bulk").min())
    if n_chains > 1:
        found["r_hat"] = float(array_stats.rhat(values, chain_axis=0, draw_axis=1).max())
    return found
