"""The model of grades of format 2, whose thresholds followed from the effects in another way."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import expit

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Layout
from bayes_annot.models.draws import Dims, Parameters
from bayes_annot.models.latent_grade.link import GradeLink
from bayes_annot.models.latent_grade.model import LatentGrade
from bayes_annot.models.latent_grade.response import HitOrJudge
from bayes_annot.models.latent_grade.trait import NODES_A_GRADE, GradedTrait
from bayes_annot.models.latent_trait.groups import InGroups
from bayes_annot.models.latent_trait.response import Grouped
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.numerics.backend import Backend
from bayes_annot.results.earlier.common import Earlier, in_raw_units, recast


@dataclass(frozen=True)
class EarlierGrade(Earlier, LatentGrade):
    """This is the model of grades as an earlier release fitted it.

        θ ~ a learned distribution along the scale, which may have a spike at each grade
        with probability hit_rate, the rating is the grade nearest to θ
        otherwise, P(rating > k | θ) = Φ(discrimination θ − thresholds[k])

    The truth is one more annotator. Leniency is in the units of the thresholds themselves.
    """

    name: ClassVar = "latent_grade"
    successor: ClassVar = LatentGrade

    def compose(self, layout: Layout) -> Parts:
        parts = super().compose(layout)
        trait = recast(parts.states, _WithSpikes)
        parts = replace(parts, states=trait, own_link=recast(parts.link, GradeLink, trait=trait))
        if not self.structure.reference:
            return replace(parts, response=recast(parts.response, _RawLeniency))
        response = in_raw_units(parts.response)
        assert isinstance(response, Grouped)
        return replace(parts, response=response, own_likelihood=InGroups(response))

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | {"link": ("link_coordinate",)}


class _RawLeniency(HitOrJudge):
    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        found = super().parameters(effects | {"leniency": effects["leniency"] / np.cosh(effects["acuity"])}, xp)
        return found | {"hit_rate": expit(effects["exactness"])}


class _WithSpikes(GradedTrait):
    @cached_property
    def basis(self) -> FloatArray:
        spikes = np.isin(self.positions, np.arange(self.n_grades)) - 1 / NODES_A_GRADE
        return np.vstack([super().basis, spikes])
