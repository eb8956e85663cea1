"""Ratings in the form that the models compute on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label, Scale
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.truth import BINARY, CLASSES, GRADES, Truth
from bayes_annot.numerics.rows import Rows, distinct_rows
from bayes_annot.numerics.threads import even_runs

ITEM_WEIGHT = "item_log_weight"
"""This names the parameter (item, class) that a user's own prevalence and evidence add to log P(class)."""
RATINGS_A_BLOCK, MOST_BLOCKS = 10_000, 16
"""An E-step shares blocks of rows between threads. Four times the ratings make twice as many blocks."""
PSEUDO_RATINGS = 10
"""An annotator's mean rating is drawn toward everyone's, as if they had so many more that were typical."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A layout is what a model needs to know of a whole data set. Its size does not grow with the items."""

    scale: Scale
    """This is the scale as the model sees it, which has no bins if each label is a class."""
    classes: tuple[Label, ...]
    usage: FloatArray  # (annotator, level): how often each annotator gave each level
    has_gold: bool
    vote_varies: bool
    is_graded: bool = False
    """This says whether the classes are the scale's levels, in their order."""
    has_probabilities: bool = False
    n_gold: int = 0
    """This is the number of fitted items that have gold."""
    questions: tuple[Label, ...] = ()
    question_sizes: tuple[int, ...] = ()
    """These are the numbers of fitted items that were asked each question."""

    @property
    def truth(self) -> Truth:
        """This is the kind of truth: negative or positive, a grade, or an unordered class."""
        if self.is_graded:
            return GRADES
        return BINARY if len(self.classes) == 2 and self.scale.ordered else CLASSES

    @property
    def n_annotators(self) -> int:
        """This is the number of annotators."""
        return self.usage.shape[0]

    @property
    def n_levels(self) -> int:
        """This is the number of levels, or of bins if the scale is binned."""
        return self.usage.shape[1]

    @cached_property
    def n_ratings(self) -> FloatArray:
        """This is the number of ratings by each annotator."""
        return self.usage.sum(axis=1)

    @property
    def level_ranks(self) -> FloatArray:
        """This is the share of all ratings below each level, with those at it counting half."""
        used = self.usage.sum(axis=0)
        return (used.cumsum() - used / 2) / used.sum()


