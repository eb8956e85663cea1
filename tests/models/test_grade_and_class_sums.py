"""The models of grades and classes against plain sums over all that is hidden, written from their docstrings."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from cases import prepared
from scipy.special import softmax
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.models.draws import as_draws

# Item 0 is read twice by annotator 0, and items 2 and 3 have the same ratings.
ROWS = [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 1, 0), (1, 2, 1), (2, 0, 3), (2, 2, 3), (3, 0, 3), (3, 2, 3), (4, 1, 1)]
N = 4


def looks(p):
    """For each hidden state: its prior, the class that it looks like, P(label | annotator) and P(truth)."""
    shares, same, favour = p["class_shares"], np.eye(N), np.exp(p["tilt"])
    alike = np.zeros((N, N))
    alike[np.triu_indices(N, 1)] = np.exp(p["likeness"])
    blends = np.outer(shares, shares) * (alike + alike.T)
    blends /= blends.sum()
    destination = (blends / blends.sum(1, keepdims=True) + shares) / 2
    slips = [((1 - rate) * same + rate * destination) * favour for rate in p["slip"]]
    for c in range(N):
        own, truth = p["clear_confusion"][:, c], [slip[c] / slip[c].sum() for slip in slips]
        yield p["look_shares"][0] * shares[c], c, own, truth[0]
        for look, d in product((1, 2), range(N)):
            sway = p["sway"][:, look - 1, None]
            yield p["look_shares"][look] * blends[c, d], c, (1 - sway) * own + sway * same[d], truth[look]
        for look in (3, 4):
            sway = p["sway"][:, look - 1, None]
            yield p["look_shares"][look] * shares[c], c, (1 - sway) * own + sway * p["guesses"], truth[look]


def places(p, trait):
    def by_grade(above):
        return -np.diff(np.r_[1, above, 0])

    weights = np.exp(trait.log_weights(p))
    scores = norm.ppf(1e-4 + (1 - 2e-4) * (weights.cumsum() - weights / 2))
    for weight, theta, position, score in zip(weights, trait.nodes, trait.positions, scores, strict=True):
        nearest = np.abs(np.arange(N) - position).argmin()
        hit = np.eye(N)[nearest]
        labels = [
            h * hit + (1 - h) * by_grade(norm.cdf(a * theta - c))
            for h, a, c in zip(p["hit_rate"], p["discrimination"], p["thresholds"], strict=True)
        ]
        judged = by_grade(norm.cdf(p["slope"] * score - p["cuts"]))
        yield weight, nearest, np.array(labels), p["truth_hit_rate"] * hit + (1 - p["truth_hit_rate"]) * judged


@pytest.mark.parametrize("with_probabilities", [False, True], ids=["ratings", "probabilities"])
@pytest.mark.parametrize("gold", [{}, {1: 0, 2: 1, 4: 3}], ids=["no gold", "gold"])
@pytest.mark.parametrize("model", [ba.LookAlike(), ba.LatentGrade()], ids=lambda model: model.name)
def test_likelihood_consensus_and_confusion_equal_plain_sums(model, gold, with_probabilities):
    rng = np.random.default_rng(4)
    given = pd.DataFrame(rng.dirichlet(np.ones(N), 5)) if with_probabilities else None
    table = pd.DataFrame(ROWS, columns=["item", "annotator", "rating"])
    data = ba.read(table, gold=gold or None, probabilities=given)
    model, design = prepared(replace(model, repeat_correlation=0.6), data)
    p = model.prior_draw(design.layout, rng)
    states = list(looks(p) if model.name == "look_alike" else places(p, model.parts(design.layout).states))
    evidence = np.ones((5, N))
    if with_probabilities:
        evidence = softmax(p["trust"] * np.log(given.to_numpy() + 1e-4) + p["trust_offset"], axis=1) / p["trust_mean"]

    joint = np.zeros((5, N))
    for item, (prior, apparent, labels, truth) in product(range(5), states):
        ratings = np.prod([labels[j, k] ** (1 / 1.6 if (i, j) == (0, 0) else 1) for i, j, k in ROWS if i == item])
        joint[item] += prior * evidence[item, apparent] * ratings * truth
    votes = np.zeros((5, N))
    for i, j, k in ROWS:
        votes[i, k] += 1 / 1.6 if (i, j) == (0, 0) else 1
    joint += p["face_value"] * (votes * (joint.sum(1) / votes.sum(1))[:, None] - joint)
    for item, truth in gold.items():
        joint[item] *= np.eye(N)[truth]
    log_likelihood = model.e_step(design.layout).expect(p, design).log_likelihood
    assert log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=1e-9)
    found = model.item_probabilities(as_draws(p), design)[0, design.row]
    np.testing.assert_allclose(found, joint / joint.sum(axis=1, keepdims=True), atol=1e-10)

    both = sum(prior * truth[:, None] * labels[:, None] for prior, _, labels, truth in states)
    own_vote = p["face_value"] * 5 / votes.sum()
    both += own_vote * (both.sum(axis=1, keepdims=True) * np.eye(N) - both)
    found = model.level_probabilities(as_draws(p), design.layout)[0]
    np.testing.assert_allclose(found, both / both.sum(axis=-1, keepdims=True), atol=1e-10)
    np.testing.assert_allclose(model.derived(as_draws(p), design)["accuracy"][0], np.einsum("jcc->j", both), atol=1e-10)


@pytest.mark.parametrize("model", [ba.LookAlike(), ba.LatentGrade()], ids=lambda model: model.name)
def test_simulated_ratings_and_truths_have_the_model_s_joint_distribution(model):
    model = replace(model, face_value=None)
    study = model.simulate(40_000, 2, N, seed=3)
    p, layout = study.parameters, model.design(study.ratings).layout
    states = looks(p) if model.name == "look_alike" else places(p, model.parts(layout).states)
    expected = sum(prior * np.einsum("t,a,b->tab", truth, *labels) for prior, _, labels, truth in states)
    wide = study.ratings.to_frame().pivot(index="item", columns="annotator", values="rating")
    found = np.zeros((N, N, N))
    np.add.at(found, (study.truth[wide.index] - 1, *(wide.to_numpy(int).T - 1)), 1 / len(wide))
    assert (np.abs(found - expected) < 5 * np.sqrt(expected / len(wide)) + 1e-4).all()
