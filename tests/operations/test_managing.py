"""From the flags to the manager's page."""

import re

import pandas as pd
import pytest
from operation_cases import rubric, with_a_cheat
from typer.testing import CliRunner

import bayes_annot as ba
from bayes_annot.cli import app


def run(command):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_ticks_with_times_lead_to_a_report_and_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = with_a_cheat(rubric("binary")[0])
    table["tags"] = table["question"].where(table["rating"] == 1, "")
    cells = table.groupby(["item", "annotator", "time"])["tags"].agg(";".join).reset_index()
    cells.rename(columns={"time": "done"}).to_csv("tags.csv", index=False)
    run("fit tags.csv --rating tags --ticks ; --time done --method map --seed 1 --out out")

    fit, page = ba.load("out"), (tmp_path / "out/report.html").read_text(encoding="utf-8")
    probability = fit.consensus()["probability"]
    right = re.search(r"About (\d+) of the 450 labels are right", page)
    assert int(right[1]) == pytest.approx(probability.where(probability > 0.5, 1 - probability).sum(), abs=3)
    assert f"got worse: “w0” since {fit.drift()['since']['w0']:%Y-%m-%d}" in page
    assert page.index("labels are right") < page.index("a new batch would") < page.index("People disagree most on")
    assert pd.read_csv("out/drift.csv")["since"].count() == 1

    cells.query("item > 100").groupby("item").head(1).drop(columns="time").to_csv("new.csv", index=False)
    run("plan out --new new.csv --budget 20 --out plan.csv")
    plan = pd.read_csv("plan.csv")
    assert len(plan) == 20
    assert "w0" not in set(plan["annotator"])
    assert plan["item"].min() > 100

    run("fit tags.csv --rating tags --ticks ; --time False --model majority_vote --out out")
    assert pd.read_csv("out/drift.csv").empty
