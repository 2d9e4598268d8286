"""`reduce_window` and its derivatives in strict mode."""

import functools
import math
import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jax_ops.fusion.rules import patches
from signal_checks import (
    MESH_KINDS,
    assert_equal_to_jit,
    assert_runs_in_our_cuda_kernels,
    assert_stays_sharded,
    lowered_text,
    seeds,
    strict,
    whole_numbers,
    with_cotangents,
)
from support.compiling import engine_only
from support.helpers import assert_same_bits
from support.meshes import make_mesh, put, telling

STARTS = {lax.add: 0, lax.max: -np.inf, lax.min: np.inf}


def pool(op, x, *window):
    return lax.reduce_window(x, np.array(STARTS[op], x.dtype), op, *window)


def random_window(rng, lowest_padding=-1):
    """An operand with many ties, and the last five arguments of `reduce_window`."""
    rank = int(rng.integers(1, 4))

    def draw(low, high):
        return tuple(rng.integers(low, high + 1, rank).tolist())

    padding = tuple(zip(draw(lowest_padding, 2), draw(lowest_padding, 2), strict=True))
    x = whole_numbers(rng, draw(7, 9), limit=2)
    return x, (draw(1, 3), draw(1, 4), padding, draw(1, 2), draw(1, 2))


def with_special_values(rng, x):
    special = rng.choice(np.array([np.nan, np.inf, -np.inf, -np.inf], x.dtype), x.shape)
    return np.where(rng.random(x.shape) < 0.25, special, x)


@pytest.fixture(params=seeds(3, 60))
def rng(request, monkeypatch):
    if request.param % 2:
        monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 100)
    return np.random.default_rng(request.param)


def compose(first, second):
    """Maps t -> a t + b, one after the other: associative, but not commutative."""
    return first[0] * second[0], first[1] * second[0] + second[1]


def fold_each_window(step, start, x, window):
    """Folds `step(state, position)` over each window's elements of x, in row-major order.

    This is the oracle where the order shows. XLA's own order changes with the padding.
    """
    taps, strides, padding, base_dilation, window_dilation = map(np.array, window)
    shape = jax.eval_shape(lambda x: pool(lax.add, x, *window), x).shape
    states = np.empty(shape, object)
    for index in np.ndindex(shape):
        states[index] = start
        for tap in np.ndindex(*taps):
            dilated = index * strides + tap * window_dilation - padding[:, 0]
            position, in_hole = np.divmod(dilated, base_dilation)
            if not in_hole.any() and ((position >= 0) & (position < x.shape)).all():
                states[index] = step(states[index], tuple(position))
    return states


def test_reductions(rng):
    x, window = random_window(rng)
    special = with_special_values(rng, x)
    assert_equal_to_jit(lambda *xs: [pool(op, y, *window) for op in STARTS for y in xs], x, special)


def test_a_combiner_keeps_the_order_and_takes_its_start_once(rng):
    x, window = random_window(rng)
    signs = rng.choice(np.array([-1, 1], np.float32), x.shape)
    starts = np.float32(-1), np.float32(3)
    got = strict(lambda *xs: lax.reduce_window(xs, starts, compose, *window))(signs, x)
    want = fold_each_window(lambda state, i: compose(state, (signs[i], x[i])), starts, x, window)
    np.testing.assert_array_equal(np.stack(got, -1), np.array(want.tolist()))


def test_a_tangent_is_that_of_the_first_extreme(rng):
    x, window = random_window(rng)
    x, tangent = with_special_values(rng, x), whole_numbers(rng, x.shape)
    op, stays = [(lax.max, operator.ge), (lax.min, operator.le)][rng.integers(2)]

    def step(state, i):
        return state if stays(state[0], x[i]) else (x[i], tangent[i])

    _, got = strict(lambda *xs: jax.jvp(lambda x: pool(op, x, *window), xs[:1], xs[1:]))(x, tangent)
    want = fold_each_window(step, (STARTS[op], 0), x, window)
    np.testing.assert_array_equal(got, np.array(want.tolist())[..., 1])


def test_cotangents(rng):
    x, window = random_window(rng, lowest_padding=0)
    op = (lax.max, lax.min)[rng.integers(2)]

    def function(x):
        extreme = with_cotangents(lambda x: pool(op, x, *window[:4]))(x)
        return extreme, with_cotangents(lambda x: pool(lax.add, x, *window))(x)

    assert_equal_to_jit(function, with_special_values(rng, x))


def test_derivatives_of_long_windows(monkeypatch):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 500)
    rng = np.random.default_rng(0)
    x = whole_numbers(rng, (2, 13, 12), limit=20)
    x[0, 5, 5] = np.nan

    def function(x):
        largest = lambda x: pool(lax.max, x, (1, 9, 4), (1, 2, 3), "VALID")  # noqa: E731
        return jax.jvp(largest, (x,), (x[::-1],)), with_cotangents(largest)(x)

    assert_equal_to_jit(function, x)


