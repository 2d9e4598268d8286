"""The scaled Bessel functions of orders 0 and 1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from numpy import where
from numpy.typing import ArrayLike

from jax_ops.checks.accuracy.definitions.definition import Definition
from jax_ops.checks.accuracy.definitions.elementary import with_sign_of

if TYPE_CHECKING:
    from jax_ops.checks.accuracy.arithmetic import Arithmetic, Numbers
    from jax_ops.checks.accuracy.sampling import Sampler


def _i0e_slope(m: Arithmetic, x: Numbers) -> Numbers:
    return where(x == 0, 0.0, with_sign_of(m, m.bessel_slope(0, abs(x)), -x))


def _between_the_series(draw: Sampler) -> Iterator[ArrayLike]:
    yield [draw.uniform(-40, 40)]


DEFINITIONS = {
    "i0e": Definition(
        lambda m, x: m.bessel(0, abs(x)), (_i0e_slope,), searches=_between_the_series
    ),
    "i1e": Definition(
        lambda m, x: with_sign_of(m, m.bessel(1, abs(x)), x),
        (lambda m, x: m.bessel_slope(1, abs(x)),),
        searches=_between_the_series,
    ),
}
