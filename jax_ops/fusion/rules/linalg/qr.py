"""Rules for QR factorization, and for products with its Q."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    conjugate,
    first_greatest,
    largest_part,
    over_real,
    power_of_two,
    size_bits,
    squared_size,
)
from jax_ops.fusion.rules.linalg.loops import (
    Index,
    by_blocks,
    identity,
    positions,
    scan,
    span,
    swap,
    take,
)
from jax_ops.fusion.rules.linalg.reflections import (
    BLOCK,
    each_reflected,
    packed,
    reflect_columns,
    reflection,
    times_q,
    unpacked,
)
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops import reductions
from jax_ops.ops.predicates import where


def factor(a: Array) -> tuple[Array, Array]:
    """R with the reflections packed below it, and their taus."""
    m, n = a.shape
    if m < n:
        square, taus = factor(a[:, :m])
        rest = times_q(unpacked(square, m), taus, a[:, m:], adjoint=True)
        return jnp.hstack([square, rest]), taus

    def finish(a: Array, start: Index, count: int) -> tuple[Array, Any]:
        def step(block: Array, k: Array) -> tuple[Array, Any]:
            column = take(block, k, 1)
            found = reflection(column, start + k)
            return reflect_columns(block, found), (packed(column, start + k, found), found)

        return a, scan(step, span(a, start, count, 1), positions(count))[1]

    def update(a: Array, panel: Any, start: Index) -> Array:
        _, found = panel
        return times_q(found.vector, found.tau, a, adjoint=True)

    _, (columns, found) = by_blocks(finish, update, a, n, BLOCK)
    return columns.T, found.tau


def _factor_with_pivoting(a: Array, is_fixed: Array) -> tuple[Array, Array, Array]:
    """As `factor`, with the order of the columns. Those that are fixed come first."""
    m, n = a.shape
    rows, columns = positions(m)[:, None], positions(n)

    def step(state: Any, j: Array) -> tuple[Any, Array]:
        a, order, is_fixed = state
        # Norms are found afresh, since updating them would cancel.
        rest = where((rows >= j) & (columns >= j)[None, :], a, 0)
        rest = over_real(rest, power_of_two(reductions.max(largest_part(rest))))
        keys = size_bits(reductions.sum(squared_size(rest), axis=0))
        keys = jnp.where(is_fixed, jnp.iinfo(keys.dtype).max, keys)
        chosen = first_greatest(jnp.where(columns >= j, keys, -1))
        a, order, is_fixed = (swap(x, j, chosen, x.ndim - 1) for x in (a, order, is_fixed))

        column = take(a, j, 1)
        found = reflection(column, j)
        a = where((rows >= j) & (columns > j)[None, :], reflect_columns(a, found), a)
        a = where((columns == j)[None, :], packed(column, j, found)[:, None], a)
        return (a, order, is_fixed), found.tau

    (a, order, _), taus = scan(step, (a, columns, is_fixed), positions(min(m, n)))
    return a, order, taus


@defines("geqrf")
def _geqrf(a: Array, *, results: Any) -> Any:
    return each_reflected(factor, [a], results)


@defines("geqp3", "use_magma")
def _geqp3(a: Array, marks: Array, *, results: Any) -> Any:
    def pivoted(a: Array, marks: Array) -> tuple[Array, Array, Array]:
        a, order, taus = _factor_with_pivoting(a, marks != 0)
        return a, (order + 1).astype(marks.dtype), taus

    return each_reflected(pivoted, [a, marks], results)


@defines("qr", "full_matrices use_magma")
def _qr(a: Array, *, pivoting: bool, results: Any) -> Any:
    width = results[0].shape[-1]

    def qr(a: Array) -> list[Array]:
        orders = []
        if pivoting:
            a, order, taus = _factor_with_pivoting(a, jnp.zeros(a.shape[1], np.bool_))
            orders.append(order)
        else:
            a, taus = factor(a)
        q = times_q(unpacked(a, len(taus)), taus, identity(a, len(a), width))
        return [q, where(below_diagonal(a.shape), 0, a)[:width], *orders]

    return each_reflected(qr, [a], results)


@defines("householder_product")
def _householder_product(a: Array, taus: Array, *, results: Any) -> Any:
    def product(a: Array, taus: Array) -> Array:
        return times_q(unpacked(a, len(taus)), taus, identity(a, *a.shape))

    return each_reflected(product, [a, taus], results)


@defines("ormqr")
def _ormqr(a: Array, taus: Array, c: Array, *, left: bool, transpose: bool, results: Any) -> Any:
    def product(a: Array, taus: Array, c: Array) -> Array:
        vectors = unpacked(a, len(taus))
        if left:
            return times_q(vectors, taus, c, adjoint=transpose)
        return conjugate(times_q(vectors, taus, conjugate(c).T, adjoint=not transpose)).T

    return each_reflected(product, [a, taus, c], results)
