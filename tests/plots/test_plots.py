import io
import warnings

import numpy as np
import pandas as pd
import pytest
from cases import THRESHOLDS, binormal_study, quick_fit
from matplotlib import font_manager
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from operation_cases import rubric, with_a_cheat
from report_cases import AWKWARD, awkward_fit, new_axes
from scipy.stats import beta, norm
from study_cases import modalities

import bayes_annot as ba
from bayes_annot.plots.canvas import height_for, ramp

OF_STUDIES = ["conditions", "leaderboard", "reference"]
OF_PAIRS = ["ranking", "head_to_head", "position_bias"]
OF_RATINGS = [name for name in ba.plots.__all__ if name not in ("expertise", "power", "drift", *OF_STUDIES, *OF_PAIRS)]
OF_ANNOTATORS = ["annotators", "roc", "scale_use", "thresholds", "densities"]


@pytest.fixture(scope="module")
def study():
    return binormal_study([2.5, 1.5, 0.6], 3000, 0.4)


@pytest.fixture(scope="module")
def few(study):
    return quick_fit(study.ratings, "binormal", "laplace", gold=study.truth[:2000], draws=200)


@pytest.fixture(scope="module")
def crowd():
    study = binormal_study(np.random.default_rng(0).normal(1.5, 0.7, 800), 2000, ratings_per_item=6)
    return quick_fit(study.ratings, "binormal", "laplace", gold=study.truth[:100], draws=40)


@pytest.fixture(scope="module")
def awkward():
    return awkward_fit()


def labels_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def markers(ax):
    return [line for line in ax.lines if line.get_linestyle() == "None"]


@pytest.fixture(scope="module")
def structured():
    table, _ = modalities(0, 60, 3)
    systems = table["item"].drop_duplicates().reset_index(drop=True).mod(3).rename("system")
    return quick_fit(table, "auto", "laplace", condition="scan", item_data=systems, reference=[0], draws=40)


@pytest.fixture(scope="module")
def dated():
    return quick_fit(with_a_cheat(rubric("binary")[0]), "auto")


@pytest.mark.parametrize(
    ("plot", "size"),
    [(plot, size) for plot in OF_RATINGS for size in ("few", "crowd")]
    + [(plot, "structured") for plot in OF_STUDIES]
    + [(plot, "dated") for plot in ("drift", "prevalence")],
)
@pytest.mark.slow
def test_a_plot_returns_its_axes_and_its_labels_never_overlap(plot, size, request):
    ax = new_axes()
    assert getattr(ba.plots, plot)(request.getfixturevalue(size), ax) is ax
    ax.figure.draw_without_rendering()
    for axis in (ax.xaxis, ax.yaxis):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.get_xlabel()
    assert ax.get_position().width > 0.5
    assert ax.get_legend() is None or len(ax.get_legend().get_texts()) <= 7


def test_without_axes_a_plot_makes_its_own_figure(few):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = ba.plots.roc(few).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_the_forest_shows_the_table_best_first(few):
    ax = ba.plots.annotators(few, new_axes(), prob=0.8)
    table = few.annotators(0.8).sort_values("auc", ascending=False)
    assert labels_of(ax) == list(table.index.astype(str))
    np.testing.assert_allclose(markers(ax)[0].get_xdata(), table["auc"])
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["low", "high"]])


@pytest.mark.parametrize("n", [6, 39, 60])
def test_the_forests_legend_covers_no_row(n):
    study = binormal_study([2.5] * (n - 1) + [0.3], 100)
    ax = new_axes()
    ax.figure.set_figheight(height_for(n))
    ba.plots.annotators(quick_fit(study.ratings, "binormal", gold=study.truth), ax)
    ax.figure.draw_without_rendering()
    [text] = ax.get_legend().get_texts()
    assert text.get_window_extent().y0 > ax.transData.transform((1, 1))[1]


def test_operating_points_are_those_counted_from_the_truth(study):
    fit = quick_fit(study.ratings, "empirical_roc", "ml", gold=study.truth)
    table = study.ratings.to_frame().query("annotator == 1").join(study.truth, on="item")
    counted = [(table["rating"] >= k).groupby(table["truth"]).mean() for k in range(2, 6)]
    [points] = markers(ba.plots.roc(fit, new_axes(), annotators=[1]))
    np.testing.assert_allclose(points.get_xydata(), counted, atol=1e-9)


