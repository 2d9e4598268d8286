"""Random ops on random views under random shardings give the bits of one device."""

import math
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from support.helpers import FULL, assert_same_bits
from support.meshes import KINDS, make_mesh, put, telling

LENGTHS = [1, 2, 3, 4, 4, 5, 6, 8, 8]
DTYPES = [np.float32] * 5 + [jnp.bfloat16, jnp.float8_e5m2, np.complex64]


def random_view(rng, shape):
    """The shape of a base, and a function that makes a view of this shape from it."""
    kind = rng.choice(["plain", "sliced", "sliced", "sliced", "strided", "reshaped"])
    if kind == "plain":
        return shape, lambda x: x
    if kind == "reshaped" and shape:
        base, make = random_view(rng, (math.prod(shape[:2]), *shape[2:]))
        return base, lambda x: jo.view(make(x)).reshape(shape)
    if kind == "strided":
        strides = [rng.randint(-3, 3) for _ in shape]
        reaches = [max(n - 1, 0) * stride for n, stride in zip(shape, strides, strict=True)]
        offset = -sum(min(reach, 0) for reach in reaches)
        rows = sum(map(abs, reaches)) // 4 + 1
        return (rows, 4), lambda x: jo.as_strided(x, shape, strides, offset)

    order = rng.sample(range(len(shape)), len(shape))
    base, key = [], []
    for axis in np.argsort(order):
        length = 1 if rng.random() < 0.2 else shape[axis]
        step, start = rng.choice([1, 1, 1, -1, 2, -2]), rng.choice([0, 0, 1, 2])
        base.append(start + length * abs(step) + rng.choice([0, 0, 1, 2]))
        picks = range(start, start + length * abs(step))[::step]
        key.append(slice(picks.start, None if picks.stop < 0 else picks.stop, step))
        key[-1] = key[-1] if length else slice(0)
    if rng.random() < 0.3:
        at = rng.randint(0, len(base))
        base.insert(at, 4)
        key.insert(at, rng.randrange(4))
    return tuple(base), lambda x: jo.view(x)[tuple(key)].transpose(order).broadcast_to(shape)


def random_call(rng, is_complex):
    """A function, and the shapes of its operands. Integer ids come last, if it takes any."""
    shape = tuple(rng.choice(LENGTHS) for _ in range(rng.randint(1, 3)))
    kind = rng.choice(["unary", "binary", "reduce", "cumsum", "segments", "matmul", "gemm"])
    if kind not in ("reduce", "cumsum") and rng.random() < 0.05:
        shape = (*shape[:-1], 0)

    def narrower(shape):
        return tuple(rng.choice([n, n, 1]) for n in shape)[rng.choice([0, 0, 1, len(shape)]) :]

    if kind == "unary":
        return rng.choice([jo.contiguous, jo.negative, jo.sin]), [shape], None
    if kind == "binary":
        return rng.choice([jo.add, jo.multiply]), rng.sample([shape, narrower(shape)], 2), None
    if kind == "reduce":
        op = rng.choice([jo.sum, jo.mean] + [jo.max, jo.min] * (not is_complex))
        axes, keep = rng.sample(range(len(shape)), rng.randint(0, len(shape))), rng.random() < 0.3
        return lambda x: op(x, axes, keepdims=keep), [shape], None
    if kind == "cumsum":
        axis = rng.choice([None, *range(len(shape))])
        return lambda x: jo.cumsum(x, axis), [shape], None
    if kind == "segments":
        count = rng.choice([1, 3, 4])
        return lambda x, ids: jo.segment_sum(x, ids, count), [shape], shape[: rng.randint(0, 2)]
    batch, (m, k, n) = shape[1:], (rng.choice(LENGTHS) for _ in range(3))
    pair = [
        (*own, *rest)
        for own, rest in zip(rng.sample([batch, narrower(batch)], 2), [(m, k), (k, n)], strict=True)
    ]
    if kind == "matmul":
        return jo.matmul, rng.choice([pair, pair, [pair[0], (k,)], [(k,), pair[1]]]), None
    gemm = lambda a, b, c, alpha: jo.gemm(a, b, c, alpha=jo.contiguous(alpha), beta=2)  # noqa: E731
    return gemm, [*pair, narrower((*batch, m, n)), ()], None


