"""The record of how a fit was made."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

MOST_R_HAT = 1.01
LEAST_ESS = 400

type Doubts = tuple[tuple[str, bool, str, str], ...]
"""The fields of findings."""

_version = cache(version)  # each look-up reads the disk


@dataclass(frozen=True)
class Run:
    method: str
    """"ml", "map", "laplace", "nuts" or "bootstrap"."""
    seed: int
    log_likelihood: float
    converged: bool
    n_iter: int
    options: dict[str, Any] = field(default_factory=dict)
    diagnostics: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    """Why "auto" picked the model."""
    custom_graph: bool = False
    added: tuple[str, ...] = ()
    """The user's own variables in that graph, each in words."""
    replaced: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    """Which of `prevalence` and `evidence` were given to `to_pymc`."""
    by_item: bool = False
    """Whether they differ by item."""
    renamed: dict[str, str] = field(default_factory=dict)
    """By our name for a variable or dimension, the posterior's, if that differs."""
    doubts: Doubts = ()
    """Findings that only the engine could make."""
    calibrated: bool = False
    """Some of the gold came after fitting, and taught only the link."""
    warnings: tuple[str, ...] = ()
    findings: Doubts | None = None
    """What the checks found, kept when the ratings that they need are left out."""
    versions: dict[str, str] = field(default_factory=dict)
    size: dict[str, int] = field(default_factory=dict)
    """The numbers of items and of gold items, which a fit without its ratings still knows."""
    read_options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_ml(self) -> bool:
        """Whether no prior was used. A bootstrap names the method of its refits among its options."""
        return self.options.get("method", self.method) == "ml"


def chains_agree(diagnostics: dict[str, float]) -> bool:
    mixed = diagnostics.get("r_hat", 1.0) <= MOST_R_HAT and diagnostics["ess"] >= LEAST_ESS
    return mixed and not diagnostics["divergences"]


def versions(method: str) -> dict[str, str]:
    names = ["bayes-annot", "numpy", "scipy", *(["pymc", "nutpie"] if method == "nuts" else [])]
    return {name: _version(name) for name in names}
