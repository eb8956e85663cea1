"""A crowd's classes together with a classifier's probabilities, beside cleanlab's CROWDLAB. Needs the benchmark group.

python benchmarks/crowdlab.py DATA SET [SET ...]

Each SET is a folder of DATA with ratings.csv, truth.csv, and probabilities.csv or features.csv. From features, the
probabilities are those of a logistic regression on the majority vote, out of fold. No method sees any truth.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_annot as ba

FEWEST = 20
"""Annotators with fewer ratings are left out of the ranking."""


def classifier(folder: Path, votes: pd.DataFrame) -> pd.DataFrame:
    if (folder / "probabilities.csv").exists():
        given = pd.read_csv(folder / "probabilities.csv", index_col="item").loc[votes.index].rename(columns=int)
        return given.div(given.sum(axis=1), axis=0)
    features = pd.read_csv(folder / "features.csv", index_col="item").loc[votes.index]
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    found = cross_val_predict(regression, features, votes.idxmax(axis=1), method="predict_proba")
    return pd.DataFrame(found, votes.index, votes.columns)


def scores(folder: Path) -> pd.DataFrame:
    ratings = pd.read_csv(folder / "ratings.csv").drop_duplicates(["item", "annotator"])  # cleanlab takes no repeats
    wide = ratings.pivot(index="item", columns="annotator", values="rating")
    truth = pd.read_csv(folder / "truth.csv", index_col="item")["truth"].loc[wide.index]
    given = classifier(folder, pd.crosstab(ratings["item"], ratings["rating"]))
    right = (ratings["rating"] == ratings["item"].map(truth)).groupby(ratings["annotator"])
    actual = right.mean()[right.size() >= FEWEST]

    def of(chances: pd.DataFrame) -> dict[str, float]:
        chances = chances.loc[truth.index].clip(1e-6)
        loss = log_loss(truth, chances.div(chances.sum(axis=1), axis=0))
        return {"accuracy": (chances.idxmax(axis=1) == truth).mean(), "log loss": loss}

    def ranking(quality: pd.Series) -> dict[str, float]:
        return {"annotators' Spearman": actual.corr(quality, method="spearman")}

    found = {"the classifier alone": of(given)}
    for name, options in {"the ratings alone": {}, "both": {"probabilities": given}}.items():
        fit = ba.fit(ratings, truth="class", method="map", seed=0, progress=False, **options)
        found[name] = of(fit.class_probabilities()) | ranking(fit.annotators(scope="rated")["accuracy"])
    theirs = get_label_quality_multiannotator(wide, given.to_numpy(), verbose=False)
    accuracy = np.mean(theirs["label_quality"]["consensus_label"].to_numpy() == truth.to_numpy())
    found["CROWDLAB"] = {"accuracy": accuracy} | ranking(theirs["annotator_stats"]["annotator_quality"])
    return pd.DataFrame(found).T


def main() -> None:
    warnings.simplefilter("ignore")
    for name in sys.argv[2:]:
        print(f"{name}\n{scores(Path(sys.argv[1]) / name).round(3)}\n", flush=True)


if __name__ == "__main__":
    main()
