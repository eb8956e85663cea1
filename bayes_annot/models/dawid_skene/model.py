"""The Dawid-Skene model: its options, and what it reports."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.composed import Composed
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.dawid_skene.response import Confusion
from bayes_annot.models.design import Design, Layout, labelled_design
from bayes_annot.models.draws import Draws, marked
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Pooled, is_pooled
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.protocols import Notation, Solver
from bayes_annot.models.study import Structure, Study
from bayes_annot.signatures import check_concentration, check_fields


@dataclass(frozen=True)
class DawidSkene(Composed):
    """Each annotator has a confusion matrix, and there is a class for each label (Dawid and Skene).

        z ~ Categorical(prevalence)
        P(rating = k | z) = confusion[annotator, z, k]

    The prior is on the log of each matrix:

        log confusion[z, k] = skill [k = z] + mix_up[z, k] + a constant

    `prevalence` is the concentration of a symmetric Dirichlet prior. The labels give the classes their names, so
    the prior expects annotators to beat chance, and only an ML fit is ever relabelled.
    """

    prevalence: float = 2.0
    skill: Pooled = Pooled(2.0, 1.0, 0.7)
    mix_up: Pooled = Pooled(0.0, 1.0, 0.5)

    name: ClassVar = "dawid_skene"
    roles: ClassVar = ("truth", "skill")
    has_free_tables: ClassVar = True

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence, 1)
        check_fields(self)

    def structure_of(self, data: Ratings, ratings_per_item: float | None) -> Structure:
        return Structure()  # the labels name the classes, so they have no direction

    def plain_design(self, data: Ratings) -> Design:
        return labelled_design(data)

    def page(self, study: Study) -> None:
        from bayes_annot.models.dawid_skene.graph import dawid_skene  # imports PyMC

        dawid_skene(self, study)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels
        response = Confusion({"skill": self.skill, "mix_up": (self.mix_up, n * n)}, n)
        return Parts(Classes(np.full(n, float(self.prevalence))), response)

    def ml_solver(self, design: Design) -> Solver:
        layout = design.layout
        return CountingSolver((layout.n_annotators, layout.n_levels, layout.n_levels), scalar_prevalence=False)

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        table = np.where(marked(draws, "lacks_class")[..., None, None], np.nan, draws["confusion"])
        return {"p": (("truth",), draws["prevalence"]), "pi": (("annotator", "truth", "response"), table)}

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """Name the classes of an ML fit so that they agree most with the labels."""
        if layout.has_gold or layout.has_probabilities or is_pooled(draws) or self.terms:
            return draws
        agreement = np.einsum("j,dc,djck->dck", layout.n_ratings, draws["prevalence"], draws["confusion"])
        order = np.array([_best_names(table) for table in agreement])
        return draws | {
            "prevalence": np.take_along_axis(draws["prevalence"], order, axis=1),
            "confusion": np.take_along_axis(draws["confusion"], order[:, None, :, None], axis=2),
        }


def _best_names(agreement: FloatArray) -> IntArray:
    """Return, for each label, the class that takes its name."""
    names = np.arange(len(agreement))
    if (agreement.argmax(axis=1) == names).all():
        return names
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    return linear_sum_assignment(agreement.T, maximize=True)[1]
