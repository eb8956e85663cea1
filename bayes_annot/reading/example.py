"""The bundled example."""

from importlib.resources import as_file, files

from bayes_annot.data.ratings import Ratings
from bayes_annot.reading.read import read


def example() -> Ratings:
    """A simulated reader study: six readers rate 200 cases from 1 to 5, and the truth is withheld.

    It was drawn from `Binormal` with a prevalence of 0.4 and separations from 2.6 (reader A) down to 0.4 (reader F).
    """
    with as_file(files("bayes_annot.reading") / "example.csv") as path:
        return read(path)
