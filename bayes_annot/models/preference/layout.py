"""What the model of preferences knows of a study, apart from its single comparisons."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.pairs import ANSWERS, LEFT, RIGHT, TIE, Pairs
from bayes_annot.models.formulas.terms import Terms

UNSEEN = -1
N_USUAL_PAIRS = 512
LEAST_IN_A_CELL = 1.2
"""If a comparison's objects are compared less often than this on its prompt, the prompt's effect looks like noise."""


class Comparisons(NamedTuple):
    """These are comparisons as positions in a layout. An annotator, prompt or cell that it lacks is UNSEEN."""

    left: IntArray
    right: IntArray
    annotator: IntArray
    prompt: IntArray
    left_cell: IntArray
    right_cell: IntArray
    is_judge: BoolArray
    """This marks those who may share a favour: with a reference, all who are outside it."""
    terms: FloatArray  # (comparison, term): of the formula for bias, and zero for a reference

    def take(self, rows: IntArray | slice) -> "Comparisons":
        """Return some of the comparisons."""
        return Comparisons._make(column[rows] for column in self)


@dataclass(frozen=True, eq=False)
class PairLayout:
    """A layout has the ids, and the counts that decide which of the model's effects a study can show."""

    objects: pd.Index
    annotators: pd.Index
    usage: IntArray  # (annotator, answer)
    n_comparisons: IntArray  # (object,)
    is_reference: BoolArray  # (annotator,)
    group: IntArray
    """Objects are in one group if a chain of comparisons links them. Groups are numbered from the largest."""
    usual_pairs: IntArray
    """This sample (pair, side) of the study's pairs is what all annotators' accuracies are measured on."""
    prompts: pd.Index
    """These are none unless objects are often compared again on a prompt."""
    cells: IntArray
    """A cell is an object on a prompt. These are the numbers prompt × objects + object of those that occur, rising."""
    terms: Terms | None = None

    @classmethod
    def of(cls, data: Pairs, formula: str | None) -> Self:
        """Describe a study."""
        n_objects, sides = len(data.objects), np.c_[data.left_codes, data.right_codes]
        usage = np.bincount(3 * data.annotator_codes + data.answer_codes, minlength=3 * len(data.annotators))
        links = sparse.coo_array((np.ones(len(data), bool), tuple(sides.T)), (n_objects, n_objects))
        group = connected_components(links, directed=False)[1]
        by_size = np.argsort(np.argsort(-np.bincount(group), kind="stable"))
        pairs = np.sort(sides.min(axis=1).astype(np.int64) * n_objects + sides.max(axis=1))
        usual = pairs[((np.arange(N_USUAL_PAIRS) + 0.5) * len(pairs) / N_USUAL_PAIRS).astype(int)]

        prompts, cells = pd.Index([], name="prompt"), np.empty(0, np.int64)
        if data.prompts is not None and data.prompt_codes is not None:
            found, n = np.unique(data.prompt_codes.astype(np.int64)[:, None] * n_objects + sides, return_counts=True)
            if len(found) > n_objects and np.average(n, weights=n) >= LEAST_IN_A_CELL:
                prompts, cells = data.prompts, found
        return cls(
            data.objects,
            data.annotators,
            usage.reshape(-1, len(ANSWERS)),
            np.bincount(sides.ravel(), minlength=n_objects),
            data.annotators.isin(data.reference),
            by_size[group],
            np.column_stack(np.divmod(usual, n_objects)),
            prompts,
            cells,
            None if formula is None else Terms.of("bias", formula, data.to_frame())[0],
        )

    @property
    def n_answers(self) -> IntArray:
        """This is each annotator's number of comparisons."""
        return self.usage.sum(axis=1)

    @property
    def shares(self) -> FloatArray:
        """This is each annotator's share of the comparisons."""
        return self.n_answers / self.usage.sum()

    @property
    def say(self) -> FloatArray:
        """This is each annotator's weight in the truth: their share of the reference's comparisons, or of all."""
        counted = self.n_answers * self.is_reference if self.is_reference.any() else self.n_answers
        return counted / counted.sum()

    @property
    def has_ties(self) -> bool:
        """This says whether anyone ever answered that two objects tie."""
        return bool(self.usage[:, TIE].any())

    @property
    def has_order(self) -> bool:
        """This is False if one side never won, as in a table that puts the winner first and so has lost the order."""
        return bool(self.usage[:, LEFT].any() and self.usage[:, RIGHT].any())

    def comparisons(self, data: Pairs) -> Comparisons:
        """Find the places of these comparisons, which may be new ones. An unknown object is UNSEEN too."""
        place = match_ids(self.objects, data.objects)
        left, right = place[data.left_codes], place[data.right_codes]
        annotator = match_ids(self.annotators, data.annotators)[data.annotator_codes]
        prompt = np.full(len(data), UNSEEN)
        if data.prompts is not None and data.prompt_codes is not None:
            prompt = match_ids(self.prompts, data.prompts)[data.prompt_codes]
        left_cell, right_cell = (self._cell(prompt, side) for side in (left, right))

        is_reference = np.r_[self.is_reference, False][annotator]
        terms = np.empty((len(data), 0))
        if self.terms is not None:  # they are not centred, so that a term of zero means no bias
            centred = self.terms.standardised(data.to_frame())
            terms = (centred + np.array(self.terms.centre) @ np.array(self.terms.rotation)) * ~is_reference[:, None]
        is_judge = ~is_reference & self.is_reference.any()
        return Comparisons(left, right, annotator, prompt, left_cell, right_cell, is_judge, terms)

    def _cell(self, prompt: IntArray, side: IntArray) -> IntArray:
        number = prompt.astype(np.int64) * len(self.objects) + side
        return np.where(prompt == UNSEEN, UNSEEN, pd.Index(self.cells).get_indexer(number))
