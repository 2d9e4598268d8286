"""Runs a call on each device's own part of its operands, where XLA alone would gather them.

Explicit mesh axes are known while lowering, so a `shard_map` takes care of them. Automatic ones are
chosen later, by XLA, which can split a call only along leading axes that its operands share.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
from jax import Array, lax
from jax.extend.mlir import ir

from jax_ops import _native
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.layout import Layout, Walk
from jax_ops.core.views import View

# For each axis of an operand: the result's axis that it goes with, or None if it must be whole.
Matches = Sequence[int | None]


@dataclass(frozen=True)
class Devices:
    """Those that a lowering rule's results are spread over, and how, as far as their types say."""

    count: int = 1
    mesh: Any = None
    specs: Sequence[sharding.Spec] = ()

    @classmethod
    def of(cls, ctx: Any) -> Self:
        context = jax.sharding.get_abstract_mesh()
        mesh = sharding.mesh_of([*ctx.avals_out, *ctx.avals_in]) if context.empty else context
        specs = [sharding.spec_of(aval) for aval in ctx.avals_out]
        return cls(sharding.device_count(ctx), mesh, specs)

    def run(
        self, function: Callable[..., Any], operands: Sequence[View], matches: Sequence[Matches]
    ) -> Any:
        """`function(count, *operands)` on each explicit shard, which `count` devices still share.

        Matched axes must have the result's length. The results are arrays of one shape.
        """
        if self.count == 1 or not self.mesh.explicit_axes:
            return function(self.count, *operands)
        matched = set(itertools.chain(*matches))
        finest = sharding.first_claims(self.specs)
        spec = [entry if axis in matched else None for axis, entry in enumerate(finest)]
        manual = tuple(self.mesh.explicit_axes)
        if any(jax.export.is_symbolic_dim(n) for x in operands for n in (*x.shape, *x.base.shape)):
            manual += tuple(self.mesh.auto_axes)  # XLA cannot refine shapes in a partial shard_map.
        count = self.count // sharding.shard_count(self.mesh, manual)
        bases, layouts = zip(
            *(
                _shard(x, [None if k is None else spec[k] for k in match], self.mesh, self.count)
                for x, match in zip(operands, matches, strict=True)
            ),
            strict=True,
        )
        results = jax.shard_map(
            lambda *shards: function(count, *map(View, shards, layouts)),
            mesh=self.mesh,
            axis_names=set(manual),
            in_specs=tuple(jax.P(*sharding.spec_of(jax.typeof(base))) for base in bases),
            out_specs=jax.P(*spec),
            check_vma=False,
        )(*bases)
        arrays, tree = jax.tree.flatten(results)
        return jax.tree.unflatten(tree, map(sharding.reshard, arrays, self.specs))


def on_bits(move: Callable[..., Array], *arrays: Any) -> Array:
    """XLA may move floats between devices by adding zeros, which loses -0 and subnormals.

    The arrays have one dtype. One that is NumPy's stays so.
    """
    dtype = arrays[0].dtype
    if dtype in dtypes.COMPLEX:
        real = on_bits(move, *(x.real for x in arrays))
        return lax.complex(real, on_bits(move, *(x.imag for x in arrays)))
    if dtype not in dtypes.FLOATS:
        return move(*arrays)
    bits = move(*(x.view(f"uint{8 * dtype.itemsize}") for x in arrays))
    # Not `view`: it gives a scalar an axis, and XLA would then join that axis as floats.
    return lax.bitcast_convert_type(bits, dtype)


def is_short(length: Any, devices: int) -> bool:
    """Whether XLA, if it split an axis this short, might join it again by adding.

    A slice or a pad would hand a longer axis's sharding on to it, while a gather does not.
    """
    return not jax.export.is_symbolic_dim(length) and 1 < length <= devices // 2


def moved(x: View, devices: int) -> Array:
    """The view's elements, whichever devices they come from."""
    # An axis of length 1 could keep the sharding of one that was indexed, so those come afterwards.
    layout = x.layout.index(tuple(0 if length == 1 else slice(None) for length in x.shape))
    short = [
        axis
        for length, axis, _ in layout.walks
        if axis is not None and length != layout.base_shape[axis] and is_short(length, devices)
    ]
    elements = on_bits(lambda base: views.rearrange(View(base, layout), short), x.base)
    return lax.expand_dims(elements, [axis for axis, length in enumerate(x.shape) if length == 1])


