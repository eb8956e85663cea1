"""A fit without its ratings. It is built anew from the parts that this file lists, and holds nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.data.own_scales import OwnScale, OwnScales
from bayes_annot.data.phrases import option, shown
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.study import positive_votes
from bayes_annot.reading.scales.cuts import MOST_BINS, direction
from bayes_annot.results.grades import bin_numbers
from bayes_annot.results.record import AnnotatorFacts, Groups, Record
from bayes_annot.results.run import Doubts, Run
from bayes_annot.results.scores import reported
from bayes_annot.results.verdicts import leniency

DRAW_GROUPS = ("posterior", "link_posterior", "sample_stats", "prior", "log_prior")
"""These groups are kept. They are listed apart from a whole fit's, so that a new one does not enter unasked."""
OF_THE_RUN = (
    *("method", "seed", "log_likelihood", "converged", "n_iter", "diagnostics", "versions", "size", "reason"),
    *("calibrated", "custom_graph", "added", "replaced", "given", "by_item", "renamed", "method_reason"),
)
"""These fields of the run are kept."""
OF_THE_METHOD = ("method", "max_iter", "tol", "restarts", "accelerate", "draws", "tune", "chains", "n")
"""These options of the method are kept."""
OF_THE_READING = (
    *("item", "annotator", "rating", "count", "condition", "cluster", "item_data", "question", "time"),  # columns
    *("ticks", "labels"),
    *("format", "header", "duplicates", "truth", "deciding_level", "positive", "gold_is_cut"),
)
"""These options of the reading are kept."""
MOST_WORDS = 50
"""An ordered scale of more words than this is taken to hold measurements with a unit."""
FEWEST_IN_A_CATEGORY = 5
"""A fact's categories must average this many items, or their names would nearly identify items."""
LEFT_OUT = "Reading the ratings raised warnings, which are left out with them."
"""This warning takes the place of those that might quote a rating."""


def without_ratings(fit: Record, findings: Doubts) -> Record:
    """Keep only what speaks of annotators and of the population. `findings` are the checks', without items."""
    return Record(
        model=_model(fit),
        data=None,
        layout=replace(fit.layout, scale=_scale(fit)),
        annotator_ids=fit.annotator_ids,
        made=_draws(fit),
        run=_run(fit.run, findings),
        study=AnnotatorFacts(_facts_in_use(fit), fit.study.reference, _leniency(fit), fit.study.changes),
    )


def _draws(fit: Record) -> Groups:
    """Keep the variables that run only along the model's own dimensions. Any other may hold items under any name."""
    model_dims = {dim for dims in fit.model.dims(fit.layout).values() for dim in dims}
    safe_dims = (model_dims - {"item"}) | {"annotator", "truth", "question"}
    allowed = {fit.run.renamed.get(dim, dim) for dim in safe_dims} | {"chain", "draw"}
    prevalence = fit.run.renamed.get("prevalence", "prevalence")  # its dimension, if any, may have no name

    def kept(group: xr.Dataset) -> xr.Dataset:
        names = [name for name, one in group.data_vars.items() if name == prevalence or allowed >= set(one.dims)]
        return group[names]

    groups = {name: kept(group) for name, group in fit.groups.items() if name in DRAW_GROUPS}
    return groups | reported(fit)


def _run(run: Run, findings: Doubts) -> Run:
    """A warning is kept if it is a finding. The others come from reading, and may quote any cell."""
    said = {f"{message} {remedy}" for _, _, message, remedy in findings}
    warnings = tuple(text for text in run.warnings if text in said)
    return Run(
        **{name: getattr(run, name) for name in OF_THE_RUN},
        options={name: run.options[name] for name in OF_THE_METHOD if name in run.options},
        read_options={name: run.read_options[name] for name in OF_THE_READING if name in run.read_options},
        findings=findings,
        warnings=warnings if len(warnings) == len(run.warnings) else (*warnings, LEFT_OUT),
    )


