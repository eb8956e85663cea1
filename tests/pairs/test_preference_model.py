"""The page, the fast path and the three methods, beside each other and beside published values."""

import numpy as np
import pandas as pd
import pytest
from pair_cases import SCORES, fit_of, true_win_rates, votes
from scipy import integrate, stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bayes_annot as ba
from bayes_annot.inference.pairs import normal
from bayes_annot.models.preference.answers import chances
from bayes_annot.models.preference.likelihood import PairLikelihood
from bayes_annot.numerics.logistic import mean_logistic

WHOLE = ba.Preference(formulas={"bias": "longer"})


def small_study(tie):
    table = votes(0, 80, tie=tie, n_prompts=4).assign(longer=np.random.default_rng(0).normal(size=80))
    data = ba.read_pairs(pd.concat([table, table[:9]]), reference="a0")
    likelihood = PairLikelihood.of(WHOLE, WHOLE.layout(data), data)
    theta = np.random.default_rng(1).normal(0, 0.4, (likelihood.size, 1))
    shares, own = likelihood.layout.shares, theta[likelihood.places["discrimination"], 0]
    own -= shares * (shares @ own) / (shares @ shares)
    return data, likelihood, theta


@pytest.mark.parametrize("tie", [0, 0.4])
def test_the_page_the_fast_path_and_the_predictions_have_one_likelihood(tie):
    import pymc as pm

    data, likelihood, theta = small_study(tie)
    draws = likelihood.named(theta)
    predicted = chances(draws, likelihood.layout.comparisons(data))[0, np.arange(len(data)), data.answer_codes]
    assert np.log(predicted).sum() == pytest.approx(likelihood.total(theta))
    graph = WHOLE.to_pymc(data)
    values = {name: value[0] for name, value in draws.items()}
    chosen = [graph["discrimination"], *(rv for rv in graph.free_RVs if rv.name != "keenness")]
    fixed = pm.do(graph, {variable: values.get(variable.name, 1.0) for variable in chosen}, prune_vars=True)
    assert fixed.compile_logp(mode="FAST_COMPILE")({}) == pytest.approx(likelihood.total(theta))


def test_the_pages_discriminations_are_normal_given_their_weighted_mean():
    import pymc as pm

    data = ba.read_pairs(pd.concat([votes(0, 40), votes(1, 60, keenness=[1.0])]))
    graph, shares = ba.Preference(discrimination_spread=(0.5, 0)).to_pymc(data), ba.Preference().layout(data).shares
    drawn = pm.draw(graph["discrimination"], 4000, random_seed=0, mode="FAST_COMPILE")
    np.testing.assert_allclose(drawn @ shares, 1)
    expected = 0.25 * (np.eye(4) - np.outer(shares, shares) / (shares @ shares))
    np.testing.assert_allclose(np.cov(drawn.T), expected, atol=4 * 0.25 * np.sqrt(2 / 4000))