def _shard(x: View, spec: Sequence[Any], mesh: Any, devices: int) -> tuple[Array, Layout]:
    """The base, sharded so that the view is by `spec`, and the layout of one shard of each."""
    if any(
        axis is not None and entry is not None and (length, step) != (x.base.shape[axis], 1)
        for (length, axis, step), entry in zip(x.layout.walks, spec, strict=True)
    ):
        x = views.view(moved(View(x.base, x.layout.without_repeats()), devices)).broadcast_to(
            x.shape
        )
    layout = x.layout
    entries = dict(zip(layout.axes, spec, strict=True))
    base_spec = [entries.get(axis) for axis in range(x.base.ndim)]

    def divided(shape: Sequence[int], by: Sequence[Any]) -> tuple[int, ...]:
        return tuple(n // sharding.shard_count(mesh, e) for n, e in zip(shape, by, strict=True))

    walks = map(Walk, divided(layout.shape, spec), layout.axes, layout.steps)
    local = Layout.of(divided(layout.base_shape, base_spec), walks, layout.starts)
    return sharding.reshard(x.base, base_spec, mesh), local


def free_first(x: View, axes: Sequence[int]) -> tuple[list[int], int]:
    """These axes, led by those that a call can be split along with no copy; and how many do."""
    tied = [axis for axis in axes if x.layout.axes[axis] in x.layout.shared_axes]
    return [*(axis for axis in axes if axis not in tied), *tied], len(axes) - len(tied)


def spread(
    operands: Sequence[View], count: int, devices: int, other_rank: int = 0
) -> tuple[list[View], int]:
    """Readies views for a call that XLA may split along their first `count` axes.

    XLA cuts the first `split` axes of every buffer that has as many, and leaves the rest whole. So
    each base either starts with just those axes, or has a lower rank; `other_rank` is that of the
    call's other buffers. Gives the views, led by axes of length 1 as needed, and `split`.
    """
    if not count or any(0 in x.shape for x in operands):
        return list(operands), 0
    moves = [any(axis is not None for axis in x.layout.axes[:count]) for x in operands]
    whole_ranks = [
        len(set(x.layout.axes) - {None})
        for x, moving in zip(operands, moves, strict=True)
        if not moving
    ]
    split = max(count, 1 + max([other_rank, *whole_ranks]))
    if split - count + max(x.ndim for x in operands) >= _native.MAX_RANK:
        return list(operands), 0
    padded = (x[(None,) * (split - count)] for x in operands)
    return [
        _led_by(x, split * moving, devices) for x, moving in zip(padded, moves, strict=True)
    ], split


def _led_by(x: View, count: int, devices: int) -> View:
    """The same view, of a base whose first axes are its own first `count`, at full length."""
    layout = x.layout
    if layout.shared_axes.intersection(layout.axes[:count]):
        return _led_by(views.view(views.materialize(x)), count, devices)
    rest = sorted({axis for axis in layout.axes[count:] if axis is not None})
    outer = [*layout.walks[:count], *(Walk(layout.base_shape[axis], axis, 1) for axis in rest)]
    if count and not rest:  # XLA ignores the sharding of a buffer that has no further axis.
        outer.append(Walk(1))
    starts = [0 if axis in rest else start for axis, start in enumerate(layout.starts)]
    base = moved(View(x.base, Layout.of(layout.base_shape, outer, starts)), devices)

    inner = [Walk(length, axis, 1) for axis, length in enumerate(layout.shape[:count])]
    for length, axis, step in layout.walks[count:]:
        inner.append(Walk(length, None if axis is None else count + rest.index(axis), step))
    starts = [0] * base.ndim
    starts[count : count + len(rest)] = [layout.starts[axis] for axis in rest]
    return View(base, Layout.of(base.shape, inner, starts))


def attributes(operands: Sequence[Any], results: Sequence[Any], split: int) -> dict[str, Any]:
    """What tells XLA that it may cut a call with these avals along its first `split` axes."""
    if not split:
        return {}
    sizes: dict[str, int] = {}
    shared: dict[tuple[int, Any], str] = {}

    def new_factor(length: Any) -> str:
        index = len(sizes)
        name = chr(ord("i") + index) if index < 18 else f"z_{index - 17}"
        sizes[name] = length
        return name

    def factors(aval: Any) -> str:
        names = []
        for axis, length in enumerate(aval.shape):
            if not axis < split <= aval.ndim:
                names.append(new_factor(length))
            else:
                names.append(shared.get((axis, length)) or new_factor(length))
                shared[axis, length] = names[-1]
        return f"[{', '.join(names)}]"

    given, made = (", ".join(map(factors, avals)) for avals in (operands, results))
    found: dict[str, Any] = {
        "mhlo.frontend_attributes": ir.DictAttr.get(
            {"num_batch_dims": ir.StringAttr.get(str(split))}
        )
    }
    if not any(map(jax.export.is_symbolic_dim, sizes.values())):  # A rule cannot state such a size.
        lengths = ", ".join(f"{name}={length}" for name, length in sizes.items())
        rule = f"#sdy.op_sharding_rule<({given})->({made}) {{{lengths}}}, custom>"
        found["sdy.sharding_rule"] = ir.Attribute.parse(rule)
    return found