def random_spec(rng, mesh, shape, names, uneven=False):
    spec = [()] * len(shape)
    for name in rng.sample(names, len(names)) if shape else []:
        axis = rng.randrange(len(shape))
        parts = math.prod(mesh.shape[own] for own in (*spec[axis], name))
        if rng.random() < 0.85 and (
            shape[axis] % parts == 0 or (uneven and 2 * shape[axis] > parts)
        ):
            spec[axis] += (name,)
    return [entry or None for entry in spec]


def random_case(rng):
    """A function of several arrays, of which the first `count` are differentiable."""
    dtype = rng.choice(DTYPES)
    call, shapes, ids_shape = random_call(rng, dtype == np.complex64)
    bases, makers = zip(*(random_view(rng, shape) for shape in shapes), strict=True)
    shapes = [*bases, *[ids_shape] * (ids_shape is not None)]

    def function(*arrays):
        viewed = [make(x) for make, x in zip(makers, arrays, strict=False)]
        return call(*viewed, *arrays[len(viewed) :])

    if rng.random() < 0.5:
        axes = [rng.choice([None, 0, rng.randint(0, len(shape))]) for shape in shapes]
        axes[rng.randrange(len(axes))] = 0
        shapes = [
            shape if at is None else (*shape[:at], 4, *shape[at:])
            for shape, at in zip(shapes, axes, strict=True)
        ]
        function = jax.vmap(function, axes)
    if rng.random() < 0.2:
        function = jo.fuse(function, strict=True)
    arrays = [telling(s, i, dtype if i < len(bases) else np.int32) for i, s in enumerate(shapes)]
    return function, arrays, len(bases)


INDEXES_A_SHARDED_AXIS = [144, 624, 630, 807, 828]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("seed", range(900) if FULL else [*range(20), *INDEXES_A_SHARDED_AXIS])
def test_values_and_gradients_are_those_of_one_device(seed):
    rng = random.Random(seed)
    function, arrays, count = random_case(rng)
    result = jax.eval_shape(function, *arrays)
    cotangent = telling(result.shape, 9, result.dtype)
    chained = rng.random() < 0.3  # Shardings then flow from the gradients to the value.
    mesh = make_mesh(list(KINDS)[seed % 3], rng.choice([(2, 2), (2, 2), (4, 1), (1, 4)]))

    def with_gradients(constrain, cotangent, *arrays):
        arrays = list(map(constrain, arrays))
        value, pullback = jax.vjp(lambda *xs: function(*xs, *arrays[count:]), *arrays[:count])
        like = jax.typeof(value).sharding
        cotangent = jax.reshard(cotangent, like) if like.mesh.explicit_axes else cotangent
        gradients = pullback(jo.negative(value) if chained else constrain(cotangent))
        return list(map(constrain, [value, *gradients]))

    def unevenly(x):
        """In `jit`, automatic axes may split unevenly, up to the limit in docs/sharding.md."""
        if mesh.explicit_axes or rng.random() < 0.4:
            return x
        spec = random_spec(rng, mesh, x.shape, mesh.axis_names, uneven=True)
        return jax.lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P(*spec)))

    wanted = jax.jit(lambda *xs: with_gradients(lambda x: x, *xs))(cotangent, *arrays)
    for _ in range(3000):  # Four operands seldom draw the same sharding for a mapped axis.
        given = [
            put(x, mesh, *random_spec(rng, mesh, x.shape, mesh.axis_names))
            for x in (cotangent, *arrays)
        ]
        with jax.set_mesh(mesh if rng.random() < 0.7 else None):
            try:
                traced = jax.jit(lambda *xs: with_gradients(unevenly, *xs)).trace(*given)
            except ValueError as error:  # Explicit shardings must agree, for us and for vmap.
                if re.search("conflict|sharded the same|Unmapped values", str(error)):
                    continue
                raise
            assert "@jax_ops_" in traced.lower(lowering_platforms=("cuda",)).as_text()
            got = traced.lower().compile()(*given)
        for own, want in zip(got, wanted, strict=True):
            assert_same_bits(own, want)
        return
    pytest.fail("no shardings agreed")
