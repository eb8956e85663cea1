"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any, Self

from bayes_annot.data import phrases
from bayes_annot.data.phrases import inert
from bayes_annot.models.design import Layout

ITEMS_FOLLOW = " The items: "
MOST_ITEMS = 20


@dataclass(frozen=True)
class Finding:
    """One reason for doubt."""

    name: str
    """What was checked, as a stable key: "dependence", "convergence", ..."""
    serious: bool
    """Whether the answer or its intervals may well be wrong because of it."""
    message: str
    remedy: str
    items: tuple[Any, ...] = ()
    """The items that it is about, worst first. The message ends with the first of them."""

    def about(self, items: Iterable[Any]) -> Self:
        items = tuple(items)
        return replace(self, message=f"{self.message}{ITEMS_FOLLOW}{listed(items, MOST_ITEMS)}.", items=items)

    def without_items(self) -> tuple[str, bool, str, str]:
        """What a fit keeps of it when it is saved with nothing of single items."""
        return self.name, self.serious, self.message.partition(ITEMS_FOLLOW)[0], self.remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


class Findings(list[Finding]):
    """A list of findings that prints as text."""

    def __repr__(self) -> str:
        return bulleted(f"{'Serious' if one.serious else 'Note'}: {one}" for one in self) or "The checks found nothing."


def for_hard_items(layout: Layout) -> str:
    """What to ask for, so that an item can be hard for every annotator at once."""
    if layout.truth.has_roc:
        return 'the model "latent_trait"'
    name, may_be_graded = layout.truth.name, layout.scale.ordered and not layout.is_graded
    return (
        f'the default model for truth="{name}" (--truth {name})'
        + ', or for "grade" if levels have an order' * may_be_graded
    )


def bulleted(sentences: Iterable[str]) -> str:
    wrap = {"initial_indent": "- ", "subsequent_indent": "  ", "break_on_hyphens": False, "break_long_words": False}
    return "\n".join(fill(inert(sentence), 100, **wrap) for sentence in sentences)  # type: ignore[arg-type]


def listed(ids: Iterable[Any], most: int = 5) -> str:
    return phrases.listed([str(name) for name in ids], most)
