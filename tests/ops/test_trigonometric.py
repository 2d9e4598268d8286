"""What is particular to the trigonometric functions: reduction, and the edges of atan2."""

import itertools
from math import inf, nan

import gmpy2
import jax
import numpy as np
import pytest

import jax_ops as jo
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")

# No float64 is nearer to a multiple of pi/2.
HARDEST_ANGLE = 6381956970095103 * 2.0**797


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_of_every_size_are_reduced_exactly(name):
    every_binade = np.ldexp(np.random.default_rng(0).uniform(1, 2, 1024), np.arange(1024))
    x = np.append(every_binade, [HARDEST_ANGLE, -HARDEST_ANGLE, np.finfo(np.float64).max])
    got = np.asarray(getattr(jo, name)(x))
    with gmpy2.context(precision=100):
        errors = [abs(getattr(gmpy2, name)(a) - y) for a, y in zip(x, got, strict=True)]
    assert np.all(np.array(errors, float) < np.spacing(np.abs(got)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [jo.sin, jo.cos, jo.tan, jax.vmap(jax.grad(jo.tan))])
def test_huge_angles_leave_their_neighbours_alone(function, dtype):
    x = np.random.default_rng(1).uniform(-100, 100, 4096).astype(dtype)
    mixed = x.copy()
    mixed[::2] = 1e30
    assert_same_bits(function(mixed)[1::2], function(x)[1::2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atan2_on_axes_diagonals_and_infinities(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, 1, info.max, inf, nan]
    values = [sign * size for sign in (1.0, -1.0) for size in sizes]
    y, x = np.array(list(itertools.product(values, repeat=2)), dtype).T
    with gmpy2.context(precision=100):
        want = [float(gmpy2.atan2(float(a), float(b))) for a, b in zip(y, x, strict=True)]
    assert_same_bits(jo.atan2(y, x), np.array(want).astype(dtype), (y, x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_slopes_vanish_at_infinity(dtype):
    x, one = np.array([inf, -inf], dtype), np.ones(2, dtype)
    assert not np.any(jax.vmap(jax.grad(jo.atan))(x))
    assert not np.any(jax.vmap(jax.grad(jax.grad(jo.atan)))(x))
    for operands in [(x, one), (one, x), (x, x)]:
        assert not np.any(jax.vmap(jax.grad(jo.atan2, (0, 1)))(*operands))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [jo.sin, jo.tan, jo.asin, jo.atan])
def test_slope_at_zero_is_exactly_one(function, dtype):
    assert jax.grad(function)(dtype(0)) == 1
