"""From a formula and a table of facts to standardised terms.

A formula is checked against a short list of functions before formulaic sees any data, so one from a saved fit cannot
run other code. Terms are centred and made uncorrelated, each with a standard deviation of ½, as a balanced yes or no
has. So a prior on their coefficients does not depend on units, or on which level comes first.
"""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids, natural_order
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.numerics.backend import NUMPY, Array, Backend

ROLES = ("truth", "skill", "leniency")
FUNCTIONS = ("C", "I", "center", "scale", "bs", "log", "log2", "log10", "exp", "np.log", "np.sqrt", "contr.treatment")
MOST_TERMS = 200
MOST_PATTERNS = 200
"""So many distinct rows of terms stand for a study's items."""
_PLAIN = (ast.Expression, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.keyword, ast.List)


def checked(formulas: Any) -> dict[str, str]:
    formulas = {} if formulas is None else formulas
    if not isinstance(formulas, Mapping) or not all(k in ROLES and isinstance(v, str) for k, v in formulas.items()):
        raise DataError(
            f'formulas={formulas!r} cannot be used: map "truth", "skill" or "leniency" to the right-hand side of a '
            'formula, like {"truth": "site + age"}.'
        )
    return {role: re.sub(rf"^\s*({role})?\s*~", "", text).strip() for role, text in formulas.items()}


def columns_of(role: str, formula: str) -> dict[str, bool]:
    """The columns that a formula uses, and whether it marks each as categories."""
    from formulaic import Formula, SimpleFormula  # slow to import
    from formulaic.errors import FormulaicError

    try:
        if not isinstance(parsed := Formula(formula), SimpleFormula):
            raise SyntaxError("it must be one right-hand side, with no ~ or |")
        found: dict[str, bool] = {}
        for factor in (factor for term in parsed for factor in term.factors):
            if factor.eval_method.value == "lookup":
                found.setdefault(factor.expr, False)
            elif factor.eval_method.value == "python":
                for name, is_category in _columns_in(factor.expr):
                    found[name] = found.get(name, False) or is_category
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise DataError(f"The formula for {role}, {shown(formula)}, cannot be used: {cause}.") from None
    return found


def _columns_in(code: str) -> list[tuple[str, bool]]:
    quoted = {f"_quoted_{k}": name for k, name in enumerate(re.findall(r"`([^`]*)`", code))}
    for stand_in, name in quoted.items():
        code = code.replace(f"`{name}`", stand_in)

    def within(node: ast.AST, is_category: bool = False) -> list[tuple[str, bool]]:
        if isinstance(node, ast.Name):
            return [(quoted.get(node.id, node.id), is_category)]
        if isinstance(node, ast.Call) and (function := ast.unparse(node.func)) in FUNCTIONS:
            return [name for part in (*node.args, *node.keywords) for name in within(part, function == "C")]
        if not isinstance(node, (*_PLAIN, ast.operator, ast.unaryop, ast.cmpop, ast.Load)):
            raise SyntaxError(f"{ast.unparse(node)} is not arithmetic or one of the functions {', '.join(FUNCTIONS)}")
        return [name for part in ast.iter_child_nodes(node) for name in within(part)]

    return within(ast.parse(code, mode="eval"))


