"""The tables of annotators, of prevalence and of new items."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed, option
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design
from bayes_annot.results import rated
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.curves import points_and_curves
from bayes_annot.results.features import with_fitted_features
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.new_scales import on_own_scales
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import score_error, share_error
from bayes_annot.results.scores import is_resampled, score_draws, share_draws
from bayes_annot.results.verdicts import below_crowd, leniency, verdicts


def annotator_table(
    fit: Record, prob: float, scope: str = "population", items: Iterable[Any] | None = None
) -> pd.DataFrame:
    if items is None and isinstance(scope, str):
        check_prob(prob)
        return fit.cached(("annotators", prob, scope), lambda: _annotator_table(fit, prob, scope, None)).copy()
    return _annotator_table(fit, prob, scope, list(items) if pd.api.types.is_list_like(items) else items)


def _annotator_table(fit: Record, prob: float, scope: str, items: Iterable[Any] | None) -> pd.DataFrame:
    columns: dict[str, Any] = dict(
        zip((fit.score, "low", "high"), interval(score_draws(fit, scope, items), prob), strict=True)
    )
    columns["n_ratings"] = fit.layout.n_ratings.astype(np.int64)
    if items is not None:
        counted = rated.chosen_items(fit.ratings, items)[fit.ratings.item_codes]
        columns["n_ratings"] = np.bincount(fit.ratings.annotator_codes[counted], minlength=len(fit.annotator_ids))
    prefixes = {fit.score: ""}
    if fit.layout.is_graded:
        columns |= zip(
            ("auc", "auc_low", "auc_high"), interval(score_draws(fit, scope, items, "auc"), prob), strict=True
        )
        prefixes["auc"] = "auc_"
    if fit.layout.truth.is_ordered:
        columns["leniency"] = leniency(fit)
    sampled = dict(prefixes) if scope == "population" else {}
    if is_resampled(fit):
        sampled.pop(fit.score, None)
    own = [name for name in fit.model.columns if name not in columns]
    for name in own:
        columns[name], low, high = interval(fit.values[name], prob)
        if name == "auc_latent":
            columns |= {"auc_latent_low": low, "auc_latent_high": high}
            sampled[name] = "auc_latent_"
    table = pd.DataFrame(columns, index=fit.annotator_ids)
    if "link_posterior" in fit.groups:
        for name, prefix in sampled.items():
            _add_sampling_error(table, name, prefix, score_error(fit, name, table[name].to_numpy()), prob)
    shown = (table[prefixes[fit.layout.truth.skill] + bound].to_numpy() for bound in ("low", "high"))
    table.insert(4, "verdict", verdicts(fit, *shown))
    # One level throughout says nothing of what an annotator perceives: their curve would only be the crowd's.
    of_curve = table.columns.intersection([*own, "auc_latent_low", "auc_latent_high"])
    table.loc[table["verdict"] == "constant", of_curve] = np.nan
    table = table.assign(below_crowd=below_crowd(fit))
    return table if fit.conditions is None else table.join(fit.conditions)


def _add_sampling_error(table: pd.DataFrame, name: str, prefix: str, error: FloatArray, prob: float) -> None:
    """A point fit's draws of the link hold all else fixed, so with much gold their interval alone would vanish."""
    estimate, reach = table[name].to_numpy(), ndtri((1 + prob) / 2) * error
    for bound, side in ((f"{prefix}low", -1), (f"{prefix}high", 1)):
        table[bound] = np.clip(estimate + side * np.hypot(table[bound] - estimate, reach), 0, 1)


def prevalence_table(
    fit: Record, prob: float, scope: str = "population", items: Iterable[Any] | None = None
) -> pd.Series | pd.DataFrame:
    columns = dict(zip(("estimate", "low", "high"), interval(share_draws(fit, scope, items), prob), strict=True))
    table = pd.DataFrame(columns, index=pd.Index(fit.layout.classes, name="label"))
    if fit.layout.truth.has_roc:
        return table.iloc[1].rename("prevalence")
    if "link_posterior" in fit.groups and scope == "population":
        _add_sampling_error(table, "estimate", "", share_error(columns["estimate"], fit.run.size["items"]), prob)
    return table


def class_table(fit: Record, design: Design, data: Ratings) -> pd.DataFrame:
    values = class_probabilities(fit.model, fit.draws, design)
    return pd.DataFrame(values, index=data.items, columns=pd.Index(fit.layout.classes, name="label"))


def roc_table(fit: Record, prob: float, annotators: Iterable[Any] | None) -> pd.DataFrame:
    fit.require_binary("An ROC curve")
    ids = fit.annotator_ids
    who = np.arange(len(ids)) if annotators is None else rated.positions(ids, annotators, "annotator")
    return points_and_curves(fit.model, fit.draws, fit.layout, fit.design_if_any, ids, who, prob)


def design_of_new(fit: Record, new: Ratings) -> Design:
    """New ratings in the fit's own coding of annotators."""
    known, n = match_ids(fit.annotator_ids, new.annotators), len(fit.annotator_ids)
    _require_conditions(fit, new, new.annotators[known < 0])
    codes = np.where(known < 0, n, known).astype(np.int32)[new.annotator_codes]
    if (share := (codes == n).sum() / max(len(codes), 1)) > 0.5:
        strangers = new.annotators[known < 0]
        warn_all(
            [
                f"{share:.0%} of the new ratings are by annotators whom the fit has not seen, and who count as average "
                f"ones: {listed(strangers, 3)}. Check their spelling against the fit's: {listed(fit.annotator_ids, 3)}."
            ]
        )
    if new.probabilities is not None and "trust" not in fit.values:
        warn_all(["The fit has not learned how far to trust any probabilities, so those of the new items are ignored."])
    if new.probabilities is None and "trust" in fit.values:
        warn_all(["The fit had probabilities= and the new items have none, so only their ratings count."])
    if own := fit.layout.scale.own:
        new = on_own_scales(own, new, known)
    new = replace(new, annotators=pd.RangeIndex(n + 1), annotator_codes=codes)
    if fit.model.uses_features:
        return fit.model.for_new_items(with_fitted_features(fit, new), fit.layout)
    return fit.model.for_new_items(new, fit.layout)


def _require_conditions(fit: Record, new: Ratings, strangers: pd.Index) -> None:
    """A fitted annotator would count as an average one, if the new batch left out their condition."""
    if fit.conditions is None:
        return
    readers = pd.Index(fit.conditions["reader"].unique())
    if len(bare := strangers[match_ids(readers, strangers) >= 0]):
        raise DataError(
            f"{new.source}: the fit knows {listed(bare, 3)} under each condition, and these ratings have none. "
            f"Give them a column of conditions, and name it with {option('condition')}."
        )


def rated_by(data: Ratings, annotators: Iterable[Any], fitted: pd.Index) -> Ratings:
    """The same items with the ratings of these annotators only, who may be none."""
    wanted = list(annotators) if pd.api.types.is_list_like(annotators) else [annotators]
    found = match_ids(data.annotators, wanted) if wanted else np.empty(0, dtype=int)
    if absent := [name for name, position in zip(wanted, found, strict=True) if position < 0]:
        rated.positions(fitted, absent, "annotator")  # a name that neither knows is a slip
    kept = np.isin(data.annotator_codes, found)
    codes = {name: getattr(data, name)[kept] for name in ("item_codes", "annotator_codes", "level_codes")}
    return replace(data, **codes)
