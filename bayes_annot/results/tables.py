"""The tables of annotators, of prevalence and of new items."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed, option
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.stretches import people, since, stretch_codes
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design
from bayes_annot.results import rated
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.curves import points_and_curves
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.features import with_fitted_features
from bayes_annot.results.intervals import check_prob, mean_of_draws
from bayes_annot.results.new_scales import on_own_scales
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_rated, question_share_estimate, rated_scores, score_estimate, share_estimate
from bayes_annot.results.verdicts import below_crowd, leniency, verdicts


def annotator_table(
    fit: Record, prob: float, scope: str = "population", items: Iterable[Any] | None = None
) -> pd.DataFrame:
    """Tabulate each annotator's score with its interval, their verdict, and the model's own columns."""
    if items is None and isinstance(scope, str):
        check_prob(prob)
        return fit.cached(("annotators", prob, scope), lambda: _annotator_table(fit, prob, scope, None)).copy()
    return _annotator_table(fit, prob, scope, list(items) if pd.api.types.is_list_like(items) else items)


def as_they_work_now(fit: Record, table: pd.DataFrame) -> pd.DataFrame:
    """Keep one row for each annotator. One who changed has their scores since then, and all their ratings counted."""
    if not (changes := fit.study.changes):
        return table
    n_ratings = np.bincount(people(len(table), changes), table["n_ratings"]).astype(np.int64)
    n = len(fit.people)
    return table.iloc[:n].set_axis(fit.people).assign(n_ratings=n_ratings, since=since(changes, n))


def _annotator_table(fit: Record, prob: float, scope: str, items: Iterable[Any] | None) -> pd.DataFrame:
    in_hand = is_rated(scope, items)

    def score(name: str) -> Estimate:
        return Estimate.of_draws(rated_scores(fit, name, items)) if in_hand else score_estimate(fit, name)

    columns: dict[str, Any] = score(fit.score).columns(prob, fit.score) | {"n_ratings": _n_ratings(fit, items)}
    prefixes = {fit.score: ""}  # what stands before "low" and "high" in the columns of each score's bounds
    if fit.layout.is_graded:
        columns |= score("auc").columns(prob, "auc", "auc_")
        prefixes["auc"] = "auc_"
    if fit.layout.truth.is_ordered:
        columns["leniency"] = leniency(fit)
    model_columns = [name for name in fit.model.columns if name not in columns]
    for name in model_columns:
        if name == "auc_latent":
            columns |= score_estimate(fit, name).columns(prob, name, "auc_latent_")
        else:
            columns[name] = mean_of_draws(fit.values[name])
    table = pd.DataFrame(columns, index=fit.annotator_ids)

    prefix = prefixes[fit.layout.truth.skill]
    verdict = verdicts(fit, table[f"{prefix}low"].to_numpy(), table[f"{prefix}high"].to_numpy())
    table.insert(4, "verdict", verdict)
    # One level throughout says nothing of what an annotator perceives: their curve would only be the crowd's.
    of_curve = table.columns.intersection([*model_columns, "auc_latent_low", "auc_latent_high"])
    table.loc[table["verdict"] == "constant", of_curve] = np.nan
    table = table.assign(below_crowd=below_crowd(fit))
    return table if fit.conditions is None else table.join(fit.conditions)


def _n_ratings(fit: Record, items: Iterable[Any] | None) -> IntArray:
    """Count each annotator's ratings of these items, or of all."""
    if items is None:
        return fit.layout.n_ratings.astype(np.int64)
    is_counted = rated.chosen_items(fit.ratings, items)[fit.ratings.item_codes]
    return np.bincount(fit.ratings.annotator_codes[is_counted], minlength=len(fit.annotator_ids))


def prevalence_table(fit: Record, prob: float) -> pd.Series | pd.DataFrame:
    """Tabulate each class's share among items yet to come."""
    if not fit.layout.questions:
        return share_table(fit, share_estimate(fit), prob)
    index = pd.MultiIndex.from_product([fit.layout.questions, fit.layout.classes], names=["question", "label"])
    table = pd.DataFrame(question_share_estimate(fit).columns(prob), index)
    return table.iloc[1::2].droplevel("label") if fit.layout.truth.has_roc else table


def with_questions(tables: Mapping[Any, Any]) -> Any:
    """Put each question's table, or row, under the one before. A study without questions has one, under `None`."""
    if None in tables:
        return tables[None]
    if isinstance(next(iter(tables.values())), pd.Series):
        return pd.DataFrame.from_dict(dict(tables), orient="index").rename_axis("question")
    return pd.concat(tables, names=["question"])


def share_table(fit: Record, shares: Estimate, prob: float) -> pd.Series | pd.DataFrame:
    """Tabulate each class's share with its interval. A truth that is negative or positive gives the positive row."""
    table = pd.DataFrame(shares.columns(prob), index=pd.Index(fit.layout.classes, name="label"))
    return table.iloc[1].rename("prevalence") if fit.layout.truth.has_roc else table


