import numpy as np
import pandas as pd
import pytest
from cases import THRESHOLDS, em_run, prepared, quick_fit
from scipy.integrate import quad_vec
from scipy.special import ndtr
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import bayes_annot as ba
from bayes_annot.models.draws import as_draws

ROWS = [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 1, 0), (1, 2, 1), (2, 0, 2), (2, 2, 2), (2, 1, 1)]
TRAIT = {"discrimination": [1.6, 1.3, 1.0, 0.8, 0.6], "thresholds": THRESHOLDS, "cut": 0.5, "slope": 2.5}


def study(n_items=500, seed=0, **changes):
    return ba.LatentTrait().simulate(n_items, 5, parameters=TRAIT | changes, seed=seed)


@pytest.mark.parametrize("groups", [(), [[0, 2]]], ids=["alone", "grouped"])
def test_likelihood_and_consensus_equal_adaptive_integration(groups):
    data = ba.read(pd.DataFrame(ROWS, columns=["item", "annotator", "rating"]), gold={1: 1})
    model, design = prepared(ba.LatentTrait(groups=groups, insight=0, face_value=None, repeat_correlation=0), data)
    p = model.prior_draw(design.layout, np.random.default_rng(2)) | {"cut": np.array(0.3), "slope": np.array(2.0)}
    p |= {"loading": np.array([0.8, 0, 1.1]), "thresholds": np.tile([-0.5, 0.6], (3, 1))} if groups else {}
    cuts, loading = np.pad(p["thresholds"], ((0, 0), (1, 1)), constant_values=(-99, 99)), p.get("loading", np.zeros(3))
    sd = np.sqrt(0.15**2 + (1 - 0.15**2) / (1 + np.exp(2 * p["trait_separation"])))
    lumps, upper = norm(np.sqrt(1 - sd**2) * np.array([-1, 1]), sd), 1 / (1 + np.exp(-p["trait_balance"]))
    shared, weights = np.polynomial.hermite_e.hermegauss(60)

    def joint(theta):
        chance = np.ones((3, len(shared)))
        for i, j, k in ROWS:
            mean = p["discrimination"][j] * theta + loading[j] * shared
            chance[i] *= ndtr(cuts[j, k + 1] - mean) - ndtr(cuts[j, k] - mean)
        return (
            lumps.pdf(theta)
            @ [1 - upper, upper]
            * np.outer(chance @ weights / weights.sum(), ndtr(np.array([-2, 2]) * (theta - 0.3)))
        )

    by_class = quad_vec(joint, -8, 8)[0]
    by_class[1, 0] = 0
    draws = as_draws(p)
    np.testing.assert_allclose(model.item_log_likelihood(draws, design)[0], np.log(by_class.sum(axis=1)), atol=1e-3)
    np.testing.assert_allclose(model.item_probabilities(draws, design)[0].T, by_class.T / by_class.sum(1), atol=1e-3)


@pytest.mark.parametrize("lumps", [{}, {"trait_separation": 0.8, "trait_balance": -1}], ids=["normal", "lumps"])
def test_aucs_and_curves_equal_those_of_a_large_simulation(lumps):
    model = ba.LatentTrait(groups=[[0, 1]], insight=0, face_value=None, shape="learned" if lumps else "normal")
    drawn = model.simulate(100_000, 5, parameters=TRAIT | lumps | {"loading": [1, 1.5, 0, 0, 0]}, seed=0)
    model, design = prepared(model, drawn.ratings)
    table = drawn.ratings.to_frame()
    derived = model.derived(as_draws(drawn.parameters), design)
    found = [roc_auc_score(drawn.truth, own["rating"]) for _, own in table.groupby("annotator")]
    np.testing.assert_allclose(derived["auc"][0], found, atol=0.005)
    assert derived["prevalence"][0] == pytest.approx(drawn.truth.mean(), abs=0.005)
    rates = np.linspace(0, 1, 2001)
    area = np.trapezoid(model.smooth_roc(as_draws(drawn.parameters), design.layout, rates)[0], rates)
    np.testing.assert_allclose(derived["auc_latent"][0], area, atol=0.002)


def test_doubling_the_grid_changes_nothing_with_many_sharp_ratings():
    data = ba.LatentTrait().simulate(300, 40, parameters=TRAIT | {"discrimination": 2.5}, seed=0).ratings
    usual = quick_fit(data, "latent_trait")
    finer = quick_fit(data, ba.LatentTrait(nodes=2 * usual.model.nodes - 1))
    np.testing.assert_allclose(usual.consensus()["probability"], finer.consensus()["probability"], atol=0.01)
    np.testing.assert_allclose(usual.annotators()["auc"], finer.annotators()["auc"], atol=0.002)


