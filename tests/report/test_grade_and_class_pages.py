"""The plots, the summary and the report, when the truth is a grade or a class."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from level_cases import ANIMALS, classes, grades
from report_cases import AWKWARD, new_axes, report_of

import bayes_annot as ba

NOISE = [0.3, 0.4, 0.5, 0.5, 2.0]


def in_one_line(text):
    return " ".join(text.split())


def test_the_confusion_plot_writes_the_tables_percentages():
    fit = quick_fit(classes([0.9, 0.8, 0.7, 0.5], names=ANIMALS[:3])[0], "look_alike")
    ax = ba.plots.confusion(fit, new_axes(), annotators=[3])
    assert [text.get_text() for text in ax.texts] == [f"{100 * p:.0f}" for p in fit.confusion().loc[3, "estimate"]]


def test_of_a_hundred_classes_the_confusion_plot_shows_the_pair_that_is_mixed_up():
    table, _ = classes([0.95] * 5, 1000, 5, [f"c{k}" for k in range(100)])
    table.loc[(table["rating"] == "c77") & (table["annotator"] < 2), "rating"] = "c12"
    ax = ba.plots.confusion(quick_fit(table, "majority_vote"), new_axes())
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (len(names), set(names[:2])) == (16, {"c12", "c77"})


def test_the_plots_of_grades_show_the_tables():
    fit = quick_fit(grades(NOISE, 30, levels=(0, 10, 20, 50))[0], "latent_grade")
    expected = fit.consensus()["expected"].sort_values(ascending=False)
    np.testing.assert_allclose(ba.plots.consensus(fit, new_axes()).lines[0].get_xdata(), expected)
    np.testing.assert_allclose(ba.plots.prevalence(fit, new_axes()).lines[0].get_xdata(), fit.prevalence()["estimate"])


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("model", ["look_alike", "latent_grade"])
@pytest.mark.slow
def test_labels_stay_text_and_the_page_names_who_is_below_the_crowd(model, tmp_path):
    table, _ = grades(NOISE, levels=AWKWARD)
    table["annotator"] = table["annotator"].replace(4, AWKWARD[0])
    page = report_of(quick_fit(table, model, levels=AWKWARD), tmp_path)
    assert not any(tag in ("img", "bdo") for tag, _ in page.tags)
    assert page.plotted.count(AWKWARD[2]) >= 4
    assert f"Clearly below the crowd: “{AWKWARD[0]}”" in page.text
    assert page.columns(0)["Below the crowd"][-1] == "yes"


@pytest.mark.slow
def test_a_longer_scale_fitted_as_yes_or_no_says_so_at_once(tmp_path):
    table, _ = grades(NOISE, 100, levels=range(5))
    fit = quick_fit(table, "auto")
    for text in (in_one_line(fit.summary().partition("\n\n")[0]), report_of(fit, tmp_path).text[:700]):
        assert "Positive is what ratings near" in text
        assert 'truth="grade" (--truth grade)' in text
    assert "Positive means 3 or higher" in in_one_line(quick_fit(table, ba.LatentTrait(deciding_level=3)).summary())
    for other in (quick_fit(table, "latent_grade"), quick_fit(table.eval("rating = rating > 2"), "auto")):
        assert "--truth grade" not in in_one_line(other.summary())


@pytest.mark.slow
def test_the_summary_and_the_page_say_how_far_probabilities_were_trusted(tmp_path):
    table, truth = classes([0.8] * 5, 200, 2, ANIMALS[:3])
    fit = quick_fit(table, "look_alike", probabilities=0.1 + 0.7 * pd.get_dummies(truth))
    said = f"with a trust of {float(fit.datatree['posterior']['trust'].mean()):.2f}"
    assert said in in_one_line(fit.summary())
    assert said in report_of(fit, tmp_path).text
    assert "trust of" not in in_one_line(quick_fit(table, "look_alike").summary())
