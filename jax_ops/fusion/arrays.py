"""What strict mode does with JAX's primitives that are not elementwise.

Each either has a definition in our ops, which takes the operands, the type of the first result and
the parameters; or moves data without rounding it, and stays with XLA.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops import dtypes, reduction, scan
from jax_ops.fusion import jaxprs
from jax_ops.ops.arithmetic import add, negative
from jax_ops.ops.logic import logical_or
from jax_ops.ops.predicates import equal, isnan, where
from jax_ops.ops.products import matmul
from jax_ops.ops.reductions import segment_sum

_MOVERS = """
all_gather all_gather_invariant all_to_all bitcast_convert_type broadcast_in_dim concatenate
dce_sink debug_callback debug_print device_put dynamic_slice dynamic_update_slice empty empty2
eq_to gather inspect_sharding iota layout_constraint le_to lt_to optimization_barrier pad
pbroadcast ppermute pvary reduce_precision relayout reshape reshard rev scatter select_n
sharding_constraint slice split squeeze stack tile top_k transpose unstack zeros_like
"""
MOVES_DATA = frozenset(_MOVERS.split())

REDUCTIONS = {"reduce_sum": "sum", "reduce_max": "max", "reduce_min": "min"}


def _reduce(name: str) -> Callable[..., Array]:
    return lambda x, *, axes, **_: reduction.apply(name, x, tuple(sorted(map(int, axes))), x.dtype)


def _position_of(name: str) -> Callable[..., Array]:
    """The first NaN, or else the first extreme. XLA's comparisons take subnormals for zero."""

    def position(x: Array, *, axes: tuple[int], result: Any, **_: Any) -> Array:
        extreme = lax.expand_dims(_reduce(name)(x, axes=axes), axes)
        positions = lax.broadcasted_iota(result.dtype, x.shape, axes[0])
        wins = logical_or(equal(x, extreme), isnan(x))
        candidates: Array = jnp.where(wins, positions, np.iinfo(result.dtype).max)
        return candidates.min(axes)

    return position


def _cumsum(x: Array, *, axis: int, reverse: bool, **_: Any) -> Array:
    flipped = [axis] * reverse
    return jnp.flip(scan.apply(jnp.flip(x, flipped), axis, x.dtype), flipped)


def _dot_general(a: Array, b: Array, *, dimension_numbers: Any, result: Any, **_: Any) -> Array:
    """One `matmul`, whose inner axis is the contracted ones, flattened in the order given."""

    def as_matrices(x: Array, side: int) -> Array:
        inner, batch = (list(pair[side]) for pair in dimension_numbers)
        free = [axis for axis in range(x.ndim) if axis not in inner + batch]
        # Merging the free axes of a would gather it, if several of them are sharded.
        extra = max(a.ndim - len(inner + batch) - 1, 0)
        if side:
            groups = [*([axis] for axis in batch), *[[]] * extra, inner, free]
        else:
            groups = [*([axis] for axis in batch + free[:extra]), free[extra:], inner]
        shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(shape)

    product = matmul(as_matrices(a, 0), as_matrices(b, 1), preferred_element_type=result.dtype)
    return jnp.reshape(product, result.shape)


def _scatter_add(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any, **_: Any
) -> Array:
    """x plus the exact sum of each element's updates: the matching gather says where they go."""
    numbers = dimension_numbers
    windows = list(numbers.update_window_dims)
    dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    lengths = iter(updates.shape[axis] for axis in windows)
    sizes = [1 if axis in dropped else next(lengths) for axis in range(x.ndim)]

    # Trailing axes that each update covers whole need no ids.
    rank = x.ndim
    while (
        windows
        and windows[-1] == updates.ndim - 1 - (x.ndim - rank)
        and rank - 1 not in (*dropped, *numbers.scatter_dims_to_operand_dims)
        and sizes[rank - 1] == x.shape[rank - 1]
    ):
        windows.pop()
        rank -= 1
    count = math.prod(x.shape[:rank])
    is_long = not jax.export.is_symbolic_dim(count) and count > np.iinfo(np.int32).max
    ids = lax.gather(
        lax.iota(np.int64 if is_long else np.int32, count).reshape(x.shape[:rank]),
        indices,
        lax.GatherDimensionNumbers(
            tuple(windows),
            numbers.inserted_window_dims,
            numbers.scatter_dims_to_operand_dims,
            numbers.operand_batching_dims,
            numbers.scatter_indices_batching_dims,
        ),
        sizes[:rank],
        mode="clip" if mode == lax.GatherScatterMode.CLIP else "fill",
        fill_value=-1,
    )
    return add(x, segment_sum(updates, ids, count).reshape(x.shape))


def _sort(*xs: Array, dimension: int, num_keys: int, **_: Any) -> tuple[Array, ...]:
    """Stably, by integers that are in the floats' order, with NaN last."""

    def ranks(x: Array) -> list[Array]:
        if jnp.iscomplexobj(x):
            return [*ranks(x.real), *ranks(x.imag)]
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return [x]
        integer = np.dtype(f"int{8 * x.dtype.itemsize}")
        bits = lax.bitcast_convert_type(x, integer)
        magnitude = bits & np.iinfo(integer).max
        return [where(isnan(x), np.iinfo(integer).max, jnp.where(bits < 0, -magnitude, magnitude))]

    keys = [rank for x in xs[:num_keys] for rank in ranks(x)]
    return lax.sort((*keys, *xs), dimension, num_keys=len(keys))[len(keys) :]


def _sum_over_devices(to: str) -> Callable[..., list[Array]]:
    def total(*xs: Array, axes: Any, axis_index_groups: Any = None, **_: Any) -> list[Array]:
        own = [axis for axis in axes if isinstance(axis, int)]  # `vmap` makes its names positions.
        if named := tuple(axis for axis in axes if axis not in own):
            xs = lax.all_gather(xs, named, axis_index_groups=axis_index_groups, to=to)
            own = [0, *(axis + 1 for axis in own)]
        return [_reduce("sum")(x, axes=own) for x in xs]

    return total


DEFINITIONS: dict[str, Callable[..., Any]] = {
    **{primitive: _reduce(name) for primitive, name in REDUCTIONS.items()},
    "argmax": _position_of("max"),
    "argmin": _position_of("min"),
    "cumsum": _cumsum,
    "dot_general": _dot_general,
    "psum": _sum_over_devices("varying"),
    "psum_invariant": _sum_over_devices("invarying"),
    "scatter-add": _scatter_add,
    "scatter-sub": lambda x, indices, ys, **params: _scatter_add(
        x, indices, negative(ys), **params
    ),
    "sort": _sort,
}


_NEEDS_ORDER = {"argmax", "argmin", "reduce_max", "reduce_min"}


def is_defined(eqn: JaxprEqn) -> bool:
    """In these dtypes: JAX has more of them, and orders complex numbers."""
    name = eqn.primitive.name
    return name in DEFINITIONS and all(
        isinstance(aval.dtype, np.dtype)
        and aval.dtype in dtypes.ALL
        and not (name in _NEEDS_ORDER and aval.dtype in dtypes.COMPLEX)
        for aval in jaxprs.types(eqn.invars, eqn.outvars)
    )


def horner(x: Array, *coefficients: Array, result: Any, **_: Any) -> Array:
    """The primitive `polynomial`, taken apart in both modes: it may have any number of operands."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        is_real = jnp.issubdtype(x.dtype, jnp.floating)
        total = vars(lax)["fma"](total, x, coefficient) if is_real else total * x + coefficient
    return jnp.broadcast_to(total, result.shape)
