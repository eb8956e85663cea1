"""Bins, and annotators who rate in their own units."""

import numpy as np
import pandas as pd
import pytest
from cases import UNITS, in_units

import bayes_annot as ba


def slider(x):
    return np.round(100 / (1 + np.exp(-x)))


def responses(data):
    return data.to_frame().assign(response=data.scale.responses(data))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "units",
    [
        [slider, slider, lambda x: slider(x) / 100],
        [slider, slider, lambda x: np.round(slider(x) / 10)],
        [UNITS["reader"], UNITS["reader"], UNITS["rapid"]],
        [lambda x: 10 * x + 50, lambda x: 10 * x + 130],
        [slider, *[lambda x: slider(x) / 100] * 39],
    ],
    ids=["0-1 and 0-100", "0-10 and 0-100", "0/1 and 1-5", "apart", "one wide in a crowd"],
)
def test_other_units_are_noticed(units, seed):
    table, _ = in_units(dict(enumerate(units)), 100, seed)
    assert "their own scale" in repr(ba.read(table))
    assert "their own scale" not in repr(ba.read(table, bins="common"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unit", [slider, UNITS["reader"], UNITS["score"]], ids=["slider", "1-5", "measurement"])
def test_lenient_and_strict_annotators_share_one_scale(unit, seed):
    units = {shift: lambda x, shift=shift: unit(x + shift) for shift in np.linspace(-1, 1, 30)}
    assert "their own scale" not in repr(ba.read(in_units(units, 60, seed)[0]))


def test_a_shy_member_of_a_crowd_has_no_scale_of_their_own_but_one_who_gives_fractions_has():
    crowd = dict.fromkeys(range(15), slider)
    shy, fractions = (in_units(crowd | {15: unit})[0] for unit in (lambda x: slider(x) // 10, UNITS["model"]))
    assert "their own scale" not in repr(ba.read(shy))
    assert "their own scale" in repr(ba.read(fractions))


def test_stated_levels_are_one_scale():
    table, _ = in_units({"a": UNITS["reader"], "b": UNITS["rapid"]})
    assert "their own scale" not in repr(ba.read(table, levels=range(6)))


def test_a_lone_annotator_whom_the_common_bins_flatten_is_named():
    table, _ = in_units({f"r{k}": slider for k in range(60)} | {"odd": lambda x: slider(x) / 100}, 50)
    assert 'Most ratings of "odd" fall in one bin' in repr(ba.read(table))


def test_each_annotators_bins_keep_their_order_and_a_short_scale_keeps_every_level():
    table, _ = in_units()
    found = responses(ba.read(table))
    pd.testing.assert_series_equal(found["rating"], table["rating"], check_dtype=False)
    by_annotator = found.sort_values("rating").groupby("annotator")["response"]
    assert by_annotator.is_monotonic_increasing.all()
    assert by_annotator.nunique().to_dict() == {"elisa": 12, "model": 12, "rapid": 2, "reader": 5, "score": 12}


def test_edges_cut_as_pandas_does():
    table, _ = in_units({"a": slider, "b": slider})
    edges = [20, 50.5, 80]
    found = responses(ba.read(table, bins=edges))
    assert (found["response"] == pd.cut(found["rating"], [-np.inf, *edges, np.inf], right=False, labels=False)).all()


def test_edges_may_be_words_or_run_down_a_reversed_scale():
    table = pd.DataFrame({"item": range(4), "annotator": "a", "rating": [4, 3, 2, 1]})
    assert responses(ba.read(table, levels=[4, 3, 2, 1], bins=[3, 1]))["response"].tolist() == [0, 1, 1, 2]
    words = table.assign(rating=["never", "rarely", "often", "always"])
    assert responses(ba.read(words, bins=["Often"]))["response"].tolist() == [0, 0, 1, 1]


def test_edges_by_annotator_cut_only_theirs():
    found = responses(ba.read(in_units()[0], bins={"elisa": 20, "score": [40, 60]})).groupby("annotator")
    for who, edges in {"elisa": [20], "score": [40, 60]}.items():
        own = found.get_group(who)
        assert (own["response"].rank(method="dense") - 1 == np.digitize(own["rating"], edges)).all()
    assert found["response"].nunique()["model"] == 12


@pytest.mark.parametrize("bins", ["auto", [1, 30], {"elisa": [20.5], "score": [40, 60]}], ids=str)
def test_reading_again_keeps_edges_and_own_scales(bins):
    table, truth = in_units()
    data = ba.read(table, bins=bins)
    assert ba.read(data, gold=truth).scale == data.scale


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ([50, 20], "no rating in it, from 50 and before 20"),
        ([20, 1e6], "no rating in it, from 1000000"),
        ([], "at least one"),
        ([20, np.inf], "without the scale's ends"),
        (["high"], "Give numbers as edges"),
        ({"nobody": [1]}, 'names "nobody", who gave no rating'),
        ({"rapid": [5]}, 'bins for "rapid" leaves a bin'),
        ("each", 'must be "auto", "common", "own"'),
    ],
)
def test_bad_bins_are_refused(bins, message):
    with pytest.raises(ba.DataError, match=message):
        ba.read(in_units()[0], bins=bins)


def test_a_missing_code_is_noticed_on_one_annotators_scale():
    table, _ = in_units()
    table.loc[table.index[table["annotator"] == "reader"][:5], "rating"] = 99
    with pytest.raises(ba.DataError, match=r'rating 99 \(5 times, as by "reader"'):
        ba.read(table)


def test_a_wide_table_may_have_a_scale_for_each_column():
    table, _ = in_units()
    wide = table.pivot(index="item", columns="annotator", values="rating").add_prefix("assay ")
    with pytest.raises(ba.DataError, match=r"different scales.*format='wide'"):
        ba.read(wide)
    assert ba.read(wide, format="wide").scale == ba.read(table).scale
