"""Which columns of a long table give the item, the annotator and the rating."""

import numpy as np
import pandas as pd

from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice
from bayes_annot.reading.entries import Choices
from bayes_annot.reading.layouts.wide_checks import is_stray, sample
from bayes_annot.reading.soundness import is_crossed
from bayes_annot.reading.table import Table
from bayes_annot.reading.unused import varies_within

_ROLES = ("item", "annotator", "rating")


def choose_columns(table: Table, choices: Choices) -> dict[str, list[Label]]:
    """The columns for each role: as the user named them, else as the export has them, else by their names."""
    chosen = {role: getattr(choices, role) for role in _ROLES}
    if len(choices.rating) > 1:
        raise table.error(f"a table with an annotator column has one rating column, not {listed(choices.rating)}.")
    free = [name for name in table.names if name not in choices.columns and not roles.is_unnamed(name)]
    needed = [role for role in _ROLES if role != "annotator" or not choices.is_anonymous]
    for role in needed:
        if not chosen[role]:
            chosen[role] = (_from_export if role in table.defaults else _by_name)(table, role, free)
            free = [name for name in free if name not in chosen[role]]
    left = [name for name in free if not roles.has_role(name, "truth", "remark", "count")]
    if chosen["annotator"] and not table.defaults:
        if not choices.item:
            chosen["item"] = _item_by_content(table, chosen, left)
        left = [name for name in left if name not in chosen["item"]]
        if not choices.rating:
            chosen["rating"] = _rating_by_content(table, chosen["rating"], left)
    if not left:  # with no rival, "outcome" or "biopsy" is not the truth
        left = [name for name in free if roles.rank(name, "truth") == 2]
    lacking = [role for role in needed if not chosen[role]]
    if lacking == ["annotator"] and not table.defaults and _has_no_annotator(table, chosen["item"], free):
        return chosen
    if lacking == ["item"] and not left:
        left = [name for name in table.names[:1] if roles.is_unnamed(name)]
    if len(lacking) == len(left) == 1 and _follows(table, lacking[0], left[0], chosen):
        chosen[lacking[0]] = left
    elif lacking:
        raise _undecided(table, lacking[0], left, is_turned=bool(choices.annotator))
    if chosen["annotator"] and not choices.annotator and choices.layout is None:
        _check_annotator(table, chosen)
    return chosen


def _has_no_annotator(table: Table, item: list[Label], free: list[Label]) -> bool:
    """Whether items have several rows, and no other column differs between those rows, as an annotator's would."""
    items = table.ids(item)[0]
    rivals = (table.column(name) for name in free if not roles.has_role(name, "remark", "count"))
    return bool(items.counts().max(initial=0) > 1) and not any(varies_within(items, column) for column in rivals)


def _check_annotator(table: Table, chosen: dict[str, list[Label]]) -> None:
    """With one row an item, a column called "judge" or "model" may hold its verdicts, beside another's "label"."""
    item, annotator, rating = (chosen[role][0] for role in _ROLES)
    if roles.folded(annotator) not in ("judge", "model", "llm", "expert"):
        return
    own = set(sample(table, annotator))
    if len(own) > 1 and own <= set(sample(table, rating)) and table.ids(chosen["item"])[0].counts().max() == 1:
        raise table.undecided(
            f"each {shown(item)} has one row, and {shown(annotator)} has the same values as {shown(rating)}.",
            Advice("If both hold ratings, pass {}.", [{"format": "wide"}]),
        )


def _item_by_content(table: Table, chosen: dict[str, list[Label]], left: list[Label]) -> list[Label]:
    """The item, where no name gives it, or where "id" may only number the rows."""
    named = chosen["item"]
    if named and not (left and roles.rank(named[0], "item") == 3 and table.is_unique(named[0])):
        return named
    crossed = [name for name in left if is_crossed(table.column(name), table.ids(chosen["annotator"])[0])]
    hinted = [name for name in crossed if roles.hints(name, "item")]
    if len(hinted) == 1:
        return hinted
    return named or (crossed if len(crossed) == 1 and len(left) == 2 and not chosen["rating"] else [])


def _rating_by_content(table: Table, named: list[Label], left: list[Label]) -> list[Label]:
    """The one column like "overall_score" if none is named plainly. A name does not outweigh being mostly empty."""
    if not named:
        hinted = [name for name in left if roles.hints(name, "rating")]
        others = [name for name in left if name not in hinted and not roles.hints(name, "remark")]
        return hinted if len(hinted) == 1 and not others else []
    rivals = [name for name in left if roles.rank(name, "rating") in (0, 1)]
    if rivals and (empty := table.holds(named[0], *NO_VALUE)).any():
        for rival in rivals:
            filled = ~table.holds(rival, *NO_VALUE)
            if np.count_nonzero(filled & empty) > np.count_nonzero(filled & ~empty):
                raise _undecided(table, "rating", [*named, rival])
    return named


