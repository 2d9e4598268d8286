"""The fixed trees of reductions and scans whose order matters.

They join neighbours, level by level, and never exchange two elements. So they need associativity
alone, and a result depends on the elements that it covers, not on any that follow.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Declined

# Takes the earlier arrays and the later ones, all of one shape, and joins them element by element.
Combine = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]


def combiner(body: Any, constants: Sequence[Any] = ()) -> Combine:
    """The jaxpr of a reducer, which takes scalars, as a function of arrays."""
    jaxpr, own_constants = jaxprs.opened(body)

    def combine(earlier: Sequence[Array], later: Sequence[Array]) -> Sequence[Array]:
        function: Any = lambda *xs: jaxprs.evaluate(jaxpr, [*own_constants, *constants, *xs])  # noqa: E731
        for _ in earlier[0].shape:
            function = jax.vmap(function)
        return list(function(*earlier, *later))

    return combine


def binary(op: Callable[[Array, Array], Array]) -> Combine:
    return lambda earlier, later: [op(earlier[0], later[0])]


def _length(xs: Sequence[Array], axis: int) -> int:
    length = xs[0].shape[axis]
    if jax.export.is_symbolic_dim(length):
        raise Declined("its order depends on a length, which is symbolic")
    return length


def _take(xs: Sequence[Array], axis: int, start: int, stop: int, step: int = 1) -> list[Array]:
    return [lax.slice_in_dim(x, start, stop, step, axis) for x in xs]


def _join_pairs(combine: Combine, xs: Sequence[Array], axis: int) -> Sequence[Array]:
    end = _length(xs, axis) // 2 * 2
    return combine(_take(xs, axis, 0, end, 2), _take(xs, axis, 1, end, 2))


def tree_reduce(combine: Combine, operands: Sequence[Array], axis: int) -> list[Array]:
    """Joins all the elements along an axis that is not empty, and drops that axis.

    An odd element at the end of a level waits for the next: five give ((a b) (c d)) e.
    """
    tail: Sequence[Array] | None = None  # All that lies past the whole pairs so far, joined.
    while (length := _length(operands, axis)) > 0:
        if length % 2:
            last = _take(operands, axis, length - 1, length)
            tail = last if tail is None else combine(last, tail)
        if length == 1:
            break
        operands = _join_pairs(combine, operands, axis)
    assert tail is not None
    return [lax.squeeze(x, [axis]) for x in tail]


def tree_scan(combine: Combine, operands: Sequence[Array], axis: int) -> Sequence[Array]:
    """Joins each element with all those before it, by the tree of Brent and Kung.

    The pairs are scanned first, which gives every second result. Each of the others is one more
    step: a, (a b), (a b) c, (a b) (c d), ((a b) (c d)) e.
    """
    length = _length(operands, axis)
    if length < 2:
        return operands
    odd = tree_scan(combine, _join_pairs(combine, operands, axis), axis)
    even = _take(operands, axis, 0, 1)
    if length > 2:
        rest = combine(_take(odd, axis, 0, (length - 1) // 2), _take(operands, axis, 2, length, 2))
        even = [lax.concatenate(pair, axis) for pair in zip(even, rest, strict=True)]
    return [_interleave(*pair, axis) for pair in zip(even, odd, strict=True)]


def _interleave(even: Array, odd: Array, axis: int) -> Array:
    """By copying. `lax.associative_scan` adds zeros instead, which loses -0."""
    count = odd.shape[axis]
    pairs = jnp.stack([lax.slice_in_dim(even, 0, count, axis=axis), odd], axis + 1)
    woven = pairs.reshape((*odd.shape[:axis], 2 * count, *odd.shape[axis + 1 :]))
    if even.shape[axis] == count:
        return woven
    return lax.concatenate([woven, lax.slice_in_dim(even, count, None, axis=axis)], axis)
