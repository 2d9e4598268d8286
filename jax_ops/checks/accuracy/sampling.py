"""Seeded inputs that cover a format's whole domain, whatever the function."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from jax_ops.checks.accuracy.formats import Floats, Format

Interval = tuple[float, float]


@dataclass(frozen=True)
class Sampler:
    """Draws `count` numbers at a time. The caller rounds them to the format."""

    format: Format
    rng: np.random.Generator
    count: int

    def uniform(self, low: float, high: float) -> Floats:
        return self.rng.uniform(low, high, self.count)

    def integers(self, low: int, high: int) -> Floats:
        """Both ends are included."""
        return self.rng.integers(low, high, self.count, endpoint=True).astype(np.float64)

    def among(self, values: ArrayLike) -> Floats:
        return self.rng.choice(np.asarray(values, np.float64), self.count)

    def signs(self) -> Floats:
        return self.among([-1, 1])

    def any_bits(self) -> Floats:
        bits = self.rng.integers(0, 1 << self.format.bits, self.count, dtype=np.uint64)
        return self.format.from_bits(bits)

    def log_uniform(self, low_exponent: float, high_exponent: float) -> Floats:
        """Either sign, with magnitudes between those powers of two, as far as the format goes."""
        low = max(low_exponent, self.format.min_exponent)
        high = min(high_exponent, self.format.max_exponent)
        binades = np.floor(self.uniform(low, high)).astype(np.int32)
        return self.format.round(self.signs() * np.ldexp(self.uniform(1, 2), binades))

    def moderate(self) -> Floats:
        return self.log_uniform(-self.format.precision - 4, 11)

    def extreme(self) -> Floats:
        """In or just above the subnormals, or just under overflow."""
        low, high = self.format.min_exponent, self.format.max_exponent
        tiny = self.log_uniform(low, low + 2 * self.format.precision)
        return self.one_of(tiny, self.log_uniform(high - 4, high))

    def short(self) -> Floats:
        """Numbers of few significant bits, whose sums and products are often exact or ties."""
        length = self.integers(1, self.format.precision // 2 + 2)
        significand = np.floor(self.uniform(1, 2) * 2**length)
        return self.signs() * significand * 2 ** (self.integers(-8, 8) - length)

    def one_of(self, *draws: Floats) -> Floats:
        return np.stack(draws)[self.rng.integers(len(draws), size=self.count), range(self.count)]

    def mixed(self) -> Floats:
        special = self.among(specials(self.format))
        return self.one_of(self.any_bits(), self.moderate(), self.extreme(), self.short(), special)

    def near(self, centres: Floats) -> Floats:
        """Each centre, moved by anything from no step at all to half a binade."""
        steps = np.floor(2 ** self.uniform(-1, self.format.precision - 2))
        return self.format.step(centres, self.signs() * steps)

    def beside(self, centres: Floats) -> Floats:
        """Each centre, or one of its nearest neighbours."""
        return self.format.step(centres, self.integers(-2, 2))


def specials(format: Format, *, few: bool = False) -> Floats:
    """Zeros, infinities, NaN, the ends of each range, and small numbers with rules of their own."""
    magnitudes = [0, format.smallest, 1, format.largest, np.inf]
    if not few:
        magnitudes += [format.smallest_normal - format.smallest, format.smallest_normal]
        magnitudes += [0.5, 1.5, 2, 3, *format.step(1.0, [-1, 1])]
        magnitudes += [2.0**format.precision - 1, 2.0**format.precision]
    return np.array([*magnitudes, *np.negative(magnitudes), np.nan])


def all_tuples(values: Floats, rows: int) -> Floats:
    return np.array([grid.ravel() for grid in np.meshgrid(*itertools.repeat(values, rows))])


def whole_domain(sampler: Sampler, typical: Sequence[Interval]) -> list[ArrayLike]:
    """Batches of points, each with one row per interval of `typical`."""
    rows = len(typical)
    draws = (sampler.any_bits, sampler.moderate, sampler.mixed)
    return [
        all_tuples(specials(sampler.format, few=rows > 2), rows),
        [sampler.uniform(*interval) for interval in typical],
        *([draw() for _ in typical] for draw in draws),
    ]
