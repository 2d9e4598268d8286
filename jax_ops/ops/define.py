"""What the modules of `ops` define their ops with.

An elementwise op is one call of a `Family`, which makes the public function and its record:

    derivative("tan_derivative", lambda x: multiply_all(2, tan(x), ...))  # Gives tan''.
    tan = Family("trigonometric", bound=UNARY).unary(
        "tan", "The tangent of x.", partials=[times("tan_derivative")]
    )

Here "tan" and "tan_derivative" name kernels in `xla_ffi/math/`. Each of an op's `partials` takes a
tangent `t`, the op's result and its operands, and gives `t` times the partial derivative in one
operand. So a first derivative is a kernel, with a bound. A second derivative, which these modules
call a curvature, is a formula in our ops.
"""

from __future__ import annotations  # So that help() shows the names of aliases.

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict, TypeVar, Unpack, cast

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops import reference
from jax_ops.core import promotion
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import RECORDS, Bound, Op, call, register
from jax_ops.core.views import ArrayOrView
from jax_ops.native.kernels import KERNELS
from jax_ops.ops import docstrings
from jax_ops.primitives import elementwise, tangent
from jax_ops.primitives.record import ElementwiseOp, Partial, elementwise_op

# The families that are not elementwise ops in their own right.
DERIVATIVES, VIEWS = "derivatives", "views"

# Inlining as JAX traces shows an op as one equation. It is what `True` meant before `jax.Inline`.
INLINE: Any = jax.Inline.JAX_EARLY if hasattr(jax, "Inline") else True

# A derivative whose curvature calls it needs this annotation, or its type depends on itself.
Derivative = Callable[..., Array]


_Function = TypeVar("_Function", bound=Callable[..., Array])


class Unary(Protocol):
    def __call__(self, x: ArrayOrView, *, inplace: int | None = None) -> Array: ...


class Binary(Protocol):
    def __call__(
        self, x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None
    ) -> Array: ...


class Ternary(Protocol):
    def __call__(
        self, x: ArrayOrView, y: ArrayOrView, z: ArrayOrView, /, *, inplace: int | None = None
    ) -> Array: ...


class Fields(TypedDict, total=False):
    """The optional fields of a record; `Op` and `ElementwiseOp` explain them."""

    reference: Callable[..., Array]
    kernel: str | None
    promote: promotion.Rule
    refuses: Sequence[DType]
    partials: Sequence[Partial | None]
    linear: Sequence[int]
    additive: bool
    transposes: Sequence[Partial]
    bound: Bound | None
    typical: Sequence[tuple[float, float]]
    whole: Sequence[int]


