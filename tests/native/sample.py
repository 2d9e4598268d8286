"""A few calls of each kind, short and threaded, for the quick checks to record."""

import jax
import jax.numpy as jnp
import numpy as np

import jax_ops as jo
from jax_ops.checks import samples
from support.map_reduce_cases import mapped

jax.config.update("jax_num_cpu_devices", 2)


def array(dtype, *shape):
    return samples.uniform(np.dtype(dtype), -9, 9, np.prod(shape)).reshape(shape)


def on_views(x):
    """`x` has three axes."""
    v = jo.view(x)
    ids = jnp.arange(len(x)) % 5 - 1
    for w in (v, v.transpose(2, 0, 1), v[::-1, 1:, ::2]):
        yield jo.subtract(w, w[:1])
        yield jo.sum(w, (0, 2))
        yield jo.mean(w, 1)
        yield jo.cumsum(w, 1)
        yield jo.matmul(w, w[0, :3].T)
    yield jo.where(jo.equal(x, 1), x, x[0, 0])
    yield jo.exp(jo.as_strided(x, (5, 3), (2, 1), 1))
    yield jo.negative(jo.square(x), inplace=0)
    yield jo.max(jo.real(x), 2)
    yield jo.sum(x)
    yield jo.segment_sum(x, ids, 3)
    yield jo.gemm(x[0], v[1].T, x[0, 0, 0], alpha=2, beta=3)
    yield jo.matmul(x.ravel(), x.ravel())
    yield jo.gemm(x[0], v[1].T, x[0, 0, 0], alpha=2, beta=3, exact=True)
    yield jo.matmul(v[:, :2, :5], v[:, :5, :2], exact=True)
    yield jo.matmul(x.ravel(), x.ravel(), exact=True)


def row_functions(x):
    value, pullback = jax.vjp(lambda x: jo.softmax(x, where=x > -5), x)
    return pullback(value), jo.var(jo.view(x).T, 0, ddof=1), jax.jvp(jo.vector_norm, [x], [x])


def across_shards(x):
    """With whole numbers for terms, even the totals are the same on every machine."""
    sharded = jax.device_put(x, jax.NamedSharding(jax.make_mesh((2,), ("x",)), jax.P("x")))
    ids = np.arange(len(x)) % 5 - 1
    turned = jo.view(sharded).T
    # The two shards' totals cancel, so they need accumulators too.
    a, b = (jax.device_put(np.vstack([x, sign * x]), sharded.sharding) for sign in (1, -1))
    exact = jo.gemm(jo.view(a).T, b, alpha=3, exact=True)
    return jo.mean(sharded, 0), jo.segment_sum(sharded, ids, 3), jo.matmul(turned, sharded), exact


def program(x, y):
    return jo.sum(jo.tanh(jo.fma(x, y, 1.0)), 1), jo.pow(jo.abs(x), y)


with jax.enable_x64():
    calls = jax.jit(lambda x: list(on_views(x)))
    results = [calls(array(dtype, 4, 7, 19)) for dtype in ("int8", jnp.bfloat16, "complex128")]
    results.append(calls(array("float32", 9, 130, 301)))
    results.append(jax.jit(program)(array("float64", 33, 70), array("float64", 70)))
    results.append(jo.segment_sum(array("float32", 9), jnp.arange(9) % 4, 3))
    results.append(jo.segment_sum(array("float64", 5000, 3), jnp.arange(5000) % 9, 8))  # On a grid.
    # Too large for the cache; grouped by ranges of segments, sparsely and densely; then sorted.
    for dtype, rows, width, count in (
        ("float64", 20_000, 1, 70_000),
        ("float32", 50, 1, 90_000),
        ("float64", 9000, 3, 40_000),
        ("float32", 50, 33, 300),
    ):
        terms = samples.hard_terms(np.dtype(dtype), rows, width)
        ids = samples.uniform(np.dtype("int32"), -9, count / 2, rows)
        results.append(jo.segment_sum(terms, ids, count))
    for shape, axes in (((5, 9), (1,)), ((6, 9, 5), (0, 2)), ((600, 500), (0,))):
        case = mapped("sum", "float32", shape, axes)
        results.append(jax.jit(case.fused)(*case.bases))
    for dtype, shape in (("float32", (40, 5)), (jnp.bfloat16, (3, 70)), ("float64", (1, 70_000))):
        results.append(jax.jit(row_functions)(array(dtype, *shape)))
    results += [across_shards(array("int8", 600, 5).astype(t)) for t in ("float32", "complex64")]
    jax.block_until_ready(results)
