"""Eight numbers as one value, which the compiler keeps in vector registers.

Left to itself, it spends more time entering and leaving a loop over some forty states than in it. Nothing here checks
an index: `WIDTH` numbers from the given place must lie within the array, which must be flat and contiguous.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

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


@intrinsic
def repeated(typing: Any, number: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        found = ir.Constant(_VECTOR, ir.Undefined)
        for k in range(WIDTH):
            found = builder.insert_element(found, given[0], ir.IntType(32)(k))
        return found

    return LANES(types.float64), code


@intrinsic
def plus(typing: Any, first: Any, second: Any) -> Any:
    return LANES(LANES, LANES), lambda context, builder, signature, given: builder.fadd(*given, flags=["contract"])


@intrinsic
def times(typing: Any, first: Any, second: Any) -> Any:
    return LANES(LANES, LANES), lambda context, builder, signature, given: builder.fmul(*given, flags=["contract"])


@intrinsic
def summed(typing: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        found = given[0]
        for half in (4, 2, 1):
            order = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [k ^ half for k in range(WIDTH)])
            found = builder.fadd(found, builder.shuffle_vector(found, found, order))
        return builder.extract_element(found, ir.IntType(32)(0))

    return types.float64(LANES), code
