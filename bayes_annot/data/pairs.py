"""The container of pairwise comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.phrases import as_html, counted
from bayes_annot.data.scale import Label

ANSWERS = ("left", "tie", "right")
LEFT, TIE, RIGHT = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """Who preferred which of two objects, and on which prompt. Made by `read_pairs`, and never changed afterwards."""

    objects: pd.Index
    annotators: pd.Index
    left_codes: IntArray  # (comparison,) positions in `objects`
    right_codes: IntArray
    annotator_codes: IntArray
    answer_codes: IntArray  # (comparison,) positions in ANSWERS
    prompts: pd.Index | None = None
    prompt_codes: IntArray | None = None
    reference: tuple[Label, ...] = ()
    """These are the annotators whose common judgement is the truth."""
    facts: pd.DataFrame = field(default_factory=pd.DataFrame)
    """These are the further columns, which a formula may use."""
    source: str = "the comparisons"
    options: Mapping[str, Any] = field(default_factory=dict)
    """These are the columns that were read, so that further comparisons are read alike."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for codes in (self.left_codes, self.right_codes, self.annotator_codes, self.answer_codes, self.prompt_codes):
            if codes is not None:
                codes.setflags(write=False)

    def __len__(self) -> int:
        return len(self.left_codes)

    def to_frame(self) -> pd.DataFrame:
        """One row a comparison: annotator, left, right, winner, any prompt, and the further columns."""
        columns = {
            "annotator": self.annotators.take(self.annotator_codes),
            "left": self.objects.take(self.left_codes),
            "right": self.objects.take(self.right_codes),
            "winner": pd.Index(ANSWERS).take(self.answer_codes),
        }
        if self.prompts is not None and self.prompt_codes is not None:
            columns["prompt"] = self.prompts.take(self.prompt_codes)
        return pd.DataFrame(columns).join(self.facts.drop(columns=list(columns), errors="ignore"))

    @property
    def size_text(self) -> str:
        """This says how much there is of everything."""
        text = f"{counted(len(self), 'comparison')} of {counted(len(self.objects), 'object')}"
        text += f" by {counted(len(self.annotators), 'annotator')}"
        return text if self.prompts is None else f"{text} on {counted(len(self.prompts), 'prompt')}"

    @property
    def answers_text(self) -> str:
        """This says how often each answer was given."""
        left, tie, right = np.bincount(self.answer_codes, minlength=len(ANSWERS))
        return f"Answers: {left:,} for the left, {right:,} for the right, and {counted(tie, 'tie')}."

    def __repr__(self) -> str:
        return "\n".join([f"Pairs: {self.size_text}", self.answers_text, *self.notes, *self.warnings])

    def _repr_html_(self) -> str:
        lines = [self.answers_text, *self.notes, *(f"Warning: {text}" for text in self.warnings)]
        return as_html("Pairs", self.size_text, lines)
