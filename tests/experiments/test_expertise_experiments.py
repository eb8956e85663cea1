"""The paper's experiments, real crowd labels, and sampling."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from expertise_cases import study, uci
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.experiments import concatenation, cross_validate, majority, paper, simulate_specialists


@pytest.mark.parametrize("kind", ["bernoulli", "classes"])
def test_each_specialist_is_exact_on_one_cluster_and_errs_on_a_share_of_the_rest(kind):
    _, _, features, truth = study(kind, 200)
    features, truth = (part.rename(index="case {}".format) for part in (features, truth))
    made = simulate_specialists(features, truth[::-1], 4, flip=0.3, seed=1)
    labels = made.ratings.to_frame().pivot(index="item", columns="annotator", values="rating").loc[truth.index]
    assert made.truth.tolist() == truth.tolist()
    for annotator, wrong in labels.ne(truth, axis=0).items():
        own = made.parameters["cluster"] == annotator
        assert own.any()
        assert (wrong[own].sum(), wrong[~own].sum()) == (0, round(0.3 * (~own).sum()))
    rescaled = simulate_specialists(features * [1000, 1], truth.tolist(), 4, flip=0.3, seed=1)
    assert rescaled.ratings.to_frame().equals(made.ratings.to_frame())
    assert (quick_fit(made.ratings, "expertise").consensus()["label"] == truth).mean() > 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda truth: truth.drop(3), r'one value for each item, such as "?3'),
        (lambda truth: truth.tolist()[1:], "each of 30 items"),
        (lambda truth: truth.mask(truth.index == 4), r'missing for the item "?4'),
        (lambda truth: truth * 0, "only the class"),
    ],
)
def test_the_simulator_names_what_is_wrong_with_the_truth(change, message):
    _, _, features, truth = study(n_items=30)
    with pytest.raises(ba.DataError, match=message):
        simulate_specialists(features, change(truth))


def test_majority_hears_only_the_winner_and_concatenation_hears_everyone():
    features = np.repeat([[0.0], [1.0]], 200, axis=0)
    data = ba.read(np.repeat([[0, 0, 1], [1, 1, 0]], 200, axis=0), features=features)
    assert majority(data).predict_proba([[1.0]])[0, 1] > 0.97
    assert concatenation(data).predict_proba([[1.0]])[0, 1] == pytest.approx(2 / 3, abs=0.01)


def test_cross_validation_holds_each_item_out_once():
    _, _, features, truth = study(n_items=120)
    trials = cross_validate(features, truth, seeds=[0], n_folds=2)
    assert len(trials) == 2 * 8
    assert (
        trials.groupby("method")["truth"].apply(lambda folds: np.concatenate(list(folds)).sum()).eq(truth.sum()).all()
    )
    assert trials["auc"].between(0.6, 1).all()


def test_on_labelme_the_consensus_matches_dawid_skene_and_the_classifier_beats_the_vote(shared):
    folder = shared / "data" / "labelme"
    data = ba.read(folder / "ratings.csv", features=folder / "features.csv")
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"][data.items]
    ours = quick_fit(data, ba.Expertise("bernoulli")).consensus()
    theirs = quick_fit(ba.read(folder / "ratings.csv"), "dawid_skene").consensus()["label"]
    right, is_rated = ours["label"] == truth, ours["n_ratings"] > 0
    assert right[is_rated].mean() >= (theirs == truth[theirs.index]).mean()
    assert right[~is_rated].mean() > majority(data).score(data.features.values[~is_rated], truth[~is_rated])


@pytest.fixture(scope="module")
def means(shared):
    return paper.run(shared / "data", 5).groupby("method")[["auc", "consensus", "pick"]].mean()


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["Bernoulli", "Gaussian"])
def test_part_one_input_dependent_models_beat_the_baselines(means, noise):
    auc, consensus = means.loc[f"{noise}(x)", ["auc", "consensus"]]
    assert auc >= 0.915
    assert consensus >= 0.945
    assert auc > means.loc[["Majority", "Concatenation"], "auc"].max()
    assert consensus > means.loc[["Majority", "Bernoulli", "Gaussian"], "consensus"].max()


@pytest.mark.slow
def test_part_two_the_picked_annotator_beats_a_random_one(means):
    gain = means.loc["Best annotator"] - means.loc["Random annotator"]
    assert gain["pick"] >= 0.10
    assert gain["auc"] > 0


@pytest.mark.slow
def test_one_command_prints_the_tables_and_draws_the_figure(shared, tmp_path):
    command = [sys.executable, "-m", "bayes_annot.experiments"]
    options = ["--seeds", "1", "--figure", tmp_path / "roc.png"]
    done = subprocess.run([*command, shared / "data", *options], capture_output=True, text=True, check=True)
    assert all(f"| {name} | 0." in done.stdout for name in ("Bernoulli(x)", "Concatenation", "Best annotator"))
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
    failed = subprocess.run([*command, tmp_path], capture_output=True, text=True, check=False)
    assert failed.returncode == 2
    assert "there is no such file" in failed.stderr


@pytest.mark.slow
def test_nuts_mixes_on_cleveland_with_default_settings(shared):
    import arviz as az

    made = simulate_specialists(*uci(shared, "cleveland"), seed=0)
    fit = quick_fit(made.ratings, "expertise", "nuts")
    assert fit.datatree["sample_stats"]["diverging"].sum() == 0
    assert max(value.max() for value in az.rhat(fit.datatree["posterior"].to_dataset()).data_vars.values()) <= 1.01
    assert fit.converged


@pytest.mark.slow
def test_nuts_recovers_where_each_annotator_is_expert_from_ordinal_ratings():
    weights = 1.2 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    parameters = {"expertise_intercept": 1.8, "expertise_weights": weights, "classifier_intercept": 0}
    made = ba.Expertise().simulate(300, 4, 5, parameters=parameters | {"thresholds": [-1.2, -0.4, 0.4, 1.2]}, seed=0)
    actual = norm.cdf((1.8 + made.ratings.features.values @ weights.T) / np.sqrt(2))
    fit = quick_fit(made.ratings, "expertise", "nuts", draws=400, tune=400, chains=2)
    assert fit.expertise().corrwith(pd.DataFrame(actual)).min() > 0.9
    assert np.mean(fit.best_annotator()["annotator"] == actual.argmax(axis=1)) > 0.8
    covered = (fit.expertise(quantile=0.025) < actual) & (actual < fit.expertise(quantile=0.975))
    assert covered.to_numpy().mean() > 0.85
