"""Strict QR, `eigh` and `svd`: conventions, parameters, convergence and edge cases."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.lax import linalg

import jax_ops as jo
from hard_matrices import adjoint, general, hermitian
from linalg_cases import CASES
from support.helpers import FULL, assert_same_bits

strict = functools.partial(jo.fuse, strict=True)
pytestmark = pytest.mark.usefixtures("x64")


def awkward_bands(count, n, dtype):
    """Upper bidiagonal matrices of zeros, near ties and every size, on which iterations stall."""
    rng, info, shape = np.random.default_rng(n), np.finfo(dtype), (2, count, n)
    ulps = rng.integers(-6, 7, shape) * float(info.eps) / 2
    sizes = 2.0 ** (rng.random(shape) ** 2 * (info.minexp - info.nmant))
    kinds = np.stack([0 * ulps, 1 + ulps, ulps, sizes, rng.standard_normal(shape)])
    # Each band of each matrix draws from two kinds.
    pairs = rng.integers(len(kinds), size=(2, 2, count, 1))
    chosen = np.where(rng.random(shape) < 0.7, *pairs)
    d, e = np.take_along_axis(kinds, chosen[None], 0)[0] * rng.choice([-1, 1], shape)
    bands = d[..., None] * np.eye(n) + e[..., None] * np.eye(n, k=1)
    largest = abs(bands).max((1, 2), keepdims=True)
    return (bands / np.where(largest == 0, 1, largest)).astype(dtype)


@pytest.mark.parametrize("name", ["eigh", "svd"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64] if FULL else [np.float32])
@pytest.mark.parametrize("n", [2, 3, 6, 12] if FULL else [6])
def test_the_iteration_converges_at_any_scale_with_our_signs(name, dtype, n):
    a, info = awkward_bands(20_000 if FULL else 2_000, n, dtype), np.finfo(dtype)
    a = a + adjoint(np.triu(a, 1)) if name == "eigh" else a
    function, _, errors, *_ = CASES[name]
    function = strict(function)
    found = [np.array(x) for x in function(a)]
    ours, theirs = (
        np.max(errors(a, *map(np.asarray, x)), 1) for x in (found, CASES[name].function(a))
    )
    assert (ours <= 4 * theirs).all(), (ours, theirs)
    assert ((found[0][:, 0] if name == "eigh" else found[2][..., 0]) >= 0).all()

    ordinary = general(n, n, dtype)[0]
    a[:5] = ordinary + ordinary.T
    scales = 2.0 ** np.array([0, info.maxexp - 6, info.minexp + 12])
    a[:3] *= scales[:, None, None].astype(dtype)
    a[3:5, -1, 0] = np.nan, np.inf
    for i, x in enumerate(map(np.asarray, function(a))):
        for j, scale in enumerate(scales.astype(dtype)):
            assert_same_bits(x[j], x[0] * scale if i == 1 else x[0])
        assert np.isnan(x[3:5]).all()
        assert_same_bits(x[5:], found[i][5:])


def test_eigh_reads_one_triangle_and_gives_a_subset():
    a = hermitian(5, np.complex128)[0]
    spoiled = np.where(np.tri(5, k=-1), np.nan, a + 1j * np.eye(5))
    options = {"lower": False, "symmetrize_input": False, "subset_by_index": (1, 3)}
    vectors, values = strict(functools.partial(linalg.eigh, **options))(spoiled)
    np.testing.assert_allclose(values, scipy.linalg.eigvalsh(a)[1:3], rtol=1e-13)
    np.testing.assert_allclose(a @ vectors, vectors * values[None], atol=1e-14)
    assert_same_bits(vectors[0], abs(vectors[0]).astype(complex))


def test_singular_values_alone_keep_the_small_ones_of_graded_columns():
    a = general(5, 4, np.float32)[0] * np.float32(2.0 ** (-10.0 * np.arange(4)))
    options = {"compute_uv": False, "full_matrices": False, "subset_by_index": (1, 4)}
    found = strict(functools.partial(linalg.svd, **options))(a)
    np.testing.assert_allclose(found, scipy.linalg.svdvals(np.float64(a))[1:], rtol=1e-5)


def test_reflections_are_stored_and_applied_as_in_lapack():
    def use(a, c):
        packed, taus = jnp.linalg.qr(a, mode="raw")
        found = [packed, taus, linalg.householder_product(packed.T, taus[:2])]
        for transpose in (False, True):
            found.append(linalg.ormqr(packed.T, taus, c, transpose=transpose))
        found.append(linalg.ormqr(packed.T, taus, c, left=False))
        return found, linalg.tridiagonal(c, lower=False)

    a, c = general(4, 3, np.complex128)[0], general(4, 4, np.complex128)[0]
    for x, y in zip(*(jax.tree.leaves(f(use)(a, c)) for f in (strict, jax.jit)), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-14, strict=True)


def test_pivoting_inside_a_product_with_q():
    def use(a, c):
        return jax.scipy.linalg.qr_multiply(a, c, pivoting=True)

    a, c = general(4, 4, np.float64)[0], np.arange(4.0)
    for x, y in zip(strict(use)(a, c), scipy.linalg.qr_multiply(a, c, pivoting=True), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-14)


SMALLEST = [(1, 1), (0, 0), (0, 2, 2), (3, 0)]


@pytest.mark.parametrize("shape", [*SMALLEST, (3, 1), (1, 2)] if FULL else SMALLEST)
def test_the_smallest_matrices_are_as_in_jax(shape):
    def use(a):
        found = [linalg.lu(a), linalg.qr(a), jax.tree.map(abs, linalg.svd(a))]
        if shape[-1] == shape[-2]:
            found += [linalg.cholesky(a), linalg.eigh(a), linalg.triangular_solve(a, a)]
        if shape == (1, 1):
            found += [linalg.tridiagonal(a), linalg.hessenberg(a)]
            found.append(linalg.tridiagonal_solve(a[0], a[0], a[0], a))
        return jax.tree.leaves(found)

    a = np.full(shape, 4.0)
    for x, y in zip(strict(use)(a), jax.jit(use)(a), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-14, strict=True)