def test_select_and_scatter(rng):
    x, (taps, strides, padding, _, _) = random_window(rng)
    window = taps, strides, padding, (1,) * x.ndim, (1,) * x.ndim
    chosen = fold_each_window(lambda i, j: i if i and abs(x[i]) > abs(x[j]) else j, (), x, window)
    source, want = whole_numbers(rng, chosen.shape), np.full_like(x, 7)
    for position, value in zip(chosen.flat, source.flat, strict=True):
        if position and value != 0:
            want[position] = value
    select, scatter = (
        jax.make_jaxpr(f)(np.float32(0), np.float32(0)).jaxpr
        for f in (lambda a, b: abs(a) > abs(b), lambda a, b: lax.select(b == 0, a, b))
    )
    function = functools.partial(
        lax.select_and_scatter_p.bind,
        select_jaxpr=select,
        select_consts=(),
        scatter_jaxpr=scatter,
        scatter_consts=(),
        window_dimensions=taps,
        window_strides=strides,
        padding=padding,
    )
    np.testing.assert_array_equal(strict(function)(x, source, np.float32(7)), want)


@pytest.mark.parametrize("dtype", [jnp.float8_e5m2, jnp.bfloat16, np.float64, np.complex64])
@pytest.mark.usefixtures("x64")
def test_dtypes(dtype):
    def function(x):
        pools = [lambda x, op=op: pool(op, x, (2,), (2,), "SAME") for op in STARTS]
        return [f(x) if dtype == np.complex64 else with_cotangents(f)(x) for f in pools]

    assert_equal_to_jit(function, whole_numbers(np.random.default_rng(0), (9,), dtype, 2))


def test_sums_are_exact_and_start_from_zero():
    x = np.array([3e38, 1e-45, -3e38, 1, 2**-24, 2**-24, -0.0, -0.0, -0.0], np.float32)
    sums = strict(lambda x: pool(lax.add, x, (3,), (1,), "VALID"))(x)
    assert_same_bits(sums, np.array([math.fsum(x[i : i + 3]) + 0 for i in range(7)], np.float32))

    # All three windows choose the middle element.
    peak = np.array([0, 0, 1e-45, 0, 0], np.float32)
    transpose = lambda x, y: jax.vjp(lambda x: pool(lax.max, x, (3,), (1,), "VALID"), x)[1](y)  # noqa: E731
    assert_same_bits(strict(transpose)(peak, x[:3])[0], peak)


def test_the_tree_of_a_combiner():
    x = telling((40, 5)) + np.float32(5)
    product = strict(lambda x: lax.reduce_window(x, np.float32(3), lax.mul, (1, 5), (1, 1)))(x)
    a, b, c, d, e = x.T
    assert_same_bits(product, (np.float32(3) * (((a * b) * (c * d)) * e))[:, None])


def test_empty_operands_and_scalars():
    def function(x):
        too_long = [pool(op, x, (5,), (1,), "VALID") for op in STARTS]
        only_padding = [pool(op, x[:0], (2,), (1,), [(2, 1)]) for op in STARTS]
        return too_long, only_padding, [pool(op, x[0], (), (), ()) for op in STARTS]

    assert_equal_to_jit(function, np.ones(3, np.float32))


def pools(x):
    window = (1, 3, 2), (1, 2, 2), "SAME"
    largest, transpose = jax.vjp(lambda x: pool(lax.max, x, *window), x)
    product = lax.reduce_window(x, np.float32(1), lambda a, b: jnp.where(a > 9, 9, a * b), *window)
    return largest, transpose(largest), pool(lax.add, x, *window), product


@pytest.mark.parametrize("kind", MESH_KINDS)
def test_a_sharded_batch_stays_local(kind, monkeypatch):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 300)
    assert_stays_sharded(kind, pools, telling((8, 6, 5)))


def test_inside_shard_map(monkeypatch):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 100)

    def function(x):
        long = jax.grad(lambda x: pool(lax.max, x, (1, 6, 5), (1, 2, 1), "SAME").sum())(x)
        return long, pools(x)

    x, mesh, spec = telling((8, 6, 5)), make_mesh("auto"), jax.P(("x", "y"))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec)
    jax.tree.map(assert_same_bits, strict(mapped)(put(x, mesh, *spec)), strict(function)(x))


def test_the_program_grows_with_the_logarithm_of_the_window():
    def lines(taps):
        def function(x):
            slopes = jax.grad(lambda x: pool(lax.max, x, (taps,), (3,), "VALID").sum())(x)
            return slopes, lax.reduce_window(x, np.float32(1), lax.mul, (taps,), (1,))

        return lowered_text(function, jax.ShapeDtypeStruct((1 << 20,), np.float32)).count("\n")

    assert lines(1 << 14) < 2 * lines(1 << 7)


@pytest.mark.parametrize("stride", [1, 1 << 30])
def test_the_gradient_of_a_global_maximum_takes_linear_time_and_memory(stride):
    x = np.arange(1 << 12, dtype=np.float32)
    gradient = strict(jax.grad(lambda x: pool(lax.max, x, x.shape, (stride,), "VALID").sum()))
    with engine_only():
        text = jax.jit(gradient).lower(x).as_text()
    assert text.count("stablehlo.while") == 1  # The search, with no loop over blocks.
    compiled = jax.jit(lambda x: gradient(x)).lower(x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 8 * x.nbytes
    np.testing.assert_array_equal(compiled(x), x == x[-1])


def test_lowering_for_cuda():
    assert_runs_in_our_cuda_kernels(pools, telling((8, 6, 5)))
