"""Strict solves, Cholesky and LU: their documented orders, parameters and edge cases."""

import functools
import itertools

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from jax.lax import linalg

import jax_ops as jo
from hard_matrices import gaussian, general, hermitian
from support.helpers import FULL, assert_same_bits

strict = functools.partial(jo.fuse, strict=True)
NAN, INF = np.nan, np.inf


def reduced(c, xs, ys):
    """c less a sum of products, in float32, as docs/linear-algebra.md orders it."""
    with gmpy2.ieee(32):
        c = gmpy2.mpfr(float(c))
        for start in range(0, len(xs), 64):
            chain = gmpy2.mpfr(0)
            for x, y in zip(xs[start:][:64].tolist(), ys[start:][:64].tolist(), strict=True):
                chain = gmpy2.fma(x, y, chain)
            c -= chain
    return np.float32(c)


MODEL_SIZES = [5, 64, 70, 135] if FULL else [70]


@pytest.mark.parametrize("n", [*MODEL_SIZES, 200])
def test_substitution_has_its_documented_order(n):
    a, b = general(n, n, np.float32)[0] + 20 * np.eye(n, dtype="f4"), general(n, 1, np.float32)[0]
    x = np.zeros(n, np.float32)
    for i in range(n):
        x[i] = reduced(b[i, 0], a[i, :i], x[:i]) / a[i, i]
    assert_same_bits(strict(linalg.triangular_solve)(a, b, left_side=True, lower=True)[:, 0], x)
    backward = strict(linalg.triangular_solve)(np.flip(a), np.flip(b), left_side=True)
    assert_same_bits(backward[::-1, 0], x)


@pytest.mark.parametrize("n", MODEL_SIZES)
def test_cholesky_has_its_documented_order_and_reads_one_triangle(n):
    a = hermitian(n, np.float32, definite=True)[0]
    lower = np.zeros_like(a)
    for j, i in itertools.combinations_with_replacement(range(n), 2):
        rest = reduced(a[i, j], lower[i, :j], lower[j, :j])
        lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
    a[np.triu_indices(n, 1)] = NAN
    assert_same_bits(strict(linalg.cholesky)(a, symmetrize_input=False), lower)


@pytest.mark.parametrize("n", MODEL_SIZES)
def test_lu_has_its_documented_order(n):
    a = general(n + 3, n, np.float32)[0]
    lu, pivots = a.copy(), []
    for j in range(n):
        lu[j:, j] = [reduced(row[j], row[:j], lu[:j, j]) for row in lu[j:]]
        pivots.append(j + abs(lu[j:, j]).argmax())
        lu[[j, pivots[j]]] = lu[[pivots[j], j]]
        lu[j + 1 :, j] /= lu[j, j]
        lu[j, j + 1 :] = [reduced(column[j], lu[j, :j], column[:j]) for column in lu.T[j + 1 :]]
    found = strict(linalg.lu)(a)
    assert_same_bits(found[0], lu)
    assert found[1].tolist() == pivots


def test_every_kind_of_triangular_solve():
    rng = np.random.default_rng(0)
    a, b = gaussian(rng, (2, 4, 4), "c8").astype("c8")
    names = ["left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"]
    kinds = list(itertools.product([False, True], repeat=5))
    for kind in kinds if FULL else [kind for kind in kinds if sum(kind) % 2 and kind[3] != kind[4]]:
        options = dict(zip(names, kind, strict=True))
        is_read = np.tri(4, k=-options["unit_diagonal"], dtype=bool)
        spoiled = np.where(is_read if options["lower"] else is_read.T, a, np.complex64(NAN))
        found = strict(linalg.triangular_solve)(spoiled, b, **options)
        np.testing.assert_allclose(found, linalg.triangular_solve(a, b, **options), rtol=1e-4)


def assert_as_jax(function, *operands):
    found, expected = strict(function)(*operands), jax.jit(function)(*operands)
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-5, strict=True)


