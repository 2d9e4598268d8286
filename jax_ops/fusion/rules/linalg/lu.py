"""The rule of LU factorization with partial pivoting."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    first_greatest,
    minus_product,
    pivot_size,
    size_bits,
)
from jax_ops.fusion.rules.linalg.loops import (
    Index,
    by_blocks,
    each_matrix,
    leading_steps,
    positions,
    put,
    scan,
    span,
    take,
    whole_blocks,
)
from jax_ops.fusion.rules.linalg.solves import CHAIN
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops.arithmetic import divide
from jax_ops.ops.predicates import equal, where


def _factor(a: Array, whole_rank: int | None = None) -> tuple[Array, Array, Array]:
    """Crout's method: each step finds a column of L and a row of U.

    Rows stay where they are until the end, and `order` says which one has each position. Those that
    have been pivots are still computed, but nothing that is kept depends on them.
    If `a` is what remains of a larger matrix, `whole_rank` is the rank of that.
    """
    m, n = a.shape

    def finish(state: Any, start: Index, count: int) -> tuple[Any, Any]:
        a, order = state

        def step(found: Any, given: Any) -> tuple[Any, Array]:
            (lower, upper, order), (k, column) = found, given
            j = start + k
            column = minus_product(column, take(upper, j, 1), lower)
            sizes = size_bits(pivot_size(column)).at[order].get(mode="promise_in_bounds")
            position = first_greatest(jnp.where(positions(m) >= j, sizes, -1))
            chosen = take(order, position)
            order = put(put(order, position, take(order, j)), j, chosen)
            row = minus_product(take(a, chosen), take(lower, chosen, 1), upper)
            pivot = take(column, chosen)
            column = where(equal(pivot, 0), column, divide(column, pivot))
            return (put(lower, k, column), put(upper, k, row), order), position

        columns = span(a, start, count, 1).T
        empty = jnp.zeros_like(columns), jnp.zeros_like(a, shape=(count, n)), order
        (lower, upper, order), pivots = scan(step, empty, (positions(count), columns))
        return (a, order), (lower, upper, pivots)

    def update(state: Any, panel: Any, start: Index) -> Any:
        (a, order), (lower, upper, _) = state, panel
        return minus_product(a, lower.T, upper), order

    rank = min(m, n)
    head = leading_steps(rank, whole_rank or rank, CHAIN)
    run = whole_blocks if head else by_blocks
    (a, order), (lower, upper, pivots) = run(finish, update, (a, positions(m)), head or rank, CHAIN)
    if head:
        later, later_pivots, later_order = _factor(
            _rows(a[:, head:], order[head:]), whole_rank or rank
        )
        order = jnp.concatenate([order[:head], _rows(order[head:], later_order)])
        lower = _rows(lower.T, order)
        top = where(
            below_diagonal(upper.shape), jnp.pad(lower[:head], [(0, 0), (0, n - head)]), upper
        )
        factors = jnp.concatenate([top, jnp.concatenate([lower[head:], later], 1)])
        return factors, jnp.concatenate([pivots, later_pivots + head]), order
    lower = jnp.pad(_rows(lower.T, order), [(0, 0), (0, n - rank)])
    upper = jnp.pad(upper, [(0, m - rank), (0, 0)])
    return where(below_diagonal(a.shape), lower, upper), pivots, order


def _rows(x: Array, chosen: Array) -> Array:
    return x.at[chosen].get(mode="promise_in_bounds", wrap_negative_indices=False)


@defines("lu")
def _lu(a: Array, *, results: Any) -> Any:
    return each_matrix(_factor, [a], results)
