"""Fits in new processes, from a copy of the package whose caches are stale, damaged or impossible to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_annot as ba

KERNEL = """
from bayes_annot.numerics.compiled.probe import double
assert double(2.0) == 4
print(sum(double.stats.cache_hits.values()))
"""
NUTS = """
import bayes_annot as ba
fit = ba.fit(ba.example(), draws=50, tune=50, chains=1, seed=0, progress=False)
print(fit.prevalence()["estimate"])
"""
LARGE_EM = """
import sys
import bayes_annot as ba
data = ba.Binormal().simulate(60_000, 12, 5, seed=0).ratings
assert 0 < ba.fit(data, "latent_trait", method="map", max_iter=2, progress=False).prevalence()["estimate"] < 1
assert any(name.endswith(".sweeps") for name in sys.modules)
"""
GRAPH = """
import pymc as pm
import bayes_annot as ba
assert 0 < pm.draw(ba.Binormal().to_pymc(ba.example())["prevalence"]) < 1
"""
DAMAGE = {
    "cut short": lambda data: data[: len(data) // 3],
    "garbage": lambda data: b"garbage ((",
    "a hole": lambda data: data[: len(data) // 8] + bytes(64) + data[len(data) // 8 + 64 :],
}


@pytest.fixture
def site(tmp_path):
    """A folder that holds a copy of the package, with one quick kernel more."""
    shutil.copytree(Path(ba.__file__).parent, tmp_path / "bayes_annot", ignore=shutil.ignore_patterns("__pycache__"))
    probe = "from .cache import compiled\n@compiled\ndef double(x): return 2 * x\n"
    (tmp_path / "bayes_annot/numerics/compiled/probe.py").write_text(probe)
    (tmp_path / "tmp").mkdir()
    return tmp_path


def run(site, code, home=None):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "PYTENSOR", "XDG"))}
    env |= {"HOME": str(home or site / "home"), "PYTHONPATH": str(site), "TMPDIR": str(site / "tmp")}
    done = subprocess.run([sys.executable, "-c", code], cwd=site, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_read_only(site):
    """Permissions do not bind root, so a file stands where each folder would go. Returns such a home."""
    for module in site.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    return Path(os.devnull, "home")


def damage(paths, how):
    assert paths
    for path in paths:
        path.write_bytes(DAMAGE[how](path.read_bytes()))


def test_a_kernel_runs_where_no_folder_can_be_written(site):
    assert run(site, KERNEL, make_read_only(site)) == "0"


@pytest.mark.slow
def test_a_damaged_kernel_is_compiled_once_more(site):
    run(site, KERNEL)
    for suffix, how in [("nbi", "cut short"), ("nbi", "garbage"), ("nbc", "cut short"), ("nbc", "a hole")]:
        damage(list(site.rglob(f"*.{suffix}")), how)
        assert [run(site, KERNEL), run(site, KERNEL)] == ["0", "1"], (suffix, how)


@pytest.mark.slow
def test_a_new_version_or_a_change_to_another_kernel_compiles_afresh(site):
    assert [run(site, KERNEL), run(site, KERNEL)] == ["0", "1"]
    (site / "bayes_annot-99.dist-info").mkdir()
    (site / "bayes_annot-99.dist-info/METADATA").write_text("Name: bayes-annot\nVersion: 99\n")
    assert run(site, KERNEL) == "0"
    (site / "bayes_annot/numerics/compiled/other.py").write_text("x = 1\n")
    assert run(site, KERNEL) == "0"


@pytest.mark.slow
@pytest.mark.parametrize("move", ["del caching.IndexDataCacheFile", "del caching.IndexDataCacheFile._data_path"])
def test_a_moved_name_in_numba_costs_only_the_caching(site, move):
    code = f"from numba.core import caching\n{move}\n{KERNEL}"
    assert [run(site, code), run(site, code)] == ["0", "0"]


@pytest.mark.slow
def test_a_read_only_install_without_a_home_fits_and_reports(site):
    run(site, GRAPH + LARGE_EM + NUTS + "fit.report('report.html')", make_read_only(site))
    assert (site / "report.html").stat().st_size
    assert not list(site.glob("tmp/bayes-annot-*"))


@pytest.mark.slow
def test_nuts_gives_the_same_from_an_empty_a_full_and_a_damaged_cache_and_leaves_other_files_alone(site):
    first = run(site, NUTS)
    assert run(site, NUTS) == first
    cache = site / "home/.pytensor"
    (cache / "numba/notes.txt").write_text("mine")
    entries = sorted(site.rglob("*.nb[ic]"))
    for k, how in enumerate(DAMAGE):
        damage(entries[k::3], how)
    damage(list(cache.rglob("*.so")), "cut short")
    assert run(site, NUTS) == first

    written = {path: path.stat().st_mtime_ns for path in site.rglob("*.nb[ic]")}
    damage(list(cache.rglob("*.py")) + list(cache.rglob("*.cpp")), "garbage")
    run(site, NUTS)
    assert written == {path: path.stat().st_mtime_ns for path in site.rglob("*.nb[ic]")}
    assert (cache / "numba/notes.txt").read_text() == "mine"
