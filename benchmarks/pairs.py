"""The time of a ranking with intervals beside evalica and crowd-kit, and how time and memory grow.

    python benchmarks/pairs.py DATA/vicuna80 DATA/llmfao [--most 1000000]

Each folder holds comparisons.csv. It needs evalica, crowd-kit and Linux. Our time is that of reading a DataFrame,
fitting by "laplace" and `ranking()`. evalica's is that of a thousand bootstrap refits of its Bradley-Terry, judged from
a hundred. crowd-kit gives no intervals, and knows no ties.
"""

import argparse
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bayes_annot as ba

GROWTH = {
    "comparisons, on 1,000 prompts": lambda n: (n, 20, 50, 1000),
    "comparisons and prompts": lambda n: (n, 20, 50, n // 20),
    "comparisons, prompts and annotators": lambda n: (n, 10, n // 20, n // 10),
    "comparisons, objects and annotators": lambda n: (n, n // 50, n // 50, 0),
}
"""These are the numbers of comparisons, objects, annotators and prompts in each kind of study."""
PARAMETERS = {"typical_log_tie": -1, "typical_position_bias": 0.2}
SPREADS = {"score": 1, "prompt": 0.7, "prompt_tie": 0.3, "discrimination": 0.4, "position": 0.3, "tie": 0.5}
TRUTH = ba.Preference(**{f"{name}_spread": (spread, 0) for name, spread in SPREADS.items()})


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ours(table):
    return ba.fit(ba.read_pairs(table), method="laplace", seed=0, progress=False).ranking()


def beside_peers(table):
    import evalica
    from crowdkit.aggregation import BradleyTerry, NoisyBradleyTerry

    codes = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    coded = table.assign(winner=table["winner"].map(codes).astype(object))
    index = pd.Index(pd.concat([table["left"], table["right"]]).unique())

    def bootstrap():
        for seed in range(100):
            sample = coded.sample(frac=1, replace=True, random_state=seed)
            evalica.bradley_terry(sample["left"], sample["right"], sample["winner"], index=index)

    untied = table[table["winner"] != "tie"].rename(columns={"annotator": "worker"})
    untied["label"] = untied["left"].where(untied["winner"] == "left", untied["right"])
    times = {
        "ours": min(seconds(lambda: ours(table)) for _ in range(2)),
        "evalica, 1,000 refits": 10 * seconds(bootstrap),
        "crowd-kit BradleyTerry": seconds(lambda: BradleyTerry(n_iter=100).fit(untied)),
        "crowd-kit NoisyBradleyTerry": seconds(lambda: NoisyBradleyTerry().fit(untied)),
    }
    return times | {"ours / evalica": times["ours"] / times["evalica, 1,000 refits"]}


def cost(path):
    """Give the seconds, and the MiB by which the fit raises a fresh process's peak."""
    warnings.simplefilter("ignore")
    table = pd.read_parquet(path)
    ours(table[:50])
    Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
    before = peak_memory()
    return seconds(lambda: ours(table)), peak_memory() - before


def peak_memory():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def growth(sizes_of, most):
    found = []
    for sizes in map(sizes_of, (most // 10, most)):
        study = TRUTH.simulate(*sizes, parameters=PARAMETERS, seed=0)
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            study.ratings.to_frame().to_parquet(path := Path(folder) / "votes")
            found.append(process.submit(cost, path).result())
    small, large = np.array(found)
    return dict(zip(["seconds", "MiB", "times the time", "times the memory"], [*large, *(large / small)], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--most", type=int, default=1_000_000, help="0 leaves out the growth")
    settings = parser.parse_args()
    warnings.simplefilter("ignore")
    real = {
        folder.name: beside_peers(pd.read_csv(folder / "comparisons.csv", dtype=str)) for folder in settings.folders
    }
    print(pd.DataFrame(real).T.round(2).to_string())
    if settings.most:
        print(f"At {settings.most:,} comparisons, and beside a tenth as many")
        print(
            pd.DataFrame({name: growth(sizes, settings.most) for name, sizes in GROWTH.items()}).T.round(1).to_string()
        )


if __name__ == "__main__":
    main()
