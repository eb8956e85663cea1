"""Fits on real Dask worker processes, on loopback, against fits in one process."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from cases import VARIANTS, in_units, quick_fit, table_for

import bayes_annot as ba
from bayes_annot.inference.distributed import cluster, coding

FEATURELESS = {name: model for name, model in VARIANTS.items() if not model.uses_features}


@pytest.fixture(autouse=True)
def on_workers(monkeypatch):
    """Partitioned ratings stay on the workers, as if they were too many for the client."""
    monkeypatch.setattr(coding.Partitioned, "is_all_sampled", False)


def scattered(table, folder, n_files=3):
    """Parquet files in which each item's rows lie anywhere."""
    folder.mkdir()
    for k, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(len(table)), n_files)):
        table.iloc[rows].to_parquet(folder / f"part-{k}.parquet", index=False)
    return folder


def assert_same(spread, alone, folder=None):
    """Sums in another order round differently, and the many flat directions of some models magnify that."""
    atol = 1e-5 if alone.model.name in ("latent_trait", "latent_grade", "look_alike") else 1e-8
    assert spread.log_likelihood == pytest.approx(alone.log_likelihood, abs=atol)
    assert spread.summary().split("\n\n")[0] == alone.summary().split("\n\n")[0]
    pd.testing.assert_frame_equal(spread.annotators(), alone.annotators(), rtol=0, atol=atol)
    if folder is not None:
        written = pd.read_parquet(folder).sort_index()
        pd.testing.assert_frame_equal(written, alone.consensus().sort_index(), rtol=0, atol=atol)


@pytest.mark.slow
@pytest.mark.parametrize("bins", ["auto", "common", [1, 30], {"elisa": [15, 40]}], ids=str)
@pytest.mark.parametrize("model", ["latent_trait", "majority_vote"])
def test_own_scales_and_edges_are_those_of_one_process(client, tmp_path, model, bins):
    table, truth = in_units()
    table = table.astype({"item": str})
    options = {"bins": bins, "gold": truth[:20]}
    spread = quick_fit(
        scattered(table, tmp_path / "in"), model, scheduler=client, consensus=tmp_path / "out", **options
    )
    assert_same(spread, quick_fit(table, model, **options), tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("model", FEATURELESS.values(), ids=FEATURELESS)
@pytest.mark.parametrize(("method", "n_gold"), [("ml", 0), ("map", 3)])
def test_a_cluster_gives_the_estimates_of_one_process(client, model, method, n_gold, tmp_path):
    table, options = table_for(model, n_items=600, n_gold=n_gold)
    if method == "ml":  # it may creep along a flat ridge for hundreds of passes, which magnifies rounding
        options["max_iter"] = 30
    frame = dd.from_pandas(table.sample(frac=1, random_state=0, ignore_index=True), npartitions=3)
    spread = quick_fit(frame, model, method, scheduler=client, consensus=tmp_path / "items", **options)
    assert spread.data is None
    assert_same(spread, quick_fit(table, model, method, **options), tmp_path / "items")


@pytest.mark.slow
def test_a_folder_is_read_as_one_file_of_its_rows_would_be(client, tmp_path):
    table, options = table_for(ba.Binormal(), n_items=200, n_gold=20)
    words = table["rating"].map({1: "low", 2: "Medium", 3: "high"}).mask(table.index % 17 == 0, "skip")
    task = table["item"].map("{:03}".format)
    table = pd.DataFrame(
        {
            "task": task.mask(table.index % 3 == 0, task + " "),
            "worker": table["annotator"].map("w{}".format).astype("category"),
            "label": words.mask(table.index % 29 == 0, None),
            "checked": table["item"].map(options["gold"]),
        }
    )
    folder = scattered(table, tmp_path / "ratings")
    pd.read_parquet(folder).to_parquet(tmp_path / "whole.parquet")
    options = {"missing": "skip", "gold": "checked", "duplicates": "last"}
    spread = quick_fit(folder, "auto", scheduler=client, consensus=tmp_path / "items", **options)
    assert_same(spread, quick_fit(tmp_path / "whole.parquet", "auto", **options), tmp_path / "items")
    spread.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ba.load(tmp_path / "fit.nc").predict(table[:9]), spread.predict(table[:9]))