@pytest.mark.parametrize("tie", [0, 0.4])
def test_the_gradient_matches_finite_differences(tie):
    _, likelihood, theta = small_study(tie)
    steps = 1e-6 * np.eye(likelihood.size)[:, :, None]
    expected = [(likelihood.total(theta + step) - likelihood.total(theta - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(likelihood.derivatives(theta)[0], expected, atol=1e-6)


def test_the_information_is_the_sum_over_the_answers_of_the_squared_scores():
    data, likelihood, theta = small_study(0.4)
    pair, steps = likelihood.layout.comparisons(data), 1e-6 * np.eye(likelihood.size)
    at, above, below = (chances(likelihood.named(theta + shift), pair) for shift in (0, steps, -steps))
    slopes = (above - below) / 2e-6
    root = likelihood.information_root(theta[:, 0], likelihood.derivatives(theta)[1], 0 * theta)
    np.testing.assert_allclose((root.T @ root).toarray(), np.einsum("ink,jnk->ij", slopes / at, slopes), atol=1e-6)


def test_the_mean_of_a_logistic_matches_quadrature():
    for mean, sd in [(0.5, 0.1), (2, 1), (-1, 3)]:
        expected = integrate.quad(lambda z, m=mean, s=sd: expit(m + s * z) * stats.norm.pdf(z), -9, 9)[0]
        assert mean_logistic(np.array(mean), np.array(sd**2)) == pytest.approx(expected, abs=6e-4)


def test_maximum_likelihood_gives_the_published_scores_of_stiglers_citations():
    journals = ["Biometrika", "Comm Statist", "JASA", "JRSS-B"]
    cited = pd.DataFrame(
        [[0, 730, 498, 221], [33, 0, 68, 17], [320, 813, 0, 142], [284, 276, 325, 0]], journals, journals
    )
    table = cited.rename_axis(index="winner", columns="loser").stack().rename("count").reset_index().query("count > 0")
    score = fit_of(ba.read_pairs(table), method="ml").ranking()["score"][journals]
    assert (score - score.iloc[0]).tolist() == pytest.approx([0, -2.949, -0.480, 0.269], abs=5e-4)


def test_with_its_extra_effects_off_the_model_is_a_logistic_regression():
    table = votes(1, 3000, tie=0)
    design = 1.0 * pd.get_dummies(table["left"]) - pd.get_dummies(table["right"])
    peer = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10).fit(design, table["winner"] == "left").coef_[0]
    plain = ba.Preference().bradley_terry()
    assert fit_of(table, method="ml").ranking()["score"][design.columns].tolist() == pytest.approx(peer, abs=1e-5)
    assert fit_of(table, plain).ranking()["score"][design.columns].tolist() == pytest.approx(peer, abs=0.01)


def test_maximum_likelihood_names_an_object_that_never_lost():
    table = pd.concat(
        [votes(0, 200), pd.DataFrame({"annotator": "a0", "left": "teak", "right": SCORES.index, "winner": "left"})]
    )
    with pytest.raises(ba.DataError, match='"teak" never lost'):
        fit_of(table, method="ml")
    assert np.isfinite(fit_of(table).ranking().loc["teak", ["score", "low", "high"]]).all()


@pytest.mark.slow
def test_swapping_the_sides_and_renaming_change_nothing_but_the_sign_of_the_position_bias():
    table = votes(2, position=[0.8, 0, 0, -0.3], n_prompts=20)
    mirrored = table.rename(columns={"left": "right", "right": "left"}).replace(
        {"winner": {"left": "right", "right": "left"}}
    )
    one, other = fit_of(table), fit_of(mirrored.sample(frac=1, random_state=0))
    error = one.win_rate().eval("high - low").mean() / 4
    assert other.win_rate()["estimate"].to_dict() == pytest.approx(one.win_rate()["estimate"].to_dict(), abs=error / 5)
    assert other.annotators()["position_bias"].tolist() == pytest.approx(-one.annotators()["position_bias"], abs=0.02)


def test_the_map_is_the_centre_of_laplaces_draws_and_has_no_intervals():
    table = votes(3, n_prompts=20)
    point, full = fit_of(table, method="map"), fit_of(table)
    assert point.ranking()["score"].tolist() == pytest.approx(full.ranking()["score"].tolist())
    assert point.ranking()[["low", "rank_high"]].isna().all(axis=None)
    assert point.win_rate()["high"].isna().all()
    assert point.annotators()[["low", "position_high"]].isna().all(axis=None)


@pytest.mark.slow
def test_leaving_out_correlations_hardly_changes_the_intervals(monkeypatch):
    table = votes(4, 3000, keenness=np.linspace(0.5, 1.5, 15), scores=pd.Series(np.linspace(-2, 2, 60)))
    exact = fit_of(table)
    monkeypatch.setattr(normal, "LEAST_JOINT_SHARE", 2)
    monkeypatch.setattr(normal, "MOST_JOINT_OBJECTS", 0)
    for ask in (ba.Fit.ranking, lambda fit: fit.annotators()):
        widths = [ask(fit).eval("high - low").mean() for fit in (fit_of(table), exact)]
        assert widths[0] / widths[1] == pytest.approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "n_prompts", "n_annotators"), [(2000, 10, 4), (3000, 300, 4), (20_000, 15_000, 5000)])
