"""A vector of float32 lanes as a Numba type, with the vector versions of the elementwise and memory
operations.

LLVM maps the type to AVX-512, AVX2 or NEON, so kernels read as scalar code and need no auto-vectoriser.
Scalars broadcast, and comparisons give masks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from standoff.solvers.builtin.backends.layout import BLOCK_WIDTH

Emitter = Callable[..., Any]
intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument
_FLAGS = ("contract", "nsz")
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_ROW = ir.VectorType(_FLOAT, BLOCK_WIDTH)


def get_native_lane_count() -> int:
    """Return 16 with AVX-512, else 8: wider vectors than the registers would spill."""
    return 16 if binding.get_host_cpu_features().get("avx512f") else 8


class _VectorType(types.Type):
    def __init__(self, element: ir.Type, lane_count: int) -> None:
        self.llvm_type = ir.VectorType(element, lane_count)
        self.lane_count = lane_count
        super().__init__(f"Vector({element}, {lane_count})")

    def __reduce__(self) -> Any:
        return _VectorType, (self.llvm_type.element, self.lane_count)


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm_type))


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _call_llvm(builder: Any, name: str, result_type: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(result_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}"), values)


def _broadcast_value(context: Any, builder: Any, value: Any, kind: Any, lane_count: int) -> Any:
    if isinstance(kind, _VectorType):
        return value
    first = builder.insert_element(_ROW(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
    return _shuffle_lanes(builder, first, first, [0] * lane_count)


def _lower_elementwise(emit: Emitter) -> Emitter:
    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = [*signature.args, signature.return_type]
        lane_count = next(kind.lane_count for kind in kinds if isinstance(kind, _VectorType))
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast_value(context, builder, *pair, lane_count) for pair in pairs))

    return lower_call


def _register_operator(functions: list[Any], element: ir.Type, emit: Emitter) -> None:
    def infer_type(first: Any, second: Any) -> Any:
        vectors = [kind for kind in (first, second) if isinstance(kind, _VectorType)]
        return _VectorType(element, vectors[0].lane_count) if vectors else None

    for function in functions:
        type_callable(function)(lambda _: infer_type)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *kinds)(_lower_elementwise(emit))


_register_operator(
    [operator.add, operator.iadd], _FLOAT, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS)
)
_register_operator(
    [operator.sub, operator.isub], _FLOAT, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS)
)
_register_operator(
    [operator.mul, operator.imul], _FLOAT, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS)
)
_register_operator([operator.truediv], _FLOAT, lambda builder, a, b: builder.fdiv(a, b, flags=_FLAGS))
_register_operator([operator.lt], ir.IntType(1), lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_register_operator([operator.gt], ir.IntType(1), lambda builder, a, b: builder.fcmp_ordered(">", a, b))


def _lower_access(emit: Emitter) -> Emitter:
    """Call `emit` with the address of `array[index]`, the first two arguments, and then the others."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, builder.gep(arguments[0], [arguments[1]]), *arguments[2:])

    return lower_call


def _load_vector(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=1)


