"""The registry: one record for each op, of any kind. The tests, commands and docs follow it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jax import Array

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType


@dataclass(frozen=True)
class Bound:
    """The largest error, in ULP of the exact value; 0.5 is correctly rounded."""

    narrow: float  # In float32 and the shorter floats.
    float64: float
    absolute_below: float = 0.0  # Smaller results are measured in ULP of max(|exact|, 1).
    complex_in_norm: bool = False  # Rather than in each part.
    # Where |y log x| exceeds this, the bound of a complex x^y grows in proportion to it.
    complex_exponent_limit: float | None = None
    complex_derivative: bool = False  # Whether a complex first derivative has a bound too.
    from_order: bool = False  # It is measured from the result of the op's documented order.
    float64_derivative: float = 4.0  # Of a first derivative in float64.
    scope: str = ""  # Sentences on where the bound holds, and where it is absolute.


EXACT = Bound(0.5, 0.5)
UNARY = Bound(0.5, 1.0)
COMPOSITE = Bound(0.5, 2.0)
BINARY = Bound(0.5, 1.0)
INVERSE = Bound(0.5, 1.0, complex_derivative=True)  # Of a circular or hyperbolic function.
SPECIAL_UNARY = Bound(0.5, 4.0, float64_derivative=40.0)
SPECIAL = Bound(1.0, 500.0, float64_derivative=5000.0)  # Of several operands.
ROWS = Bound(1.0, 4.0, float64_derivative=40.0)
ORDERED = Bound(0.0, 0.0, from_order=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Op:
    name: str
    family: str
    function: Callable[..., Array]
    reference: Callable[..., Array]  # Its twin in `jax.numpy`.
    bound: Bound | None  # None if nothing is rounded.
    refuses: Sequence[DType] = ()  # The dtypes that it does not take, as `jax.numpy` does not.

    def __repr__(self) -> str:
        return self.name

    @property
    def dtypes(self) -> tuple[DType, ...]:
        """Those that it computes in: it neither refuses them nor promotes them to another."""
        return tuple(filter(self.computes_in, dtypes.ALL))

    def computes_in(self, dtype: DType) -> bool:
        return dtype not in self.refuses


# Every op by name, with the derivative kernels that users do not call.
RECORDS: dict[str, Op] = {}


def register(op: Op) -> None:
    assert op.name not in RECORDS, op.name
    RECORDS[op.name] = op


def call(name: str, *operands: Any, **options: Any) -> Array:
    """Calls an op by name, for the layers below `ops`, whose rules are written in those ops."""
    return RECORDS[name].function(*operands, **options)