class Family:
    """Defines elementwise ops whose records share these default fields.

    Unless a field says otherwise, an op promotes its operands to a float, and its kernel and its
    twin in `reference` have the op's name. `doc` gives the formula; the rest of the docstring is
    written from the record.
    """

    def __init__(self, name: str, **defaults: Unpack[Fields]) -> None:
        self._name = name
        self._defaults = defaults

    def unary(self, name: str, doc: str, **fields: Unpack[Fields]) -> Unary:
        def function(x: ArrayOrView, *, inplace: int | None = None) -> Array:
            return elementwise.apply(elementwise_op(name), [x], inplace)

        doc = docstrings.with_arguments(doc, ["x"])
        return cast(Unary, self.define(name, doc, function, 1, fields))

    def binary(self, name: str, doc: str, **fields: Unpack[Fields]) -> Binary:
        def function(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
            return elementwise.apply(elementwise_op(name), [x, y], inplace)

        doc = docstrings.with_arguments(doc, ["x", "y"])
        return cast(Binary, self.define(name, doc, function, 2, fields))

    def ternary(self, name: str, doc: str, **fields: Unpack[Fields]) -> Ternary:
        def function(
            x: ArrayOrView, y: ArrayOrView, z: ArrayOrView, /, *, inplace: int | None = None
        ) -> Array:
            return elementwise.apply(elementwise_op(name), [x, y, z], inplace)

        doc = docstrings.with_arguments(doc, ["x", "y", "z"])
        return cast(Ternary, self.define(name, doc, function, 3, fields))

    def op(self, **fields: Unpack[Fields]) -> Callable[[_Function], _Function]:
        """Records the decorated function, for an op whose operands have names of their own.

        Its parameters are the operands and then `inplace`, and its body is a call of `applied`.
        """

        def record(function: _Function) -> _Function:
            operands = function.__code__.co_varnames[: function.__code__.co_argcount]
            doc = docstrings.with_arguments(inspect.cleandoc(function.__doc__ or ""), operands)
            return cast(
                _Function, self.define(function.__name__, doc, function, len(operands), fields)
            )

        return record

    def define(
        self,
        name: str,
        doc: str,
        function: Callable[..., Array],
        arity: int,
        fields: Fields,
        static: Sequence[str] = (),
    ) -> Callable[..., Array]:
        """Records `function` as an op, and gives it under `jit`, with these `static` keywords."""
        function.__name__ = function.__qualname__ = name
        function.__module__, function.__doc__ = "jax_ops", doc
        # `jit` makes an eager call cheap, and traces Python scalars so that none recompiles.
        jitted = jax.jit(function, static_argnames=("inplace", *static), inline=INLINE)
        record: dict[str, Any] = {
            "kernel": name,
            "promote": promotion.inexact,
            "refuses": (),
            "partials": (),
            "linear": (),
            "additive": False,
            "transposes": (),
            "bound": None,
            "typical": [(-10, 10)] * arity,
            **self._defaults,
            **fields,
        }
        if "reference" not in record:
            record["reference"] = getattr(reference, name)
        op = ElementwiseOp(name=name, family=self._name, function=jitted, **record)
        register(op)
        if self._name != DERIVATIVES:
            docstrings.complete(jitted, op)
        return jitted


def applied(name: str, *operands: ArrayOrView, inplace: int | None) -> Array:
    """Binds the primitive of the elementwise op `name`."""
    return elementwise.apply(elementwise_op(name), operands, inplace)


def documented_as(name: str) -> Callable[[_Function], _Function]:
    """For a public function that wraps the op `name`: completes its docstring from that record."""

    def document(function: _Function) -> _Function:
        docstrings.complete(function, RECORDS[name])
        return function

    return document


def array_op(
    family: str, bound: Bound | None, refuses: Sequence[DType] = ()
) -> Callable[[_Function], _Function]:
    """Records the decorated function as an op that is not elementwise. Its twin shares its name."""

    def record(function: _Function) -> _Function:
        name = function.__name__
        twin = getattr(reference, name)
        register(
            Op(
                name=name,
                family=family,
                function=function,
                reference=twin,
                bound=bound,
                refuses=refuses,
            )
        )
        return documented_as(name)(function)

    return record


def derivative(
    name: str,
    *curvatures: Callable[..., Array] | None,
    promote: promotion.Rule = promotion.inexact,
    twin: Callable[..., Array] | None = None,
) -> Derivative:
    """Defines the kernel `f_derivative`, or `f_derivative_x`, `_y` or `_z` if f has more operands.

    The letter is the operand's position. `curvatures` are the kernel's own partial derivatives,
    written in our ops: one for each operand. It needs a `twin` where JAX's derivative will not do.
    """
    parent, _, suffix = name.partition("_derivative")

    def differentiated(*operands: Array) -> Array:
        """The kernel's twin: JAX's own derivative of the twin of f."""
        operands = tuple(jnp.broadcast_arrays(*operands))
        index = {"_y": 1, "_z": 2}.get(suffix, 0)

        def along(x: Array) -> Array:
            return elementwise_op(parent).reference(*operands[:index], x, *operands[index + 1 :])

        slope: Array = jax.jvp(along, [operands[index]], [jnp.ones_like(operands[index])])[1]
        return slope

    family = Family(
        DERIVATIVES,
        reference=twin or differentiated,
        promote=promote,
        partials=[times_formula(curvature) if curvature else None for curvature in curvatures],
    )
    define = (family.unary, family.binary, family.ternary)[KERNELS[name].arity - 1]
    return define(name, f"A derivative of `{parent}`.")


def times(name: str) -> Partial:
    """The partial derivative is the op or derivative kernel `name` of the same operands."""
    return lambda t, result, *operands: tangent.scale(t, elementwise_op(name), *operands)


def times_swapped(name: str) -> Partial:
    """The partial derivative is `name` of the two operands in the other order."""
    return lambda t, result, x, y: tangent.scale(t, elementwise_op(name), y, x)


def unchanged(t: Array, *_: Any, **__: Any) -> Array:
    """The partial derivative is 1."""
    return t


def multiply_all(*factors: ArrayOrView) -> Array:
    """Elementwise, from left to right, with our `multiply`."""
    return cast(Array, functools.reduce(functools.partial(call, "multiply"), factors))


def times_formula(formula: Callable[..., Array]) -> Partial:
    """The partial derivative is this function of the operands, which is written in our ops."""
    return lambda t, result, *operands: multiply_all(t, formula(*operands))
