"""A link for each question, pooled around the study's own.

Ratings can overstate one question's truth and understate another's. So each question's cuts move by a shift, in
standard deviations of the truth's own variable, which gold for that question teaches:

    question_shift[question] ~ Normal(0, sd)
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.parts.links import Evidence, Link
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.protocols import added

SHIFT = "question_shift"


@dataclass(frozen=True, eq=False)
class QuestionLinks:
    """Each method answers for all the rows by asking the study's link, shifted, about each question's own."""

    link: Link
    n_questions: int
    sd: float

    @property
    def prior(self) -> Normal:
        """This is the prior of the shifts."""
        return Normal(SHIFT, 0, self.sd, (self.n_questions,), ("question",))

    def log_tables(self, parameters: Parameters) -> FloatArray:
        """Return log P(class | state, question), as (..., question, class, state)."""
        leading = np.broadcast_shapes(parameters["slope"].shape, parameters[SHIFT].shape[:-1])
        shift = np.moveaxis(np.broadcast_to(parameters[SHIFT], (*leading, self.n_questions)), -1, 0)
        return np.moveaxis(self.link.log_table(self.link.shifted(parameters, shift)), 0, -3)

    def chances(self, draws: Draws, states: FloatArray, design: Design) -> FloatArray:
        """Return `Link.chances`."""
        found = np.empty((max(len(states), len(draws[SHIFT])), design.n_rows, self.link.n_classes))
        for question, rows, own in design.by_question:
            found[:, rows] = self.link.chances(self._of(draws, question), states[:, rows], own)
        return found

    def by_insight(self, parameters: Parameters, states: FloatArray, design: Design) -> sparse.csr_array:
        """Return `Link.by_insight`."""
        each = [self.link.by_insight(self._of(parameters, k), states[rows], own) for k, rows, own in design.by_question]
        order = np.concatenate([rows for _, rows, _ in design.by_question])
        return sparse.vstack(each, format="csr")[np.argsort(order)]

    def evidence(self, parameters: Parameters, design: Design, by_class: FloatArray) -> Evidence:
        """Return `Link.evidence`, whose gradient in the link's log table has a first axis for the questions."""
        each = [self.link.evidence(self._of(parameters, k), own, by_class[rows]) for k, rows, own in design.by_question]
        likelihood = np.empty((design.n_rows, each[0].by_state.shape[1]))
        for (_, rows, _), evidence in zip(design.by_question, each, strict=True):
            likelihood[rows] = evidence.by_state

        def gradients(by_state: FloatArray) -> Parameters:
            of_links = np.zeros((self.n_questions, self.link.n_classes, by_state.shape[1]))
            others: Parameters = {}
            for (question, rows, _), evidence in zip(design.by_question, each, strict=True):
                own = evidence.gradients(by_state[rows])
                of_links[question] = own.pop("link")
                others = added(others, own)
            return others | {"link": of_links}

        return Evidence(likelihood, gradients)

    def _of(self, parameters: Parameters, question: int) -> Parameters:
        return self.link.shifted(parameters, parameters[SHIFT][..., question])
