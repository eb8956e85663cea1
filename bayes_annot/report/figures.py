"""The report's plots, as SVG whose text the browser sets, so that every script shows."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from bayes_annot import plots
from bayes_annot.analysis.drift.scores import got_worse
from bayes_annot.models.generative import Generative
from bayes_annot.plots.canvas import MOST_NAMED, height_for
from bayes_annot.plots.items import draw_consensus
from bayes_annot.report.formats import PROB
from bayes_annot.report.sections import Answer
from bayes_annot.results.record import Record

WIDTH = 4.9
"""In inches: half a page, and still legible when it is shrunk to the width of a phone."""
STYLE = {"svg.fonttype": "none", "font.size": 10, "axes.edgecolor": "#555555", "axes.linewidth": 0.7}
LEAST_GOLD = 10
_NOT_OF_STYLE = (
    "backend",
    "interactive",
    "webagg",
    "savefig.directory",
    "figure.max_open_warning",
    "figure.raise_window",
)
_DRAWING = threading.RLock()
OF_ANSWERS: dict[str, Callable[..., Axes]] = {
    "conditions": plots.conditions,
    "leaderboard": plots.leaderboard,
    "reference": plots.reference,
    "more_ratings": plots.expected_accuracy,
}


def figures(fit: Record, consensus: pd.DataFrame | None, answers: list[Answer], by: str | None) -> dict[str, Markup]:
    """Those that this fit allows."""
    n = len(fit.annotator_ids)
    rows = max(height_for(n), 3.4)
    wanted: dict[str, tuple[Callable[[Axes], object], float]] = {
        "annotators": (partial(plots.annotators, fit, prob=PROB), rows),
        "scale_use": (partial(plots.scale_use, fit), rows),
    }
    if fit.layout.truth.has_roc:
        wanted["roc"] = (partial(plots.roc, fit, prob=PROB), 4.5)
    else:
        wanted["confusion"] = (partial(plots.confusion, fit), 4.5)
    n_shares = max(len(fit.layout.questions), 1) * (1 if fit.layout.truth.has_roc else len(fit.layout.classes))
    if n_shares > 1 and (n_shares <= MOST_NAMED or not fit.layout.questions):
        wanted["prevalence"] = (partial(plots.prevalence, fit, prob=PROB), height_for(n_shares))
    if fit.data is not None and fit.data.times is not None and not fit.data.is_anonymous and len(got_worse(fit)):
        wanted["stop"] = (partial(plots.drift, fit, annotators=got_worse(fit).index[:3], prob=PROB), 3.6)
    for answer in answers:
        if draw := OF_ANSWERS.get(answer.key):
            has_curves = answer.key == "conditions" and fit.layout.truth.has_roc
            options = {"by": by} if answer.key == "leaderboard" else {}
            n_rows = len(answer.table[0].cells)
            if fit.layout.questions and answer.key == "leaderboard" and n_rows > MOST_NAMED:
                continue  # rows without names would say nothing
            height = 4.5 if has_curves else 3.4 if answer.key == "more_ratings" else height_for(n_rows)
            wanted[answer.key] = (partial(draw, fit, prob=PROB, **options), height)
    if consensus is not None:
        if fit.run.size["gold"] < len(consensus):
            height = height_for(len(consensus)) if len(consensus) <= MOST_NAMED else 3.6
            wanted["consensus"] = (partial(draw_consensus, fit, consensus, prob=PROB), height)
        if fit.model.uses_features:
            wanted["expertise"] = (partial(plots.expertise, fit), 3.8)
        if isinstance(fit.model, Generative):
            wanted["predictive"] = (partial(plots.predictive, fit, prob=PROB), 3.8)
        if fit.run.size["gold"] >= LEAST_GOLD:
            wanted["reliability"] = (partial(plots.reliability, fit, prob=PROB), 3.8)
    return {name: as_svg(name, draw, height) for name, (draw, height) in wanted.items()}


def as_svg(name: str, draw: Callable[[Axes], object], height: float) -> Markup:
    """The same bytes every time, whatever the user's own matplotlib settings."""
    out = io.StringIO()
    with _own_settings(STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((WIDTH, height), layout="constrained")
        draw(figure.subplots())
        # `savefig` would draw it all once more, only to lay it out.
        canvas, figure.dpi = FigureCanvasSVG(figure), 72
        for patch in (figure.patch, *(ax.patch for ax in figure.axes)):
            patch.set(facecolor="none", edgecolor="none")
        canvas.print_svg(out, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = out.getvalue()
    # In a page the prologue and namespaces are not needed, a style sheet would leak, and group ids would repeat.
    svg = re.sub(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', r"<svg \1>", svg[svg.index("<svg") :], count=1)
    svg = re.sub(r"<style.*?</style>", "", re.sub(r'<g id="[^"]*"', "<g", svg))
    return Markup(re.sub(r"\n\s*", " ", svg))


@contextmanager
def _own_settings(own: dict[str, Any]) -> Iterator[None]:
    """Matplotlib's settings belong to the whole process. So one figure is drawn at a time, only the settings that
    differ are changed, and any that another thread sets meanwhile are kept."""
    settings: Any = rcParams
    with _DRAWING:
        wanted = {name: rcParamsDefault[name] for name in rcParamsDefault if not name.startswith(_NOT_OF_STYLE)} | own
        before = {name: settings[name] for name, value in wanted.items() if settings[name] != value}
        settings.update({name: wanted[name] for name in before})
        try:
            yield
        finally:
            settings.update({name: value for name, value in before.items() if settings[name] == wanted[name]})
