"""Convolutions and ragged products in strict mode."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from jax import lax

import jax_ops as jo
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
from support.helpers import FULL, assert_same_bits
from support.meshes import make_mesh, put, telling

IMAGES = ("NHWC", "HWIO", "NHWC")


def convolve(x, kernel, strides=(1, 1), padding=((1, 1), (1, 1)), **options):
    return lax.conv_general_dilated(
        x, kernel, strides, padding, dimension_numbers=IMAGES, **options
    )


def random_convolution(rng):
    rank = int(rng.choice([0, 1, 1, 1, 2, 2, 3]))

    def draw(low, high, count=rank):
        return rng.integers(low, high + 1, count).tolist()

    batch, features, outputs, groups = draw(1, 3, 4)
    feature_groups, batch_groups = rng.permutation([1, groups]).tolist()
    most = 4 if rank < 2 else 2
    options = {
        "window_strides": draw(1, most),
        "padding": list(zip(draw(-2, 4), draw(-1, 4), strict=True)),
        "lhs_dilation": draw(1, most),
        "rhs_dilation": draw(1, most),
        "feature_group_count": feature_groups,
        "batch_group_count": batch_groups,
    }
    orders = [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)]
    shapes = (
        (batch * batch_groups, features * feature_groups, *draw(4, 8)),
        (outputs * groups, features, *draw(1, most + 1)),
    )
    operands = [
        whole_numbers(rng, shape).transpose(np.argsort(order))
        for shape, order in zip(shapes, orders, strict=False)
    ]
    numbers = lax.ConvDimensionNumbers(*orders)
    function = functools.partial(lax.conv_general_dilated, dimension_numbers=numbers, **options)
    return function, operands


@pytest.mark.parametrize("seed", seeds(6, 200))
def test_any_parameters(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 60)
    function, operands = random_convolution(np.random.default_rng(seed))
    assert_equal_to_jit(with_cotangents(function) if seed % 4 == 0 else function, *operands)


@pytest.mark.parametrize(
    ("dtype", "preferred"),
    [
        (jnp.bfloat16, None),
        (jnp.float8_e4m3fn, np.float32),
        (np.float16, np.float32),
        (np.float64, None),
        (np.complex64, None),
        (np.complex128, None),
    ],
)
@pytest.mark.usefixtures("x64")
def test_dtypes(dtype, preferred):
    rng = np.random.default_rng(0)
    x, kernel = (whole_numbers(rng, shape, dtype) for shape in [(2, 4, 4, 2), (2, 2, 2, 3)])
    assert_equal_to_jit(functools.partial(convolve, preferred_element_type=preferred), x, kernel)


def test_an_algorithm_sets_the_dtype_of_the_operands():
    x, kernel = telling((2, 4, 4, 2)), telling((2, 2, 2, 3), 1)
    narrow = (jo.astype(jo.astype(a, jnp.bfloat16), np.float32) for a in (x, kernel))
    got = strict(functools.partial(convolve, precision="BF16_BF16_F32"))(x, kernel)
    assert_same_bits(got, strict(convolve)(*narrow))


@pytest.mark.parametrize("block_elements", [4000, patches.BLOCK_ELEMENTS])
def test_the_order_is_a_matmul_over_features_and_then_taps_without_holes(
    block_elements, monkeypatch
):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", block_elements)
    x, kernel = telling((2, 4, 5, 70)), telling((3, 3, 70, 4), 1)
    got = strict(lambda *xs: convolve(*xs, padding=((0, 0), (1, 1)), lhs_dilation=(2, 1)))(
        x, kernel
    )
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
    for row, column in itertools.product(*map(range, got.shape[1:3])):
        taps = [tap for tap in range(3) if (row + tap) % 2 == 0]
        window = padded[:, [(row + tap) // 2 for tap in taps], column : column + 3]
        terms = np.moveaxis(window, 3, 1).reshape(2, -1)
        want = jo.matmul(terms, np.moveaxis(kernel[taps], 2, 0).reshape(-1, 4))
        assert_same_bits(np.asarray(got)[:, row, column], want)


def test_padding_meets_an_infinity_and_holes_do_not():
    x, kernel = np.ones((1, 4, 4, 2), np.float32), np.ones((3, 2, 2, 2), np.float32)
    x[0, 2, 2, 0], kernel[0, 0, 1, 0] = np.inf, np.inf

    def function(x, kernel):
        holes = convolve(x, kernel, padding="VALID", rhs_dilation=(1, 2))
        spread = convolve(x, kernel, padding=((0, 0), (0, 0)), lhs_dilation=(2, 2))
        return convolve(x, kernel), holes, spread

    assert_equal_to_jit(function, x, kernel)
    assert [np.isnan(y).any() for y in strict(function)(x, kernel)] == [True, False, False]


def test_empty_operands():
    def function(x, kernel):
        no_features = convolve(x[..., :0], kernel[:, :, :0])
        return convolve(x[:0], kernel), convolve(x[:, :0], kernel), no_features

    assert_equal_to_jit(function, np.ones((2, 3, 3, 2), "f"), np.ones((2, 2, 2, 3), "f"))


def test_vmap_changes_no_bit():
    xs, kernels = telling((3, 2, 4, 4, 5)), telling((3, 3, 3, 5, 2), 1)
    alone = [strict(convolve)(x, kernel) for x, kernel in zip(xs, kernels, strict=True)]
    assert_same_bits(strict(jax.vmap(convolve))(xs, kernels), np.stack(alone))


def test_the_worst_backward_error_is_within_four_times_xlas():
    rng = np.random.default_rng(0)
    function = functools.partial(lax.conv, window_strides=(1,), padding="VALID")
    ours, xlas = [], []
    for features, taps, outputs in [(1, 700, 1), (100, 7, 8)]:
        noise, weights = (
            rng.normal(size=(1, features, 900)),
            rng.normal(size=(outputs, features, taps)),
        )
        cancelling = 1e3 + noise, weights - weights.mean((1, 2), keepdims=True)
        for case in [(noise, weights), (abs(noise), abs(weights)), cancelling]:
            x, kernel = (a.astype(np.float32) for a in case)
            exact, size = (
                np.array(
                    [
                        scipy.signal.correlate(f(x[0], dtype=float), f(row, dtype=float), "valid")[
                            0
                        ]
                        for row in kernel
                    ]
                )
                for f in (np.positive, np.absolute)
            )
            for errors, wrap in [(ours, strict), (xlas, jax.jit)]:
                error = np.asarray(wrap(function)(x, kernel))[0] - exact
                errors.append(np.linalg.norm(error) / np.linalg.norm(size))
    assert max(ours) <= 4 * max(xlas)


def test_neither_the_program_nor_the_memory_grows_with_the_window():
    def transposed(taps):
        shapes = (1, 2, 4096), (2, 2, taps)
        function = lambda x, w: lax.conv_general_dilated(x, w, (1,), [(0, 0)], (taps // 512,))  # noqa: E731
        return function, *(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)

    short, long = (lowered_text(*transposed(taps)).count("\n") for taps in (2048, 65536))
    assert long < 1.2 * short
    x, kernel = (jax.ShapeDtypeStruct((n,), np.float32) for n in (1 << 20, 1 << 12))
    memory = jax.jit(strict(jnp.convolve)).lower(x, kernel).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 32 << 20  # All the windows would take 16 GiB.


def layers(x, kernel):
    grouped = convolve(x, kernel[:, :, :1], (2, 1), feature_group_count=2)
    return grouped, convolve(x, kernel, lhs_dilation=(2, 1))


@pytest.mark.parametrize("kind", MESH_KINDS)
def test_a_sharded_batch_stays_local(kind, monkeypatch):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 1000)
    assert_stays_sharded(kind, layers, telling((8, 5, 5, 2)), telling((4, 3, 2, 4), 1))


def test_the_gradient_of_a_kernel_has_the_bits_of_one_device():
    gradient = strict(jax.grad(lambda kernel, x: (convolve(x, kernel) ** 2).sum()))
    x, kernel, mesh = telling((8, 7, 7, 2)), telling((3, 3, 2, 4), 1), make_mesh("auto")
    assert_same_bits(gradient(kernel, put(x, mesh, ("x", "y"))), gradient(kernel, x))


def test_a_symbolic_batch():
    x, kernel = telling((3, 5, 5, 2)), telling((3, 3, 2, 4), 1)

    def lower(shape):
        operand = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
        checks = jo.export_checks()
        return jax.export.export(jax.jit(strict(convolve)), disabled_checks=checks)(operand, kernel)

    assert_same_bits(lower("n, 5, 5, 2").call(x, kernel), strict(convolve)(x, kernel))
    with pytest.raises(NotImplementedError, match="symbolic length"):
        lower("3, n + 5, 5, 2")


def ragged(a, b, sizes, inner, batch, axis, group=()):
    numbers = lax.RaggedDotDimensionNumbers((inner, batch), [axis], list(group))
    return lax.ragged_dot_general(a, b, sizes, numbers)


NONE, FIRST = ((), ()), ((0,), (0,))
RAGGED = {  # The shapes of a, b and the sizes; then the arguments of `ragged`.
    "rows": ((11, 3), (4, 3, 2), (4,), ((1,), (1,)), NONE, 0, [0]),
    "batches of rows": ((3, 2, 9, 2, 2), (3, 4, 2, 5), (3, 2, 4), ((3,), (2,)), FIRST, 2, [1]),
    "few rows": ((2, 3, 4), (2, 4, 9, 2), (2, 9), ((2,), (1,)), FIRST, 1, [2]),
    "terms": ((3, 11), (11, 2), (4,), ((1,), (0,)), NONE, 1),
    "batches of terms": ((2, 3, 9, 2), (9, 2, 3, 4), (2, 3, 4), ((1, 2), (2, 0)), ((0,), (1,)), 2),
    "batch": ((5, 2, 3), (5, 3, 4), (2,), ((2,), (1,)), FIRST, 0),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", RAGGED)
def test_ragged_products(name):
    a_shape, b_shape, sizes_shape, *numbers = RAGGED[name]
    rng = np.random.default_rng(0)
    a, b = whole_numbers(rng, a_shape), whole_numbers(rng, b_shape)

    def function(a, b, sizes):
        return ragged(a, b, sizes, *numbers)

    # The sizes are often 0, and may fall short of the length or run past it.
    for limit in (1, 2, 4, 5, 12):
        assert_equal_to_jit(function, a, b, rng.integers(0, limit, sizes_shape, np.int32))


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.complex64] if FULL else [jnp.bfloat16])
def test_a_ragged_group_has_the_bits_of_its_own_matmul(dtype):
    rng = np.random.default_rng(0)
    x, weights, cotangent = (
        (rng.normal(size=shape) * (1 + 2j if dtype == np.complex64 else 1)).astype(dtype)
        for shape in [(900, 3), (5, 3, 2), (900, 2)]
    )
    sizes = np.array([3, 600, 0, 17, 256], np.int32)

    def function(x, weights, cotangent, sizes):
        y, transpose = jax.vjp(lambda weights: lax.ragged_dot(x, weights, sizes), weights)
        return y, *transpose(cotangent)

    y, totals = map(np.asarray, strict(function)(x, weights, cotangent, sizes))
    for group, edges in enumerate(itertools.pairwise([0, *np.cumsum(sizes)])):
        rows = slice(*edges)
        assert_same_bits(y[rows], jo.matmul(x[rows], weights[group]))
        assert_same_bits(totals[group], jo.matmul(x[rows].T, cotangent[rows]))
    assert not y[sizes.sum() :].any()


def test_a_sharded_batch_of_ragged_rows_stays_local():
    def function(a):
        b = jnp.stack([a[:, :3], a[:, 3:]], 1)
        return ragged(a, b, np.array([4, 1], np.int32), ((2,), (2,)), FIRST, 1, [1])

    assert_stays_sharded("auto", function, telling((8, 6, 3)))


def test_inside_shard_map(monkeypatch):
    monkeypatch.setattr(patches, "BLOCK_ELEMENTS", 100)

    def function(x):
        kernel, sizes = telling((3, 3, 2, 2), 1), np.array([2, 3], np.int32)
        y = convolve(x, kernel, lhs_dilation=(5, 1))[:, :5, :, 0]
        return y, jnp.swapaxes(ragged(y, y, sizes, ((1,), (2,)), FIRST, 1), 0, 1)

    x, mesh, spec = telling((4, 2, 5, 2)), make_mesh("auto"), jax.P(("x", "y"))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec)
    jax.tree.map(assert_same_bits, strict(mapped)(put(x, mesh, *spec)), strict(function)(x))


def test_lowering_for_cuda():
    assert_runs_in_our_cuda_kernels(layers, telling((8, 5, 5, 2)), telling((4, 3, 2, 4)))
    experts = with_cotangents(lambda a, b: lax.ragged_dot(a, b, np.array([3, 2], np.int32)))
    assert_runs_in_our_cuda_kernels(experts, telling((6, 3)), telling((2, 3, 4)))