def test_a_point_fit_draws_no_band(study, few):
    assert len(ba.plots.roc(few, new_axes()).collections) == 3
    assert not ba.plots.roc(quick_fit(study.ratings, "binormal"), new_axes()).collections


def test_thresholds_are_the_simulated_ones_measured_from_the_negatives(few):
    ax = ba.plots.thresholds(few, new_axes(), annotators=[1])
    np.testing.assert_allclose([dots.get_xdata()[0] for dots in markers(ax)], THRESHOLDS + 1.5 / 2, atol=0.12)


def test_densities_peak_at_the_simulated_means(few):
    lines = ba.plots.densities(few, new_axes(), annotators=[0]).lines
    peaks = [line.get_xdata()[np.argmin(line.get_ydata())] for line in lines]  # rows run downward
    np.testing.assert_allclose(peaks, [0, 2.5], atol=0.25)


def test_use_of_the_scale_is_the_cross_table_of_ratings(study, few):
    ax = ba.plots.scale_use(few, new_axes())
    table = study.ratings.to_frame()
    expected = pd.crosstab(table["annotator"].astype(str), table["rating"], normalize="index").loc[labels_of(ax)]
    drawn = [stairs.get_data().values - stairs.get_data().baseline for stairs in ax.patches]
    np.testing.assert_allclose(np.transpose(drawn), expected)


def test_chosen_items_are_named_with_their_probabilities(few):
    items = [2500, 2501, 2502]
    ax = ba.plots.consensus(few, new_axes(), items=items)
    drawn = dict(zip(map(int, labels_of(ax)), markers(ax)[0].get_xdata(), strict=True))
    assert drawn == pytest.approx(few.consensus().loc[items, "probability"].to_dict())


def test_reliability_uses_only_the_items_whose_truth_the_fit_lacked(study, few):
    ax = ba.plots.reliability(few, new_axes(), gold=study.truth)
    stated, truth = few.consensus()["probability"][2000:], study.truth[2000:]
    bins = np.floor(stated * 10)
    expected = np.transpose([stated.groupby(bins).mean(), truth.groupby(bins).mean()])
    np.testing.assert_allclose(markers(ax)[0].get_xydata(), expected)
    hits, n = truth[bins == 5].sum(), (bins == 5).sum()
    np.testing.assert_allclose(
        ax.collections[0].get_segments()[5][:, 1], beta(hits + 0.5, n - hits + 0.5).interval(0.95)
    )


def test_gold_is_not_checked_against_itself(few):
    stated, found = markers(ba.plots.reliability(few, new_axes()))[0].get_xydata().T
    assert len(stated) == 10
    np.testing.assert_allclose(found, stated, atol=0.15)


def outside_their_bars(fit):
    ax = ba.plots.predictive(fit, new_axes())
    dots = zip(markers(ax)[0].get_ydata(), ax.patches, strict=True)
    return sum(not bar.get_y() <= y <= bar.get_y() + bar.get_height() for y, bar in dots)


def test_the_predictive_check_tells_a_right_model_from_one_that_ignores_hard_items(few):
    rng = np.random.default_rng(0)
    perceived = rng.normal(size=(1000, 1)) + 0.5 * rng.normal(size=(1000, 8))
    graded = np.digitize(perceived, norm.ppf([0.2, 0.4, 0.6, 0.8]))
    assert outside_their_bars(few) <= 2
    assert outside_their_bars(quick_fit(graded, "binormal")) >= 6


@pytest.mark.parametrize("plot", OF_ANNOTATORS)
def test_ids_are_drawn_as_typed(plot, awkward):
    ax = getattr(ba.plots, plot)(awkward, new_axes())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # this machine may have no Chinese font
        ax.figure.savefig(io.BytesIO(), format="png")  # the broken formula would raise if it were parsed
    assert set(AWKWARD) <= {text.get_text() for text in ax.figure.findobj(Text)}


def test_an_installed_font_supplies_the_letters_that_the_usual_one_lacks(awkward):
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each missing glyph
        ba.plots.annotators(awkward, new_axes()).figure.savefig(io.BytesIO(), format="png")


def test_levels_can_be_told_apart_without_colour():
    luminance = np.array([to_rgb(colour) for colour in ramp(10)]) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luminance) < 0).all()


