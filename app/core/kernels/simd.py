"""512-bit vectors as values inside kernels: 8 uint64 words, 16 uint32 words or 16 float32 numbers.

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
    def __init__(self, element: Any, bits: int = 512) -> None:
        self.element = element
        self.bits = bits
        self.lanes = bits // element.bitwidth
        super().__init__(f"Vector({element}, {bits})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    first = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(first, vector.as_pointer())


def _llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(function, args, **flags)


def _loader(bits: int) -> Callable[..., Any]:
    @intrinsic
    def read(_: Any, array: Any, offset: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, signature, args, vector), align=1, typ=vector)

        return (Vector(array.dtype, bits)(array, types.intp), code) if array.layout == "C" else None

    return read


# Each reads the vector at `array.flat[offset]`. The array must be C-contiguous, or the call does not compile.
load = _loader(512)
load_half = _loader(256)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return (types.none(array, types.intp, Vector(array.dtype, vector.bits)), code) if array.layout == "C" else None


@intrinsic
def half(_: Any, vector: Any) -> Any:
    """Keep the first 256 bits."""
    result = Vector(vector.element, 256)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), result.lanes)(list(range(result.lanes)))
        return builder.shuffle_vector(args[0], args[0], lanes)

    return result(vector), code


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """Read the same bits as lanes of another type."""
    result = Vector(dtype.instance_type, vector.bits)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), code


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Repeat a number in every lane: float32 lanes for a float, its own for a uint32, and else uint64."""
    word = value if value == types.uint32 else types.uint64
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
