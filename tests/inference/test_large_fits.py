"""Laplace's method without a matrix, the estimates of cost, and stopping long work."""

import os
import signal
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import psutil
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for

import bayes_annot as ba
from bayes_annot.inference import budget, memory
from bayes_annot.inference.budget import Budget
from bayes_annot.inference.laplace import draws as laplace
from bayes_annot.inference.laplace import normal
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import NutsOptions


def crowd(n_items, n_annotators):
    return binormal_study(np.linspace(0.5, 2.5, n_annotators), n_items, ratings_per_item=5)


def matrix_free_and_dense(model, data, monkeypatch):
    """The covariance of the draws by each path, found exactly: unit vectors stand in for the noise."""
    found, matrix_free = [], normal.matrix_free

    def both(curvature, whiten, noise, *rest):
        units = np.eye(noise.shape[1])
        dense = normal.factorised(normal.by_columns(curvature, len(units), False), units)
        found.extend([matrix_free(curvature, whiten, units, *rest), dense])
        return np.zeros_like(noise)

    monkeypatch.setattr(normal, "MOST_DENSE", 0)
    monkeypatch.setattr(laplace, "MOST_SPARSE", 0)
    monkeypatch.setattr(normal, "matrix_free", both)
    quick_fit(data, model, "laplace", draws=2)
    return [offsets.T @ offsets for offsets in found]


@every_generative_model
@pytest.mark.slow
def test_matrix_free_draws_have_the_covariance_of_the_dense_ones(model, monkeypatch):
    free, dense = matrix_free_and_dense(model, study_for(model, n_gold=5), monkeypatch)
    scale = np.sqrt(np.outer(dense.diagonal(), dense.diagonal()))
    np.testing.assert_allclose(free / scale, dense / scale, atol=0.01)


@pytest.mark.parametrize("n_gold", [0, 300], ids=["no gold", "all gold"])
@pytest.mark.slow
def test_they_do_so_with_far_more_parameters_than_lanczos_steps(n_gold, monkeypatch):
    study = crowd(200, 25)
    data = ba.read(study.ratings, gold=study.truth) if n_gold else study.ratings
    free, dense = matrix_free_and_dense(ba.Binormal(), data, monkeypatch)
    assert len(dense) > 150
    scale = np.sqrt(np.outer(dense.diagonal(), dense.diagonal()))
    np.testing.assert_allclose(free / scale, dense / scale, atol=0.01)


