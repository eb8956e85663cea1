"""Many classes or levels are fitted, or refused before anything large is made, with a remedy that works."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit

import bayes_annot as ba
from bayes_annot.inference import budget
from bayes_annot.inference.budget import Budget
from bayes_annot.inference.options import EMOptions


def unanimous(labels):
    """Three annotators give each item a label of its own."""
    wide = pd.DataFrame(dict.fromkeys("ABC", labels)).rename_axis(index="item", columns="annotator")
    return wide.stack().rename("rating").reset_index()


def words(n):
    return ["w" + "".join(chr(97 + int(digit)) for digit in str(k)) for k in range(n)]


def features(n):
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=n)})


PAST_THE_LIMIT = {
    "classes": ("auto", words(1200), {}, "1,200 different labels.*look_alike.* 200 classes"),
    "classes with gold": ("auto", words(201), {"gold": {0: "wa"}}, "201 different labels"),
    "confusion matrices": ("dawid_skene", words(1001), {}, "dawid_skene.* 1,000 classes"),
    "features": ("auto", words(201), {"features": features(201)}, "expertise.* 200 classes"),
    "grades": ("auto", range(102), {"truth": "grade", "bins": None}, "102 grades.*--bins=20"),
    "levels": ("auto", range(501), {"truth": "binary", "bins": None}, "501 levels.*latent_trait.*--bins=20"),
    "thresholds": ("binormal", range(3000), {"bins": None}, "3,000 levels.*--bins=20"),
    "free levels": ("empirical_roc", range(3000), {"bins": None}, "3,000 levels.*--bins=20"),
}


@pytest.mark.parametrize("method", ["map", "laplace", "nuts"])
@pytest.mark.parametrize(("model", "labels", "options", "message"), PAST_THE_LIMIT.values(), ids=PAST_THE_LIMIT)
def test_a_fit_past_the_limit_is_refused_before_any_table_is_made(model, labels, options, message, method):
    table = unanimous(labels)
    tracemalloc.start()
    try:
        with pytest.raises(ba.DataError, match=message):
            quick_fit(table, model, method, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000  # one table of 1,200 items by 1,200 labels is more


@pytest.mark.slow
@pytest.mark.parametrize(("n", "model"), [(201, "dawid_skene"), (1200, "majority_vote")])
def test_the_model_that_a_refusal_names_finds_the_labels(n, model):
    table = unanimous(words(n))
    with pytest.raises(ba.DataError, match=f"--model={model}"):
        quick_fit(table, "auto")
    assert quick_fit(table, model).consensus()["label"].tolist() == words(n)


def test_no_model_is_named_that_the_memory_would_not_hold(monkeypatch):
    monkeypatch.setattr(budget, "available_memory", lambda: 2**28)
    with pytest.raises(ba.DataError, match=r"merge rare labels into one\.$"):
        quick_fit(unanimous(words(1200)), "auto")


@pytest.mark.slow
def test_labels_that_are_merged_down_to_the_limit_are_fitted():
    merged = words(199) + ["other"] * 50
    assert quick_fit(unanimous(merged), "auto").consensus()["label"].tolist() == merged


@pytest.mark.slow
@pytest.mark.parametrize("truth", ["binary", "grade"])
def test_the_bins_that_a_refusal_names_give_a_fit(truth):
    consensus = quick_fit(unanimous(range(600)), "auto", truth=truth, bins=20).consensus()
    assert consensus["label"].iloc[0] != consensus["label"].iloc[-1]


@pytest.mark.parametrize("model", ["empirical_roc", "majority_vote"])
def test_a_fit_by_counting_keeps_every_level(model):
    fit = quick_fit(unanimous(range(600)), model, "ml", bins=None)
    assert fit.confusion().index.get_level_values("rating").nunique() == 600


def test_a_long_scale_with_many_annotators_is_announced_as_slow():
    rng = np.random.default_rng(0)
    data, model = ba.read(rng.integers(500, size=(20, 1000)), bins=None), ba.EmpiricalROC()
    cost = Budget.of(model, data, model.design(data), with_prior=True)
    with pytest.warns(ba.AnnotationWarning, match="hours.*--bins=20"):
        cost.warn_if_slow("EM", cost.em_seconds(EMOptions()), progress=False)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
import pandas as pd, bayes_annot as ba
try:
    ba.fit(pd.read_csv(sys.stdin), sys.argv[1], method="ml", bins=None)
except ba.DataError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
@pytest.mark.parametrize(("model", "labels"), [("majority_vote", words(4000)), ("empirical_roc", range(10_000))])
def test_the_limit_on_a_processs_address_space_counts_as_memory(model, labels):
    text = unanimous(labels).to_csv(index=False)
    done = subprocess.run([sys.executable, "-c", CAPPED, model], input=text, capture_output=True, text=True)
    assert "would need about" in done.stdout, done.stderr
