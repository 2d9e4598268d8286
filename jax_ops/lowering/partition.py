"""Runs a call on each device's own part of its operands, where XLA alone would gather them.

Explicit mesh axes are known while lowering, so a `shard_map` takes care of them. Automatic ones are
chosen later, by XLA, which can split a call only along leading axes that its operands share.

For example, take the sum over axis 0 of an array of shape (8, 6), whose axis 1 lies on two devices:

    explicit    `Devices.run` makes the call inside a `shard_map`, from (8, 3) to (3,).
    automatic   `prepare_split` moves axis 1 to the front, and `attributes` lets XLA split it. The
                call is from (1, 6, 8) to (1, 6), and XLA makes that (1, 3, 8) to (1, 3).
"""

import functools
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
    """The devices that a lowering rule's results lie on, as far as their types say."""

    count: int = 1
    mesh: Any = None
    specs: Sequence[sharding.Spec] = ()  # The explicit sharding of each result.
    # If given, the operands' shardings along automatic axes are known, and count as explicit.
    known_specs: Sequence[sharding.Spec] = ()

    @classmethod
    def of(cls, ctx: Any) -> Self:
        specs = [sharding.spec_of(aval) for aval in ctx.avals_out]
        return cls(sharding.device_count(ctx), sharding.current_mesh(ctx), specs)

    @property
    def knows_shards(self) -> bool:
        return self.count > 1 and bool(self.mesh.explicit_axes or self.known_specs)

    def run(
        self, function: Callable[..., Any], operands: Sequence[View], matches: Sequence[Matches]
    ) -> Any:
        """Calls `function(count, *shards)` on each explicit shard of the operands.

        `count` is the number of devices that still share that shard, along automatic axes. The
        function gives arrays of one shape. `matches` has an entry for each operand, and an axis
        that goes with one of the result's must have the same length.
        """
        if not self.knows_shards:
            return function(self.count, *operands)
        spec = self.local_spec(matches)
        manual = tuple(self.mesh.explicit_axes)
        # XLA cannot refine symbolic shapes in a partial shard_map.
        if self.known_specs or has_symbolic_length(operands):
            manual += tuple(self.mesh.auto_axes)
        count = self.count // sharding.shard_count(self.mesh, manual)
        specs = [[None if axis is None else spec[axis] for axis in match] for match in matches]
        return self.on_shards(functools.partial(function, count), operands, specs, spec, manual)

    def local_spec(self, matches: Sequence[Matches]) -> list[Any]:
        """The results' explicit sharding, along those axes that go with an operand's."""
        matched = set(itertools.chain(*matches))
        finest = sharding.first_claims(self.specs)
        return [entry if axis in matched else None for axis, entry in enumerate(finest)]

    def on_shards(
        self,
        function: Callable[..., Any],
        operands: Sequence[View],
        specs: Sequence[Sequence[Any]],
        result_spec: Sequence[Any],
        manual: Sequence[Any],
    ) -> Any:
        """A `shard_map` over the mesh axes `manual`, of a function that takes views."""
        pairs = zip(operands, specs, strict=True)
        shards = [_shard(x, spec, self.mesh, self.count) for x, spec in pairs]
        bases, base_specs, layouts = zip(*shards, strict=True)
        if not self.known_specs:
            bases = tuple(
                map(functools.partial(sharding.reshard, mesh=self.mesh), bases, base_specs)
            )
        results = jax.shard_map(
            lambda *shards: function(*map(View, map(_unchecked, shards), layouts)),
            mesh=self.mesh,
            axis_names=set(manual),
            in_specs=tuple(jax.P(*spec) for spec in base_specs),
            out_specs=jax.P(*result_spec),
            check_vma=False,
        )(*bases)
        if self.known_specs:
            return results
        arrays, tree = jax.tree.flatten(results)
        return jax.tree.unflatten(tree, map(sharding.reshard, arrays, self.specs))