def test_turning_the_trait_round_leaves_the_posterior_unchanged():
    model = ba.LatentTrait(prevalence=0.3, discrimination=ba.Pooled(0, 1.5, 0.4))
    model, design = prepared(model, study(50).ratings)
    em, x = em_run(model, design)
    solver, x = em.solver, x + 0.3
    mirror = x * np.r_[np.tile(model.hierarchy(design.layout).signs("acuity"), 6), 1, -1]
    first, second = (em.at(v).objective for v in (x, mirror))
    assert first == pytest.approx(second, abs=1e-9)
    for name, value in model.oriented(as_draws(solver.estimate(mirror, None)), design.layout).items():
        np.testing.assert_allclose(value[0], solver.estimate(x, None)[name], atol=1e-12)


def test_a_point_fit_keeps_the_doubt_about_where_positive_begins():
    data = study().ratings
    vague = quick_fit(data, "latent_trait").prevalence()
    stated = quick_fit(data, ba.LatentTrait(prevalence=0.1)).prevalence()
    assert vague["high"] - vague["low"] > 0.5
    assert 0.05 < stated["low"] < 0.1 < stated["high"] < 0.15
    top = quick_fit(data, ba.LatentTrait(deciding_level="5", shape="normal")).prevalence()
    assert top["estimate"] == pytest.approx((data.to_frame()["rating"] == 5).mean(), abs=0.02)


@pytest.mark.slow
def test_with_all_gold_a_point_fit_has_the_same_auc_intervals_as_a_full_one():
    drawn = study(300)
    point, full = (quick_fit(drawn.ratings, "latent_trait", how).calibrate(drawn.truth) for how in ("map", "laplace"))
    pd.testing.assert_frame_equal(*(fit.annotators()[["auc", "low", "high"]] for fit in (point, full)))


def test_a_deciding_level_between_numbers_means_the_next_one_up():
    first, second = (quick_fit(study().ratings, ba.LatentTrait(deciding_level=k)).prevalence() for k in (3.5, 4))
    pd.testing.assert_series_equal(first, second)


def test_gold_in_words_may_begin_with_one_class():
    fit = quick_fit(study(50).ratings, "latent_trait").calibrate({0: "cancer"}, positive="cancer")
    assert fit.calibrate({1: "cancer", 2: "clear"}).consensus()["label"][:3].tolist() == ["cancer", "cancer", "clear"]


def test_the_normal_form_of_the_links_posterior_is_close_to_importance_sampling():
    drawn = study()
    fit = quick_fit(drawn.ratings, ba.LatentTrait(insight=0, face_value=None))
    record, rng = fit._record, np.random.default_rng(0)
    parts = fit.model.parts(record.layout)
    link, priors = parts.link, {prior.name: rng.normal(prior.mean, prior.sd, 40_000) for prior in parts.link.priors}
    prior = parts.with_link(record.draws | priors | {"sharpness": np.exp(priors["sharpness"])})
    trait = fit.model.item_states(record.draws, record.design)[0, record.design.row[:40]]
    positive = trait @ ndtr(prior["slope"] * (link.trait.nodes[:, None] - prior["cut"]))
    weight = np.where(drawn.truth.to_numpy()[:40, None], positive, 1 - positive).prod(axis=0)
    calibrated = fit.calibrate(drawn.truth[:40])._record.draws
    for name in ("cut", "slope"):
        mean = np.average(prior[name], weights=weight)
        sd = np.sqrt(np.average((prior[name] - mean) ** 2, weights=weight))
        assert calibrated[name].mean() == pytest.approx(mean, abs=sd / 4)  # the skew that a normal leaves out
        assert calibrated[name].std() == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("method", ["map", "laplace"])
@pytest.mark.slow
def test_calibrate_holds_the_rating_model_adds_up_and_nears_the_joint_fit(method):
    drawn = study()
    fit = quick_fit(drawn.ratings, "latent_trait", method)
    once, twice = fit.calibrate(drawn.truth[:60]), fit.calibrate(drawn.truth[:25]).calibrate(drawn.truth[25:60])
    pd.testing.assert_frame_equal(once.consensus(), twice.consensus())
    assert once.datatree["posterior"]["thresholds"].equals(fit.datatree["posterior"]["thresholds"])
    joint = quick_fit(drawn.ratings.to_frame(), "latent_trait", method, gold=drawn.truth[:60])
    np.testing.assert_allclose(once.prevalence(), joint.prevalence(), atol=0.02)
    assert once.prevalence()["low"] < drawn.truth.mean() < once.prevalence()["high"]
    assert fit.data.gold is None


def test_calibrating_another_model_is_fitting_it_with_gold():
    drawn = study(200)
    calibrated = quick_fit(drawn.ratings, "binormal").calibrate(drawn.truth[:30])
    direct = quick_fit(drawn.ratings.to_frame(), "binormal", gold=drawn.truth[:30])
    pd.testing.assert_frame_equal(calibrated.annotators(), direct.annotators())


