"""From a formula and a table of facts to standardised terms.

Terms are centred and made uncorrelated, each with a standard deviation of ½, as a balanced yes or no has. So a prior
on their coefficients does not depend on units, or on which level comes first.
"""

import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key
from bayes_annot.errors import DataError
from bayes_annot.models.formulas.factors import MOST_LEVELS, Evaluation, as_categories, levels_of
from bayes_annot.models.formulas.syntax import Formula, parse
from bayes_annot.numerics.backend import Array

MOST_TERMS = 1000
"""One formula may have this many terms, with each level of a category counting as one."""
MOST_CROSSED = 6
"""One term may cross this many categorical factors."""
MOST_PATTERNS = 200
"""At most this many distinct rows of terms stand for a study's items."""
FEWEST_PATTERNS = 20
"""Each question may have this many, however many questions there are."""
QUESTION = "question"


@dataclass(frozen=True)
class Terms:
    """These are the terms that a formula came to on one study, as plain values that a fit can save."""

    role: str
    formula: str
    levels: dict[str, list[Label]]
    """These are the levels of each column that holds categories. An empty list lets any value pass."""
    state: str = "{}"
    """This JSON holds what each call such as scale(age) or C(age > 40) learned from the study."""
    names: tuple[str, ...] = ()
    centre: Any = ()  # (term,)
    rotation: Any = ()  # (term, term): from centred terms to standardised ones
    rows: Any = ()
    """These are the standardised terms (row, term), for each annotator or for the items' distinct patterns."""
    shares: Any = ()
    """This is the share of the items that each row stands for."""
    questions: tuple[int, ...] = ()
    """If the items answer questions, this is the position of each row's."""

    @classmethod
    def of_questions(cls, questions: pd.Index, question: IntArray) -> Self:
        """Return the formula "question", whose terms are each question's departure from the mean of all.

        An item's terms are its question's row, so they are never written out for each item.
        """
        shares = np.bincount(question, minlength=len(questions)) / len(question)
        rows = (np.eye(len(questions)) - shares).tolist()
        names = tuple(f"{QUESTION}[{name}]" for name in questions)
        in_order = tuple(range(len(questions)))
        return cls(
            "truth", QUESTION, {}, names=names, rotation=rows, rows=rows, shares=shares.tolist(), questions=in_order
        )

    @property
    def are_the_questions(self) -> bool:
        """This says whether the terms are those of `of_questions`."""
        return bool(self.questions) and self.formula == QUESTION

    @classmethod
    def of(
        cls, role: str, formula: str, facts: pd.DataFrame, question: IntArray | None = None
    ) -> tuple[Self, FloatArray]:
        """Evaluate a formula. Return its terms, and their standardised values for each row of the facts."""
        used = _used(role, parse(role, formula), facts)
        levels = {name: levels_of(facts[name]) for name in used if facts[name].dtype.kind not in "iufb"}
        too_many = [name for name, own in levels.items() if len(own) > MOST_LEVELS]
        if too_many:
            raise DataError(
                f"The formula for {role} uses {shown(too_many[0])}, which has over {MOST_LEVELS} different values. "
                "Merge them or, if they are numbers, remove any text among them."
            )
        constant = [name for name in used if facts[name].nunique() < 2]
        if constant:
            raise DataError(f"The formula for {role} uses {shown(constant[0])}, which never varies. Leave it out.")

        values, state = cls(role, formula, levels)._evaluated(facts)
        centre = values.mean().to_numpy()
        centred = values.to_numpy() - centre
        rotation = _whitening(role, centred, list(values.columns))
        standard = centred @ rotation
        rows, shares, questions = standard, np.empty(0), np.empty(0, dtype=int)
        if question is not None:
            rows, shares, questions = _patterns_by_question(standard, question)
        elif role == "truth":
            rows, shares = _patterns(standard, MOST_PATTERNS)
        if role == "bias":  # comparisons are many, and keep their own facts
            rows = rows[:0]
        terms = cls(
            role,
            formula,
            levels,
            state,
            names=tuple(values.columns),
            centre=centre.tolist(),
            rotation=rotation.tolist(),
            rows=rows.tolist(),
            shares=shares.tolist(),
            questions=tuple(questions.tolist()),
        )
        return terms, standard

    def standardised(self, facts: pd.DataFrame) -> FloatArray:
        """Return the standardised terms of further rows, as (row, term), in the coding of the fitted study."""
        values = self._evaluated(facts)[0]
        if set(values.columns) != set(self.names):
            raise DataError(
                f"The formula for {self.role} gives these facts the terms {listed(values.columns)}, and the fit has "
                f"{listed(self.names)}. Fit again."
            )
        return (values[list(self.names)].to_numpy() - self.centre) @ np.array(self.rotation)

    @property
    def columns(self) -> list[str]:
        """These are the facts that the formula uses."""
        return parse(self.role, self.formula).columns

    def without_rows(self) -> Self:
        """Leave out the items' own terms, and the values of a fact that is only compared, as in I(site == "a")."""
        if self.are_the_questions:
            return self
        levels = {name: own if self._names_any(own) else [] for name, own in self.levels.items()}
        return replace(self, levels=levels, rows=(), shares=())

    def _names_any(self, levels: list[Label]) -> bool:
        """Say whether the name of any term shows one of these levels."""
        return any(f"[T.{level}]" in name or f"[{level}]" in name for name in self.names for level in levels)

    @cached_property
    def matrix(self) -> FloatArray:
        """This is `rows` as an array (row, term)."""
        return np.array(self.rows, dtype=float).reshape(-1, len(self.names))

    @property
    def standard(self) -> str:
        """This names the parameter that holds the coefficients of the standardised terms."""
        return f"{self.role}_standard"

    @property
    def coefficients(self) -> str:
        """This names the parameter that holds the coefficients in the user's units."""
        return f"{self.role}_coefficients"

    def parameters(self, standard: Array) -> dict[str, Array]:
        """Return the coefficients in both units, by name, from the standardised ones (..., term)."""
        return {self.standard: standard, self.coefficients: standard @ np.array(self.rotation).T}

    def _evaluated(self, facts: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        """Return the terms in the user's units, and the `state` afterwards."""
        formula = parse(self.role, self.formula)
        learned = json.loads(self.state)
        used = _used(self.role, formula, facts)
        try:
            evaluation = Evaluation({name: self._column(facts[name]) for name in used}, learned)
            with np.errstate(all="ignore"):
                factors = {name: evaluation.of(tree) for name, tree in formula.factors.items()}
                values = _design_matrix(formula, factors, len(facts))
        except Exception as error:  # a function raises almost any type on the wrong arguments
            cause = str(error).partition("\n")[0].rstrip(".")
            raise DataError(
                f"The formula for {self.role}, {shown(self.formula)}, fails on the facts: {cause}."
            ) from None
        finite = np.isfinite(values.to_numpy())
        if not finite.all():
            row, term = np.argwhere(~finite)[0]
            raise DataError(
                f"The term {shown(values.columns[term])} of the formula for {self.role} is not a finite number for "
                f"{shown(facts.index[row])}. Correct the fact, or change the formula."
            )
        return values, json.dumps(learned, default=lambda value: value.tolist())

    def _column(self, cells: pd.Series) -> np.ndarray | pd.Categorical:
        """Categories stay categories and numbers stay numbers, whatever type a later batch stores them in."""
        if cells.name in self.levels:
            return as_categories(cells, self.levels[str(cells.name)] or levels_of(cells))
        if cells.dtype.kind not in "iufb":  # a file writes yes and no as words
            cells = cells.astype(object).map(lambda cell: {"true": True, "false": False}.get(key(cell), cell))
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if numbers.isna().any():
            raise ValueError(f"{shown(cells.name)} must hold numbers, and has {shown(cells[numbers.isna()].iloc[0])}")
        return numbers.to_numpy()


def with_question(formula: str | None) -> str:
    """Return the formula for the truth of a study with several questions, each of which has its own prevalence."""
    columns = [] if formula is None else parse("truth", formula).columns
    if set(columns) <= {QUESTION}:
        return QUESTION
    return str(formula) if QUESTION in columns else f"{formula} + {QUESTION}"


def _patterns(standard: FloatArray, most: int) -> tuple[FloatArray, FloatArray]:
    """Return the distinct rows of the items' terms, and the share of the items that each stands for."""
    rows, counts = np.unique(standard, axis=0, return_counts=True)
    if len(rows) > most:  # evenly spaced among the items, in the order of their terms
        places = (np.arange(most) + 0.5) * len(standard) / most
        rows = rows[np.searchsorted(counts.cumsum(), places)]
        counts = np.ones(most, int)
    return rows, counts / counts.sum()


def _patterns_by_question(standard: FloatArray, question: IntArray) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return some patterns for each question, their shares, and the question of each."""
    sizes = np.bincount(question)
    most = max(MOST_PATTERNS // len(sizes), FEWEST_PATTERNS)
    rows, shares = zip(*(_patterns(standard[question == k], most) for k in range(len(sizes))), strict=True)
    of_row = np.arange(len(sizes)).repeat(list(map(len, rows)))
    return np.vstack(rows), np.concatenate(shares) * sizes[of_row] / len(question), of_row


def _design_matrix(formula: Formula, factors: dict[str, Any], n_rows: int) -> pd.DataFrame:
    """formulaic codes the categories and multiplies the factors, which it only has to look up by name."""
    from formulaic import ModelSpec, SimpleFormula
    from formulaic.parser.types import Factor, Term

    _check_size([[factors[name] for name in product if isinstance(name, str)] for product in formula.products])
    terms = [
        Term(Factor(str(one), eval_method="lookup" if isinstance(one, str) else "literal") for one in product)
        for product in formula.products
    ]
    intercept = Term([Factor("1", eval_method="literal")])
    spec = ModelSpec(SimpleFormula([intercept, *terms]), na_action="ignore")
    context = {name: _as_column(values, n_rows) for name, values in factors.items()}
    matrix = spec.get_model_matrix(pd.DataFrame(index=range(n_rows)), context=context)
    return pd.DataFrame(matrix).iloc[:, 1:].astype(float)


def _check_size(products: list[list[Any]]) -> None:
    """Refuse a vast design before any of it is built. Each product lists the values of a term's factors."""
    if any(sum(map(_is_category, product)) > MOST_CROSSED for product in products):
        raise ValueError(f"a term crosses more than {MOST_CROSSED} categorical facts. Leave out that interaction")
    n_terms = sum(math.prod(map(_width, product)) for product in products)
    if n_terms > MOST_TERMS:
        raise ValueError(
            f"it has {n_terms:,} terms, counting every level, and the limit is {MOST_TERMS:,}. "
            "Leave out interactions, or merge levels"
        )


def _is_category(values: Any) -> bool:
    """Say whether a factor's values are categorical."""
    return isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)


