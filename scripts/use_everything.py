"""Calls on each dependency once, for `check-lowest`. It writes to the current folder."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_annot as ba


def main() -> None:
    table = ba.example().to_frame()
    Path("parts").mkdir()
    table.to_csv("ratings.csv", index=False)
    table.to_excel("ratings.xlsx", index=False)
    for name in ("ratings.parquet", "parts/0.parquet"):
        table.to_parquet(name, index=False)
    table.to_json("ratings.json", orient="records")
    for name in ("ratings.csv", "ratings.xlsx", "ratings.parquet", "ratings.json"):
        assert ba.read(name).to_frame().astype(object).equals(table.astype(object)), name

    facts = pd.DataFrame({"system": ["a", "b"] * 100}, table["item"].unique())
    fits = [
        ba.fit(table, "binormal", draws=100, tune=100, chains=2, seed=1, progress=False),
        ba.fit(table, item_data=facts, formulas={"truth": "system"}, method="laplace", seed=1),
        ba.fit(table, truth="grade", method="map", seed=1),
        ba.fit(table, truth="class", method="map", seed=1),
        ba.fit(ba.LatentTrait().simulate(20_000, 50, ratings_per_item=5, seed=1).ratings, method="map", seed=1),
        ba.fit("parts", "binormal", method="map", seed=1),
    ]
    assert not any("fast sampler" in warning for warning in fits[0].warnings)
    for fit in fits:
        fit.report("report.html")
        fit.save("fit.nc")
        pd.testing.assert_frame_equal(ba.load("fit.nc").annotators(), fit.annotators())
    ba.compare([fits[0], ba.fit(table, "empirical_roc", method="laplace", seed=1)])

    wide = table.pivot(index="item", columns="annotator", values="rating")
    features = np.random.default_rng(0).normal(size=(len(wide), 2))
    assert ba.ExpertiseClassifier().cross_val_proba(features, (wide > 3) * 1, cv=2).shape == (200, 2)


if __name__ == "__main__":
    main()