def class_table(fit: Record, new: Ratings | None) -> pd.DataFrame:
    """Tabulate the probability of each class for each of these new items, or for the fit's own."""
    if new is None:
        items, values = fit.ratings.items, fit.class_chances
    else:
        items, values = new.items, class_probabilities(fit.model, fit.item_draws, design_of_new(fit, new))
    return pd.DataFrame(values, index=items, columns=pd.Index(fit.layout.classes, name="label"))


def roc_table(fit: Record, prob: float, annotators: Iterable[Any] | None) -> pd.DataFrame:
    """Tabulate the operating points and ROC curves of these annotators, or of all."""
    fit.require_binary("An ROC curve")
    ids = fit.annotator_ids
    who = np.arange(len(ids)) if annotators is None else rated.positions(ids, annotators, "annotator")
    return points_and_curves(fit, who, prob)


def design_of_new(fit: Record, new: Ratings) -> Design:
    """Build the design of new ratings."""
    return fit.model.for_new_items(in_fitted_coding(fit, new), fit.layout)


def in_fitted_coding(fit: Record, new: Ratings) -> Ratings:
    """Return new ratings with the fit's own questions and annotators, where one more annotator is all the others."""
    known = match_ids(fit.annotator_ids, new.annotators)
    n_fitted = len(fit.annotator_ids)
    strangers = new.annotators[known < 0]
    _require_conditions(fit, new, strangers)
    codes = np.where(known < 0, n_fitted, known).astype(np.int32)[new.annotator_codes]
    share = (codes == n_fitted).sum() / max(len(codes), 1)
    if share > 0.5:
        message = (
            f"{share:.0%} of the new ratings are by annotators whom the fit has not seen, and who count as average "
            f"ones: {listed(strangers, 3)}. Check their spelling against the fit's: {listed(fit.annotator_ids, 3)}."
        )
        warn_all([message])
    if new.probabilities is not None and "trust" not in fit.values:
        warn_all(["The fit has not learned how far to trust any probabilities, so those of the new items are ignored."])
    if new.probabilities is None and "trust" in fit.values:
        warn_all(["The fit had probabilities= and the new items have none, so only their ratings count."])
    if fit.layout.scale.own:
        new = on_own_scales(fit.layout.scale.own, new, known)
    new = replace(new, annotators=pd.RangeIndex(n_fitted + 1), annotator_codes=_with_stretches(fit, new, codes))
    if fit.layout.questions:
        new = _with_fitted_questions(fit, new)
    return with_fitted_features(fit, new) if fit.model.uses_features else new


def _with_stretches(fit: Record, new: Ratings, codes: IntArray) -> IntArray:
    """New work is an annotator's latest, unless its date is before their change.

    Numbers may begin again with each batch, so they date only the ratings of items that were fitted.
    """
    changes, times = fit.study.changes, new.times
    if not changes or times is None or getattr(times, "tz", "") != getattr(changes[0].since, "tz", ""):
        return codes
    if not isinstance(times, pd.DatetimeIndex):
        is_fitted = match_ids(pd.Index([]) if fit.data is None else fit.data.items, new.items) >= 0
        times = times.where(is_fitted[new.item_codes])
    return stretch_codes(codes, times, changes, len(fit.people))


def _with_fitted_questions(fit: Record, new: Ratings) -> Ratings:
    assert new.questions is not None
    fitted = pd.Index(fit.layout.questions)
    known = match_ids(fitted, new.questions)
    if (known < 0).any():
        raise DataError(
            f"{new.source}: the fit has not seen the question {listed(new.questions[known < 0], 5)}. It knows "
            f"{listed(fitted)}. Correct the name, or fit again with that question."
        )
    question = pd.Categorical.from_codes(known[new.question_codes], fitted)
    return replace(new, item_data=new.item_facts.assign(question=question))


def _require_conditions(fit: Record, new: Ratings, strangers: pd.Index) -> None:
    """A fitted annotator would count as an average one, if the new batch left out their condition."""
    if fit.conditions is None:
        return
    readers = pd.Index(fit.conditions["reader"].unique())
    bare = strangers[match_ids(readers, strangers) >= 0]
    if len(bare):
        raise DataError(
            f"{new.source}: the fit knows {listed(bare, 3)} under each condition, and these ratings have none. "
            f"Give them a column of conditions, and name it with {option('condition')}."
        )


def rated_by(data: Ratings, annotators: Iterable[Any], fitted: pd.Index) -> Ratings:
    """Return the same items with the ratings of these annotators only, who may be none."""
    wanted = list(annotators) if pd.api.types.is_list_like(annotators) else [annotators]
    found = match_ids(data.annotators, wanted) if wanted else np.empty(0, dtype=int)
    absent = [name for name, position in zip(wanted, found, strict=True) if position < 0]
    if absent:
        rated.positions(fitted, absent, "annotator")  # a name that neither knows is a slip
    return data.take(np.isin(data.annotator_codes, found))
