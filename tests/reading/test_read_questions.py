"""Questions, ticks and times, as files and exports give them."""

import json

import numpy as np
import pandas as pd
import pytest
from operation_cases import QUESTIONS, rubric

import bayes_annot as ba

KEYS = ["item", "question", "annotator"]
TICKED = pd.DataFrame(
    {"item": ["a", "a", "b", "b"], "annotator": ["x", "y", "x", "y"], "rating": ["car|dog", "dog", "", "car"]}
)
TICKS = [1, 0, 1, 1, 0, 1, 0, 0]


def ratings_of(data):
    return data.to_frame().sort_values(KEYS)["rating"].tolist()


def times_of(values, name="time", **options):
    table = pd.DataFrame({"item": range(len(values)), "annotator": "x", "rating": np.arange(len(values)) % 2})
    return ba.read(table.assign(**{name: values}), **options).to_frame().get("time")


@pytest.mark.parametrize(("name", "options"), [("question", {}), ("Aspect", {}), ("rule", {"question": "rule"})])
def test_a_column_of_questions_pairs_each_item_with_them(name, options):
    table, truth = rubric("grade", 20)
    data = ba.read(table.rename(columns={"question": name}), **options)
    assert (data.items.tolist(), data.items.names) == (truth.index.tolist(), ["item", "question"])
    assert ratings_of(data) == table.sort_values(KEYS)["rating"].tolist()


def test_a_column_for_each_question_is_the_long_table():
    table, _ = rubric("grade", 20)
    side_by_side = table.pivot(index=["item", "annotator"], columns="question", values="rating").reset_index()
    assert ratings_of(ba.read(side_by_side, rating=QUESTIONS)) == ratings_of(ba.read(table))


def test_a_wide_table_an_index_and_another_letter_case_change_nothing():
    table, _ = rubric("grade", 20)
    wide = table.pivot(index=["item", "question"], columns="annotator", values="rating")
    shouted = table.assign(question=table["question"].mask(table.index % 7 == 0, table["question"].str.upper()))
    for source in (wide, wide.reset_index(), table.set_index(["item", "question"]), shouted):
        data = ba.read(source)
        assert (data.items.tolist(), ratings_of(data)) == (ba.read(table).items.tolist(), ratings_of(ba.read(table)))


def test_a_question_that_is_each_items_text_is_none():
    table = rubric("grade", 20)[0].query("question == 'style'")
    assert ba.read(table.assign(question="Is " + table["item"].astype(str) + " fine?")).items.tolist() == [*range(20)]


def test_gold_is_alike_by_pairs_by_rows_and_by_columns():
    table, truth = rubric("binary", 20)
    gold = truth.loc[:9]
    found = [ba.read(table, gold=one).gold for one in (gold, gold.reset_index(), gold.unstack(), gold.to_dict())]
    assert all(np.array_equal(one.binary, np.r_[gold, np.full(30, -1)]) for one in found)


@pytest.mark.parametrize("other", [lambda r: (r > 2) * 1, lambda r: r.map({1: "no", 2: "no", 3: "yes", 4: "yes"})])
def test_questions_on_two_scales_are_refused_with_the_way_out(other):
    table, _ = rubric("grade", 40)
    table["rating"] = table["rating"].astype(object).mask(table["question"] == "safety", other(table["rating"]))
    with pytest.raises(ba.DataError, match=r'not on one scale.*"safety".*apart'):
        ba.read(table)


def test_a_rating_without_its_question_names_its_row():
    table, _ = rubric("grade", 20)
    with pytest.raises(ba.DataError, match=r"row 7.*is empty"):
        ba.read(table.assign(question=table["question"].mask(table.index == 7)), question="question")


@pytest.mark.parametrize(
    "cells",
    [
        ["car|dog", "dog", "", "car"],
        ["dog | car", "dog|", None, "car|car"],
        ["car|dog", "dog.", " ", "car|CAR"],
        [["car", "dog"], ["dog"], [], ["car"]],
        ["['car', 'dog']", '["dog"]', "[]", "car"],
    ],
)
def test_ticks_are_one_question_for_each_label(cells):
    assert ratings_of(ba.read(TICKED.assign(rating=cells), ticks="|")) == TICKS


