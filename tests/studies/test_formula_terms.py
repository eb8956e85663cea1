"""What a formula may do, and the coding that it gives to further rows."""

import sys
from contextlib import suppress

import formulaic
import numpy as np
import pandas as pd
import pytest

import bayes_annot as ba
from bayes_annot.models.formulas.terms import Terms

RNG = np.random.default_rng(0)
FACTS = pd.DataFrame(
    {
        "age": RNG.integers(20, 80, 300),
        "x": RNG.normal(size=300),
        "site": RNG.choice(["north", "south", "west"], 300),
        "body mass": RNG.uniform(15, 40, 300),
        "smokes": RNG.random(300) < 0.4,
        "drinks": RNG.random(300) < 0.6,
    }
)
SOUND = [
    "site * scale(age)",
    "0 + site + 2:x",
    "site / age",
    "(age + x + site) ** 2 - age:x",
    "`body mass` + scale(`body mass` ** 2)",
    "bs(age, df=4) + bs(x, knots=[-1, 0.5], degree=2):smokes",
    "C(age > 40) + log(age)",
    "C(age // 20):x",
    "C(site, contr.treatment('south')) + np.sqrt(age)",
    "C(site, levels=['west', 'north', 'south'])",
    "I(site == 'north') + {age ** 2} + I((age > 40) & smokes)",
    "I(center(age) * center(age))",
    "I(scale(age) * scale(age)) + scale(center(x))",
]


@pytest.mark.parametrize("formula", SOUND)
def test_the_terms_are_those_that_formulaic_gives(formula):
    terms, standard = Terms.of("truth", formula, FACTS)
    peer = formulaic.model_matrix(f"{formula} + 1", FACTS).drop(columns="Intercept")
    assert list(terms.names) == list(peer.columns)
    np.testing.assert_allclose(standard @ np.linalg.inv(terms.rotation) + terms.centre, peer, atol=1e-7)


@pytest.mark.parametrize("formula", SOUND)
def test_any_few_rows_get_the_coding_that_they_had_in_the_study(formula):
    terms, standard = Terms.of("truth", formula, FACTS)
    for rows in (FACTS["age"] >= 60, FACTS["site"] == "west", FACTS.index == 7):
        np.testing.assert_allclose(terms.standardised(FACTS[rows]), standard[rows], atol=1e-9)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "Int8", "float32", "int8[pyarrow]"])
def test_arithmetic_does_not_depend_on_how_a_fact_is_stored(dtype):
    formula = "I(age ** 12) + I(10 - age) + C(age > 50)"
    terms, standard = Terms.of("truth", formula, FACTS.astype({"age": dtype}))
    assert terms.centre[:2] == pytest.approx([(FACTS["age"] ** 12.0).mean(), 10 - FACTS["age"].mean()])
    np.testing.assert_allclose(terms.standardised(FACTS), standard, atol=1e-9)


def test_yes_and_no_may_come_back_as_a_file_writes_them():
    terms, standard = Terms.of("truth", "C(smokes) + drinks", FACTS)
    np.testing.assert_allclose(terms.standardised(FACTS.astype({"smokes": str, "drinks": str})), standard)


def test_yes_and_yes_add_up_to_two():
    terms, _ = Terms.of("truth", "I(smokes + drinks)", FACTS)
    assert terms.centre == pytest.approx([FACTS["smokes"].mean() + FACTS["drinks"].mean()])


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [("C(age // 20)", {"age": 95}, "has not seen 4"), ("age", {"age": "old"}, '"age" must hold numbers')],
)
def test_further_rows_that_the_study_has_no_coding_for_are_refused(formula, change, message):
    with pytest.raises(ba.DataError, match=message):
        Terms.of("truth", formula, FACTS)[0].standardised(FACTS.assign(**change))


MANY = [f"x{k}" for k in range(30)]
VAST = [
    "*".join(MANY),
    f"({'+'.join(MANY)}) ** 9",
    "x0 ** 1000000000",
    ":".join(f"C({name} > 0)" for name in MANY),
    "bs(x0, df=10 ** 8)",
    "bs(x0, 30000)",
    "bs(x0, degree=10 ** 6)",
    "bs(x0, df=150):bs(x1, df=150)",
    "I(x0 * 9 ** 9 ** 9)",
    "I(x0 + (1 << 10 ** 12))",
    "I(x0 == 'a' * 10 ** 12)",
    "C(x0, levels=[0] * 10 ** 12)",
    "I(" + "-" * 9000 + "x0)",
    "(" * 4000 + "x0" + ")" * 4000 + " * y",
    "+".join(MANY * 1000),
]


@pytest.mark.parametrize("formula", VAST, ids=lambda formula: formula[:30])
def test_a_vast_formula_is_refused(formula):
    with pytest.raises(ba.DataError, match="formula for truth"):
        Terms.of("truth", formula, pd.DataFrame(RNG.normal(size=(400, 30)), columns=MANY))


CALLS = ["print('RAN')", "age.tofile('RAN')", "__import__('os')", "(lambda: 1)()", "[a for a in age]", "f'{print(1)}'"]
HIDING = ["'`'", '"`"', "'''`'''", "'\\''", "`", "'", '"', "#", "\n", "\\", "%", "{", "}", "~", "`body mass`", "Q('x')"]
FRAMES = ["I({} + {})", "I(age + ({} != str({}) + '`'))", "scale(age, {}={})", "{{{} * {}}}", "C({}, {})", "{} ~ {}"]


@pytest.mark.slow
def test_no_formula_makes_python_run_any_text():
    """Python tells an audit hook of every `eval` and `exec`. Here there must be none, for sound formulas either."""
    rng, ran, is_listening = np.random.default_rng(1), [], [False]

    def drawn(depth):
        if depth and rng.random() < 0.7:
            return str(rng.choice([*FRAMES, "{} + {}", "{}{}"])).format(drawn(depth - 1), drawn(depth - 1))
        return str(rng.choice([CALLS, HIDING, ["age", "x", "center(age)", "2"], SOUND][rng.integers(4)]))

    formulas = [*SOUND, "I(age + ('`' != str(print('RAN')) + '`'))", *(drawn(3) for _ in range(1500))]
    for formula in SOUND:  # imports run code of their own
        Terms.of("truth", formula, FACTS)
    sys.addaudithook(lambda event, args: ran.append(args) if is_listening[0] and event == "exec" else None)
    accepted, is_listening[0] = [], True
    try:
        for formula in formulas:
            with suppress(ba.DataError):
                accepted.append(Terms.of("truth", formula, FACTS)[0].formula)
        assert not ran
        formulaic.model_matrix("I(age)", FACTS)
        assert ran  # the hook does hear a formula that is run
    finally:
        is_listening[0] = False
    assert len(accepted) > 100
    assert not [formula for formula in accepted if "RAN" in formula.partition("#")[0] and "'`" not in formula]
