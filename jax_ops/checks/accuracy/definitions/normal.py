"""The normal distribution's functions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy import where
from numpy.typing import ArrayLike

from jax_ops.checks.accuracy.definitions.definition import Definition

if TYPE_CHECKING:
    from jax_ops.checks.accuracy.arithmetic import Arithmetic, Numbers
    from jax_ops.checks.accuracy.sampling import Sampler


def _ndtr(m: Arithmetic, x: Numbers) -> Numbers:
    return m.erfc(-x / m.sqrt(m.number(2))) / 2


def _density(m: Arithmetic, x: Numbers) -> Numbers:
    return m.exp(-x * x / 2) / m.sqrt(2 * m.pi())


def _scaled_tail(m: Arithmetic, x: Numbers) -> Numbers:
    """ndtr(-|x|) exp(x^2 / 2)."""
    return m.erfcx(abs(x) / m.sqrt(m.number(2))) / 2


def _log_ndtr(m: Arithmetic, x: Numbers) -> Numbers:
    scaled, exponent = _scaled_tail(m, x), -x * x / 2
    return where(x < 0, m.log(scaled) + exponent, m.log1p(-scaled * m.exp(exponent)))


def _log_ndtr_slope(m: Arithmetic, x: Numbers) -> Numbers:
    mills, density = _scaled_tail(m, x) * m.sqrt(2 * m.pi()), _density(m, x)
    return where(x < 0, 1 / mills, density / (1 - density * mills))


def _tails(draw: Sampler) -> Iterator[ArrayLike]:
    yield [draw.uniform(-45, 45)]


def _probabilities(draw: Sampler) -> Iterator[ArrayLike]:
    small = np.abs(draw.log_uniform(-60, -1))
    yield [draw.one_of(small, 1 - small, 0.5 + draw.signs() * small / 2)]
    yield [np.abs(draw.log_uniform(draw.format.min_exponent, -1))]


DEFINITIONS = {
    "erfcx": Definition(lambda m, x: m.erfcx(x), (lambda m, x: m.erfcx_slope(x),), searches=_tails),
    "ndtr": Definition(_ndtr, (_density,), searches=_tails),
    "log_ndtr": Definition(_log_ndtr, (_log_ndtr_slope,), searches=_tails),
    "ndtri": Definition(
        lambda m, p: m.ndtri(p),
        (lambda m, p: 1 / _density(m, m.ndtri(p)),),
        searches=_probabilities,
    ),
}
