"""Eight numbers as one value, which the compiler keeps in vector registers.

Left to itself, it spends more time entering and leaving a loop over some forty states than in it. Nothing here checks
an index: `WIDTH` numbers from the given place must lie within the array, which must be flat and contiguous.
"""

from operator import add, mul, sub, truediv
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # its functions are called without their first argument
WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *given), align=8)

    return LANES(array, types.uint64), code


@intrinsic
def store(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _pointer(context, builder, array, *given[:2]), align=8)

    return types.void(array, types.uint64, LANES), code


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


@intrinsic
def repeated(typing: Any, number: Any) -> Any:
    return LANES(types.float64), lambda context, builder, signature, given: _repeated(builder, given[0])


@intrinsic
def add_to(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointer = _pointer(context, builder, array, *given[:2])
        builder.store(builder.fadd(builder.load(pointer, align=8), given[2], flags=["contract"]), pointer, align=8)

    return types.void(array, types.uint64, LANES), code


def _define(symbol: Any, instruction: str) -> None:
    """An operator with lanes on its left, and lanes or one number on its right."""

    @type_callable(symbol)
    def kind(context: Any) -> Any:
        return lambda left, right: LANES if left == LANES and right in (LANES, types.float64) else None

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, Lanes, types.float64)
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        right = given[1] if signature.args[1] == LANES else _repeated(builder, given[1])
        return getattr(builder, instruction)(given[0], right, flags=["contract"])


for _symbol, _instruction in ((add, "fadd"), (sub, "fsub"), (mul, "fmul"), (truediv, "fdiv")):
    _define(_symbol, _instruction)


@intrinsic
def summed(typing: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        found = given[0]
        for half in (4, 2, 1):
            order = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [k ^ half for k in range(WIDTH)])
            found = builder.fadd(found, builder.shuffle_vector(found, found, order))
        return builder.extract_element(found, ir.IntType(32)(0))

    return types.float64(LANES), code
