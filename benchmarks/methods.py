"""MAP, Laplace and NUTS side by side on real ratings with known truth, which none of them sees.

python benchmarks/methods.py DATA SET [SET ...]
"""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss

import bayes_annot as ba


def compared(folder: Path, model: str = "auto") -> dict[str, float]:
    data = ba.read(folder / "ratings.csv")
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"]
    fits = {name: ba.fit(data, model, method=name, seed=0, progress=False) for name in ("map", "laplace", "nuts")}
    widths = {name: fit.annotators().eval("high - low").mean() for name, fit in fits.items()}
    losses = {
        f"log loss, {name}": log_loss(truth, fit.consensus()["probability"].loc[truth.index].clip(1e-6, 1 - 1e-6))
        for name, fit in fits.items()
    }
    return losses | {
        "AUC width, laplace / nuts": widths["laplace"] / widths["nuts"],
        **fits["nuts"]._record.run.diagnostics,
    }


def main() -> None:
    warnings.simplefilter("ignore", ba.AnnotationWarning)
    for name in sys.argv[2:]:
        print(name, {key: round(value, 3) for key, value in compared(Path(sys.argv[1]) / name).items()}, flush=True)


if __name__ == "__main__":
    main()
