"""Fits saved in each format version, with the answers that they gave then. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_annot as ba
from bayes_annot.results.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent / "formats"
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
NEW = pd.DataFrame({"item": [0, 0, 1, 1], "annotator": ["A", "B", "C", "stranger"], "rating": [5, 4, 1, 2]})


def answers(fit):
    features = {"features": pd.DataFrame({"size": [1.0, -1.0]})} if fit.model.name == "expertise" else {}
    features |= (
        {"item_data": pd.DataFrame({"site": ["north", "south"]})} if getattr(fit.model, "formulas", None) else {}
    )
    found = {
        "scores": fit.annotators().iloc[:, 0],
        "prevalence": np.ravel(fit.prevalence()["estimate"]),
        "predicted": fit.predict(NEW, **features)["probability"],
        "consensus": [] if fit.data is None else fit.consensus()["probability"][::5],
    }
    found |= {"effects": fit.effects()["estimate"]} if getattr(fit.model, "formulas", None) else {}
    return {name: list(map(float, values)) for name, values in found.items()}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_old_file_gives_the_answers_that_it_gave(name):
    fit = ba.load(FOLDER / name)
    for question, values in answers(fit).items():
        np.testing.assert_allclose(values, ANSWERS[name][question], atol=1e-7, err_msg=question)
    assert fit.model.name in fit.summary()


def test_every_format_version_has_files():
    assert {name.split("-")[0] for name in ANSWERS} == {f"v{k + 1}" for k in range(FORMAT_VERSION)}
