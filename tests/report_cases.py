"""Fits and a page reader that the tests of plots and reports share."""

from html.parser import HTMLParser

import numpy as np
from cases import binormal_study, quick_fit
from matplotlib.figure import Figure

AWKWARD = [
    '<img src=x onerror="alert(1)">',
    "</script><b>&amp;'",
    r"$\frac{1$ and $2$",
    "_underscore",
    "李明",
    "محمد علي",
    "{{ 7 * 7 }}",
]


def awkward_fit(method="laplace"):
    """Each awkward text is an annotator's id, and the start of some items' ids."""
    table = binormal_study(np.linspace(1.6, 0.4, len(AWKWARD)), 70).ratings.to_frame()
    table["annotator"] = [AWKWARD[j] for j in table["annotator"]]
    table["item"] = [f"{AWKWARD[i % len(AWKWARD)]} {i}" for i in table["item"]]
    return quick_fit(table, "binormal", method)


def new_axes():
    return Figure((5.5, 4.5), layout="constrained").subplots()


class Page(HTMLParser):
    """The tags, the text, the text of the plots and the cells of the tables, as a browser would decode them."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces, self.plotted, self.tables, self.current = [], [], [], [], None
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.current = tag
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])

    def handle_endtag(self, tag):
        self.current = None

    def handle_data(self, data):
        if self.current == "text":
            self.plotted.append(data)
        elif self.current not in ("script", "style"):
            self.pieces.append(data)
        if self.current in ("th", "td", "button") or (self.current == "bdi" and self.tags[-2][0] == "th"):
            self.tables[-1][-1].append(data)

    @property
    def n_plots(self):
        return sum(tag == "svg" for tag, _ in self.tags)

    def columns(self, k):
        headings, *rows = self.tables[k]
        return dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))


def report_of(fit, folder, **options):
    fit.report(folder / "report.html", **options)
    return Page((folder / "report.html").read_text(encoding="utf-8"))
