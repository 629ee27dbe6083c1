"""A vector type for compiled code, and its lane-by-lane arithmetic.

A vector is a fixed number of registers, each an LLVM vector. Operands broadcast as in NumPy: a
number fills every lane, and a tile repeats to match a panel, which is PANEL tiles. So one line of
Python is an inner loop, unrolled for whichever processor it is compiled on.

float32 products may fuse with sums. float64 arithmetic is never fused or reordered, so it gives the
same bits on every processor.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model

#: A vector, in the annotations of compiled functions.
Vector: TypeAlias = Any

#: The code of one register's operation: (builder, lane type, *registers) to a register.
Emitter: TypeAlias = Callable[..., Any]

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba_intrinsic


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int, registers: int) -> None:
        self.dtype, self.lanes, self.registers = dtype, lanes, registers
        super().__init__(f"Vector({dtype}, {registers} x {lanes})")

    def holding(self, dtype: Any) -> "VectorType":
        return VectorType(dtype, self.lanes, self.registers)

    def register_type(self, context: Any) -> Any:
        return context.get_value_type(self).element


def _model(manager: Any, vector: VectorType) -> Any:
    register = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
    return models.PrimitiveModel(manager, vector, ir.ArrayType(register, vector.registers))


register_model(VectorType)(_model)


def call_llvm(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    prototype = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)


def mangled(register: Any) -> str:
    """The suffix that picks the variant of an LLVM intrinsic for this register type."""
    return f"v{register.count}{register.element.intrinsic_name}"


def shuffle(builder: Any, register: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(register, register, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def broadcast(builder: Any, number: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, cgutils.int32_t(0))
    return shuffle(builder, single, [0] * lanes)


def registers_of(context: Any, builder: Any, value: Any, given: Any, shape: VectorType) -> list[Any]:
    """A number's or a vector's registers, broadcast to a shape."""
    if isinstance(given, VectorType):
        return list(cgutils.unpack_tuple(builder, value)) * (shape.registers // given.registers)
    return [
        broadcast(builder, context.cast(builder, value, given, shape.dtype), shape.lanes)
    ] * shape.registers


def filled(shape: VectorType, *given: Any) -> Any:
    """The signature and code of an intrinsic that fills a vector with its last argument."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, registers_of(context, builder, args[-1], given[-1], shape))

    return shape(*given), lower


def common_shape(operands: Any) -> VectorType | None:
    """The type that operands broadcast to. A mask lends its lane type only when all are masks."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    if not vectors:
        return None
    values = [vector for vector in vectors if vector.dtype != types.boolean] or vectors
    return VectorType(values[0].dtype, values[0].lanes, max(vector.registers for vector in vectors))


def _define(function: Any, emit: Emitter, gives_mask: bool = False) -> None:
    """Give a Python function or operator its meaning on vectors."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, operands: Any, keywords: Any) -> Any:
            shape = common_shape(operands)
            return shape and (shape.holding(types.boolean) if gives_mask else shape)(*operands)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = common_shape(signature.args)
        assert shape is not None
        operands = [
            registers_of(context, builder, value, given, shape)
            for value, given in zip(args, signature.args, strict=True)
        ]
        return cgutils.pack_array(
            builder, [emit(builder, shape.dtype, *r) for r in zip(*operands, strict=True)]
        )

    infer_global(function, types.Function(Typing))
    for leading in ([VectorType], [types.Number, VectorType]):
        lower_builtin(function, *leading, types.VarArg(types.Any))(lower)


def lanewise(emit: Emitter) -> Callable[..., Vector]:
    """Turn the code for one register into a function of vectors, called without the first two arguments."""
    _define(emit, emit)
    return emit


def _arithmetic(name: str) -> Emitter:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, f"f{name}")(left, right, flags=["contract"] * (dtype == types.float32))
        return getattr(builder, name)(left, right)

    return emit


def _comparison(sign: str) -> Emitter:
    """A comparison that is false for NaN."""

    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, left, right)

    return emit


def _absolute(builder: Any, dtype: Any, value: Any) -> Any:
    if isinstance(dtype, types.Float):
        return call_llvm(builder, f"llvm.fabs.{mangled(value.type)}", value.type, value)
    return call_llvm(builder, f"llvm.abs.{mangled(value.type)}", value.type, value, cgutils.false_bit)


for _name, _functions in {
    "add": (operator.add, operator.iadd),
    "sub": (operator.sub, operator.isub),
    "mul": (operator.mul,),
    "div": (operator.truediv,),
    "and_": (operator.and_,),
    "or_": (operator.or_, operator.ior),
    "xor": (operator.xor,),
    "shl": (operator.lshift,),
    "lshr": (operator.rshift,),
}.items():
    for _function in _functions:
        _define(_function, _arithmetic(_name))
for _sign, _comparer in {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
}.items():
    _define(_comparer, _comparison(_sign), gives_mask=True)
_define(
    operator.ne,
    lambda builder, *operands: builder.not_(_comparison("==")(builder, *operands)),
    gives_mask=True,
)
_define(abs, _absolute)


@lanewise
def where(builder: Any, dtype: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(mask, chosen, other)


@lanewise
def minimum(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    """The smaller, or the right one where either is NaN."""
    return builder.select(_comparison("<")(builder, dtype, left, right), left, right)


@lanewise
def maximum(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    """The larger, or the right one where either is NaN."""
    return builder.select(_comparison(">")(builder, dtype, left, right), left, right)


@lanewise
def rounded(builder: Any, dtype: Any, value: Any) -> Any:
    """The nearest whole number, for float32 lanes below 2**22 in size."""
    # Adding and removing 1.5 * 2**23 rounds on any processor, with or without an instruction for it.
    shift = value.type(1.5 * 2**23)
    return builder.fsub(builder.fadd(value, shift), shift)


@lanewise
def sqrt(builder: Any, dtype: Any, value: Any) -> Any:
    return call_llvm(builder, f"llvm.sqrt.{mangled(value.type)}", value.type, value)


@lanewise
def count_ones(builder: Any, dtype: Any, word: Any) -> Any:
    return call_llvm(builder, f"llvm.ctpop.{mangled(word.type)}", word.type, word)


@intrinsic
def ones_in(typing: Any, word: Any) -> Any:
    """The number of set bits in one 64-bit word."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def converter(
    dtype: Any, convert: Callable[[Any, Any, Any], Any], keep_bits: bool = False
) -> Callable[..., Any]:
    """Make a function that turns a vector into one of another lane type."""

    def definition(typing: Any, vector: VectorType) -> Any:
        lanes = vector.lanes * vector.dtype.bitwidth // dtype.bitwidth if keep_bits else vector.lanes
        result = VectorType(dtype, lanes, vector.registers)

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target = result.register_type(context)
            registers = cgutils.unpack_tuple(builder, args[0])
            return cgutils.pack_array(builder, [convert(builder, register, target) for register in registers])

        return result(vector), lower

    return intrinsic(definition)


float64_to_float32 = converter(types.float32, ir.IRBuilder.fptrunc)
int32_to_float32 = converter(types.float32, ir.IRBuilder.sitofp)
float32_to_int32 = converter(types.int32, ir.IRBuilder.fptosi)

#: A mask as float64 ones and zeros.
indicator = converter(
    types.float64, lambda builder, mask, floats: builder.select(mask, floats(1.0), floats(0.0))
)

#: For int64 lanes below 2**31, since AVX2 converts only 32-bit ones.
count_to_float64 = converter(
    types.float64,
    lambda builder, counts, floats: builder.sitofp(
        builder.trunc(counts, ir.VectorType(ir.IntType(32), floats.count)), floats
    ),
)
