"""Replay real ratings to see how many `next_ratings` saves against relabelling at random.

    python benchmarks/relabelling.py FOLDER [FOLDER ...] [--model auto] [--method map] [--repeats 5] [--extra 2]

Each folder holds ratings.csv (item, annotator, rating) and truth.csv (item, truth as 0 or 1). A replay starts from two
random ratings of each item, and can buy only the ratings that it has not yet seen. The random policy buys `--extra` an
item. The planned one buys a quarter of a rating an item at a time, refitting in between. The truth only scores them.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_annot as ba

START = 2
BATCH = 0.25


def replay(ratings: pd.DataFrame, truth: pd.Series, model: str, method: str, extra: float, seed: int) -> pd.DataFrame:
    """The accuracy of each policy, by the number of extra ratings an item."""
    ratings = ratings.sample(frac=1, random_state=seed).drop_duplicates(["item", "annotator"])
    first = ratings.groupby("item").cumcount() < START
    # Shuffled again, or the ratings left over would come late for items whose first two came late.
    start, pool = ratings[first], ratings[~first].sample(frac=1, random_state=seed + 1)
    levels, batch = sorted(ratings["rating"].unique().tolist()), round(BATCH * ratings["item"].nunique())

    def fitted(*bought: pd.DataFrame) -> ba.Fit:
        return ba.fit(pd.concat([start, *bought]), model, method=method, levels=levels, seed=seed, progress=False)

    def accuracy(fit: ba.Fit) -> float:
        return float(((fit.consensus()["probability"][truth.index] > 0.5) == truth).mean())

    fit, bought = fitted(), []
    rows = {0.0: {"planned": accuracy(fit), "random": accuracy(fit)}}
    for step in range(1, round(extra / BATCH) + 1):
        # A fit knows nothing of an annotator who has yet to rate, so only the random policy can buy from them.
        plan = fit.next_ratings(batch, candidates=pool[pool["annotator"].isin(fit.data.annotators)])
        bought.append(plan[["item", "annotator"]].merge(pool))
        fit = fitted(*bought)
        rows[step * BATCH] = {"planned": accuracy(fit), "random": accuracy(fitted(pool.head(step * batch)))}
    return pd.DataFrame(rows).T.rename_axis("extra")


def curves(folder: Path, model: str = "auto", method: str = "map", extra: float = 2, repeats: int = 5) -> pd.DataFrame:
    """The mean of several replays."""
    ratings, truth = pd.read_csv(folder / "ratings.csv"), pd.read_csv(folder / "truth.csv", index_col="item")["truth"]
    return sum(replay(ratings, truth, model, method, extra, seed) for seed in range(repeats)) / repeats


def saving(accuracy: pd.DataFrame, extra: float) -> float:
    """The share of `extra` that the planned policy has left on first matching the random one. NaN if it never does."""
    target, planned = accuracy["random"][extra], accuracy["planned"]
    reached = np.flatnonzero(planned >= target)
    if not len(reached) or reached[0] == 0:  # at 0, random ratings did not help and there is nothing to match
        return np.nan
    crossing = planned.iloc[reached[0] - 1 : reached[0] + 1]
    return float(1 - np.interp(target, crossing, crossing.index) / extra)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--shape", choices=["learned", "normal"], help="of a latent trait, in place of --model")
    parser.add_argument("--method", default="map")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--extra", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ba.AnnotationWarning)
    model = ba.LatentTrait(shape=args.shape) if args.shape else args.model
    for folder in args.folders:
        accuracy = curves(folder, model, args.method, args.extra, args.repeats)
        print(f"{folder.name}\n{accuracy.T.round(3).to_string()}")
        for extra in range(1, args.extra + 1):
            print(f"Saving against {extra} random an item: {saving(accuracy, extra):.0%}")


if __name__ == "__main__":
    main()