@dataclass(frozen=True)
class Terms:
    """What a formula came to on one study, as plain values that a fit can save."""

    role: str
    formula: str
    levels: dict[str, list[Label]]
    """Of each column that holds categories."""
    state: str = "{}"
    """What functions such as `scale` learned from the study, as JSON."""
    names: tuple[str, ...] = ()
    centre: Any = ()  # (term,)
    rotation: Any = ()  # (term, term): from centred terms to standardised ones
    rows: Any = ()
    """(row, term): standardised, for each annotator or for the items' distinct patterns."""
    shares: Any = ()
    """(row,): of the items."""

    @classmethod
    def of(cls, role: str, formula: str, facts: pd.DataFrame) -> tuple[Self, FloatArray]:
        """The terms, and their standardised values for each row of the facts."""
        used = _used(role, formula, facts)
        levels = {
            name: _levels(facts[name])
            for name, is_marked in used.items()
            if is_marked or facts[name].dtype.kind not in "iufb"
        }
        if too_many := [name for name, own in levels.items() if len(own) > MOST_TERMS]:
            raise DataError(
                f"The formula for {role} uses {shown(too_many[0])}, which has over {MOST_TERMS} different values. "
                "Merge them or, if they are numbers, remove any text among them."
            )
        if constant := [name for name in used if facts[name].nunique() < 2]:
            raise DataError(f"The formula for {role} uses {shown(constant[0])}, which never varies. Leave it out.")
        values, state = cls(role, formula, levels)._evaluated(facts)
        centred = values.to_numpy() - (centre := values.mean().to_numpy())
        rotation = _whitening(role, centred, list(values.columns))
        rows = standard = centred @ rotation
        shares = np.empty(0)
        if role == "truth":
            rows, counts = np.unique(standard, axis=0, return_counts=True)
            if len(rows) > MOST_PATTERNS:  # evenly spaced among the items, in the order of their terms
                places = (np.arange(MOST_PATTERNS) + 0.5) * len(standard) / MOST_PATTERNS
                rows, counts = rows[np.searchsorted(counts.cumsum(), places)], np.ones(MOST_PATTERNS, int)
            shares = counts / counts.sum()
        arrays = (array.tolist() for array in (centre, rotation, rows, shares))
        return cls(role, formula, levels, state, tuple(values.columns), *arrays), standard

    def standardised(self, facts: pd.DataFrame) -> FloatArray:
        """(row, term), for further rows."""
        _used(self.role, self.formula, facts)
        return (self._evaluated(facts)[0][list(self.names)].to_numpy() - self.centre) @ np.array(self.rotation)

    def without_rows(self) -> Self:
        return replace(self, rows=(), shares=())

    @cached_property
    def matrix(self) -> FloatArray:
        return np.array(self.rows, dtype=float).reshape(-1, len(self.names))

    @property
    def standard(self) -> str:
        """The name of the parameter that holds the coefficients of the standardised terms."""
        return f"{self.role}_standard"

    @property
    def coefficients(self) -> str:
        """The name of the one that holds them in the user's units."""
        return f"{self.role}_coefficients"

    def parameters(self, standard: Array, xp: Backend = NUMPY) -> dict[str, Array]:
        """Both, from the former (..., term)."""
        return {self.standard: standard, self.coefficients: standard @ xp.constant(np.array(self.rotation).T)}

    def _evaluated(self, facts: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        from formulaic import Formula, ModelSpec

        table = facts[list(columns_of(self.role, self.formula))].copy()
        for name, levels in self.levels.items():
            if ((codes := match_ids(pd.Index(levels), table[name].astype(object))) < 0).any():
                raise DataError(
                    f"The formula for {self.role} has not seen {shown(table[name].iloc[codes.argmin()])} in "
                    f"{shown(name)}. It knows {listed(levels)}. Correct the value, or fit again with such items."
                )
            table[name] = pd.Categorical.from_codes(codes, levels)
        spec = ModelSpec(Formula(f"{self.formula} + 1"), na_action="ignore", transform_state=json.loads(self.state))
        try:
            with warnings.catch_warnings(action="ignore"):
                matrix = spec.get_model_matrix(table.reset_index(drop=True), context={})
            values = pd.DataFrame(matrix).drop(columns="Intercept").astype(float)
        except Exception as error:  # formulaic passes on whatever a function raises
            cause = str(error).splitlines()[0]
            raise DataError(
                f"The formula for {self.role}, {shown(self.formula)}, fails on the facts: {cause}"
            ) from None
        if not (finite := np.isfinite(values.to_numpy())).all():
            row, term = np.argwhere(~finite)[0]
            raise DataError(
                f"The term {shown(values.columns[term])} of the formula for {self.role} is not a finite number for "
                f"{shown(facts.index[row])}. Correct the fact, or change the formula."
            )
        return values, json.dumps(matrix.model_spec.transform_state, default=lambda value: value.tolist())


def _used(role: str, formula: str, facts: pd.DataFrame) -> dict[str, bool]:
    who, used = "item" if role == "truth" else "annotator", columns_of(role, formula)
    for name in used:
        if name not in facts:
            has = f"The facts by {who} are {listed(facts.columns, 30)}" if len(facts.columns) else "There are none"
            raise DataError(
                f"The formula for {role} needs the fact {shown(name)} about each {who}. {has}. "
                f"Give it with {option(f'{who}_data')}."
            )
        if (missing := facts[name].isna()).any():
            raise DataError(
                f"The formula for {role} uses {shown(name)}, which is missing for {counted(missing.sum(), who)}: "
                f"{listed(facts.index[missing], 5)}. Fill it in, or leave out their ratings."
            )
    return used


def _levels(cells: pd.Series) -> list[Label]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.remove_unused_categories().cat.categories.tolist()
    distinct = pd.Index(cells.unique())
    return distinct[natural_order(distinct)].tolist()


class CollinearError(DataError):
    pass


def _whitening(role: str, centred: FloatArray, names: list[str]) -> FloatArray:
    sd = centred.std(axis=0)
    scaled = centred / np.where(sd > 0, sd, 1)
    values, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    if values.min(initial=1) < 1e-9:
        tied = [name for name, weight in zip(names, axes[:, 0], strict=True) if abs(weight) > 1e-4]
        raise CollinearError(
            f"The formula for {role} has terms that are constant or follow from one another, so their effects cannot "
            f"be told apart: {listed(tied)}. Leave one out."
        )
    return (axes / np.sqrt(values)) @ axes.T / (2 * sd[:, None])
