"""Seeded random programs that change shapes, index, reduce, branch and loop."""

import math
import random

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jax_ops as jo

# Scalars, loops of one vector and of many, short last axes, and tiles that overlap.
SHAPES = [
    *((3,), (4, 4), (2, 3, 2), (37,), (5, 9), (4, 4, 3), (33, 2), (6, 1, 20)),
    *((5003,), (70, 65), (1400, 3), (3, 40, 41), (17, 300), (2, 2100), (24, 25, 2, 4), (64, 128)),
]

MAPS = [
    *(jnp.sin, jnp.tanh, jnp.abs, jnp.floor, jax.nn.relu, jax.nn.softplus, jnp.sign, jnp.round),
    lambda x: jnp.exp(-x * x),
    lambda x: 0.75 * x - 1,
    lambda x: jnp.where(x > 0.3, x, -2 * x),
    lambda x: x.astype(jnp.bfloat16).astype(x.dtype),
    lambda x: (9 * x).astype(jnp.int32) // 4 % 5 + x,
    lambda x: lax.sqrt(x * x + 2) ** 0.3,
    lambda x: jnp.abs(jnp.exp(1j * x) * (x + 2j)).astype(x.dtype),
]
JOINS = [
    *(jnp.add, jnp.subtract, jnp.maximum, jnp.minimum, jnp.copysign, jo.hypot),
    lambda x, y: jnp.sin(x) * y,
    lambda x, y: x / (y * y + 1),
]


def fitted(y, shape):
    """Some of y, in that shape."""
    if y.ndim <= len(shape) and all(n in (1, m) for n, m in zip(y.shape[::-1], shape[::-1])):  # noqa: B905
        return jnp.broadcast_to(y, shape)
    size = math.prod(shape)
    return jnp.tile(y.ravel()[:size], -(-size // y.size))[:size].reshape(shape)


def indices_from(y, shape, length):
    """They depend on the data, and some are out of bounds."""
    return (fitted(y, shape) * 977).astype(jnp.int32) % (length + 4) - 2


def moved(r, x, y):
    axis = r.randrange(x.ndim)
    n, start = x.shape[axis], indices_from(y, (), x.shape[axis])
    part = r.randint(1, n)
    widths = [(r.randint(-1, 2) if m > 2 else 0, r.randint(0, 2), 0) for m in x.shape]
    widths[axis] = (*widths[axis][:2], r.randint(0, 1))
    rows = indices_from(y, (r.choice([2, 11, 40]),), len(x))
    mode = r.choice(["clip", "fill"])
    return r.choice(
        [
            lambda: x.transpose(r.sample(range(x.ndim), x.ndim)),
            lambda: jnp.flip(x, axis),
            lambda: jnp.roll(x, r.randint(-2, 2), axis) + x,
            lambda: lax.slice_in_dim(x, r.randrange(n), n, r.randint(1, 5), axis),
            lambda: x.reshape(-1, x.shape[-1]),
            lambda: x.reshape(len(x), -1)[:, None],
            lambda: x.T.reshape(x.shape),
            lambda: jnp.stack([x, -x, jnp.cos(x)][: r.randint(2, 3)], r.choice([0, -1])),
            lambda: jnp.concatenate([x, fitted(y, x.shape), x + 1, x][: r.randint(2, 4)], axis),
            lambda: lax.pad(x, fitted(y, ()), widths),
            lambda: x + lax.broadcasted_iota(x.dtype, x.shape, axis),
            lambda: lax.dynamic_slice_in_dim(x, start, part, axis),
            lambda: lax.dynamic_update_slice_in_dim(
                x, lax.slice_in_dim(x, 0, part, axis=axis) + 1, start, axis
            ),
            lambda: x.at[rows].get(mode=mode, fill_value=7),
            lambda: jnp.take_along_axis(x, indices_from(y, x.shape, n), axis, mode="clip"),
            lambda: x.at[rows].add(fitted(y, (len(rows), *x.shape[1:]))),
            lambda: x.at[rows].set(fitted(y, (len(rows), *x.shape[1:]))),
            lambda: x.at[start].max(x[0] / 2),
            lambda: x.at[1:].set(x[:-1] * 0.5),
        ]
    )()


def reduced(r, x, y):
    axes = tuple(sorted(r.sample(range(x.ndim), r.randint(1, x.ndim))))
    axis, keepdims = axes[-1], r.random() < 0.7
    return r.choice(
        [
            lambda: x.sum(axes, keepdims=keepdims),
            lambda: x - x.mean(axes, keepdims=True),
            lambda: (x - x.mean(axes, keepdims=True)).sum(axes),
            lambda: x.max(axes, keepdims=keepdims),
            lambda: x - x.min(axes, keepdims=True),
            lambda: jax.nn.softmax(x, axis),
            lambda: jnp.argmin(x, axis, keepdims=keepdims).astype(x.dtype),
            lambda: (x > 0).sum(axes, keepdims=keepdims).astype(x.dtype),
            lambda: jnp.where((x > 1).any(axes, keepdims=True), x, 0.5),
            lambda: jnp.cumsum(x, axis) / x.shape[axis],
            lambda: x @ fitted(y, (x.shape[-1], r.choice([1, 3, 9]))) / x.shape[-1],
        ]
    )()


def controlled(r, x, y):
    seeds = [r.random() for _ in range(3)]

    def body(seed, *arrays):
        found = steps(random.Random(seed), list(arrays), 1 + int(4 * seed), nests=False)
        return fitted(jnp.tanh(found[-1]), x.shape)

    def scanned():
        def step(state, row):
            new = body(seeds[0], y, state[1], row, state[0])
            return (new, state[0]), new[0]

        rows = fitted(y, (r.choice([1, 3, 5, 6]), 5))
        (last, before), ys = lax.scan(step, (x, x + 1), rows, reverse=r.random() < 0.5)
        return last + before + ys.sum(0)

    def repeated():
        turns = indices_from(y, (), 3)
        return lax.fori_loop(0, turns, lambda i, v: body(seeds[0], y, v + i.astype(v.dtype)), x)

    def updated():
        return lax.fori_loop(0, 7, lambda i, v: v.at[i].set(v[i - 1] + fitted(y, v.shape[1:])), x)

    def switched():
        arms = [lambda: x, *(lambda seed=seed: body(seed, y, x) for seed in seeds[:2])]
        return lax.switch(indices_from(y, (), 2), arms)

    return r.choice([scanned, repeated, updated, switched])()


def steps(r, values, count, nests=True):
    def pick():
        return values[-1 - min(int(r.expovariate(0.7)), len(values) - 1)]

    for _ in range(count):
        kind, x, y = r.random(), jnp.atleast_1d(pick()), pick()
        if kind < 0.2 or x.size > 30_000:
            new = r.choice(MAPS)(x)
        elif kind < 0.35:
            new = r.choice(JOINS)(x, fitted(y, x.shape))
        elif kind < 0.65:
            new = moved(r, x, y)
        elif kind < 0.88 or not nests:
            new = reduced(r, x, y)
        else:
            new = controlled(r, x, y)
        values.append(new.astype(x.dtype))
    return values


def random_program(seed):
    """A function, and its arguments."""
    dtype = (np.float32, np.float64)[seed // len(SHAPES) % 2]
    shape = SHAPES[seed % len(SHAPES)]
    generator = np.random.default_rng(seed)
    args = [generator.normal(size=s).astype(dtype) for s in (shape[-1:], shape, shape)]

    def function(*inputs):
        r = random.Random(seed)
        values = steps(r, list(inputs), 9)
        return [values[-1], *r.sample(values[len(inputs) :], 3)]

    return function, args
