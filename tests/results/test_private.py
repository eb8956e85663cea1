"""A fit saved without its ratings. Every input holds marked values, which neither the file nor its report may."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from storage_cases import share_stored, stored_text

import bayes_annot as ba

QUICK = {"method": "map", "seed": 1, "progress": False}
N = 400
IDS = pd.Index([f"MARKitem{k}" for k in range(N)], name="item")
READERS = ["ann", "bob", "cem", "dee"]


def marked_study(units=(1, 1, 1, 1), seed=0):
    """Measurements with six decimals, and the options of `read` that bring marked facts with them."""
    rng = np.random.default_rng(seed)
    truth = pd.Series(1 * (rng.random(N) < 0.4), IDS)
    values = (rng.normal(10 + 2 * truth.to_numpy()[:, None], 1, (N, 4)) * units).round(6)
    table = pd.DataFrame(values, IDS, pd.Index(READERS, name="annotator")).stack().rename("rating").reset_index()
    items = {"patient": [f"MARKpatient{k // 2}" for k in range(N)], "weight": rng.normal(70, 9, N).round(6)}
    people = {"years": [1, 4, 9, 20], "email": [f"MARK{name}@example.org" for name in READERS]}
    options = {
        "item_data": pd.DataFrame(items, IDS),
        "annotator_data": pd.DataFrame(people, READERS),
        "gold": pd.concat([1 - truth[:20], truth[20:200], pd.Series({"MARKstranger": 1})]),  # slips, and a warning
    }
    return table.assign(note="MARKnote"), options


def marked_fit(kind):
    table, options = marked_study(units=(1, 1, 40, 900) if kind == "own scales" else (1, 1, 1, 1))
    weight = options["item_data"][["weight"]]
    if kind == "conditions":
        table = pd.concat([table.assign(scan="ct"), marked_study(seed=1)[0].assign(scan="mr")])
    more = {
        "formulas": {"formulas": {"truth": "weight", "skill": "years"}, "model": "binormal"},
        "clusters": {"cluster": "patient"},
        "conditions": {"condition": "scan", "model": "binormal"},
        "features": {"features": weight, "model": "expertise"},
        "probabilities": {"probabilities": (weight / 200).round(6)},
        "grades": {"truth": "grade", "gold": None},
        "baseline": {"model": "mean_rating"},
    }
    return ba.fit(table, **QUICK | options | more.get(kind, {})), table, weight


KINDS = ["default", "own scales", "formulas", "clusters", "conditions", "features", "probabilities", "grades"]


@pytest.fixture(scope="module", params=[*KINDS, "baseline"])
def saved(request, tmp_path_factory):
    fit, table, weight = marked_fit(request.param)
    fit.save(path := tmp_path_factory.mktemp("private") / "fit.nc", ratings=False)
    return fit, path, table, weight


def test_the_file_holds_no_mark_and_only_the_measurements_that_bound_bins(saved):
    fit, path, table, weight = saved
    text, scale = stored_text(path), fit.data.scale
    assert "MARK" not in text
    assert "email" not in text
    assert share_stored(weight, text) == share_stored((weight / 200).round(6), text) == 0
    n_bins = sum(len(own.bins) for own in scale.own.scales) if scale.own else scale.n_bins
    assert share_stored(table["rating"], text) * len(table) <= 2 * n_bins


def test_it_gives_the_answers_of_the_whole_fit(saved):
    fit, path, table, weight = saved
    bare = ba.load(path)
    pd.testing.assert_frame_equal(bare.annotators(), fit.annotators())
    np.testing.assert_allclose(bare.prevalence(), fit.prevalence())
    new = table[table["item"].isin(IDS[:30])].replace("dee", "stranger")
    facts = {"features" if fit.model.uses_features else "item_data": weight[:30]}
    facts |= {} if fit.data.probabilities is None else {"probabilities": weight[:30] / 200}
    pd.testing.assert_frame_equal(bare.predict(new, **facts), fit.predict(new, **facts))
    if "auc" in fit.annotators().columns[:1]:
        ends = fit.roc().filter(regex="_low|_high").columns
        pd.testing.assert_frame_equal(bare.roc().drop(columns=ends), fit.roc().drop(columns=ends))
        assert_nearly_equal_ends(bare.roc(), fit.roc(), "tpr", 0.1)


def assert_nearly_equal_ends(bare, whole, name, share_of_width):
    """Without cases, errors are linear in the counts, and the model's bands have only the mean design effect."""
    ends = [f"{name}_low", f"{name}_high"]
    assert bare[ends].isna().equals(whole[ends].isna())
    gap, width = (bare[ends] - whole[ends]).abs().sum().max(), (whole[ends[1]] - whole[ends[0]]).sum()
    assert gap <= share_of_width * width


