"""`read`, the one door through which ratings come in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pandas as pd

from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import Ratings, has_questions, warn_all
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import as_list, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading.assemble import assemble
from bayes_annot.reading.facts import FACT_OPTIONS, with_facts
from bayes_annot.reading.features import with_features
from bayes_annot.reading.formats.encoding import decoding
from bayes_annot.reading.gold import add_gold, carried_over, oriented
from bayes_annot.reading.leaks import require_no_truth_among_features
from bayes_annot.reading.probabilities import as_frame, open_probabilities, with_probabilities
from bayes_annot.reading.questions import require_one_scale, with_question_facts
from bayes_annot.reading.scales.bins import Bins, kept_bins, with_bins
from bayes_annot.reading.scales.levels import apply_scale, categorical_levels, infer_scale
from bayes_annot.reading.scales.strays import require_no_stray
from bayes_annot.reading.scales.use import level_use
from bayes_annot.reading.sources import COLUMN_OPTIONS, source_entries
from bayes_annot.reading.truth import CUT_OPTIONS, asked_truth, gold_values, with_truth
from bayes_annot.signatures import Ids, checked

_EXTRAS = ("gold", "positive", "features", "probabilities")


@checked
def read(
    source: Any,
    *,
    item: Label | Sequence[Label] = None,
    annotator: Label | Sequence[Label] = None,
    rating: Label | Sequence[Label] = None,
    levels: Sequence[Label] | None = None,
    missing: Label | Sequence[Label] = None,
    count: Label = None,
    duplicates: str | None = None,
    bins: Bins = "auto",
    gold: Any = None,
    positive: Label = None,
    features: Any = None,
    format: str | None = None,
    probabilities: Any = None,
    truth: str | None = None,
    deciding_level: Label = None,
    condition: Label = None,
    cluster: Label = None,
    item_data: Any = None,
    annotator_data: Any = None,
    reference: Ids = None,
    question: Label = None,
    ticks: str | None = None,
    time: Label = None,
    encoding: str | None = None,
    header: bool = True,
) -> Ratings:
    """Read ratings from a file, a DataFrame, or a 2-D array or DataArray of items by annotators.

    Parameters
    ----------
    item, annotator
        The column that gives each, if its name does not say so. The values of a list of columns are joined with "/".
        `annotator=False` says that the ratings are anonymous.
    rating
        The column of ratings, or the annotators' columns in a wide table. Beside a column of annotators, several
        columns are one question each.
    levels
        The scale, from most negative to most positive. Any other value is then an error. With `ticks`, the labels.
    missing
        More values that mean "no rating".
    count
        The column that says how many times each row counts, or False if a column of such a name does not.
    duplicates
        What to do when an annotator rated an item more than once: "keep", "first", "last" or "error". Left out,
        the repeats are kept, unless another column tells them apart.
    bins
        What ordinal models see. "auto" groups more than 12 used levels into 10 to 20 bins, and gives each annotator
        their own where their scales differ; "common" and "own" settle that. A number is the most bins, and None never
        groups. A list holds the values at which new bins begin, and a mapping holds such a list by annotator.
    gold
        The known truth of some items: a Series or mapping by item, a path, or the name of a column.
        False leaves out the truth that an iMRMC study or a `Ratings` brings with it.
    positive
        The positive class of the gold, or of a scale with two levels. A list names all the grades that are positive.
    features
        Numbers that describe the items: a DataFrame indexed by item, a path or a 2-D array.
    format
        The layout ("long", "wide" or "grouped") or the kind of file, if the content does not settle it.
        "counts" is a row an item and a column a level, which holds its number of votes. It is never guessed.
    probabilities
        A model's, by item and level: a DataFrame indexed by item, a path or an array. For a truth that is negative or
        positive, one column will do.
    truth
        What is to be found: "binary", "grade" or "class". Left out, `fit` goes by the scale and the gold.
    deciding_level
        The lowest level that means positive. It makes the truth binary, and cuts gold that is graded.
    condition
        The column of the modality or prompt. Each reader counts as one annotator under each, "reader/condition".
        One called condition or modality needs no option, and False leaves it unused.
    cluster
        The column of the patient or document that each item belongs to, in the ratings' table or in `item_data`.
    item_data, annotator_data
        Facts for formulas and leaderboards: a DataFrame indexed by id, a path, or columns of the ratings' table.
    reference
        The annotators whose common judgement is the truth. The others cannot outvote them.
    question
        The column of the question, aspect or tag that a rating answers. One called question, aspect or criterion needs
        no option. Gold then names the question too, and tables by item are indexed by (item, question).
    ticks
        The text that joins the labels which were ticked, such as "|". A cell may also be a list, and an empty one means
        that nothing was ticked. Each label is a yes-or-no question.
    time
        The column of the time or the order of the work, as numbers or dates. One called time needs no option unless
        it holds durations, and nor does an export's own. False leaves it unused.
    encoding
        That of the text files in this call, such as "cp1252". Left out, each file's is detected.
    header
        False for a text file or a sheet that has no header. Its rows and columns are then numbered from 1.

    Raises
    ------
    DataError
        If the source cannot be read, or can be read in two ways. The message names the place and the remedy.
    """
    truth = asked_truth(truth, deciding_level, positive, bins)
    options = {"item": item, "annotator": annotator, "rating": rating, "count": count, "format": format}
    options |= {"header": header, "duplicates": duplicates, "levels": levels, "missing": missing, "gold": gold}
    facts = condition, cluster, item_data, annotator_data, reference, question, time
    options |= zip(FACT_OPTIONS, facts, strict=True)
    if ticks is not None:
        options, levels = options | {"ticks": ticks, "labels": levels, "levels": None}, None
    with decoding(encoding) as doubts:
        entries, left = source_entries(source, options)
        gold = left.get("gold")
        is_again = isinstance(source, Ratings)
        if is_again:
            missing = [*source.scale.missing, *as_list(missing)]
        stated = (
            categorical_levels(entries.rating.values, missing) if levels is None and entries.rating.ordered else levels
        )
        if stated is None and not is_again:
            require_one_scale(entries, missing)
        lists_levels = is_again or entries.options.get("format") == "counts"
        data = assemble(
            entries, partial(infer_scale, levels=stated, missing=missing, keep_unused=lists_levels), duplicates
        )
        one_scale = stated is not None
        if is_again and levels is None:
            one_scale &= source.scale.own is None
            bins = kept_bins(source) if isinstance(bins, str) and bins == "auto" else bins
        data = with_question_facts(data)
        use = cache(partial(level_use, data))
        data = with_bins(data, bins, use, one_scale=one_scale)
        if levels is None and not is_again and truth != "class":
            require_no_stray(data, use)
        if (
            positive is not None
            and levels is not None
            and len(data.levels) == 2
            and gold is None
            and entries.gold is None
        ):
            _check_agreement(data, positive)
        extras = {"gold": gold, "positive": positive, "features": features, "probabilities": probabilities}
        is_open = levels is None and (is_again or stated is None)
        data = _with_extras(data, source, entries.gold, extras, truth, deciding_level, may_add_levels=is_open)
        require_no_truth_among_features(data)
        data = with_facts(data, entries, left)
    return _warned(data, doubts)


def as_ratings(source: Any, options: Mapping[str, Any]) -> Ratings:
    """`read`, except that `Ratings` are not read again if at most their truth is asked for."""
    if not isinstance(source, Ratings) or options.keys() - {"truth", "deciding_level"}:
        return read(source, **options)
    deciding_level = options.get("deciding_level")
    data = with_truth(source, asked_truth(options.get("truth"), deciding_level), deciding_level)
    warn_all(doubt for doubt in data.warnings if doubt not in source.warnings)
    return data


def read_like(
    source: Any, scale: Scale, options: Mapping[str, Any], keeps_unrated: bool = False, /, **read_options: Any
) -> Ratings:
    """Read new ratings on an earlier reading's scale, and with its `options` where the source has those columns."""
    given = {name: value for name, value in read_options.items() if value is not None}
    allowed = {*COLUMN_OPTIONS, *_EXTRAS, *FACT_OPTIONS, "missing", "duplicates", "encoding", "header", "ticks"}
    if unknown := given.keys() - allowed:
        raise DataError(f"{listed(sorted(unknown))} cannot be set for new data, which takes the scale of the fit.")
    duplicates = given.get("duplicates", options.get("duplicates"))
    of_fit = {"levels": scale.levels, "missing": [*scale.missing, *as_list(given.get("missing"))]}
    with decoding(given.get("encoding")) as doubts:
        entries, left = source_entries(source, given | of_fit | {"duplicates": duplicates}, options)
        scale = replace(scale, missing=(*scale.missing, *map(parsed, as_list(given.get("missing")))))
        data = assemble(entries, partial(apply_scale, scale=scale), duplicates, keeps_unrated=keeps_unrated)
        data = with_question_facts(data)
        _require_questions_as_before(data, options)
        of_truth = ("truth", *CUT_OPTIONS)
        kept = {name: value for name, value in data.options.items() if name not in of_truth}
        data = replace(data, options=kept | {name: options[name] for name in of_truth if name in options})
        data = _with_extras(data, source, entries.gold, {name: left.get(name) for name in _EXTRAS})
        if len(scale.levels) == 2 and data.scale.levels[0] != scale.levels[0]:
            raise DataError(f"{option('positive')} cannot turn over the scale of the fit, {listed(scale.levels)}.")
        data = with_facts(data, entries, left)
    return _warned(data, doubts)