@pytest.mark.slow
def test_when_positives_are_rare_suggested_gold_settles_the_consensus_sooner_than_random_gold():
    widths = []
    for seed in range(6):
        drawn = study(1000, seed, cut=1.4, discrimination=2, thresholds=THRESHOLDS + 2)
        fit = quick_fit(drawn.ratings, "latent_trait")
        suggested = fit.next_gold(30).index
        assert suggested.nunique() == 30
        fits = [fit.calibrate(drawn.truth.loc[items]) for items in (suggested, drawn.truth.index[:30])]
        widths.append([calibrated.consensus().eval("high - low").mean() for calibrated in fits])
    with_suggested, with_random = np.mean(widths, axis=0)
    assert with_suggested < 0.9 * with_random
    assert not fits[0].next_gold(30).index.isin(suggested).any()


@pytest.mark.slow
def test_gold_reveals_an_annotator_who_sees_the_truth_beyond_the_trait():
    drawn = study(1200, slope=0.8)
    seer = np.digitize(3 * drawn.truth - 1.5 + np.random.default_rng(0).normal(size=1200), THRESHOLDS) + 1
    table = pd.concat([drawn.ratings.to_frame(), pd.DataFrame({"item": range(1200), "annotator": 5, "rating": seer})])
    blind, fit = (
        quick_fit(table, ba.LatentTrait(insight=sd)).calibrate(drawn.truth[:200]) for sd in (0, ba.LatentTrait.insight)
    )
    before, after = (roc_auc_score(drawn.truth[200:], one.consensus()["probability"][200:]) for one in (blind, fit))
    assert after > before + 0.05
    assert fit.annotators(scope="rated")["auc"].idxmax() == 5
    assert fit.annotators()["auc"].idxmax() == 5 == blind.annotators()["auc"].idxmax()  # these are counted
    assert fit._record.values["auc"].mean(axis=0).argmax() == 5 != blind._record.values["auc"].mean(axis=0).argmax()
    assert any("AUC on the gold items" in found.message and '"5"' in found.message for found in blind.check())
    pd.testing.assert_frame_equal(fit.predict(table)[200:], fit.consensus()[200:])


def judges(seed):
    """Five weak judges who share mistakes, three good lone ones, and a pass rate of 0.7."""
    parameters = {
        "discrimination": [0.8] * 5 + [1.5] * 3,
        "loading": [1.5] * 5 + [0] * 3,
        "thresholds": np.array([-2.0, -0.9, 0.3]),
        "slope": 3.0,
        "cut": -norm.ppf(0.7) * np.hypot(1, 1 / 3),
    }
    return ba.LatentTrait(groups=[range(5)]).simulate(1000, 8, 4, parameters=parameters, seed=seed)


@pytest.mark.slow
def test_a_declared_group_puts_the_lone_judges_first_and_covers_the_pass_rate():
    ranked = covered = 0
    for seed in range(10):
        drawn = judges(seed)
        fit = quick_fit(drawn.ratings.to_frame(), ba.LatentTrait(groups=[range(5)]), gold=drawn.truth[:40])
        auc, share = fit.annotators()["auc"], fit.prevalence(prob=0.9)
        ranked += auc[5:].min() > auc[:5].max()
        covered += share["low"] < 0.7 < share["high"]
    assert ranked >= 9
    assert covered >= 8


@pytest.mark.slow
def test_an_undeclared_group_is_found_and_a_declared_one_is_not():
    data = judges(0).ratings
    [found] = [finding for finding in quick_fit(data, "latent_trait").check() if finding.name == "groups"]
    assert found.serious
    assert '["5", "6", "7"]' in found.message
    assert '["0", "1", "2", "3", "4"]' in found.message
    assert not any(finding.serious for finding in quick_fit(data, ba.LatentTrait(groups=[range(5)], nodes=21)).check())


def test_groups_may_be_lists_or_mappings():
    forms = [[["a", "b"], ["c"]], {"x": ["a", "b"], "y": ["c"]}, {"a": "x", "b": "x", "c": "y", "d": None}]
    assert {ba.LatentTrait(groups=form).groups for form in forms} == {(("a", "b"), ("c",))}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": [[0, 9]]}, '"9", who has no ratings'),
        ({"groups": [[0, 1], [1, 2]]}, '"1" twice'),
        ({"groups": [[0, 1, 1]]}, '"1" twice'),
        ({"groups": [0, 1]}, "lists of annotators"),
        ({"prevalence": 30}, "between 0 and 1"),
        ({"deciding_level": 1}, "above the lowest: 2, 3, 4, 5"),
        ({"deciding_level": 3, "prevalence": 0.2}, "one of them"),
        ({"shape": "round"}, '"learned" or "normal"'),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ba.DataError, match=words):
        quick_fit(study(50).ratings, ba.LatentTrait(**options))
