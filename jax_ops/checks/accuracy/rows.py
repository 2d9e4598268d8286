"""What the row functions and their derivatives should be: their plain formulas, in MPFR.

The precision is so high that no formula needs care: 1 + 2^-1074 has bits to spare.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpfr
from numpy.typing import NDArray

from jax_ops.checks.accuracy.formats import format_of, ignoring_float_errors
from jax_ops.checks.accuracy.sums import Exact
from jax_ops.checks.entries.array import Floored

# A variance's derivative changes sign at the mean. This near it, in units of the row's greatest
# deviation, the bound is absolute.
_NEAR_THE_MEAN = 2.0**-32

_TINY_EXPONENT = -1200
_TINY = Fraction(2) ** _TINY_EXPONENT


class _Row:
    """`slope(i, j)` is the derivative of result i in element j, and a reduction ignores i."""

    def __init__(self, x: list[mpfr], live: list[bool]) -> None:
        self.x, self.live = x, live
        self.terms = [a for a, is_live in zip(x, live, strict=True) if is_live]
        self.count = mpfr(len(self.terms))
        self.value_floor = self.slope_floor = mpfr(0)

    def values(self) -> list[mpfr]:
        raise NotImplementedError

    def slope(self, i: int, j: int) -> mpfr:
        raise NotImplementedError


class _Softmax(_Row):
    def __init__(self, x: list[mpfr], live: list[bool]) -> None:
        super().__init__(x, live)
        self.greatest = max((a for a in self.terms if a == a), default=-gmpy2.inf())
        powers = [gmpy2.exp(a - self.greatest) for a in x]
        self.total = sum((e for e, is_live in zip(powers, live, strict=True) if is_live), mpfr(0))
        self.p = [e / self.total if keep else mpfr(0) for e, keep in zip(powers, live, strict=True)]

    def values(self) -> list[mpfr]:
        return self.p

    def slope(self, i: int, j: int) -> mpfr:
        return self.p[i] * (int(i == j) - self.p[j]) if self.live[i] else mpfr(0)


class _LogSoftmax(_Softmax):
    def values(self) -> list[mpfr]:
        logarithm = gmpy2.log(self.total)
        return [
            (a - self.greatest) - logarithm if is_live else -gmpy2.inf()
            for a, is_live in zip(self.x, self.live, strict=True)
        ]

    def slope(self, i: int, j: int) -> mpfr:
        return int(i == j) - self.p[j] if self.live[i] else mpfr(0)


class _LogSumExp(_Softmax):
    def __init__(self, x: list[mpfr], live: list[bool]) -> None:
        super().__init__(x, live)
        self.value_floor = mpfr(int(self.greatest < 0))

    def values(self) -> list[mpfr]:
        if gmpy2.is_infinite(self.greatest) and all(a == a for a in self.terms):
            return [self.greatest]
        return [self.greatest + gmpy2.log(self.total)]

    def slope(self, i: int, j: int) -> mpfr:
        return self.p[j]


class _Var(_Row):
    def __init__(self, x: list[mpfr], live: list[bool], ddof: int = 0) -> None:
        super().__init__(x, live)
        self.mean = sum(self.terms, mpfr(0)) / self.count
        deviations = [a - self.mean for a in self.terms]
        freedom = self.count - ddof if self.count > ddof else gmpy2.nan()
        self.variance = sum((d * d for d in deviations), mpfr(0)) / freedom
        self.gain = 2 / freedom
        self.near = max(map(abs, deviations), default=mpfr(0)) * _NEAR_THE_MEAN
        self.slope_floor = self.near * self.gain

    def values(self) -> list[mpfr]:
        return [self.variance]

    def slope(self, i: int, j: int) -> mpfr:
        return (self.x[j] - self.mean) * self.gain if self.live[j] else mpfr(0)


class _Std(_Var):
    def __init__(self, x: list[mpfr], live: list[bool], ddof: int = 0) -> None:
        super().__init__(x, live, ddof)
        self.gain /= 2 * gmpy2.sqrt(self.variance)
        self.slope_floor = self.near * self.gain

    def values(self) -> list[mpfr]:
        return [gmpy2.sqrt(self.variance)]


class _Standardize(_Var):
    def __init__(self, x: list[mpfr], live: list[bool], epsilon: float = 1e-5) -> None:
        super().__init__(x, live)
        self.inverse = 1 / gmpy2.sqrt(self.variance + epsilon)
        self.y = [(a - self.mean) * self.inverse for a in x]
        self.value_floor, self.slope_floor = mpfr(1), self.inverse

    def values(self) -> list[mpfr]:
        return self.y

    def slope(self, i: int, j: int) -> mpfr:
        shared = (1 + self.y[i] * self.y[j]) / self.count if self.live[j] else 0
        return (int(i == j) - shared) * self.inverse


class _VectorNorm(_Row):
    def __init__(self, x: list[mpfr], live: list[bool]) -> None:
        super().__init__(x, live)
        self.norm = gmpy2.sqrt(sum((a * a for a in self.terms), mpfr(0)))

    def values(self) -> list[mpfr]:
        return [self.norm]

    def slope(self, i: int, j: int) -> mpfr:
        return self.x[j] / self.norm if self.live[j] else mpfr(0)


_ROWS: dict[str, Callable[..., _Row]] = {
    "softmax": _Softmax,
    "log_softmax": _LogSoftmax,
    "logsumexp": _LogSumExp,
    "standardize": _Standardize,
    "var": _Var,
    "std": _Std,
    "vector_norm": _VectorNorm,
}


def _to_fraction(value: mpfr) -> Fraction:
    if not gmpy2.is_regular(value) or gmpy2.get_exp(value) < _TINY_EXPONENT:
        return Fraction(0)
    return Fraction(*map(int, mpfr(value, 100).as_integer_ratio()))


def _to_exact(value: mpfr, floor: mpfr) -> Exact | Floored:
    """A zero may have either sign, and so may what underflows in every dtype."""
    if not gmpy2.is_finite(value):
        return float(value)
    return Floored(_to_fraction(value), _to_fraction(floor) or _TINY)


@ignoring_float_errors()
def exact_results(
    name: str,
    quantity: str,
    x: NDArray[Any],
    direction: NDArray[Any] | None = None,
    *,
    axis: int,
    where: NDArray[Any] | None = None,
    **options: Any,
) -> list[Exact | Floored]:
    """The value, tangent or cotangent of a function, over the rows of a matrix.

    The `direction` of a derivative has one nonzero element in each row.
    """
    assert (x.ndim, axis) == (2, 1)
    masks = np.broadcast_to(True if where is None else where, x.shape).tolist()
    directions = [[]] * len(x) if direction is None else direction.astype(np.float64).tolist()

    def of_row(elements: list[float], live: list[bool], along: Any) -> Iterator[Exact | Floored]:
        row = _ROWS[name](list(map(mpfr, elements)), live, **options)
        if quantity == "value":
            return (_to_exact(value, row.value_floor) for value in row.values())
        (k,) = np.flatnonzero(along).tolist()
        size = np.ravel(along)[k].item()
        if quantity == "tangent":
            slopes = [row.slope(i, k) for i in range(len(row.values()))]
        else:
            slopes = [row.slope(k, j) for j in range(len(elements))]
        return (_to_exact(slope * size, row.slope_floor * abs(size)) for slope in slopes)

    with gmpy2.context(precision=200 - format_of(x.dtype).min_exponent):
        rows = zip(x.astype(np.float64).tolist(), masks, directions, strict=True)
        return [exact for row in rows for exact in of_row(*row)]
