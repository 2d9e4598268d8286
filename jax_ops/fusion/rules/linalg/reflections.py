"""Householder reflections, I - tau v v^H, in LAPACK's conventions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    conjugate,
    joined,
    largest_part,
    minus_multiple,
    minus_product,
    over_real,
    parts,
    power_of_two,
    squared_size,
    with_sign_of,
)
from jax_ops.fusion.rules.linalg.loops import (
    Index,
    by_blocks,
    each_matrix,
    positions,
    put,
    scan,
    span,
    take,
)
from jax_ops.fusion.rules.rule import Function
from jax_ops.ops import reductions
from jax_ops.ops.arithmetic import (
    add,
    divide,
    maximum,
    multiply,
    negative,
    sqrt,
    subtract,
)
from jax_ops.ops.predicates import equal, where
from jax_ops.ops.products import matmul

# This many reflections are applied together.
BLOCK = 32

# Nearly equal terms all round one way, so a long chain would cost a matrix of ones its accuracy.
_SHORT_CHAIN = 16


class Reflections(NamedTuple):
    """One reflection, or a row of each field for each of several."""

    vector: Array  # Zeros, then 1, then the tail.
    tau: Array
    beta: Array  # The real number that it leaves in place of the 1.


def each_reflected(function: Function, operands: Sequence[Array], results: Any) -> list[Any]:
    """As `each_matrix`, but no result is -0.

    The zeros in front of a reflection's vector change only the signs of other zeros, on which
    nothing else depends. So a kernel that skips them has the same bits.
    """

    def with_positive_zeros(*matrices: Array) -> Any:
        return jax.tree.map(lambda x: add(x, 0), function(*matrices))

    return each_matrix(with_positive_zeros, operands, results)


def inner(a: Array, b: Array) -> Array:
    """a @ b, for vectors or matrices. It sums short chains of terms, and then their totals."""
    length = len(b)
    if length <= _SHORT_CHAIN:
        return matmul(a, b)
    count = -(-length // _SHORT_CHAIN)
    margin = (0, count * _SHORT_CHAIN - length)
    rows = jnp.pad(a.reshape(-1, length), [(0, 0), margin]).reshape(-1, count, _SHORT_CHAIN)
    columns = jnp.pad(b.reshape(length, -1), [margin, (0, 0)]).reshape(count, _SHORT_CHAIN, -1)
    chains = matmul(rows.swapaxes(0, 1), columns).reshape(count, -1)
    ones = jnp.ones(count, jnp.finfo(a.dtype).dtype)
    totals = [matmul(ones, part).reshape(a.shape[:-1] + b.shape[1:]) for part in parts(chains)]
    return joined(totals)


def reflection(x: Array, j: Index) -> Reflections:
    """The one whose adjoint clears x after element j, and changes nothing before it."""
    at, head = positions(len(x)), take(x, j)
    largest = reductions.max(where(at > j, largest_part(x), 0))
    is_clear = equal(largest, 0)
    if jnp.iscomplexobj(x):
        is_clear &= equal(parts(head)[1], 0)

    # Scaling keeps the squares from overflowing, or all underflowing.
    unit = power_of_two(maximum(largest, largest_part(head)))
    x, alpha = where(at >= j, over_real(x, unit), 0), over_real(head, unit)
    beta = negative(with_sign_of(sqrt(reductions.sum(squared_size(x))), parts(alpha)[0]))
    gap = subtract(alpha, beta.astype(x.dtype))
    return Reflections(
        where(at == j, 1, where(is_clear | (at < j), 0, divide(x, gap))),
        where(is_clear, 0, negative(over_real(gap, beta))),
        where(is_clear, parts(head)[0], multiply(beta, unit)),
    )


def packed(x: Array, j: Index, found: Reflections) -> Array:
    """As LAPACK stores a reflected column: what lay before element j, then beta, then the tail."""
    at = positions(len(x))
    return where(at < j, x, where(at == j, found.beta.astype(x.dtype), found.vector))


def unpacked(a: Array, count: int) -> Array:
    """The vectors that the first columns of a hold, as rows."""
    a = a[:, :count]
    return where(below_diagonal(a.shape), a, jnp.eye(len(a), count, dtype=a.dtype)).T


def reflect_columns(a: Array, found: Reflections) -> Array:
    """H^H a."""
    weights = multiply(conjugate(found.tau), inner(conjugate(found.vector), a))
    return minus_multiple(a, found.vector[:, None], weights[None, :])


def reflect_rows(a: Array, found: Reflections) -> Array:
    """a H."""
    weights = multiply(found.tau, inner(a, found.vector))
    return minus_multiple(a, weights[:, None], conjugate(found.vector)[None, :])


def times_q(vectors: Array, taus: Array, c: Array, *, adjoint: bool = False) -> Array:
    """Q c or Q^H c, where Q is the product of the reflections, with the first on the left."""
    if not len(taus):
        return c
    if adjoint:
        taus = conjugate(taus)
    else:
        vectors, taus = jnp.flip(vectors, 0), jnp.flip(taus)

    def step(weights: Array, given: Any) -> tuple[Array, None]:
        k, tau, overlaps, projection = given
        return put(weights, k, multiply(tau, minus_product(projection, overlaps, weights))), None

    def finish(c: Array, start: Index, count: int) -> tuple[Array, None]:
        block = span(vectors, start, count)
        overlaps = where(below_diagonal((count, count)), inner(conjugate(block), block.T), 0)
        projections = inner(conjugate(block), c)
        given = positions(count), span(taus, start, count), overlaps, projections
        return minus_product(c, block.T, scan(step, jnp.zeros_like(projections), given)[0]), None

    product: Array = by_blocks(finish, lambda c, *_: c, c, len(taus), BLOCK)[0]
    return product
