"""Fits in new processes, from a copy of the package whose caches are stale or impossible to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_annot as ba

KERNEL = """
from bayes_annot.numerics.compiled.caller import scaled
print(scaled(2), sum(scaled.stats.cache_hits.values()))
"""
CALLER = """
from .cache import compiled
from .callee import factor
@compiled
def scaled(x): return factor() * x
"""
CALLEE = """
from .cache import compiled
@compiled
def factor(): return {}
"""
NUTS = """
import bayes_annot as ba
fit = ba.fit(ba.example(), draws=50, tune=50, chains=1, seed=0, progress=False)
assert 0 < fit.prevalence()["estimate"] < 1
assert not any("fast sampler failed" in warning for warning in fit.warnings)
"""
LARGE_EM = """
import sys
import bayes_annot as ba
data = ba.Binormal().simulate(60_000, 12, 5, seed=0).ratings
assert 0 < ba.fit(data, "latent_trait", method="map", max_iter=2, progress=False).prevalence()["estimate"] < 1
assert any(name.endswith(".sweeps") for name in sys.modules)
"""
PYMC_FIRST = """
import pymc
import bayes_annot as ba
data = ba.example()
assert 0 < ba.fit(data, "binormal", method="map", progress=False).prevalence()["estimate"] < 1
try:
    ba.Binormal().to_pymc(data)
except ba.DataError as error:
    print(error)
"""
FLAGS = """
import os
import bayes_annot
print(os.environ.get("PYTENSOR_FLAGS"))
"""


@pytest.fixture
def site(tmp_path):
    """A folder that holds a copy of the package, with two quick kernels more, of which one calls the other."""
    shutil.copytree(Path(ba.__file__).parent, tmp_path / "bayes_annot", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "bayes_annot/numerics/compiled/caller.py").write_text(CALLER)
    (tmp_path / "bayes_annot/numerics/compiled/callee.py").write_text(CALLEE.format(2))
    (tmp_path / "tmp").mkdir()
    return tmp_path


def run(site, code, home=None, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "PYTENSOR", "XDG"))}
    env |= {"HOME": str(home or site / "home"), "PYTHONPATH": str(site), "TMPDIR": str(site / "tmp")}
    done = subprocess.run([sys.executable, "-c", code], cwd=site, env=env | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_read_only(site):
    """Permissions do not bind root, so a file stands where each folder would go. Returns such a home."""
    for module in site.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    return Path(os.devnull, "home")


@pytest.mark.slow
def test_a_kernel_runs_where_no_folder_can_be_written(site):
    assert run(site, KERNEL, make_read_only(site)) == "4 0"


@pytest.mark.slow
def test_a_new_version_or_a_change_to_another_kernel_compiles_afresh(site):
    assert [run(site, KERNEL), run(site, KERNEL)] == ["4 0", "4 1"]
    (site / "bayes_annot-99.dist-info").mkdir()
    (site / "bayes_annot-99.dist-info/METADATA").write_text("Name: bayes-annot\nVersion: 99\n")
    assert run(site, KERNEL) == "4 0"
    (site / "bayes_annot/numerics/compiled/callee.py").write_text(CALLEE.format(3))
    assert run(site, KERNEL) == "6 0"


def test_pytensor_is_given_a_folder_only_where_it_would_have_none(site):
    assert run(site, FLAGS) == "None"
    no_home = make_read_only(site)
    assert run(site, FLAGS, no_home, PYTENSOR_FLAGS="base_compiledir=mine") == "base_compiledir=mine"
    assert run(site, FLAGS, no_home, PYTENSOR_FLAGS="cxx=").startswith(f"cxx=,base_compiledir={site / 'tmp'}")


@pytest.mark.slow
def test_a_read_only_install_without_a_home_fits_and_reports(site):
    run(site, LARGE_EM + NUTS + "fit.report('report.html')", make_read_only(site))
    assert (site / "report.html").stat().st_size
    assert not list(site.glob("tmp/bayes-annot-*"))


@pytest.mark.slow
def test_pymc_that_was_imported_first_without_a_home_gets_a_remedy(site):
    assert "PYTENSOR_FLAGS=base_compiledir=DIR" in run(site, PYMC_FIRST, make_read_only(site))
