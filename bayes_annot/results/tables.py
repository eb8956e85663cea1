"""The tables of annotators, of prevalence and of new items."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design
from bayes_annot.numerics.roc import auc_error
from bayes_annot.results import rated
from bayes_annot.results.curves import points_and_curves
from bayes_annot.results.features import with_fitted_features
from bayes_annot.results.intervals import interval
from bayes_annot.results.new_scales import on_own_scales
from bayes_annot.results.record import Record
from bayes_annot.results.verdicts import leniency, verdicts


def drawn_truths(fit: Record) -> Iterator[IntArray]:
    return rated.truths(fit.model, fit.draws, fit.design, fit.run.seed)


def score_draws(fit: Record, scope: str, items: Iterable[Any] | None) -> FloatArray:
    """(draw, annotator): AUC, or accuracy with several classes."""
    if not _is_rated(scope, items):
        return fit.values[fit.score]
    score = rated.auc if fit.layout.truth.has_roc else rated.accuracy
    return score(drawn_truths(fit), fit.ratings, rated.chosen_items(fit.ratings, items))


def annotator_table(
    fit: Record, prob: float, scope: str = "population", items: Iterable[Any] | None = None
) -> pd.DataFrame:
    items = list(items) if pd.api.types.is_list_like(items) else items  # type: ignore[arg-type]
    columns: dict[str, Any] = dict(
        zip((fit.score, "low", "high"), interval(score_draws(fit, scope, items), prob), strict=True)
    )
    columns["n_ratings"] = fit.layout.n_ratings.astype(np.int64)
    if items is not None:
        counted = rated.chosen_items(fit.ratings, items)[fit.ratings.item_codes]
        columns["n_ratings"] = np.bincount(fit.ratings.annotator_codes[counted], minlength=len(fit.annotator_ids))
    if fit.layout.truth.has_roc:
        columns["leniency"] = leniency(fit)
    for name in fit.model.columns:
        columns[name], low, high = interval(fit.values[name], prob)
        if name == "auc_latent":
            columns |= {"auc_latent_low": low, "auc_latent_high": high}
    table = pd.DataFrame(columns, index=fit.annotator_ids)
    if "link_posterior" in fit.groups:
        _add_sampling_error(fit, table, "auc_latent", "auc_latent_", prob)
        if scope == "population":
            _add_sampling_error(fit, table, "auc", "", prob)
    table.insert(4, "verdict", verdicts(fit, table["low"].to_numpy(), table["high"].to_numpy()))
    # One level throughout says nothing of what an annotator perceives: their curve would only be the crowd's.
    of_curve = table.columns.intersection([*fit.model.columns, "auc_latent_low", "auc_latent_high"])
    table.loc[table["verdict"] == "constant", of_curve] = np.nan
    return table


def _add_sampling_error(fit: Record, table: pd.DataFrame, name: str, prefix: str, prob: float) -> None:
    """A point fit's draws of the link hold annotators fixed, so with much gold their interval alone would vanish."""
    auc, share, n = table[name].to_numpy(), fit.values["prevalence"].mean(), fit.layout.n_ratings
    reach = ndtri((1 + prob) / 2) * auc_error(auc, (1 - share) * n, share * n)
    for bound, side in ((f"{prefix}low", -1), (f"{prefix}high", 1)):
        table[bound] = np.clip(auc + side * np.hypot(table[bound] - auc, reach), 0, 1)


def share_draws(fit: Record, scope: str, items: Iterable[Any] | None) -> FloatArray:
    """(draw, class)"""
    if _is_rated(scope, items):
        return rated.class_shares(drawn_truths(fit), rated.chosen_items(fit.ratings, items), len(fit.layout.classes))
    shares = fit.values["prevalence"]
    return np.stack([1 - shares, shares], axis=1) if shares.ndim == 1 else shares


def prevalence_table(
    fit: Record, prob: float, scope: str = "population", items: Iterable[Any] | None = None
) -> pd.Series | pd.DataFrame:
    columns = dict(zip(("estimate", "low", "high"), interval(share_draws(fit, scope, items), prob), strict=True))
    table = pd.DataFrame(columns, index=pd.Index(fit.layout.classes, name="label"))
    return table.iloc[1].rename("prevalence") if fit.layout.truth.has_roc else table


def roc_table(fit: Record, prob: float, annotators: Iterable[Any] | None) -> pd.DataFrame:
    fit.require_binary("An ROC curve")
    ids = fit.annotator_ids
    who = np.arange(len(ids)) if annotators is None else rated.positions(ids, annotators, "annotator")
    return points_and_curves(fit.model, fit.draws, fit.layout, fit.design_if_any, ids, who, prob)


def design_of_new(fit: Record, new: Ratings) -> Design:
    """New ratings in the fit's own coding of annotators."""
    known, n = match_ids(fit.annotator_ids, new.annotators), len(fit.annotator_ids)
    codes = np.where(known < 0, n, known).astype(np.int32)[new.annotator_codes]
    if (share := (codes == n).sum() / max(len(codes), 1)) > 0.5:
        strangers = new.annotators[known < 0]
        warn_all(
            [
                f"{share:.0%} of the new ratings are by annotators whom the fit has not seen, and who count as average "
                f"ones: {listed(strangers, 3)}. Check their spelling against the fit's: {listed(fit.annotator_ids, 3)}."
            ]
        )
    if own := fit.layout.scale.own:
        new = on_own_scales(own, new, known)
    new = replace(new, annotators=pd.RangeIndex(n + 1), annotator_codes=codes)
    if fit.model.uses_features:
        return fit.model.for_new_items(with_fitted_features(fit, new), fit.layout)
    return fit.model.for_new_items(new, fit.layout)


def rated_by(data: Ratings, annotators: Iterable[Any], fitted: pd.Index) -> Ratings:
    """The same items with the ratings of these annotators only, who may be none."""
    wanted = list(annotators) if pd.api.types.is_list_like(annotators) else [annotators]
    found = match_ids(data.annotators, wanted) if wanted else np.empty(0, dtype=int)
    if absent := [name for name, position in zip(wanted, found, strict=True) if position < 0]:
        rated.positions(fitted, absent, "annotator")  # a name that neither knows is a slip
    kept = np.isin(data.annotator_codes, found)
    codes = {name: getattr(data, name)[kept] for name in ("item_codes", "annotator_codes", "level_codes")}
    return replace(data, **codes)


def _is_rated(scope: str, items: Iterable[Any] | None) -> bool:
    if scope not in ("population", "rated"):
        raise DataError(f'scope="{scope}" is unknown. Use "population" (items yet to come) or "rated" (those in hand).')
    if items is not None and scope != "rated":
        raise DataError('items= picks among the items in hand, so it needs scope="rated".')
    return scope == "rated"
