"""What the error bounds leave open about the exponentials and logarithms."""

import math

import jax
import numpy as np
import pytest

import jax_ops as jo
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_float
def test_every_power_of_two_is_exact_both_ways(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(dtype(1), exponents)
    assert_same_bits(jo.exp2(exponents.astype(dtype)), powers)
    assert_same_bits(jo.log2(powers), exponents.astype(dtype))


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 11), (np.float64, 23)])
def test_whole_powers_of_ten_are_exact_both_ways(dtype, count):
    exponents = np.arange(count, dtype=dtype)
    powers = np.array([float(10**n) for n in range(count)], dtype)
    assert_same_bits(jo.exp10(exponents), powers)
    assert_same_bits(jo.log10(powers), exponents)


@pytest.mark.parametrize("x", ["-0x1.c4be62p+4", "-0x1.248aa8p-4"])
def test_exp10_rounds_correctly_where_its_float32_estimate_errs_most(x):
    x = float.fromhex(x)
    assert jo.exp10(np.float32(x)) == np.float32(10**x)


@each_float
def test_logaddexp_keeps_relative_accuracy_where_nothing_cancels(dtype):
    y = np.linspace(-80, -2, 500).astype(dtype)
    for x in (0.0, 1e-30, 1e-3):
        want = float(dtype(x)) + np.log1p(np.exp(y.astype(np.longdouble) - dtype(x)))
        np.testing.assert_array_max_ulp(
            np.asarray(jo.logaddexp(dtype(x), y)), want.astype(dtype), 2
        )


@each_float
def test_logaddexp_shares_its_derivative_at_infinities(dtype):
    x = np.array([np.inf, -np.inf, np.inf, -np.inf], dtype)
    y = np.array([np.inf, -np.inf, 1, 1], dtype)
    value, (in_x, in_y) = jax.vmap(jax.value_and_grad(jo.logaddexp, (0, 1)))(x, y)
    np.testing.assert_array_equal(value, [np.inf, -np.inf, np.inf, 1])
    np.testing.assert_array_equal(in_x, [0.5, 0.5, 1, 0])
    np.testing.assert_array_equal(in_y, [0.5, 0.5, 0, 1])


def test_the_curvature_of_logaddexp_survives_in_both_tails():
    curvature = jax.vmap(jax.grad(jax.grad(jo.logaddexp)), (0, None))
    got = curvature(np.array([-1e4, -100, 100, 1e4]), 0.0)
    np.testing.assert_allclose(got, [0, math.exp(-100), math.exp(-100), 0], rtol=1e-15)


@pytest.mark.parametrize(("name", "pole"), [("log", 0), ("log2", 0), ("log10", 0), ("log1p", -1)])
def test_a_logarithm_has_no_slope_outside_its_domain(name, pole):
    slopes = jax.vmap(jax.grad(getattr(jo, name)))(np.array([pole - 1, pole, np.inf]))
    np.testing.assert_array_equal(slopes, [np.nan, np.inf, 0])
