"""What compiled code does itself, beside XLA or an exact oracle."""

import itertools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from jax_ops.compiler import arithmetic
from jax_ops.core import dtypes
from jax_ops.native.kernels import KERNELS
from support.compiling import by_engine, compiled
from support.helpers import assert_same_bits


def assert_all_same(got, want):
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert_same_bits(ours, theirs)


def edges(dtype):
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype in dtypes.INTEGERS:
        info, small = np.iinfo(dtype), [-1, 0, 1, 2, 7, 8, 31, 32, 64, -100]
        return np.array([info.min, info.max, info.max - 1, *np.array(small).astype(dtype)], dtype)
    info = jnp.finfo(dtype)
    sizes = [0, 0.5, 1, 1.00390625, 2.5, 255.5, 2.0**31, 2.0**63, np.inf, np.nan]
    sizes += [float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)]
    return np.array([*sizes, *np.negative(sizes)]).astype(dtype)


def pairs(dtype):
    return [
        np.array(x, dtype) for x in zip(*itertools.product(edges(dtype), repeat=2), strict=True)
    ]


SOME_DTYPES = list(map(np.dtype, ["int8", "uint16", "int32", "uint64", "float32", "float64"]))


@pytest.mark.parametrize("dtype", SOME_DTYPES, ids=str)
def test_each_inlined_op_has_the_bits_of_its_kernel(dtype, x64):
    names = [x for x in KERNELS if arithmetic.has(x, dtype) and dtype in KERNELS[x].results]
    assert len(names) > 25

    def every_op(x, y):
        found = {
            name: getattr(jo, name)(*(x, y, x[::-1])[: KERNELS[name].arity])
            for name in names
            if name != "where"
        }
        return found, jo.where(x < y, x, y)

    x, y = pairs(dtype)
    assert_all_same(compiled(every_op, x, y), every_op(x, y))


@pytest.mark.parametrize("dtype", [*SOME_DTYPES, np.dtype(bool), arithmetic.BFLOAT16], ids=str)
def test_each_cast_has_the_bits_of_its_kernel(dtype, x64):
    def every_cast(x):
        return [jo.astype(x, target) for target in dtypes.ALL if target != dtype]

    x = pairs(dtype)[0]
    assert_all_same(compiled(every_cast, x), every_cast(x))


@pytest.mark.parametrize("dtype", SOME_DTYPES[:4], ids=str)
def test_integer_primitives_have_the_edges_of_xla(dtype, x64):
    def function(x, y):
        shifts = (lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
        found = [op(x, y) for op in (lax.div, lax.rem, *shifts)]
        folds = [op(x, (0,)) for op in (lax.reduce_and, lax.reduce_or, lax.reduce_xor)]
        return found, folds, lax.clz(x), lax.population_count(x), x.sum(dtype=dtype), x.max()

    assert_all_same(compiled(function, *pairs(dtype)), jax.jit(function)(*pairs(dtype)))


@pytest.mark.parametrize("seed", [np.int32(-7), np.int64(2**40 + 3)])
def test_random_bits_are_those_of_jax(seed, x64):
    def function(seed):
        key = jax.random.fold_in(jax.random.key(seed), 5)
        keys = jax.random.split(key, (3, 7))
        bits = [jax.random.bits(key, (5, 1001), dtype) for dtype in dtypes.UNSIGNED]
        each = jax.vmap(lambda k: jax.random.randint(k, (3,), 0, 99))(keys[1])
        raw = jax.random.split(jax.random.key_data(key))
        return jax.random.key_data(keys), bits, each, raw, jax.random.uniform(keys[2, 0])

    assert_all_same(compiled(function, seed), jax.jit(function)(seed))


@pytest.mark.parametrize("index_dtype", [np.int8, np.uint32, np.int64])
def test_indices_are_clamped_or_dropped_as_xla_does(index_dtype, x64):
    def function(x, indices):
        def at(i):
            window = lax.dynamic_slice(x, (i, i), (3, 4))
            return window, lax.dynamic_update_slice(x, -window, (i, i))[-4:]

        taken = [x.at[indices].get(mode=mode) for mode in ("clip", "fill")]
        added = [x.at[indices].add(1, mode=mode) for mode in ("clip", "drop")]
        return lax.map(at, indices), taken, added

    args = np.arange(1200, dtype=np.int32).reshape(100, 12), edges(np.dtype(index_dtype))
    assert_all_same(compiled(function, *args), jax.jit(function)(*args))


def rounded(exact, dtype):
    """The nearest float, with ties to even."""
    near = dtype(float(exact))
    candidates = [np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))]
    is_odd = lambda x: int(x.view(f"uint{8 * x.itemsize}")) % 2  # noqa: E731
    return min(candidates, key=lambda x: (abs(Fraction(float(x)) - exact), is_odd(x)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [((37, 5), 1), ((9, 43), 1), ((43, 21), 0), ((1, 5003), 1)]
)
def test_a_sum_in_doubt_is_exact(shape, axis, dtype, x64):
    """Huge terms cancel, and leave a tie that a tiny term breaks, or does not."""
    rng, half = np.random.default_rng(0), np.finfo(dtype).eps / 2
    terms = np.zeros((shape[1 - axis], shape[axis]), dtype)
    for row in terms:
        huge = rng.normal(size=(len(row) - 3) // 2) * 2.0 ** rng.integers(0, 90)
        row[:] = rng.permutation([1, half, rng.choice([0, -1e-30, 1e-30]), *huge, *-huge])
    terms[1::8, 0], terms[2::8, :2], terms[3::8] = np.inf, (np.inf, -np.inf), -0.0

    got = compiled(lambda x: jo.sum(-x, axis), -(terms if axis else terms.T))
    with np.errstate(invalid="ignore"):
        want = [
            rounded(sum(map(Fraction, row.tolist())), dtype)
            if np.isfinite(row).all()
            else row.sum()
            for row in terms
        ]
    want[3::8] = [dtype(-0.0)] * len(want[3::8])
    assert_same_bits(got, np.array(want, dtype))


def test_each_member_of_a_mapped_loop_stops_by_itself():
    def collatz(n):
        step = lambda s: (jnp.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1)  # noqa: E731
        return lax.while_loop(lambda s: s[0] > 1, step, (n, 0))[1]

    starts = np.arange(1, 100, dtype=np.int32)
    assert_same_bits(compiled(jax.vmap(collatz), starts), jax.jit(jax.vmap(collatz))(starts))


def test_a_loop_holds_factorizations_sorts_and_large_products(x64):
    def function(a, b):
        def step(x, _):
            y = jnp.linalg.solve(a + jnp.eye(3), jnp.sort(x))
            return y, (b * y[0]) @ b.T

        return lax.scan(step, a[0], length=5)

    rng = np.random.default_rng(1)
    args = rng.normal(size=(3, 3)), rng.normal(size=(20, 300))
    assert_all_same(compiled(function, *args), by_engine(function, *args))
