"""The scikit-learn face."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from expertise_cases import estimate, joint, study
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_annot as ba


def matrices(kind="bernoulli", n_items=150):
    _, table, features, truth = study(kind, n_items)
    return features, table.drop_duplicates().pivot(index="item", columns="annotator", values="rating"), truth


def test_it_is_the_model_fitted_to_the_same_labels():
    X, y, _ = matrices()
    y.iloc[:5] = np.nan
    fit = quick_fit(ba.read(y.to_numpy(), features=X), "expertise")
    classifier = ba.ExpertiseClassifier().fit(X, y)
    expected = fit.classify(X)
    np.testing.assert_allclose(classifier.predict_proba(X)[:, 1], expected["probability"], atol=1e-4)
    assert classifier.predict(X).tolist() == expected["label"].tolist()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(X), classifier.predict_proba(X))


def test_the_score_is_the_log_likelihood_per_label():
    X, y, _ = matrices()
    classifier = ba.ExpertiseClassifier().fit(X[:100], y[:100])
    found, held_out = estimate(classifier.fit_), y[100:].stack().dropna().astype(int).rename("rating").reset_index()
    total = sum(np.log(joint("bernoulli", found, X.loc[i], rows).sum()) for i, rows in held_out.groupby("item"))
    assert classifier.score(X[100:], y[100:]) == pytest.approx(total / len(held_out))
    assert classifier.score(X[100:], y[100:].iloc[:, ::-1]) == pytest.approx(total / len(held_out))


@pytest.mark.parametrize("noise", ["bernoulli", "gaussian", "ordinal"])
def test_the_score_is_a_probability_under_every_noise(noise):
    X, y, _ = matrices()
    classifier = ba.ExpertiseClassifier(noise).fit(X, y)
    chances = [np.exp(2 * classifier.score(X[:1], [[a, b, None, None, None]])) for a in (0, 1) for b in (0, 1)]
    assert sum(chances) == pytest.approx(1)


def test_a_grid_search_over_a_pipeline_finds_that_expertise_depends_on_the_input():
    X, y, truth = matrices(n_items=600)
    pipeline = make_pipeline(StandardScaler(), ba.ExpertiseClassifier())
    grid = {"expertiseclassifier__input_dependent": [False, True]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y.to_numpy())
    assert search.best_params_ == {"expertiseclassifier__input_dependent": True}
    assert np.mean(search.predict(X) == truth) > 0.72


def test_a_clone_has_the_options_and_no_fit():
    X, y, _ = matrices()
    original = ba.ExpertiseClassifier("gaussian", floor=0.4, levels=[0, 1]).fit(X, y)
    copy = clone(original)
    assert copy.get_params() == original.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)


def test_labels_may_be_text_or_have_a_code_for_gaps_and_features_may_be_sparse():
    X, y, _ = matrices("classes")
    numbered = ba.ExpertiseClassifier(missing=-1).fit(sparse.csr_array(X), y.fillna(-1).to_numpy(int))
    names = {1: "cat", 2: "dog", 3: "eel"}
    named = ba.ExpertiseClassifier().fit(
        X.set_axis(["id", "item"], axis=1), y.map(names.get).rename(columns="r{}".format)
    )
    assert named.classes_.tolist() == list(names.values())
    assert named.fit_.annotators().index.tolist() == ["r0", "r1", "r2", "r3", "r4"]
    np.testing.assert_allclose(
        named.predict_proba(X.set_axis(["id", "item"], axis=1)), numbered.predict_proba(X.values)
    )
    assert numbered.score(X.values, y.fillna(-1).to_numpy(int)) == pytest.approx(numbered.score(X.values, y))


def test_an_annotator_who_is_absent_from_the_training_fold_is_scored_as_a_newcomer():
    X, y, _ = matrices()
    classifier = ba.ExpertiseClassifier().fit(X, y.mask(np.tile(y.columns == 0, (len(y), 1))))
    assert classifier.fit_.annotators().index.tolist() == [1, 2, 3, 4]
    assert np.log(0.5) < classifier.score(X, y[[0]]) < 0


def test_bad_input_is_named():
    X, y, _ = matrices()
    with pytest.raises(ba.DataError, match="X has 150 rows and y has 100"):
        ba.ExpertiseClassifier().fit(X, y[:100])
    with pytest.raises(ba.DataError, match=r'"dose" is missing for the item "?5'):
        ba.ExpertiseClassifier().fit(X.assign(dose=X["dose"].mask(X.index == 5)), y)
    with pytest.raises(ba.DataError, match="two columns called"):
        ba.ExpertiseClassifier().fit(X, pd.concat([y, y], axis=1))
    with pytest.raises(ValueError, match="dose"):
        ba.ExpertiseClassifier().fit(X, y).predict(X[["age"]])