@pytest.mark.parametrize(
    ("plot", "model", "options", "remedy"),
    [
        ("roc", "dawid_skene", {}, "negative or positive"),
        ("thresholds", "dawid_skene", {}, "negative or positive"),
        ("densities", "empirical_roc", {}, '"binormal"'),
        ("predictive", "majority_vote", {}, "baseline"),
        ("expertise", "binormal", {}, "features="),
        ("reliability", "binormal", {}, "gold="),
        ("annotators", "binormal", {"annotators": ["Z"]}, 'no annotator "Z"'),
        ("consensus", "binormal", {"prob": 95}, "between 0 and 1"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(plot, model, options, remedy):
    with pytest.raises(ba.DataError, match=remedy):
        getattr(ba.plots, plot)(quick_fit(ba.example(), model), new_axes(), **options)


def specialists(n_annotators, n_features=2, **size):
    """The first annotator knows the items whose first feature is high, and the second those where it is low."""
    weights = np.zeros((n_annotators, n_features))
    weights[:2, 0] = 2, -2
    parameters = {"expertise_weights": weights, "expertise_intercept": 1.5, "classifier_intercept": 0}
    study = ba.Expertise("bernoulli").simulate(
        n_annotators=n_annotators, parameters=parameters, features=n_features, seed=0, **size
    )
    return quick_fit(study.ratings, "expertise", max_iter=15, tol=0)


def test_expertise_gives_each_specialist_their_own_side():
    fit = specialists(3, n_items=500)
    ax = ba.plots.expertise(fit, new_axes())
    high, low = (dots.get_xdata() for dots in markers(ax)[:2])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x2")
    assert np.quantile(low, 0.95) < 0 < np.quantile(high, 0.05)
    [dots] = ba.plots.expertise(fit, new_axes(), annotator=1, features=["x1"]).collections
    np.testing.assert_allclose(np.sort(dots.get_offsets()[:, 1]), np.sort(fit.expertise()[1]))
    with pytest.raises(ba.DataError, match='no feature "x3"'):
        ba.plots.expertise(fit, new_axes(), features=["x3"])


def test_expertise_of_a_crowd_with_many_features_keeps_a_short_legend():
    ax = ba.plots.expertise(specialists(100, 4, n_items=700, ratings_per_item=8), new_axes())
    assert "principal component" in ax.get_xlabel()
    assert len(ax.get_legend().get_texts()) <= 8
    assert sum(len(dots.get_xdata()) for dots in markers(ax)) == 600


@pytest.mark.parametrize("stem", ["123e4567-e89b-12d3-a456-42661417400", "W" * 200])
def test_long_ids_leave_room_for_the_plot_and_stay_distinct(stem):
    table = ba.example().to_frame()
    ax = ba.plots.scale_use(quick_fit(table.assign(annotator=stem + table["annotator"]), "mean_rating"), new_axes())
    ax.figure.draw_without_rendering()
    assert ax.get_position().width > 0.3
    assert len(set(labels_of(ax))) == 6


def test_the_forest_plot_of_a_point_fit_has_the_intervals_of_its_table():
    study = binormal_study([2.5, 1.5, 0.6], 100)
    fit = quick_fit(study.ratings, "latent_trait", gold=study.truth)
    drawn = np.array(ba.plots.annotators(fit, new_axes()).collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(drawn, fit.annotators().sort_values("auc", ascending=False)[["low", "high"]])


def test_percentages_on_the_predictive_check_are_not_rounded(few):
    ax = ba.plots.predictive(few, new_axes())
    assert [float(label.get_text()[:-1]) for label in ax.get_yticklabels()] == pytest.approx(100 * ax.get_yticks())


def test_numbered_classes_are_not_drawn_as_a_scale():
    ax = ba.plots.scale_use(quick_fit(np.arange(90).reshape(30, 3) // 10, "dawid_skene"), new_axes())
    lightness = [np.mean(patch.get_facecolor()[:3]) for patch in ax.patches]
    assert len({patch.get_facecolor() for patch in ax.patches}) == 9
    assert lightness != sorted(lightness, reverse=True)


def test_annotators_in_the_place_of_the_axes_are_refused(few):
    with pytest.raises(ba.DataError, match="by name"):
        ba.plots.roc(few, [0, 1])