@pytest.mark.slow
def test_ratings_in_memory_can_be_spread_and_an_earlier_consensus_is_replaced(client, tmp_path):
    data = ba.Binormal().simulate(3, 4, 3, seed=0).ratings
    (tmp_path / "items").mkdir()
    (tmp_path / "items/consensus-00099.parquet").write_text("stale")
    spread = quick_fit(data, "binormal", scheduler=client.scheduler.address, consensus=tmp_path / "items")
    assert_same(spread, quick_fit(data, "binormal"), tmp_path / "items")
    assert [path.name for path in tmp_path.iterdir()] == ["items"]


@pytest.mark.slow
def test_partitions_may_be_empty_and_name_the_positive_level(client):
    table = pd.DataFrame({"item": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "rating": list("xxyyyy")})
    frame = dd.from_pandas(table, npartitions=5)
    spread = quick_fit(frame, "empirical_roc", scheduler=client, positive="x")
    assert_same(spread, quick_fit(table, "empirical_roc", positive="x"))


@pytest.mark.slow
def test_laplace_draws_on_a_cluster_are_those_of_one_process(client):
    table = table_for(ba.Binormal())[0]
    spread, alone = (quick_fit(table, "binormal", "laplace", draws=20, **o) for o in ({"scheduler": client}, {}))
    pd.testing.assert_frame_equal(spread.annotators(), alone.annotators(), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda part: part.astype({"item": str}), "another type"),
        (lambda part: part.drop(columns="rating"), "lacks the column"),
        (None, "cut short"),
    ],
)
def test_a_part_that_does_not_fit_the_others_is_named(client, tmp_path, change, words):
    table = ba.Binormal().simulate(40, 3, seed=0).ratings.to_frame()
    table[:60].to_parquet(tmp_path / "a.parquet", index=False)
    content = (change or pd.DataFrame.copy)(table[60:]).to_parquet(index=False)
    (tmp_path / "b.parquet").write_bytes(content if change else content[:-40])
    with pytest.raises(ba.DataError, match=rf"b\.parquet: .*{words}"):
        quick_fit(tmp_path, "binormal", scheduler=client)


@pytest.mark.slow
def test_parts_may_hold_narrower_and_wider_numbers(client, tmp_path):
    table = ba.Binormal().simulate(200, 3, seed=0).ratings.to_frame()
    table[:60].astype("int8").to_parquet(tmp_path / "a.parquet", index=False)
    table[60:].astype({"rating": float}).to_parquet(tmp_path / "b.parquet", index=False)
    spread, alone = quick_fit(tmp_path, "binormal", scheduler=client), quick_fit(table, "binormal")
    np.testing.assert_allclose(spread.annotators()["auc"], alone.annotators()["auc"], atol=1e-6)


@pytest.mark.slow
def test_what_a_cluster_cannot_do_is_refused_with_a_remedy(client, tmp_path):
    table = table_for(ba.Binormal())[0]
    folder = scattered(table, tmp_path / "ratings")
    with pytest.raises(ba.DataError, match='takes the method "map"'):
        ba.fit(folder, method="nuts", scheduler=client)
    with pytest.raises(ba.DataError, match="new or empty folder"):
        quick_fit(folder, "binormal", scheduler=client, consensus=folder)
    with pytest.raises(ba.DataError, match="cannot use features"):
        quick_fit(folder, "expertise", scheduler=client, features=pd.DataFrame({"x": range(120)}))
    with pytest.raises(ba.DataError, match=r'ratings: the rating "?3"? is not one of the levels'):
        quick_fit(folder, "binormal", scheduler=client, levels=[1, 2])
    with pytest.raises(ba.DataError, match="Give scheduler="):
        quick_fit(table, "binormal", consensus=tmp_path / "items")
    nameless = dd.from_pandas(table.assign(item=table["item"].mask(table.index == 400)), npartitions=3)
    with pytest.raises(ba.DataError, match=r"row 400: the rating .* has no item"):
        quick_fit(nameless, "binormal", scheduler=client)