def _unchecked(shard: Array) -> Array:
    """Drops from a shard's type the mesh axes that an outer `shard_map` has it vary over.

    With `check_vma` off, JAX's ops drop them and our calls do not, so a loop's types would differ.
    """
    return lax.squeeze(shard[None], [0]) if jax.typeof(shard).manual_axis_type.varying else shard


def has_symbolic_length(operands: Sequence[View]) -> bool:
    return any(jax.export.is_symbolic_dim(n) for x in operands for n in (*x.shape, *x.base.shape))


def on_bits(move: Callable[..., Array], *arrays: Any) -> Array:
    """Gives `move(*arrays)`, for a function that only copies, but has it copy floats as integers.

    XLA may move floats between devices by adding zeros, which loses -0 and subnormals. The arrays
    have one dtype. A NumPy array among them reaches `move` as a NumPy array.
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
    """Copies a view into an array, and keeps every bit of what moves between the devices."""
    # An axis of length 1 could keep the sharding of one that was indexed, so those come afterwards.
    layout = x.layout.index(tuple(0 if length == 1 else slice(None) for length in x.shape))
    short = [
        axis
        for length, axis, _ in layout.walks
        if axis is not None and length != layout.base_shape[axis] and is_short(length, devices)
    ]
    elements = on_bits(lambda base: views.rearrange(View(base, layout), short), x.base)
    return lax.expand_dims(elements, [axis for axis, length in enumerate(x.shape) if length == 1])


def _shard(
    x: View, spec: Sequence[Any], mesh: Any, devices: int
) -> tuple[Array, list[Any], Layout]:
    """The base, the sharding of it that gives the view `spec`, and one device's layout.

    The transpose of an (8, 6) array, with spec ("x", None) on two devices, needs the base sharded
    as (None, "x"). Each device then reads its own (8, 3) part as a view of shape (3, 8).
    """
    # Along a sliced or reversed axis, a device's part of the view is not in its part of the base.
    shards_a_slice = any(
        axis is not None and entry is not None and (length, step) != (x.base.shape[axis], 1)
        for (length, axis, step), entry in zip(x.layout.walks, spec, strict=True)
    )
    if shards_a_slice:
        copy = moved(View(x.base, x.layout.without_repeats()), devices)
        x = views.view(copy).broadcast_to(x.shape)
    layout = x.layout
    entries = dict(zip(layout.axes, spec, strict=True))
    base_spec = [entries.get(axis) for axis in range(x.base.ndim)]

    def divided(shape: Sequence[int], by: Sequence[Any]) -> tuple[int, ...]:
        return tuple(n // sharding.shard_count(mesh, e) for n, e in zip(shape, by, strict=True))

    walks = map(Walk, divided(layout.shape, spec), layout.axes, layout.steps)
    local = Layout.of(divided(layout.base_shape, base_spec), walks, layout.starts)
    return x.base, base_spec, local


def splittable_first(x: View, axes: Sequence[int]) -> tuple[list[int], int]:
    """Reorders `axes` so that those which can be split with no copy come first, and counts them.

    The others share an axis of the base, as the two axes of a row of overlapping windows do.
    """
    shared = [axis for axis in axes if x.layout.axes[axis] in x.layout.shared_axes]
    splittable = [axis for axis in axes if axis not in shared]
    return [*splittable, *shared], len(splittable)


def varying_axes(x: View, count: int) -> int:
    """Counts those of the view's first `count` axes that it is not merely broadcast along."""
    return len([axis for axis in x.layout.axes[:count] if axis is not None])


