"""Exports of labelling platforms, made up here in the forms that their makers describe."""

import io
import json

import pandas as pd
import pytest

from bayes_annot.errors import DataError
from bayes_annot.reading.read import read

ROWS = [["1", "ann", 2], ["1", "bob", 3], ["2", "ann", 5]]


def rows(data):
    return sorted(data.to_frame().to_numpy().tolist())


def as_json(document):
    return io.StringIO(json.dumps(document))


def as_lines(records):
    return io.StringIO("\n".join(map(json.dumps, records)))


def as_csv(records, sep=","):
    return io.StringIO(pd.DataFrame(records, dtype=object).to_csv(index=False, sep=sep))


def annotation(who, value, **more):
    results = [{"from_name": "why", "value": {"text": ["because"]}}, {"from_name": "quality", "value": value}]
    return {"completed_by": who, "result": results, **more}


@pytest.mark.parametrize("kind", ["rating", "number", "choices"])
def test_label_studio_leaves_out_all_but_finished_annotations(kind):
    def value(n):
        return {kind: [str(n)] if kind == "choices" else n}

    first = [annotation("ann", value(2)), annotation({"id": 7, "email": "bob"}, value(3), ground_truth=True)]
    second = [
        annotation("ann", value(5), reviews=[{"accepted": False}, {"accepted": True}]),
        annotation("bob", value(1), was_cancelled=True),
        annotation("cat", value(1), reviews=[{"accepted": False}]),
    ]
    tasks = [
        {"id": 1, "data": {"name": "a", "label": 1}, "annotations": first, "drafts": [annotation("cat", value(1))]},
        {"id": 2, "data": {"name": "b"}, "annotations": second, "predictions": [annotation(None, value(1))]},
        {"id": 3, "data": {"name": "c"}, "annotations": []},
    ]
    data = read(as_json(tasks))
    assert rows(data) == ROWS
    assert sum(note.startswith("Left out 1 row") for note in data.notes) == 3
    other = read(as_json(tasks), item="name", gold="ground_truth")
    assert (list(other.items), other.gold.level.tolist()) == (["a", "b"], [1, -1])


def test_label_studio_with_two_questions_needs_a_choice():
    both = annotation(1, {"rating": 2})
    both["result"].append({"from_name": "tone", "value": {"choices": ["calm"]}})
    with pytest.raises(DataError, match='"quality", "tone"'):
        read(as_json([{"id": 1, "annotations": [both]}]))
    assert rows(read(as_json([{"id": 1, "annotations": [both]}]), rating="tone")) == [["1", "1", "calm"]]


@pytest.mark.parametrize(
    ("value", "message"), [({"choices": ["a", "b"]}, "task 1.*not one"), ({"labels": ["x"]}, "Regions")]
)
def test_label_studio_answers_that_are_not_one_rating_are_refused(value, message):
    with pytest.raises(DataError, match=message):
        read(as_json([{"id": 1, "annotations": [annotation(1, value)]}]))


def test_label_studio_flat_exports_tell_the_answer_from_the_data():
    flat = [
        {
            "id": item,
            "annotator": who,
            "annotation_id": n,
            "lead_time": n,
            "text": "same",
            "label": 0,
            "q": [{"rating": value}],
        }
        for n, (item, who, value) in enumerate(ROWS)
    ]
    assert rows(read(as_json(flat))) == ROWS
    assert rows(read(as_csv([row | {"q": json.dumps(row["q"])} for row in flat]))) == ROWS


def test_a_table_with_numbered_rows_is_not_taken_for_label_studio():
    table = [{"id": n, "annotation_id": n, "case": i, "annotator": j, "score": y} for n, (i, j, y) in enumerate(ROWS)]
    assert rows(read(as_csv(table))) == ROWS


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: {"Answer.q": n, "Answer.comments": "fine"},
        lambda n: {f"Answer.q.{choice}": str(choice == n).lower() for choice in range(1, 6)},
        lambda n: {"Answer.taskAnswers": json.dumps([{"q": {"label": n}}])},
        lambda n: {"Answer.taskAnswers": json.dumps([{"q": {choice: choice == n for choice in range(1, 6)}}])},
        lambda n: {"Answer.taskAnswers": json.dumps([{f"btn{k}": {k: k == n} for k in range(1, 6)}])},
        lambda n: {"Answer.taskAnswers": json.dumps({"q": n, "feedback": "fine"})},
        lambda n: {f"Answer.{choice}.on": str(choice == n).lower() for choice in range(1, 6)},
        lambda n: {"Answer.q.labels": json.dumps([str(n)])},
    ],
)
def test_mturk_answers_are_read_in_each_form_without_rejected_work(answer):
    work = [(*row, "Submitted", "") for row in ROWS] + [
        ("2", "bob", 1, "Rejected", ""),
        ("2", "cat", 1, "Submitted", "spam"),
    ]
    batch = [
        {"HITId": item, "WorkerId": who, "AssignmentStatus": status, "Input.label": 0, **answer(n), "Reject": reason}
        for item, who, n, status, reason in work
    ]
    assert rows(read(as_csv(batch))) == ROWS


