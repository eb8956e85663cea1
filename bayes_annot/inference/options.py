"""The options of each engine."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from bayes_annot.errors import DataError


@dataclass(frozen=True)
class EMOptions:
    """These options say how long EM runs, and from how many starts."""

    max_iter: int = 2000
    """EM makes at most this many passes over the data."""
    tol: float = 1e-9
    """Stop when a round gains less than this in log posterior, per rating. With 0, all passes run."""
    restarts: int = 0
    accelerate: bool | None = None
    """Acceleration is on by default, except for ML tables of counts, where it reaches another optimum."""

    def __post_init__(self) -> None:
        require_count("max_iter", self.max_iter, 1)
        require_count("restarts", self.restarts, 0)
        require_number("tol", self.tol, 0)


@dataclass(frozen=True)
class LaplaceOptions:
    """These are the options of the Laplace approximation."""

    draws: int | None = None
    """There are 1,000 draws by default, or 200 for a model with very many parameters."""

    def __post_init__(self) -> None:
        if self.draws is not None:
            require_count("draws", self.draws, 2)


@dataclass(frozen=True)
class NutsOptions:
    """These are the options of the NUTS sampler. `draws` and `tune` count the steps of each chain."""

    draws: int = 1000
    tune: int = 600
    chains: int = 4
    sampler_options: dict[str, Any] = field(default_factory=dict)
    """These keyword arguments are passed to `pm.sample`."""

    def __post_init__(self) -> None:
        require_count("draws", self.draws, 4)
        require_count("tune", self.tune, 1)
        require_count("chains", self.chains, 1)

    @property
    def target_accept(self) -> float:
        """This is the acceptance rate that the step size is tuned to."""
        return self.sampler_options.get("target_accept", 0.9)


@dataclass(frozen=True)
class AutoOptions:
    """This is the one option of the method "auto". It goes to whichever method is picked."""

    draws: int | None = None

    def of(self, method: str) -> NutsOptions | LaplaceOptions | None:
        """Return the options of the method that was picked."""
        if method == "nuts":
            return NutsOptions() if self.draws is None else NutsOptions(self.draws)
        return LaplaceOptions(self.draws) if method == "laplace" else None


type MethodOptions = AutoOptions | LaplaceOptions | NutsOptions | None
"""A point fit has no options but those of EM."""


def require_count(name: str, value: object, least: int) -> None:
    """Refuse an option that is not a whole number of at least this size."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise DataError(f"{name}={value!r} cannot be used: give a whole number of at least {least}.")


def require_number(name: str, value: object, least: float) -> None:
    """Refuse an option that is not a finite number of at least this size."""
    if not isinstance(value, Real) or not least <= float(value) < float("inf"):
        raise DataError(f"{name}={value!r} cannot be used: give a number of at least {least}.")
