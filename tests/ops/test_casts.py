"""astype between every pair of dtypes, against exact rational arithmetic."""

import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")


def round_to_float(value, dtype):
    """A Python number rounded to nearest even, as a float that the dtype holds exactly."""
    info = jnp.finfo(dtype)
    overflow = math.nan if dtype == jnp.float8_e4m3fn else math.inf
    if value == 0 or math.isnan(value):
        return float(value)
    if math.isinf(value):
        return math.copysign(overflow, value)
    exponent = abs(value).bit_length() if isinstance(value, int) else math.frexp(value)[1]
    unit = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    size = round(abs(Fraction(value)) / unit) * unit
    return math.copysign(overflow if size > float(info.max) else size, value)


def convert(value, dtype):
    if dtype == dtypes.BOOL:
        return value != 0
    if dtype in dtypes.COMPLEX:
        return complex(*(round_to_float(part, dtype) for part in (value.real, value.imag)))
    if dtype in dtypes.FLOATS:
        return round_to_float(value.real, dtype)
    limits = np.iinfo(dtype)
    if isinstance(value, int):
        return (value - limits.min) % 2**limits.bits + limits.min
    return 0 if math.isnan(value.real) else int(min(max(value.real, limits.min), limits.max))


def near_ties(source):
    """At and beside the rounding boundaries of each shorter format, and each integer's limits."""
    ties = [
        Fraction(2**bits + odd, 2**bits) * Fraction(2) ** exponent
        for bits in (0, 3, 4, 8, 11, 24, 53)
        for odd in (-1, 0, 1, 3)
        for exponent in (-150, -134, -25, -17, -10, 0, 7, 8, 15, 16, 30, 31, 32, 62, 63, 64, 127)
    ] + [464, 61440, 65520, 2**128 - 2**119, 2**128 - 2**103]
    ties += [-tie for tie in ties]
    if source in dtypes.INTEGERS:
        limits = np.iinfo(source)
        near = {int(tie) + step for tie in ties for step in (-1, 0, 1)}
        return np.array(sorted(n for n in near if limits.min <= n <= limits.max), source)
    with np.errstate(over="ignore"):
        values = np.array([float(tie) for tie in ties]).astype(np.finfo(source).dtype)
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


def source_values(source):
    if source.itemsize == 1 and source != dtypes.BOOL:
        return np.arange(256, dtype=np.uint8).view(source)
    values = [samples.special_values(source), samples.arbitrary(source, 600)]
    if source not in (dtypes.BOOL, *dtypes.NARROW):
        values.append(near_ties(source).astype(source))
    return np.concatenate(values)


@pytest.mark.parametrize("source", dtypes.ALL, ids=str)
def test_astype_rounds_once(source):
    x = source_values(source)
    results = jax.jit(lambda x: [jo.astype(x, target) for target in dtypes.ALL])(x)
    with np.errstate(invalid="ignore"):
        exact = (x.astype(np.float64) if source in dtypes.FLOATS else x).tolist()
    for target, got in zip(dtypes.ALL, results, strict=True):
        assert_same_bits(got, np.array([convert(value, target) for value in exact], target), [x])


@pytest.mark.parametrize("narrow", dtypes.NARROW, ids=str)
def test_every_boundary_of_a_narrow_float(narrow):
    codes = np.arange(256**narrow.itemsize // 2, dtype=f"uint{8 * narrow.itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(narrow).astype(np.float64)
    codes, values = codes[np.isfinite(values)], values[np.isfinite(values)]
    assert_same_bits(jo.astype(codes.view(narrow), np.float64), values)
    even = np.where(codes[:-1] % 2 == 0, codes[:-1], codes[1:])
    for wide in (np.float32, np.float64):
        ties = ((values[:-1] + values[1:]) / 2).astype(wide)
        below, above = np.nextafter(ties, 0), np.nextafter(ties, np.inf)
        for x, want in [(below, codes[:-1]), (ties, even), (above, codes[1:])]:
            assert_same_bits(jo.astype(x, narrow), want.view(narrow), [x])
