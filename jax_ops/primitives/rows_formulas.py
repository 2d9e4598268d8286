"""The first derivatives of row functions as formulas in our ops, which give the higher ones."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops.core import dtypes, views
from jax_ops.core.registry import call
from jax_ops.core.views import Operand
from jax_ops.primitives.autodiff import cast
from jax_ops.primitives.reduce import Axes
from jax_ops.primitives.rows_calls import REDUCTIONS, Mode, Role, RowCall, per_row

Operands = Mapping[Role, Operand]
Apply = Callable[[RowCall, Operands, Axes], Array]

_add, _subtract, _multiply, _divide = (
    functools.partial(call, name) for name in ("add", "subtract", "multiply", "divide")
)


@dataclass(frozen=True)
class _Rows:
    """Some rows in float32 or float64. Whatever is reduced keeps its axes."""

    operands: Operands
    axes: Axes
    apply: Apply

    @property
    def x(self) -> Operand:
        return self.operands[Role.INPUT]

    @property
    def constant(self) -> Any:
        return self.operands.get(Role.CONSTANT, 0)

    def kernel(self, function: str, mode: Mode = Mode.VALUE, direction: Any = None) -> Array:
        given = dict(self.operands)
        given.pop(Role.DIRECTION, None)
        if direction is not None:
            given[Role.DIRECTION] = direction
        return self.apply(RowCall(function, mode), given, self.axes)

    def live(self, a: Any) -> Any:
        mask = self.operands.get(Role.MASK)
        return a if mask is None else call("where", mask, a, 0)

    def sum(self, a: Operand) -> Array:
        return call("sum", a, self.axes, keepdims=True)

    def count(self) -> Array:
        if Role.MASK in self.operands:
            return call("sum", self.operands[Role.MASK], self.axes, self.x.dtype, keepdims=True)
        count = math.prod(self.x.shape[axis] for axis in self.axes)
        return jnp.asarray(
            count if jax.export.is_symbolic_dim(count) else float(count), self.x.dtype
        )

    def live_mean(self, a: Operand) -> Array:
        return _divide(self.sum(self.live(a)), self.count())

    def freedom(self) -> Array:
        return _subtract(self.count(), self.constant)

    def inverse_sigma(self) -> Array:
        without_epsilon = {role: x for role, x in self.operands.items() if role <= Role.MASK}
        variance = self.apply(RowCall("var", Mode.VALUE), without_epsilon, self.axes)
        return call("rsqrt", _add(variance, self.constant))

    def gradient(self, function: str) -> Array:
        """Of a reduction."""
        if function == "logsumexp":
            return self.kernel("softmax")
        if function == "var":
            centered = _subtract(self.live(self.x), self.live_mean(self.x))
            found = _divide(_multiply(centered, 2), self.freedom())
        elif function == "std":
            half = views.view(jnp.full((), 0.5, self.x.dtype))
            half = half.broadcast_to(per_row(self.x.shape, self.axes))
            found = _divide(self.kernel("var", Mode.COTANGENT, half), self.kernel("std"))
        else:
            found = _divide(self.live(self.x), self.kernel("vector_norm"))
        gradient: Array = self.live(found)
        return gradient

    def derivative(self, of: RowCall) -> Any:
        t, is_tangent = self.operands[Role.DIRECTION], of.mode is Mode.TANGENT
        if of.function in REDUCTIONS:
            gradient = self.gradient(of.function)
            if is_tangent:
                return self.sum(_multiply(gradient, self.live(t)))
            return _multiply(gradient, t)
        if of.function == "softmax":
            return _multiply(self.kernel("softmax"), self.kernel("log_softmax", Mode.TANGENT, t))
        if of.function == "log_softmax":
            if is_tangent:
                return self.live(_subtract(t, self.kernel("logsumexp", Mode.TANGENT, t)))
            return _subtract(
                self.live(t), _multiply(self.kernel("softmax"), self.sum(self.live(t)))
            )
        y = self.kernel("standardize")
        if is_tangent:
            shared = _add(self.live_mean(t), _multiply(y, self.live_mean(_multiply(y, t))))
        else:
            sums = _add(self.sum(t), _multiply(y, self.sum(_multiply(y, t))))
            shared = self.live(_divide(sums, self.count()))
        return _multiply(self.inverse_sigma(), _subtract(t, shared))


def _widened(operands: Operands) -> dict[Role, Operand]:
    return {role: cast(x, dtypes.accumulator(x.dtype)) for role, x in operands.items()}


def curvature(
    of: RowCall, operands: Operands, tangents: Operands, axes: Axes, apply: Apply
) -> Array:
    """The tangent of a first derivative, along the input and the constant."""
    wide = _widened(operands)

    def derivative(moving: Operands) -> Any:
        return _Rows({**wide, **moving}, axes, apply).derivative(of)

    # A view and its tangent are the same pytree, since they have the same layout.
    _, tangent = jax.jvp(
        derivative, [{role: wide[role] for role in tangents}], [_widened(tangents)]
    )
    result: Array = cast(tangent, operands[Role.INPUT].dtype)
    return result


def along_constant(
    of: RowCall, operands: Operands, tangent: Operand, axes: Axes, apply: Apply
) -> Array:
    """The tangent of a value, along `epsilon` or `ddof`."""
    rows = _Rows(_widened(operands), axes, apply)
    if of.function == "standardize":
        rate = _multiply(call("square", rows.inverse_sigma()), -0.5)
    else:
        rate = _divide(1 if of.function == "var" else 0.5, rows.freedom())
    scaled = _multiply(rows.kernel(of.function), _multiply(rate, tangent))
    result: Array = cast(scaled, operands[Role.INPUT].dtype)
    return result