def _width(values: Any) -> int:
    """Count the columns that a factor's values take, with one for each level of a category."""
    if isinstance(values, dict):  # the pieces of a spline
        return len(values)
    return len(values.dtype.categories) if _is_category(values) else 1


def _as_column(values: Any, n_rows: int) -> Any:
    """Splines and the results of C() bring their own coding."""
    if hasattr(values, "__formulaic_metadata__"):
        return values
    if isinstance(values, pd.Categorical):
        return pd.Series(values)
    return pd.Series(np.broadcast_to(values, n_rows), dtype=float)


def _used(role: str, formula: Formula, facts: pd.DataFrame) -> list[str]:
    """Return the facts that the formula uses, and refuse any that is absent or has gaps."""
    who = {"truth": "item", "bias": "comparison"}.get(role, "annotator")
    remedy = "Add it as a column" if role == "bias" else f"Give it with {option(f'{who}_data')}"
    used = formula.columns
    for name in used:
        if name not in facts:
            has = f"The facts by {who} are {listed(facts.columns, 30)}" if len(facts.columns) else "There are none"
            raise DataError(f"The formula for {role} needs the fact {shown(name)} about each {who}. {has}. {remedy}.")
        missing = facts[name].isna()
        if missing.any():
            raise DataError(
                f"The formula for {role} uses {shown(name)}, which is missing for {counted(missing.sum(), who)}: "
                f"{listed(facts.index[missing], 5)}. Fill it in, or leave out their ratings."
            )
    return used


class CollinearError(DataError):
    """Some terms of a formula follow from the others."""


def _whitening(role: str, centred: FloatArray, names: list[str]) -> FloatArray:
    """Return the symmetric whitening matrix (term, term), scaled to give each term a standard deviation of ½."""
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
