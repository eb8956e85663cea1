"""Whether the computation settled."""

from collections.abc import Iterator

from bayes_annot.analysis.checks.findings import Finding
from bayes_annot.results.run import LEAST_ESS, MOST_R_HAT, Run


def convergence(run: Run, search: str = "EM") -> Iterator[Finding]:
    """`search` names what looked for the peak."""
    found = run.diagnostics
    if run.method != "nuts":
        if not run.converged and run.options.get("tol") != 0:
            where = f"in {found['unconverged']:.0f} bootstrap samples" if found else f"in {run.n_iter:,} passes"
            other = ', or use the method "map"' if run.is_ml else ""
            yield Finding("convergence", True, f"{search} did not converge {where}.", f"Raise max_iter{other}.")
        return
    if divergences := found["divergences"]:
        yield Finding(
            "convergence",
            True,
            f"NUTS had {divergences:.0f} divergent steps, so it may have missed part of the posterior.",
            'Fit again with sampler_options={"target_accept": 0.99} (--target-accept=0.99).',
        )
    if found.get("r_hat", 1) > MOST_R_HAT:
        yield Finding(
            "convergence",
            True,
            f"The chains disagree: R-hat reaches {found['r_hat']:.3f}, where it should be at most {MOST_R_HAT}.",
            "Raise tune and draws. If that does not help, the data allow more than one answer: add gold.",
        )
    if found["ess"] < LEAST_ESS:
        yield Finding(
            "convergence",
            True,
            f"The effective sample size is as low as {found['ess']:.0f}, and reliable intervals take {LEAST_ESS}.",
            "Raise draws.",
        )
