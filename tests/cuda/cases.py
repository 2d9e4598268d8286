"""Encoded calls that reach every path of the kernels. The CPU engine gives their right results."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native import targets
from jax_ops.native.kernels import KERNELS
from jax_ops.native.program import Program
from support.helpers import TESTS, assert_same_bits

SOURCES = TESTS.parent / "xla_ffi"

# The ops that have an estimate in float32.
ESTIMATED = sorted({path.stem for path in SOURCES.glob("math/estimates/*.h")} & KERNELS.keys())


@dataclass
class Case:
    call: np.ndarray
    inputs: list[np.ndarray]
    results: list[jax.ShapeDtypeStruct]
    aliases: dict[int, int] = field(default_factory=dict)
    target: str = targets.ELEMENTWISE

    def run(self, device, target=None):
        with jax.enable_x64():
            call = jax.ffi.ffi_call(
                target or self.target, self.results, input_output_aliases=self.aliases
            )
            results = call(*jax.device_put(self.inputs, device), call=self.call)
            return [np.asarray(result) for result in results]

    @functools.cached_property
    def expected(self):
        return self.run(jax.devices("cpu")[0])

    def check(self, results):
        for result, expected in zip(results, self.expected, strict=True):
            assert_same_bits(result, expected)


class ScratchCase(Case):
    """Its second result is scratch, and `expected` is set to what the op gives on the CPU."""

    def check(self, results):
        assert_same_bits(results[0], self.expected[0])


def random_bits(dtype, shape, seed=0):
    """Every bit pattern is as likely as any other, so subnormals and NaN turn up too."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    limit = 2 if dtype == dtypes.BOOL else 256
    raw = rng.integers(0, limit, math.prod(shape) * dtype.itemsize, np.uint8)
    return raw.view(dtype).reshape(shape)


def layout(*steps: tuple[int, int], starts: Sequence[int]):
    """From the (array axis, step) of each loop axis, and where each array axis starts."""
    return [word for pair in steps for word in pair] + list(starts)


def apply(name, dtype, shapes, *, shape=None, layouts=None, aliases=None):
    """One op on random operands of these shapes, which broadcast unless `layouts` are given."""
    dtype, kernel = np.dtype(dtype), KERNELS[name]
    operands = kernel.operand_dtypes(dtype)
    inputs = [random_bits(d, s, i) for i, (d, s) in enumerate(zip(operands, shapes, strict=True))]
    shape = np.broadcast_shapes(*shapes) if shape is None else shape
    program, result = Program(operands), kernel.result_dtype(dtype)
    value = program.cast(program.apply(name, range(len(inputs)), dtype), result)
    layouts = layouts or [Layout.dense(s).words(len(shape)) for s in shapes]
    results = [jax.ShapeDtypeStruct(shape, result)]
    return Case(program.encode([value], layouts), inputs, results, aliases or {})


def _windows(dtype, start, step, length=777):
    """x[start::step] - y, which is unaligned, strided or reversed."""
    layouts = [layout((0, step), starts=[start]), Layout.dense((length,)).words(1)]
    reach = start + 1 + max(step, 0) * (length - 1)
    return apply("subtract", dtype, [(reach,), (length,)], shape=(length,), layouts=layouts)


def _transposed(dtype, shape):
    """x.T - y: no axes merge."""
    rank = len(shape)
    reverse = layout(*((rank - 1 - axis, 1) for axis in range(rank)), starts=[0] * rank)
    layouts = [reverse, Layout.dense(shape).words(rank)]
    return apply("subtract", dtype, [shape[::-1], shape], shape=shape, layouts=layouts)


def _two_transposed():
    """where(condition, x[:, ::-1].T, y.T), in which x and y take turns in one tile."""
    turned, backwards = (
        layout((1, step), (0, 1), starts=[0, at]) for step, at in [(1, 0), (-1, 63)]
    )
    layouts = [Layout.dense((64, 1)).words(2), backwards, turned]
    return apply("where", "float32", [(64, 1), (40, 64), (40, 64)], shape=(64, 40), layouts=layouts)


def _several_outputs(shapes):
    """The first output overwrites an input that the others read. The last is that input itself."""
    inputs = [random_bits(np.float32, shape, i) for i, shape in enumerate(shapes)]
    program = Program([dtypes.FLOAT32] * 2)
    total = program.apply("add", [0, 1], dtypes.FLOAT32)
    less = program.apply("less", [0, 1], dtypes.FLOAT32)
    half = program.cast(program.apply("where", [less, total, 0], dtypes.FLOAT32), np.dtype("f2"))
    call = program.encode([total, less, half, 0], [Layout.dense(s).words(2) for s in shapes])
    results = [jax.ShapeDtypeStruct(shapes[0], d) for d in ("f4", bool, "f2", "f4")]
    return Case(call, inputs, results, {0: 0})


