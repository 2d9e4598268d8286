"""The implicit QR iteration, on a real tridiagonal or bidiagonal matrix of size near 1.

The diagonal is d, and e[k] couples k with k + 1. So that both have one length, e ends in a zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ops.fusion.rules.linalg.arithmetic import rotate, rotation, with_sign_of
from jax_ops.fusion.rules.linalg.loops import identity, positions, scan, take, while_loop
from jax_ops.ops import reductions
from jax_ops.ops.arithmetic import (
    absolute,
    add,
    divide,
    fma,
    maximum,
    multiply,
    negative,
    square,
    subtract,
)
from jax_ops.ops.power import hypot
from jax_ops.ops.predicates import greater, less_equal, not_equal, where

# About two are needed. A matrix that has used them all gives NaN.
SWEEPS_FOR_EACH_VALUE = 30


class State(NamedTuple):
    d: Array
    e: Array
    bases: list[Array]  # The vectors so far, as rows: of one side, or of the left and the right.


def _deflated(state: State, tolerance: float) -> State:
    """Drops each coupling that is negligible beside its neighbours, or that could underflow."""
    d, e, _ = state
    floor = 1 / (1 << (-jnp.finfo(d.dtype).minexp * 3 // 8))
    neighbours = multiply(absolute(multiply(d, jnp.roll(d, -1))), tolerance * tolerance)
    is_kept = greater(square(e), neighbours) & greater(absolute(e), floor)
    return state._replace(e=where(is_kept, e, 0))


def _iterate(sweep: Callable[..., State], start: State, tolerance: float) -> tuple[State, Array]:
    """Sweeps the last block that is still coupled, until none is. Also says whether that happened.

    No block depends on another, so a kernel may take them in any order.
    """
    at = positions(len(start.d))

    def is_coupled(state: State) -> Array:
        return not_equal(state.e, 0)

    def goes_on(counted: Any) -> Any:
        state, count = counted
        return is_coupled(state).any() & (count < SWEEPS_FOR_EACH_VALUE * len(at))

    def step(counted: Any) -> Any:
        state, count = counted
        last = jnp.where(is_coupled(state), at + 1, 1).max()
        first = jnp.where(~is_coupled(state) & (at < last), at + 1, 0).max()
        return _deflated(sweep(state, first, last), tolerance), count + 1

    if len(at) == 1:
        return start, jnp.ones((), np.bool_)
    state, _ = while_loop(goes_on, step, (_deflated(start, tolerance), np.int32(0)))
    return state, ~is_coupled(state).any()


def _chase(
    step: Callable[..., Any], carried: Any, state: State, first: Array, last: Array
) -> tuple[State, Any]:
    """Runs `step(carried, is_first, d[k], e[k], d[k + 1])` for k from `first` to `last` - 1.

    It gives what to carry, the new d[k] and e[k - 1], and for each basis a rotation of its rows k
    and k + 1. The caller finishes d[last] and e[last - 1], from what was carried at the end.
    """
    d, e, bases = state
    at = positions(len(d))
    is_inside = (first <= at) & (at < last)

    def visit(held: Any, given: Any) -> Any:
        (carried, rows), (is_inside, numbers, next_rows) = held, given
        changed, found, rotations = step(carried, *numbers)
        pairs = list(zip(rows, next_rows, strict=True))
        turned = [rotate(c, s, x, y) for (c, s), (x, y) in zip(rotations, pairs, strict=True)]
        carried, pairs = jax.tree.map(
            lambda new, old: where(is_inside, new, old), (changed, turned), (carried, pairs)
        )
        return (carried, [later for _, later in pairs]), (found, [done for done, _ in pairs])

    numbers = at[:-1] == first, d[:-1], e[:-1], d[1:]
    (carried, rows), ((new_d, new_e), done) = scan(
        visit, (carried, [x[0] for x in bases]), (is_inside[:-1], numbers, [x[1:] for x in bases])
    )
    d = where(is_inside, jnp.pad(new_d, (0, 1)), d)
    e = where(is_inside, jnp.pad(new_e[1:], (0, 2)), e)
    return State(d, e, [jnp.vstack(pair) for pair in zip(done, rows, strict=True)]), carried


def _with_end(state: State, last: Array, last_d: Array, last_e: Array) -> State:
    at = positions(len(state.d))
    d, e = where(at == last, last_d, state.d), where(at == last - 1, last_e, state.e)
    return State(d, e, state.bases)


def _wilkinson_offset(gap: Array, coupling: Array) -> Array:
    """How far below x the nearer eigenvalue of [[x + gap, coupling], [coupling, x]] lies."""
    half = multiply(gap, 0.5)
    radius = with_sign_of(hypot(half, coupling), half)
    return multiply(coupling, divide(coupling, add(half, radius)))


def _tridiagonal_sweep(state: State, first: Array, last: Array) -> State:
    def step(carried: Any, is_first: Array, d: Array, e: Array, next_d: Array) -> Any:
        cosine, sine, lead, moved = carried
        bulge, e = multiply(sine, e), multiply(cosine, e)
        cosine, sine, length = rotation(lead, bulge)
        d = subtract(d, moved)
        mixed = fma(subtract(next_d, d), sine, multiply(add(cosine, cosine), e))
        moved = multiply(sine, mixed)
        carried = cosine, sine, fma(cosine, mixed, negative(e)), moved
        return carried, (add(d, moved), length), [(cosine, sine)]

    d, e, _ = state
    end, one = take(d, last), jnp.ones((), d.dtype)
    offset = _wilkinson_offset(subtract(take(d, last - 1), end), take(e, last - 1))
    start = one, one, add(subtract(take(d, first), end), offset), jnp.zeros_like(one)
    state, (_, _, lead, moved) = _chase(step, start, state, first, last)
    return _with_end(state, last, subtract(end, moved), lead)


def _bidiagonal_sweep(state: State, first: Array, last: Array) -> State:
    d, e, _ = state
    top, before, end, coupling = take(d, first), take(d, last - 1), take(d, last), take(e, last - 1)

    def squared_less_end(x: Array) -> Array:
        return multiply(subtract(x, end), add(x, end))

    gap = fma(coupling, coupling, squared_less_end(before))
    shifted = add(squared_less_end(top), _wilkinson_offset(gap, multiply(coupling, end)))
    first_bulge = multiply(top, take(e, first))

    # A shift cannot pass a diagonal element that is nearly zero. Demmel and Kahan's sweep has none.
    at = positions(len(d))
    is_inside = (first <= at) & (at <= last)
    least = reductions.min(where(is_inside, absolute(d), np.inf))
    largest = reductions.max(where(is_inside, maximum(absolute(d), absolute(e)), 0))
    has_no_shift = less_equal(least, multiply(largest, jnp.finfo(d.dtype).eps))

    def step(carried: Any, is_first: Array, _: Array, e: Array, next_d: Array) -> Any:
        # Column k holds `upper` above `lower`, before the last rotation from the left.
        cosine, sine, upper, lower = carried
        lead, d = rotate(cosine, sine, upper, lower)
        x = where(has_no_shift, lower, where(is_first, shifted, lead))
        y = where(has_no_shift, e, where(is_first, first_bulge, multiply(sine, e)))
        right_cosine, right_sine, length = rotation(x, y)
        d, upper = rotate(right_cosine, right_sine, d, multiply(cosine, e))
        d, upper = where(has_no_shift, multiply(cosine, length), d), where(has_no_shift, 0, upper)
        earlier_e = where(has_no_shift, multiply(sine, length), length)
        cosine, sine, d = rotation(d, multiply(right_sine, next_d))
        carried = cosine, sine, upper, multiply(right_cosine, next_d)
        rotations = [(cosine, sine), (right_cosine, right_sine)] if state.bases else []
        return carried, (d, earlier_e), rotations

    zero = jnp.zeros_like(top)
    swept, carried = _chase(step, (jnp.ones_like(top), zero, zero, top), state, first, last)
    last_e, last_d = rotate(*carried)
    return _with_end(swept, last, last_d, last_e)


def diagonalize_tridiagonal(d: Array, beside: Array) -> tuple[State, Array]:
    start = State(d, jnp.pad(beside, (0, 1)), [identity(d, len(d), len(d))])
    return _iterate(_tridiagonal_sweep, start, float(jnp.finfo(d.dtype).eps) / 2)


def diagonalize_bidiagonal(d: Array, above: Array, *, with_vectors: bool) -> tuple[State, Array]:
    """Its tolerance is wider, since a sweep's own rounding leaves couplings of about one `eps`."""
    bases = [identity(d, len(d), len(d))] * 2 if with_vectors else []
    start = State(d, jnp.pad(above, (0, 1)), bases)
    return _iterate(_bidiagonal_sweep, start, 2 * float(jnp.finfo(d.dtype).eps))
