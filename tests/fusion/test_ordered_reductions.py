"""Products, scans, scatters and collectives in strict mode: JAX's meaning, in our fixed trees."""

import functools

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

import jax_ops as jo
from forced import assert_like_jit
from support.helpers import assert_same_bits

strict = functools.partial(jo.fuse, strict=True)
RANDOM = np.random.default_rng(0)
DTYPES = ["bfloat16", "float32", "float64", "complex64"]


def exact_values(dtype, *shape):
    """Their products and sums round in no dtype, whatever the order."""
    parts = RANDOM.choice([1, -1, 1, 2, 0.5, -1], (2, *shape))
    return jnp.asarray(
        parts[0] * np.where(parts[1] == 2, 1j, 1) if dtype == "complex64" else parts[0], dtype
    )


def tree(op, terms):
    """As docs/fusion.md has it: the longest run of 2^k terms first, then the rest."""
    if len(terms) == 1:
        return terms[0]
    half = 1 << (len(terms) - 1).bit_length() - 1
    return op(tree(op, terms[:half]), tree(op, terms[half:]))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions_and_scans_mean_what_jaxs_do(dtype, x64):
    def f(x):
        scans = [
            scan(x, 1, reverse)
            for scan in (lax.cumprod, lax.cummax, lax.cummin)
            for reverse in (False, True)
        ]
        results = [jnp.prod(x, (0, 2)), jnp.prod(x[:0], 0), x.max(1), x.min((0, 1)), *scans]
        return [
            jnp.abs(y) + 2 * y.real + 4 * y.imag for y in results
        ]  # XLA's complex zeros have other signs.

    assert_like_jit(strict, f, exact_values(dtype, 2, 7, 3), tolerance=0)


@pytest.mark.parametrize("length", [1, 2, 7, 13, 100])
def test_the_documented_trees(length):
    x = RANDOM.uniform(0.5, 1.7, length).astype(np.float32)
    assert_same_bits(strict(jnp.prod)(x), tree(np.multiply, x))
    indices = np.zeros(length, np.int32)
    scattered = strict(
        lambda y: jnp.float32([3, 5]).at[jnp.r_[1, indices, 1]].multiply(jnp.r_[2, y, 2])
    )(x)
    assert_same_bits(scattered, np.float32([np.float32(3) * tree(np.multiply, x), 20]))

    def prefix(count):
        """Runs of 2^k terms, from the longest down, are joined from left to right."""
        last = count & -count
        run = tree(np.multiply, x[count - last : count])
        return run if last == count else prefix(count - last) * run

    assert_same_bits(strict(jnp.cumprod)(x), np.float32([prefix(n + 1) for n in range(length)]))


def test_products_and_log_sums_are_as_accurate_as_xlas():
    x = RANDOM.uniform(0.9, 1.11, (40, 3000)).astype(np.float32)
    with gmpy2.context(precision=200):
        products = np.array([float(np.prod(list(map(gmpy2.mpfr, row.tolist())))) for row in x])
    logs = np.logaddexp.accumulate(np.float64(300 * x), 1)
    for f, want in [
        (lambda x: x.prod(1), products),
        (lambda x: lax.cumlogsumexp(300 * x, 1), logs),
    ]:
        ours, xlas = (np.abs(run(f)(x) / want - 1).max() for run in (strict, jax.jit))
        assert ours <= 4 * xlas


def test_scans_keep_subnormals_zeros_infinities_and_nan():
    tiny = 1e-45
    x = np.float32([-np.inf, -tiny, -0.0, 0, -0.0, tiny, np.nan, 1])
    assert_same_bits(
        strict(lax.cummax)(x), np.float32([-np.inf, -tiny, -0.0, 0, 0, tiny, np.nan, np.nan])
    )
    assert_same_bits(
        strict(lax.cumlogsumexp)(np.float32([-np.inf, -np.inf, 2])),
        np.float32([-np.inf, -np.inf, 2]),
    )


def test_a_reducer_of_the_users_may_be_variadic_and_need_not_commute():
    def affine(first, second):
        return first[0] * second[0], first[1] * second[0] + second[1]

    a, b = exact_values("float32", 3, 11), exact_values("float32", 3, 11)
    got = strict(lambda a, b: lax.reduce((a, b), (np.float32(1), np.float32(0)), affine, (1,)))(
        a, b
    )
    want = functools.reduce(affine, zip(a.T, b.T, strict=True))
    assert_same_bits(np.array(got), np.array(want))


def branching_sum(a, b):
    return lax.cond(b < 0, lambda: np.float32(0), lambda: b) + a


def looping_sum(a, b):
    return lax.while_loop(lambda s: s[0] < b, lambda s: (s[0] + 1, s[1] + 1), (0 * b, a))[1]


