"""The chance that an item's truth is simply what one of its own ratings says.

    P(class | ratings) = (1 − face_value) × that by the model's link + face_value × the class's share of the votes

Where ratings can be checked against each other or against gold, the prior makes it small. Where they cannot, as with
one rating an item, nothing else could tell the model how good they are, and it keeps the labels to the ratings.
"""

from dataclasses import dataclass
from typing import Self

from scipy.special import logit

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.links import Evidence
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.study import FaceValuePrior, Structure


@dataclass(frozen=True, eq=False)
class FaceValue:
    """This is the mixture with the vote, for one study."""

    prior: Normal
    votes: FloatArray  # (level, class): what a rating at each level says
    overall: FloatArray  # (class,): its share of all the votes
    ratings_per_item: float

    @classmethod
    def of(cls, prior: FaceValuePrior, votes: FloatArray, layout: Layout, structure: Structure) -> Self:
        """Set the prior's median for this study. It falls as other ratings, or gold, can check the ratings."""
        median, sd, power, halving_gold = prior
        median *= structure.unchecked(layout, votes) ** power / (1 + layout.n_gold / halving_gold)
        overall = layout.usage.sum(axis=0) @ votes / layout.usage.sum()
        return cls(Normal("face_value_log_odds", logit(median), sd), votes, overall, structure.ratings_per_item)

    def vote(self, design: Design) -> FloatArray:
        """Return each class's share (row, class) of the rows' votes."""
        return design.level_shares @ self.votes

    def chances(self, parameters: Parameters, by_link: FloatArray, design: Design) -> FloatArray:
        """Mix the vote into P(class | ratings), which is (draw, row, class)."""
        vote = self.vote(design)
        by_link -= vote  # in place, as the array is large
        by_link *= 1 - parameters["face_value"][..., None, None]
        by_link += vote
        return by_link

    def shares(self, parameters: Parameters, by_link: FloatArray) -> FloatArray:
        """Mix the vote into the shares (..., class) of the classes."""
        chance = parameters["face_value"][..., None]
        return (1 - chance) * by_link + chance * self.overall

    def own_share(self, parameters: Parameters) -> FloatArray:
        """Return the chance that the truth is a given rating of the item. Other ratings count as the link does."""
        return parameters["face_value"] / max(self.ratings_per_item, 1)

    def joint(self, parameters: Parameters, by_link: FloatArray) -> FloatArray:
        """Mix an annotator's own vote into P(class, level), which is (..., annotator, class, level)."""
        own = self.own_share(parameters)[..., None, None, None]
        by_level = by_link.sum(axis=-2, keepdims=True)
        return (1 - own) * by_link + own * by_level * self.votes.T

    def evidence(self, parameters: Parameters, by_link: Evidence, rows: Design, by_class: FloatArray) -> Evidence:
        """Mix the vote into the likelihood of the rows' gold. Its own gradient is in the log odds."""
        chance = parameters["face_value"]
        by_vote = (self.vote(rows) * by_class).sum(axis=1, keepdims=True)

        def gradients(by_state: FloatArray) -> Parameters:
            by_row = chance * (1 - chance) * (by_state * (by_vote - by_link.by_state)).sum(axis=1)
            own = {
                self.prior.name: by_row.sum(keepdims=True),
                f"{self.prior.name}_information": by_row**2 @ (1 / rows.weight),
            }
            return by_link.gradients((1 - chance) * by_state) | own

        return Evidence((1 - chance) * by_link.by_state + chance * by_vote, gradients)
