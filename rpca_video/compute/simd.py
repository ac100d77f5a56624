"""Vectors of packed 16-bit pairs for kernels, where Numba's own vectoriser does not find them.

A pair is an int32 that holds two signed 16-bit values, the first in its low half. The operations
are plain LLVM, which picks the instructions for the processor at hand. On x86 a product of pairs
is one instruction, and does twice the work of a float32 multiply-add.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from rpca_video.compute.jit import register_source

LANES = 16
_WORD = ir.IntType(32)
_WORDS, _HALVES = ir.VectorType(_WORD, LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


class _Vector(types.Type):  # type: ignore[misc]
    """`LANES` int32 values, which stay in registers."""


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _WORDS)


VECTOR = _Vector("rpca_video.Vector")
register_source(__name__)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Declare a function that is given the builder and its LLVM arguments. Arrays are pointers."""

    def declare(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def convert(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    assert (kind.dtype, kind.layout) == (types.int32, "C")
                    return context.make_array(kind)(context, builder, value).data
                return value

            values = builder.extract_value
            kinds = signature.args[0].types
            given = (convert(kind, values(arguments[0], i)) for i, kind in enumerate(kinds))
            return emit(builder, *given) or context.get_dummy_value()

        def signature(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple(kinds)), generate

        signature.__name__, signature.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(signature)  # type: ignore[no-any-return]

    return declare


def _indices(values: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_WORD, len(values)), list(values))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_WORDS(None), builder.trunc(value, _WORD), _WORD(0))
    return builder.shuffle_vector(first, first, _indices([0] * LANES))


@_operation(VECTOR)
def repeat(builder: Any, value: Any) -> Any:
    """Return a vector with this integer in every lane."""
    return _repeated(builder, value)


@_operation(VECTOR)
def load(builder: Any, array: Any, start: Any) -> Any:
    """Return the values from a flat index on. No bound is checked."""
    return builder.load(builder.bitcast(builder.gep(array, [start]), _WORDS.as_pointer()), align=4)


@_operation(types.none)
def store(builder: Any, array: Any, start: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(array, [start]), _WORDS.as_pointer()), 4)


@_operation(VECTOR)
def add_products(builder: Any, sums: Any, pairs: Any, others: Any) -> Any:
    """Return `sums` plus, in each lane, the dot product of the two pairs."""
    wide = ir.VectorType(_WORD, 2 * LANES)
    a, b = (builder.sext(builder.bitcast(each, _HALVES), wide) for each in (pairs, others))
    products = builder.mul(a, b)
    first, second = (
        builder.shuffle_vector(products, products, _indices(range(half, 2 * LANES, 2)))
        for half in (0, 1)
    )
    return builder.add(sums, builder.add(first, second))


@_operation(VECTOR)
def narrow(builder: Any, first: Any, second: Any, shift: Any, low: Any, high: Any) -> Any:
    """Return pairs of two vectors' values, each shifted right and then kept within the bounds."""
    shift, low, high, half, mask = (
        _repeated(builder, each) for each in (shift, low, high, _WORD(16), _WORD(0xFFFF))
    )

    def fitted(values: Any) -> Any:
        values = builder.ashr(values, shift)
        values = builder.select(builder.icmp_signed("<", values, low), low, values)
        return builder.select(builder.icmp_signed(">", values, high), high, values)

    return builder.or_(builder.and_(fitted(first), mask), builder.shl(fitted(second), half))