def prepare_split(
    operands: Sequence[View], count: int, devices: int, other_rank: int = 0
) -> tuple[list[View], int]:
    """Rearranges the bases of views, for a call that XLA may split along their first `count` axes.

    XLA splits the first `split` axes of every buffer that has as many, and leaves any other buffer
    whole. So each base must either start with just those axes, or have a rank below `split`. Axes
    of length 1 go in front until that holds. With `count` = 1:

        view     its base             new view     new base
        (8, 4)   (8, 4)               (1, 8, 4)    (1, 8, 4), which XLA splits
        (8, 4)   (4,), broadcast      (1, 8, 4)    (4,), which stays whole as `split` is 2

    XLA gathers everything if the first operand is whole and a later whole one follows a split one.
    So the first is split, even if that takes a copy. Put one that varies first, where possible.

    Args:
      operands: views whose first `count` axes have the same lengths.
      count: how many axes XLA may split.
      devices: how many devices share the call.
      other_rank: the highest rank among the call's other buffers, which must stay whole.

    Returns:
      The new views, and `split`, which is 0 if the call cannot be split.
    """
    if count == 0 or any(0 in x.shape for x in operands):
        return list(operands), 0
    is_split = [varying_axes(x, count) > 0 for x in operands]
    is_split[0] = any(is_split)
    whole = [x for x, splits in zip(operands, is_split, strict=True) if not splits]
    whole_ranks = [len(set(x.layout.axes) - {None}) for x in whole]
    split = max(count, 1 + max([other_rank, *whole_ranks]))
    added = split - count
    if added + max(x.ndim for x in operands) >= _native.MAX_RANK:
        return list(operands), 0
    return [
        _with_leading_axes(x[(None,) * added], split if splits else 0, devices)
        for x, splits in zip(operands, is_split, strict=True)
    ], split


def _with_leading_axes(x: View, count: int, devices: int) -> View:
    """Gives the same view of a new base, which starts with the view's first `count` axes.

    The new base goes on with those axes of the old one that the rest of the view walks, uncut. For
    `a.T[:, ::2]` with `a` of shape (6, 8), and `count` = 1, it is `a.T`, read as `[:, ::2]`.
    """
    layout = x.layout
    if layout.shared_axes.intersection(layout.axes[:count]):
        return _with_leading_axes(views.view(views.materialize(x)), count, devices)
    kept = sorted({axis for axis in layout.axes[count:] if axis is not None})

    # The new base, as a view of the old one.
    walks = [*layout.walks[:count], *(Walk(layout.base_shape[axis], axis, 1) for axis in kept)]
    if count > 0 and not kept:  # XLA ignores the sharding of a buffer that has no further axis.
        walks.append(Walk(1))
    starts = [0 if axis in kept else start for axis, start in enumerate(layout.starts)]
    base = moved(View(x.base, Layout.of(layout.base_shape, walks, starts)), devices)

    # The view, over the new base.
    walks = [Walk(length, axis, 1) for axis, length in enumerate(layout.shape[:count])]
    for length, axis, step in layout.walks[count:]:
        walks.append(Walk(length, None if axis is None else count + kept.index(axis), step))
    starts = [0] * base.ndim
    starts[count : count + len(kept)] = [layout.starts[axis] for axis in kept]
    return View(base, Layout.of(base.shape, walks, starts))


def attributes(operands: Sequence[Any], results: Sequence[Any], split: int) -> dict[str, Any]:
    """Gives the attributes that let XLA split a call with these avals along its first `split` axes.

    Shardy's rule names each axis by a factor, and axes that are split together have the same one.
    From (1, 6, 8) to (1, 6), with `split` = 2, it is `([i, j, k])->([i, j]) {i=1, j=6, k=8}`.
    """
    if not split:
        return {}
    sizes: dict[str, int] = {}
    shared: dict[tuple[int, Any], str] = {}

    def new_factor(length: Any) -> str:
        index = len(sizes)
        # Shardy's factors are i to z, and then z_1, z_2 and so on.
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

    of_operands = ", ".join(map(factors, operands))
    of_results = ", ".join(map(factors, results))
    found: dict[str, Any] = {
        "mhlo.frontend_attributes": ir.DictAttr.get(
            {"num_batch_dims": ir.StringAttr.get(str(split))}
        )
    }
    if not any(map(jax.export.is_symbolic_dim, sizes.values())):  # A rule cannot state such a size.
        lengths = ", ".join(f"{name}={length}" for name, length in sizes.items())
        rule = f"#sdy.op_sharding_rule<({of_operands})->({of_results}) {{{lengths}}}, custom>"
        found["sdy.sharding_rule"] = ir.Attribute.parse(rule)
    return found