def scanning_sum(a, b):
    return a + lax.fori_loop(0, 4, lambda _, total: total + b / 4, np.float32(0))


@pytest.mark.parametrize("reducer", [branching_sum, looping_sum, scanning_sum])
def test_a_reducer_may_hold_control_flow_on_any_mesh(reducer):
    def f(x):
        return lax.reduce(x, np.float32(0), reducer, (1,))

    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    with jax.set_mesh(jax.make_mesh((4,), ("i",))):
        for function in (f, jax.shard_map(f, out_specs=P("i"))):
            assert_same_bits(strict(function)(jax.device_put(x, P("i"))), x.sum(1))


ROWS = np.array([1, -1, 7, 1, -9, 0, 1])


@pytest.mark.sampled(6)
@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_scatter_means_what_jaxs_does(dtype, mode, x64):
    def f(x, y):
        results = [
            x.at[ROWS].apply(lambda v: 2 * v + 1, mode=mode),
            x.at[ROWS[0], 1:].add(y[0, 1:], mode=mode),
        ]
        for name in ("multiply", "max", "min"):

            def update(x, key, new, name=name):
                return getattr(x.at[key], name)(new, mode=mode)

            results += [update(x, ROWS, y), update(x, (ROWS, slice(1, 3)), y[:, :2])]
            results.append(jax.vmap(update, (0, None, 0))(x, ROWS[:4], y[:5]))
        return [y.real + 4 * y.imag for y in results]

    assert_like_jit(strict, f, exact_values(dtype, 5, 4), exact_values(dtype, 7, 4), tolerance=0)


def test_scattered_extremes_keep_subnormals_zeros_and_nan():
    x, ids = np.float32([0, -0.0, 1, 1e-45, -0.0]), np.array([0, 1, 2, 2, 3])
    updates = np.float32([1e-45, 0, -np.nan, 5, 3e-45])
    greatest, least = strict(lambda x: (x.at[ids].max(updates), x.at[ids].min(updates)))(x)
    assert_same_bits(greatest, np.float32([1e-45, 0, np.nan, 3e-45, -0.0]))
    assert_same_bits(least, np.float32([0, -0.0, np.nan, 1e-45, -0.0]))


def test_gradients_and_batches(x64):
    def f(x):
        graph = (
            jax.ops.segment_max(x, ROWS % 3, 3).sum() + jax.ops.segment_min(x, ROWS % 3, 3).sum()
        )
        return (
            jnp.prod(x)
            + jnp.cumprod(x).sum()
            + lax.cumlogsumexp(x).sum()
            + lax.cummax(x).sum()
            + graph
        )

    assert_like_jit(
        strict, jax.vmap(jax.value_and_grad(f)), RANDOM.normal(size=(2, 7)), tolerance=1e-12
    )


@pytest.mark.parametrize("aggregate", [True, False])
def test_an_approximate_top_k_is_exact(aggregate):
    def f(x):
        return [
            top(x, 3, 0, aggregate_to_topk=aggregate)
            for top in (lax.approx_max_k, lax.approx_min_k)
        ]

    assert_like_jit(strict, f, RANDOM.normal(size=(300, 2)).astype(np.float32), tolerance=0)


@pytest.mark.parametrize("check_vma", [True, False])
def test_collectives(check_vma):
    mesh = jax.make_mesh((4,), ("i",))

    @jax.shard_map(
        mesh=mesh, in_specs=P("i"), out_specs=(P(), P(), P("i"), P("i")), check_vma=check_vma
    )
    def f(x):
        scattered = (
            lax.psum_scatter(x, "i", scatter_dimension=1, tiled=tiled) for tiled in (True, False)
        )
        return lax.pmax(x, "i"), lax.pmin(x, "i"), *scattered

    x = np.float32(
        [[1e20, 1e-45, 3, -0.0], [1, 0, 4, -0.0], [-1e20, -1e-45, 5, 0], [2, 0, 6, -0.0]]
    )
    greatest, least, *sums = strict(f)(jax.device_put(x, jax.NamedSharding(mesh, P("i"))))
    assert_same_bits(greatest, np.float32([[1e20, 1e-45, 6, 0]]))
    assert_same_bits(least, np.float32([[-1e20, -1e-45, 3, -0.0]]))
    assert [np.ravel(y).tolist() for y in sums] == [[3, 0, 18, 0]] * 2


def test_the_traced_program_grows_with_the_logarithm_of_the_length():
    def size(length):
        f = strict(lambda x: (x.prod(), lax.cummax(x), x.at[jnp.argsort(x)].multiply(x)))
        return f.lower(jax.ShapeDtypeStruct((length,), np.float32)).as_text().count("\n")

    assert size(2**16) < 2.2 * size(2**8)
