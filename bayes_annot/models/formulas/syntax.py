"""From the text of a formula to its factors, and to the products of them that it asks for.

No text of the user's is ever run as Python. Each factor is parsed once, into the tree that `factors.py` works through.
formulaic, which would run it, sees only a numbered placeholder in its place.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_annot.data.phrases import listed, shown
from bayes_annot.errors import DataError
from bayes_annot.models.formulas.factors import column_node, columns_in

ROLES = ("truth", "skill", "leniency")
MOST_CHARACTERS = 10_000
MOST_PRODUCTS = 10_000
"""That expanding a formula may form, before the equal ones are merged."""
HIGHEST_POWER = 20
"""Of a sum of terms, as in (a + b + c) ** 2."""

_PUNCTUATION = re.compile(r"[-+*/:^()]+|[0-9.]+")
_STRING_OR_COLUMN = re.compile(r"""  "(?:\\.|[^"\\])*"  |  '(?:\\.|[^'\\])*'  |  `([^`]+)`  """, re.VERBOSE)


@dataclass(frozen=True)
class Formula:
    factors: dict[str, ast.expr]
    """By the name under which tables show each."""
    products: list[list[str | float]]
    """The factors of each term, with any number that multiplies it."""

    @property
    def columns(self) -> list[str]:
        """The facts that it uses."""
        return list(dict.fromkeys(name for factor in self.factors.values() for name in columns_in(factor)))


def checked(formulas: Any, roles: tuple[str, ...] = ROLES) -> dict[str, str]:
    """The option `formulas`, as a right-hand side for each of these roles that it has."""
    formulas = {} if formulas is None else formulas
    if not isinstance(formulas, Mapping) or not all(k in roles and isinstance(v, str) for k, v in formulas.items()):
        choices = " or ".join(filter(None, [listed(roles[:-1]), shown(roles[-1])]))
        raise DataError(
            f"formulas={formulas!r} cannot be used: map {choices} to the right-hand side of a "
            f'formula, like {{"{roles[0]}": "age + site"}}.'
        )
    return {role: re.sub(rf"^\s*({role})?\s*~", "", text).strip() for role, text in formulas.items()}


def parse(role: str, text: str) -> Formula:
    """The formula, or a `DataError` if it holds anything but facts, arithmetic and the listed functions."""
    from formulaic.errors import FormulaicError  # slow to import

    try:
        return _parse(text)
    except (RecursionError, MemoryError):  # Python's parser raises the latter on deep nesting
        cause = "it is nested too deeply, or has too many terms"
    except (FormulaicError, SyntaxError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
    raise DataError(f"The formula for {role}, {shown(text)}, cannot be used: {cause}.")


def _parse(text: str) -> Formula:
    import formulaic

    if len(text) > MOST_CHARACTERS:
        raise SyntaxError(f"it is longer than {MOST_CHARACTERS:,} characters")
    skeleton, factors = _with_placeholders(text)
    skeleton += " + 1"  # every model has an intercept of its own, so the terms are always coded as beside one
    _count_products(formulaic.parser.DefaultFormulaParser().get_ast(skeleton))
    names = {f"x{number}": name for number, name in enumerate(factors)}
    terms = formulaic.Formula(skeleton)
    products = [[names.get(one.expr) or float(one.expr) for one in term.factors] for term in terms if term.degree]
    used = [name for product in products for name in product if isinstance(name, str)]
    return Formula({name: factors[name] for name in used}, products)


def _with_placeholders(text: str) -> tuple[str, dict[str, ast.expr]]:
    """The formula with x0, x1 and so on for its factors, and those factors in that order."""
    from formulaic.parser.algos import tokenize

    factors: dict[str, ast.expr] = {}
    pieces = []
    for token in tokenize(text):
        kind, word = token.kind and token.kind.value, token.token
        if kind in ("name", "python"):
            tree = column_node(word) if kind == "name" else _expression(word)
            name = word if kind == "name" else ast.unparse(tree)
            factors[name] = tree
            pieces.append(f"x{list(factors).index(name)}")
        elif kind == "operator" and word == "in":
            pieces.append("%in%")
        elif _PUNCTUATION.fullmatch(word):
            pieces.append(word)
        elif "~" in word or "|" in word:
            raise SyntaxError("it must be one right-hand side, with no ~ or |")
        else:
            raise SyntaxError(f"{shown(word)} is not a fact, a function or one of + - * / : **")
    return " ".join(pieces), factors


def _expression(code: str) -> ast.expr:
    """The tree of a factor such as I(`body mass` / 2), in which a name between backticks is a column."""
    quoted: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        name = f"_quoted_{len(quoted)}_"
        quoted[name] = found[1]
        return f" {name} "

    tree = ast.parse(_STRING_OR_COLUMN.sub(stand_in, code).strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in quoted:
            node.id = column_node(quoted[node.id]).id
    columns_in(tree)  # refuses whatever could not be evaluated
    return tree


def _count_products(node: Any) -> int:
    """The most terms that a part of formulaic's tree can give. It raises if expanding them would take long."""
    if not hasattr(node, "operator"):
        return 1
    sizes = [_count_products(part) for part in node.args]
    symbol = node.operator.symbol
    if symbol == ":":
        count = sizes[0] * sizes[1]
    elif symbol == "*":
        count = sizes[0] + sizes[1] + sizes[0] * sizes[1]
    elif symbol in ("**", "^"):
        power = getattr(node.args[1], "token", "")
        if not (power.isdecimal() and 1 <= int(power) <= HIGHEST_POWER):
            raise SyntaxError(f"the power of its terms must be a whole number from 1 to {HIGHEST_POWER}")
        count = sizes[0] ** int(power)
    else:
        count = sum(sizes)
    if count > MOST_PRODUCTS:
        raise SyntaxError(f"it expands to over {MOST_PRODUCTS:,} terms. Join facts with +, and keep * for a few")
    return count
