"""The table of agreement statistics: which of them suit a scale and a design, and what each is called."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.analysis.agreement import kappas
from bayes_annot.analysis.agreement.distances import Distance, Linear, Nominal, Quadratic
from bayes_annot.analysis.agreement.intra_rater import read_numbers, reread_sample, stratified_kappa
from bayes_annot.analysis.agreement.intraclass import intraclass_correlations
from bayes_annot.analysis.agreement.sample import UNDEFINED, Estimate, Reads, Sample, bootstrapped
from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Scale
from bayes_annot.data.subsets import by_question
from bayes_annot.errors import DataError
from bayes_annot.results.grades import level_numbers
from bayes_annot.results.intervals import check_prob

MOST_CATEGORIES = 12
"""On a longer ordered scale, exact agreement says little."""
MOST_FOR_CONGER = 50
"""With more annotators than this, Conger's kappa is all but Fleiss's."""

PERCENT_AGREEMENT = "Percent agreement"
OWN_RANKS = "Alpha of ranks within annotators"
INTRA_RATER = "intra-rater"

type Rows = dict[str, Estimate]


def inter_rater(data: Ratings, prob: float = 0.95) -> pd.DataFrame:
    """By any question, any condition and the statistic: `estimate`, `low` and `high`."""
    check_prob(prob)
    if data.questions is None:
        table = _by_condition(data, prob)
    else:
        each = zip(data.questions, by_question(data), strict=False)
        table = pd.concat({name: _by_condition(own, prob) for name, own in each if len(own)}, names=["question"])
    if table.empty:
        raise DataError(
            f"{data.source}: agreement takes at least two items that two annotators both rated, "
            "or that one annotator rated twice."
        )
    return table


def alpha_by_question(data: Ratings, prob: float) -> pd.DataFrame:
    """Tabulate the one Krippendorff's alpha of `inter_rater` that suits the scale, for each question that has any."""
    numbers, rows = level_numbers(data.scale) if data.scale.ordered else None, {}
    for name, own in zip(data.questions if data.questions is not None else (), by_question(data), strict=False):
        first = _first_reads(own)
        if first.n_paired_items > 1:
            with np.errstate(divide="ignore", invalid="ignore"):
                sample, is_nominal = bootstrapped(first, len(data.levels), numbers), numbers is None or len(numbers) < 3
                draws = kappas.krippendorff_alpha(sample, Nominal()) if is_nominal else kappas.ordinal_alpha(sample)
                rows[name] = sample.summary(draws, prob)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="question"), list(Estimate._fields), dtype=float)


def _reads(data: Ratings) -> Reads:
    return Reads(data.item_codes, data.annotator_codes, data.level_codes, data.cluster_codes[data.item_codes])


def _first_reads(data: Ratings) -> Reads:
    reads = _reads(data)
    return reads if data.is_anonymous or not len(data) else reads.take(read_numbers(reads) == 0)


def _by_condition(data: Ratings, prob: float) -> pd.DataFrame:
    reads = _reads(data)
    if data.condition is None:
        return _table(data, reads, prob)
    codes, names = pd.factorize(data.condition)
    condition = codes[data.annotator_codes]
    tables = {name: _table(data, reads.take(condition == code), prob) for code, name in enumerate(names)}
    return pd.concat(tables, names=["condition"])


def _table(data: Ratings, reads: Reads, prob: float) -> pd.DataFrame:
    scale = data.scale
    numbers = level_numbers(scale) if scale.ordered else None
    read_number = np.zeros(len(reads.item), dtype=np.int8) if data.is_anonymous else read_numbers(reads)
    first = reads.take(read_number == 0)  # a repeated read is no second opinion
    second = reads.take(read_number == 1)

    rows: Rows = {}
    with np.errstate(divide="ignore", invalid="ignore"):  # a statistic that is 0 / 0 is reported as undefined
        if first.n_paired_items > 1:
            rows |= _between_annotators(bootstrapped(first, len(scale.levels), numbers), scale, numbers, prob)
            if scale.own:
                rows[OWN_RANKS] = _alpha_of_own_ranks(first, prob)
        if len(np.unique(second.item)) > 1:
            sample = reread_sample(first, second, len(scale.levels), numbers)
            rows |= _within_annotators(sample, scale, numbers, prob)
    index = pd.Index(list(rows), name="statistic", dtype=str)
    return pd.DataFrame(list(rows.values()), index, list(Estimate._fields), dtype=float)


