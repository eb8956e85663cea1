import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayes_annot as ba


def test_a_random_state_seeds_the_classifier_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = (X[:, :1] + rng.normal(size=(40, 3)) > 0).astype(int)
    seeds = [ba.ExpertiseClassifier(random_state=np.random.RandomState(k)).fit(X, y).fit_.seed for k in (0, 0, 1)]
    assert seeds[0] == seeds[1] != seeds[2]


def noisy_labels(n_items=120):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_items, 2))
    truth = (X[:, 0] > 0).astype(int)
    y = np.where(rng.random((n_items, 3)) < 0.15, 1 - truth[:, None], truth[:, None]).astype(float)
    y[np.arange(n_items), rng.integers(3, size=n_items)] = np.nan
    return X, y, truth


def test_out_of_fold_probabilities_are_those_of_a_fit_without_the_fold():
    (X, y, truth), classifier = noisy_labels(), ba.ExpertiseClassifier()
    found = classifier.cross_val_proba(X, y, cv=3)
    np.testing.assert_allclose(found[:40], ba.ExpertiseClassifier().fit(X[40:], y[40:]).predict_proba(X[:40]))
    assert (found.argmax(axis=1) == truth).mean() > 0.85
    np.testing.assert_allclose(classifier.cross_val_proba(pd.DataFrame(X), pd.DataFrame(y), cv=3), found)
    np.testing.assert_allclose(classifier.cross_val_proba(sparse.coo_array(X), y.tolist(), cv=3), found, atol=1e-4)


RECODED_WRONGLY = {
    "gaps": lambda y: y,
    "a frame with gaps": pd.DataFrame,
    "a code for gaps": lambda y: np.nan_to_num(y, nan=-1).astype(int),
    "one annotator with gaps": lambda y: y[:, :1],
    "an annotator who always says 1": lambda y: np.column_stack([np.nan_to_num(y), np.ones(len(y))]),
}


@pytest.mark.parametrize("form", RECODED_WRONGLY.values(), ids=RECODED_WRONGLY)
def test_cross_val_predict_is_refused_where_it_changes_the_labels(form):
    X, y, _ = noisy_labels()
    classifier = ba.ExpertiseClassifier(missing=-1)
    for estimator in (classifier, make_pipeline(StandardScaler(), classifier)):
        with pytest.raises(ba.DataError, match="cross_val_proba"):
            cross_val_predict(estimator, X, form(y), cv=3, method="predict_proba")


def test_cross_val_predict_is_right_for_binary_labels_without_gaps():
    X, y, _ = noisy_labels()
    y, classifier = np.nan_to_num(y).astype(int), ba.ExpertiseClassifier()
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        found = cross_val_predict(classifier, X, y, cv=3, method="predict_proba")
    np.testing.assert_allclose(found[:, :2], classifier.cross_val_proba(X, y, cv=3))
    assert classifier.fit(X, y).classes_.tolist() == [0, 1]


def test_a_matrix_of_integers_from_0_predicts_as_a_frame_of_them_does():
    X, y, _ = noisy_labels()
    y = np.nan_to_num(y, nan=2).astype(int)
    of_matrix, of_frame = (ba.ExpertiseClassifier().fit(X, labels) for labels in (y, pd.DataFrame(y)))
    np.testing.assert_array_equal(of_matrix.predict(X), of_frame.classes_[of_frame.predict_proba(X).argmax(axis=1)])
    assert not hasattr(of_matrix, "classes_")


def test_the_truth_is_not_scored_as_one_annotators_labels():
    X, y, truth = noisy_labels()
    with pytest.raises(ba.DataError, match="accuracy_score"):
        ba.ExpertiseClassifier().fit(X, y).score(X, truth)


OWN_WORDS = "It is refused, by a message that names the place and not in scikit-learn's words"
NO_TAG = "The check reads the classifier's tags, which it lacks so that searches do not stratify by y"
EXPECTED_FAILURES = {
    "check_complex_data": OWN_WORDS,
    "check_dtype_object": "An object among the features is a DataError, which is a ValueError and not a TypeError",
    "check_estimators_empty_data_messages": OWN_WORDS,
    "check_estimators_nan_inf": OWN_WORDS,
    "check_fit2d_1sample": OWN_WORDS,
    "check_fit2d_predict1d": OWN_WORDS,
    "check_requires_y_none": OWN_WORDS,
    "check_estimator_sparse_array": NO_TAG,
    "check_estimator_sparse_matrix": NO_TAG,
}


@pytest.mark.slow
@parametrize_with_checks([ba.ExpertiseClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
