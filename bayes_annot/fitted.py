"""The result of every model and method."""

from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
import xarray as xr

from bayes_annot.data.pairs import Pairs
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.stretches import rejoined
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.preference.model import Preference
from bayes_annot.reading.read import read_like
from bayes_annot.results import consensus, storage, tables
from bayes_annot.results.confusion import confusion_table
from bayes_annot.results.effects import effect_table
from bayes_annot.results.files import write_together
from bayes_annot.results.lazy import all_groups
from bayes_annot.results.notation import parameter_table
from bayes_annot.results.pairs import standings
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.private import without_ratings
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_rated
from bayes_annot.signatures import Ids, with_checked_methods

if TYPE_CHECKING:
    from bayes_annot.analysis.checks.findings import Findings

type Scope = Literal["population", "rated"]
type Score = Literal["auc", "accuracy", "sensitivity", "specificity"]


@with_checked_methods
@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit`, `bootstrap` and `load` return.

    Estimates are means over the draws, and intervals are equal-tailed with probability `prob`. A point fit is one
    draw, and has NaN for each interval that it cannot give.
    """

    _fitted: Record | PairRecord

    @property
    def _record(self) -> Record:
        if isinstance(self._fitted, PairRecord):
            raise DataError(
                "This takes a fit of ratings, and has no meaning for pairwise comparisons. For those, ba.plots has "
                "ranking, head_to_head, annotators and position_bias, and ArviZ compares their datatrees."
            )
        return self._fitted

    @property
    def _pairs(self) -> PairRecord:
        if isinstance(self._fitted, Record):
            raise DataError("This takes a fit of pairwise comparisons. To rank systems by their ratings, use mean_by.")
        return self._fitted

    @property
    def model(self) -> Model | Preference:
        """The model, with its options and priors."""
        return self._fitted.model

    @cached_property
    def data(self) -> Ratings | Pairs | None:
        """The `Ratings` or `Pairs`, or `None` if the fit was saved without them."""
        data = self._fitted.data
        return rejoined(data) if isinstance(data, Ratings) else data

    @property
    def method(self) -> str:
        """The method that made the fit. If "auto" was asked for, this is the one that it picked."""
        return self._fitted.run.method

    @property
    def seed(self) -> int:
        """The seed that reproduces the fit, whether it was given or drawn."""
        return self._fitted.run.seed

    @property
    def log_likelihood(self) -> float:
        """Of the ratings and gold, with the truth summed out, at the estimate."""
        return self._fitted.run.log_likelihood

    @property
    def converged(self) -> bool:
        """EM reached its tolerance or, under NUTS, the chains passed every diagnostic."""
        return self._fitted.run.converged

    @property
    def n_iter(self) -> int:
        """EM's passes over the data."""
        return self._fitted.run.n_iter

    @property
    def warnings(self) -> tuple[str, ...]:
        """The doubts raised in reading and fitting."""
        return self._fitted.run.warnings

    @cached_property
    def datatree(self) -> xr.DataTree:
        """The fit in ArviZ's layout. Its log likelihood by item, prior and predictive draws are computed when read."""
        root = xr.Dataset(attrs=storage.description(self._record))
        return xr.DataTree.from_dict({"/": root, **all_groups(self._record)})

    def consensus(self, prob: float = 0.95) -> pd.DataFrame:
        """By item: `probability` of positive (of `label`, with several classes), `low`, `high`, `label`, ...

        With grades it adds the `expected` grade, and an interval of grades from `grade_low` to `grade_high`.
        """
        return self._record.consensus(prob)

    def class_probabilities(self, new: Any = None, **read_options: Any) -> pd.DataFrame:
        """Soft labels: by item, the probability of each class or grade. `new` is a further batch, as in `predict`."""
        return tables.class_table(self._record, self._batch(new, read_options))

    def confusion(self, prob: float = 0.95, *, annotators: Ids = None) -> pd.DataFrame:
        """By annotator, truth and rating: the `estimate` of P(rating | truth), `low`, `high` and the expected `count`.

        `fit.confusion().loc["A", "estimate"].unstack()` is one annotator's matrix. It shows habits of their own, such
        as swapping two labels, even under a model that pools those away.
        """
        return confusion_table(self._record, prob, annotators)

    def annotators(self, prob: float = 0.95, scope: Scope = "population", items: Ids = None) -> pd.DataFrame:
        """By annotator: `auc` (with several classes, `accuracy`), `low`, `high`, `n_ratings`, and the model's own.

        Grades have both scores. `verdict` judges an annotator against guessing, and `below_crowd` against the others.
        `scope="population"` is about items yet to come. `scope="rated"` is what the annotator's own ratings would
        score if the truth of the items in hand, or of those in `items`, were revealed.

        An annotator who changed with time is scored on their work `since` then.
        """
        return tables.as_they_work_now(self._record, tables.annotator_table(self._record, prob, scope, items))

    def drift(self, prob: float = 0.95) -> pd.DataFrame:
        """By annotator: the score at the `start` and the `end` of their work, the `change`, `low`, `high` and `since`.

        The score is the AUC or, with classes, the accuracy. `since` is the time of a clear change. Where there is none
        it is missing, and the two halves of the work are compared. It needs ratings that were read with `time`.
        """
        from bayes_annot.analysis.drift.scores import drift_table

        return drift_table(self._record, prob)

    def prevalence(
        self, prob: float = 0.95, scope: Scope = "population", items: Ids = None
    ) -> pd.Series | pd.DataFrame:
        """The share of positives as `estimate`, `low` and `high`. With several classes, a table of those by class.

        With `scope="rated"` it is the share among the items in hand. `items` makes some of them a group, as in
        `prevalence_by`. With questions, each has its own rows.
        """
        if is_rated(scope, items):
            from bayes_annot.analysis.groups.prevalence import prevalence_in_hand

            return prevalence_in_hand(self._record, prob, items)
        return tables.prevalence_table(self._record, prob)

    def effects(self, prob: float = 0.95) -> pd.DataFrame:
        """By formula and term, the coefficient: `estimate`, `low`, `high`, and the `probability` that it is above 0."""
        return effect_table(self._record, prob)

    def conditions(
        self, prob: float = 0.95, *, by: str = "condition", score: Score | None = None, level: Ids = None
    ) -> pd.DataFrame:
        """The annotators' mean AUC (with classes, accuracy) under each condition, or each value of another fact.

        `score` and `level` are as in `contrast`.
        """
        from bayes_annot.analysis.comparisons.conditions import mean_scores

        return mean_scores(self._record, by, prob, score, level)

    def parameters(self, prob: float = 0.95) -> pd.DataFrame:
        """The estimates in the papers' notation, a row each: `parameter`, what it is of, `estimate`, `low`, `high`."""
        return parameter_table(self._record, prob)

    def roc(self, prob: float = 0.95, annotators: Ids = None, *, by: str | None = None) -> pd.DataFrame:
        """Operating points (`kind` "point": calling `threshold` and above positive) and curves (`kind` "curve").

        `fpr` and `tpr` are the false and true positive rates, with their bands in `_low` and `_high` columns.
        `by="condition"`, or any other fact about annotators, gives the mean curve of each of its values instead.
        """
        if by is not None:
            from bayes_annot.analysis.comparisons.conditions import mean_curves

            if annotators is not None:
                raise DataError("by= averages over all annotators. Leave out annotators=.")
            return mean_curves(self._record, by, prob)
        return tables.roc_table(self._record, prob, annotators)

    def predict(
        self, new_data: Any, prob: float = 0.95, *, annotators: Ids = None, **read_options: Any
    ) -> pd.DataFrame:
        """The consensus table of new items, without refitting. `new_data` is anything that `read` takes.

        It is read on the fit's own scale. An annotator whom the fit has not seen counts as one of the population.
        With `annotators`, only their ratings count.
        """
        fit = self._record
        new = self._read_new(new_data, read_options)
        if annotators is not None:
            new = tables.rated_by(new, annotators, fit.annotator_ids)
        return consensus.consensus_table(fit.model, fit.item_draws, tables.design_of_new(fit, new), new, prob)

    def _batch(self, source: Any, read_options: dict[str, Any], keeps_unrated: bool = False) -> Ratings | None:
        if source is None and read_options:
            raise DataError(f"{', '.join(read_options)} can only be set for a new batch. Pass its ratings too.")
        return None if source is None else self._read_new(source, read_options, keeps_unrated)

    def _read_new(self, source: Any, read_options: dict[str, Any], keeps_unrated: bool = False) -> Ratings:
        fit = self._record
        earlier = {name: value for name, value in fit.run.read_options.items() if name != "time" or fit.study.changes}
        new = read_like(source, fit.layout.scale, earlier, keeps_unrated, **read_options)
        if fit.run.by_item:
            warn_all(
                ["New items lack the prevalence or evidence by item that the PyMC model had, so only ratings count."]
            )
        return new

    def save(self, path: str | PathLike[str], *, ratings: bool = True) -> None:
        """Write netCDF that `load` and ArviZ open.

        With `ratings=False` the file holds nothing of single items, and no fact about annotators that the model does
        not use.
        """
        fit = self._record
        if not ratings:
            fit = without_ratings(fit, tuple(finding.without_items() for finding in self.check()))
        write_together({Path(path): partial(storage.write, fit)})

    def calibrate(self, gold: Any, *, positive: Any = None) -> "Fit":
        """A new fit that has also learned from these checked items. `gold` is as in `read`, and adds to any so far.

        A latent-trait fit learns only its link, without sampling again. Any other model is fitted again.
        """
        from bayes_annot.analysis.calibration import calibrate

        return Fit(calibrate(self._record, gold, positive))

    def next_gold(self, n: int = 40, *, by: Any = None, prob: float = 0.95) -> pd.DataFrame:
        """The `n` items whose truth would teach the fit most, in the order in which to check them.

        `by` aims at the leaderboard `mean_by(by)`. `width` is then the mean width that its intervals for the items in
        hand are expected to have once the items up to that row are checked.
        """
        from bayes_annot.analysis.calibration import next_gold
        from bayes_annot.analysis.groups.next_gold import next_gold_by

        return next_gold(self._record, n) if by is None else next_gold_by(self._record, n, by, prob)

    def check(self) -> "Findings":
        """Reasons to doubt the fit, in plain words, each with its remedy."""
        from bayes_annot.analysis.checks.suite import check

        return check(self._record)

    def summary(self, prob: float = 0.95) -> str:
        """A page of text: the answer, which doubts its intervals include, and any serious finding."""
        from bayes_annot.report.summary import summary

        return summary(self._record, prob)

    def classify(self, features: Any, prob: float = 0.95) -> pd.DataFrame:
        """A table like the consensus, from features alone. For models with features."""
        from bayes_annot.analysis.expertise.tables import classify

        return classify(self._record, features, prob)

    def expertise(self, features: Any = None, *, quantile: float | None = None) -> pd.DataFrame:
        """Items by annotators: how good each is on each item. `quantile` gives a bound in place of the mean."""
        from bayes_annot.analysis.expertise.tables import expertise

        return expertise(self._record, features, quantile)

    def best_annotator(self, features: Any = None, prob: float = 0.95) -> pd.DataFrame:
        """By item, the annotator to ask. Without `features`, for the fitted items."""
        from bayes_annot.analysis.expertise.tables import best_annotator

        return best_annotator(self._record, features, prob)

    def explain(self, items: Ids = None, prob: float = 0.95) -> pd.DataFrame:
        """Each item's log odds, split into the classifier's part and one part for each rating."""
        from bayes_annot.analysis.expertise.log_odds import explain

        return explain(self._record, items, prob)

    def weights(self, prob: float = 0.95) -> pd.DataFrame:
        """The weights of the classifier and of each annotator's expertise, by feature, in the user's units."""
        from bayes_annot.analysis.expertise.tables import weights

        return weights(self._record, prob)

    def agreement(self, prob: float = 0.95) -> pd.DataFrame:
        """By annotator, a score that needs no truth: how well the other ratings of an item predict theirs."""
        from bayes_annot.analysis.comparisons.agreement import agreement

        return agreement(self._record, prob)

    def contrast(
        self,
        a: Ids,
        b: Ids,
        prob: float = 0.95,
        *,
        readers: Literal["these", "any"] = "these",
        scope: Scope = "population",
        by: str | None = None,
        margin: float | None = None,
        score: Score | None = None,
        level: Ids = None,
    ) -> pd.Series:
        """The AUC (or accuracy) of `a` less that of `b`, and the probability that `a` is better. Lists are averaged.

        `readers="any"` speaks of readers at large. It takes two lists paired reader by reader, such as two modalities,
        or one annotator and a list of readers.

        With `by`, such as "condition", `a` and `b` are values of that fact about the annotators. `margin` adds
        `non_inferior`: the probability that `a` is not worse by more than that. `score` may be "sensitivity" or
        "specificity", if `level` and above is called positive.
        """
        from bayes_annot.analysis.comparisons.contrasts import contrast

        options: dict[str, Any] = {"by": by, "margin": margin, "score": score, "level": level}
        return contrast(self._record, a, b, prob, readers=readers, scope=scope, **options)

    def power(
        self,
        a: Ids,
        b: Ids,
        by: str | None = "condition",
        readers: Ids = None,
        items: Ids = None,
        difference: float | None = None,
        margin: float | None = None,
        prob: float = 0.95,
        *,
        score: Score | None = None,
        level: Ids = None,
    ) -> pd.DataFrame:
        """By numbers of `readers` and `items`: the `power` and `se` of a next study like this pilot.

        The test is that of `contrast(a, b, readers="any")`. It succeeds if the interval with probability `prob`
        excludes zero or, given a `margin`, lies above minus that. `difference` is the true one, by default the pilot's.
        """
        from bayes_annot.analysis.planning.power import power

        study: dict[str, Any] = {"readers": readers, "items": items, "difference": difference, "margin": margin}
        return power(self._record, a, b, by=by, prob=prob, score=score, level=level, **study)

    def partial_auc(self, max_fpr: float = 0.2, prob: float = 0.95) -> pd.DataFrame:
        """By annotator, the area under the ROC curve up to this false positive rate."""
        from bayes_annot.analysis.comparisons.operating import partial_auc

        return partial_auc(self._record, max_fpr, prob)

    def sensitivity(self, specificity: float = 0.9, prob: float = 0.95) -> pd.DataFrame:
        """By annotator, the sensitivity at this specificity."""
        from bayes_annot.analysis.comparisons.operating import sensitivity

        return sensitivity(self._record, specificity, prob)

    def operating_point(self, level: Ids, prob: float = 0.95) -> pd.DataFrame:
        """By annotator: `sensitivity`, `specificity`, `ppv` and `npv` if this level and those above are positive.

        `level` is on your own scale, whatever the bins. Where annotators' units differ, map each one to a level.
        """
        from bayes_annot.analysis.comparisons.operating_point import operating_point

        return operating_point(self._record, level, prob)

    def mean_by(
        self, groups: Any, prob: float = 0.95, scope: Scope = "population", *, bias: float | None = None
    ) -> pd.DataFrame:
        """A leaderboard: the pass rate or mean grade of each group of items, best first.

        It is about new items like these or, with `scope="rated"`, about those in hand. `groups` and `bias` are as in
        `prevalence_by`. Beside `estimate`, `low` and `high` are the `rank` with its interval, and in `beats_<group>`
        the chance of being above each other group. With questions, each has its own leaderboard.
        """
        from bayes_annot.analysis.groups.leaderboard import mean_by

        return mean_by(self._record, groups, prob, bias, scope)

    def prevalence_by(
        self, groups: Any, prob: float = 0.95, scope: Scope = "rated", *, bias: float | None = None
    ) -> pd.DataFrame:
        """The share of positives in each group of the items in hand or, with `scope="population"`, of items like them.

        `groups` is a column of `item_data`, a Series or mapping by item, or a function of an item's id. Annotators may
        be more lenient in one group than in another. `bias` is the prior's typical size of that, on the probit scale,
        and gold in a group measures it. It is 0.45, or 0 for the populations that a formula for the truth names.
        """
        from bayes_annot.analysis.groups.prevalence import prevalence_by

        return prevalence_by(self._record, groups, prob, bias, scope)

    def prevalence_difference(
        self, groups: Any, a: Any, b: Any, prob: float = 0.95, scope: Scope = "rated", *, bias: float | None = None
    ) -> pd.Series | pd.DataFrame:
        """The share of positives in group `a` less that in group `b`, and the probability that it is higher.

        `scope` and `bias` are as in `prevalence_by`. With questions, each has a row.
        """
        from bayes_annot.analysis.groups.prevalence import prevalence_difference

        return prevalence_difference(self._record, groups, a, b, prob, bias, scope)

    def decide(
        self, *, false_positive: float = 1.0, false_negative: float = 1.0, prob: float = 0.95, costs: Any = None
    ) -> pd.DataFrame:
        """By item, the label of least expected cost, given the cost of each kind of error.

        `costs` serves any truth: a frame or square array, with a row for each truth and a column for each decision.
        A frame's columns may name other decisions than the labels, such as "ask an expert".
        """
        from bayes_annot.analysis.planning.costs import decide

        return decide(self._record, false_positive, false_negative, costs, prob)

    def next_ratings(
        self,
        budget: int,
        new: Any = None,
        *,
        annotators: Ids = None,
        candidates: Any = None,
        per_annotator: int | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Which items to send to which annotators next: item, any question, annotator and the gain in information.

        `new` is a further batch of ratings, as in `predict`. The plan is then for its items, with no refit. An item
        that nobody has rated yet has a row with no annotator and no rating.

        `annotators` lists who is available, and `candidates` is a table of the allowed pairs of item and annotator.
        `per_annotator` is the most new ratings that any one annotator may be given.
        """
        from bayes_annot.analysis.planning.next_ratings import next_ratings

        batch = self._batch(new, read_options, keeps_unrated=True)
        return next_ratings(self._record, budget, annotators, candidates, per_annotator, batch)

    def expected_accuracy(self, ratings_per_item: Any = None, prob: float = 0.95) -> pd.DataFrame:
        """By number of ratings an item: `estimate`, `low` and `high` of the share of labels that would be right.

        That is in a batch of the same size, with items like these and the annotators as they work now. The numbers may
        go beyond the fit's own. By default they run from 1 to about twice that.
        """
        from bayes_annot.analysis.planning.accuracy import expected_accuracy

        return expected_accuracy(self._record, ratings_per_item, prob)

    def ranking(self, prob: float = 0.95) -> pd.DataFrame:
        """For pairs, by object and best first: `score`, `low`, `high`, `rank`, `rank_low`, `rank_high`, ...

        Scores are log odds, and average zero. `best` is the chance of being the best. Objects in groups that never met
        are scored and ranked within their `group`.
        """
        return standings.ranking(self._pairs, prob)

    def win_rate(self, prob: float = 0.95) -> pd.DataFrame:
        """For pairs, by object: `estimate`, `low` and `high` of its mean chance of beating each other object.

        That is on a new prompt and in either order, with a tie counting half. The judge is the reference or, without
        one, an annotator picked in proportion to their comparisons.
        """
        return standings.win_rate(self._pairs, prob)

    def head_to_head(self, objects: Ids = None) -> pd.DataFrame:
        """For pairs: the chance that each row beats each column, as in `win_rate`. `objects` picks up to 300."""
        fit = self._pairs
        chosen = standings.best_first(fit) if objects is None else positions(fit.layout.objects, objects, "object")
        return standings.head_to_head(fit, chosen)

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        by: str | None = None,
        margin: float | None = None,
        score: Score | None = None,
        level: Ids = None,
    ) -> None:
        """Write one HTML page that needs no network.

        `by` is the column of `item_data` to give a leaderboard for. By default it is "system" or "model", if present.
        `margin`, `score` and `level` set the endpoint of a study with conditions, as in `contrast`.
        """
        from bayes_annot.report.page import write_report
        from bayes_annot.report.sections import Asked

        write_report(self._record, path, title, Asked(by, margin, score, level))

    def _repr_html_(self) -> str:
        from bayes_annot.report.notebook import as_html

        return as_html(self._record)

    def __repr__(self) -> str:
        fit = self._record
        rows = f"labels for {len(fit.layout.questions):,} questions" if fit.layout.questions else "items"
        size = f"{fit.run.size['items']:,} {rows} by {len(fit.people):,} annotators"
        return f"<Fit: {fit.model.name} by {self.method}, {size}>"
