import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from cases import in_units
from study_cases import regressed

import bayes_annot as ba
from bayes_annot.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ba.example().to_frame().to_csv("ratings.csv", index=False)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["bayes-annot", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command


def test_fit_writes_the_librarys_tables_and_predict_and_report_read_its_file(run, tmp_path):
    status, out, _ = run("fit ratings.csv --model binormal --method map --seed 1 --out out")
    fit = ba.fit(ba.example(), "binormal", method="map", seed=1)
    assert status == 0
    assert fit.summary() in out
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "consensus.csv",
        "annotators.csv",
        "fit.nc",
        "report.html",
    }
    np.testing.assert_allclose(pd.read_csv("out/annotators.csv")["auc"], fit.annotators()["auc"])
    assert run("predict out/fit.nc ratings.csv --out new.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), pd.read_csv("out/consensus.csv"))
    assert run("report out/fit.nc --out page.html --title Mine")[0] == 0
    assert "Mine" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_reading_options_reach_the_reader(run):
    status, out, _ = run("inspect ratings.csv --levels 5,4,2,1 --missing=3,-1 --bins none")
    assert status == 0
    assert f"{(ba.example().to_frame()['rating'] != 3).sum():,} ratings" in out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit absent.csv --out out", "absent.csv"),
        ("fit ratings.csv --levels 1,2,3 --out out", "--missing"),
        ("fit ratings.csv --model nothing --out out", "binormal"),
        ("fit ratings.csv --method ml --draws 9 --out out", "draws"),
        ("fit ratings.csv --out ratings.csv", "takes a folder"),
        ("fit ratings.csv --gold out/consensus.csv --out out", "one of the inputs"),
        ("fit ratings.csv --method map --target-accept 0.9 --out out", "--target-accept"),
        ("predict ratings.csv ratings.csv --out out/consensus.csv", "not a saved fit"),
        ("predict out/fit.nc ratings.csv --out ratings.csv", "one of the inputs"),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_output(run, tmp_path, line, words):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/consensus.csv").write_text("earlier")
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert words in err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["earlier"]


def test_a_column_may_have_a_comma_in_its_name(run):
    ba.example().to_frame().rename(columns={"annotator": "last,first"}).to_csv("comma.csv", index=False)
    assert "by 6 annotators" in run(r"inspect comma.csv --annotator last\,first")[1]


@pytest.mark.slow
def test_the_folder_of_results_stands_for_its_fit(run, tmp_path):
    run("fit ratings.csv --model binormal --method map --out out")
    assert run("predict out ratings.csv --out new.csv")[0] == 0
    assert "one of the inputs" in run("report out --out out/fit.nc")[2]


def test_the_version_is_the_installed_one(run):
    assert run("--version")[:2] == (0, f"bayes-annot {version('bayes-annot')}\n")


@pytest.mark.slow
def test_warnings_go_to_standard_error(run, tmp_path):
    ba.example().to_frame().query("annotator == 'A'").to_csv("one.csv", index=False)
    line = [sys.executable, "-m", "bayes_annot", "fit", "one.csv", "--method", "map", "--out", "out"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "Warning: There is only one annotator" in done.stderr
    assert "Warning" not in done.stdout


@pytest.mark.slow
def test_the_demo_prints_aucs_with_intervals(run):
    status, out, _ = run("demo")
    rows = [line.split() for line in out.splitlines() if line.split()[:1] in (["A"], ["F"]) and "simul" not in line]
    assert status == 0
    assert [row[0] for row in rows] == ["A", "F"]
    assert all(float(row[2]) < float(row[1]) < float(row[3]) for row in rows)


def test_the_fast_path_imports_nothing_slow():
    script = """if True:
        import sys, bayes_annot as ba
        assert "pandas" not in sys.modules
        for method in ("ml", "map", "laplace"):
            ba.fit(ba.example(), method=method).summary()
        print(sorted({"pymc", "pytensor", "arviz", "matplotlib", "scipy.stats", "sklearn"} & set(sys.modules)))
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "[]"


@pytest.mark.parametrize(("flag", "on"), [("", False), ("--accelerate", True), ("--no-accelerate", False)])
@pytest.mark.slow
def test_ml_tables_are_accelerated_on_request(run, flag, on):
    assert run(f"fit ratings.csv --model empirical_roc --method ml --max-iter 6 {flag} --out out")[0] == 0
    expected = ba.fit(ba.example(), "empirical_roc", method="ml", max_iter=6, accelerate=on)
    assert ba.load("out/fit.nc").log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-9)


@pytest.mark.parametrize(("flag", "bins"), [("own", "own"), ("1,30", [1, 30]), ("4,", [4]), ("4.5", [4.5]), ("4", 4)])
@pytest.mark.slow
def test_bins_takes_edges_and_own_scales(run, flag, bins):
    in_units()[0].to_csv("units.csv", index=False)
    assert run(f"fit units.csv --model binormal --method map --bins={flag} --out out")[0] == 0
    assert ba.load("out/fit.nc").data.scale == ba.read("units.csv", bins=bins).scale


@pytest.mark.parametrize("truth", ["grade", "class"])
@pytest.mark.slow
def test_grades_and_classes_get_their_probabilities_written(run, truth):
    table = ba.example().to_frame()
    votes = pd.crosstab(table["item"], table["rating"])
    votes.to_csv("votes.csv")
    (votes + 1).div((votes + 1).sum(axis=1), axis=0).to_csv("model.csv")
    line = f"fit votes.csv --format counts --truth {truth} --probabilities model.csv --method map --seed 1 --out out"
    assert run(line)[0] == 0
    written = pd.read_csv("out/class_probabilities.csv", index_col="item")
    assert list(written) == list("12345")
    np.testing.assert_allclose(written, ba.load("out/fit.nc").class_probabilities())
    assert run("predict out votes.csv --probabilities model.csv --out new.csv --class-probabilities soft.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("soft.csv", index_col="item"), written, atol=1e-6)


@pytest.mark.parametrize("flag", ["--positive 4,5", "--deciding-level 4"])
@pytest.mark.slow
def test_graded_gold_is_cut_by_a_flag(run, flag):
    pd.Series([1, 3, 4, 5], ba.example().items[:4], name="truth").to_csv("gold.csv")
    assert run(f"fit ratings.csv --gold gold.csv {flag} --method map --out out")[0] == 0
    assert pd.read_csv("out/consensus.csv")["label"][:4].tolist() == [0, 0, 1, 1]


@pytest.mark.slow
def test_a_studys_facts_and_formulas_come_from_flags(run):
    table, items, people, _ = regressed(0, n_items=120, n_annotators=6)
    table.to_csv("study.csv", index=False)
    items.to_csv("items.csv", index_label="item")
    people.to_csv("people.csv", index_label="annotator")
    flags = "--item-data items.csv --annotator-data people.csv --formula truth~site --formula skill~years"
    assert run(f"fit study.csv {flags} --method map --seed 1 --out out")[0] == 0
    formulas = {"truth": "site", "skill": "years"}
    fit = ba.fit(table, item_data=items, annotator_data=people, formulas=formulas, method="map", seed=1)
    pd.testing.assert_frame_equal(ba.load("out/fit.nc").effects(), fit.effects())
