"""Shardings in types, which explicit mesh axes have: those of views, reshapes and results."""

import math
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array, lax

from jax_ops.core.layout import Layout, Shape, overflows

# For each axis of an array: the mesh axis that it is split over, a tuple of them, or None.
Spec = tuple[Any, ...]


def device_count(ctx: Any) -> int:
    """How many devices share the arrays of a lowering rule: 1 in a fully manual `shard_map`."""
    context = ctx.module_context.axis_context
    if not hasattr(context, "manual_axes"):
        return int(context.num_devices)
    return math.prod(n for name, n in context.mesh.shape.items() if name not in context.manual_axes)


def refuse_partial_shard_map_under_gspmd(ctx: Any) -> None:
    """XLA's older partitioner may abort the process on a custom call there."""
    is_partial = (
        getattr(ctx.module_context.axis_context, "manual_axes", ()) and device_count(ctx) > 1
    )
    if is_partial and not jax.config.values.get("jax_use_shardy_partitioner", True):
        name = ctx.primitive.name.removeprefix("jax_ops_")
        raise NotImplementedError(
            f"jax_ops.{name}: on a mesh whose axes are only partly automatic, it needs "
            "jax_use_shardy_partitioner, which is on by default"
        )


def names(entry: Any) -> tuple[Any, ...]:
    """The mesh axes in one entry of a spec."""
    return () if entry is None else entry if isinstance(entry, tuple) else (entry,)


def all_names(spec: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(name for entry in spec for name in names(entry))


def shard_count(mesh: Any, entry: Any) -> int:
    return math.prod(mesh.shape[name] for name in names(entry))


def spec_of(base: Any, layout: Layout | None = None) -> Spec:
    """Of an aval, or of a view of it, whose axes are split as the base's if they divide evenly."""
    return viewed(base.sharding.mesh, tuple(base.sharding.spec.partitions), layout)


def viewed(mesh: Any, spec: Spec, layout: Layout | None) -> Spec:
    if layout is None:
        return spec
    return tuple(
        None
        if axis is None or axis in layout.shared_axes or length % shard_count(mesh, spec[axis]) != 0
        else spec[axis]
        for length, axis, _ in layout.walks
    )


def named(mesh: Any, spec: Sequence[Any]) -> jax.NamedSharding:
    return jax.NamedSharding(mesh, jax.P(*spec))


def mesh_of(avals: Sequence[Any]) -> Any:
    """A constant has no mesh, even beside arrays that do."""
    return min((aval.sharding.mesh for aval in avals), key=lambda mesh: mesh.empty)


def current_mesh(ctx: Any) -> Any:
    """That of a lowering rule's context, or else of its arrays. It may be empty."""
    context = jax.sharding.get_abstract_mesh()
    arrays = [x for x in (*ctx.avals_out, *ctx.avals_in) if isinstance(x, jax.core.ShapedArray)]
    return mesh_of(arrays) if context.empty and arrays else context


def result(name: str, bases: Sequence[Any], shape: Shape, spec: Spec, **fields: Any) -> Any:
    """The aval of an op's result. Under `shard_map` it varies as the bases do."""
    if overflows(shape):  # Older versions of XLA abort on it.
        raise ValueError(f"jax_ops.{name}: the size of its result, of shape {shape}, overflows")
    for base in bases:
        if base.sharding.spec.unreduced or base.manual_axis_type.unreduced:
            raise ValueError(
                f"jax_ops.{name}: {base.str_short(True)} is unreduced, so no device holds it; "
                "reshard it first"
            )
    return bases[0].update(shape=shape, sharding=named(mesh_of(bases), spec), **fields)


def broadcast_specs(name: str, specs: Sequence[Spec]) -> Spec:
    """As in `jax.numpy`, operands may not split one axis two ways, nor two axes one way."""
    merged = first_claims(specs)
    for spec in specs:
        if any(own not in (None, won) for own, won in zip(spec[::-1], merged[::-1], strict=False)):
            shown = " and ".join(str(jax.P(*spec)) for spec in specs)
            raise ValueError(f"jax_ops.{name}: shardings {shown} conflict; reshard an operand")
    return merged


def first_claims(specs: Sequence[Spec]) -> Spec:
    """Merges specs, aligned at their ends. Where they conflict, the earlier one holds."""
    merged: list[Any] = [None] * max(map(len, specs))
    for spec in specs:
        for axis, entry in enumerate(spec, len(merged) - len(spec)):
            taken = {name for claimed in merged for name in names(claimed)}
            if merged[axis] is None and taken.isdisjoint(names(entry)):
                merged[axis] = entry
    return tuple(merged)


def reshard(x: Array, spec: Sequence[Any], mesh: Any = None) -> Array:
    """`mesh` serves if x has none."""
    aval = jax.typeof(x)
    if spec_of(aval) == tuple(spec):
        return x
    mesh = mesh if aval.sharding.mesh.empty else aval.sharding.mesh
    resharded: Array = jax.reshard(x, named(mesh, spec))
    return resharded


def reshape(x: Array, shape: Sequence[int]) -> Array:
    """Where `jax.numpy` would ask for the result's sharding, this gathers the axes at fault."""
    aval = jax.typeof(x)
    if aval.shape == tuple(shape) or not any(spec_of(aval)):
        return x.reshape(shape)
    mesh = aval.sharding.mesh
    spec = reshaped(mesh, spec_of(aval), aval.shape, shape)
    return lax.reshape(x, tuple(shape), out_sharding=named(mesh, spec))


def reshaped(mesh: Any, spec: Spec, old: Shape, new: Sequence[int]) -> Spec:
    """A split survives on the axis that has as many elements in front of it."""
    splits = {math.prod(old[:axis]): entry for axis, entry in enumerate(spec) if old[axis] != 1}
    found = []
    for axis, length in enumerate(new):
        entry = None if length == 1 else splits.pop(math.prod(new[:axis]), None)
        found.append(entry if length % shard_count(mesh, entry) == 0 else None)
    return tuple(found)
