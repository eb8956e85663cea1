"""Sentences for the Methods, which follow the route that each number took."""

import numpy as np

from bayes_annot.results.estimates.cases import has_repeats, is_clustered
from bayes_annot.results.estimates.counted import weight_of_counts
from bayes_annot.results.estimates.design_effect import design_effect
from bayes_annot.results.record import Record

AUGMENTED = (
    "by augmented inverse-probability weighting: a logistic regression on the readers' mean ranks predicted each "
    "case's truth, and the verified cases corrected those predictions. This assumes that cases were verified at random "
    "or by their ratings"
)


def is_counted(fit: Record) -> bool:
    """Say whether every annotator's scores are the counts' own, and owe nothing to the model."""
    return bool(weight_of_counts(fit).min() == 1)


def about_scores(fit: Record) -> str:
    """Say how annotators' scores were counted, if any were."""
    weight = weight_of_counts(fit)
    if not weight.any():
        return ""
    is_complete = fit.run.size["gold"] == fit.run.size["items"]
    how = "counted against the known truth" if is_complete else f"counted against the gold {AUGMENTED}"
    left_out = "cluster" if is_clustered(fit) else "case"
    text = (
        f"AUCs (trapezoidal), sensitivities and specificities were {how}. Their standard errors came from the "
        f"jackknife, leaving out one {left_out} at a time, and their intervals are Jeffreys's for as many independent "
        "trials as give that error."
    )
    if is_counted(fit):
        return text
    weight = weight[: len(fit.people)]  # without the earlier work of any who changed
    n_counted, n_blended, n_modelled = (weight == 1).sum(), np.count_nonzero(weight % 1), (weight == 0).sum()
    text += f" That holds in full for {n_counted:,} of the {len(weight):,} annotators."
    if n_blended:
        text += f" For {n_blended:,} with less gold, the score is a weighted mean of that count and the model's."
    return text + f" For {n_modelled:,} with too little gold, it is the model's." * bool(n_modelled)


def about_contrasts(fit: Record, has_readers_at_large: bool) -> str:
    """Say how a difference between conditions, or from a reference, got its interval."""
    weight = weight_of_counts(fit)
    source = "the refits" if fit.run.method == "bootstrap" else "the posterior draws"
    if is_counted(fit):
        source = "the jackknife"
    elif fit.run.method in ("ml", "map") and not weight.all():
        return "Differences are those of the model's estimates, and have no intervals."
    elif weight.any():
        source += " and the jackknife, weighted as the scores were"
    text = f"Differences were paired by case, with their variance from {source}."
    if has_readers_at_large:
        text += (
            " For readers at large, readers and cases were both taken as random, by the method of Obuchowski and "
            "Rockette with Hillis's degrees of freedom."
        )
    return text


def about_the_design(fit: Record) -> str:
    """Say how the model's own intervals allow for clusters and for repeated reads."""
    sentences = []
    if has_repeats(fit) and any(fit.design.repeat_correlation):
        sentences.append("In the model, an annotator's repeated ratings of an item shared their error.")
    if is_clustered(fit) and fit.run.method == "bootstrap":
        sentences.append("Whole clusters were resampled.")
    elif design_effect(fit) is not None:
        what = "the items' clusters" if is_clustered(fit) else "repeated reads"
        what = what if "cluster" in fit.run.read_options or not fit.layout.questions else "the questions of one item"
        sentences.append(f"The model's intervals were widened for {what} by a sandwich estimator.")
    return " ".join(sentences)


def about_the_leaderboard(fit: Record) -> str:
    """Say how the groups' means were reached."""
    checks = ["the gold"] * bool(fit.run.size["gold"]) + ["the reference's ratings"] * bool(fit.study.reference)
    if fit.run.size["gold"] == fit.run.size["items"]:
        truth = "The leaderboard is the mean of each group's known truths."
    else:
        taught = (
            f"measured by an ordered probit regression on {' and '.join(checks)}" if checks else "left to its prior"
        )
        truth = (
            "For the leaderboard each group had a population of its own, annotators' favour for each group was "
            f"{taught}, and the unknown truths were drawn."
        )
    resampled = "clusters, so that groups are paired" if is_clustered(fit) else "items"
    return f"{truth} Its intervals are for new items, by the Bayesian bootstrap of the {resampled}."
