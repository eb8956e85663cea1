import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pair_cases import SCORES, fit_of, true_win_rates, votes
from report_cases import new_axes, report_of
from scipy.special import expit
from storage_cases import stored_text

import bayes_annot as ba
from bayes_annot.fitted_pairs import INSTEAD, PairFit

TABLE = votes(0, 4000, keenness=[1.8, 1.6, 1.6, 0, -1], position=[0, 1, 0, 0, 0], n_prompts=40)


@pytest.fixture(scope="module")
def fit():
    return fit_of(TABLE)


def test_with_many_comparisons_the_win_rates_and_accuracies_are_the_true_ones():
    many = fit_of(votes(1, 100_000))
    found, actual = many.win_rate(0.999), true_win_rates()
    assert actual.between(found["low"], found["high"]).all()
    assert found["estimate"].tolist() == pytest.approx(many.head_to_head().mean(axis=1).tolist())
    gaps = np.abs(np.subtract.outer(SCORES.to_numpy(), SCORES.to_numpy()))[np.triu_indices(6, 1)]
    better, worse = expit(gaps - 0.4).sum(), expit(-gaps - 0.4).sum()
    assert many.annotators(0.999).eval(f"low < {better / (better + worse)} < high").all()


def test_the_ranking_is_best_first_and_its_chances_add_up(fit):
    found = fit.ranking()
    assert found.index[0] == "ash"
    assert found["rank"].tolist() == [1, 2, 3, 4, 5, 6]
    assert found.eval("rank_low <= rank <= rank_high and low < score < high").all()
    assert [found["best"].sum(), found["score"].sum()] == pytest.approx([1, 0])


def test_annotators_are_told_apart(fit):
    found = fit.annotators()
    assert found["verdict"].tolist() == ["good", "good", "good", "random", "reversed"]
    assert (found["position_low"] > 0).tolist() == [False, True, False, False, False]


def test_predictions_use_the_prompt_and_do_not_depend_on_the_other_rows(fit):
    new = TABLE[:400].set_axis(range(800, 400, -1))
    found, blind = fit.predict(new), fit.predict(new.drop(columns="prompt"))
    assert found.index.equals(new.index)
    assert found.sum(axis=1).tolist() == pytest.approx([1] * 400)
    pd.testing.assert_frame_equal(fit.predict(new[5:9]), found[5:9])
    given = pd.get_dummies(new["winner"])[found.columns]
    assert np.log(found[given]).sum().sum() > np.log(blind[given]).sum().sum()
    with pytest.raises(ba.DataError, match='no object "teak"'):
        fit.predict(new.assign(left="teak"))


def test_judges_cannot_outvote_the_reference():
    judges = votes(2, 5000, [1.5] * 4, scores=SCORES + 3 * (SCORES.index == "oak"), name="judge")
    table = pd.concat([judges, votes(3, 400, [1.0], name="people")])
    assert fit_of(table).ranking().index[0] == "oak"
    found = fit_of(table, reference="people0")
    assert found.ranking().loc["oak", "rank"] >= 4
    assert found.annotators()["accuracy"].idxmax() == "people0"


def test_a_formula_measures_a_liking_for_length_and_takes_it_out_of_the_ranking():
    rng, table = np.random.default_rng(4), votes(4, 5000, tie=0)
    table["longer"] = 1.0 * (table["left"] == "oak") - (table["right"] == "oak") + rng.normal(0, 0.5, 5000)
    lead = table["left"].map(SCORES) - table["right"].map(SCORES) + 1.5 * table["longer"]
    table["winner"] = np.where(rng.random(5000) < expit(lead), "left", "right")
    found = fit_of(table, formulas={"bias": "longer"})
    assert found.effects(0.999).eval("low < 1.5 < high").all()
    assert found.ranking().index[-1] == "oak" != fit_of(table).ranking().index[-1]
    with pytest.raises(ba.DataError, match='"longer" about each comparison'):
        found.predict(table.drop(columns="longer"))


@pytest.mark.slow
def test_groups_that_never_meet_are_ranked_apart(tmp_path):
    is_first = TABLE[["left", "right"]].isin(["ash", "birch", "cedar", "elm"])
    with pytest.warns(ba.AnnotationWarning, match="never compared"):
        apart = fit_of(TABLE[is_first["left"] == is_first["right"]])
    assert apart.ranking()[["group", "rank"]].to_numpy().T.tolist() == [[1, 1, 1, 1, 2, 2], [1, 2, 3, 4, 1, 2]]
    assert apart.win_rate().groupby("group")["estimate"].mean().tolist() == pytest.approx([0.5, 0.5])
    assert np.isnan(apart.head_to_head().loc["ash", "oak"])
    assert apart.predict(pd.DataFrame({"left": ["ash"], "right": ["oak"]})).isna().all(axis=None)
    assert "nothing says which group is better" in report_of(apart, tmp_path).text


def test_a_table_that_lists_the_winner_first_has_no_position_bias():
    table = votes(5, tie=0)
    is_left = table["winner"] == "left"
    listed = table.assign(
        left=table["left"].where(is_left, table["right"]), right=table["right"].where(is_left, table["left"])
    )
    found, expected = (
        fit_of(listed.assign(winner="left")),
        fit_of(table, ba.Preference(position_sd=None, position_spread=None)),
    )
    assert found.ranking()["score"].tolist() == pytest.approx(expected.ranking()["score"].tolist(), abs=0.02)
    assert found.annotators()["position_bias"].isna().all()
    assert "constant" not in found.annotators()["verdict"].tolist()


