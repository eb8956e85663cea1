"""The record of how a fit was made."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

MOST_R_HAT = 1.01
"""Chains have converged only if no R-hat is above this."""
LEAST_ESS = 400
"""Chains have converged only if no bulk effective sample size is below this."""

type Doubts = tuple[tuple[str, bool, str, str], ...]
"""These are findings as plain values that a fit can save, with one tuple of fields for each."""

_version = cache(version)  # each look-up reads the disk


@dataclass(frozen=True)
class Run:
    """A run tells how a fit was made: its method and options, its convergence, and what it warned of."""

    method: str
    """The method is "ml", "map", "laplace", "nuts" or "bootstrap"."""
    seed: int
    log_likelihood: float
    converged: bool
    n_iter: int
    options: dict[str, Any] = field(default_factory=dict)
    diagnostics: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    """This says why "auto" picked the model."""
    method_reason: str = field(default="", kw_only=True)
    """This says why "auto" picked the method, and how to ask for another."""
    custom_graph: bool = False
    added: tuple[str, ...] = ()
    """These are the user's own variables in that graph, each in words."""
    replaced: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    """This says which of `prevalence` and `evidence` were given to `to_pymc`."""
    by_item: bool = False
    """This says whether they differ by item."""
    renamed: dict[str, str] = field(default_factory=dict)
    """This maps our name for a variable or dimension to the posterior's, where that differs."""
    doubts: Doubts = ()
    """These are the findings that only the engine could make."""
    calibrated: bool = False
    """Some of the gold came after fitting, and taught only the link."""
    warnings: tuple[str, ...] = ()
    findings: Doubts | None = None
    """These are the findings of the checks, kept when the ratings that they need are left out."""
    versions: dict[str, str] = field(default_factory=dict)
    size: dict[str, int] = field(default_factory=dict)
    """These are the numbers of items and of gold items, which a fit without its ratings still knows."""
    read_options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_ml(self) -> bool:
        """Say whether no prior was used. A bootstrap names the method of its refits among its options."""
        return self.options.get("method", self.method) == "ml"


def chains_agree(diagnostics: dict[str, float]) -> bool:
    """Say whether the chains have mixed, with enough effective draws and no divergence."""
    mixed = diagnostics.get("r_hat", 1.0) <= MOST_R_HAT and diagnostics["ess"] >= LEAST_ESS
    return mixed and not diagnostics["divergences"]


def versions(method: str) -> dict[str, str]:
    """Return the installed version of each package that this method's results depend on."""
    names = ["bayes-annot", "numpy", "scipy"]
    if method == "nuts":
        names += ["pymc", "nutpie"]
    return {name: _version(name) for name in names}
