"""A wrong argument is a `DataError` that names it, unless it does no harm."""

import inspect
from dataclasses import fields
from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from pair_cases import fit_of, votes
from study_cases import modalities

import bayes_annot as ba
from bayes_annot.api import MODELS

WRONG = (object(), "no such thing", [[None]], -7.5)
TABLE, TRUTH = modalities(0, n_items=40, n_readers=3)
TABLE = TABLE.rename(columns={"scan": "session"})  # without condition=, these are repeat readings
QUICK = {"method": "map", "progress": False, "seed": 0, "max_iter": 3}
FEATURES = pd.DataFrame({"size": np.linspace(0, 1, 40)})
NEEDED = {"a": "0/old", "b": "0/new", "groups": "side", "level": 2, "budget": 3, "gold": {39: 1}, "features": FEATURES}
NEEDED |= {"new_data": TABLE, "path": "written"}
OF_PAIRS = ("ranking", "win_rate", "head_to_head", "position_bias")
OF_FEATURES = ("classify", "expertise", "best_annotator", "explain", "weights")


@cache
def fitted(model):
    facts = pd.DataFrame({"side": ["x", "y"] * 20, "system": ["x", "y"] * 20})
    data = ba.read(TABLE, condition="session", item_data=facts, gold=TRUTH[:12], features=FEATURES)
    return quick_fit(data, model, max_iter=5)


def faults(function, needed, names):
    for name in names:
        for value in WRONG:
            try:
                function(**needed | {name: value})
            except Exception as error:
                words = str(error).replace("no such thing", name).replace("-7.5", name)  # quoting the value will do
                if name in ("data", "source", "new", "new_data"):
                    words = words.replace("ratings", name).replace("the array", name).replace("an array", name)
                if not (isinstance(error, ba.DataError) and name.removesuffix("s") in words):
                    yield f"{name}={value!r}: {error!r:.150}"
            plt.close("all")


def assert_named(function, needed):
    parameters = {p.name: p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD}
    defaults = {name: NEEDED[name] for name, p in parameters.items() if p.default is p.empty and name not in needed}
    assert not "\n".join(faults(function, defaults | needed, parameters))


@pytest.mark.parametrize("name", [name for name, _ in inspect.getmembers(ba.Fit, inspect.isfunction) if name[0] != "_"])
def test_each_method_of_a_fit(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    needed = {"a": "x", "b": "y"} if name == "prevalence_difference" else {}
    if name in OF_PAIRS:
        assert_named(getattr(fit_of(votes(0, 100)), name), {})
    elif name == "power":
        assert_named(quick_fit(TABLE, "binormal", condition="session", gold=TRUTH).power, {"a": "new", "b": "old"})
    else:
        assert_named(getattr(fitted("expertise" if name in OF_FEATURES else "binormal"), name), needed)


@pytest.mark.parametrize("name", ba.plots.__all__)
def test_each_plot(name):
    needed = {"fit": fitted("expertise" if name == "expertise" else "binormal")}
    if name in OF_PAIRS:
        needed = {"fit": fit_of(votes(0, 100))}
    if name == "drift":
        needed = {"fit": quick_fit(TABLE.assign(time=TABLE["item"]), "binormal", condition="session", max_iter=5)}
    if name == "power":
        needed = {"table": quick_fit(TABLE, "binormal", condition="session", gold=TRUTH).power("new", "old")}
    if name != "reference":
        assert_named(getattr(ba.plots, name), needed | ({"by": "side"} if name == "leaderboard" else {}))


@pytest.mark.parametrize("name", ["read", "fit", "bootstrap", "sbc", "inter_rater", "load", "compare", "from_pymc"])
def test_each_function(name):
    data = {"data": TABLE, "annotator": ["reader", "session"]}
    needed = {
        "read": lambda: {"source": TABLE},
        "fit": lambda: data | QUICK | {"model": "binormal"},
        "bootstrap": lambda: data | QUICK | {"model": "binormal", "n": 2},
        "sbc": lambda: {"model": "binormal", "n": 2, "method": "laplace", "n_items": 10, "progress": False},
        "inter_rater": lambda: data,
        "load": dict,
        "compare": lambda: {"fits": [fitted("binormal"), fitted("empirical_roc")], "folds": 2},
        "from_pymc": lambda: {"trace": None, "graph": None},
    }[name]()
    if name == "from_pymc":
        assert not list(faults(ba.from_pymc, needed, ["graph", "seed"]))
    else:
        assert_named(getattr(ba, name), needed)


@pytest.mark.parametrize("kind", [*MODELS.values(), ba.Pooled, ba.Known], ids=lambda kind: kind.__name__)
def test_each_field_of_a_model(kind):
    def fit(**options):
        if kind in (ba.Pooled, ba.Known):
            return kind(**options)
        return ba.fit(TABLE, kind(**options), features=FEATURES, **QUICK)

    needed = {ba.Pooled: {"mean": 0, "sd": 1, "spread": 1}, ba.Known: {"sensitivity": 0.9, "n": 10}}.get(kind, {})
    assert not "\n".join(faults(fit, needed, [field.name for field in fields(kind) if field.repr]))


@pytest.mark.parametrize("name", ["simulate", "to_pymc"])
def test_each_method_of_a_model(name):
    needed = {"n_items": 9, "n_annotators": 3} if name == "simulate" else {"data": ba.read(TABLE)}
    assert_named(getattr(ba.Binormal(), name), needed)


def test_a_wrong_argument_is_refused_before_any_work():
    with pytest.raises(ba.DataError, match="seed='one' cannot be used"):
        ba.fit("no such file.csv", seed="one")


def test_values_that_act_like_the_annotated_type_pass():
    fit, same = fitted("binormal"), pd.testing.assert_frame_equal
    same(fit.consensus(np.float32(0.5)), fit.consensus(0.5))
    same(fit.next_ratings(np.int64(3)), fit.next_ratings(3))
    same(fit.roc(annotators=pd.Index(["0/old"])), fit.roc(annotators=["0/old"]))
    same(fitted("expertise").explain(3), fitted("expertise").explain([3]))
    seeded = [ba.Binormal().simulate(9, seed=seed).ratings.to_frame() for seed in (1, [1], np.random.default_rng(1))]
    same(seeded[0], seeded[1])
    same(seeded[0], seeded[2])
    assert list(ba.read(TABLE, levels=np.arange(9), header=np.True_).levels) == list(range(9))


def test_gold_with_a_value_for_each_rating_is_not_taken_for_one_an_item():
    read = partial(ba.read, TABLE, annotator=["reader", "session"])
    with pytest.raises(ba.DataError, match="one for each rating"):
        read(gold=TRUTH[TABLE["item"]].to_numpy())
    assert read(gold=TRUTH.to_numpy()).gold.binary.tolist() == TRUTH.tolist()


def test_load_takes_the_folder_of_results(tmp_path):
    fitted("binormal").save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ba.load(tmp_path).annotators(), fitted("binormal").annotators())