def test_mturk_blank_fields_are_no_rating_and_ticked_boxes_are_no_single_choice():
    batch = [{"HITId": item, "WorkerId": who, "Answer.q": n} for item, who, n in [*ROWS, ["2", "bob", "{}"]]]
    assert rows(read(as_csv(batch))) == ROWS
    with pytest.raises(DataError, match="--rating"):
        read(as_csv([{"HITId": 1, "WorkerId": "ann", "Answer.red.on": "true", "Answer.big.on": "true"}]))


def test_toloka_work_that_is_marked_for_rejection_is_left_out():
    work = [(*row, "+") for row in ROWS] + [("2", "bob", 1, "-")]
    pool = [{"INPUT:q": i, "OUTPUT:a": n, "ASSIGNMENT:worker_id": j, "ACCEPT:verdict": v} for i, j, n, v in work]
    assert rows(read(as_csv(pool, sep="\t"))) == ROWS


def test_label_studio_with_no_disagreement_lists_the_columns_and_suggests_none():
    flat = [{"id": 1, "annotator": j, "annotation_id": j, "text": "hm", "tone": "calm"} for j in (1, 2)]
    with pytest.raises(DataError, match=r'"text", "tone".*rating= '):
        read(as_csv(flat))


def test_toloka_items_are_the_inputs_and_control_tasks_are_gold_on_request():
    work = [(*row, "APPROVED") for row in ROWS] + [("2", "bob", 1, "REJECTED"), ("3", "bob", 1, "EXPIRED")]
    pool = [
        {"INPUT:q": item, "INPUT:unused": None, "OUTPUT:grade": n, "GOLDEN:grade": 5 if item == "2" else None}
        | {"ASSIGNMENT:assignment_id": who, "ASSIGNMENT:worker_id": who, "ASSIGNMENT:status": status}
        for item, who, n, status in work
    ]
    data = read(as_csv([*pool[:2], {}, *pool[2:]], sep="\t"))
    assert (rows(data), data.gold) == (ROWS, None)
    assert read(as_csv(pool, sep="\t"), rating="grade", gold="GOLDEN:grade").gold.level.tolist() == [-1, 2]
    pairs = pd.DataFrame(pool).assign(**{"INPUT:doc": ["x", "x", None, None, None]})
    assert list(read(pairs).items) == ["1/x", "2/-"]


def test_prodigy_choices_count_only_when_accepted():
    work = [(*row, "accept") for row in ROWS] + [("2", "bob", 1, "reject"), ("2", "cat", 1, "ignore")]
    options = [{"id": n, "label": str(n)} for n in range(1, 6)]
    tasks = [
        {"_input_hash": int(item), "_session_id": who, "options": options, "accept": [n], "answer": answer}
        for item, who, n, answer in work
    ]
    assert rows(read(as_lines(tasks))) == ROWS


def test_prodigy_yes_or_no_tasks_are_one_item_for_each_label():
    work = [("A", "accept"), ("B", "reject"), ("C", "ignore")]
    tasks = [{"_input_hash": 1, "_annotator_id": "ann", "label": label, "answer": answer} for label, answer in work]
    data = read(as_lines(tasks))
    assert (rows(data), data.levels) == ([["1/A", "ann", "accept"], ["1/B", "ann", "reject"]], ["reject", "accept"])
    with pytest.raises(DataError, match="--rating"):
        read(as_lines(task | {"_view_id": "ner_manual"} for task in tasks))


@pytest.mark.parametrize("head", ["A study, of ours\nN0: 2\nN1: 1\nBEGIN DATA:", "readerID,caseID,modalityID,score"])
@pytest.mark.parametrize("truth", ["truth", "-1"])
def test_imrmc_truth_rows_are_gold_and_not_ratings(head, truth):
    lines = [head, f"{truth},1,0,0", f"{truth},2,0,1", f"{truth},3,0,0", *(f"{j}, {i}, CT, {n}" for i, j, n in ROWS)]
    data = read(io.StringIO("\r\n".join(lines)))
    assert (rows(data), data.gold.binary.tolist()) == (ROWS, [0, 1])
    assert "1 case that nobody read" in repr(data)
    assert read(io.StringIO("\n".join(lines)), gold=False).gold is None
    with pytest.raises(DataError, match="conflicting truth"):
        read(io.StringIO("\n".join([*lines, f"{truth},1,0,1"])))