@pytest.mark.slow
def test_the_marks_reach_the_whole_fits_warnings_and_report_but_not_the_bare_ones(tmp_path):
    fit, table, _ = marked_fit("default")
    fit.save(tmp_path / "fit.nc", ratings=False)
    for one, is_whole in ((fit, True), (ba.load(tmp_path / "fit.nc"), False)):
        one.report(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        for text in (page, one.summary(), repr(one.check()), " ".join(one.warnings)):
            assert ("MARK" in text) == is_whole
    assert share_stored(table["rating"], page) < 0.03


@pytest.mark.parametrize("model", ["latent_trait", "latent_grade", "look_alike", "dawid_skene", "empirical_roc"])
def test_no_draw_of_a_stock_model_is_left_out(model, tmp_path):
    fit = ba.fit(ba.example(), model, **QUICK)
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert ba.load(tmp_path / "fit.nc")._record.values.keys() == fit._record.values.keys()


@pytest.mark.slow
def test_a_variable_of_the_users_own_is_kept_only_if_it_cannot_be_by_item(tmp_path):
    table, options = marked_study()
    data, patients = ba.read(table), options["item_data"]["patient"].unique()
    with (graph := ba.Binormal().to_pymc(data)):
        graph.add_coord("patient", patients)
        pm.Normal("frailty", 0, pm.HalfNormal("frailty_sd"), dims="patient")
    fit = ba.fit(data, "binormal", pymc_model=graph, draws=20, tune=20, chains=1, seed=1, progress=False)
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert "MARK" not in stored_text(tmp_path / "fit.nc")
    assert "frailty_sd" in ba.load(tmp_path / "fit.nc").datatree["posterior"]


def test_a_fit_with_a_step_for_every_measurement_is_not_saved_without_them(tmp_path):
    fit = ba.fit(marked_study()[0][:80], "mean_rating", bins=None, **QUICK)
    with pytest.raises(ba.DataError, match="cannot be saved without them"):
        fit.save(tmp_path / "fit.nc", ratings=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_without_ratings_a_cut_must_fall_between_bins(tmp_path):
    fit = marked_fit("formulas")[0]
    fit.save(tmp_path / "fit.nc", ratings=False)
    bare, scale = ba.load(tmp_path / "fit.nc"), fit.data.scale
    edge, inside = (scale.levels[scale.bin_starts[5] + step] for step in (0, 3))
    for name in ("sensitivity", "specificity", "ppv", "npv"):
        pd.testing.assert_series_equal(bare.operating_point(edge)[name], fit.operating_point(edge)[name])
        assert_nearly_equal_ends(bare.operating_point(edge), fit.operating_point(edge), name, 0.02)
    with pytest.raises(ba.DataError, match="falls inside a bin"):
        bare.operating_point(inside)


def test_measurements_with_a_unit_are_left_out_too(tmp_path):
    table = marked_study()[0]
    fit = ba.fit(table.assign(rating=table["rating"].map("{:.6f} mm".format)), "binormal", **QUICK)
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert share_stored(table["rating"], stored_text(tmp_path / "fit.nc")) < 0.03


@pytest.mark.slow
def test_a_formula_names_no_patient(tmp_path):
    table, options = marked_study()
    facts = options["item_data"].assign(patient=[f"MARK{k // 4}" for k in range(N)])
    fit = ba.fit(table, "binormal", item_data=facts, formulas={"truth": "I(patient == 'MARK1')"}, **QUICK)
    fit.save(tmp_path / "fit.nc", ratings=False)
    assert "MARK2" not in stored_text(tmp_path / "fit.nc")
    predicted = (one.predict(table[40:80], item_data=facts) for one in (ba.load(tmp_path / "fit.nc"), fit))
    pd.testing.assert_frame_equal(*predicted)
    fit = ba.fit(table, "binormal", item_data=facts, formulas={"truth": "patient"}, max_iter=2, **QUICK)
    with pytest.raises(ba.DataError, match="nearly identify single items"):
        fit.save(tmp_path / "fit.nc", ratings=False)
