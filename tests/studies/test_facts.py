import numpy as np
import pandas as pd
import pytest
from study_cases import modalities, regressed

import bayes_annot as ba

QUICK = {"method": "map", "seed": 1, "progress": False}


@pytest.fixture(scope="module")
def table():
    return modalities(0, 40, 3, cluster_size=2)[0]


def test_a_condition_gives_the_ids_of_joined_columns(table):
    data, joined = ba.read(table, condition="scan"), ba.read(table, annotator=["reader", "scan"])
    pd.testing.assert_frame_equal(data.to_frame(), joined.to_frame())
    assert data.annotator_data.loc["2/new"].tolist() == [2, "new"]
    assert joined.condition is None


def test_a_wide_table_with_a_row_for_each_condition_reads_as_the_long_one(table):
    wide = table.pivot(index=["item", "scan", "patient"], columns="reader", values="rating").add_prefix("R")
    data = ba.read(wide.reset_index(), condition="scan", cluster="patient")
    found = data.to_frame().assign(annotator=lambda rows: rows["annotator"].str[1:])
    expected = ba.read(table, condition="scan").to_frame()
    assert sorted(map(tuple, found.to_numpy())) == sorted(map(tuple, expected.to_numpy()))
    assert data.cluster.tolist() == [item // 2 for item in range(40)]


def test_the_modalities_of_an_imrmc_file_are_its_conditions(table, tmp_path):
    columns = {"reader": "readerID", "item": "caseID", "scan": "modalityID", "rating": "score"}
    table[list(columns)].rename(columns=columns).to_csv(path := tmp_path / "study.csv", index=False)
    for options in ({}, {"annotator": "readerID"}, {"annotator": ["readerID", "modalityID"]}):
        assert ba.read(path, **options).condition.to_dict()["1/old"] == "old"
    assert list(ba.read(path, annotator="readerID", condition=False).annotators) == ["0", "1", "2"]


def test_facts_from_files_frames_and_columns_are_the_same(tmp_path):
    ratings, items, people, _ = regressed(0, 30, 4)
    people = people[["years"]].round(2)
    items.rename_axis("item").sample(frac=1, random_state=0).to_csv(tmp_path / "items.csv", sep=";")
    people.rename_axis("Reader")[::-1].to_csv(tmp_path / "people.csv")
    joined = ratings.join(items, on="item").join(people, on="annotator")
    for data in (
        ba.read(ratings, item_data=tmp_path / "items.csv", annotator_data=tmp_path / "people.csv"),
        ba.read(joined, item_data=["site", "age"], annotator_data="years"),
        ba.read(ba.read(ratings, item_data=items), annotator_data=people),
    ):
        assert data.item_data.to_dict() == items.to_dict()
        assert data.annotator_data.to_dict() == people.to_dict()


def test_facts_by_reader_serve_each_of_their_conditions(table):
    data = ba.read(table, condition="scan", annotator_data=pd.Series([5, 6, 7], name="years"), reference=[1])
    assert data.annotator_data["years"].tolist() == [5, 5, 6, 6, 7, 7]
    assert data.reference == ("1/new", "1/old")


def test_a_file_keeps_names_that_look_like_numbers_or_gaps(tmp_path):
    (path := tmp_path / "items.csv").write_text("item,code,prompt,dose\n0,007,none,1.5\n1,7,long,\n")
    facts = ba.read(np.eye(2, dtype=int), item_data=path).item_data
    assert facts[["code", "prompt"]].to_numpy().tolist() == [["007", "none"], ["7", "long"]]
    assert facts["dose"].fillna(-1).tolist() == [1.5, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": "modality"}, 'no column "modality" for condition='),
        ({"cluster": "scan"}, 'the item 0 has more than one "cluster"'),
        ({"cluster": "ward"}, 'no column "ward" for cluster='),
        ({"cluster": "ward", "item_data": pd.Series(["a", "b"], name="ward")}, "there is no cluster for 2, 3"),
        ({"item_data": pd.Series({"x": 1}, name="age").rename_axis("item")}, "has none of the items"),
        ({"item_data": ["age", "patient"]}, "not all columns"),
        ({"reference": ["Ann"]}, 'names "Ann", who has no ratings'),
        ({"reference": [0, 1, 2]}, "names every annotator"),
        ({"annotator_data": pd.DataFrame({"reader": [1, 1], "years": [2, 3]})}, "annotator 1 has two rows"),
    ],
)
def test_facts_that_do_not_fit_the_ratings_are_refused(table, options, message):
    with pytest.raises(ba.DataError, match=message):
        ba.read(table, duplicates="keep", **options)


def test_a_rating_without_its_condition_is_refused(table):
    with pytest.raises(ba.DataError, match=r'row 3: "scan" is empty'):
        ba.read(table.assign(scan=table["scan"].mask(table.index == 3)), condition="scan")


@pytest.mark.parametrize("ratings", [True, False])
@pytest.mark.slow
def test_a_saved_fit_keeps_its_facts_and_its_answers(table, tmp_path, ratings):
    size = pd.Categorical(["small", "large"] * 20, ["small", "large"])
    items = pd.DataFrame({"size": size, "dose": [np.nan, *range(39)], "day": pd.Timestamp("2020-01-02")})
    data = ba.read(table, condition="scan", cluster="patient", item_data=items)
    fit = ba.fit(data, "binormal", formulas={"truth": "size"}, **QUICK | {"method": "laplace"})
    fit.save(tmp_path / "fit.nc", ratings=ratings)
    again = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.annotators(), fit.annotators())
    columns = fit.effects().columns if ratings else ["estimate"]  # test_design.py has the intervals without ratings
    pd.testing.assert_frame_equal(again.effects()[columns], fit.effects()[columns])
    pd.testing.assert_series_equal(again.prevalence(), fit.prevalence())
    pd.testing.assert_frame_equal(again.predict(table, item_data=items), fit.consensus())
    if ratings:
        pd.testing.assert_frame_equal(again.data.item_data, data.item_data)
