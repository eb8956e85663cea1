"""The options of each engine."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from bayes_annot.errors import DataError


@dataclass(frozen=True)
class EMOptions:
    max_iter: int = 2000
    """The most passes over the data."""
    tol: float = 1e-9
    """Stop when a round gains less than this in log posterior, per rating. With 0, all passes run."""
    restarts: int = 0
    accelerate: bool | None = None  # by default on, except for ML tables of counts, where it reaches another optimum

    def __post_init__(self) -> None:
        require_count("max_iter", self.max_iter, 1)
        require_count("restarts", self.restarts, 0)
        require_number("tol", self.tol, 0)


@dataclass(frozen=True)
class LaplaceOptions:
    draws: int | None = None
    """By default 1,000, or 200 for a model with very many parameters."""

    def __post_init__(self) -> None:
        if self.draws is not None:
            require_count("draws", self.draws, 2)


@dataclass(frozen=True)
class NutsOptions:
    draws: int = 1000
    tune: int = 600
    chains: int = 4
    sampler_options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for `pm.sample`."""

    def __post_init__(self) -> None:
        require_count("draws", self.draws, 4)
        require_count("tune", self.tune, 1)
        require_count("chains", self.chains, 1)

    @property
    def target_accept(self) -> float:
        return self.sampler_options.get("target_accept", 0.9)


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise DataError(f"{name}={value!r} cannot be used: give a whole number of at least {least}.")


def require_number(name: str, value: object, least: float) -> None:
    if not isinstance(value, Real) or not least <= float(value) < float("inf"):
        raise DataError(f"{name}={value!r} cannot be used: give a number of at least {least}.")
