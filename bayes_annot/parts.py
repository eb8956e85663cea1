"""What a model of your own is made from. docs/contributing.md has an example."""

from bayes_annot.models.composed import Composed
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.parts.thresholds import Thresholds

__all__ = ["Classes", "Composed", "Parts", "Response", "Thresholds"]