@dataclass(frozen=True, eq=False)
class Design:
    """A design counts ratings by item and (annotator, level) cell. Items that look alike share one weighted row."""

    layout: Layout
    counts: sparse.csr_array  # (row, annotator × level)
    weight: FloatArray  # (row,): the number of items in it
    gold: IntArray  # (row,): the class, or UNKNOWN
    vote: FloatArray  # (row, class): the soft majority vote
    row: IntArray  # (item,): its row
    is_new: bool = False
    """These items were not fitted. The last annotator then stands for everyone whom the fit has not seen."""
    position: IntArray | None = None
    """This is each row's entry of `Ratings.positions`. Each item then has a row to itself."""
    probabilities: FloatArray | None = None
    """These are a classifier's probabilities (row, class), or NaN. Each item then has a row to itself."""

    covariates: FloatArray | None = None
    """These are each row's `Ratings.covariates`, as (row, term)."""
    repeat_correlation: tuple[float, ...] = (0.0,)
    """This says how far each annotator's ratings of one item share their error. The last value serves all others."""
    is_reversed: bool = False
    """This says that the gold shows low ratings to mean positive."""
    question: IntArray | None = None
    """This is each row's position in the layout's `questions`."""

    @property
    def n_rows(self) -> int:
        """This is the number of rows, which is at most that of the items."""
        return len(self.weight)

    @cached_property
    def cells_used(self) -> BoolArray:
        """This mask (annotator, level) marks the cells in which any of these rows has a rating."""
        used = np.zeros(self.counts.shape[1], dtype=bool)
        used[self.counts.indices] = True
        return used.reshape(-1, self.layout.n_levels)

    @cached_property
    def effective_counts(self) -> sparse.csr_array:
        """These are the counts in the likelihood. Each of an annotator's m ratings of an item has the weight
        1 / (1 + (m − 1) ρ), where ρ is their `repeat_correlation`."""
        if not any(self.repeat_correlation):
            return self.counts
        if (n_repeats := self.n_repeats) is None:
            return self.counts
        correlation = np.take(self.repeat_correlation, self.counts.indices // self.layout.n_levels, mode="clip")
        weighted = self.counts.data / (1 + (n_repeats - 1) * correlation)
        return sparse.csr_array((weighted, self.counts.indices, self.counts.indptr), self.counts.shape)

    @cached_property
    def n_repeats(self) -> FloatArray | None:
        """For each stored count, this is how often its annotator rated its item. It is None if nobody did so twice."""
        annotator = self.counts.indices // self.layout.n_levels
        is_new_pair = np.r_[True, np.diff(annotator) != 0][: len(annotator)]
        is_new_pair[self.counts.indptr[:-1][np.diff(self.counts.indptr) > 0]] = True
        if is_new_pair.all() and (self.counts.data == 1).all():
            return None
        pair = is_new_pair.cumsum() - 1
        return np.bincount(pair, self.counts.data)[pair]

    @property
    def has_item_priors(self) -> bool:
        """This says whether rows differ in their prior, for any reason but gold."""
        return any(own is not None for own in (self.position, self.probabilities, self.covariates, self.question))

    @cached_property
    def checked(self) -> IntArray:
        """These are the rows of whose class more is known than their ratings, from gold or a user's evidence."""
        return np.flatnonzero((self.gold != UNKNOWN) | (self.position is not None))

    @cached_property
    def checked_rows(self) -> Self:
        """This is the design of the `checked` rows alone."""
        return self.take(self.checked)

    @cached_property
    def by_question(self) -> list[tuple[int, IntArray, Self]]:
        """These are the questions that the rows answer, each with the positions and the design of its rows."""
        assert self.question is not None
        order = np.argsort(self.question, kind="stable")
        asked, starts = np.unique(self.question[order], return_index=True)
        return [
            (k, rows, self.take(rows)) for k, rows in zip(asked.tolist(), np.split(order, starts[1:]), strict=False)
        ]

    def question_means(self, values: FloatArray) -> FloatArray:
        """Average values (row, ...) over the items of each question."""
        assert self.question is not None
        weight = self.weight / np.bincount(self.question, self.weight)[self.question]
        shape = len(self.layout.questions), self.n_rows
        means = sparse.csr_array((weight, (self.question, np.arange(self.n_rows))), shape)
        return (means @ values.reshape(self.n_rows, -1)).reshape(-1, *values.shape[1:])

    @cached_property
    def prior_group(self) -> IntArray:
        """Rows with one prior form a group. A checked row has its own, and those come last, after any questions'."""
        if any(own is not None for own in (self.position, self.probabilities, self.covariates)):
            return np.arange(self.n_rows)
        group = np.zeros(self.n_rows, dtype=np.int32) if self.question is None else self.question.astype(np.int32)
        group[self.checked] = max(len(self.layout.questions), 1) + np.arange(len(self.checked))
        return group

    @cached_property
    def by_prior(self) -> Self:
        """This has a row to stand for each `prior_group`, with the weight of all its items."""
        if np.array_equal(self.prior_group, np.arange(self.n_rows)):
            return self
        weight = np.bincount(self.prior_group, self.weight)
        member = np.zeros(len(weight), dtype=int)
        member[self.prior_group] = np.arange(self.n_rows)
        return replace(self.take(member), weight=weight)

    @cached_property
    def blocks(self) -> list[Rows]:
        """These are the rows for an E-step."""
        counts = self.effective_counts
        # Each block has sums of its own for every cell and every prior, which must not outweigh its ratings.
        n_sums = max(10 * counts.shape[1], 3 * (int(self.prior_group.max(initial=0)) + 1))
        runs = even_runs(self.n_rows, min(np.sqrt(counts.nnz / RATINGS_A_BLOCK), counts.nnz / n_sums, MOST_BLOCKS))
        return [Rows(_run_of_rows(counts, run), self.weight[run], self.prior_group[run]) for run in runs]

    @cached_property
    def single_rows(self) -> Rows:
        """These are all the rows, each in a group of its own."""
        return Rows(self.effective_counts, self.weight, np.arange(self.n_rows))

    @cached_property
    def level_shares(self) -> FloatArray:
        """These are the shares (row, level) of each row's ratings. A row without ratings has everyone's shares."""
        counts, n_levels = self.effective_counts, self.layout.n_levels
        by_level = sparse.csr_array((counts.data, counts.indices % n_levels, counts.indptr), (self.n_rows, n_levels))
        shares = by_level.toarray()
        shares[np.diff(counts.indptr) == 0] = self.layout.usage.sum(axis=0)
        return shares / (shares @ np.ones(n_levels))[:, None]

    @cached_property
    def departures(self) -> sparse.csr_array:
        """These say how much higher each annotator rates a row than its other annotators do, as (row, annotator).

        A rating is scored by its level's rank, less the annotator's mean, in standard deviations. A departure is that
        score less the row's mean score, over the root of the row's number of ratings.
        """
        layout, counts = self.layout, self.effective_counts
        ranks = layout.level_ranks - 0.5
        sd = np.sqrt(layout.usage.sum(axis=0) @ ranks**2 / layout.usage.sum()) + 1e-9
        own_mean = np.r_[layout.usage @ ranks / (layout.n_ratings + PSEUDO_RATINGS), 0]

        annotator, level = np.divmod(counts.indices, layout.n_levels)
        row = np.arange(self.n_rows).repeat(np.diff(counts.indptr))
        score = (ranks[level] - own_mean[annotator]) / sd
        n_ratings = np.bincount(row, counts.data, self.n_rows)[row]
        row_mean = np.bincount(row, counts.data * score, self.n_rows)[row] / n_ratings
        departure = counts.data * (score - row_mean) / np.sqrt(n_ratings)
        with_newcomer = sparse.csr_array((departure, annotator, counts.indptr), (self.n_rows, layout.n_annotators + 1))
        return with_newcomer[:, :-1]

    @property
    def item_gold(self) -> IntArray:
        """This is each item's gold class, or UNKNOWN."""
        return self.gold[self.row]

    def without_gold(self) -> Self:
        """Return the same rows, to be judged by their ratings alone."""
        return replace(self, gold=np.full_like(self.gold, UNKNOWN))

    def take(self, rows: slice | IntArray) -> Self:
        """Return some of the rows, each standing for one item."""
        weight = self.weight[rows]
        counts = _run_of_rows(self.counts, rows) if isinstance(rows, slice) and not rows.step else self.counts[rows]
        return replace(
            self,
            counts=counts,
            weight=weight,
            gold=self.gold[rows],
            vote=self.vote[rows],
            position=None if self.position is None else self.position[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            covariates=None if self.covariates is None else self.covariates[rows],
            question=None if self.question is None else self.question[rows],
            row=np.arange(len(weight), dtype=np.int32),
        )

    def sorted_by(self, key: IntArray) -> Self:
        """Return the rows in this order. Work on a run of rows is quicker if they are alike."""
        order = np.argsort(key, kind="stable")
        return replace(self.take(order), row=np.argsort(order).astype(np.int32)[self.row])

    def mean_rank(self) -> FloatArray:
        """Return each row's mean rating, with each level scored by its rank. A row without ratings gets ½."""
        total = self.counts @ np.tile(self.layout.level_ranks, self.layout.n_annotators)
        rank = (total + 1e-9 / 2) / (self.counts.sum(axis=1) + 1e-9)
        return 1 - rank if self.is_reversed else rank


def item_log_weight(parameters: Parameters, position: IntArray | None) -> FloatArray | None:
    """Return any `ITEM_WEIGHT` of the rows at these positions among the fitted items, as (row, ..., class)."""
    if position is None or ITEM_WEIGHT not in parameters:
        return None
    return np.moveaxis(parameters[ITEM_WEIGHT][..., position, :], -2, 0)


def _run_of_rows(counts: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """Return `counts[rows]` without making a copy."""
    start, stop, _ = rows.indices(counts.shape[0])
    bounds = counts.indptr[start : max(start, stop) + 1]
    entries = slice(bounds[0], bounds[-1])
    # SciPy copies a small view of a large array. One that is made from its buffer does not show that it is a view.
    data = np.asarray(counts.data[entries].data)
    indices = np.asarray(counts.indices[entries].data)
    return sparse.csr_array((data, indices, bounds - bounds[0]), (len(bounds) - 1, counts.shape[1]))


def binary_design(data: Ratings, *, collapse: bool = True) -> Design:
    """Build the design for a truth that is negative or positive, with ratings on an ordered scale."""
    if not data.scale.ordered:
        raise DataError(
            f"{data.source}: the ratings {listed(data.levels)} have no known order, and this model needs one. "
            "List them from most negative to most positive with levels= (--levels), "
            'or use the model "dawid_skene" for unordered labels.'
        )
    if data.gold is not None and data.gold.binary is None:
        raise DataError(
            f"{data.source}: the gold has more than two classes or none that is plainly positive, and this model's "
            "truth is negative or positive. Read it with positive= (--positive) or deciding_level= (--deciding-level), "
            'or ask for truth="grade" or "class".'
        )
    scale = data.scale
    classes: tuple[Label, ...] = (0, 1)
    if len(scale.levels) == 2:
        classes = scale.levels
    elif data.gold:
        classes = data.gold.classes
    share = item_means(data, scale.votes(data))
    gold = data.gold.binary if data.gold else None
    vote = np.stack([1 - share, share], axis=1).reshape(len(data.items), 2)
    return _design(data, _counts(data, scale), scale, classes, gold, vote, collapse)


def labelled_design(data: Ratings, *, collapse: bool = True) -> Design:
    """Build the design for a truth that is one of the labels."""
    scale = data.scale.unbinned()
    if data.gold is not None and data.gold.level is None:
        raise DataError(
            f"{data.source}: this model's classes are the labels {listed(data.levels)}, and the gold does not use "
            'them. Give the gold as labels, or use an ordinal model such as "empirical_roc".'
        )
    counts = _counts(data, scale)
    gold = data.gold.level if data.gold else None
    vote = _shares_of_votes(counts, len(data.levels))
    return _design(data, counts, scale, scale.levels, gold, vote, collapse)


def graded_design(data: Ratings) -> Design:
    """Build the design for a truth that is one of the levels of an ordered scale or, on a long one, its bins."""
    scale = data.scale
    if not scale.ordered:
        raise DataError(
            f"{data.source}: the ratings {listed(data.levels)} have no known order, and grades need one. List them "
            'from lowest to highest with levels= (--levels), or ask for truth="class".'
        )
    if scale.own:
        raise DataError(f"{data.source}: grades need one scale for all annotators. Read the ratings with bins=10.")
    if data.gold is not None and data.gold.level is None:
        raise DataError(
            f"{data.source}: the grades are the levels {listed(data.levels)}, and the gold does not use them. Give "
            'the gold as grades, or ask for truth="binary".'
        )
    counts = _counts(data, scale)
    gold = data.gold.level if data.gold else None
    if gold is not None:
        gold = np.where(gold == UNKNOWN, gold, scale.bins[gold])
    vote = _shares_of_votes(counts, scale.n_bins)
    design = _design(data, counts, scale, scale.bin_labels, gold, vote, collapse=True)
    return replace(design, layout=replace(design.layout, is_graded=True))


def _shares_of_votes(counts: sparse.csr_array, n_levels: int) -> FloatArray:
    """Return each item's share of ratings at each level. The shares are even for an item without ratings."""
    shape = (counts.shape[0], n_levels)
    vote = sparse.csr_array((counts.data, counts.indices % n_levels, counts.indptr), shape).toarray()
    vote[np.diff(counts.indptr) == 0] = 1
    vote /= (vote @ np.ones(n_levels))[:, None]
    return vote


def item_means(data: Ratings, score: FloatArray) -> FloatArray:
    """Average a score from 0 to 1 over each item's ratings. An item without ratings gets ½."""
    n_ratings = np.bincount(data.item_codes, minlength=len(data.items))
    total = np.bincount(data.item_codes, score, minlength=len(data.items))
    return np.divide(total, n_ratings, out=np.full(len(total), 0.5), where=n_ratings > 0)


def _counts(data: Ratings, scale: Scale) -> sparse.csr_array:
    """Count the ratings in a sparse matrix of shape (item, annotator × level)."""
    cell = data.annotator_codes * np.int32(scale.n_bins)
    cell += scale.responses(data)
    shape = (len(data.items), len(data.annotators) * scale.n_bins)
    counts = sparse.csr_array((np.ones(len(cell), dtype=np.int32), (data.item_codes, cell)), shape)
    del cell  # with the narrow type above, this halves the peak of memory
    counts.data = counts.data.astype(float)
    return counts


def _design(
    data: Ratings,
    counts: sparse.csr_array,
    scale: Scale,
    classes: tuple[Label, ...],
    gold: IntArray | None,
    vote: FloatArray,
    collapse: bool,
) -> Design:
    """Assemble a design from each item's counts, gold and vote, and merge like items if `collapse` and data allow."""
    n_items = counts.shape[0]
    weight = np.ones(n_items)
    if gold is None:
        gold = np.full(n_items, UNKNOWN, dtype=np.int32)
    layout = Layout(
        scale,
        classes,
        usage=(weight @ counts).reshape(-1, scale.n_bins),
        has_gold=bool((gold != UNKNOWN).any()),
        vote_varies=bool((vote != vote[0]).any()),
        n_gold=int((gold != UNKNOWN).sum()),
    )
    row = np.arange(n_items, dtype=np.int32)
    design = Design(layout, counts, weight, gold, vote, row, position=data.positions, covariates=data.covariates)
    if data.questions is not None and (question := data.question_codes) is not None:
        sizes = tuple(np.bincount(question, minlength=len(data.questions)).tolist())
        layout = replace(layout, questions=tuple(data.questions.tolist()), question_sizes=sizes)
        design = replace(design, layout=layout, question=question)
    if data.probabilities is not None:
        layout = replace(layout, has_probabilities=bool(np.isfinite(data.probabilities).any()))
        probabilities = _by_class(data, data.probabilities, scale, len(classes))
        return replace(design, layout=layout, probabilities=probabilities)
    if not collapse or data.positions is not None:
        return design
    design = _collapsed(design)
    return design if design.question is None else design.sorted_by(design.question)


def _by_class(data: Ratings, probabilities: FloatArray, scale: Scale, n_classes: int) -> FloatArray:
    """Probabilities by level serve a truth that is a bin of levels, or their upper half."""
    if probabilities.shape[1] == n_classes:
        return probabilities
    if probabilities.shape[1] != len(scale.levels) or scale.own:
        raise DataError(
            f"{data.source}: the probabilities have {probabilities.shape[1]} columns, and the truth has {n_classes} "
            "classes. Give a column for each class."
        )
    votes = scale.response_votes()
    class_of_bin = np.c_[1 - votes, votes] if n_classes == 2 else np.eye(n_classes)  # (bin, class)
    return probabilities @ class_of_bin[scale.bins]


def _collapsed(design: Design) -> Design:
    """Merge items with the same ratings, gold, question and covariates."""
    group = design.gold
    if design.question is not None:
        group = np.unique(design.question * (len(design.layout.classes) + 1) + group, return_inverse=True)[1]
    if design.covariates is not None:
        group = np.unique(np.c_[group, design.covariates], axis=0, return_inverse=True)[1]
    alike = distinct_rows(design.counts, group)
    if alike is None:
        return design
    row, member = alike
    weight = np.bincount(row).astype(float)
    # A bin may straddle the scale's middle, so the items of one row can differ in their vote.
    vote = np.stack([np.bincount(row, share) for share in design.vote.T], axis=1) / weight[:, None]
    return replace(design.take(member), weight=weight, vote=vote, row=row)
