"""Each factorization and solve, with its seeded input and the measures of its error."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import linalg

from hard_matrices import (
    adjoint,
    distance,
    distance_from_unitary,
    gaussian,
    general,
    hermitian,
    solve_error,
    wide,
)


class Case(NamedTuple):
    function: Callable
    operands: Callable  # Takes a size and a dtype. Each operand is a stack.
    errors: Callable  # Takes the operands and then the results. Gives a list of backward errors.
    sample: tuple[int, str] = (5, "float32")  # The size and dtype that every run tests.
    takes_complex: bool = True


def _right_sides(a, dtype):
    return gaussian(np.random.default_rng(1), (*a.shape[:2], 3), dtype).astype(dtype)


def _triangular_system(n, dtype):
    a = np.linalg.cholesky(hermitian(n, dtype, definite=True).astype(np.result_type(dtype, float)))
    # One rounding can decide a graded system's error, ours or XLA's, so the worst needs many draws.
    a = np.tile(a, (8, 1, 1))
    return a.astype(dtype), _right_sides(a, dtype)


def _square_system(n, dtype):
    a = general(n, n, dtype)[:6]
    return a, _right_sides(a, dtype)


def _tridiagonal_system(n, dtype):
    below, middle, above = gaussian(np.random.default_rng(n), (3, 4, n), dtype).astype(dtype)
    middle[1] *= 2.0**-20  # Without pivoting this one would be unstable.
    below[2], middle[2], above[2] = -1, 2, -1
    return below, middle, above, _right_sides(middle, dtype)


def _tridiagonal_errors(below, middle, above, b, x):
    n = middle.shape[-1]
    a = sum(x[..., None] * np.eye(n, k=k) for k, x in enumerate([below, middle, above], -1))
    return [solve_error(a, x, b)]


def _lu_errors(a, lu, pivots, permutation):
    m, n = a.shape[-2:]
    k = min(m, n)
    np.testing.assert_array_equal(permutation, linalg.lu_pivots_to_permutation(pivots, m))
    lower, upper = np.tril(lu, -1)[..., :k] + np.eye(m, k), np.triu(lu)[..., :k, :]
    assert abs(lower).max() <= (1.42 if a.dtype.kind == "c" else 1)
    return [distance(np.take_along_axis(a, permutation[..., None], -2), lower, upper)]


def _update_operands(n, dtype):
    lower, b = _triangular_system(min(n, 12), dtype)  # XLA unrolls this one, and compiles slowly.
    return adjoint(lower), b[..., 0]


def _update_errors(r, w, updated):
    target = adjoint(wide(r)) @ wide(r) + wide(w)[..., None] * wide(w)[..., None, :]
    return [distance(target, adjoint(updated), updated)]


def _qr_errors(a, q, r, order=None):
    assert not np.tril(r, -1).any()
    if order is not None:
        a = np.take_along_axis(a, order[..., None, :], -1)
        sizes = abs(np.diagonal(r, 0, -2, -1))
        assert (sizes[..., 1:] <= 1.001 * sizes[..., :-1]).all()
    return [distance(a, q, r), distance_from_unitary(q)]


def _eigh_errors(a, vectors, values):
    assert (np.diff(values) >= 0).all()
    product = distance(a, wide(vectors) * values[..., None, :], adjoint(vectors))
    return [product, distance_from_unitary(vectors)]


def _svd_errors(a, u, values, vh):
    assert (np.diff(values, append=0) <= 0).all()
    k = values.shape[-1]
    product = distance(a, wide(u[..., :k]) * values[..., None, :], vh[..., :k, :])
    return [product, distance_from_unitary(u), distance_from_unitary(adjoint(vh))]


def _similarity_errors(a, condensed, packed, taus):
    """Q is built here in a wider dtype, from the reflections below the subdiagonal."""
    q = wide(np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape))
    for j in range(taus.shape[-1]):
        v = wide(packed[..., j : j + 1])
        v[..., : j + 1, :], v[..., j + 1, :] = 0, 1
        q -= taus[..., j, None, None] * (q @ v) * adjoint(v)
    return [distance(a, q, condensed, adjoint(q)), distance_from_unitary(q)]


def _tridiagonal_form_errors(a, packed, middle, beside, taus):
    n = a.shape[-1]
    upper = np.pad(beside, [(0, 0), (0, 1)])[..., None] * np.eye(n, k=1)
    condensed = middle[..., None] * np.eye(n) + upper + adjoint(upper)
    return _similarity_errors(a, condensed, packed, taus)


def _hermitian(n, dtype):
    return [hermitian(n, dtype)]


def _square(n, dtype):
    return [general(n, n, dtype)]


def _tall(n, dtype):
    return [general(2 * n + 1, n, dtype)]


def _short(n, dtype):
    return [general(n, n + 2, dtype)]


CASES = {
    "triangular_solve": Case(
        lambda a, b: linalg.triangular_solve(a, b, left_side=True, lower=True),
        _triangular_system,
        lambda a, b, x: [solve_error(a, x, b)],
        (66, "complex64"),
    ),
    "tridiagonal_solve": Case(linalg.tridiagonal_solve, _tridiagonal_system, _tridiagonal_errors),
    "cholesky": Case(
        linalg.cholesky,
        lambda n, dtype: [hermitian(n, dtype, definite=True)],
        lambda a, lower: [distance(a, lower, adjoint(lower))],
        (66, "complex128"),
    ),
    "cholesky_update": Case(
        lambda *stacks: lax.map(lambda pair: linalg.cholesky_update(*pair), stacks),
        _update_operands,
        _update_errors,
        takes_complex=False,
    ),
    "lu": Case(linalg.lu, _square, _lu_errors, (66, "complex64")),
    "tall lu": Case(linalg.lu, _tall, _lu_errors),
    "short lu": Case(linalg.lu, _short, _lu_errors),
    "solve": Case(jnp.linalg.solve, _square_system, lambda a, b, x: [solve_error(a, x, b)]),
    "qr": Case(linalg.qr, _square, _qr_errors, (35, "complex64")),
    "tall qr": Case(functools.partial(linalg.qr, full_matrices=False), _tall, _qr_errors),
    "short qr": Case(linalg.qr, _short, _qr_errors, (5, "float64")),
    "pivoted qr": Case(functools.partial(linalg.qr, pivoting=True), _tall, _qr_errors),
    "eigh": Case(linalg.eigh, _hermitian, _eigh_errors, (35, "complex128")),
    "svd": Case(linalg.svd, _square, _svd_errors, (35, "float32")),
    "tall svd": Case(linalg.svd, _tall, _svd_errors, (5, "float64")),
    "short svd": Case(linalg.svd, _short, _svd_errors, (5, "complex64")),
    "tridiagonal": Case(linalg.tridiagonal, _hermitian, _tridiagonal_form_errors, (5, "complex64")),
    "hessenberg": Case(
        linalg.hessenberg,
        _square,
        lambda a, packed, taus: _similarity_errors(a, np.triu(packed, -1), packed, taus),
        (5, "complex128"),
    ),
}
