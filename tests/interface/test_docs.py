"""The manual's examples run, its links lead somewhere, and it names everything public."""

import re
from pathlib import Path

import matplotlib
import pytest

import bayes_annot as ba

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), names)
    assert names["ba"] is ba


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_interface_page_names_everything_public():
    text = (ROOT / "docs/interface.md").read_text(encoding="utf-8")
    names = [*ba.__all__, *(name for name in dir(ba.Fit) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(ba\.|fit\.)?{name}\b", text)] == []
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in ba.__all__ if f"::: bayes_annot.{name}\n" not in reference] == []
    assert all(getattr(ba, name) for name in ba.__all__)