def test_win_rates_hold_however_thinly_the_comparisons_are_spread(n, n_prompts, n_annotators):
    actual, held = true_win_rates(by_prompt=0.7), []
    for seed in range(12):
        found = fit_of(votes(seed, n, (1.0,) * n_annotators, n_prompts=n_prompts), draws=400).win_rate(0.9)
        held += actual.between(found["low"][actual.index], found["high"][actual.index]).tolist()
    assert sum(held) >= stats.binom.ppf(0.005, len(held), 0.9)


@pytest.mark.slow
def test_discriminations_hold_where_annotators_and_prompts_have_few_answers_each():
    keenness = 1 + 0.4 * np.random.default_rng(0).normal(size=1000)
    drawn = fit_of(votes(0, 20_000, keenness, n_prompts=4000)).datatree["posterior"]["discrimination"]
    low, high = drawn.sel(annotator=[f"a{k}" for k in range(1000)]).quantile([0.05, 0.95], ["chain", "draw"])
    actual = keenness / keenness.mean()
    # The spread is itself estimated, with a standard error of a tenth. That moves the coverage by 0.035.
    assert ((low < actual) & (actual < high)).mean() > 0.9 - 2 * np.hypot(0.035, np.sqrt(0.9 * 0.1 / 1000))


@pytest.mark.slow
@pytest.mark.parametrize(("spread", "by_prompt"), [(0.4, 0.7), (0.8, 1.2)])
def test_the_spreads_do_not_run_away_where_prompts_and_annotators_hardly_repeat(spread, by_prompt):
    keenness = 1 + spread * np.random.default_rng(0).normal(size=5000)
    fit = fit_of(votes(1, 20_000, keenness, n_prompts=15_000, by_prompt=by_prompt), method="map")
    assert fit.converged
    for name, actual in (("spread_discrimination", spread), ("spread_prompt_effect", by_prompt)):
        assert abs(np.log(fit.datatree["posterior"][name].item() / actual)) < 2 * 0.5  # twice the sd of the prior


@pytest.mark.slow
def test_laplace_agrees_with_nuts_on_vicuna80(shared):
    data = ba.read_pairs(shared / "data" / "vicuna80" / "comparisons.csv")
    quick, exact = fit_of(data), fit_of(data, method="nuts", draws=500, tune=500)
    assert exact.converged
    for ask, column in ((ba.Fit.win_rate, "estimate"), (lambda fit: fit.annotators(), "accuracy")):
        ours, theirs = ask(quick), ask(exact)
        assert (ours[column] - theirs[column]).abs().mean() < 0.015
        assert 0.8 < ours.eval("high - low").mean() / theirs.eval("high - low").mean() < 1.2


def test_a_simulation_follows_its_parameters():
    given = {"score": [1, 0, -1], "discrimination": 1, "position_bias": [0.5, 0.5], "log_tie": np.log(0.3)}
    study = ba.Preference().simulate(30_000, 3, 2, parameters=given, seed=0)
    own = study.ratings.to_frame().query("left == 0 and right == 1")["winner"]
    assert study.truth.tolist() == [1, 0, -1]
    for answer, chance in (("left", expit(1.5 - 0.3)), ("right", expit(-1.5 - 0.3))):
        assert stats.binomtest((own == answer).sum(), len(own), chance).pvalue > 0.001


@pytest.mark.parametrize(
    "options", [{"score_spread": (0, 1)}, {"tie_spread": 0.5}, {"position_sd": -1}, {"formulas": {"skill": "x"}}]
)
def test_an_option_that_is_no_prior_is_refused(options):
    with pytest.raises(ba.DataError, match=next(iter(options))):
        ba.Preference(**options)
