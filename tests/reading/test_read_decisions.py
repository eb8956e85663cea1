"""Where a reading could be wrong, it is put right or stopped, whether its columns were named or guessed."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayes_annot as ba

RNG = np.random.default_rng(0)
LONG = pd.DataFrame({"item": np.repeat(range(100), 3), "annotator": ["ann", "bob", "cem"] * 100})
LONG["rating"] = RNG.integers(1, 6, len(LONG))
WIDE = LONG.pivot(index="item", columns="annotator", values="rating").rename_axis(columns=None)
NAMED = {"item": "item", "annotator": "annotator", "rating": "rating"}
either_way = pytest.mark.parametrize("options", [{}, NAMED], ids=["guessed", "named"])


def rows(data):
    return sorted(data.to_frame().astype(str).to_numpy().tolist())


def text(content):
    return io.StringIO(content)


def twice(column, values=("ct", "mr")):
    return pd.concat(LONG.assign(**{column: value}, rating=RNG.permutation(LONG["rating"])) for value in values)


def with_ratings(*values):
    return LONG.assign(rating=np.resize(np.concatenate(values), len(LONG)))


@pytest.mark.parametrize(
    ("scale", "strays"),
    [
        (range(1, 8), [9]),
        (range(1, 6), [8, 9] * 20),
        (range(1, 6), [7, 8, 9] * 10),
        (range(1, 6), [10] * 14),
        (range(1, 6), [-3, -2, -1]),
        (range(-3, 4), [-9]),
        (range(1, 6), [11]),
        (range(1, 6), [-2]),
        (range(2), [9]),
        (range(11), [-9, 99]),
        (np.linspace(0, 1, 50), [-1]),
    ],
    ids=lambda values: f"{values[0]} to {values[-1]}",
)
def test_values_apart_from_a_scale_are_refused_and_the_advice_drops_them_all(scale, strays):
    table = with_ratings(strays, np.resize(scale, len(LONG)))
    codes = sorted(set(strays))
    with pytest.raises(ba.DataError, match=f"--missing={','.join(map(str, codes))}\\)"):
        ba.read(table)
    assert len(ba.read(table, missing=codes)) == len(LONG) - len(strays)
    assert codes[-1] in ba.read(table, truth="class").levels


@pytest.mark.parametrize(
    "values",
    [[1, 5, 9], [1, 3, 5, 7, 9], [-9, -3, 0, 3, 9], [-3, -2, -1, 0, 1, 2, 3, 4], [0, 1, 2, 3, 5, 8, 13], [1, 2, 5]],
    ids=str,
)
def test_scales_with_gaps_are_read(values):
    assert ba.read(with_ratings(values)).levels == values


@pytest.mark.slow
def test_the_thin_tail_of_a_scale_is_no_stray():
    rng = np.random.default_rng(1)
    for _ in range(100):
        ba.read(LONG.assign(rating=rng.geometric(rng.uniform(0.2, 0.5), len(LONG)) - 1))
        ba.read(LONG.assign(rating=rng.normal(8, 1, len(LONG)).round().clip(1, 10) * (rng.random(len(LONG)) > 0.01)))


def test_an_ordered_categorical_does_not_vouch_for_a_code():
    table = with_ratings([99], np.resize(range(1, 6), 299))
    with pytest.raises(ba.DataError, match="--missing=99"):
        ba.read(table.astype({"rating": pd.CategoricalDtype(ordered=True)}))


def test_a_stray_code_in_the_gold_is_no_grade():
    with pytest.raises(ba.DataError, match="99 is not among the levels"):
        ba.read(LONG, truth="grade", gold={0: 2, 1: 3, 2: 4, 3: 99})


def test_gold_for_none_of_the_items_is_refused():
    with pytest.raises(ba.DataError, match="none of its items was rated"):
        ba.read(LONG, gold={"case0": 0, "case1": 1})


def test_grades_in_different_units_are_refused_unless_the_scale_is_said_to_be_common():
    table = LONG.assign(rating=np.where(LONG["annotator"] == "ann", LONG["rating"], RNG.integers(101, size=len(LONG))))
    with pytest.raises(ba.DataError, match="--bins=common"):
        ba.read(table, truth="grade")
    assert ba.read(table, truth="grade", bins="common").scale.own is None


@either_way
@pytest.mark.parametrize("column", ["condition", "Modality", "modality_id"])
def test_a_column_of_conditions_keeps_a_readers_readings_apart(column, options):
    table = twice(column)
    assert rows(ba.read(table, **options)) == rows(ba.read(table, annotator=["annotator", column]))
    assert len(ba.read(table, condition=False, **options).annotators) == 3


def test_conditions_are_found_where_nobody_reads_a_case_twice_and_in_nested_records():
    split = LONG.assign(modality=np.where(np.arange(len(LONG)) % 2, "ct", "mr"))
    assert len(ba.read(split).annotators) == 6
    nested = [
        {"item": k, "ratings": own.drop(columns="item").to_dict("records")}
        for k, own in twice("modality").groupby("item")
    ]
    assert len(ba.read(text(json.dumps(nested))).annotators) == 6


def test_a_patients_condition_is_no_condition_of_reading():
    assert ba.read(LONG.assign(condition=LONG["item"] % 3)).condition is None


@either_way
def test_each_question_about_an_item_is_an_item(options):
    assert len(ba.read(twice("aspect", ["tone", "facts"]), **options).items) == 200


@either_way
@pytest.mark.parametrize("n_values", [2, 30])
def test_any_other_column_that_tells_repeats_apart_stops_the_read(options, n_values):
    table = twice("scanner", range(n_values))
    with pytest.raises(ba.DataError, match=r'differ in the column "scanner".*--item=item,scanner.*--duplicates=keep'):
        ba.read(table, **options)
    assert len(ba.read(table, duplicates="keep", **options)) == len(table)


def test_columns_that_number_repeats_or_differ_by_chance_do_not():
    table = twice("Run number", [1, 2]).assign(tokens=RNG.integers(900, size=600), certainty=RNG.integers(5, size=600))
    assert len(ba.read(table)) == 600


@either_way
def test_a_column_of_counts_is_never_silently_unused(options):
    table = LONG.assign(count=RNG.integers(1, 4, len(LONG)))
    with pytest.raises(ba.DataError, match=r"--count=count.*--count=False"):
        ba.read(table, **options)
    assert len(ba.read(table, count=False, **options)) == len(LONG)
    assert len(ba.read(LONG.assign(count=3), **options)) == len(LONG)  # each item's number of ratings


@pytest.mark.parametrize("options", [{"format": "wide"}, {"rating": ["ann", "bob", "cem"]}], ids=str)
def test_nor_is_one_in_a_wide_table(options):
    table = WIDE.assign(count=RNG.integers(5, 40, len(WIDE)))
    with pytest.raises(ba.DataError, match="--count=count"):
        ba.read(table, **options)
    assert rows(ba.read(table, count=False, **options)) == rows(ba.read(LONG))


@either_way
@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("status", "approved", "Rejected"),
        ("qc", "ok", "Rejected by requester"),
        ("rejected", "", "x"),
        ("_tainted", False, True),
        ("is_approved", "yes", "no"),
        ("review state", "", "draft"),
    ],
)
def test_rejected_work_stops_the_read(column, good, bad, options):
    is_bad = np.arange(len(LONG)) % 7 == 3
    table = LONG.assign(**{column: np.where(is_bad, bad, good)})
    with pytest.raises(ba.DataError, match=f'row 3: the column "{column}" marks {is_bad.sum()} ratings'):
        ba.read(table, **options)
    assert len(ba.read(table.assign(rating=table["rating"].mask(is_bad)), **options)) == (~is_bad).sum()


def test_rejected_work_stops_the_read_with_one_rating_an_item_too():
    with pytest.raises(ba.DataError, match="marks 50 ratings"):
        ba.read(LONG[::3].assign(status=["approved", "rejected"] * 50), **NAMED)


def test_a_rejected_respondent_stops_the_read_of_a_form():
    table = WIDE.T.add_prefix("s").reset_index(names="who").assign(status=["approved", "rejected", "approved"])
    with pytest.raises(ba.DataError, match='"status" marks 100 ratings'):
        ba.read(table, annotator="who", rating=[f"s{k}" for k in range(100)])


@either_way
def test_cells_that_hold_json_are_no_labels(options):
    with pytest.raises(ba.DataError, match="looks like JSON"):
        ba.read(LONG.assign(rating=[json.dumps({"value": int(value)}) for value in LONG["rating"]]), **options)


ANSWERS = "r1,yes,no,yes\nr2,no,no,yes\nr3,yes,no,no\nr4,yes,yes,yes\n"


@pytest.mark.parametrize(
    "further",
    [
        "Response ID,Is it a cat?,Is it a dog?,Is it a fox?\n",
        ",Response,Response,Response\n",
        '"{""ImportId"":""id""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}","{""ImportId"":""QID3""}"\n',
    ],
)
def test_a_surveys_further_header_is_no_respondent(further):
    with pytest.raises(ba.DataError, match=r"row 2: .*further header"):
        ba.read(text(f"ResponseId,Q1,Q2,Q3\n{further}{ANSWERS}"), format="wide", annotator="ResponseId")


@pytest.mark.parametrize("options", [{}, {"format": "wide"}], ids=str)
@pytest.mark.parametrize(
    "header", ["Timestamp,cat,dog,fox", "name,Is it a cat?,A dog?,A fox?", "subject,Q1,Q2,Q3", "name,a.png,b.png,c.png"]
)
def test_a_form_is_never_read_the_wrong_way_round(header, options):
    first = header.partition(",")[0]
    with pytest.raises(ba.DataError, match=f"--annotator={first}.*--item={first}"):
        ba.read(text(f"{header}\n{ANSWERS}"), **options)
    assert len(ba.read(text(f"{header}\n{ANSWERS}"), item=first).items) == 4


def test_columns_named_as_items_over_rows_with_no_names_are_items_also_in_a_new_batch():
    table = WIDE.T.add_prefix("sentence_").reset_index(drop=True)
    fit = ba.fit(table, "majority_vote", progress=False)
    assert list(fit.data.annotators) == [0, 1, 2]
    assert list(fit.predict(table).index) == list(table.columns)


@pytest.mark.parametrize("prefix", ["sample_", "Doc", "prompt_"])
def test_numbered_samples_doctors_and_prompts_are_annotators(prefix):
    table = WIDE.set_axis(range(3), axis=1).add_prefix(prefix)
    for source in (table.reset_index(drop=True), table.rename_axis("patient")):
        assert len(ba.read(source).items) == 100


@pytest.mark.parametrize("order", [["item", "annotator", "rating"], ["annotator", "item", "rating"]], ids=str)
def test_three_columns_of_numbers_without_a_header_are_advised_as_a_long_table(order):
    content = LONG.assign(annotator=[1, 2, 3] * 100)[order].to_csv(header=False, index=False)
    with pytest.raises(ba.DataError, match=rf"--header=False.*--item={order.index('item') + 1}.*--rating=3"):
        ba.read(text(content))


def test_a_heading_that_comes_again_is_numbered():
    data = ba.read(text(f"who,Sharp?,Sharp?,Sharp?\n{ANSWERS}"), format="wide", annotator="who")
    assert list(data.items) == ["Sharp?", "Sharp?.1", "Sharp?.2"]
    assert len(ba.read(text(f"item,Rater,Rater,Rater\n{ANSWERS}"), format="wide").annotators) == 3
    with pytest.raises(ba.DataError, match='more than one column is called "ann"'):
        ba.read(text(f"item,ann,ann,bob\n{ANSWERS}"))
    joined = pd.concat([LONG, LONG[["item"]].assign(note="x"), LONG[[]].assign(note="y")], axis=1)
    assert rows(ba.read(text(joined.to_csv(index=False)))) == rows(ba.read(LONG))


def test_without_a_header_rows_and_columns_are_numbered_from_one():
    content = ",1,,0\n,,,\n,0,1,1\n,1,1,\n"
    right = [["1", "2", "1"], ["1", "4", "0"], ["2", "2", "0"], ["2", "3", "1"], ["2", "4", "1"]]
    assert rows(ba.read(text(content), header=False))[:5] == right
    book, workbook = openpyxl.Workbook(), io.BytesIO()
    for line in content.split():
        book.active.append([int(cell) if cell else None for cell in line.split(",")])
    book.save(workbook)
    assert rows(ba.read(io.BytesIO(workbook.getvalue()), header=False))[:5] == right


def test_a_fit_reads_a_new_batch_without_a_header_too():
    content = WIDE.to_csv(header=False, index=False)
    fit = ba.fit(text(content), "majority_vote", header=False, progress=False)
    pd.testing.assert_frame_equal(fit.predict(text(content)), fit.consensus())


def test_ratings_without_an_annotator_are_votes():
    table = LONG.drop(columns="annotator").assign(text=LONG["item"].astype(str) + " words")
    data = ba.read(table)
    assert data.is_anonymous
    assert rows(data) == rows(ba.read(pd.crosstab(LONG["item"], LONG["rating"]), format="counts"))
    assert len(ba.fit(data, "majority_vote", progress=False).predict(table[::3])) == 100
    with pytest.raises(ba.DataError, match=r"--annotator=initials.*--annotator=False"):
        ba.read(table.assign(initials=LONG["annotator"]), item="item", rating="rating")


def test_the_files_of_statistics_packages_are_named(tmp_path):
    for version in (114, 118):
        LONG.to_stata(path := tmp_path / "ratings.dta", version=version)
        with pytest.raises(ba.DataError, match=r"a Stata file.*read_stata"):
            ba.read(path)
    with pytest.raises(ba.DataError, match="an SPSS file"):
        ba.read(io.BytesIO(b"$FL2@(#) SPSS DATA FILE\0\0"))


@pytest.mark.parametrize("name", ["truth", "Ground truth", "target", "label", "y_true"])
def test_the_truth_is_no_feature(name):
    features = pd.DataFrame({"size": RNG.normal(size=100), name: RNG.integers(2, size=100)})
    with pytest.raises(ba.DataError, match=f'"{name}", which seems to be the truth'):
        ba.read(LONG, features=features)


def test_a_copy_of_the_gold_is_no_feature():
    truth = pd.Series(RNG.integers(2, size=100))
    with pytest.raises(ba.DataError, match='"checked", which seems to be the truth'):
        ba.read(LONG, gold=truth, features=pd.DataFrame({"size": RNG.normal(truth), "checked": 2 - truth}))


def test_a_measurement_called_target_is_one():
    assert ba.read(LONG, features=pd.DataFrame({"target": RNG.normal(size=100)})).features.names == ("target",)


@pytest.mark.parametrize("name", ["patient", "patient_id", "document"])
@pytest.mark.parametrize("values", [np.arange(100) // 2, np.arange(100) + 500], ids=["shared", "others"])
def test_facts_go_by_their_index_if_their_first_column_cannot_be_the_ids(name, values):
    facts = pd.DataFrame({name: values, "age": RNG.integers(20, 80, 100)})
    pd.testing.assert_frame_equal(ba.read(LONG, item_data=facts).item_data, facts, check_names=False)


def test_facts_whose_index_and_first_column_both_hold_the_ids_are_refused():
    facts = pd.DataFrame({"patient": RNG.permutation(100), "age": RNG.integers(20, 80, 100)})
    with pytest.raises(ba.DataError, match='in its index or in its column "patient"'):
        ba.read(LONG, item_data=facts)
    with pytest.raises(ba.DataError, match='in its index or in its column "case"'):
        ba.read(LONG, item_data=facts.rename(columns={"patient": "case"}).set_axis(RNG.permutation(100)))
    assert ba.read(LONG, item_data=facts.rename_axis("item")).item_data["age"].tolist() == facts["age"].tolist()
    shifted = ba.read(LONG.assign(item=LONG["item"] + 1), item_data=facts.assign(patient=facts["patient"] + 1))
    assert shifted.item_data["age"].tolist() == facts.sort_values("patient")["age"].tolist()


def test_facts_about_annotators_go_by_the_column_or_index_that_holds_their_ids():
    table = LONG.assign(annotator=[0, 1, 2] * 100)
    by_index = pd.DataFrame({"model": ["a", "a", "b"], "years": [1, 2, 3]})
    by_column = pd.DataFrame({"annotator": [1, 2, 0], "years": [2, 3, 1]}).sort_values("years")
    for facts in (by_index, by_column):
        assert ba.read(table, annotator_data=facts).annotator_data["years"].tolist() == [1, 2, 3]
