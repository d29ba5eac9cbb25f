"""A node's feature vector as one SIMD value inside Numba.

Numba's own vectoriser gives up on loops of 20 to 64 floats over arrays that may alias. A `Row` has
its width in its type, so LLVM keeps it in registers and picks the instructions of the host's CPU.
Rows mix with floats under `+ - * /` and `>`, which gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Lets a multiply and an add fuse, and keeps NaN and infinity visible.
FLAGS = ("contract",)


class Row(types.Type):
    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Row({dtype}, {width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        lane = manager.lookup(row.dtype).get_value_type()
        # LLVM breaks a vector into scalars between loop iterations unless its size is a power of 2.
        super().__init__(manager, row, ir.VectorType(lane, 1 << (row.width - 1).bit_length()))


def _resized(builder: Any, vector: Any, size: int) -> Any:
    """Cut short, or padded with zeros."""
    picks = [min(lane, vector.type.count) for lane in range(size)]
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(ir.IntType(32), size)(picks))


def _address(context: Any, builder: Any, signature: Any, args: Any, row: Row) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    part, index = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    start = builder.mul(part, builder.extract_value(array.strides, 0))
    offset = builder.mul(index, index.type(row.width * row.dtype.bitwidth // 8))
    pointer = ir.VectorType(context.get_value_type(row.dtype), row.width).as_pointer()
    byte = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(byte, [builder.add(start, offset)]), pointer)


@intrinsic
def load(typing: Any, array: Any, part: Any, index: Any, lanes: Any) -> Any:
    """Row `index` of `array[part]`, or of a matrix when `part` is 0. Bounds are not checked.

    `lanes` is any tuple as long as the row: its length is known when the kernel is compiled.
    """
    row = Row(array.dtype, len(lanes))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = builder.load(_address(context, builder, signature, args, row), align=4)
        return _resized(builder, stored, context.get_value_type(row).count)

    return row(array, part, index, lanes), emit


@intrinsic
def store(typing: Any, array: Any, part: Any, index: Any, row: Any) -> Any:
    """Overwrite the row that `load` would read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(
            _resized(builder, args[3], row.width), _address(context, builder, signature, args, row), align=4
        )

    return types.void(array, part, index, row), emit


@intrinsic
def sum_lanes(typing: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0].type
        lanes = _resized(builder, _resized(builder, args[0], row.width), vector.count)
        kind = ir.FunctionType(vector.element, [vector.element, vector])
        name = f"llvm.vector.reduce.fadd.v{vector.count}f{row.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [vector.element(-0.0), lanes], fastmath=("reassoc",))

    return row.dtype(row), emit


def larger(a: Any, b: Any) -> Any:
    """The maximum of each lane, for use in kernels."""


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, row: Row) -> Any:
    if isinstance(kind, Row):
        return value
    blank = context.get_value_type(row)(ir.Undefined)
    lane = context.cast(builder, value, kind, row.dtype)
    first = builder.insert_element(blank, lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), blank.type.count)(None))


def _define_lanewise(operators: list[Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        row = left if isinstance(left, Row) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a = _broadcast(context, builder, args[0], left, row)
            return instruction(builder, a, _broadcast(context, builder, args[1], right, row))

        return row(left, right), emit

    def select(left: Any, right: Any) -> Any:
        plain = all(isinstance(side, Row | types.Number) for side in (left, right))
        if plain and (isinstance(left, Row) or isinstance(right, Row)):
            return lambda left, right: apply(left, right)
        return None

    for function in operators:
        overload(function, strict=False)(select)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_unordered(">", b, a), b, a)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a.type(1.0), a.type(0.0))


_define_lanewise([operator.add, operator.iadd], lambda ir, a, b: ir.fadd(a, b, flags=FLAGS))
_define_lanewise([operator.sub, operator.isub], lambda ir, a, b: ir.fsub(a, b, flags=FLAGS))
_define_lanewise([operator.mul, operator.imul], lambda ir, a, b: ir.fmul(a, b, flags=FLAGS))
_define_lanewise([operator.truediv], lambda ir, a, b: ir.fdiv(a, b))
_define_lanewise([operator.gt], _greater)
_define_lanewise([larger], _maximum)
