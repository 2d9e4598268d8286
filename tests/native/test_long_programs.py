"""However a program is scheduled, it gives the bits of its ops applied one at a time."""

import itertools

import jax
import numpy as np
import pytest

from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native import targets
from jax_ops.native.kernels import KERNELS
from jax_ops.native.program import Program
from support.helpers import FULL, assert_same_bits

FLOATS = [dtypes.FLOAT32, dtypes.FLOAT64]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
# NumPy rounds these correctly too, so it checks them apart from the engine.
BY_NUMPY = ["add", "subtract", "multiply", "divide", "negative", "square", "reciprocal", "sqrt"]
BY_NUMPY += ["abs", "sign", "floor", "rint", "where", *COMPARISONS]
CHAINED = [*BY_NUMPY, "fma", "maximum", "minimum", "relu"]
UNCHAINED = ["tanh", "atan2", "clip", "isnan", "ceil"]
SHAPES = [(1, 1), (3, 21), (1, 64), (2, 2049), (70, 5), (9, 128), (5, 1000), (67, 300), (50, 1100)]


def call(program, outputs, result_dtypes, bases, layouts, shape, aliases=None):
    words = program.encode(outputs, [layout.words(len(shape)) for layout in layouts])
    types = [jax.ShapeDtypeStruct(shape, dtype) for dtype in result_dtypes]
    with jax.enable_x64():
        run = jax.ffi.ffi_call(targets.ELEMENTWISE, types, input_output_aliases=aliases)
        return [np.asarray(x) for x in run(*bases, call=words)]


@jax.jit(static_argnums=0)
def _alone(name, *operands):
    program, dtype = Program([x.dtype for x in operands]), operands[-1].dtype
    value = program.apply(name, range(len(operands)), dtype)
    words = program.encode([value], [Layout.dense(x.shape).words() for x in operands])
    result = jax.ShapeDtypeStruct(operands[0].shape, KERNELS[name].result_dtype(dtype))
    return jax.ffi.ffi_call(targets.ELEMENTWISE, result)(*operands, call=words)


def alone(name, operands):
    if name in BY_NUMPY:
        with np.errstate(all="ignore"):
            return getattr(np, name)(*operands)
    with jax.enable_x64():
        return np.asarray(_alone(name, *operands))


def random_input(rng, dtype, shape, kind):
    """A base, its layout, and the elements that those stand for."""
    rows, columns = shape
    sizes = {"scalar": (), "row": (columns,), "column": (rows, 1), "gaps": (rows, columns + 3)}
    base_shape = sizes.get(kind, shape[::-1] if kind == "transposed" else shape)
    size, stream = int(np.prod(base_shape)), int(rng.integers(100))
    ordinary = np.rint(rng.normal(0, 8, size)) / 3  # Some are equal, and some are zero.
    base = ordinary > 0 if dtype == dtypes.BOOL else ordinary.astype(dtype)
    base = np.where(rng.random(size) < 0.02, samples.arbitrary(dtype, size, stream), base)
    base, layout = base.reshape(base_shape), Layout.dense(base_shape)
    if kind == "transposed":
        return base, layout.transpose([1, 0]), base.T
    if kind == "gaps":
        return base, layout.index((..., slice(3, None))), base[:, 3:]
    return base, layout, np.broadcast_to(base, shape)


def random_instruction(rng, program, values):
    def pick(allowed):
        indices = [i for i, x in enumerate(values) if x.dtype in allowed]
        return indices[-1] if rng.random() < 0.45 else int(rng.choice(indices))

    last = pick(FLOATS)
    dtype, draw = values[last].dtype, rng.random()
    if draw < 0.06:
        source = pick([dtypes.BOOL, *FLOATS])
        if values[source].dtype != dtype:
            with np.errstate(all="ignore"):
                return program.cast(source, dtype), values[source].astype(dtype)
    names = UNCHAINED if draw < 0.15 else ["where"] if draw < 0.3 else CHAINED
    name = str(rng.choice(names))
    operands = [pick([wanted]) for wanted in KERNELS[name].operand_dtypes(dtype)]
    return program.apply(name, operands, dtype), alone(name, [values[i] for i in operands])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(900 if FULL else 108))
def test_a_random_program_gives_the_bits_of_its_ops(seed):
    rng, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    kinds = ["dense", "scalar", "scalar", "row", "column", "gaps", "transposed"]
    kinds = kinds[: rng.integers(2, len(kinds) + 1)]
    input_dtypes = [*FLOATS, dtypes.BOOL, *(FLOATS[i] for i in rng.integers(0, 2, 6))]
    inputs = [random_input(rng, dtype, shape, rng.choice(kinds)) for dtype in input_dtypes]
    bases, layouts, values = map(list, zip(*inputs, strict=True))
    program = Program(input_dtypes)
    for _ in range(rng.choice([3, 20, 60, 300 if shape[0] < 10 else 40])):
        value, elements = random_instruction(rng, program, values)
        values[value : value + 1] = [elements]  # The program may have had it already.

    outputs = [len(values) - 1, *map(int, rng.integers(0, len(values), rng.integers(12)))]
    wanted = [values[i] for i in outputs]
    overwritten = [
        i
        for i, base in enumerate(bases)
        if base.dtype == wanted[0].dtype and layouts[i] == Layout.dense(shape)
    ]
    aliases = {overwritten[0]: 0} if overwritten and seed % 2 else None
    results = call(program, outputs, [x.dtype for x in wanted], bases, layouts, shape, aliases)
    for got, want in zip(results, wanted, strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_two_steps_of_horners_rule_round_each_op(dtype):
    bases = [samples.uniform(dtype, 0.9, 1.1, 1000, stream) for stream in range(2)]
    bases.append(np.asarray(0.95, dtype))
    steps = itertools.product([1, 2], ["add", "subtract"], [1, 2])
    program, value, want = Program([dtype] * 3), 0, bases[0]
    for both in itertools.product(steps, repeat=2):
        value, want = program.apply("negative", [value], dtype), -want
        for factor, name, term in both:
            value = program.apply("multiply", [value, factor], dtype)
            value = program.apply(name, [value, term], dtype)
            want = getattr(np, name)(want * bases[factor], bases[term])
    (got,) = call(program, [value], [dtype], bases, [Layout.dense(x.shape) for x in bases], (1000,))
    assert_same_bits(got, want)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_chain_may_be_as_long_as_a_program(dtype):
    program, value = Program([dtype] * 2), 0
    for _ in range(1024):
        value = program.apply("add", [value, 1], dtype)
    bases = [np.arange(1000, dtype=dtype), np.ones((), dtype)]
    layouts = [Layout.dense(x.shape) for x in bases]
    (got,) = call(program, [value], [dtype], bases, layouts, (1000,))
    assert_same_bits(got, bases[0] + 1024)