@dataclass
class Saboteur:
    """Kills a worker that holds a partition, once EM is under way."""

    total: object = field(default_factory=lambda: cluster.OnCluster.total)
    passes: int = 0
    killed: int | None = None

    def __call__(self, data, function):
        self.passes += 1
        if self.passes == 5:
            [address] = data.client.who_has(data.designs[:1]).popitem()[1][:1]
            self.killed = data.client.run(lambda: psutil.Process().pid, workers=[address])[address]
            psutil.Process(self.killed).kill()
        return self.total(data, function)


@pytest.mark.slow
def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, tmp_path, monkeypatch):
    table, options = table_for(ba.Binormal(), n_items=2000, n_gold=10)
    folder = scattered(table, tmp_path / "ratings")
    calm = quick_fit(folder, "binormal", scheduler=client, consensus=tmp_path / "calm", **options)
    saboteur = Saboteur()
    monkeypatch.setattr(cluster.OnCluster, "total", lambda data, function: saboteur(data, function))
    troubled = quick_fit(folder, "binormal", scheduler=client, consensus=tmp_path / "troubled", **options)
    assert saboteur.passes > 5
    assert not psutil.pid_exists(saboteur.killed)
    pd.testing.assert_frame_equal(troubled.annotators(), calm.annotators(), check_exact=True)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(tmp_path / name) for name in ("troubled", "calm")), check_exact=True
    )


