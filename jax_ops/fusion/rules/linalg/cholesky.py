"""Rules for Cholesky's factorization, and for the updates that go with it."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    conjugate,
    minus_product,
    or_nan,
    over_real,
    parts,
    rotate,
    rotation,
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
from jax_ops.fusion.rules.products import cast
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops.arithmetic import add, multiply, sqrt
from jax_ops.ops.predicates import greater, where
from jax_ops.ops.products import matmul


def _factor(a: Array) -> Array:
    """It works on the transpose, where a column is contiguous.

    The other triangle is computed too, but nothing that is kept depends on it.
    """

    def finish(columns: Array, start: Index, count: int) -> tuple[Array, Any]:
        def step(panel: Array, given: Any) -> tuple[Array, Array]:
            k, column = given
            column = minus_product(column, conjugate(take(panel, start + k, 1)), panel)
            root = sqrt(parts(take(column, start + k))[0])
            return put(panel, k, over_real(column, root)), root

        block = span(columns, start, count)
        return columns, scan(step, jnp.zeros_like(block), (positions(count), block))

    def update(columns: Array, found: Any, start: Index) -> Array:
        panel, _ = found
        return minus_product(columns, conjugate(panel).T, panel)

    def factor(columns: Array) -> Any:
        head = leading_steps(len(columns), len(a), CHAIN)
        if not head:
            return by_blocks(finish, update, columns, len(columns), CHAIN)[1]
        columns, (first, roots) = whole_blocks(finish, update, columns, head, CHAIN)
        later, later_roots = factor(columns[head:, head:])
        later = jnp.pad(later, [(0, 0), (head, 0)])
        return jnp.concatenate([first, later]), jnp.concatenate([roots, later_roots])

    columns, roots = factor(a.T)
    rest = where(below_diagonal(a.shape, -1), cast(roots, a.dtype)[None, :], 0)
    return or_nan(greater(roots, 0).all(), where(below_diagonal(a.shape), columns.T, rest))


@defines("cholesky")
def _cholesky(a: Array, *, results: Any) -> Any:
    return each_matrix(_factor, [a], results)


def _update(r: Array, w: Array) -> Array:
    def step(w: Array, given: Any) -> tuple[Array, Array]:
        k, row = given
        cosine, sine, length = rotation(take(row, k), take(w, k))
        row, w = rotate(cosine, sine, row, w)
        columns = positions(len(w))
        return w, where(columns > k, row, where(columns == k, length, 0))

    rows: Array = scan(step, w, (positions(len(w)), r))[1]
    return rows


@defines("cholesky_update")
def _cholesky_update(r: Array, w: Array, *, results: Any) -> Any:
    return each_matrix(_update, [r, w], results)


@defines("symmetric_product", takes_empty=True, is_product=True)
def _symmetric_product(a: Array, c: Array, *, alpha: float, beta: float, results: Any) -> Any:
    """As on XLA's CPU, both triangles are computed, and a `beta` of 0 does not hide a NaN."""

    def product(a: Array, c: Array) -> Array:
        scaled = multiply(matmul(a, a.T), np.array(alpha, a.dtype))
        return add(scaled, multiply(c, np.array(beta, c.dtype)))

    return each_matrix(product, [a, c], results)
