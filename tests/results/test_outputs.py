"""Any id stays whole and inert, and files are replaced with care."""

import csv
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import pytest
from cases import quick_fit
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bayes_annot as ba
from bayes_annot.reading.describe import describe
from bayes_annot.results.files import write_csv, write_together

ids = st.text(
    st.sampled_from("\r\n\t\0\x1b\x07\x9b\u202e\u2028=+-@'\",; 1a<") | st.characters(codec="utf-8"), min_size=1
)
APOSTROPHE = re.compile(r"^'(?='*([\t\r]|[\s\0-\x1f\ufeff]*[=+\-@＝＋－＠]))")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and file modes")


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(ids, min_size=1, max_size=4))
@example(["a\r=1+1", "'=1", "=1", "-12", "x;=1"])
@pytest.mark.slow
def test_any_id_comes_back_whole_from_a_csv_file_and_no_cell_is_a_formula(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    write_csv(pd.DataFrame({"probability": 0.5}, pd.Index(names, name="item")), path)
    for separator in ",;\t":
        with path.open(encoding="utf-8", newline="") as file:
            cells = [row[0] for row in csv.reader(file, delimiter=separator)][1:]
        assert len(cells) == len(names)
        assert not any(re.match(r"\s*[=@]|\s*[+-](?![\d.])", cell) for cell in cells)
        if separator == ",":
            assert [APOSTROPHE.sub("", cell) for cell in cells] == names


@settings(max_examples=8, deadline=None, derandomize=True)
@given(ids)
@example("\x1b[2J\r\nSerious findings:")
@example("x" * 5000)
@pytest.mark.slow
def test_any_id_is_inert_and_short_in_the_terminal(name):
    table = ba.example().to_frame().head(180)
    table["annotator"] = table["annotator"].replace("A", f"<{name}>")
    table["rating"] = (
        table["rating"].where(table["annotator"] != f"<{name}>", 3).map(lambda level: f"{'vwxyz'[level - 1]}{name}.")
    )
    fit = quick_fit(ba.read(table, rating="rating"), "dawid_skene")
    for text in (fit.summary(), repr(fit.check()), repr(fit.data), describe(fit.data), *fit.warnings):
        assert all(line.isprintable() and len(line) < 1000 for line in text.split("\n"))
        assert len(text) < 6000


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "a").write_text("old")
    path.chmod(mode)
    write_together({path: lambda draft: write_together({draft: lambda inner: inner.write_text("new")})})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


@posix
def test_sigterm_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("old")
    script = """
import pathlib, signal
from bayes_annot.results.files import write_together
stop = lambda draft: signal.raise_signal(signal.SIGTERM)
write_together({pathlib.Path("a"): pathlib.Path.touch, pathlib.Path("b"): stop})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_replace_that_fails_halfway_says_which_files_are_new(tmp_path):
    def block_b(draft):
        draft.touch()
        (tmp_path / "b").mkdir()

    with pytest.raises(OSError, match=r"New: a\. Still as before: b, c"):
        write_together({tmp_path / "a": Path.touch, tmp_path / "b": Path.touch, tmp_path / "c": block_b})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@pytest.mark.slow
def test_reports_from_threads_are_alike_and_leave_matplotlibs_settings_alone(tmp_path):
    fit = quick_fit(ba.example(), "majority_vote")
    with mpl.rc_context({"font.size": 31, "lines.linewidth": 7}), ThreadPoolExecutor(3) as threads:
        before = dict(dict.items(mpl.rcParams))
        list(threads.map(fit.report, [tmp_path / f"{k}.html" for k in range(3)]))
        assert dict(dict.items(mpl.rcParams)) == before
    fit.report(tmp_path / "alone.html")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