def _facts_in_use(fit: Record) -> pd.DataFrame | None:
    """Keep the annotators' conditions, and the facts that the formulas for skill and leniency name."""
    facts = fit.study.annotator_data
    if facts is None:
        return None
    used = [] if fit.conditions is None else list(fit.conditions)
    if isinstance(fit.model, Mixture):
        used += [name for role, terms in fit.model.terms.items() if role != "truth" for name in terms.columns]
    return facts[[name for name in facts if name in used]] if used else None


def _leniency(fit: Record) -> tuple[float, ...] | None:
    """Work out the annotators' leniency while the measurements that it needs are still there."""
    return tuple(leniency(fit).tolist()) if fit.layout.truth.is_ordered else None


def _scale(fit: Record) -> Scale:
    """A binned scale keeps only the levels that bound its bins, and what the model works out from the others."""
    scale = fit.layout.scale
    is_measured = direction(scale.levels) or len(scale.levels) > MOST_WORDS  # as "12.4 mm" is
    if not (scale.ordered and is_measured):
        return scale
    if scale.own or scale.bin_starts:
        bounds = _own_bounds(scale, scale.own) if scale.own else _common_bounds(scale)
        votes = positive_votes(scale, fit.model.positive_from)
        scale = replace(bounds, bin_votes=tuple(votes.tolist()))
    n_ratings = int(fit.layout.usage.sum())
    n_kept = _n_bounds(scale)
    if n_kept > max(MOST_BINS, n_ratings / 2):
        raise DataError(
            f"The fit's bins are bounded by {n_kept:,} of its {n_ratings:,} measurements, so it cannot be saved "
            f"without them. Fit again with fewer bins, as with {option('bins', 3 if scale.own else 5)}."
        )
    return scale


def _n_bounds(scale: Scale) -> int:
    """Count the distinct ratings that the scale gives away."""
    if scale.own is None:
        return len(scale.levels)
    return len({value for one in scale.own.scales for part in one.bins for value in (part.first, part.last)})


def _model(fit: Record) -> Model:
    """The terms of a formula name a fact's categories, which must not be the items themselves or their patients."""
    model = fit.model.without_items()
    terms = model.terms.get("truth") if isinstance(model, Mixture) else None
    if terms is None:
        return model
    for name, levels in terms.levels.items():
        if len(levels) > max(MOST_BINS, fit.run.size["items"] / FEWEST_IN_A_CATEGORY):
            raise DataError(
                f"The formula for truth has a term for each of {len(levels):,} values of {shown(name)}, which nearly "
                "identify single items. To save the fit without its ratings, fit again without that fact."
            )
    return model


def _common_bounds(scale: Scale) -> Scale:
    """Return the same bins, with only the first and the last level of each."""
    firsts = np.array(scale.bin_starts)
    lasts = np.r_[firsts[1:], len(scale.levels)] - 1
    kept = np.union1d(firsts, lasts)
    return Scale(
        levels=tuple(scale.levels[position] for position in kept),
        bin_starts=tuple(np.searchsorted(kept, firsts).tolist()),
        missing=scale.missing,
        edges=scale.edges,
        bin_means=tuple(bin_numbers(scale).tolist()),
    )


def _own_bounds(scale: Scale, own: OwnScales) -> Scale:
    """Return the annotators' own scales, with no measurements but those that bound their bins."""
    scales = tuple(map(_without_medians, own.scales))
    bins = [part for one in scales for part in one.bins]
    levels = sorted({value for part in bins for value in (part.first, part.median, part.last)})
    return Scale(tuple(levels), missing=scale.missing, own=OwnScales(scales, own.scale_of))


def _without_medians(scale: OwnScale) -> OwnScale:
    """A bin's median is one of its measurements, so the point halfway between its bounds takes that place."""
    if not scale.is_long:
        return scale
    return scale._replace(bins=tuple(part._replace(median=(part.first + part.last) / 2) for part in scale.bins))
