from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from study_cases import long, regressed
from test_every_graph import assert_one_density

import bayes_annot as ba

QUICK = {"method": "map", "seed": 1, "progress": False}
FORMULAS = {"truth": "site + age", "skill": "years", "leniency": "senior"}
ACTUAL = [1.5, 0.04, 0.08, 0.5]


def study(seed, n_items=400, n_annotators=12, n_gold=0):
    ratings, items, people, truth = regressed(seed, n_items, n_annotators)
    return ba.read(ratings, item_data=items, annotator_data=people, gold=truth[:n_gold] if n_gold else None)


def two_tests(seed, prevalences):
    rng = np.random.default_rng(seed)
    site = pd.DataFrame({"site": np.repeat(["a", "b"], 3000)})
    truth = rng.random(6000) < np.repeat(prevalences, 3000)
    results = 1 * (rng.random((6000, 2)) < np.where(truth[:, None], [0.7, 0.9], [0.05, 0.1]))
    return ba.read(long(results), item_data=site)


def test_with_all_gold_maximum_likelihood_is_a_logistic_regression():
    data = study(0, 150, 3, n_gold=150)
    found = ba.fit(data, "empirical_roc", formulas={"truth": "site + age"}, **QUICK | {"method": "ml"})
    x = np.c_[data.item_data["site"] == "south", data.item_data["age"]]
    peer = minimize(lambda b: np.logaddexp(0, (1 - 2 * data.gold.binary) * (b[0] + x @ b[1:])).sum(), np.zeros(3))
    assert found.effects()["estimate"].tolist() == pytest.approx(peer.x[1:], rel=2e-3)
    assert found.prevalence()["estimate"] == pytest.approx(data.gold.binary.mean(), abs=1e-4)


def test_two_tests_in_two_populations_reproduce_their_table_exactly():
    """Hui and Walter's model is saturated, so its maximum is the multinomial's."""
    data = two_tests(0, [0.1, 0.6])
    fit = ba.fit(data, formulas={"truth": "site"}, **QUICK | {"method": "ml"})
    counts = data.to_frame().pivot(index="item", columns="annotator").groupby(data.item_data["site"]).value_counts()
    assert fit.log_likelihood == pytest.approx((counts * np.log(counts / 3000)).sum(), abs=1e-3)
    found = fit.operating_point(1)[["sensitivity", "specificity"]].to_numpy()
    assert found == pytest.approx(np.array([[0.7, 0.95], [0.9, 0.9]]), abs=0.05)
    assert not [finding for finding in fit.check() if finding.serious]


def test_populations_that_do_not_differ_identify_nothing():
    fit = ba.fit(two_tests(0, [0.3, 0.3]), formulas={"truth": "site"}, **QUICK)
    assert "identifiability" in [finding.name for finding in fit.check() if finding.serious]


MODELS = [ba.Binormal(), ba.LatentTrait(insight=0), ba.LatentGrade(), ba.DawidSkene(), ba.LookAlike()]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.slow
def test_the_page_and_the_fast_path_are_one_density_with_a_formula_for_every_role(model):
    formulas, data = {role: text for role, text in FORMULAS.items() if role in model.roles}, study(1, 30, 4)
    model = replace(model, formulas=formulas)
    assert {f"{role}_standard" for role in formulas} <= model.to_pymc(data).named_vars.keys()
    assert_one_density(model, data)


def test_effects_are_in_the_users_units_and_the_fit_does_not_depend_on_them():
    data = study(2, 150, 6)
    other = ba.read(data, item_data=data.item_data.assign(age=12 * data.item_data["age"] + 7).replace("north", "west"))
    first, second = (ba.fit(one, "binormal", formulas=FORMULAS, **QUICK) for one in (data, other))
    assert first.consensus()["probability"].tolist() == pytest.approx(second.consensus()["probability"], abs=1e-3)
    assert first.effects()["estimate"].tolist() == pytest.approx(second.effects()["estimate"] * [-1, 12, 1, 1], 0.01)


