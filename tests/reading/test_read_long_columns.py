"""The short cuts for long columns give what plain Python does."""

import numpy as np
import pandas as pd
import pytest

from bayes_annot.data import blocks, packed
from bayes_annot.reading.read import read

N = 70_000  # more than one block


@pytest.fixture(autouse=True)
def short_cuts(monkeypatch):
    monkeypatch.setattr(packed, "LONG", 1)
    monkeypatch.setattr(blocks, "_MANY", 1)


def frame(form):
    rng = np.random.default_rng(0)
    names = np.array([form(number) for number in rng.integers(2**62, size=N // 3).tolist()], dtype=object)
    columns = {"item": rng.choice(names, N), "annotator": rng.choice(names[:30], N)}
    return pd.DataFrame(columns, dtype="str").assign(rating=rng.integers(1, 6, N))


@pytest.mark.parametrize(
    "form",
    [
        lambda n: f"{n:016x}",
        lambda n: f"shared/prefix/{n % 3}/{n % 7:08}/{n:016x}",
        lambda n: f"{n:x}"[: 1 + n % 15],
        lambda n: f"é{n:x}",
        lambda n: f"{n % 1000}x" + "\0" * (n % 7),
        lambda n: f"{n:x}" * 9,
    ],
)
def test_arbitrary_ids_come_back_exactly_and_in_the_general_order(form, monkeypatch):
    given = frame(form)
    data = read(given)
    pd.testing.assert_frame_equal(data.to_frame(), given)
    monkeypatch.setattr(packed, "LONG", N + 1)
    assert list(data.items) == list(read(given).items)


def test_hashes_are_in_the_order_of_their_letters():
    given = frame(lambda n: f"{n % 50:09}{n:016x}")
    assert list(read(given).items) == sorted(set(given["item"]))


def test_ids_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(packed, "_MIXER", np.uint64(2**60))
    given = frame(lambda n: f"{n:016x}")
    pd.testing.assert_frame_equal(read(given).to_frame(), given)


def test_spaces_around_long_ids_in_a_file_are_removed(tmp_path):
    given = frame(lambda n: f"{n:016x}")
    padded = given["item"].where(given["rating"] > 2, " " + given["item"])
    given.assign(item=padded.str.pad(17, "right")).to_csv(tmp_path / "ratings.csv", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "ratings.csv").to_frame(), given)


@pytest.mark.parametrize(("dtype", "low", "step"), [("int8", -128, 1), ("int32", 0, 2), ("int64", 2**62, 1)])
def test_integer_ids_of_any_width_come_back(dtype, low, step):
    items = (low + step * np.random.default_rng(0).integers(256, size=N)).astype(dtype)
    assert np.array_equal(read(pd.DataFrame({"item": items, "rater": 1, "label": 0})).to_frame()["item"], items)
