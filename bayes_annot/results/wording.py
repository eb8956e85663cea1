"""How pages and plots speak of a model's consensus, which is a probability, and of a baseline's, which is not."""

from dataclasses import dataclass

from bayes_annot.models.generative import Generative
from bayes_annot.results.record import Record


@dataclass(frozen=True)
class Wording:
    """These are the phrases that describe one fit. The defaults are those for a model of the ratings."""

    quantity: str
    """This names what the consensus states, for an axis."""
    heading: str
    """This names the same, for a table."""
    fitted: str = "The {name} model, fitted by {method} to"
    passes: str = "Log likelihood {run.log_likelihood:,.2f} after {run.n_iter:,} passes."
    in_doubt: str = "The label is in doubt (under {sure:.0%} sure) for {items}."
    none_in_doubt: str = "The model is at least {sure:.0%} sure of every label."
    roughness: str = (
        "This quick fit gives one best guess at how annotators behave, and leaves out how far off that may be."
    )
    intervals: str = ""
    """If it is not empty, this takes the place of what the method says of its intervals."""


OF_A_BASELINE = {
    "fitted": "The {name} baseline, on",
    "passes": "",
    "in_doubt": "",
    "none_in_doubt": "",
    "roughness": "This is a simple baseline that weighs all annotators alike, and its scores are not probabilities.",
    "intervals": 'A baseline has intervals only with scope="rated", where its scores are taken for probabilities.',
}
"""These phrases replace the defaults for a baseline."""


def wording(fit: Record) -> Wording:
    """Choose the phrases that suit the fit's model and its kind of truth."""
    truth = fit.layout.truth
    if isinstance(fit.model, Generative):
        return Wording(*truth.probability)
    return Wording(*truth.vote, **OF_A_BASELINE)
