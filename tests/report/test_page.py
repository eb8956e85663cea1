import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from cases import GENERATIVE, VARIANTS, binormal_study, every_model, quick_fit, study_for
from report_cases import AWKWARD, Page, awkward_fit, new_axes, report_of

import bayes_annot as ba
from bayes_annot.report.formats import percent

UNFINISHED = re.compile(r"\b(nan|NaN%|None|inf)\b")


def assert_complete(page, fit):
    table = fit.annotators()
    assert sorted(page.columns(0)["Annotator"]) == sorted(table.index.astype(str))
    assert f"seed {fit.seed}" in page.text
    assert not UNFINISHED.search(" ".join([page.text.partition("The model's definition")[0], *page.plotted]))


def quickly_if(*names):
    """Every model, of which only these run without the slow tests."""
    return [
        pytest.param(one, id=name, marks=() if name in names else pytest.mark.slow) for name, one in VARIANTS.items()
    ]


@pytest.mark.parametrize("model", quickly_if("latent_trait", "expertise", "dawid_skene", "majority_vote"))
@pytest.mark.slow
def test_every_model_has_a_report(model, tmp_path):
    fit = quick_fit(study_for(model, n_gold=20), model, "laplace", draws=50)
    page = report_of(fit, tmp_path)
    assert_complete(page, fit)
    assert page.n_plots == (5 if isinstance(fit.prevalence(), pd.Series) else 6) + (model in GENERATIVE.values()) + (
        fit.data.features is not None
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ml", "map", "bootstrap"])
@every_model
def test_every_quick_method_has_a_report_with_and_without_the_ratings(model, method, tmp_path):
    data = study_for(model)
    fit = (
        ba.bootstrap(data, model, 5, seed=0, progress=False)
        if method == "bootstrap"
        else quick_fit(data, model, method)
    )
    assert_complete(report_of(fit, tmp_path), fit)
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert_complete(report_of(ba.load(tmp_path / "fit.nc"), tmp_path), fit)


@pytest.mark.slow
def test_a_run_of_nuts_that_is_too_short_is_explained_without_its_jargon(tmp_path):
    fit = quick_fit(ba.example(), "binormal", "nuts", draws=50, tune=100, chains=2)
    page = report_of(fit, tmp_path)
    opening, _, rest = page.text.partition("How good is each annotator?")
    assert "Treat this with caution" in opening
    assert "did not settle" in opening
    assert not re.search("NUTS|R-hat|effective sample|posterior", opening)
    assert "effective sample size is as low as" in rest
    assert "2 chains" in rest
    assert_complete(page, fit)


@pytest.mark.slow
def test_the_page_holds_the_fits_own_numbers(tmp_path):
    fit = quick_fit(ba.example(), "binormal", "laplace")
    page, share, consensus = report_of(fit, tmp_path), fit.prevalence(), fit.consensus()
    table = fit.annotators().sort_values("auc", ascending=False)
    assert "About {:.0%} of items like these are positive (probably {:.0%} to {:.0%})".format(*share) in page.text
    assert f"{(consensus['label'] == 1).sum()} of the 200 items are labelled positive" in page.text
    assert page.columns(0)["Annotator"] == list(table.index)
    assert page.columns(0)["95% interval"] == [f"{row.low:.3f} to {row.high:.3f}" for row in table.itertuples()]
    assert page.columns(0)["Verdict"] == list(table["verdict"])
    for word, n in table["verdict"].value_counts().items():
        assert f"{n} {word}" in page.text.replace("with too few", "too few")
        assert f"“{word.capitalize()}”:" in page.text
    closest = (consensus["probability"] - 0.5).abs().sort_values(kind="stable")
    assert page.columns(1)["Item"] == list(closest.index[:20].astype(str))
    assert "separation (0, 2, 0.5, 0.5)" in page.text
    assert f"numpy {np.__version__}" in page.text
    assert all(note in page.text for note in fit.data.notes)


@pytest.mark.slow
def test_gold_that_was_recorded_wrongly_is_listed(tmp_path):
    study = binormal_study([3.0] * 6, 100)
    gold = study.truth[:40].copy()
    gold[7] = 1 - gold[7]
    page = report_of(quick_fit(study.ratings, "binormal", gold=gold), tmp_path)
    assert page.columns(-2)["Item"] == ["7"]
    given = study.ratings.to_frame().query("item == 7")["rating"]
    assert f"{given.mode()[0]}\N{NO-BREAK SPACE}(×{given.value_counts().max()})" in page.columns(-2)["Ratings given"][0]


def test_a_serious_finding_is_in_the_opening_and_its_remedy_below(tmp_path):
    fit = quick_fit(binormal_study([2.0, 2.0], thresholds=np.zeros(1)).ratings, "binormal")
    opening, _, rest = report_of(fit, tmp_path).text.partition("How good is each annotator?")
    finding = next(finding for finding in fit.check() if finding.name == "identifiability")
    assert "Treat this with caution" in opening
    assert finding.message in opening
    assert finding.remedy in rest


@pytest.mark.parametrize("method", ["laplace", "map"])
def test_full_gold_is_a_reason_for_trust_under_every_method(method, tmp_path):
    study = binormal_study([2.0, 1.5, 1.0], 60)
    page = report_of(quick_fit(study.ratings, "binormal", method, gold=study.truth), tmp_path)
    reasons = page.text.partition("The checks found no serious problem")[2].partition("How good is each annotator?")[0]
    assert "The truth of every item was known" in reasons


@pytest.mark.slow
def test_undefined_estimates_are_dashes_and_every_plot_survives_them(tmp_path):
    study = binormal_study([2.0, 1.5, 1.0], 60)
    newcomer = pd.DataFrame({"item": study.truth.index[study.truth == 1][:3], "annotator": 3, "rating": [4, 5, 5]})
    fit = quick_fit(pd.concat([study.ratings.to_frame(), newcomer]), "binormal", "ml", gold=study.truth)
    page = report_of(fit, tmp_path)
    assert page.columns(0)["AUC"][-1] == "–"
    assert page.columns(0)["95% interval"][-1] == "–"
    assert "no estimate" in page.plotted
    assert "The 3 of 4 with a score" in page.plotted
    assert len(ba.plots.thresholds(fit, new_axes()).get_yticklabels()) == 4
    assert len(ba.plots.densities(fit, new_axes()).get_yticklabels()) == 3


@pytest.mark.slow
def test_a_fit_without_its_ratings_names_no_item(tmp_path):
    table = ba.example().to_frame()
    quick_fit(table.assign(item="secret" + table["item"].astype(str)), "binormal").save(tmp_path / "f", ratings=False)
    page = report_of(ba.load(tmp_path / "f"), tmp_path)
    assert "secret" not in page.text
    assert "is without its ratings" in page.text
    assert (len(page.tables), page.n_plots) == (1, 3)


@pytest.mark.slow
def test_ids_and_the_title_appear_as_typed_and_add_no_markup(tmp_path):
    fit = awkward_fit()
    page = report_of(fit, tmp_path, title=AWKWARD[0])
    assert sorted(page.columns(0)["Annotator"]) == sorted(AWKWARD)
    assert set(page.columns(1)["Item"]) <= set(fit.data.items)
    assert all(page.plotted.count(name) == 3 for name in AWKWARD)  # the forest, the curves and the use of the scale
    assert page.text.startswith(AWKWARD[0])
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("img"), tags.count("script")) == (0, 1)


