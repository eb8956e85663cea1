import io

import numpy as np
import pandas as pd
import pytest
from pair_cases import votes

import bayes_annot as ba

TABLE = votes(0, 60, n_prompts=5)
WINNERS = TABLE["left"].where(TABLE["winner"] == "left", TABLE["right"]).mask(TABLE["winner"] == "tie", "tie")
ARENA = TABLE.rename(columns={"annotator": "judge", "left": "model_a", "right": "model_b", "prompt": "question_id"})
LAYOUTS = {
    "plain": TABLE,
    "arena": ARENA.replace({"winner": {"left": "model_a", "right": "model_b", "tie": "tie (bothbad)"}}),
    "marks": ARENA.drop(columns="winner").join(
        1 * pd.get_dummies(TABLE["winner"]).set_axis(["winner_model_a", "winner_model_b", "winner_tie"], axis=1)
    ),
    "crowd-kit": TABLE.drop(columns="winner").assign(label=WINNERS).rename(columns={"annotator": "worker"}),
    "shouted": TABLE.assign(winner=" " + TABLE["winner"].str.upper()).rename(columns=str.title),
    "mixed": TABLE.assign(winner=WINNERS.where(TABLE.index % 2 == 0, TABLE["winner"])),
}
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons under a title": lambda table, path: path.write_text("Votes\n\n" + table.to_csv(index=False, sep=";")),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
}


@pytest.mark.parametrize("kind", [None, *WRITERS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_kind_of_file_gives_the_same_comparisons(layout, kind, tmp_path):
    source = LAYOUTS[layout]
    if kind:
        WRITERS[kind](source, source := tmp_path / "votes")
    pd.testing.assert_frame_equal(ba.read_pairs(source).to_frame().astype(str), TABLE.astype(str))
    with pytest.raises(ba.DataError, match="read_pairs"):
        ba.read(source)


def test_the_annotator_and_the_prompt_may_be_absent_or_left_unused():
    for data in (
        ba.read_pairs(TABLE[["left", "right", "winner"]]),
        ba.read_pairs(TABLE, annotator=False, prompt=False),
    ):
        assert (len(data), len(data.annotators), data.prompts) == (60, 1, None)


def test_columns_of_any_name_can_be_named():
    other = TABLE.set_axis(list("vwxyz"), axis=1).assign(y=TABLE["winner"].replace({"left": "w", "right": "x"}))
    data = ba.read_pairs(other, annotator="v", left="w", right="x", winner="y", prompt="z")
    pd.testing.assert_frame_equal(data.to_frame(), TABLE)


def test_a_count_repeats_its_row():
    data = ba.read_pairs(pd.DataFrame({"winner": ["x", "y"], "loser": ["y", "x"], "count": [3, 1]}))
    assert data.to_frame().query("winner == 'left'")["left"].tolist() == ["x", "x", "x", "y"]


def test_ids_match_across_types():
    data = ba.read_pairs(
        pd.DataFrame({"left": [1, 2, 3], "right": ["2", "3", "1"], "winner": [1.0, 3.0, None]}).head(2)
    )
    assert (len(data.objects), data.to_frame()["winner"].tolist()) == (3, ["left", "right"])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("a,b,a\nb,a,a\nb,c,c", ["left", "right", "right"]), ("a,b,a\nb,a,a\nc,d,b", ["left", "left", "right"])],
)
def test_the_other_rows_show_whether_a_winner_called_a_is_an_object_or_a_side(rows, expected):
    assert ba.read_pairs(io.StringIO(f"left,right,winner\n{rows}")).to_frame()["winner"].tolist() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,y,left\nx,y,z", 'row 3: the winner "z" is neither "x" nor "y"'),
        ("x,y,left\ny,y,left", 'row 3: "y" is compared with itself'),
        ("x,y,left\n,y,left", 'row 3: "left" is empty'),
        ("a,b,a\nb,a,a", "row 3: the winner .a. may be a side or an object"),
        ("x,y,\ny,x,", "no row has a winner"),
    ],
)
def test_a_row_that_makes_no_sense_is_named(rows, message):
    with pytest.raises(ba.DataError, match=message):
        ba.read_pairs(io.StringIO(f"left,right,winner\n{rows}"))


def test_a_total_at_the_foot_and_ids_written_as_decimals_do_no_harm():
    data = ba.read_pairs(io.StringIO("worker,left,right,label\nw,1,2,2.0\nw,3,2,3.0\nTotal,,,2"))
    assert data.to_frame()["winner"].tolist() == ["right", "left"]


def test_rows_without_a_winner_are_left_out_with_a_warning():
    with pytest.warns(ba.AnnotationWarning, match="Left out 6 rows with no winner"):
        assert len(ba.read_pairs(TABLE.assign(winner=TABLE["winner"].mask(TABLE.index < 6)))) == 54


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop(columns="left"), {}, "left="),
        (TABLE.drop(columns="winner"), {}, "winner="),
        (TABLE, {"reference": "nobody"}, "nobody"),
        (TABLE, {"reference": ["a0", "a1", "a2", "a3"]}, "every annotator"),
        (TABLE.rename(columns={"annotator": "judge"}).assign(worker="w"), {}, "could be the annotator"),
        (TABLE[:0], {}, "no comparisons"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_remedy(table, options, message):
    with pytest.raises(ba.DataError, match=message):
        ba.read_pairs(table, **options)


def test_ratings_that_resemble_pairs_are_still_read_as_ratings():
    labelled = TABLE.rename(columns={"winner": "label", "prompt": "item"})
    assert len(ba.read(labelled, duplicates="keep")) == 60
    two_raters = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 3)), columns=["a", "b", "result"])
    assert len(ba.read(two_raters, format="wide").annotators) == 3
