"""What is to be found if the user has not said, which model "auto" picks for it, and why."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_annot.analysis.selection.ambiguity import calibrated_expertise
from bayes_annot.analysis.selection.codes import are_codes
from bayes_annot.analysis.selection.diagnostic import are_independent_tests
from bayes_annot.data.phrases import listed, option
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.values import key
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.baselines import MeanRating
from bayes_annot.models.binormal.model import Binormal
from bayes_annot.models.dawid_skene.model import DawidSkene
from bayes_annot.models.empirical_roc.model import EmpiricalROC
from bayes_annot.models.formulas.syntax import checked
from bayes_annot.models.latent_grade.model import LatentGrade
from bayes_annot.models.latent_trait.model import LatentTrait
from bayes_annot.models.look_alike.model import LookAlike
from bayes_annot.reading.grades import exact_positions, lowest_positive
from bayes_annot.reading.scales.cuts import direction
from bayes_annot.reading.truth import asked_truth, with_truth

MOSTLY = 0.75
_CODES = (
    "ratings of one item show that neighbouring numbers are no more alike than distant ones, so they are taken for "
    "codes of classes"
)
_ORDERED = 'truth="binary" or "grade"'
TRUTH_OF: dict[type[Model], str] = {
    **dict.fromkeys([LatentTrait, EmpiricalROC, Binormal, MeanRating], "binary"),
    LatentGrade: "grade",
    LookAlike: "class",
    DawidSkene: "class",
}
"""For the models that find one kind of truth only."""


def reading_for(model: Model | None, options: dict[str, Any]) -> dict[str, Any]:
    """The options of `read`, with the truth and the deciding level that they or a named model imply."""
    truth, level = options.get("truth"), options.get("deciding_level")
    truth = asked_truth(truth, level, options.get("positive"), options.get("bins", "auto"))
    if isinstance(model, LatentTrait) and model.deciding_level is not None:
        if key(level) not in ("", key(model.deciding_level)):
            raise DataError(f"deciding_level={level!r} contradicts the model's, {model.deciding_level!r}. Give one.")
        if truth is None or (truth == "binary" and not isinstance(options.get("positive"), list | tuple)):
            return options | {"truth": "binary", "deciding_level": model.deciding_level}
    if truth is None and isinstance(model, LatentGrade | LookAlike):
        truth = "grade" if isinstance(model, LatentGrade) else "class"
    return options | {"truth": truth}


def choose_model(data: Ratings, formulas: Any = None) -> tuple[Ratings, Model, str]:
    """The ratings as their truth needs them, the model, and the reason for both."""
    truth, why = _truth(data)
    if truth == "binary":
        _require_binary(data)
    else:
        data = with_truth(data, truth)
    is_decided = "deciding_level" in data.options or ("positive" in data.options and data.gold is None)
    is_decided |= bool(data.reference)
    if truth == "grade":
        model: Model = LatentGrade()
    elif data.features is not None and data.probabilities is None and not (is_decided or formulas):
        model = calibrated_expertise(data)
        why = "the items have features. It allows that annotators who agree may all be misled"
    elif truth == "class" and "truth" in checked(formulas):
        model, why = DawidSkene(), f"{why}, and look_alike takes no formula for the truth"
    elif truth == "class" and data.questions is not None and len(data.questions) > 1:
        model, why = DawidSkene(), f"{why}, and look_alike takes one question"
    elif truth == "class":
        model = LookAlike()
    elif _is_mostly_known(data) and not is_decided:
        model, why = EmpiricalROC(), "the truth of most items is known, so annotators can be scored against it directly"
    elif "truth" in checked(formulas) and len(data.annotators) == 2 and not is_decided:
        model, why = EmpiricalROC(), "two annotators are told apart only if they err independently in every population"
    elif "truth" in checked(formulas) and not is_decided and are_independent_tests(data, formulas):
        model = EmpiricalROC()
        why = (
            "these look like diagnostic tests in several populations, and their errors show no dependence. For judges "
            "of a matter of degree, name latent_trait"
        )
    else:
        model = LatentTrait(deciding_level=_deciding_level(data))
        why = "it learns how far items range from clear to borderline, and which annotators to trust"
    return data, model, f'"auto" picked {model.name} because {why}.'


def named_model(data: Ratings, model: Model, asked: str | None) -> tuple[Ratings, Model]:
    """The ratings and the user's model, each with what the other says of the truth."""
    own = TRUTH_OF.get(type(model))
    if own is not None and asked is not None:
        require_truth(data, model, own, asked)
    if own == "binary" and data.options.get("truth", own) != own:
        data = with_truth(data, own)
    if isinstance(model, LatentTrait) and not model.places_the_cut:
        return data, replace(model, deciding_level=_deciding_level(data))
    if (
        asked == "binary"
        and _deciding_level(data) is not None
        and data.gold is None
        and not isinstance(model, LatentTrait)
    ):
        raise DataError(
            f"Without gold to cut, {option('deciding_level')} and a list in {option('positive')} belong to the model "
            f"latent_trait, not {model.name}."
        )
    return data, model


