"""The empirical ROC model: its options, and what it reports."""

from dataclasses import dataclass
from typing import ClassVar

from bayes_annot.models.composed import Composed
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.empirical_roc.response import LogLinear
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.protocols import Solver
from bayes_annot.models.study import Study
from bayes_annot.signatures import check_concentration, check_fields


@dataclass(frozen=True)
class EmpiricalROC(Composed):
    """Each annotator has a free sensitivity and specificity at every threshold (Raykar and Yu).

        z ~ Bernoulli(prevalence)
        P(rating = k | z) = confusion[annotator, z, k]

    The sensitivity at threshold k is P(rating ≥ k | z = 1), so thresholds are ordered by construction.
    The prior is on the log of each table, with s a score that rises steadily along the scale:

        log confusion[z] = leniency s + habit + (z − ½)(skill s + shape) + a constant

    `habit` is an annotator's liking for single levels, and `shape` bends the ROC curve. `prevalence` is a Beta prior:
    one more than the imagined numbers of positive and of negative items.
    """

    prevalence: tuple[float, float] = (2.0, 2.0)
    skill: Pooled = Pooled(0.0, 2.5, 0.7)
    leniency: Pooled = Pooled(0.0, 1.5, 0.4)
    habit: Pooled = Pooled(0.0, 1.5, 0.6)
    shape: Pooled = Pooled(0.0, 1.0, 0.4)

    name: ClassVar = "empirical_roc"
    has_free_tables: ClassVar = True

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence)
        check_fields(self)

    def page(self, study: Study) -> None:
        from bayes_annot.models.empirical_roc.graph import empirical_roc  # imports PyMC

        empirical_roc(self, study)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels - 2
        kinds: Kinds = {
            "skill": self.skill,
            "shape": (self.shape, n),
            "leniency": self.leniency,
            "habit": (self.habit, n),
        }
        return Parts(Classes.two(self.prevalence), LogLinear(kinds, layout.n_levels))

    def ml_solver(self, design: Design) -> Solver:
        layout = design.layout
        return CountingSolver((layout.n_annotators, 2, layout.n_levels))
