"""What a program states about shardings along automatic mesh axes, which types do not show.

XLA settles those only after we have lowered. But it starts from the shardings of the arguments and
from constraints, and both stand in the module that is being built. They only ever choose a
`shard_map`, so a wrong one would cost traffic, and could not change a result.
"""

import re
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array, lax
from jax.extend.mlir import ir

from jax_ops.core import sharding
from jax_ops.core.layout import Shape
from jax_ops.core.sharding import Spec


def stated(value: Any, aval: Any, mesh: Any) -> Spec:
    """The sharding of an argument of the program, or of a constraint's result. Else no sharding."""
    shape = getattr(aval, "shape", ())
    # As in `#sdy.sharding<@mesh, [{"x", "y"}, {?}]>`, for an array with two axes.
    found = re.search(r"\[(\{.*?\})\]", str(_attribute(value)))
    axes = re.findall(r"\{(.*?)\}", found[1]) if found else []
    return fitted([tuple(re.findall(r'"(.*?)"', axis)) for axis in axes], shape, mesh)


def of_sharding(given: Any, shape: Shape, mesh: Any) -> Spec:
    """Of an array's sharding, or a constraint's."""
    entries = given.spec.partitions if isinstance(given, jax.NamedSharding) else ()
    return fitted([None if x is jax.P.UNCONSTRAINED else x for x in entries], shape, mesh)


def fitted(entries: Sequence[Any], shape: Shape, mesh: Any) -> Spec:
    """A spec for this shape, with those of the first axes' entries that cut them evenly."""

    def fits(entry: Any, length: int) -> bool:
        is_ours = entry and set(sharding.names(entry)) <= set(mesh.axis_names)
        return bool(is_ours) and length % sharding.shard_count(mesh, entry) == 0

    pairs = zip([*entries, *[None] * len(shape)], shape, strict=False)
    return tuple(entry if fits(entry, length) else None for entry, length in pairs)


def _attribute(value: Any) -> Any:
    if not isinstance(value, ir.Value):
        return None
    if not isinstance(value.owner, ir.Block):
        operation = value.owner.operation
        is_constraint = operation.name == "sdy.sharding_constraint"
        return operation.attributes["sharding"] if is_constraint else None
    function = value.owner.owner.operation
    if "arg_attrs" not in function.attributes:
        return None
    own = ir.ArrayAttr(function.attributes["arg_attrs"])[ir.BlockArgument(value).arg_number]
    return ir.DictAttr(own)["sdy.sharding"] if "sdy.sharding" in ir.DictAttr(own) else None  # noqa: SIM401


def state(x: Array, spec: Spec, mesh: Any) -> Array:
    """Lets `stated` find this sharding. XLA still chooses for the axes that it leaves whole."""
    if (
        not any(spec)
        or mesh.explicit_axes
        or not jax.config.values.get("jax_use_shardy_partitioner", True)
    ):
        return x
    open_spec = [entry or jax.P.UNCONSTRAINED for entry in spec]
    constrained: Array = lax.with_sharding_constraint(x, sharding.named(mesh, open_spec))
    return constrained


def is_complete(spec: Spec, mesh: Any) -> bool:
    """Whether it uses every automatic axis, so that XLA could add nothing to it."""
    if mesh.explicit_axes or not set(sharding.all_names(spec)) <= set(mesh.auto_axes):
        return False
    used = sharding.shard_count(mesh, sharding.all_names(spec))
    return 1 < used == sharding.shard_count(mesh, tuple(mesh.auto_axes))
