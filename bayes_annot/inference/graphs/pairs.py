"""NUTS on the page of the model of preferences."""

import pymc as pm
import xarray as xr

from bayes_annot.data.pairs import Pairs
from bayes_annot.inference.nuts import sample
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.preference.graph import graph_of
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Preference
from bayes_annot.results.run import Doubts


def sample_pairs(
    model: Preference,
    layout: PairLayout,
    data: Pairs,
    peak: Parameters,
    options: NutsOptions,
    *,
    seed: int,
    progress: bool,
) -> tuple[Draws, xr.Dataset, Doubts]:
    """Run chains from the peak, and return their draws of the same parameters."""
    with pm.Model(model=None):
        graph = graph_of(model, layout, data)
    start = {variable: peak[variable.name] for variable in graph.free_RVs if variable.name in peak}
    return sample(graph, start, {name: graph[name] for name in peak}, options, seed=seed, progress=progress)
