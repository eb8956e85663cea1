"""Time `read` against pandas on the same ratings, in one run.

    python benchmarks/reading.py [--sizes 1000000 10000000] [--repeats 3]

A CSV file is compared with `pandas.read_csv`, and a DataFrame with factorizing its three columns.
Each measurement has a process of its own, so that its peak memory is its own. Needs Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from bayes_annot.reading.read import read

RATINGS_PER_ITEM = 5
N_ANNOTATORS = 1_000


def write_ratings(path: Path, n: int, ids: str) -> None:
    """Shuffled rows, which is the slow case for every reader."""
    rng = np.random.default_rng(0)
    item = rng.permutation(n) // RATINGS_PER_ITEM
    frame = pd.DataFrame({"item": item, "annotator": rng.integers(N_ANNOTATORS, size=n)})
    if ids == "hashes":
        frame = pd.DataFrame({name: hashes(column, rng) for name, column in frame.items()})
    if ids == "numbered":
        frame = pd.DataFrame({name: name + "_" + column.astype("str") for name, column in frame.items()})
    frame["rating"] = rng.integers(1, 6, size=n)
    csv.write_csv(pa.Table.from_pandas(frame), path, csv.WriteOptions(quoting_style="none", quoting_header="none"))


def hashes(codes: pd.Series, rng: np.random.Generator) -> pd.Index:
    return pd.Index([f"{number:016x}" for number in rng.integers(2**63, size=codes.max() + 1)]).take(codes)


def factorize(frame: pd.DataFrame) -> None:
    for _, column in frame.items():
        pd.factorize(column)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(reader: Callable[[Any], Any], path: Path, from_frame: bool, repeats: int) -> tuple[float, float, float]:
    """The best wall and processor seconds, and the megabytes that the first call adds to the peak."""
    source = pd.read_csv(path) if from_frame else path
    before, runs = peak_megabytes(), []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        reader(source)
        runs.append((time.perf_counter() - wall, time.process_time() - processor, peak_megabytes() - before))
    wall, processor, memory = np.min(runs, axis=0)
    return wall, processor, memory


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(path: Path, from_frame: bool, repeats: int) -> dict[str, Any]:
    ours = apart(measure, read, path, from_frame, repeats)
    theirs = apart(measure, factorize if from_frame else pd.read_csv, path, from_frame, repeats)
    return {
        "source": "DataFrame" if from_frame else "CSV",
        "read s": ours[0],
        "pandas s": theirs[0],
        "ratio": ours[0] / theirs[0],
        "processor ratio": ours[1] / theirs[1],
        "read MB": np.nan if from_frame else round(ours[2]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ratings.csv"
        for ids in ("integer", "numbered", "hashes"):
            for n in arguments.sizes:
                apart(write_ratings, path, n, ids)
                for from_frame in (False, True) if n == min(arguments.sizes) else (False,):
                    rows.append({"ratings": n, "ids": ids} | compare(path, from_frame, arguments.repeats))
    print(pd.DataFrame(rows).sort_values("source", kind="stable").round(3).to_string(index=False))


if __name__ == "__main__":
    main()
