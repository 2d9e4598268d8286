"""Rules for triangular and tridiagonal solves, and for a solve that the user supplies."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.extend.core import JaxprEqn, Var

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    conjugate,
    diagonal,
    minus_multiple,
    minus_product,
    or_nan,
    pivot_size,
    times_real,
)
from jax_ops.fusion.rules.linalg.loops import (
    Index,
    by_blocks,
    each_matrix,
    positions,
    put,
    scan,
    span,
)
from jax_ops.fusion.rules.rule import defines, rule
from jax_ops.ops import reductions
from jax_ops.ops.arithmetic import divide, maximum, multiply
from jax_ops.ops.predicates import equal, less, not_equal, where

# Substitution, Cholesky and LU subtract the terms of a sum in chains of this many.
CHAIN = 64


def substitute(a: Array, b: Array, *, unit_diagonal: bool) -> Array:
    """Solves a x = b from the first row down. It reads only the lower triangle of a."""

    def finish(b: Array, start: Index, count: int) -> tuple[Array, Array]:
        def step(x: Array, given: Any) -> tuple[Array, None]:
            k, row, target, pivot = given
            rest = minus_product(target, row, x)
            return put(x, k, rest if unit_diagonal else divide(rest, pivot)), None

        block, targets = span(span(a, start, count), start, count, 1), span(b, start, count)
        rows = where(below_diagonal(block.shape), block, 0)
        given = positions(count), rows, targets, None if unit_diagonal else diagonal(block)
        return b, scan(step, jnp.zeros_like(targets), given)[0]

    def update(b: Array, x: Array, start: Index) -> Array:
        return minus_product(b, span(a, start, CHAIN, 1), x)

    x: Array = by_blocks(finish, update, b, len(a), CHAIN)[1]
    return x


@defines("triangular_solve")
def _triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
    results: Any,
) -> Any:
    """Transposing and reversing turn every case into a lower triangle on the left."""

    def solve(a: Array, b: Array) -> Array:
        is_transposed = transpose_a == left_side
        a = conjugate(a) if conjugate_a else a
        a = a.T if is_transposed else a
        b = b if left_side else b.T
        if lower != is_transposed:
            x = substitute(a, b, unit_diagonal=unit_diagonal)
        else:
            x = jnp.flip(substitute(jnp.flip(a), jnp.flip(b, 0), unit_diagonal=unit_diagonal), 0)
        return x if left_side else x.T

    return each_matrix(solve, [a, b], results)


def _eliminate(below: Array, middle: Array, above: Array, b: Array) -> list[Array]:
    """Gives the three diagonals of U, and the right-hand sides that go with them."""
    zero = jnp.zeros((), b.dtype)

    def step(held: Any, fresh: Any) -> tuple[Any, Any]:
        # A row is its elements in this column and the next two, and then its right-hand sides.
        held = (*held[:2], zero, held[2])
        swaps = less(pivot_size(held[0]), pivot_size(fresh[0]))
        upper = [where(swaps, y, x) for x, y in zip(held, fresh, strict=True)]
        lower = [where(swaps, x, y) for x, y in zip(held, fresh, strict=True)]
        factor = divide(lower[0], where(equal(upper[0], 0), 1, upper[0]))
        pairs = zip(lower[1:], upper[1:], strict=True)
        return tuple(minus_multiple(x, factor, y) for x, y in pairs), upper

    above = where(positions(len(b)) < len(b) - 1, above, 0)
    (pivot, _, target), rows = scan(
        step, (middle[0], above[0], b[0]), (below[1:], middle[1:], above[1:], b[1:])
    )
    last = pivot, zero, zero, target
    return [jnp.concatenate([xs, x[None]]) for xs, x in zip(rows, last, strict=True)]


@defines("tridiagonal_solve")
def _tridiagonal_solve(*operands: Array, perturb_singular: bool, results: Any) -> Any:
    """Gaussian elimination with partial pivoting."""

    def solve(below: Array, middle: Array, above: Array, b: Array) -> Array:
        *diagonals, targets = _eliminate(below, middle, above, b)
        info = jnp.finfo(b.dtype)
        largest = reductions.max(pivot_size(jnp.stack(diagonals)))
        least_pivot = maximum(multiply(largest, info.eps), info.smallest_normal)

        def step(later: Any, row: Any) -> tuple[Any, Array]:
            pivot, first, second, target = row
            rest = minus_multiple(minus_multiple(target, first, later[0]), second, later[1])
            if perturb_singular:
                # The second bound keeps the quotient finite.
                least = maximum(least_pivot, multiply(pivot_size(rest), info.smallest_normal))
                size = pivot_size(pivot)
                direction = where(equal(size, 0), 1, divide(pivot, size.astype(pivot.dtype)))
                pivot = where(less(size, least), times_real(direction, least), pivot)
            x = divide(rest, pivot)
            return (x, later[0]), x

        zeros = jnp.zeros_like(b[0])
        x: Array = scan(step, (zeros, zeros), (*diagonals, targets), reverse=True)[1]
        return x if perturb_singular else or_nan(not_equal(diagonals[0], 0).all(), x)

    return each_matrix(solve, operands, results)


def _supplied_solve(eqn: JaxprEqn, strict: bool) -> Any:
    """Its `solve`, which also takes, and ignores, the constants of the other three functions."""
    lengths, body = eqn.params["const_lengths"], eqn.params["jaxprs"].solve
    inner = getattr(body, "jaxpr", body)
    inputs = [Var(atom.aval) for atom in eqn.invars]
    first = lengths.matvec + lengths.vecmat
    inputs[first : first + lengths.solve] = inner.invars[: lengths.solve]
    inputs[sum(lengths) :] = inner.invars[lengths.solve :]
    widened = inner.replace(invars=inputs, debug_info=inner.debug_info.with_unknown_names())
    return widened if inner is body else body.replace(jaxpr=widened)


rule("custom_linear_solve", "const_lengths jaxprs", inline=_supplied_solve)
