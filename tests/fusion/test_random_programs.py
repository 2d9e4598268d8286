"""Seeded random programs: strict mode has the op-by-op bits, and the default mode their values."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from helpers import FULL, assert_same_bits
from op_by_op import op_by_op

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


@pytest.mark.parametrize("seed", range(200 if FULL else 16))
def test_strict_mode_has_the_bits_of_one_op_after_another(seed, x64):
    function = program(seed, smooth=False)
    args = inputs(seed, (jnp.float32, jnp.float64, jnp.float16, jnp.float32)[seed % 4])
    if seed % 5 == 0:
        function = jax.grad(lambda *xs, f=function: jnp.sum(f(*xs)[0]), range(len(args)))
    fused = jo.fuse(function, strict=True)(*args)
    for got, want in zip(fused, op_by_op(function, *args), strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize("seed", range(1000, 1100 if FULL else 1008))
def test_the_default_mode_and_its_gradient_have_the_values_of_jit(seed, x64):
    function, args = program(seed, smooth=True), inputs(seed, jnp.float64)

    def with_gradient(f):
        return f(*args), jax.grad(lambda *xs: sum(map(jnp.sum, f(*xs))), range(len(args)))(*args)

    got, want = (jax.tree.leaves(with_gradient(wrap(function))) for wrap in (jo.fuse, jax.jit))
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
