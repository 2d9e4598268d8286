"""Rules for Hermitian eigenproblems and singular value decompositions."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_ops.fusion.rules.linalg import qr
from jax_ops.fusion.rules.linalg.arithmetic import below_diagonal, conjugate, normalized, or_nan
from jax_ops.fusion.rules.linalg.condensing import bidiagonalize, hermitian, tridiagonalize
from jax_ops.fusion.rules.linalg.loops import identity, positions
from jax_ops.fusion.rules.linalg.reflections import each_reflected, times_q, unpacked
from jax_ops.fusion.rules.linalg.sweeps import diagonalize_bidiagonal, diagonalize_tridiagonal
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops.arithmetic import absolute, multiply, negative
from jax_ops.ops.predicates import less, where

Subset = tuple[int, int] | None


def _ascending(keys: Array, subset: Subset) -> Array:
    """The positions of the wanted keys, with ties in order."""
    order = lax.sort((keys, positions(len(keys))), num_keys=1)[1]
    return order[slice(*subset)] if subset else order


def _picked(x: Array, order: Array) -> Array:
    return x.at[order].get(mode="promise_in_bounds")


def _negated(rows: Array, chosen: Array) -> Array:
    return where(chosen[:, None], negative(rows), rows)


@defines("eigh", "algorithm sort_eigenvalues")
def _eigh(a: Array, *, lower: bool, subset_by_index: Subset, results: Any) -> Any:
    def decompose(a: Array) -> list[Array]:
        a, unit, is_finite = normalized(hermitian(a if lower else conjugate(a).T))
        middle, q = tridiagonalize(a)
        (values, _, (rows,)), has_converged = diagonalize_tridiagonal(middle, q.beta)
        order = _ascending(values, subset_by_index)
        rows = _picked(_negated(rows, less(rows[:, 0], 0)), order)
        vectors = times_q(q.vector, q.tau, rows.T.astype(a.dtype))
        found = vectors, multiply(_picked(values, order), unit)
        return [or_nan(is_finite & has_converged, x) for x in found]

    return each_reflected(decompose, [a], results)


def _extended(u: Array, m: int, width: int) -> Array:
    """u in the corner of an identity of m rows and `width` columns."""
    margins = [(0, m - u.shape[0]), (0, width - u.shape[1])]
    return where(
        jnp.pad(jnp.ones(u.shape, bool), margins), jnp.pad(u, margins), identity(u, m, width)
    )


def _svd_of_tall(a: Array, width: int | None, subset: Subset) -> tuple[list[Array], Array]:
    """The values and, given the `width` of U, U and V; and whether the iteration converged."""
    m, n = a.shape
    is_long = m >= 2 * n  # Then most of the work is better done in blocks, by QR.
    if is_long:
        factored, taus = qr.factor(a)
        a = where(below_diagonal((n, n)), 0, factored[:n])
    q, p = bidiagonalize(a)
    state, has_converged = diagonalize_bidiagonal(q.beta, p.beta, with_vectors=width is not None)
    order = _ascending(negative(absolute(state.d)), subset)
    values = _picked(absolute(state.d), order)
    if width is None:
        return [values], has_converged

    left, right = state.bases
    is_turned = less(right[:, 0], 0)
    left, right = _negated(left, is_turned ^ less(state.d, 0)), _negated(right, is_turned)
    u, v = (_picked(rows, order).T.astype(a.dtype) for rows in (left, right))
    if is_long:
        u = _extended(times_q(q.vector, q.tau, u), m, width)
        u = times_q(unpacked(factored, n), taus, u)
    else:
        u = times_q(q.vector, q.tau, _extended(u, m, width))
    return [values, u, times_q(p.vector, p.tau, v)], has_converged


@defines("svd", "algorithm full_matrices")
def _svd(a: Array, *, compute_uv: bool, subset_by_index: Subset, results: Any) -> Any:
    is_tall = a.shape[-2] >= a.shape[-1]

    def decompose(a: Array) -> list[Array]:
        width = max(results[1].shape[-1], results[2].shape[-2]) if compute_uv else None
        a, unit, is_finite = normalized(a if is_tall else conjugate(a).T)
        (values, *vectors), has_converged = _svd_of_tall(a, width, subset_by_index)
        if compute_uv:
            u, v = vectors if is_tall else vectors[::-1]
            vectors = [u, conjugate(v).T]
        return [or_nan(is_finite & has_converged, x) for x in (multiply(values, unit), *vectors)]

    return each_reflected(decompose, [a], results)
