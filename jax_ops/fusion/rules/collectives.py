"""Rules for the primitives that work across devices."""

import functools
import math
from typing import Any

import jax
from jax import Array, lax

from jax_ops.fusion.rules.reductions import exact_sum, extreme
from jax_ops.fusion.rules.rule import Function, always, defines, rule
from jax_ops.lowering.collectives import Shards

_GATHER = "axis_name axis_size axis_index_groups all_gather_dimension tiled"
rule("all_gather all_gather_invariant", _GATHER, is_exact=always, copies=True)
rule(
    "all_to_all",
    "axis_name axis_index_groups split_axis concat_axis tiled",
    is_exact=always,
    copies=True,
)
rule("ragged_all_to_all", "axis_name axis_index_groups", is_exact=always, copies=True)
rule("ppermute", "axis_name perm", is_exact=always, copies=True)
rule("pbroadcast", "axis_name source", is_exact=always, copies=True)
rule("pvary", "axes", is_exact=always)
rule("axis_index", "axis_name")


def _over_devices(reduce: Function, xs: Any, axes: Any, groups: Any, result: Any) -> list[Array]:
    """Reduces every device's arrays as one device would. Each takes a share of a large one."""
    own = [axis for axis in axes if isinstance(axis, int)]  # `vmap` makes its names positions.
    named = tuple(axis for axis in axes if axis not in own)
    if not named:
        return [reduce(x, own) for x in xs]
    stops_varying = jax.typeof(xs[0]).manual_axis_type.varying - result.manual_axis_type.varying
    shards = Shards(named, groups=groups, to="invarying" if stops_varying else "varying")

    def reduced(x: Array) -> Array:
        kept = [axis for axis in range(x.ndim) if axis not in own]
        shape = [x.shape[axis] for axis in kept]
        terms = math.prod(x.shape[axis] for axis in own)
        rows = x.transpose([*kept, *own]).reshape((math.prod(shape), terms))
        return shards.merged(rows, lambda share: [reduce(share, [1, 2])])[0].reshape(shape)

    return list(map(reduced, xs))


def _reduces_by(names: str, reduce: Function) -> None:
    @defines(names)
    def definition(*xs: Array, axes: Any, result: Any, axis_index_groups: Any = None) -> Any:
        return _over_devices(reduce, xs, axes, axis_index_groups, result)


_reduces_by("psum psum_invariant", exact_sum)
_reduces_by("pmax", functools.partial(extreme, greatest=True))
_reduces_by("pmin", functools.partial(extreme, greatest=False))


@defines("reduce_scatter", "tiled")
def _psum_scatter(
    x: Array,
    *,
    axis_name: Any,
    axis_size: int,
    axis_index_groups: Any,
    scatter_dimension: int,
    result: Any,
) -> Array:
    """Each device collects its own piece from all the others, and adds those up."""
    before, after = x.shape[:scatter_dimension], x.shape[scatter_dimension + 1 :]
    pieces = x.reshape((*before, axis_size, x.shape[scatter_dimension] // axis_size, *after))
    collected = lax.all_to_all(
        pieces, axis_name, scatter_dimension, scatter_dimension, axis_index_groups=axis_index_groups
    )
    return exact_sum(collected, [scatter_dimension]).reshape(result.shape)
