"""Seeded random programs: strict mode has the op-by-op bits, and the default mode their values."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from forced import assert_like_jit
from op_by_op import op_by_op
from support.helpers import FULL, assert_same_bits

UNARY = [
    *(jnp.sin, jnp.cos, jnp.tanh, jnp.arctan, jnp.negative, jnp.abs, jnp.square, jnp.arcsinh),
    *(jax.nn.sigmoid, jax.nn.relu, jax.nn.softplus, jax.nn.gelu, lax.erf, lax.stop_gradient),
    *(jo.sin, jo.tanh, jo.silu),
    lambda x: jnp.exp(-(x**2)),
    lambda x: jnp.log1p(x**4),
    lambda x: (x**2 + 1) ** 0.3,
    lambda x: (x**2 + 1) ** -3,
    lambda x: 0.75 * x - 1,
    lambda x: x * 1.0,
    lambda x: jnp.clip(x, -1, 2),
    lambda x: x + jnp.ones_like(x),
]
BINARY = [
    *(jnp.add, jnp.subtract, jnp.multiply, jnp.maximum, jnp.logaddexp, jo.add, jo.multiply),
    lambda x, y: x / (y * y + 1),
    lambda x, y: jnp.arctan2(x, y * y + 1),
]
# A rounding error in the operand may change these by much, so only bits can be compared.
JUMPS = [
    lambda x: jnp.where(x > 0.3, x, -2 * x),
    lambda x: x.astype(jnp.bfloat16).astype(x.dtype),
    lambda x: (3 * x).astype(jnp.int32).astype(x.dtype) + x,
    lambda x: jnp.floor(x) + x % 0.7,
]


def rearranged(r, x):
    axis = r.randrange(x.ndim)
    options = [
        lambda: x.T,
        lambda: jnp.flip(x, axis),
        lambda: jnp.roll(x, 1, axis),
        lambda: lax.slice_in_dim(x, 0, 1, axis=axis),
        lambda: jnp.broadcast_to(lax.slice_in_dim(x, -1, None, axis=axis), x.shape),
        lambda: jnp.concatenate(jnp.split(x, [x.shape[axis] // 2], axis)[::-1], axis),
        lambda: x.reshape(-1).reshape(x.shape),
        lambda: jo.add(jo.view(x).T, jo.view(x)[::-1].T),
        lambda: jnp.mean(x, axis, keepdims=True),
        lambda: jnp.max(x, axis, keepdims=True),
        lambda: jo.mean(x, axis, keepdims=True),
        lambda: jnp.cumsum(x, axis) / x.shape[axis],
    ]
    return r.choice(options)()


def program(seed, smooth):
    def function(*inputs):
        r, values = random.Random(seed), list(inputs)

        def pick():
            return values[-1 - min(int(r.expovariate(0.3)), len(values) - 1)]

        for _ in range(r.randrange(5, 30)):
            kind, x = r.random(), pick()
            if kind < 0.4:
                values.append(r.choice(UNARY + JUMPS * (not smooth))(x))
            elif kind < 0.8 or not x.ndim:
                values.append(r.choice(BINARY)(x, pick()))
            else:
                values.append(rearranged(r, x))
        return [values[-1], pick(), jnp.sum(pick())]

    return function


def inputs(seed, dtype):
    side = (5, 17, 70)[seed % 3]
    generator = np.random.default_rng(seed)
    shapes = [(), (side,), (side, 1), (side, side), (side, side)]
    return [jnp.asarray(generator.normal(size=shape), dtype) for shape in shapes]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(200 if FULL else 16))
def test_strict_mode_has_the_bits_of_one_op_after_another(seed, x64):
    function = program(seed, smooth=False)
    args = inputs(seed, (jnp.float32, jnp.float64, jnp.float16, jnp.float32)[seed % 4])
    if seed % 5 == 0:
        function = jax.grad(lambda *xs, f=function: jnp.sum(f(*xs)[0]), range(len(args)))
    fused = jo.fuse(function, strict=True)(*args)
    for got, want in zip(fused, op_by_op(function, *args), strict=True):
        assert_same_bits(got, want)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(1000, 1100 if FULL else 1008))
def test_the_default_mode_and_its_gradient_have_the_values_of_jit(seed, x64):
    function, args = program(seed, smooth=True), inputs(seed, jnp.float64)

    def with_gradient(f):
        return f(*args), jax.grad(lambda *xs: sum(map(jnp.sum, f(*xs))), range(len(args)))(*args)

    got, want = (jax.tree.leaves(with_gradient(wrap(function))) for wrap in (jo.fuse, jax.jit))
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


# Programs over every kind of dtype, whose ops are exact on these values: XLA must agree to the bit.
KINDS = "bool int8 uint8 int32 float8_e5m2 bfloat16 float16 float32 float64 complex64".split()  # noqa: SIM905
EDGES = [0.0, -0.0, 1, -1, 2, -3, 0.5, -1.5, 2.5, 4, np.inf, -np.inf, np.nan]


def steps_for(dtype):
    """Each takes two arrays of the dtype."""
    steps = [
        lambda x, y: lax.eq(x, y),
        lambda x, y: jnp.where(x != y, x, y[::-1]),
        lambda x, y: x.at[np.array([3, 1, 3])].set(y[:3]),
        lambda x, y: jnp.concatenate([x[1::2], y[::2]]),
        lambda x, y: lax.scan(lambda c, v: (v, c), y[0], x)[1],
    ]
    if dtype == np.complex64:  # XLA's product of infinities is not that of C.
        parts = [lambda x, y: x.real, lambda x, y: x.imag, lambda x, y: jnp.conj(x)]
        return [*steps, *parts, lambda x, y: -x, lax.add, lax.sub]
    steps += [lax.lt, lax.ge, lambda x, y: x > 0, lambda x, y: lax.sort((x, y), num_keys=1)[1]]
    if dtype == np.bool_:
        return [*steps, lax.bitwise_and, lax.bitwise_xor, lambda x, y: ~x, lax.max]
    # The barrier keeps XLA from skipping a rounding between two ops, as it may in narrow floats.
    rounded = [
        lambda x, y, op=op: lax.optimization_barrier(op(x, y)) for op in (lax.add, lax.sub, lax.mul)
    ]
    steps += [*rounded, lax.max, lax.min, lambda x, y: -x, lambda x, y: lax.sign(x)]
    steps += [
        lambda x, y: lax.clamp(y[::-1], x, y),
        lambda x, y: x[jnp.argmax(y)] * jnp.ones_like(x),
    ]
    if jnp.issubdtype(dtype, jnp.integer):
        sums = [lambda x, y: jnp.cumsum(x), lambda x, y: x + y.sum(dtype=dtype)]
        return [*steps, *sums, lax.div, lax.rem, lax.bitwise_or, lax.shift_left, lambda x, y: x**3]
    unary = (lax.abs, lax.floor, lax.ceil, lax.round, jnp.rint, lax.is_finite)
    return [*steps, *(lambda x, y, op=op: op(x) for op in unary)]


def mixed_program(seed):
    def function(*inputs):
        r, values = random.Random(seed), list(inputs)
        for _ in range(40):
            x, y = r.choice(values[-12:]), r.choice(values)
            if r.random() < 0.25:
                values.append(
                    lax.optimization_barrier(lax.convert_element_type(x, r.choice(KINDS)))
                )
            else:
                y = lax.optimization_barrier(lax.convert_element_type(y, x.dtype))
                values.append(r.choice(steps_for(x.dtype))(x, y))
        return values[len(inputs) :]

    return function


def edge_values(generator, dtype, with_subnormals):
    values = np.array(EDGES)
    if with_subnormals and jnp.issubdtype(dtype, jnp.floating):
        tiny = float(jnp.finfo(dtype).smallest_subnormal)
        values = np.array([*EDGES, tiny, -tiny])
    if dtype == "complex64":
        return generator.choice(values, (64, 2)).astype(np.float32).view(dtype)[:, 0]
    if not jnp.issubdtype(dtype, jnp.floating):
        return (
            generator.integers(-128, 128, 64).astype(dtype)
            if dtype != "bool"
            else generator.random(64) < 0.5
        )
    return generator.choice(values, 64).astype(dtype)


@pytest.mark.sampled(3)
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("seed", range(200 if FULL else 10))
def test_every_kind_of_dtype_has_the_meaning_that_jit_gives_it(seed, strict, x64):
    """XLA flushes the subnormals of bfloat16 and wider floats, so those are in the test below."""
    generator = np.random.default_rng(seed)
    args = [edge_values(generator, kind, kind in ("float8_e5m2", "float16")) for kind in KINDS]
    # jax 0.10.2 crashes on a fused `|` of an int32 and a float32 that are both converted to int8.
    fuse = jo.fuse(strict=strict)
    assert_like_jit(fuse, mixed_program(seed), *args, tolerance=0, without_pass="fusion")


@pytest.mark.parametrize("seed", range(100 if FULL else 6))
def test_subnormals_decide_the_same_in_the_default_mode_as_under_jit(seed, x64):
    def function(*inputs):
        r, decisions = random.Random(seed), []
        for x in inputs:
            moves = [
                jnp.negative,
                jnp.abs,
                jnp.flip,
                lambda v: v + v,
                lambda v: 0.5 * v,
                jnp.zeros_like,
            ]
            a, b = (r.choice(moves)(r.choice(moves)(x)) for _ in range(2))
            tests = r.sample([lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge], 3)
            decisions += [*(test(a, b) for test in tests), a.astype(bool), lax.sign(b) > 0.5]
        return decisions

    generator = np.random.default_rng(seed)
    args = [edge_values(generator, kind, True) for kind in ("float32", "float64")]
    # XLA's simplifier makes `abs(x) >= 0` true, even of NaN.
    assert_like_jit(jo.fuse, function, *args, without_pass="algsimp")