@pytest.fixture(scope="module")
def fit():
    return ba.fit(study(3, 150, 6), formulas={"truth": "site * scale(age)"}, **QUICK)


def test_new_items_get_the_terms_of_the_fitted_ones(fit):
    some = fit.data.to_frame().query("item < 3")
    found = fit.predict(some, item_data=fit.data.item_data[:3])
    assert found["probability"].tolist() == pytest.approx(fit.consensus()["probability"][:3])


def test_new_items_need_their_facts_and_levels_that_were_seen(fit):
    some = fit.data.to_frame().query("item < 3")
    with pytest.raises(ba.DataError, match=r'needs the fact "site".*item_data='):
        fit.predict(some)
    with pytest.raises(ba.DataError, match='has not seen "east" in "site"'):
        fit.predict(some, item_data=fit.data.item_data.assign(site="east"))


def test_a_formula_in_a_saved_fit_runs_no_code(fit, tmp_path):
    mark = tmp_path / "mark"
    terms = replace(fit.model.terms["truth"], formula=f"site + I(open({str(mark)!r}, 'w'))")
    ba.Fit(replace(fit._record, model=replace(fit.model, terms={"truth": terms}))).save(tmp_path / "fit.nc")
    again = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.consensus(), fit.consensus())
    with pytest.raises(ba.DataError, match="is not arithmetic or one of the functions"):
        again.predict(fit.data)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("formulas", "options", "message"),
    [
        ({"prevalence": "site"}, {}, 'map "truth", "skill" or "leniency"'),
        ({"truth": "hospital"}, {}, 'needs the fact "hospital"'),
        ({"truth": "site +* age"}, {}, "cannot be used"),
        ({"truth": "age | site"}, {}, "one right-hand side"),
        ({"truth": "age + I(2 * age)"}, {}, "follow from one another"),
        ({"truth": "log(age - 50)"}, {}, "not a finite number"),
        ({"truth": "weight"}, {}, "missing for 1 item: 0"),
        ({"truth": "age.__class__"}, {}, "age.__class__"),
        ({"skill": "years"}, {"method": "ml"}, "maximum likelihood pools nobody"),
        ({"leniency": "years"}, {"model": "dawid_skene"}, "has no leniency"),
        ({"truth": "site"}, {"model": "look_alike"}, "takes no formula for the truth"),
        ({"truth": "site"}, {"model": "majority_vote"}, "takes no formulas"),
    ],
)
def test_a_formula_that_cannot_be_fitted_is_refused(formulas, options, message):
    data = study(0, 30, 4)
    data = ba.read(data, item_data=data.item_data.assign(weight=[np.nan, *range(29)]))
    with pytest.raises(ba.DataError, match=message):
        ba.fit(data, formulas=formulas, **QUICK | options)


def test_a_term_for_each_annotator_is_a_serious_finding():
    fit = ba.fit(study(0, 50, 3), "binormal", formulas={"skill": "years + senior"}, **QUICK)
    assert any("2 terms for 3 annotators" in finding.message for finding in fit.check() if finding.serious)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "n"), [("laplace", 40), ("nuts", 12)])
def test_coefficients_are_recovered_and_their_intervals_hold(method, n):
    options = QUICK | {"method": method} | ({"chains": 2, "draws": 300, "tune": 300} if method == "nuts" else {})
    tables = [ba.fit(study(seed), "binormal", formulas=FORMULAS, **options).effects(0.9) for seed in range(n)]
    estimate, low, high = np.array([table[["estimate", "low", "high"]] for table in tables]).transpose(2, 0, 1)
    held = ((low < ACTUAL) & (high > ACTUAL)).mean()
    print(method, estimate.mean(axis=0), held)
    # Priors, and the finite sample of a logistic regression, each bias a coefficient by up to a tenth.
    allowed = 3 * estimate.std(axis=0, ddof=1) / np.sqrt(n) + 0.1 * np.array(ACTUAL)
    assert (np.abs(estimate.mean(axis=0) - ACTUAL) < allowed).all()
    assert held > 0.9 - 3 * np.sqrt(0.09 / (4 * n))