def test_two_objects_that_never_change_sides_get_a_serious_finding():
    with pytest.warns(ba.AnnotationWarning, match="hardly ever change sides"):
        fit_of(TABLE.query("left == 'ash' and right == 'oak'"))


def test_objects_that_only_meet_a_baseline_on_the_right_are_still_ranked():
    found = fit_of(votes(0, 9000).query("right == 'elm'"))
    assert found.converged
    assert found.ranking().index.drop("elm").tolist() == SCORES.index.drop("elm").tolist()


@pytest.mark.parametrize("ratings", [True, False])
@pytest.mark.slow
def test_a_saved_fit_gives_the_same_answers(ratings, tmp_path):
    table = TABLE[:800].assign(
        prompt=TABLE["prompt"].map("SECRET{}".format), own=np.resize([1, 0, -1], 800), note="HIDDEN"
    )
    whole = fit_of(table, formulas={"bias": "own"}, reference="a0", draws=100)
    whole.save(tmp_path / "fit.nc", ratings=ratings)
    again = ba.load(tmp_path / "fit.nc")
    for name in ("ranking", "win_rate", "annotators", "effects", "head_to_head"):
        pd.testing.assert_frame_equal(getattr(again, name)(), getattr(whole, name)())
    new = table if ratings else table.drop(columns="prompt")
    pd.testing.assert_frame_equal(again.predict(new), whole.predict(new))
    assert again.summary() == whole.summary()
    assert ("SECRET" in stored_text(tmp_path / "fit.nc")) == ratings
    assert "HIDDEN" not in stored_text(tmp_path / "fit.nc")


def test_the_tree_has_the_log_likelihood_of_each_comparison():
    table = votes(6, 300)
    found = fit_of(table, draws=64)
    chance = np.exp(found.datatree["log_likelihood"]["winner"]).mean(["chain", "draw"])
    expected = found.predict(table).to_numpy()[np.arange(300), found.datatree["observed_data"]["winner"]]
    np.testing.assert_allclose(chance, expected, atol=0.01)
    assert found.datatree["posterior_predictive"]["winner"][0, :3].to_numpy().shape == (3, 300)


def test_every_method_of_a_fit_either_serves_pairs_or_names_the_one_to_use(fit):
    refused = {name for names in INSTEAD.values() for name in names.split()}
    public = {name for name, _ in inspect.getmembers(ba.Fit, inspect.isfunction) if name[0] != "_"}
    assert public - vars(PairFit).keys() == {"ranking", "win_rate", "head_to_head"}
    for name in refused:
        with pytest.raises(ba.DataError, match=f"{name} is about ratings.*Use "):
            getattr(fit, name)()
    for ask in (ba.plots.roc, lambda one: ba.compare([one, one]), lambda one: ba.inter_rater(one.data)):
        with pytest.raises(ba.DataError, match="pairwise comparisons"):
            ask(fit)
    with pytest.raises(ba.DataError, match="mean_by"):
        fit_of(ba.example(), "mean_rating", "map").ranking()


@pytest.mark.parametrize(
    "options", [{"model": "binormal"}, {"gold": {1: 1}}, {"truth": "grade"}, {"scheduler": "local"}]
)
def test_an_option_of_ratings_is_refused(options):
    with pytest.raises(ba.DataError, match=r"pairs|Pairwise"):
        fit_of(ba.read_pairs(TABLE), **options)


@pytest.mark.parametrize("plot", ["ranking", "head_to_head", "annotators", "position_bias"])
def test_a_plot_names_its_rows_without_overlap(fit, plot):
    ax = getattr(ba.plots, plot)(fit, new_axes())
    ax.figure.draw_without_rendering()
    labels = ax.get_yticklabels()
    assert {label.get_text() for label in labels} in ({*SCORES.index}, {*TABLE["annotator"]})
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.slow
def test_the_report_opens_with_the_leader_and_keeps_names_as_text(tmp_path):
    name = "<script>$x$"
    page = report_of(fit_of(TABLE.replace("ash", name)), tmp_path)
    assert f"“{name}” leads" in page.text[:400]
    assert page.columns(0)["Object"][0] == name
    assert "<script>$" not in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_command_line_inspects_fits_and_predicts_pairs(tmp_path):
    TABLE[:500].rename(columns={"left": "model_a", "right": "model_b"}).to_csv(tmp_path / "votes.csv", index=False)

    def run(*arguments):
        command = [sys.executable, "-m", "bayes_annot", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    assert "500 comparisons of 6 objects" in run("inspect", "votes.csv")
    assert '"ash" leads' in run("fit", "votes.csv", "--method", "laplace", "--out", "out")
    assert pd.read_csv(tmp_path / "out" / "ranking.csv")["object"][0] == "ash"
    run("predict", "out", "votes.csv", "--out", "chances.csv")
    assert len(pd.read_csv(tmp_path / "chances.csv")) == 500