def _follows(table: Table, role: str, name: Label, chosen: dict[str, list[Label]]) -> bool:
    """Whether the one column that is left must have the one role that is left."""
    if role == "annotator" or role in table.defaults:
        return False  # it may as well be a confidence, or a second opinion
    # With one row an item, a column called "Judge" may be the first of two annotators.
    if role == "item" or not chosen["annotator"] or not table.is_unique(chosen["item"][0]):
        return True
    return is_stray(table, chosen["annotator"][0], [name])


def _from_export(table: Table, role: str, free: list[Label]) -> list[Label]:
    names = [name for name in table.defaults.get(role, []) if name in free]
    if role != "rating" or len(names) < 2:
        return names
    answers = [name for name in names if not roles.has_role(str(name).rpartition(":")[2], "remark")]
    if len(answers) != 1:
        raise _undecided(table, role, names)
    return answers


def _by_name(table: Table, role: str, free: list[Label]) -> list[Label]:
    names = roles.best(free, role)
    if twins := [name for name in free if name not in names and table.heading(name) in names]:
        raise _undecided(table, role, [*names, *twins])
    if role == "item" and names and roles.rank(names[0], role) != 0:
        others = [name for name in free if name not in names]
        rivals = [name for name in others if roles.has_role(name, role) or _divides(table, name, names[0])]
        names += _finer(table, names[0], rivals)
    if len(set(names)) > 1 and (role == "rating" or not _same_groups(table, names)):
        raise _undecided(table, role, names)
    return sorted(names, key=lambda name: not roles.folded(name).endswith("id"))[:1]


def _divides(table: Table, name: Label, item: Label) -> bool:
    """Whether ids such as "answer_id" split up what a weak name such as "prompt" would take for one item."""
    if roles.rank(item, "item") != 2 or not roles.hints(name, "item"):
        return False
    own, coarse = table.column(name), table.column(item)
    return len(coarse.values) < len(own.values) == pd.MultiIndex.from_arrays([own.codes, coarse.codes]).nunique()


def _finer(table: Table, name: Label, others: list[Label]) -> list[Label]:
    """Rivals for the item: "task" may be the kind of work, and "id" the item. One that never repeats numbers rows."""
    if not others:
        return []
    size = len(table.column(name).values)
    weak = roles.rank(name, "item") != 1
    sizes = {other: len(table.column(other).values) for other in others}
    return [o for o, n in sizes.items() if n < len(table.cells) and (n > size or (n == size and weak))]


def _same_groups(table: Table, names: list[Label]) -> bool:
    """Whether the columns are different names for the same things, as a worker's id and name are."""
    codes = pd.DataFrame({place: table.column(name).codes for place, name in enumerate(names)})
    return bool((codes.nunique() == len(codes.drop_duplicates())).all())


def _undecided(table: Table, role: str, candidates: list[Label], is_turned: bool = False) -> Exception:
    if role == "rating":
        candidates = [name for name in candidates if not roles.ends_in_id(name) or roles.has_role(name, role)]
    if len(candidates) > 1:
        problem = f"the {role} could be in any of the columns {listed(candidates, 30)}."
    else:
        problem = f"no column is plainly the {role}. It has {listed(table.names, 30)}."
    likeliest = sorted(candidates, key=lambda name: not roles.hints(name, role))
    advice = [Advice("Name one, as in {}.", [{role: name} for name in likeliest])]
    if role == "item" and len(candidates) == 2 and all(roles.has_role(name, role) for name in candidates):
        advice.append(Advice("If it takes both to tell items apart, pass {}.", [{role: candidates}]))
    if role == "rating" and len(candidates) > 1:
        advice.append(Advice("If each is a question about the item, pass {}.", [{role: candidates}]))
    if not table.defaults:
        columns = "an item" if is_turned or roles.has_role(table.names[0], "annotator") else "an annotator"
        advice.append(Advice(f"If each other column is {columns}, pass {{}}.", [{"format": "wide"}]))
    if role == "annotator" and not table.defaults and not roles.best(table.names, role):
        counts = [{"annotator": False, "count": name} for name in candidates if "votes" in roles.words(name)]
        advice.insert(0, Advice("If each row counts the votes for a rating, pass {}.", counts))
        advice.append(Advice("If no column says who gave each rating, pass {}.", [{"annotator": False}]))
    return table.undecided(problem, *advice)
