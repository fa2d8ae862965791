"""512-bit vectors as values inside kernels: 8 uint64 words, 16 uint32 words, 16 float32 numbers or 64 int8 numbers.

LLVM lowers them to whatever the processor has (AVX-512, AVX2, NEON), so one kernel serves all.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16  # float32 numbers in a vector.
intrinsic: Callable[..., Any] = extending.intrinsic  # Callers omit the first argument, which its own type ignores.


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element, self.lanes = element, 512 // element.bitwidth
        super().__init__(f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    vector = context.get_value_type(Vector(array.dtype))
    return builder.bitcast(first, vector.as_pointer()), vector


def _llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(function, args, **flags)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read the vector at `array.flat[offset]`. The array must be C-contiguous, or this does not compile."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, vector = _address(context, builder, signature, args)
        return builder.load(address, align=1, typ=vector)

    return (Vector(array.dtype)(array, types.intp), code) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args)[0], align=1)

    return (types.none(array, types.intp, Vector(array.dtype)), code) if array.layout == "C" else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Repeat a number in every lane: float32 lanes for a float, its own for a uint32 or an int8, and else uint64."""
    word = value if value in (types.uint32, types.int8) else types.uint64
    vector = Vector(types.float32 if isinstance(value, types.Float) else word)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = context.get_value_type(vector)(None)
        first = builder.insert_element(blank, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), vector.lanes)(None))

    return vector(vector.element), code


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Sum the lanes."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector.element == types.uint64:
            return _llvm(builder, "llvm.vector.reduce.add.v8i64", ir.IntType(64), args[0])
        zero = ir.FloatType()(0)
        return _llvm(builder, "llvm.vector.reduce.fadd.v16f32", zero.type, zero, args[0], fastmath=("reassoc",))

    return (types.int64 if vector.element == types.uint64 else types.float32)(vector), code


@intrinsic
def popcount(_: Any, words: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, f"llvm.ctpop.v{words.lanes}i{words.element.bitwidth}", args[0].type, args[0])

    return words(words), code


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Take the smaller word in each lane."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_unsigned("<", *args), *args)

    return a(a, a), code


@intrinsic
def nonzero(_: Any, words: Any) -> Any:
    """Return 16 bits, of which bit k says that lane k of the uint32 words is not 0."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("!=", args[0], args[0].type(None)), ir.IntType(LANES))

    return types.uint16(Vector(types.uint32)), code


@intrinsic
def choose(_: Any, bits: Any, if_set: Any, if_clear: Any) -> Any:
    """Take lane k of `if_set` where bit k is set, and of `if_clear` elsewhere."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.bitcast(args[0], ir.VectorType(ir.IntType(1), if_set.lanes)), *args[1:])

    return if_set(types.Integer.from_bitwidth(if_set.lanes, signed=False), if_set, if_clear), code


def _define(operation: Any, on_words: str, on_floats: str = "") -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if a.element != types.float32:
                return getattr(builder, on_words)(*args)
            return getattr(builder, on_floats)(*args, flags=("contract",))  # Lets a·b + c fuse.

        return a(a, b), code

    @overload(operation)
    def _(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) and a == b:

            def call(a: Any, b: Any) -> Any:
                return apply(a, b)

            return call
        return None


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.xor, "xor")
_define(operator.or_, "or_")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
