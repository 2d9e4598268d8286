"""Reflections that leave a matrix tridiagonal, bidiagonal or in Hessenberg form."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import (
    below_diagonal,
    conjugate,
    diagonal,
    minus_multiple,
    parts,
    times_real,
)
from jax_ops.fusion.rules.linalg.loops import positions, scan, take
from jax_ops.fusion.rules.linalg.reflections import (
    Reflections,
    each_reflected,
    inner,
    packed,
    reflect_columns,
    reflect_rows,
    reflection,
)
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops.arithmetic import add, multiply, subtract
from jax_ops.ops.predicates import where


def hermitian(a: Array) -> Array:
    """The matrix that the lower triangle of a stands for."""
    rest = where(below_diagonal(a.shape, -1), parts(a)[0].astype(a.dtype), conjugate(a).T)
    return where(below_diagonal(a.shape), a, rest)


def tridiagonalize(a: Array) -> tuple[Array, Reflections]:
    """The diagonal of Q^H a Q for a Hermitian a, and Q. Its betas lie beside that diagonal."""

    def step(a: Array, j: Array) -> tuple[Array, Any]:
        column = take(a, j, 1)
        found = reflection(column, j + 1)
        v, tau, _ = found
        p = where(positions(len(a)) > j, multiply(tau, inner(a, v)), 0)
        w = minus_multiple(p, times_real(multiply(tau, inner(conjugate(p), v)), 0.5), v)
        # The two terms mirror each other to the bit, so a kernel need keep only one triangle.
        term = multiply(v[:, None], conjugate(w)[None, :])
        mirrored = conjugate(multiply(v[None, :], conjugate(w)[:, None]))
        return subtract(a, add(term, mirrored)), (take(column, j), found)

    a, (firsts, found) = scan(step, a, positions(len(a) - 1))
    return parts(jnp.concatenate([firsts, diagonal(a)[-1:]]))[0], found


def bidiagonalize(a: Array) -> tuple[Reflections, Reflections]:
    """Q and P such that Q^H a P is upper bidiagonal, for an a that is square or tall.

    The betas of Q are the diagonal, and those of P lie above it.
    """

    def step(a: Array, j: Array) -> tuple[Array, Any]:
        left = reflection(take(a, j, 1), j)
        a = reflect_columns(a, left)
        right = reflection(conjugate(take(a, j)), j + 1)
        return reflect_rows(a, right), (left, right)

    left, right = scan(step, a, positions(a.shape[1]))[1]
    return left, Reflections(*(x[:-1] for x in right))  # The last row has nothing to clear.


@defines("tridiagonal", takes_empty=True)
def _tridiagonal(a: Array, *, lower: bool, results: Any) -> Any:
    def from_lower(a: Array) -> list[Array]:
        middle, (vectors, taus, beside) = tridiagonalize(hermitian(a))
        tails = jnp.pad(vectors.T, [(0, 0), (0, 1)])
        layers = middle[None, :], jnp.pad(beside, (0, 1))[None, :], tails
        for offset, layer in enumerate(layers, -1):
            a = where(below_diagonal(a.shape, offset), layer.astype(a.dtype), a)
        return [a, middle, beside, taus]

    def from_upper(a: Array) -> list[Array]:
        return [jnp.flip(x) for x in from_lower(jnp.flip(a))]

    return each_reflected(from_lower if lower else from_upper, [a], results)


@defines("hessenberg", takes_empty=True)
def _hessenberg(a: Array, *, results: Any) -> Any:
    def step(a: Array, j: Array) -> tuple[Array, Any]:
        column = take(a, j, 1)
        found = reflection(column, j + 1)
        a = reflect_columns(reflect_rows(a, found), found)
        return a, (packed(column, j + 1, found), found.tau)

    def condense(a: Array) -> tuple[Array, Array]:
        a, (columns, taus) = scan(step, a, positions(len(a) - 1))
        return jnp.hstack([columns.T, a[:, -1:]]), taus

    return each_reflected(condense, [a], results)
