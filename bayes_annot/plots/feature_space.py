"""Expertise over feature space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_annot.analysis.expertise import tables
from bayes_annot.analysis.expertise.tables import model_with_features
from bayes_annot.errors import DataError
from bayes_annot.models.expertise.model import features_of
from bayes_annot.plots.canvas import COLOURS, GREY, MARKERS, axes, legend_beside
from bayes_annot.plots.text import as_typed, name
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Fitted
from bayes_annot.signatures import Ids, checked

MOST_ITEMS = 600


@checked
def expertise(fit: Fitted, ax: Axes | None = None, *, annotator: Ids = None, features: Ids = None) -> Axes:
    """Items placed by their features, and marked by their best annotator or else by the expertise of `annotator`.

    `features` names the one or two to draw. By default more than two are reduced to their principal components.
    With one, expertise is the upward axis. Of more than 600 items, a random sample is drawn.
    """
    record = fit._record
    model_with_features(record, "The plot of expertise")
    described = features_of(record.ratings)
    table = pd.DataFrame(described.values, record.ratings.items, list(described.names))
    table = table.sample(min(len(table), MOST_ITEMS), random_state=0)
    place, skill = _plane(table, features), tables.expertise(record, table, None)
    if annotator is not None:
        skill = skill.iloc[:, positions(skill.columns, [annotator], "annotator")]
    if place.shape[1] == 1:
        place.insert(1, "Expertise", skill.max(axis=1).to_numpy(), allow_duplicates=True)
    ax = axes(ax)
    (_mark_best if annotator is None else _shade)(ax, place.to_numpy(), skill)
    as_typed([ax.set_xlabel(name(place.columns[0])), ax.set_ylabel(name(place.columns[1]))])
    return ax


def _plane(table: pd.DataFrame, features: Sequence[Any] | None) -> pd.DataFrame:
    if features is not None:
        chosen = positions(table.columns, features, "feature")
        if len(chosen) > 2:
            raise DataError(f"features= names {len(chosen)}, and a plot has two axes. Name one or two.")
        return table.iloc[:, chosen]
    if table.shape[1] <= 2:
        return table.copy()
    standard = ((table - table.mean()) / table.std()).fillna(0).to_numpy()
    directions = np.linalg.svd(standard, full_matrices=False).Vh[:2]
    return pd.DataFrame(standard @ directions.T, columns=["First principal component", "Second principal component"])


def _mark_best(ax: Axes, place: np.ndarray, skill: pd.DataFrame) -> None:
    """The seven who are most often best get a colour each."""
    best = skill.to_numpy().argmax(axis=1)
    leaders = np.sort(pd.Series(best).value_counts().index[: len(COLOURS)])
    groups = [(best == j, COLOURS[k], MARKERS[k], name(skill.columns[j], 20)) for k, j in enumerate(leaders)]
    if (rest := ~np.isin(best, leaders)).any():
        groups.append((rest, GREY, ".", f"{len(set(best[rest])):,} more"))
    style: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "markeredgewidth": 0, "alpha": 0.85}
    entries = [(ax.plot(*place[own].T, color=c, marker=m, **style)[0], label) for own, c, m, label in groups]
    legend_beside(ax, entries, "Best annotator")


def _shade(ax: Axes, place: np.ndarray, skill: pd.DataFrame) -> None:
    """The scale always spans at least ½ to 1, so that small differences look small."""
    own = skill.iloc[:, 0]
    dots = ax.scatter(
        place[:, 0], place[:, 1], c=own, s=16, cmap="cividis", vmin=min(0.5, own.min()), vmax=1, linewidths=0
    )
    bar = ax.figure.colorbar(dots, ax=ax)
    as_typed([bar.ax.set_ylabel(f'Expertise of "{name(skill.columns[0])}"')])
