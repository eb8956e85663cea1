"""New processes."""

import os
import subprocess
import sys
import tempfile

from measure import quickest, row


def _seconds(*arguments, repeats=4, env=None):
    """The first run warms the caches, and is never the quickest if it had to."""
    return quickest(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=env), repeats
    )


def start_up(settings):
    path = str(settings.data / "vandyke/ratings.csv")
    script = f"import bayes_annot as ba; assert ba.fit({path!r}, seed=1).converged"
    ours, pymc, pandas = (
        _seconds("-c", script, repeats=3),
        _seconds("-c", "import pymc"),
        _seconds("-c", "import pandas"),
    )
    yield row("A first posterior for vandyke, in a new process", "`import pymc`", ours, pymc, "s")
    for work, arguments in {
        "`bayes-annot --help`": ("-m", "bayes_annot", "--help"),
        "`import bayes_annot`": ("-c", "import bayes_annot"),
    }.items():
        yield row(work, "`import pandas`", _seconds(*arguments), pandas, "s")


def commands(settings):
    """Whole commands, with their report and saved fit."""

    def fit(name, *flags):
        return (
            "-m",
            "bayes_annot",
            "fit",
            settings.data / name / "ratings.csv",
            "--out",
            settings.scratch / "out",
            *flags,
        )

    quick, pandas = _seconds(*fit("vandyke", "--method", "map")), _seconds("-c", "import pandas")
    yield row("`bayes-annot fit --method map` on vandyke", "`import pandas`", quick, pandas, "s")
    default, pymc = _seconds(*fit("rte"), repeats=3), _seconds("-c", "import pymc")
    yield row("`bayes-annot fit` on rte", "`import pymc`", default, pymc, "s")
    for name, flags in {"dog": ("--truth", "class"), "web_5class": ("--truth", "grade"), "adult": ()}.items():
        default = _seconds(*fit(name, *flags), repeats=2)
        yield row(f"`bayes-annot fit` on {name}", "`import pymc`", default, pymc, "s")
    empty = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), tempfile.mkdtemp(dir=settings.scratch))
    first = _seconds(*fit("vandyke"), repeats=1, env=os.environ | empty)
    yield row("`bayes-annot fit` on vandyke, with empty caches", "`import pymc`", first, pymc, "s")