def _at_the_limits():
    """64 inputs, 64 outputs and rank 32, which makes the largest kernel parameter."""
    shape = (2, 1, 1, 1) * 8
    shapes = [
        tuple(n if i >> (a // 4 % 6) & 1 else 1 for a, n in enumerate(shape)) for i in range(64)
    ]
    program, sums = Program([dtypes.INT32] * 64), [0]
    for i in range(1, 64):
        sums.append(program.apply("add", [sums[-1], i], dtypes.INT32))
    call = program.encode(sums, [Layout.dense(s).words(32) for s in shapes])
    inputs = [random_bits(np.int32, s, i) for i, s in enumerate(shapes)]
    return Case(call, inputs, [jax.ShapeDtypeStruct(shape, np.int32)] * 64)


def _whole_power(dtype):
    """A power and its slope, with an integer exponent that the float cannot hold."""
    dtype = np.dtype(dtype)
    inputs = samples.whole_power_operands(dtype, np.dtype(np.int64), 300)
    program, shape = Program([x.dtype for x in inputs]), inputs[0].shape
    values = [program.apply(name, [0, 1], dtype) for name in ("pow", "pow_derivative_x")]
    call = program.encode(values, [Layout.dense(shape).words(1)] * 2)
    return Case(call, inputs, [jax.ShapeDtypeStruct(shape, dtype)] * 2)


def _cases():
    make = functools.partial
    for dtype in ("int8", "bfloat16", "float32", "float64"):
        subtract = make(make, apply, "subtract", dtype)
        for size in (0, 1, 15, 1024, 4099):
            yield f"contiguous-{dtype}-{size}", subtract([(size,)] * 2)
        yield f"row-{dtype}", subtract([(33, 64), (64,)])
        yield f"ragged-row-{dtype}", subtract([(33, 67), (67,)])
        yield f"short-row-{dtype}", subtract([(700, 3), (3,)])
        yield f"outer-{dtype}", subtract([(41, 1), (1, 53)])
        yield f"unaligned-{dtype}", make(_windows, dtype, 1, 1)
        yield f"stepped-{dtype}", make(_windows, dtype, 2, 3)
        yield f"reversed-{dtype}", make(_windows, dtype, 776, -1)
        yield f"transposed-{dtype}", make(_transposed, dtype, (3, 5, 7, 19))
        yield f"tiles-{dtype}", make(_transposed, dtype, (37, 3, 133))
    yield "tiles-complex128", make(_transposed, "complex128", (33, 17))
    yield "tiles-of-two-inputs", _two_transposed
    subtract = make(make, apply, "subtract", "float32")
    yield "empty-broadcast", subtract([(0, 5), (5,)])
    yield "one-element-operand", subtract([(1030,), (1,)])
    yield "scalar-operand", subtract([(1030,), ()])
    yield "rank-0", subtract([(), ()])
    yield "in-place", subtract([(1031,)] * 2, aliases={1: 0})
    yield "in-place-broadcast", subtract([(31, 35), (35,)], aliases={0: 0})
    yield "rank-6", make(_transposed, "float32", (2, 3, 4, 5, 2, 9))
    yield "several-outputs", make(_several_outputs, [(5, 211)] * 2)
    yield "several-outputs-broadcast", make(_several_outputs, [(5, 211), (5, 1)])
    yield "at-the-limits", _at_the_limits
    yield "comparison", make(apply, "less", "float64", [(515,)] * 2)
    yield "where-complex64", make(apply, "where", "complex64", [(7, 1), (7, 75), ()])
    yield "where-complex128", make(apply, "where", "complex128", [(300,)] * 3)
    yield "where-bool", make(apply, "where", "bool", [(), (4100,), (4100,)])
    for dtype in ("float32", "complex64"):
        yield f"whole-power-{dtype}", make(_whole_power, dtype)
    yield "widening-cast", make(apply, "as_complex128", "uint8", [(300,)])
    for dtype in (jnp.float8_e4m3fn, np.float16, np.float32):
        yield f"exp-{np.dtype(dtype)}", make(apply, "exp", dtype, [(20001,)])
    for name in ("tanh", "gelu", "log"):
        yield f"{name}-float32", make(apply, name, np.float32, [(5001,)])
    yield "atan-bfloat16", make(apply, "atan", jnp.bfloat16, [(5001,)])


CASES: dict[str, Callable[[], Case]] = dict(_cases())
