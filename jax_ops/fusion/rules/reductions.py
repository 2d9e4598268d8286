"""Rules for reductions and cumulative sums."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Declined, defines
from jax_ops.ops.arithmetic import add
from jax_ops.ops.logic import logical_or
from jax_ops.ops.predicates import equal, isnan
from jax_ops.primitives.cumsum import CUMSUM
from jax_ops.primitives.reduce import MAX, MIN, SUM, Reduction

# XLA is several times slower on a cumulative sum that is longer, unless the array is tiny.
_SHORT_SCAN = 16
_FEWEST_TO_SCAN = 256


def _reduce(reduction: Reduction, x: Array, axes: Sequence[int]) -> Array:
    if reduction is not SUM and jnp.iscomplexobj(x):
        raise Declined("we do not order complex numbers")
    return reduction.apply([x], axes=tuple(sorted(map(int, axes))), dtype=x.dtype)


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


def _position_of(extreme: Array, x: Array, axes: Sequence[int], index_dtype: Any) -> Array:
    """That of the first NaN, or else of the first extreme."""
    wins = logical_or(equal(x, lax.expand_dims(extreme, axes)), isnan(x))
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