def _require_questions_as_before(new: Ratings, earlier: Mapping[str, Any]) -> None:
    if has_questions(earlier) and new.questions is None:
        raise DataError(
            f"{new.source}: the fit has questions, and these ratings do not say which they answer. Give them a column "
            f"of questions, and name it with {option('question')}."
        )
    if new.questions is not None and not has_questions(earlier):
        raise DataError(f"{new.source}: these ratings answer questions, and the fit has none. Fit again with them.")


def _warned(data: Ratings, doubts: list[str]) -> Ratings:
    data = replace(data, warnings=(*doubts, *data.warnings)) if doubts else data
    warn_all(data.warnings)
    return data


def _check_agreement(data: Ratings, positive: Label) -> None:
    if key(data.levels[0]) == key(positive):
        raise DataError(f"positive={shown(positive)} is the first of levels, which run from negative to positive.")


def _with_extras(
    data: Ratings,
    source: Any,
    own_gold: pd.Series | None,
    extras: Mapping[str, Any],
    truth: str | None = None,
    deciding_level: Label = None,
    *,
    may_add_levels: bool = False,
) -> Ratings:
    """Gold may cover the items that features or probabilities add, and may turn over the scale that those go by."""
    gold, positive, features, probabilities = (extras[name] for name in _EXTRAS)
    if isinstance(source, Ratings):
        if features is None and source.features is not None:
            features = pd.DataFrame(source.features.values, source.items, list(source.features.names))
        probabilities = as_frame(source) if probabilities is None else probabilities
    if data.questions is not None and (features is not None or probabilities is not None):
        name = option("features" if features is not None else "probabilities")
        raise DataError(f"{data.source}: {name} speaks of one question. Fit each question apart, from its own rows.")
    if features is not None:
        data = with_features(data, features)
    data, sheet = (data, None) if probabilities is None else open_probabilities(data, probabilities)
    if isinstance(source, Ratings) and gold is not False:
        data = carried_over(source, data)
    golds = [known for known in (own_gold, gold) if known is not None and known is not False]
    data = with_truth(data, truth or data.options.get("truth"), deciding_level)
    if not golds and data.gold is not None and pd.api.types.is_list_like(positive):
        data, golds = replace(data, gold=None), [gold_values(data)]
    for known in golds:
        data = add_gold(data, known, positive, may_add_levels=may_add_levels)
    data = oriented(data, positive) if positive is not None and not golds else data
    return data if sheet is None else with_probabilities(data, sheet, may_add_levels=may_add_levels)
