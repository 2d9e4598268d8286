"""The primitives of the row functions: for each, its value, its tangent and its cotangent.

`axes` are those of a row, in order, and there is at least one. `roles` says what each operand is.
The operands and the result all have one rank: what a row has one of has length 1 along `axes`.
`stage` is None, unless the call is one of those in rows_pieces.py.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters import ad

from jax_ops import reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.views import Operand, View
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff, broadcasting, rows_formulas, rows_pieces
from jax_ops.primitives.kind import Kind, Params, Signature
from jax_ops.primitives.reduce import Axes, scratch_for_sharing
from jax_ops.primitives.rows_calls import (
    FUNCTIONS,
    REDUCTIONS,
    TOTAL_WORDS,
    Mode,
    Role,
    RowCall,
    per_row,
)

Roles = tuple[Role, ...]


class RowKind(Kind):
    target = targets.ROWS
    axis_parameter = "axes"
    has_scratch = True

    def __init__(self, function: str, mode: Mode) -> None:
        super().__init__(function if mode is Mode.VALUE else f"{function}_{mode.name.lower()}")
        self.call = RowCall(function, mode)

    def apply_to(
        self, operands: Mapping[Role, Operand], axes: Axes, stage: int | None = None
    ) -> Array:
        roles = tuple(sorted(operands))
        return self.apply([operands[role] for role in roles], axes=axes, roles=roles, stage=stage)

    def _in_mode(self, mode: Mode) -> "RowKind":
        return ROW_KINDS[self.call.function, mode]

    def _gives_totals(self, stage: int | None) -> bool:
        return stage is not None and stage < self.call.passes

    def signature(
        self, shapes: Sequence[Shape], /, axes: Axes, roles: Roles, stage: int | None, **_: Any
    ) -> Signature:
        rows = broadcasting.broadcast_shapes(self.name, [per_row(shape, axes) for shape in shapes])
        shape = tuple(shapes[0][axis] if axis in axes else n for axis, n in enumerate(rows))
        if self._gives_totals(stage):
            shape = per_row(shape, axes, TOTAL_WORDS)
        elif not self.call.writes_elements:
            shape = rows
        every = range(len(shape))
        kept = [None if axis in axes else axis for axis in every]
        matches = [every if self.call.has_elements(role) else kept for role in roles]
        return Signature(shape, matches, whole=axes)

    def result_type(
        self, avals: Sequence[Any], /, stage: int | None, **_: Any
    ) -> tuple[DType, bool]:
        return np.dtype(np.uint32) if self._gives_totals(stage) else avals[0].dtype, False

    def encode(
        self,
        operands: Sequence[View],
        /,
        axes: Axes,
        roles: Roles,
        stage: int | None,
        input_order: Sequence[int] | None = None,
    ) -> Encoded:
        x = operands[0]
        words = [FUNCTIONS.index(self.call.function), self.call.mode.value]
        words += [-1 if stage is None else stage, sum(1 << axis for axis in axes)]
        for index in input_order or range(len(operands)):
            words += [roles[index].value, *operands[index].layout.words()]
        given = operands[-1].shape[axes[0]] if Role.TOTALS in roles else 0
        extents = (*(x.shape[axis] for axis in axes), given)
        scratch_bytes = scratch_for_sharing(math.prod(x.shape))
        return Encoded(words, extents, scratch_bytes, input_order=input_order)

    def reference(self, *arrays: Array, axes: Axes, roles: Roles, stage: int | None) -> Array:
        signature = self.signature([x.shape for x in arrays], axes, roles, stage)
        full = map(views.rearrange, signature.broadcast([views.view(x) for x in arrays]))
        given = dict(zip(roles, full, strict=True))
        options: dict[str, Any] = {"axis": axes, "where": given.get(Role.MASK)}
        if self.call.function in REDUCTIONS:
            options["keepdims"] = True
        if self.call.function == "standardize":
            options["epsilon"] = given.get(Role.CONSTANT, 0)
        elif Role.CONSTANT in given:
            options["ddof"] = given[Role.CONSTANT]
        twin = functools.partial(getattr(reference, self.call.function), **options)

        def value(x: Array) -> Array:
            return jnp.astype(twin(x.astype(dtypes.accumulator(x.dtype))), x.dtype)

        x = given[Role.INPUT]
        if self.call.mode is Mode.VALUE:
            return value(x)
        direction = given[Role.DIRECTION]
        if self.call.mode is Mode.TANGENT:
            tangent: Array = jax.jvp(value, [x], [direction])[1]
            return tangent
        cotangent: Array = jax.vjp(value, x)[1](direction)[0]
        return cotangent

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = self.primitive.bind(*bases, **params)
        axes, roles, layouts = params["axes"], params["roles"], params["layouts"]
        operands, moving = (
            dict(zip(roles, views.join(xs, layouts), strict=True)) for xs in (bases, tangents)
        )
        moving = {role: t for role, t in moving.items() if not autodiff.is_zero(t)}
        terms: list[Operand] = []
        if self.call.mode is Mode.VALUE:
            if Role.INPUT in moving:
                with_tangent = operands | {Role.DIRECTION: moving[Role.INPUT]}
                terms.append(self._in_mode(Mode.TANGENT).apply_to(with_tangent, axes))
            if Role.CONSTANT in moving:
                tangent = moving[Role.CONSTANT]
                terms.append(
                    rows_formulas.along_constant(self.call, operands, tangent, axes, _apply)
                )
            return result, autodiff.add_up(terms, result)
        if Role.DIRECTION in moving:
            terms.append(
                self.apply_to(operands | {Role.DIRECTION: moving.pop(Role.DIRECTION)}, axes)
            )
        if moving:
            terms.append(rows_formulas.curvature(self.call, operands, moving, axes, _apply))
        return result, autodiff.add_up(terms, result)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        roles, layouts = params["roles"], params["layouts"]
        cotangent, *joined = views.join([cotangent, *bases], (None, *layouts))
        operands = dict(zip(roles, joined, strict=True))
        if [role for role in roles if ad.is_undefined_primal(operands[role])] != [Role.DIRECTION]:
            return super().transpose(cotangent, *bases, **params)
        cotangents: list[Array | None] = [None] * len(bases)
        if not autodiff.is_zero(cotangent):
            other = Mode.COTANGENT if self.call.mode is Mode.TANGENT else Mode.TANGENT
            operands[Role.DIRECTION] = cotangent
            pulled = self._in_mode(other).apply_to(operands, params["axes"])
            at = roles.index(Role.DIRECTION)
            cotangents[at] = autodiff.operand_cotangent(pulled, bases[at], layouts[at])
        return cotangents

    def on_devices(
        self,
        operands: Sequence[View],
        params: Params,
        devices: Devices,
        result_dtypes: Sequence[DType],
        on_gpu: bool,
    ) -> list[Array]:
        if devices.count > 1 and params["stage"] is None:
            signature = self.signature([x.shape for x in operands], **params)
            full = dict(zip(params["roles"], signature.broadcast(operands), strict=True))
            if pieces := rows_pieces.choose(full, params["axes"], devices):
                result = rows_pieces.run(
                    self.call, self.apply_to, full, params["axes"], pieces, devices.count
                )
                if devices.known_specs:
                    return [result]
                return [sharding.reshard(result, devices.specs[0], devices.mesh)]
        return super().on_devices(operands, params, devices, result_dtypes, on_gpu)


ROW_KINDS = {(name, mode): RowKind(name, mode) for name in FUNCTIONS for mode in Mode}


def _apply(call: RowCall, operands: Mapping[Role, Operand], axes: Axes) -> Array:
    return ROW_KINDS[call.function, call.mode].apply_to(operands, axes)
