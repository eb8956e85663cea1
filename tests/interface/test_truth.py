"""Which truth is found, and by which model."""

import numpy as np
import pandas as pd
import pytest
from cases import in_units, quick_fit

import bayes_annot as ba
from bayes_annot.analysis.selection.automatic import choose_model
from bayes_annot.analysis.selection.codes import are_codes

pytestmark = pytest.mark.filterwarnings("ignore::bayes_annot.errors.AnnotationWarning")
WORDS = np.array(["ant", "bee", "cat", "dog", "eel"])


def crowd(kind, n_items=200, n_levels=5, seed=0, noise=0.6, lapses=0.0):
    """Items by annotators, and the truth. Errors fall on neighbouring grades, or on any class."""
    rng = np.random.default_rng(seed)
    truth, shape = rng.integers(n_levels, size=n_items), (n_items, 5)
    seen = (truth[:, None] + (kind == "grade") * noise * rng.normal(size=shape)).round().clip(0, n_levels - 1)
    is_lost = rng.random(shape) < (lapses if kind == "grade" else 0.3)
    return np.where(is_lost, rng.integers(n_levels, size=shape), seen).astype(int), pd.Series(truth)


GRADES, GRADE = crowd("grade")
CODES, CODE = crowd("class")


def truth_of(fit):
    return fit._record.layout.truth.name


@pytest.mark.parametrize(
    ("ratings", "options", "model"),
    [
        (GRADES, {}, ba.LatentTrait),
        (GRADES, {"gold": GRADE[:40] > 2}, ba.LatentTrait),
        (GRADES, {"gold": GRADE[:40]}, ba.LatentGrade),
        (GRADES, {"gold": GRADE[:40] * 0.9}, ba.LatentGrade),
        (GRADES, {"gold": GRADE, "positive": [3, 4]}, ba.EmpiricalROC),
        (GRADES, {"truth": "grade"}, ba.LatentGrade),
        (GRADES, {"truth": "class"}, ba.LookAlike),
        (CODES, {"gold": CODE[:40]}, ba.LookAlike),
        (WORDS[CODES], {}, ba.LookAlike),
        (GRADES > 2, {"truth": "grade"}, ba.LatentTrait),
        (GRADES > 2, {"truth": "class", "gold": GRADE[:40] > 2}, ba.LatentTrait),
    ],
)
def test_auto_goes_by_the_truth_asked_for_or_else_by_the_scale_and_gold(ratings, options, model):
    assert type(choose_model(ba.read(ratings, **options))[1]) is model


@pytest.mark.parametrize("n_levels", [3, 5, 30])
@pytest.mark.parametrize("n_items", [15, 150, 5000])
def test_a_scale_is_not_taken_for_codes_even_with_guessers(n_levels, n_items):
    crowds = [crowd("grade", n_items, n_levels, seed, noise, 0.2) for seed in range(5) for noise in (0.35, 1.5)]
    assert not any(are_codes(ba.read(ratings, gold=truth[:10])) for ratings, truth in crowds)


@pytest.mark.parametrize("n_levels", [3, 5, 100])
def test_codes_show_themselves(n_levels):
    assert all(are_codes(ba.read(crowd("class", 1500, n_levels, seed)[0], bins=None)) for seed in range(5))


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, True) for name in ("dog", "labelme", "weather_amt", "cifar10s", "stylized", "quiz_medicine")]
    + [(name, False) for name in ("web", "trec_grades", "politifact", "nyt_relevance", "summeval_coherence")],
)
def test_real_codes_are_told_from_real_grades(shared, name, expected):
    assert are_codes(ba.read(shared / "data" / name / "ratings.csv")) is expected


@pytest.mark.parametrize(
    ("ratings", "model", "options", "message"),
    [
        (GRADES, "binormal", {"truth": "class"}, "binormal.*contradicts"),
        (GRADES, "dawid_skene", {"truth": "grade"}, "dawid_skene.*contradicts"),
        (GRADES, "latent_grade", {"deciding_level": 3}, "latent_grade.*contradicts"),
        (GRADES, "majority_vote", {"truth": "grade"}, "contradicts"),
        (GRADES, "binormal", {"deciding_level": 3}, "latent_trait"),
        (GRADES, ba.LatentTrait(deciding_level=2), {"deciding_level": 3}, "contradicts"),
        (GRADES, "auto", {"truth": "binary", "gold": GRADE}, "--deciding-level"),
        (GRADES, "auto", {"gold": {0: 2, 1: 4}}, "--truth"),
        (GRADES, "auto", {"truth": "grade", "probabilities": GRADE / 4}, "column"),
        (WORDS[CODES], "auto", {"truth": "grade"}, "--levels"),
        (WORDS[CODES], "auto", {"truth": "binary"}, "--levels"),
    ],
)
def test_a_truth_that_cannot_be_found_is_refused(ratings, model, options, message):
    with pytest.raises(ba.DataError, match=message):
        quick_fit(ratings, model, **options)


@pytest.mark.slow
def test_graded_gold_serves_a_binary_fit_as_if_cut_by_hand():
    model, gold = ba.LatentTrait(deciding_level=3), GRADE[:40]
    expected = quick_fit(GRADES, model, gold=(gold >= 3) * 1).consensus()
    for fit in (
        quick_fit(ba.read(GRADES, gold=gold), model),
        quick_fit(GRADES, "auto", gold=gold, deciding_level=3),
        quick_fit(GRADES, "latent_trait", gold=gold, positive=[3, 4]),
    ):
        pd.testing.assert_frame_equal(fit.consensus(), expected)
    decided, plain = quick_fit(GRADES, model), quick_fit(GRADES, "auto")
    for fit, options in ((decided, {}), (plain, {"positive": [3, 4]})):
        pd.testing.assert_frame_equal(
            fit.calibrate(gold, **options).consensus(), fit.calibrate((gold >= 3) * 1).consensus()
        )


@pytest.mark.parametrize("truth", ["grade", "class"])
@pytest.mark.slow
def test_a_saved_fit_still_takes_zeros_and_ones_for_levels(truth, tmp_path):
    quick_fit(ba.read(GRADES), "auto", truth=truth).save(tmp_path / "fit.nc")
    gold = GRADE[GRADE < 2][:20]
    fit = ba.load(tmp_path / "fit.nc").calibrate(gold)
    assert truth_of(fit) == truth
    assert fit.consensus()["label"][gold.index].tolist() == gold.tolist()
    assert truth_of(quick_fit(fit.data, "empirical_roc", gold=False)) == "binary"


def test_grades_are_on_one_scale():
    table, _ = in_units()
    assert ba.read(table).scale.own
    with pytest.raises(ba.DataError, match="different units"):
        ba.read(table, truth="grade")


@pytest.mark.slow
def test_counts_means_and_probabilities_survive_saving(tmp_path):
    counts, chances = np.eye(5, dtype=int)[GRADES].sum(axis=1), 0.1 + 0.5 * np.eye(5)[GRADE[:150]]
    fit = quick_fit(counts, "auto", format="counts", gold=GRADE[:30] * 0.9, probabilities=chances)
    fit.save(tmp_path / "fit.nc")
    again = ba.load(tmp_path / "fit.nc")
    assert again.data.is_anonymous
    np.testing.assert_allclose(again.data.gold.grade[:30], GRADE[:30] * 0.9)
    np.testing.assert_allclose(again.data.probabilities[:150], chances)
    predicted = again.predict(counts, probabilities=chances)
    np.testing.assert_allclose(predicted["probability"][30:], fit.consensus()["probability"][30:], atol=0.02)
