"""What `fit` does with pairwise comparisons."""

import inspect
from dataclasses import replace
from typing import Any

from bayes_annot.analysis.checks.pairs import with_warnings
from bayes_annot.data.pairs import Pairs
from bayes_annot.errors import DataError
from bayes_annot.fitted_pairs import PairFit
from bayes_annot.inference.options import MethodOptions, require_count
from bayes_annot.inference.pairs.methods import PairJob
from bayes_annot.models.preference.model import Preference
from bayes_annot.reading.pairs.read import read_pairs

READ_OPTIONS = list(inspect.signature(read_pairs).parameters)[1:]


def asks_for_pairs(source: Any, model: Any, options: dict[str, Any]) -> bool:
    """Say whether the data, the model or an option is one of comparisons."""
    is_named = isinstance(model, Preference) or model == Preference.name
    return isinstance(source, Pairs) or is_named or bool(options.keys() & {"left", "right", "winner", "prompt"})


def as_pairs(source: Any, options: dict[str, Any]) -> Pairs:
    """Read comparisons, and refuse the options that are about ratings."""
    if unknown := [name for name, value in options.items() if name not in READ_OPTIONS and value is not None]:
        raise DataError(f"Pairwise comparisons take no option {', '.join(unknown)}. Leave it out.")
    return read_pairs(source, **{name: value for name, value in options.items() if name in READ_OPTIONS})


def fit_pairs(
    source: Any,
    model: Any,
    method: str,
    own: MethodOptions,
    seed: int,
    progress: bool,
    options: dict[str, Any],
) -> PairFit:
    """Fit the model of preferences. `own` has the options of the method."""
    if model not in ("auto", Preference.name) and not isinstance(model, Preference):
        raise DataError(f'The model "{getattr(model, "name", model)}" is not one of pairs. Leave out the model.')
    chosen = model if isinstance(model, Preference) else Preference()
    if (formulas := options.pop("formulas")) is not None:
        chosen = replace(chosen, formulas=formulas)
    require_count("max_iter", max_iter := options.pop("max_iter", PairJob.max_iter), 1)
    job = PairJob(chosen, as_pairs(source, options), seed, progress, max_iter)
    return PairFit(with_warnings(job.by(method, own)))
