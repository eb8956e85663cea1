"""What every model and baseline is: a frozen record of options, which knows how to read a study."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design, Layout, binary_design
from bayes_annot.models.draws import Draws
from bayes_annot.models.protocols import Fittable, JudgesItems, ScoresAnnotators

NAMED: dict[str, type["Model"]] = {}
"""These are the model classes that this process has defined. A saved fit holds only a name, and so runs no code."""


@dataclass(frozen=True)
class Model(Fittable, JudgesItems, ScoresAnnotators):
    """A model's fields are its options and priors. Its mathematics is in the three protocols."""

    name: ClassVar[str]
    assumption: ClassVar[str] = (
        "The model assumes that annotators err independently, so it is too sure if some items are hard for everyone."
    )
    """This says in a sentence what the model's intervals take for granted."""
    allows_hard_items: ClassVar[bool] = False
    """This says whether an item can be hard for every annotator at once."""
    has_free_tables: ClassVar[bool] = False
    """This says whether each cell of an annotator's table is a parameter, which then shows any habit of their own."""
    uses_features: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ()
    """These are the columns that `derived` adds to the table of annotators."""

    def __init_subclass__(cls) -> None:
        if "compose" in vars(cls) and "name" not in vars(cls):  # or its fits would open as its parent's
            cls.name = cls.__name__
        if "name" in vars(cls):
            NAMED[cls.name] = cls

    @property
    def is_density(self) -> bool:
        """If so, its likelihood is not a probability of the ratings, and cannot be compared with other models'."""
        return False

    @property
    def places_the_cut(self) -> bool:
        """This says whether it knows where positive begins, even if all the ratings lie in one half of the scale."""
        return True

    @property
    def positive_from(self) -> Any:
        """This is the level at which the user said that positive begins, or None."""
        return None

    def with_formulas(self, formulas: Any) -> Self:
        """Return the model with these formulas added to its own."""
        remedy = "Its features take their place" if self.uses_features else "Leave out the model"
        raise DataError(f'The model "{self.name}" takes no formulas. {remedy}.')

    def for_study(
        self, data: Ratings, *, with_prior: bool = True, ratings_per_item: float | None = None
    ) -> tuple[Ratings, Self]:
        """Return the ratings and the model, each with what formulas and the study's structure add.

        `ratings_per_item` is that of the whole study, if these ratings are a sample of it.
        """
        if data.reference:
            raise DataError(
                f'The model "{self.name}" would let other annotators outvote the reference. For a truth that is binary '
                "or a grade, leave out the model. For classes, give the labels that the reference agrees on as gold."
            )
        return data if data.covariates is None else replace(data, covariates=None), self

    def without_items(self) -> Self:
        """Return the model with nothing in it that came from single items."""
        return self

    def design(self, data: Ratings) -> Design:
        """Return the ratings in the form that this model computes on."""
        return binary_design(data)

    def for_new_items(self, data: Ratings, layout: Layout) -> Design:
        """Return the design of new ratings, whose annotators are the fit's and then one who stands for all others."""
        if len(layout.classes) > 2 and not layout.is_graded:  # gold may have shown that a scale's numbers are classes
            data = replace(data, scale=replace(data.scale, ordered=False))
        return replace(self.design(data), layout=replace(layout, has_gold=data.gold is not None), is_new=True)

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        """Return the labels along each dimension, other than item and annotator."""
        levels = list(layout.scale.bin_labels)
        coords = {"truth": list(layout.classes), "response": levels, "boundary": levels[1:]}
        return coords | {"question": list(layout.questions)} if layout.questions else coords

    def question_shares(self, draws: Draws, design: Design) -> FloatArray:
        """Return each class's share (draw, question, class) among the items of each question."""
        return design.question_means(self.item_probabilities(draws, design).swapaxes(0, 1)).swapaxes(0, 1)

    def to_pymc(self, data: Ratings, prevalence: Any = None, evidence: Any = None) -> Any:
        raise DataError(f'"{self.name}" is a baseline and has no PyMC model. Use "empirical_roc" or another model.')
