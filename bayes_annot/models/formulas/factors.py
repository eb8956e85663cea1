"""The values of a formula's factors, such as I(center(age) ** 2) or C(age > 40).

The three tables below are all that a formula can do. Arithmetic is in floating point, whatever type a fact is stored
in, so nothing wraps around and no power takes long.
"""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids, natural_order
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label

MOST_LEVELS = 200
"""Of one factor: its categories, or the pieces of its spline."""

type Learned = dict[str, Any]
"""What one call, such as scale(age), learned from the fitted study."""


def _numbers(values: Any) -> FloatArray:
    if isinstance(values, pd.Categorical | dict | str):
        raise ValueError("only numbers can be calculated with, and not text, categories or splines")
    return np.asarray(values, dtype=float)


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(_numbers, operands))


def _elementwise(function: np.ufunc) -> Callable[..., FloatArray]:
    return lambda learned, values: function(_numbers(values))


def _center(learned: Learned, values: Any) -> FloatArray:
    return _scale(learned, values, scale=False)


def _scale(learned: Learned, values: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> FloatArray:
    from formulaic import transforms

    return transforms.scale(_numbers(values), center, scale, ddof, _state=learned)


def _spline(
    learned: Learned,
    values: Any,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: str = "raise",
) -> Any:
    from formulaic.transforms import basis_spline

    if max(df or 0, degree + len(knots or ()), len(learned.get("knots", ())) // 2 - 1) > MOST_LEVELS:
        raise ValueError(f"a spline may have {MOST_LEVELS} terms at most, and 3 to 6 usually do. Lower df")
    shape = df and int(df), knots, int(degree), include_intercept
    return basis_spline(_numbers(values), *shape, lower_bound, upper_bound, extrapolation, _state=learned)


def _categories(learned: Learned, values: Any, contrasts: Any = None, *, levels: Any = None) -> Any:
    from formulaic.transforms import C

    if levels is None and isinstance(values, pd.Categorical):
        levels = values.categories.tolist()
    elif levels is None:
        levels = learned.setdefault("levels", levels_of(pd.Series(values)))
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"C() makes {len(levels):,} categories, and the limit is {MOST_LEVELS}. Merge them")
    return C(pd.Series(as_categories(pd.Series(values), levels)), contrasts, levels=levels)


def _treatment(learned: Learned, base: Label = None) -> Any:
    from formulaic.transforms.contrasts import TreatmentContrasts

    return TreatmentContrasts() if base is None else TreatmentContrasts(base)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda learned, values: values,
    "C": _categories,
    "center": _center,
    "scale": _scale,
    "bs": _spline,
    "log": _elementwise(np.log),
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "exp": _elementwise(np.exp),
    "np.log": _elementwise(np.log),
    "np.sqrt": _elementwise(np.sqrt),
    "contr.treatment": _treatment,
}
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _on_numbers(operator.add),
    ast.Sub: _on_numbers(operator.sub),
    ast.Mult: _on_numbers(operator.mul),
    ast.Div: _on_numbers(operator.truediv),
    ast.FloorDiv: _on_numbers(operator.floordiv),
    ast.Mod: _on_numbers(operator.mod),
    ast.Pow: _on_numbers(operator.pow),
    ast.UAdd: _on_numbers(operator.pos),
    ast.USub: _on_numbers(operator.neg),
    ast.BitAnd: _on_numbers(np.logical_and),
    ast.BitOr: _on_numbers(np.logical_or),
    ast.BitXor: _on_numbers(np.logical_xor),
    ast.Invert: _on_numbers(np.logical_not),
}
COMPARISONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def column_node(name: str) -> ast.Name:
    """A column in a factor's tree. It prints as a formula writes it, between backticks unless it is one word."""
    return ast.Name(name if name.isidentifier() else f"`{name}`")


def columns_in(node: ast.expr) -> list[str]:
    """The columns that a factor uses. It raises a `SyntaxError` if the factor cannot be evaluated."""
    if isinstance(node, ast.Name):
        return [node.id.strip("`")]
    return [name for operand in _operands(node) for name in columns_in(operand)]


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Constant(value=None | int() | float() | str()):
            return []
        case ast.List(elts=parts):
            return parts
        case ast.UnaryOp(op=symbol, operand=operand) if type(symbol) in OPERATORS:
            return [operand]
        case ast.BinOp(left=left, op=symbol, right=right) if type(symbol) in OPERATORS:
            return [left, right]
        case ast.Compare(left=left, ops=[symbol], comparators=[right]) if type(symbol) in COMPARISONS:
            return [left, right]
        case ast.Call(func=name, args=given, keywords=named) if ast.unparse(name) in FUNCTIONS:
            if all(option.arg for option in named):
                return [*given, *(option.value for option in named)]
    raise SyntaxError(f"{shown(ast.unparse(node))} is not arithmetic or one of the functions {', '.join(FUNCTIONS)}")


@dataclass(frozen=True)
class Evaluation:
    """Factors on one table of facts. Equal calls share what they learn, and what was learned before is kept."""

    columns: dict[str, np.ndarray | pd.Categorical]
    learned: dict[str, Learned]
    """By the text of each call."""

    def of(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return self.columns[node.id.strip("`")]
        operands = [self.of(operand) for operand in _operands(node)]
        match node:
            case ast.Constant(value=value):
                return value
            case ast.UnaryOp(op=symbol) | ast.BinOp(op=symbol):
                return OPERATORS[type(symbol)](*operands)
            case ast.Compare(ops=[symbol]):
                return COMPARISONS[type(symbol)](*operands)
            case ast.Call():
                return self._called(node, operands)
        return operands  # a list

    def _called(self, node: ast.Call, operands: list[Any]) -> Any:
        name = ast.unparse(node.func)
        given, named = operands[: len(node.args)], operands[len(node.args) :]
        if name == "C" and given and self._is_whole(node.args[0], given[0]):
            given[0] = given[0].astype(np.int64)  # so that the levels of C(age // 10) read 4, and not 4.0
        options = {str(option.arg): value for option, value in zip(node.keywords, named, strict=True)}
        return FUNCTIONS[name](self.learned.setdefault(ast.unparse(node), {}), *given, **options)

    def _is_whole(self, node: ast.expr, values: Any) -> bool:
        is_from_integers = all(self.columns[name].dtype.kind in "iub" for name in columns_in(node))
        is_calculated = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        return is_from_integers and is_calculated and bool((values == values.astype(np.int64)).all())


def levels_of(cells: pd.Series) -> list[Label]:
    """The categories that occur, in a categorical's own order or else in natural order."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.remove_unused_categories().cat.categories.tolist()
    distinct = pd.Index(cells.unique())
    return distinct[natural_order(distinct)].tolist()


def as_categories(cells: pd.Series, levels: list[Label]) -> pd.Categorical:
    codes = match_ids(pd.Index(levels), cells.astype(object))
    if (codes < 0).any():
        where = "" if cells.name is None else f" in {shown(cells.name)}"
        raise ValueError(
            f"the fit has not seen {shown(cells.iloc[codes.argmin()])}{where}. It knows {listed(levels)}. "
            "Correct the value, or fit again with such items"
        )
    return pd.Categorical.from_codes(codes, levels)