def _store_vector(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


def _emit_transpose(builder: Any, address: Any) -> None:
    addresses = [builder.gep(address, [_INDEX(row * BLOCK_WIDTH)]) for row in range(BLOCK_WIDTH)]
    rows = [_load_vector(builder, row_address, _ROW) for row_address in addresses]
    # Interleave single values, then pairs, within 128-bit halves; then exchange the halves.
    for distance, patterns in (
        (1, ((0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15))),
        (2, ((0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15))),
    ):
        rows = [
            _shuffle_lanes(builder, rows[row], rows[row + distance], pattern)
            for row in range(BLOCK_WIDTH)
            if not row & distance
            for pattern in patterns
        ]
    for row, row_address in enumerate(addresses):
        lanes = [lane + row // 4 * 4 for lane in (0, 1, 2, 3, 8, 9, 10, 11)]
        _store_vector(builder, row_address, _shuffle_lanes(builder, rows[row % 4], rows[row % 4 + 4], lanes))


def create_overrides(lane_count: int) -> dict[str, Any]:
    """Return the vector versions of `numerics.elementwise` and `backends.layout`, by name."""
    vector = _VectorType(_FLOAT, lane_count)
    floats, suffix, index = vector.llvm_type, f"v{lane_count}f32", types.intp

    def define_unary(result: Any, emit: Emitter) -> Any:
        return intrinsic(lambda _, a: (result(a), _lower_elementwise(emit)))

    def define_selection(comparison: str) -> Any:
        lower_call = _lower_elementwise(
            lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
        )
        return intrinsic(lambda _, a, b: (vector(a, b), lower_call))

    def emit_any(builder: Any, mask: Any) -> Any:
        return builder.icmp_unsigned(
            "!=", builder.bitcast(mask, ir.IntType(lane_count)), ir.IntType(lane_count)(0)
        )

    def emit_load_rows(builder: Any, address: Any, stride: Any) -> Any:
        first = _load_vector(builder, address, _ROW)
        if lane_count == BLOCK_WIDTH:
            return first
        return _shuffle_lanes(
            builder, first, _load_vector(builder, builder.gep(address, [stride]), _ROW), range(lane_count)
        )

    def emit_store_rows(builder: Any, address: Any, stride: Any, value: Any) -> None:
        for start in range(0, lane_count, BLOCK_WIDTH):
            _store_vector(
                builder, address, _shuffle_lanes(builder, value, value, range(start, start + BLOCK_WIDTH))
            )
            address = builder.gep(address, [stride])

    def emit_load_bytes(builder: Any, address: Any) -> Any:
        return builder.uitofp(
            _load_vector(builder, address, ir.VectorType(ir.IntType(8), lane_count)), floats
        )

    def emit_gather(builder: Any, base: Any, addresses: Any, first: Any, default: Any) -> Any:
        offsets = _load_vector(builder, builder.gep(addresses, [first]), ir.VectorType(_INDEX, lane_count))
        is_valid = builder.icmp_signed(">=", offsets, offsets.type([0] * lane_count))
        offsets, result = builder.select(is_valid, offsets, offsets.type([0] * lane_count)), floats(None)
        for lane in map(_INDEX, range(lane_count)):
            value = builder.load(builder.gep(base, [builder.extract_element(offsets, lane)]))
            result = builder.insert_element(result, value, lane)
        return builder.select(is_valid, result, default)

    def emit_prefetch(builder: Any, address: Any) -> None:
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        _call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer, _INDEX(0), _INDEX(2), _INDEX(1))

    def emit_maximum(builder: Any, address: Any, value: Any) -> None:
        largest = _call_llvm(builder, f"vector.reduce.fmax.{suffix}", _FLOAT, value)
        builder.store(_call_llvm(builder, "maxnum.f32", _FLOAT, largest, builder.load(address)), address)

    def type_scratch(_: Any, size: Any, dtype: Any) -> Any:
        def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            memory = cgutils.alloca_once(builder, ir.ArrayType(floats, size.literal_value))
            return builder.bitcast(memory, _FLOAT.as_pointer())

        return (
            (types.CPointer(types.float32)(size, dtype), lower_call)
            if isinstance(size, types.IntegerLiteral)
            else None
        )

    return {
        "LANE_COUNT": lane_count,
        "CHUNK_LENGTH": BLOCK_WIDTH,
        "TRANSPOSES_PLANES": True,
        "broadcast": define_unary(vector, lambda builder, a: a),
        "sqrt": define_unary(vector, lambda builder, a: _call_llvm(builder, f"sqrt.{suffix}", floats, a)),
        "absolute": define_unary(vector, lambda builder, a: _call_llvm(builder, f"fabs.{suffix}", floats, a)),
        "any_lane": define_unary(types.boolean, emit_any),
        "minimum": define_selection("<"),
        "maximum": define_selection(">"),
        "where": intrinsic(
            lambda _, mask, a, b: (
                vector(mask, a, b),
                _lower_elementwise(lambda builder, *values: builder.select(*values)),
            )
        ),
        "load_lanes": intrinsic(
            lambda _, array, i: (
                vector(array, index),
                _lower_access(lambda builder, at: _load_vector(builder, at, floats)),
            )
        ),
        "store_lanes": intrinsic(
            lambda _, array, i, value: (types.void(array, index, vector), _lower_access(_store_vector))
        ),
        "load_rows": intrinsic(
            lambda _, array, i, stride: (vector(array, index, index), _lower_access(emit_load_rows))
        ),
        "store_rows": intrinsic(
            lambda _, array, i, stride, value: (
                types.void(array, index, index, vector),
                _lower_access(emit_store_rows),
            )
        ),
        "load_bytes": intrinsic(lambda _, array, i: (vector(array, index), _lower_access(emit_load_bytes))),
        "gather_lanes": intrinsic(
            lambda _, array, offset, addresses, i, default: (
                vector(array, index, addresses, index, vector),
                _lower_access(emit_gather),
            )
        ),
        "prefetch_line": intrinsic(
            lambda _, array, i: (types.void(array, index), _lower_access(emit_prefetch))
        ),
        "transpose_tile": intrinsic(
            lambda _, array, i: (types.void(array, index), _lower_access(_emit_transpose))
        ),
        "accumulate_maximum": intrinsic(
            lambda _, array, i, value: (types.void(array, index, vector), _lower_access(emit_maximum))
        ),
        "allocate_scratch": intrinsic(prefer_literal=True)(type_scratch),
    }
