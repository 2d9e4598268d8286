"""A kind of call is described once, as a subclass of `Kind`, which then makes its primitive.

A kind states three things: its `signature`, how to `encode` a call, and its `reference`. From those
follow the result's type and sharding, the limit on rank, batching, the derivative of a linear op,
and the call on each shard. A kind overrides one of these only where it is truly particular.

Every primitive binds the base of each operand, and has the parameter `layouts`: the view that it
takes of each base, or None for the whole array. While lowering, fusion may add `known_specs`: how
each of those views is sharded along automatic mesh axes.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jax_ops import _native
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.flags import with_standard_promotion
from jax_ops.core.layout import Layout, Shape
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import calls, partition, placement, platforms
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.lowering.partition import Devices, Matches
from jax_ops.primitives import broadcasting
from jax_ops.primitives.base import OpPrimitive

Params = dict[str, Any]

# The kind of each of our primitives. This is where fusion looks.
KINDS: dict[Primitive, "Kind"] = {}


class Signature(NamedTuple):
    """How the axes of a call's operands go with those of its result.

    For the product of shapes (5, 2, 3) and (3, 4), `shape` is (5, 2, 4), and `matches` is
    [(0, 1, None), (0, None, 2)]. The second operand has no first axis, so it is broadcast along it.
    """

    shape: Shape
    # For each axis of each operand: the result's axis, or None if the call needs all of it at once.
    matches: Sequence[Matches]
    # The axes of the result that a call must make in one piece, though they may be sharded after.
    whole: Collection[int] = ()
    # The operands whose explicit shardings may not conflict. Any other is gathered if it does.
    must_agree: Collection[int] = ()
    # For the first operands: the axes that the call combines, which `across_shards` can take in
    # pieces. Those in the same position go with each other.
    combined: Sequence[Sequence[int]] = ()

    def local_matches(self, operand: int) -> Matches:
        """With None for each axis that a device needs whole."""
        return [None if axis in self.whole else axis for axis in self.matches[operand]]

    def claims(self, mesh: Any, specs: Sequence[sharding.Spec]) -> list[sharding.Spec]:
        """For each operand's sharding, the one that it would give the result."""
        found = []
        for matches, own in zip(self.matches, specs, strict=True):
            spec = [None] * len(self.shape)
            for axis, entry in zip(reversed(matches), reversed(own), strict=False):
                if axis is not None and self.shape[axis] % sharding.shard_count(mesh, entry) == 0:
                    spec[axis] = entry
            found.append(tuple(spec))
        return found

    def broadcast(self, operands: Sequence[View]) -> list[View]:
        """The operands, with the result's length along each axis that goes with one of its."""

        def full(index: int, x: View) -> View:
            matches = self.local_matches(index)
            pairs = zip((1,) * (len(matches) - x.ndim) + x.shape, matches, strict=True)
            return x.broadcast_to([n if axis is None else self.shape[axis] for n, axis in pairs])

        return [full(index, x) for index, x in enumerate(operands)]


@dataclass(frozen=True)
class Caller:
    """Makes the calls of one kind for one explicit shard, on one platform."""

    kind: "Kind"
    result_dtypes: Sequence[DType]
    on_gpu: bool
    devices: int  # Those that still share the shard, along automatic mesh axes.

    def call(self, operands: Sequence[View], params: Params, split: int = 0) -> list[Array]:
        shape = self.kind.signature([x.shape for x in operands], **params).shape
        encoded = self.kind.encode(operands, **params)
        if self.devices > 1 or 0 in shape:  # XLA would drop the aliases of a call that it cuts.
            encoded = encoded._replace(aliases={})
        results = [jax.ShapeDtypeStruct(shape, dtype) for dtype in self.result_dtypes]
        return self.call_target(self.kind.target, operands, encoded, results, split)

    def call_target(
        self,
        target: str,
        operands: Sequence[View],
        encoded: Encoded,
        results: Sequence[jax.ShapeDtypeStruct],
        split: int = 0,
    ) -> list[Array]:
        if not self.on_gpu:
            encoded = encoded._replace(scratch_bytes=None)
        bases = [x.base for x in operands]
        return calls.call(self.kind.name, target, bases, encoded, results, split)