def _between_annotators(sample: Sample, scale: Scale, numbers: FloatArray | None, prob: float) -> Rows:
    weightings = _weightings(scale, numbers)
    draws = {}
    if _has_categories(scale):
        draws[PERCENT_AGREEMENT] = kappas.percent_agreement(sample)
    if sample.is_panel and sample.n_annotators <= MOST_FOR_CONGER:
        name = "Cohen's kappa" if sample.n_annotators == 2 else "Cohen-Conger kappa"
        for weights, distance in weightings.items():
            draws[_named(name, weights)] = kappas.cohen_kappa(sample, distance)
    if _has_categories(scale):
        draws["Fleiss's kappa"] = kappas.fleiss_kappa(sample)
        if len(scale.levels) > 1:
            for weights, distance in weightings.items():
                draws[_named("Gwet's AC2" if weights else "Gwet's AC1", weights)] = kappas.gwet_ac(sample, distance)
        draws["Krippendorff's alpha (nominal)"] = kappas.krippendorff_alpha(sample, Nominal())
    if numbers is not None and len(numbers) > 2:
        draws["Krippendorff's alpha (ordinal)"] = kappas.ordinal_alpha(sample)
        draws["Krippendorff's alpha (interval)"] = kappas.krippendorff_alpha(sample, Quadratic(numbers))

    rows = {name: sample.summary(values, prob) for name, values in draws.items()}
    return rows if numbers is None else rows | intraclass_correlations(sample, numbers, prob)


def _within_annotators(sample: Sample, scale: Scale, numbers: FloatArray | None, prob: float) -> Rows:
    draws = {}
    if _has_categories(scale):
        draws[_named(PERCENT_AGREEMENT, INTRA_RATER)] = kappas.percent_agreement(sample)
    for weights, distance in _weightings(scale, numbers).items():
        draws[_named("Cohen's kappa", INTRA_RATER, weights)] = stratified_kappa(sample, distance)
    return {name: sample.summary(values, prob) for name, values in draws.items()}


def _alpha_of_own_ranks(reads: Reads, prob: float) -> Estimate:
    """The interval alpha of each rating's mid-rank among its annotator's, which is blind to units and to leniency."""
    paired = reads.take(reads.is_paired)
    by_annotator = pd.Series(paired.level).groupby(paired.annotator)
    mid_ranks = (by_annotator.rank() - 0.5) / by_annotator.transform("size")
    numbers, level = np.unique(mid_ranks, return_inverse=True)
    if len(numbers) == 1:
        return UNDEFINED
    sample = bootstrapped(replace(paired, level=level), len(numbers), numbers)
    return sample.summary(kappas.krippendorff_alpha(sample, Quadratic(numbers)), prob)


def _has_categories(scale: Scale) -> bool:
    return not scale.ordered or len(scale.levels) <= MOST_CATEGORIES


def _weightings(scale: Scale, numbers: FloatArray | None) -> dict[str, Distance]:
    """The distances that suit the scale, by the name of their weights. On two levels they are all the same."""
    if numbers is None or len(numbers) <= 2:
        return {"": Nominal()}
    if not _has_categories(scale):
        return {"quadratic weights": Quadratic(numbers)}
    return {"": Nominal(), "linear weights": Linear(numbers), "quadratic weights": Quadratic(numbers)}


def _named(statistic: str, *qualifiers: str) -> str:
    listed = ", ".join(filter(None, qualifiers))
    return f"{statistic} ({listed})" if listed else statistic
