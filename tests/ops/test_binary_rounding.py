"""`pow`, `atan2` and `hypot` round correctly on and beside ties, in float32 and shorter floats.

To find the float32 pairs anew: python tools/hard_pairs.py
"""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy import oracle
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.checks.accuracy.formats import format_of, ignoring_float_errors
from support.helpers import FULL, TESTS, assert_same_bits

HARD_PAIRS = json.loads((TESTS / "data" / "hard_pairs.json").read_text())
FLOAT32 = format_of(np.dtype(np.float32))
each_16_bit_float = pytest.mark.parametrize(
    "dtype", [np.dtype(np.float16), np.dtype(jnp.bfloat16)], ids=str
)


def right(name, points, dtype):
    return oracle.exact_value(DEFINITIONS[name], format_of(dtype), points).rounded().astype(dtype)


def assert_right(name, points, dtype):
    operands = points.astype(dtype)
    assert_same_bits(getattr(jo, name)(*operands), right(name, points, dtype), operands)


@ignoring_float_errors()
def near_narrow_ties(name, points, dtype):
    """The points whose result in float32 is on a tie of `dtype`, or beside one."""
    values, narrow = oracle.screen(DEFINITIONS[name].value, points), format_of(dtype)
    return points[:, narrow.round(values * (1 - 2.0**-23)) < narrow.round(values * (1 + 2.0**-23))]


@pytest.mark.parametrize(
    ("name", "search"), [(name, search) for name in HARD_PAIRS for search in HARD_PAIRS[name]]
)
def test_hard_float32_pairs(name, search):
    pairs = HARD_PAIRS[name][search]
    x, y = np.array([list(map(float.fromhex, pair.split())) for pair in pairs]).T
    assert_same_bits(FLOAT32.round([x, y]), [x, y])
    assert (
        oracle.decide(DEFINITIONS[name].value, FLOAT32, np.array([x, y])).near_tie(2.0**-47).all()
    )
    variants = [[x, y], [-x, y], *([[-y, x]] if name == "hypot" else [])]
    assert_right(name, np.hstack(variants), FLOAT32.dtype)


def test_ties_of_integer_powers():
    x, n = np.array(
        [[4097, 2], [-4099, 2], [257, 3], [-259, 3], [11, 7], [3 * 2.0**-75, 2], [2, -150]]
    ).T
    want = right("pow", np.array([x, n]), FLOAT32.dtype)
    for integer in (np.int16, np.int32):
        assert_same_bits(jo.pow(x.astype(np.float32), n.astype(integer)), want)


@each_16_bit_float
@pytest.mark.parametrize("name", HARD_PAIRS)
def test_a_narrow_result_is_not_rounded_twice(name, dtype):
    rng, narrow = np.random.default_rng(0), format_of(dtype)
    size = 4_000_000 if FULL else 400_000
    points = narrow.round(np.exp2(rng.uniform(-6, 3, (2, size))))
    if name == "atan2":  # A tiny ratio can be a tie, which its cube breaks.
        points = np.hstack([points, [np.arange(1, 100) * narrow.smallest, np.full(99, 2)]])
    points = near_narrow_ties(name, points, dtype)
    assert points.size
    assert_right(name, points, dtype)


@each_16_bit_float
def test_short_exponents_of_narrow_floats(dtype):
    """The kernel takes these powers for exact if they are near a tie. A full run tries all."""
    bases = format_of(dtype).from_bits(np.arange(1, 1 << 15, 1 if FULL else 16) - 1)
    for exponents in np.split(np.arange(-128, 128) / 8, 8 if FULL else 1):
        points = near_narrow_ties("pow", np.reshape(np.meshgrid(bases, exponents), (2, -1)), dtype)
        assert_right("pow", points, dtype)


@each_16_bit_float
def test_an_integer_power_of_a_narrow_float_is_not_rounded_twice(dtype):
    bases = format_of(dtype).step(1.0, np.arange(-1024, 1024))
    points = np.reshape(np.meshgrid(bases, np.arange(-127.0, 128)), (2, -1))
    points = near_narrow_ties("pow", points, dtype)
    x, n, want = points[0].astype(dtype), points[1], right("pow", points, dtype)
    for integer in (np.int8, np.int32):
        assert_same_bits(jo.pow(x, n.astype(integer)), want, [x, n])
    # An exponent that JAX would cut to 32 bits sends the whole array another way.
    got = jo.pow(np.append(x, x[:1]), np.append(n, 2**40).astype(np.int64))
    assert_same_bits(got[:-1], want, [x, n])
