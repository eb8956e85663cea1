"""The flags that an error advises work when they are pasted into a shell."""

import re
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

from bayes_annot.cli import main

RNG = np.random.default_rng(0)
WIDE = pd.DataFrame(RNG.integers(1, 6, (40, 3)), pd.Index([f"s{k}" for k in range(40)], name="item"))
LONG = WIDE.set_axis(pd.Index(["ann", "bob", "cem"], name="annotator"), axis=1).stack().rename("rating").reset_index()
TOPICS = RNG.choice(["sport", "food"], 40)
AWKWARD = ["Dr. O'Neil", 'a,b "c"', "$HOME, the third of the raters, who has a heading far longer than any line"]


def with_cell(value):
    return LONG.astype({"rating": object}).pipe(lambda table: pd.concat([table, table[:1].assign(rating=value)]))


FILES = {
    "a fact among raters": WIDE.add_prefix("rater").assign(topic=TOPICS).to_csv(),
    "awkward headings": WIDE.set_axis(AWKWARD, axis=1).assign(topic=TOPICS).to_csv(),
    "no header, wide": WIDE.to_csv(header=False, index=False),
    "no header, long": LONG.to_csv(header=False, index=False),
    "a negative code": with_cell(-9).to_csv(index=False),
    "a word with a comma": with_cell("no idea, sorry").to_csv(index=False),
    "a form": WIDE.T.add_suffix(", is it sharp?").rename_axis("Timestamp").to_csv(),
    "counts": LONG.assign(count=np.resize([1, 2, 0, 1], len(LONG))).to_csv(index=False),
}


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    def command(content, flags=""):
        (path := tmp_path / "ratings.csv").write_text(content, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["bayes-annot", "inspect", str(path), *shlex.split(flags)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_the_first_advice_gives_the_right_reading(content, inspect):
    status, _, error = inspect(content)
    assert status == 2
    advice = next(sentence for sentence in re.split(r"(?<=\))\. ", error) if re.search(r"\(--[\w-]+=", sentence))
    status, out, error = inspect(content, " ".join(re.findall(r"\((--[\w-]+=[^)]*)\)", advice)))
    assert status == 0, error
    assert "120 ratings of 40 items by 3 annotators" in out


def test_no_header_is_a_flag_too(inspect):
    assert "120 ratings of 40 items" in inspect(FILES["no header, wide"], "--no-header")[1]
