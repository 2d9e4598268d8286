"""Rules for reductions and cumulative sums."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops.core import dtypes
from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.products import cast, merge_axes
from jax_ops.fusion.rules.rule import defines, never
from jax_ops.fusion.rules.trees import Combine, binary, combiner, tree_reduce, tree_scan
from jax_ops.ops.arithmetic import add
from jax_ops.ops.exponential import logaddexp
from jax_ops.ops.logic import logical_or
from jax_ops.ops.predicates import equal, isnan
from jax_ops.primitives.cumsum import CUMSUM
from jax_ops.primitives.reduce import MAX, MIN, SUM, Reduction

# XLA is several times slower on a cumulative sum that is longer, unless the array is tiny.
_SHORT_SCAN = 16
_FEWEST_TO_SCAN = 256


def _reduce(reduction: Reduction, x: Array, axes: Sequence[int]) -> Array:
    if all(x.shape[axis] == 1 for axis in axes):  # Gradients have many of these.
        return lax.squeeze(x, axes)
    if reduction is not SUM and jnp.iscomplexobj(x):
        return _reduce_by_tree(binary(lax.max if reduction is MAX else lax.min), [x], axes)[0]
    return reduction.apply([x], axes=tuple(sorted(map(int, axes))), dtype=x.dtype)


def _reduce_by_tree(combine: Combine, xs: Sequence[Array], axes: Sequence[int]) -> list[Array]:
    """The reduced axes count as one, in row-major order."""
    axes = sorted(map(int, axes))
    kept = [[axis] for axis in range(xs[0].ndim) if axis not in axes]
    return tree_reduce(combine, [merge_axes(x, [*kept, axes]) for x in xs], len(kept))


def extreme(x: Array, axes: Sequence[int], *, greatest: bool) -> Array:
    return _reduce(MAX if greatest else MIN, x, axes)


def exact_sum(x: Array, axes: Sequence[int]) -> Array:
    return _reduce(SUM, x, axes)


def starts_from_zero(term_count: Any) -> bool:
    """XLA adds the terms to +0, so that its sum is never -0. A lone term it just copies."""
    return bool(term_count != 1)


@defines("reduce_sum", "out_sharding", reduction=SUM)
def _reduce_sum(x: Array, *, axes: Sequence[int]) -> Array:
    total = exact_sum(x, axes)
    return add(total, 0) if starts_from_zero(math.prod(x.shape[axis] for axis in axes)) else total


@defines("reduce_max", "out_sharding", reduction=MAX)
def _reduce_max(x: Array, *, axes: Sequence[int]) -> Array:
    return _reduce(MAX, x, axes)


@defines("reduce_min", "out_sharding", reduction=MIN)
def _reduce_min(x: Array, *, axes: Sequence[int]) -> Array:
    return _reduce(MIN, x, axes)


@defines("reduce_prod")
def _reduce_prod(x: Array, *, axes: Sequence[int]) -> Array:
    wide = cast(x, dtypes.accumulator(x.dtype))
    return cast(_reduce_by_tree(binary(lax.mul), [wide], axes)[0], x.dtype)


# Even on integers, the result of an arbitrary function may depend on the order.
@defines("reduce", "computation", is_exact=never)
def _reduce_by_function(*operands: Array, jaxpr: Any, dimensions: Sequence[int]) -> Sequence[Array]:
    """The initial values are joined once, in front of the tree's result."""
    arrays, initial = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    combine = combiner(jaxpr)
    totals = _reduce_by_tree(combine, arrays, dimensions)
    return combine([jnp.broadcast_to(x, totals[0].shape) for x in initial], totals)


def _position_of(best: Array, x: Array, axes: Sequence[int], index_dtype: Any) -> Array:
    """That of the first NaN, or else of the first extreme."""
    wins = logical_or(equal(x, lax.expand_dims(best, axes)), isnan(x))
    positions = lax.broadcasted_iota(index_dtype, x.shape, axes[0])
    beyond = np.array(np.iinfo(index_dtype).max, index_dtype)
    return jnp.where(wins, positions, beyond).min(axes)


@defines("argmax")
def _argmax(x: Array, *, axes: Sequence[int], index_dtype: Any) -> Array:
    return _position_of(_reduce(MAX, x, axes), x, axes, index_dtype)


@defines("argmin")
def _argmin(x: Array, *, axes: Sequence[int], index_dtype: Any) -> Array:
    return _position_of(_reduce(MIN, x, axes), x, axes, index_dtype)


def _is_long_scan(eqn: JaxprEqn) -> bool:
    (x,) = jaxprs.types(eqn.invars)
    length = jaxprs.size_of([x.shape[eqn.params["axis"]]])
    return length > _SHORT_SCAN and jaxprs.size_of(x.shape) >= _FEWEST_TO_SCAN


@defines("cumsum", is_faster=_is_long_scan)
def _cumsum(x: Array, *, axis: int, reverse: bool) -> Array:
    flipped = [axis] if reverse else []
    sums = jnp.flip(CUMSUM.apply([jnp.flip(x, flipped)], axis=axis, dtype=x.dtype), flipped)
    return add(sums, 0) if starts_from_zero(x.shape[axis]) else sums


def _scans_by(name: str, op: Callable[[Array, Array], Array], *, rounds: bool) -> None:
    @defines(name)
    def scan(x: Array, *, axis: int, reverse: bool) -> Array:
        flipped = [axis] if reverse else []
        terms = cast(x, dtypes.accumulator(x.dtype)) if rounds else x
        (results,) = tree_scan(binary(op), [jnp.flip(terms, flipped)], axis)
        return cast(jnp.flip(results, flipped), x.dtype)


def _logaddexp(x: Array, y: Array) -> Array:
    return jnp.logaddexp(x, y) if jnp.iscomplexobj(x) else logaddexp(x, y)


_scans_by("cummax", lax.max, rounds=False)
_scans_by("cummin", lax.min, rounds=False)
_scans_by("cumprod", lax.mul, rounds=True)
_scans_by("cumlogsumexp", _logaddexp, rounds=True)
