"""Files as users bring them, and real studies, read in place."""

import json

import pandas as pd
import pytest

from bayes_annot.errors import DataError
from bayes_annot.reading.read import read


def rows(data):
    return sorted(data.to_frame()[["item", "annotator", "rating"]].to_numpy().tolist())


@pytest.mark.parametrize("folder", ["inputs", "inputs/second"])
def test_each_sample_file_gives_its_rows_or_its_error(shared, folder):
    for case in json.loads((shared / folder / "cases.json").read_text(encoding="utf-8")):
        try:
            data, refusal = read(shared / folder / case["file"], **case["options"]), None
        except DataError as error:
            refusal = str(error)
        if "error" in case:
            assert refusal, case["why"]
            assert all(word in refusal for word in case["error"]), case["why"]
        elif not (refusal and case.get("may_refuse")):
            assert not refusal, case["why"]
            ranked = [[item, who, data.levels.index(value) + 1] for item, who, value in rows(data)]
            assert sorted(ranked) == sorted(case["rows"]), case["why"]


@pytest.mark.parametrize("study", ["vandyke", "wordsim", "cardio_ct", "web", "adult", "llmjudge"])
def test_real_studies_read_as_pandas_reads_them(shared, study):
    folder = shared / "data" / study
    data = read(folder / "ratings.csv", gold=folder / "truth.csv")
    expected = pd.read_csv(folder / "ratings.csv", dtype={"item": str, "annotator": str})
    pd.testing.assert_frame_equal(data.to_frame(), expected)
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"]
    assert data.gold.binary.tolist() == truth.reindex(data.items, fill_value=-1).tolist()


def test_a_wide_study_equals_its_melted_table(shared):
    path = shared / "data/carcinoma/wide.csv"
    assert rows(read(path)) == sorted(pd.read_csv(path, dtype={"No": str}).melt("No").to_numpy().tolist())


def test_grouped_patterns_come_back_with_their_counts(shared):
    path = shared / "data/caries/grouped.csv"
    patterns = read(path).to_frame().pivot(index="item", columns="annotator", values="rating").value_counts()
    assert patterns.to_dict() == {tuple(row[:5]): row[5] for row in pd.read_csv(path).to_numpy().tolist() if row[5]}


def test_an_imrmc_study_has_the_gold_that_its_header_counts(shared):
    data = read(shared / "data/viper_screening/study.imrmc")
    assert ((data.gold.binary == 0).sum(), (data.gold.binary == 1).sum()) == (347, 72)
    assert (len(data), len(data.annotators), data.annotators[0]) == (6911, 40, "reader01/FFDM")


def test_a_column_of_conditions_needs_no_option(shared):
    path = shared / "data/vandyke_both/ratings.csv"
    assert read(path).condition.nunique() == 2
    data = read(path, annotator=["annotator", "condition"])
    assert (len(data.annotators), data.warnings) == (10, ())


def test_features_add_the_unrated_items_and_gold_covers_them(shared):
    folder = shared / "data/labelme"
    data = read(folder / "ratings.csv", gold=folder / "truth.csv", features=folder / "features.csv")
    expected = pd.read_csv(folder / "features.csv", dtype={"item": str}).set_index("item")
    assert data.features.values == pytest.approx(expected.loc[data.items].to_numpy())
    assert (len(data.items), data.item_codes.max(), data.gold.level.min()) == (2188, 999, 0)