def require_truth(data: Ratings, model: Model, found: str, asked: str | None) -> None:
    if asked not in (None, found) and not data.scale.is_binary:
        finds = "negative or positive" if found == "binary" else f"a {found}"
        raise DataError(
            f'The truth of the model "{model.name}" is {finds} here, which contradicts {option("truth", asked)}. '
            "Leave out the model, and one that suits is picked."
        )
    if found != "binary" and data.probabilities is not None and data.probabilities.shape[1] != len(data.levels):
        raise DataError(
            f"{data.source}: the truth is a {found}, and the probabilities are of negative and positive. "
            f"Give a column for each of the levels {listed(data.levels)}, or ask for {option('truth', 'binary')}."
        )


def _truth(data: Ratings) -> tuple[str, str]:
    gold, asked = data.gold, data.options.get("truth")
    if data.scale.is_binary or asked == "binary":
        return "binary", ""
    if asked == "grade" and not data.scale.ordered:
        raise DataError(
            f"{data.source}: grades have an order, and that of {listed(data.levels)} is not known. List them from "
            f"lowest to highest with {option('levels')}, or ask for {option('truth', 'class')}."
        )
    if asked is not None:
        return asked, f"the truth is to be a {asked}"
    if not data.scale.ordered:
        return "class", "the labels have no order"
    if gold is not None and gold.binary is not None:
        return "binary", ""
    if gold is None:
        return ("class", f"{_CODES}. If they have an order, ask for {_ORDERED}") if are_codes(data) else ("binary", "")
    if len(used := np.unique((exact := exact_positions(gold))[~np.isnan(exact)])) <= 2 and gold.grade is None:
        raise DataError(
            f"{data.source}: the gold holds only {listed([data.levels[int(code)] for code in used])}, which are also "
            f"levels of the scale. If the truth is negative or positive, name the positive class with "
            f'{option("positive")}. If it is one of the levels, ask for {option("truth", "grade")} or "class".'
        )
    if gold.grade is None and are_codes(data):
        return "class", f'the gold uses the levels, and {_CODES}. If they have an order, ask for truth="grade"'
    if gold.grade is not None or not direction(data.levels):
        return "grade", "the gold is graded on the ratings' scale"
    return "grade", (
        "the gold uses the levels, and nothing in the ratings speaks against their order, though few ratings or three "
        'levels seldom can. If the numbers are codes of classes, ask for truth="class"'
    )


def _require_binary(data: Ratings) -> None:
    if not data.scale.ordered:
        remedy = (
            f"Name the positive one with {option('positive')}"
            if len(data.levels) == 2
            else f"List them from most negative to most positive with {option('levels')}"
        )
        raise DataError(f"{data.source}: a binary truth needs ordered ratings, unlike {listed(data.levels)}. {remedy}.")
    if data.gold is not None and data.gold.binary is None:
        raise DataError(
            f"{data.source}: the truth is to be negative or positive, and the gold is graded. Say where positive "
            f"begins with {option('deciding_level')}, or list the positive grades in {option('positive')}."
        )


def _deciding_level(data: Ratings) -> Any:
    if "positive" in data.options:
        return lowest_positive(data.scale, data.options["positive"])
    return data.options.get("deciding_level")


def _is_mostly_known(data: Ratings) -> bool:
    return data.gold is not None and data.gold.binary is not None and (data.gold.binary != UNKNOWN).mean() >= MOSTLY
