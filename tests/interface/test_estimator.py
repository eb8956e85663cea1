import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict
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


def test_out_of_fold_probabilities_have_a_right_way_and_the_wrong_one_is_refused():
    (X, y, truth), classifier = noisy_labels(), ba.ExpertiseClassifier()
    found = classifier.cross_val_proba(X, y, cv=3)
    np.testing.assert_allclose(found[:40], ba.ExpertiseClassifier().fit(X[40:], y[40:]).predict_proba(X[:40]))
    assert (found.argmax(axis=1) == truth).mean() > 0.85
    with pytest.raises(ba.DataError, match="cross_val_proba"):
        cross_val_predict(classifier, X, y, cv=3, method="predict_proba")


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
