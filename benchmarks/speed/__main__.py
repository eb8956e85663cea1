"""The figures of docs/speed.md, and further ones. Results are checked for agreement before they are timed.

    python benchmarks/speed --peers PEERS/bin/python --cmdstan CMDSTAN --data DATA [SECTION ...]

The peers live in an environment of their own; docs/speed.md says how to make it. Memory is measured on Linux only.
"""

import argparse
import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path

import on_cluster
import on_default
import on_em
import on_posteriors
import on_stan
import on_start_up

import bayes_annot as ba

SECTIONS = {
    "labels": on_default.labels,
    "rivals": on_default.beside_glad_and_mace,
    "sizes": on_default.many_classes_and_annotators,
    "intervals": on_default.intervals,
    "leaderboard": on_default.leaderboard,
    "commands": on_start_up.commands,
    "default-stan": on_stan.latent_trait,
    "default-growth": on_default.growth,
    "crowd-kit": on_em.beside_crowd_kit,
    "pass": on_em.beside_bare_products,
    "acceleration": on_em.beside_plain_em,
    "binormal": on_em.binormal_beside_empirical,
    "growth": on_em.growth,
    "stan": on_stan.binormal,
    "laplace": on_posteriors.laplace_beside_nuts,
    "large-laplace": on_posteriors.large_laplace,
    "start-up": on_start_up.start_up,
    "cluster": on_cluster.cluster,
}


def path(text):
    """Timed processes start in another folder. Links are kept, since an environment's Python is one."""
    return Path(text).absolute()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--peers", required=True, type=path, help="a Python that has crowd-kit and cmdstanpy")
    parser.add_argument("--cmdstan", required=True, type=path, help="a conda environment that has CmdStan")
    parser.add_argument("--data", required=True, type=path, help="a folder with web/ratings.csv and the like")
    parser.add_argument("--size", type=float, default=1.0, help="scales the simulated data, for a quick trial")
    parser.add_argument("--work", type=path, help="a folder that keeps the compiled Stan model between runs")
    settings = parser.parse_args()
    if unknown := set(settings.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ba.AnnotationWarning)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Beside | Ours | Beside's | Ratio |\n|---|---|---|---|---|")
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        settings.scratch = Path(folder)
        for name in settings.sections or SECTIONS:
            print(f"{name} ...", file=sys.stderr, flush=True)
            try:
                for row in SECTIONS[name](settings):
                    print(row, flush=True)
            except SystemExit as failure:
                failures.append(f"{name}: {failure}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