@pytest.mark.slow
def test_a_class_for_each_of_thousands_of_labels_is_refused_before_any_table_is_made():
    n = np.arange(50_000)
    words = ["".join(chr(97 + int(digit)) for digit in f"{k:04}") + "q" for k in n % 9000]
    data = ba.read(pd.DataFrame({"item": n // 2, "annotator": n % 5000, "rating": words}))
    with pytest.raises(
        ba.DataError, match=r"would need about [\d,.]+ GiB.*5,000 annotators and 9,000 levels.*right column"
    ):
        quick_fit(data, "majority_vote")


@pytest.mark.parametrize("method", ["laplace", "nuts"])
def test_more_draws_than_memory_holds_are_refused(method):
    with pytest.raises(ba.DataError, match=r"draws\. Ask for fewer"):
        quick_fit(ba.example(), "binormal", method, draws=10**11)


def test_laplace_is_refused_where_each_annotators_curvature_is_too_large(monkeypatch):
    monkeypatch.setattr(budget, "available_memory", lambda: 2**31)
    data = ba.DawidSkene().simulate(200, 20, 60, seed=0).ratings
    with pytest.raises(ba.DataError, match="Most of that is the curvature"):
        quick_fit(data, "dawid_skene", "laplace")


@pytest.mark.parametrize("model", [ba.Binormal(), ba.DawidSkene(), ba.LatentTrait(nodes=31)], ids=lambda m: m.name)
@pytest.mark.slow
def test_the_estimate_of_memory_is_near_what_a_fit_takes(model):
    data = crowd(3000, 150).ratings
    quick_fit(ba.example(), model)  # imports are not counted
    tracemalloc.start()
    quick_fit(data, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 / 3 < sum(Budget.of(model, data, model.design(data), with_prior=True).em_bytes()) / peak < 3


def test_nuts_says_beforehand_when_it_would_take_hours(recwarn):
    model = ba.LatentTrait(nodes=31)
    small, large = (
        Budget.of(model, data, model.design(data), with_prior=True)
        for data in (ba.example(), crowd(200_000, 2000).ratings)
    )
    small.warn_if_slow("NUTS", small.nuts_seconds(NutsOptions()), progress=False)
    assert not recwarn
    with pytest.warns(ba.AnnotationWarning, match=r"about \d+ hours? on 1,000,000 ratings.*laplace"):
        large.warn_if_slow("NUTS", large.nuts_seconds(NutsOptions()), progress=False)


@pytest.mark.parametrize("method", ["ml", "map", "laplace", "nuts", "bootstrap"])
def test_every_method_speaks_of_hours_of_work_before_it_starts(method, monkeypatch):
    monkeypatch.setattr(budget, "available_memory", lambda: np.inf)
    monkeypatch.setattr(Job, "optimum", lambda *_, **__: pytest.fail("The work began without a warning."))
    rng = np.random.default_rng(0)
    names = np.array(["".join(letters) for letters in product("bcdfghjklm", repeat=3)])
    rating = names[rng.integers(200, size=100_000)]
    table = pd.DataFrame(
        {"item": np.arange(100_000) // 5, "annotator": rng.integers(16_000, size=100_000), "rating": rating}
    )
    run = partial(ba.bootstrap, method="map") if method == "bootstrap" else partial(ba.fit, method=method)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*will take")
        with pytest.raises(ba.AnnotationWarning, match=r"will take about [\d,]+ hours?.*merge rare labels"):
            run(table, progress=False)


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/user/job", {"memory.max": "max", "user/memory.max": "5000", "user/job/memory.max": "max"}),
        ("0::/user/job", {"user/memory.max": "9000", "user/job/memory.max": "5000", "other/memory.max": "1"}),
        ("4:cpu,memory:/job", {"memory/job/memory.limit_in_bytes": "5000"}),
        ("0::/outside/the/container", {"memory.max": "5000"}),
    ],
)
def test_the_tightest_limit_of_the_nested_control_groups_counts(line, limits, tmp_path, monkeypatch):
    for name, text in {"own": line, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "ALL_GROUPS", tmp_path)
    assert memory.available_memory() == 5000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal to a process group")
@pytest.mark.parametrize("work", ["Restarts", "NUTS", "cluster"])
def test_ctrl_c_stops_long_work_and_leaves_nothing_behind(work, tmp_path):
    crowd(300, 8).ratings.to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    options = ["--draws", "200000"] if work == "NUTS" else ["--method", "ml", "--restarts", "100000"]
    options += ["--scheduler", "local"] if work == "cluster" else []
    command = [sys.executable, "-m", "bayes_annot", "fit", "ratings.csv", "--model", "binormal", "--out", "out"]
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit an ignored Ctrl-C
    running = psutil.Popen(command + options, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    signal.signal(signal.SIGINT, earlier)
    try:
        assert any(line.startswith(("Restarts:", "NUTS:")) for line in running.stderr)
        children = running.children(recursive=True)
        os.killpg(running.pid, signal.SIGINT)
        rest = running.communicate(timeout=60)[1]
    finally:
        if running.poll() is None:
            os.killpg(running.pid, signal.SIGKILL)
    assert running.returncode == 130
    assert "Traceback" not in rest
    assert [p for p in psutil.wait_procs(children, timeout=10)[1] if p.status() != psutil.STATUS_ZOMBIE] == []
    assert [path.name for path in tmp_path.iterdir()] == ["ratings.csv"]