def test_cholesky_of_a_matrix_that_is_not_definite_is_nan():
    a = np.float32([[[4, 2], [2, last]] for last in (5, 1, 0, INF, NAN)])
    found = strict(linalg.cholesky)(a)
    failed = [[NAN, 0], [NAN, NAN]]
    expected = [[[2, 0], [1, 2]], failed, failed, [[2, 0], [1, INF]], failed]
    assert_same_bits(found, np.float32(expected))


def test_lu_of_singular_tied_and_infinite_matrices_is_as_in_jax():
    tied = [[1, 2, 0], [1, -2, 1], [-4, 0, 1]]  # After the first swap, rows 1 and 0 tie.
    spoiled = [np.diag([4, 2, x]) + np.eye(3, k=-1) for x in (INF, NAN)]
    assert_as_jax(linalg.lu, np.float32([tied, np.ones((3, 3)), np.zeros((3, 3)), *spoiled]))


def test_a_singular_triangle_spoils_only_later_unknowns():
    a = np.float32([[2, 0, 0], [1, 0, 0], [1, 1, 1]])
    found = strict(linalg.triangular_solve)(a, np.float32([2, 3, 1]), left_side=True, lower=True)
    assert_same_bits(found, np.float32([1, INF, -INF]))


def test_singular_tridiagonal_systems():
    below, above = np.float32([[NAN, 1]] * 2), np.float32([[1, NAN]] * 2)
    operands = below, np.float32([[1, 1], [0, 0]]), above, np.float32([[[1], [2]]] * 2)
    assert_as_jax(linalg.tridiagonal_solve, *operands)
    perturbed = functools.partial(linalg.tridiagonal_solve, perturb_singular=True)
    assert_as_jax(perturbed, *operands)
    zeros = np.zeros((2, 2), np.float32)
    assert np.isfinite(strict(perturbed)(zeros, zeros, zeros, 100 * operands[-1])).all()


def test_cholesky_update_of_subnormals_and_zeros():
    unit = np.float32(2.0**-140)
    found = strict(linalg.cholesky_update)(np.float32([[3, 5], [0, -2]]), np.float32([0, 0]))
    assert_same_bits(found, np.float32([[3, 5], [0, -2]]))
    found = strict(linalg.cholesky_update)(np.float32([[unit, 1], [0, 0]]), np.float32([unit, 1]))
    np.testing.assert_allclose(found[0, 1], 2**0.5, rtol=2e-7)


@pytest.mark.parametrize("inner", [0, 3])
def test_symmetric_product(inner):
    a, c = np.ones((2, 2, inner), np.float32), np.float32([[[2.0**-140, 1], [2, NAN]]] * 2)
    found = strict(functools.partial(linalg.symmetric_product, alpha=2.0, beta=0.5))(a, c)
    assert_same_bits(found, 2 * inner + c / 2)


def test_a_supplied_solve_is_run_with_its_own_constants():
    def solution(a, b):
        def solve(_, y):
            return y / jnp.diag(a), y.sum()

        def transposed(_, y):
            return y / a.sum(0), y.sum()

        x, total = lax.custom_linear_solve(lambda x: a @ x, b, solve, transposed, has_aux=True)
        return x.sum() + 0 * total

    a, b = np.diag(np.float32([2, 4])), np.float32([1, 3])
    assert_as_jax(jax.value_and_grad(solution, (0, 1)), a, b)


@pytest.mark.usefixtures("x64")
def test_solves_as_users_call_them():
    def use(a, b):
        factor = jax.scipy.linalg.cho_factor(a)
        solved = jax.scipy.linalg.cho_solve(factor, b)
        return solved, jnp.linalg.inv(a), jnp.linalg.slogdet(a)[1], jax.scipy.linalg.expm(-a / 8)

    a, b = hermitian(5, np.float64, definite=True)[0], np.arange(5.0)
    expected = [scipy.linalg.solve(a, b), scipy.linalg.inv(a), np.log(scipy.linalg.det(a))]
    for x, y in zip(strict(use)(a, b), [*expected, scipy.linalg.expm(-a / 8)], strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-12)
