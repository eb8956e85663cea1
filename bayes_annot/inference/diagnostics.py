"""Whether chains can be trusted."""

import numpy as np
import xarray as xr

from bayes_annot.arrays import FloatArray


def diagnose(draws: list[FloatArray], sample_stats: xr.Dataset) -> dict[str, float]:
    """Divergences, and the worst R-hat and bulk effective sample size among these draws, chain after chain."""
    from arviz_stats.base import array_stats  # slow to import

    shape = (sample_stats.sizes["chain"], sample_stats.sizes["draw"], -1)
    values = np.concatenate([value.reshape(shape) for value in draws], -1)
    values = values[..., np.ptp(values, axis=(0, 1)) > 0]
    found = {"divergences": float(sample_stats["diverging"].sum()) if "diverging" in sample_stats else 0.0}
    if not values.size:
        return found | {"ess": 0.0}
    found["ess"] = float(array_stats.ess(values, chain_axis=0, draw_axis=1, method="bulk").min())
    if shape[0] > 1:
        found["r_hat"] = float(array_stats.rhat(values, chain_axis=0, draw_axis=1).max())
    return found