@pytest.mark.slow
def test_a_script_without_a_main_guard_starts_a_local_cluster_on_free_loopback_ports(tmp_path):
    scattered(table_for(ba.Binormal())[0], tmp_path / "ratings")
    (tmp_path / "script.py").write_text(
        "import psutil, bayes_annot as ba\n"
        "from bayes_annot.inference.distributed.cluster import connected\n"
        "print(len(ba.fit('ratings', 'binormal', method='map').annotators()))\n"
        "with connected('local'):\n"
        "    family = [psutil.Process(), *psutil.Process().children(recursive=True)]\n"
        "    sockets = [s for p in family for s in p.net_connections()]\n"
        "    print({s.laddr.ip for s in sockets if s.status == 'LISTEN'})\n"
        "    print(8787 in {s.laddr.port for s in sockets})\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["5", "{'127.0.0.1'}", "False"], done.stderr
    assert "already in use" not in done.stderr


UNTOUCHED = """
import logging, os, sys, warnings
import dask, psutil
import beside
from bayes_annot.inference.distributed.cluster import connected

def state():
    levels = [handler.level for handler in logging.getLogger("distributed").handlers]
    return dict(os.environ), levels, list(warnings.filters), sys.modules["__main__"].__file__

before = state()
with dask.config.set({"distributed.worker.memory.target": 0.55}), connected("local") as client:
    assert state() == before
    assert client.submit(beside.setting, "distributed.worker.memory.target").result() == 0.55
    cluster = psutil.Process().children(recursive=True)
    if sys.argv[1] == "killed":
        print(*(process.pid for process in cluster), flush=True)
        os._exit(0)
print(*(process.pid for process in cluster))
"""


@pytest.mark.slow
@pytest.mark.parametrize("end", ["closed", "killed"])
def test_a_local_cluster_takes_the_scripts_settings_changes_none_and_ends_with_it(tmp_path, end):
    (tmp_path / "beside.py").write_text("import dask\ndef setting(name): return dask.config.get(name)\n")
    (tmp_path / "script.py").write_text(UNTOUCHED)
    done = subprocess.run([sys.executable, tmp_path / "script.py", end], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    pids = set(map(int, done.stdout.split()))
    assert pids
    _, alive = psutil.wait_procs([process for process in psutil.process_iter() if process.pid in pids], timeout=20)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


CUT_SHORT = """
import numpy as np
from bayes_annot.inference.distributed.cluster import connected

for _ in range(3):  # most closings meet a transfer between workers, but not all
    with connected("local") as client:
        workers = list(client.nthreads())
        parts = [client.submit(np.ones, 200_000, workers=workers[k % len(workers)], pure=False) for k in range(200)]
        sums = [client.submit(np.dot, *pair, pure=False) for pair in zip(parts, parts[1:])]
        print(sums[20].result())
try:
    with connected("local") as client:
        client.submit(int, "seven").result()
except ValueError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_local_cluster_that_closes_in_mid_work_is_silent_and_a_tasks_error_is_raised():
    done = subprocess.run([sys.executable, "-c", CUT_SHORT], capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == ["200000.0"] * 3 + ["invalid literal for int() with base 10: 'seven'"]
    assert done.stderr == ""


@pytest.mark.slow
def test_the_command_line_fits_on_a_running_cluster(client, tmp_path):
    scattered(table_for(ba.Binormal())[0], tmp_path / "ratings")
    command = ["fit", "ratings", "--out", "out", "--method", "map", "--scheduler", client.scheduler.address]
    done = subprocess.run([sys.executable, "-m", "bayes_annot", *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Wrote consensus/, consensus.csv, annotators.csv, fit.nc, report.html to out." in done.stdout
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"annotators.csv", "consensus", "fit.nc"}
    assert len(pd.read_parquet(tmp_path / "out/consensus")) == 120


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["one thread", "threads", "processes", "dask"])
def test_bootstrap_samples_and_restarts_are_the_same_on_any_executor(client, kind):
    make = {
        "one thread": lambda: ThreadPoolExecutor(1),
        "threads": lambda: ThreadPoolExecutor(3),
        "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
        "dask": client.get_executor,
    }
    table = table_for(ba.Binormal())[0]

    def results(executor):
        options = {"seed": 3, "progress": False, "executor": executor}
        resampled = ba.bootstrap(table, "binormal", 6, method="map", **options)
        return resampled.annotators(), ba.fit(table, "binormal", method="ml", restarts=4, **options).annotators()

    with make[kind]() as executor:
        for found, expected in zip(results(executor), results(None), strict=True):
            pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.filterwarnings("ignore::bayes_annot.errors.AnnotationWarning")
@pytest.mark.parametrize(
    "options", [{"truth": "class"}, {"gold": "mean"}, {"gold": "mean", "deciding_level": 3}], ids=str
)
@pytest.mark.slow
def test_a_cluster_finds_the_same_truth(client, tmp_path, options):
    table, _ = table_for(ba.Binormal(), n_items=200)
    table["mean"] = table.groupby("item")["rating"].transform("mean").where(table["item"] < 30)
    folders = {"consensus": tmp_path / "items", "class_probabilities": tmp_path / "soft"}
    spread = quick_fit(dd.from_pandas(table, npartitions=3), "auto", scheduler=client, **folders, **options)
    alone = quick_fit(table, "auto", **options)
    assert_same(spread, alone, tmp_path / "items")
    if "deciding_level" not in options:
        np.testing.assert_allclose(
            pd.read_parquet(tmp_path / "soft").sort_index(), alone.class_probabilities(), atol=1e-5
        )


@pytest.mark.slow
def test_probabilities_go_to_the_workers_with_their_items(client, tmp_path):
    table, _ = table_for(ba.Binormal(), n_items=200)
    shares = pd.crosstab(table["item"], table["rating"], normalize="index")
    options = {"truth": "class", "probabilities": 0.1 + 0.7 * shares[20:]}
    spread = quick_fit(table, "auto", scheduler=client, consensus=tmp_path / "items", **options)
    assert_same(spread, quick_fit(table, "auto", **options), tmp_path / "items")
    with pytest.raises(ba.DataError, match="cannot take probabilities"):
        quick_fit(dd.from_pandas(table, npartitions=2), "auto", scheduler=client, **options)
