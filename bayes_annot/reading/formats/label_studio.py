"""Label Studio's JSON export, and its flat ones: CSV, TSV and JSON-MIN."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_annot.data.column import EMPTY, objects
from bayes_annot.data.phrases import counted
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key, plain
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.formats.records import Record, records_table
from bayes_annot.reading.table import Table

_KINDS = ("rating", "choices", "number", "taxonomy", "selected")
_FLAT_OWN = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
    "reviews",
    "drafts",
    "predictions",
    "updated_by",
    "last_action",
    "unique_id",
)


def tasks_in(document: Any) -> list[Record]:
    """The tasks, if the document is a JSON export."""
    tasks = document if isinstance(document, list) else [document]
    if not all(isinstance(task, dict) for task in tasks):
        return []
    found = (annotation for task in tasks for annotation in _annotations(task) if isinstance(annotation, dict))
    return tasks if any(isinstance(annotation.get("result"), list) for annotation in found) else []


def tasks_table(tasks: list[Record], source: str) -> Table:
    """A row for each annotation and a column for each question. Predictions and drafts are nobody's ratings."""
    rows, numbers = [], []
    questions: Record = {}
    spellings: dict[str, str] = {}
    seen: dict[Any, Record] = {}
    n_again = 0
    for number, task in enumerate(tasks, 1):
        try:
            for annotation in _annotations(task) or [{}]:
                if (
                    (own := (str(task.get("id")), annotation.get("id"))) in seen
                    and own[1] is not None
                    and seen[own] == annotation
                ):
                    n_again += 1
                    continue
                seen[own] = annotation
                answers = _answers(annotation, spellings)
                questions |= answers
                rows.append(_row(task, number, annotation, answers))
                numbers.append(number)
        except (AttributeError, TypeError, KeyError):
            raise DataError(f"{source}, task {number}: this is not as Label Studio writes it. Export again.") from None
    table = records_table(rows, numbers, source, row_word="task")
    table = table.noting(f"Left out {counted(n_again, 'annotation')} that came again.") if n_again else table
    if not questions:
        raise table.error("no annotation has a rating, a choice or a number. Regions and free text cannot be read.")
    table = table.without(table.series("was_cancelled"), "skipped or cancelled")
    table = table.without(table.series("was_rejected"), "rejected in review")
    table = table.without(table.series("was_not_annotated"), "a task that nobody annotated")
    cells = table.cells.drop(columns=["was_rejected", "was_not_annotated"])
    cells = cells.drop(columns=[name for name in ("created_at", "ground_truth") if cells[name].isna().all()])
    defaults = {"item": ["id"], "annotator": ["completed_by"], "rating": list(questions)}
    return replace(table, cells=cells, defaults=defaults)


def recognises(table: Table) -> bool:
    return _is_flat(table) or "was_cancelled" in table.names


def _is_flat(table: Table) -> bool:
    """In other tables with these names, "id" numbers the rows."""
    if not {"id", "annotator", "annotation_id"} <= set(table.names):
        return False
    return "lead_time" in table.names or not table.is_unique("id")


def prepared(table: Table) -> Table:
    if table.defaults:
        table = replace(table, cells=table.cells.drop(columns="was_cancelled"))
        return table.noting("A Label Studio export.")
    if "was_cancelled" in table.names:
        table = table.without(table.holds("was_cancelled", "true", 1), "skipped or cancelled")
    if not _is_flat(table):
        return table
    again = table.cells.astype(str).duplicated().to_numpy() & ~table.holds("annotation_id", "")
    table = table.without(again, "an annotation that came again")
    cells = table.cells.copy()
    own = [name for name in table.names if name not in _FLAT_OWN]
    for name in own:
        cells[name] = objects(map(_flat_answer, table.series(name))).to_series(index=cells.index)
    table = replace(table, cells=cells)
    answers = [name for name in own if _varies_within_tasks(table, name)]
    defaults = {"item": ["id"], "annotator": ["annotator"], "rating": answers}
    if not answers and table.is_unique("id") and (len(own) == 1 or roles.best(own, "rating")):
        del defaults["rating"]  # with one annotation a task, only its name tells the answer
    return replace(table, defaults=defaults).noting("A Label Studio export.")


def _annotations(task: Record) -> list[Any]:
    annotations = task.get("annotations", task.get("completions"))
    return annotations if isinstance(annotations, list) else []


def _answers(annotation: Record, spellings: dict[str, str]) -> Record:
    """Each question's answers. A question asked of each region has several, which no scale accepts."""
    answers: Record = {}
    for result in annotation.get("result") or []:
        value = result.get("value") or {}
        for kind in (kind for kind in _KINDS if kind in value):
            given = value[kind] if isinstance(value[kind], list) else [value[kind]]
            name = plain(str(result.get("from_name", kind)))
            name = spellings.setdefault(roles.folded(name), name)
            answers.setdefault(f"result.{name}" if name in ("id", "data") else name, []).extend(map(_path, given))
    return answers


def _path(answer: Any) -> Any:
    """A taxonomy gives each answer as its path from the root."""
    return "/".join(map(str, answer)) if isinstance(answer, list) else answer


def _row(task: Record, number: int, annotation: Record, answers: Record) -> Record:
    who = annotation.get("completed_by")
    reviews = [review for review in annotation.get("reviews") or [] if isinstance(review, dict)] or [{}]  # or their ids
    latest = max(reversed(reviews), key=lambda review: str(review.get("created_at", "")))
    is_truth = _is_set(annotation.get("ground_truth")) and len(answers) == 1
    return answers | {
        "id": task.get("id", number),
        "data": task.get("data") or {},
        "completed_by": (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
        "created_at": annotation.get("created_at"),
        "ground_truth": next(iter(answers.values())) if is_truth else None,
        "was_cancelled": _is_set(annotation.get("was_cancelled")) or _is_set(annotation.get("skipped")),
        "was_rejected": latest.get("accepted") is False or annotation.get("last_action") == "rejected",
        "was_not_annotated": not annotation,
    }


def _is_set(flag: Any) -> bool:
    return flag is not None and key(flag) in ("true", "yes", 1)


def _flat_answer(cell: Label) -> Label:
    """The flat exports write a rating as [{"rating": 4}], and several choices as {"choices": [...]}."""
    value = cell
    if isinstance(cell, str) and cell.startswith(("[{", "{")):
        try:
            value = json.loads(cell)
        except (ValueError, RecursionError):
            return cell
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return next((value[kind] for kind in _KINDS if kind in value), cell) if isinstance(value, dict) else cell


def _varies_within_tasks(table: Table, name: Label) -> bool:
    """Nothing else tells an answer from the task's own data, which is the same in each of its rows."""
    task, column = table.column("id"), table.column(name)
    pairs = np.unique(np.stack([task.codes, column.codes], axis=1)[column.codes != EMPTY], axis=0)
    return len(pairs) > len(np.unique(pairs[:, 0]))
