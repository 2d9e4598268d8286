"""The fixed trees of reductions and scans whose order matters.

They join neighbours, level by level, and never exchange two elements. So they need associativity
alone, and a result depends on the elements that it covers, not on any that follow.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn, Literal, primitives

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import RULES_BY_NAME, Declined

# Takes the earlier arrays and the later ones, all of one shape, and joins them element by element.
Combine = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]


def combiner(body: Any, constants: Sequence[Any] = ()) -> Combine:
    """The jaxpr of a reducer, which takes scalars, as a function of arrays."""

    def combine(earlier: Sequence[Array], later: Sequence[Array]) -> Sequence[Array]:
        function: Any = lambda *xs: _evaluate_anywhere(body, [*constants, *xs])  # noqa: E731
        for _ in earlier[0].shape:
            function = jax.vmap(function)
        return list(function(*earlier, *later))

    return combine


def _evaluate_anywhere(body: Any, inputs: Sequence[Any]) -> list[Any]:
    """As `jaxprs.evaluate`, but on the current mesh, and on values that may vary between shards.

    A reducer was traced on scalars that do not vary, and on a mesh whose axes may be explicit.
    """
    jaxpr, constants = jaxprs.opened(body)
    values = dict(zip(jaxpr.invars, [*constants, *inputs], strict=True))

    def read(atom: Any) -> Any:
        (aval,) = jaxprs.types([atom])
        return np.asarray(atom.val, aval.dtype) if isinstance(atom, Literal) else values[atom]

    for eqn in jaxpr.eqns:
        operands, rule = list(map(read, eqn.invars)), RULES_BY_NAME.get(eqn.primitive.name)
        if rule and rule.inline and (called := rule.inline(eqn, True)) is not None:
            results = _evaluate_anywhere(called, operands)
        elif eqn.primitive in _CONTROL_FLOW:
            results = _CONTROL_FLOW[eqn.primitive](eqn, _varying_alike(operands))
        else:
            results = jaxprs.bind(eqn, _varying_alike(operands), eqn.params)
        values.update(zip(eqn.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _evaluate_varying(body: Any, inputs: Sequence[Any]) -> list[Any]:
    """Every result varies as the inputs do, since branches and carries must agree in type."""
    return _varying_alike([*inputs, *_evaluate_anywhere(body, inputs)])[len(inputs) :]


def _cond_anywhere(eqn: JaxprEqn, operands: Sequence[Any]) -> Any:
    def branch(body: Any) -> Any:
        return lambda: _varying_alike([operands[0], *_evaluate_anywhere(body, operands[1:])])[1:]

    return lax.switch(operands[0], list(map(branch, eqn.params["branches"])))


def _while_anywhere(eqn: JaxprEqn, operands: Sequence[Any]) -> Any:
    middle = eqn.params["cond_nconsts"]
    end = middle + eqn.params["body_nconsts"]
    return lax.while_loop(
        lambda carry: _evaluate_anywhere(eqn.params["cond_jaxpr"], [*operands[:middle], *carry])[0],
        lambda carry: _evaluate_varying(eqn.params["body_jaxpr"], [*operands[middle:end], *carry]),
        list(operands[end:]),
    )


def _scan_anywhere(eqn: JaxprEqn, operands: Sequence[Any]) -> Any:
    constant_count, carry_count = jaxprs.scan_counts(eqn)
    constants, rest = operands[:constant_count], list(operands[constant_count:])

    def step(carry: list[Any], xs: list[Any]) -> Any:
        results = _evaluate_varying(eqn.params["jaxpr"], [*constants, *carry, *xs])
        return results[:carry_count], results[carry_count:]

    length, reverse = eqn.params["length"], eqn.params["reverse"]
    carry, stacked = lax.scan(step, rest[:carry_count], rest[carry_count:], length, reverse)
    return [*carry, *stacked]


# Their bodies hold types of their own, so these are traced afresh.
_CONTROL_FLOW = {
    primitives.cond_p: _cond_anywhere,
    primitives.while_p: _while_anywhere,
    primitives.scan_p: _scan_anywhere,
}


def _varying_alike(xs: Sequence[Any]) -> list[Any]:
    varying = [jax.typeof(x).manual_axis_type.varying for x in xs]
    missing = [tuple(frozenset().union(*varying) - own) for own in varying]
    return [
        lax.pcast(x, axes, to="varying") if axes else x for x, axes in zip(xs, missing, strict=True)
    ]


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