class Kind:
    target: str  # The name under which its handlers are registered.
    axis_parameter: str | None = None  # The parameter that names an axis, or several, of operands.
    has_scratch = False  # Whether its call on a GPU differs from that on a CPU.
    takes_indices = False  # Whether `checkify.index_checks` would have anything to check.
    multiple_results = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.primitive: Primitive = OpPrimitive(f"jax_ops_{name}", self.takes_indices)
        self.primitive.multiple_results = self.multiple_results
        Primitive.def_abstract_eval(self.primitive, self.abstract_eval)
        # A user's flags against implicit promotion are not for our rules.
        ad.primitive_jvps[self.primitive] = with_standard_promotion(self.jvp)
        ad.primitive_transposes[self.primitive] = with_standard_promotion(self.transpose)
        batching.primitive_batchers[self.primitive] = with_standard_promotion(self.batch)
        platforms.register(self.primitive, self.lower, self._lower_to_reference)
        KINDS[self.primitive] = self

    def __repr__(self) -> str:
        return self.name

    def apply(self, operands: Sequence[Operand], **params: Any) -> Array:
        """Binds the primitive to arrays and views."""
        bases, layouts = views.split(operands)
        result: Array = self.primitive.bind(
            *broadcasting.vary_alike(bases), layouts=layouts, **params
        )
        return result

    # What a kind must state. Each takes the primitive's parameters, but for `layouts`.

    def signature(self, shapes: Sequence[Shape], /, *_: Any, **params: Any) -> Signature:
        raise NotImplementedError

    def encode(self, operands: Sequence[View], /, *_: Any, **params: Any) -> Encoded:
        """For operands that are broadcast as the signature says. It reads none of their data."""
        raise NotImplementedError

    def reference(self, *arrays: Any, **params: Any) -> Array:
        """The result in `jax.numpy`, for a platform that has no kernels."""
        raise NotImplementedError

    # What follows from that.

    def result_type(self, avals: Sequence[Any], /, *_: Any, **params: Any) -> tuple[DType, bool]:
        """The dtype, and whether it is weak."""
        return params.get("dtype", avals[0].dtype), False

    def abstract_eval(self, *avals: Any, layouts: Layouts, **params: Any) -> Any:
        params.pop("known_specs", None)
        shapes = [(layout or aval).shape for aval, layout in zip(avals, layouts, strict=True)]
        signature = self.signature(shapes, **params)
        rank = max(map(len, (signature.shape, *shapes, *(aval.shape for aval in avals))))
        if rank > _native.MAX_RANK:
            raise ValueError(
                f"jax_ops.{self.name}: rank {rank} is over the limit of {_native.MAX_RANK}"
            )
        dtype, weak_type = self.result_type(avals, **params)
        spec = self._result_spec(signature, avals, layouts)
        return sharding.result(
            self.name, avals, signature.shape, spec, dtype=dtype, weak_type=weak_type
        )

    def _result_spec(
        self, signature: Signature, avals: Sequence[Any], layouts: Layouts
    ) -> sharding.Spec:
        """Each axis is sharded as the first operand that shards the axis which goes with it."""
        specs = list(map(sharding.spec_of, avals, layouts))
        claims = signature.claims(sharding.mesh_of(avals), specs)
        yielding = [spec for i, spec in enumerate(claims) if i not in signature.must_agree]
        first = sharding.first_claims([(None,) * len(signature.shape), *yielding])
        return sharding.broadcast_specs(
            self.name, [first, *(claims[i] for i in signature.must_agree)]
        )

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **params: Any
    ) -> tuple[Array, int]:
        """The batch is one more axis of each operand, and of the result."""
        operands, at = broadcasting.align_batch_axes(bases, layouts, axes)
        params = self._with_axes_moved(params, lambda axis: axis + 1 if axis >= at else axis)
        result_axis = self.signature([x.shape for x in operands], **params).matches[0][at]
        assert result_axis is not None
        return self.apply(operands, **params), result_axis

    def _with_axes_moved(self, params: Params, move: Callable[[int], int]) -> Params:
        if self.axis_parameter is None:
            return params
        return params | {self.axis_parameter: jax.tree.map(move, params[self.axis_parameter])}

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        """For a kind that is linear in its first operand, and takes integers for any others."""
        result = self.primitive.bind(*bases, **params)
        (tangent,) = views.join(tangents[:1], (None,))
        if type(tangent) is ad.Zero or result.dtype not in dtypes.INEXACT:
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        return result, self.primitive.bind(tangent, *bases[1:], **params)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        raise NotImplementedError(f"jax_ops.{self.name}: it is not linear")

    def lower(self, ctx: Any, *operands: Any, layouts: Layouts, **params: Any) -> Any:
        platforms.refuse_reducer_body(self.primitive)
        known_specs = params.pop("known_specs", ())
        devices = self._devices(ctx, operands, layouts, known_specs, params)
        result_dtypes = [aval.dtype for aval in ctx.avals_out]

        def on_platform(platform: str, *bases: Array) -> list[Array]:
            operands = views.of_all(bases, layouts)
            return self.on_devices(operands, params, devices, result_dtypes, platform == "cuda")

        branches = {name: functools.partial(on_platform, name) for name in platforms.of(ctx)}
        function, *others = branches.values()
        if others and self.has_scratch:
            function = functools.partial(lax.platform_dependent, **branches)
        return mlir.lower_fun(function, multiple_results=True)(ctx, *operands)

    def _devices(
        self, ctx: Any, values: Sequence[Any], layouts: Layouts, known_specs: Any, params: Params
    ) -> Devices:
        """Automatic axes count as explicit if that saves a gather, or leaves XLA no choice."""
        devices, avals = Devices.of(ctx), ctx.avals_in
        mesh = devices.mesh
        if devices.count == 1 or mesh.explicit_axes or not mesh.auto_axes:
            return devices
        operands = [View(aval, layout_of(aval, x)) for aval, x in zip(avals, layouts, strict=True)]
        if partition.has_symbolic_length(operands):
            return devices
        signature = self.signature([x.shape for x in operands], **params)
        if not known_specs and not signature.combined:
            return devices
        specs = known_specs or [
            sharding.viewed(mesh, placement.stated(value, aval, mesh), layout)
            for value, aval, layout in zip(values, avals, layouts, strict=True)
        ]
        spec = sharding.first_claims(signature.claims(mesh, specs))
        known = Devices(devices.count, mesh, [spec] * len(ctx.avals_out), specs)
        matches = [signature.local_matches(index) for index in range(len(operands))]
        saves_a_gather = any(
            _combined_entries(signature, signature.broadcast(operands), known, matches)
        )
        return (
            known
            if saves_a_gather or (known_specs and placement.is_complete(spec, mesh))
            else devices
        )

    def on_devices(
        self,
        operands: Sequence[View],
        params: Params,
        devices: Devices,
        result_dtypes: Sequence[DType],
        on_gpu: bool,
    ) -> list[Array]:
        """The results, from `on_shard` or `across_shards` on each explicit shard."""

        def on_shard(sharers: int, *shards: View) -> list[Array]:
            return self.on_shard(Caller(self, result_dtypes, on_gpu, sharers), shards, params)

        signature = self.signature([x.shape for x in operands], **params)
        matches = [signature.local_matches(index) for index in range(len(operands))]
        operands = signature.broadcast(operands)
        entries = _combined_entries(signature, operands, devices, matches)
        if not any(entries):
            return list(devices.run(on_shard, operands, matches))

        spec = devices.local_spec(matches)
        shards = Shards(sharding.all_names(entries), sharding.all_names(spec))
        specs = [[None if axis is None else spec[axis] for axis in match] for match in matches]
        for own, match, axes in zip(specs, signature.matches, signature.combined, strict=False):
            for axis, entry in zip(axes, entries, strict=True):
                own[axis] = entry
                if (kept := match[axis]) is not None:
                    spec[kept] = entry

        def across_shards(*pieces: View) -> list[Array]:
            caller = Caller(self, result_dtypes, on_gpu, 1)
            return self.across_shards(caller, shards, pieces, params)

        # XLA's partitioner does not take every collective, so no axis is left to it.
        manual = (*devices.mesh.explicit_axes, *devices.mesh.auto_axes)
        return list(devices.on_shards(across_shards, operands, specs, spec, manual))

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        """For a kind that has `combined` axes: the results, from this shard's piece of those."""
        raise NotImplementedError

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        """For a kind whose operands all have the same axes.

        Along automatic mesh axes, XLA can cut a call only by its leading axes. So the axes that may
        be cut go first, and the results are turned back afterwards. If there are several operands,
        `encode` also gets `input_order`: the order in which the call should take them.
        """
        if caller.devices == 1:
            return caller.call(operands, params)
        signature = self.signature([x.shape for x in operands], **params)
        matches = signature.local_matches(0)
        local = [axis for axis, match in enumerate(matches) if match is not None]
        # Several operands are cut along all of those, at the cost of copying strided ones.
        count = len(local)
        if len(operands) == 1:
            local, count = partition.splittable_first(operands[0], local)
        order = [*local, *(axis for axis, match in enumerate(matches) if match is None)]
        extra_rank = self.encode(operands, **params).extra_rank
        turned = [x.transpose(order) for x in operands]
        # The call's first operand has to be split, so it should not be one that is broadcast.
        input_order = sorted(
            range(len(turned)), key=lambda index: -partition.varying_axes(turned[index], count)
        )
        prepared, split = partition.prepare_split(
            [turned[index] for index in input_order], count, caller.devices, extra_rank
        )
        prepared = [prepared[position] for position in np.argsort(input_order)]

        added = prepared[0].ndim - len(order)
        moved = self._with_axes_moved(params, lambda axis: added + order.index(axis))
        if len(operands) > 1:
            moved = moved | {"input_order": input_order}
        result_order = [k for axis in order if (k := signature.matches[0][axis]) is not None]
        shape = [signature.shape[k] for k in result_order]
        results = caller.call(prepared, moved, split)
        return [y.reshape(shape).transpose(np.argsort(result_order)) for y in results]

    def _lower_to_reference(self, ctx: Any, *operands: Any, layouts: Layouts, **params: Any) -> Any:
        def function(*bases: Array) -> Array:
            return self.reference(*map(views.rearrange, views.join(bases, layouts)), **params)

        platforms.warn_of_reference()
        (result,) = ctx.avals_out
        if result.sharding.mesh.explicit_axes:  # jax.numpy refuses some shardings that we take.
            function = jax.sharding.auto_axes(function, out_sharding=result.sharding)
        return mlir.lower_fun(function, multiple_results=False)(ctx, *operands)


def _combined_entries(
    signature: Signature, operands: Sequence[View], devices: Devices, matches: Sequence[Matches]
) -> Sequence[Any]:
    """How each combined axis stays sharded: as in the first operand that shards it.

    It is gathered instead if the result's other axes need that mesh axis.
    """
    if not signature.combined or not devices.knows_shards:
        return ()
    if partition.has_symbolic_length(operands) or any(0 in x.shape for x in operands):
        return ()
    local = devices.local_spec(matches)
    claims = [(*local, *[None] * len(signature.combined[0]))]
    specs = devices.known_specs or [
        sharding.spec_of(jax.typeof(x.base), x.layout) for x in operands
    ]
    for x, spec, axes in zip(operands, specs, signature.combined, strict=False):
        broadcast = sharding.first_claims([(None,) * x.ndim, spec])
        claims.append(tuple(broadcast[axis] for axis in axes))
    entries = sharding.first_claims(claims)[len(local) :]
    return [entry if sharding.shard_count(devices.mesh, entry) > 1 else None for entry in entries]


def layout_of(base: Any, layout: Layout | None) -> Layout:
    return layout or Layout.dense(base.shape)
