"""Seeded matrices that are hard to factor, and backward errors measured in a wider dtype."""

import numpy as np
import scipy.linalg


def gaussian(rng, shape, dtype):
    x = rng.standard_normal(shape)
    return x + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else x


def adjoint(a):
    return np.conj(np.swapaxes(a, -1, -2))


def _unitary(rng, m, n, dtype):
    return scipy.linalg.qr(gaussian(rng, (m, n), dtype), mode="economic")[0]


def _spectra(rng, n, dtype):
    """Ill-conditioned, clustered, and last of all rank-deficient."""
    eps = float(np.finfo(dtype).eps)
    return [
        np.geomspace(1, 100 * eps, n),
        1 + 8 * eps * rng.standard_normal(n),
        np.where(np.arange(n) % 2, 1, 1e-3) + eps**0.5 * rng.random(n),
        np.where(np.arange(n) < (n + 1) // 2, 1.0, 0),
    ]


def _grades(n, dtype):
    return np.geomspace(1, float(np.finfo(dtype).eps), n)


def general(m, n, dtype):
    rng, k = np.random.default_rng([m, n]), min(m, n)
    left, right = _unitary(rng, m, k, dtype), adjoint(_unitary(rng, n, k, dtype))
    dense = gaussian(rng, (m, n), dtype)
    found = [dense, dense * _grades(n, dtype), dense * _grades(m, dtype)[::-1, None]]
    found += [left * spectrum @ right for spectrum in _spectra(rng, k, dtype)]
    found += [np.ones((m, n)), np.eye(m, n, 1), 1 / (1 + np.add.outer(range(m), range(n)))]
    return np.array(found).astype(dtype)


def hermitian(n, dtype, *, definite=False):
    rng = np.random.default_rng(n)
    vectors, dense = _unitary(rng, n, n, dtype), gaussian(rng, (n, n), dtype)
    spectra, grades = _spectra(rng, n, dtype), np.outer(*[_grades(n, dtype)] * 2)
    if definite:
        dense, spectra = dense @ adjoint(dense) + np.eye(n), spectra[:-1]
    found = [dense, dense * grades, dense * np.flip(grades)]
    found += [vectors * spectrum @ adjoint(vectors) for spectrum in spectra]
    if not definite:
        # Wilkinson's matrix has pairs of eigenvalues that agree to many digits.
        wilkinson = np.diag(abs(np.arange(n) - (n - 1) / 2)) + 2 * np.eye(n, k=1)
        found += [np.ones((n, n)), wilkinson, np.eye(n, k=1)]
    found = np.array(found)
    return ((found + adjoint(found)) / 2).astype(dtype)


def wide(x):
    x = np.asarray(x)
    is_single = x.dtype in (np.float32, np.complex64)
    return x.astype(np.result_type(x.dtype, np.float64 if is_single else np.longdouble))


def norm(a):
    return np.sqrt((abs(wide(a)) ** 2).sum((-2, -1)))


def distance(a, *factors):
    """Of the product of the factors from a, relative to a."""
    product = wide(factors[0])
    for factor in factors[1:]:
        product = product @ wide(factor)
    return norm(wide(a) - product) / np.where(norm(a) == 0, 1, norm(a))


def distance_from_unitary(q):
    return distance(np.eye(q.shape[-1], dtype=q.dtype), adjoint(q), q)


def solve_error(a, x, b):
    return norm(wide(b) - wide(a) @ wide(x)) / (norm(a) * norm(x) + norm(b))
