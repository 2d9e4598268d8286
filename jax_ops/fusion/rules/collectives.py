"""Rules for the primitives that work across devices."""

from typing import Any

from jax import Array, lax

from jax_ops.fusion.rules.reductions import exact_sum
from jax_ops.fusion.rules.rule import always, defines, rule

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


def _sum_over_devices(xs: Any, axes: Any, groups: Any, to: str) -> list[Array]:
    own = [axis for axis in axes if isinstance(axis, int)]  # `vmap` makes its names positions.
    if named := tuple(axis for axis in axes if axis not in own):
        xs = lax.all_gather(xs, named, axis_index_groups=groups, to=to)
        own = [0, *(axis + 1 for axis in own)]
    return [exact_sum(x, own) for x in xs]


@defines("psum")
def _psum(*xs: Array, axes: Any, axis_index_groups: Any) -> list[Array]:
    return _sum_over_devices(xs, axes, axis_index_groups, "varying")


@defines("psum_invariant")
def _psum_invariant(*xs: Array, axes: Any) -> list[Array]:
    return _sum_over_devices(xs, axes, None, "invarying")