@pytest.mark.slow
def test_the_page_refers_to_nothing_outside_itself_and_ignores_the_users_plot_style(tmp_path):
    fit = quick_fit(ba.example(), "mean_rating")
    page = report_of(fit, tmp_path)
    links = [
        value for _, attributes in page.tags for name, value in attributes.items() if name.endswith(("href", "src"))
    ]
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert set(links) <= {"data:,", *(f"#{name}" for name in ids)}
    assert len(set(ids)) == len(ids)
    with matplotlib.rc_context({"text.usetex": True, "text.color": "white"}):
        fit.report(tmp_path / "new" / "any name")
        assert matplotlib.rcParams["text.usetex"]
    assert (tmp_path / "new" / "any name").read_bytes() == (tmp_path / "report.html").read_bytes()


@pytest.mark.slow
def test_the_page_does_not_grow_with_the_items(tmp_path):
    sizes = []
    for n_items in (500, 50_000):
        report_of(quick_fit(binormal_study([2.0, 1.5, 1.0, 0.5], n_items).ratings, "binormal"), tmp_path)
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.03 * sizes[0]


@pytest.mark.slow
def test_the_report_of_825_annotators_is_under_3_megabytes(shared, tmp_path):
    page = report_of(quick_fit(shared / "data/adult/ratings.csv", "auto", "laplace", draws=50), tmp_path)
    [annotators] = [k for k, table in enumerate(page.tables) if "Verdict" in table[0]]
    assert len(page.columns(annotators)["Annotator"]) == 825
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_a_share_is_never_rounded_to_certainty():
    shares = (0, 1e-9, 0.004, 0.4, 0.996, 1 - 1e-9, 1)
    assert [percent(share) for share in shares] == ["0%", "<0.1%", "0.4%", "40%", "99.6%", ">99.9%", "100%"]


@pytest.mark.parametrize("name", ["binormal", "dawid_skene", "majority_vote"])
def test_jupyter_shows_the_answer_and_the_ends_of_a_crowd(name):
    fit = quick_fit(binormal_study(np.linspace(3, 0, 30), 80).ratings, VARIANTS[name])
    page, table = Page(fit._repr_html_()), fit.annotators().query("verdict != 'too few ratings'")
    ranked = table.iloc[:, 0].sort_values(ascending=False, kind="stable")
    assert page.columns(0)["Annotator"] == [str(j) for j in (*ranked.index[:6], *ranked.index[-6:])]
    assert "items like these" in page.text


def test_jupyter_shows_ids_as_typed_and_keeps_mathjax_off_them():
    page = Page(awkward_fit("map")._repr_html_())
    assert sorted(page.columns(0)["Annotator"]) == sorted(AWKWARD)
    assert "mathjax_ignore" in page.tags[0][1]["class"]


def test_an_annotator_with_two_lucky_ratings_is_not_named_as_the_best():
    study = binormal_study([1.5] * 13, 100)
    lucky = pd.DataFrame({"item": [study.truth.idxmin(), study.truth.idxmax()], "annotator": 99, "rating": [1, 5]})
    fit = quick_fit(pd.concat([study.ratings.to_frame(), lucky]), "empirical_roc", "ml", gold=study.truth)
    assert fit.annotators()["auc"].idxmax() == 99
    page = Page(fit._repr_html_())
    assert "Among the 13 with enough ratings" in page.text
    assert "“99”" not in page.text
    assert "99" not in page.columns(0)["Annotator"]


@pytest.mark.slow
def test_the_methods_name_the_prior_of_the_classes(tmp_path):
    assert "symmetric Dirichlet(2)" in report_of(quick_fit(study_for(ba.DawidSkene()), "dawid_skene"), tmp_path).text