@pytest.mark.parametrize("cells", [TICKED["rating"], [["car", "dog"], ["dog"], [], ["car"]]])
def test_ticks_never_become_a_class_for_each_set(cells):
    with pytest.raises(ba.DataError, match="ticks="):
        ba.read(TICKED.assign(rating=cells))


def test_levels_list_the_labels_even_one_that_nobody_ticked():
    assert len(ba.read(TICKED, ticks="|", levels=["car", "dog", "siren"]).items) == 6
    with pytest.raises(ba.DataError, match='"dog" is not one of'):
        ba.read(TICKED, ticks="|", levels=["car"])


def test_gold_may_be_ticked_too():
    assert ba.read(TICKED, ticks="|", gold={"a": "dog", "b": ""}).gold.binary.tolist() == [0, 1, 0, 0]


def test_the_multiple_choices_of_exports_are_ticks(tmp_path):
    rows = [(item, who, list(filter(None, cell.split("|")))) for item, who, cell in TICKED.to_numpy()]

    def annotation(who, ticked):
        choices = {"from_name": "tags", "type": "choices", "value": {"choices": ticked}}
        return {"completed_by": who, "result": [choices] if ticked else []}

    tasks = [
        {"id": item, "data": {}, "annotations": [annotation(who, ticked) for own, who, ticked in rows if own == item]}
        for item in "ab"
    ]
    (tmp_path / "studio.json").write_text(json.dumps(tasks))
    lines = [
        {"_input_hash": item, "_annotator_id": who, "answer": "accept", "accept": ticked, "options": []}
        for item, who, ticked in rows
    ]
    (tmp_path / "prodigy.jsonl").write_text("\n".join(map(json.dumps, lines)))
    turk = TICKED.set_axis(["HITId", "WorkerId", "Answer.tags"], axis=1).assign(AssignmentStatus="Approved")
    turk.to_csv(tmp_path / "turk.csv", index=False)
    for name in ("studio.json", "prodigy.jsonl", "turk.csv"):
        assert ratings_of(ba.read(tmp_path / name, ticks="|")) == TICKS, name
        with pytest.raises(ba.DataError, match="ticks="):
            ba.read(tmp_path / name)


@pytest.mark.parametrize(
    "texts",
    [
        ["2026-03-02 09:30:00", "2026-03-13 18:00:00"],
        ["02/03/2026 09:30", "13/03/2026 18:00"],
        ["3/2/26 9:30 AM", "3/13/26 6:00 PM"],
        ["02.03.2026, 09:30", "13.03.2026, 18:00"],
        ["2026-03-02T10:30:00+01:00", "2026-03-13T18:00:00.000Z"],
        ["Mon Mar 02 01:30:00 PST 2026", "Fri Mar 13 11:00:00 PDT 2026"],
    ],
)
def test_dates_are_read_as_exports_write_them(texts):
    assert times_of(texts).dt.strftime("%m-%d %H:%M").tolist() == ["03-02 09:30", "03-13 18:00"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["02/03/2026", "04/03/2026"], "order of day and month is ambiguous"),
        (["13/03/2026", "03/14/2026"], "has the day first"),
        (["2026-03-02", "soon"], r'row 1.*"soon" is neither'),
    ],
)
def test_unclear_dates_are_errors(texts, message):
    with pytest.raises(ba.DataError, match=message):
        times_of(texts, "when", time="when")
    assert times_of(texts, time=False) is None


def test_seconds_spent_are_not_the_time_of_the_work():
    spent = np.random.default_rng(0).lognormal(3, 0.6, 300).round()
    assert times_of(spent) is None
    assert times_of(spent, time="time").tolist() == spent.tolist()


def test_a_table_of_ratings_reads_back_whole():
    table, _ = rubric("grade", 20)
    frame = ba.read(table.assign(time=pd.Timestamp("2026-03-13") + pd.to_timedelta(table.index, "min"))).to_frame()
    assert set(frame) == {*KEYS, "rating", "time"}
    pd.testing.assert_frame_equal(ba.read(frame).to_frame(), frame)
