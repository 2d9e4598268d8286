"""An integer exponent of `pow` is never rounded, whatever the dtype of the base."""

import math

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from support.helpers import FULL, assert_same_bits, our_calls

pytestmark = pytest.mark.usefixtures("x64")
each_inexact = pytest.mark.parametrize("dtype", dtypes.INEXACT, ids=str)
each_pow = pytest.mark.parametrize("power", [jo.pow, jo.reference.pow], ids=["ours", "twin"])

LONG_EXPONENTS = [np.int32, np.int64, np.uint64]
ODD = [17, 257, 2049, 2**24 + 1, 2**31 - 1, 2**31 + 1, 2**53 + 1, 2**64 - 1, 3**70]


def with_slope(x, n, power=jo.pow):
    return jax.jvp(lambda x: power(x, n), [x], [np.ones_like(x)])


def errors(got, bases, exponents, order):
    """Of powers or of their slopes, against MPFR, in ULP; for a complex base, in norm.

    A complex bound grows with |n log z|, so its error is divided by that growth.
    """
    info = jnp.finfo(bases.dtype)
    found = []
    with gmpy2.context(precision=400):
        for y, z, n in zip(np.asarray(got).tolist(), bases.tolist(), exponents, strict=True):
            is_complex, n = isinstance(z, complex), int(n)
            if z == 0 or not np.isfinite(z) or abs(n * gmpy2.log(abs(gmpy2.mpc(z)))) > 2000:
                continue
            if is_complex:
                logarithm = gmpy2.log(gmpy2.mpc(z))
                exact, growth = gmpy2.exp((n - order) * logarithm), abs(n * logarithm) / 2048
            else:
                exact, growth = gmpy2.mpfr(z) ** gmpy2.mpz(n - order), 1
            exact *= n**order
            if abs(exact) <= float(info.max):
                size = max(abs(exact), gmpy2.mpfr(float(info.smallest_normal)))
                ulp = gmpy2.exp2(gmpy2.floor(gmpy2.log2(size)) - int(info.nmant))
                found.append(float(abs(y - exact) / ulp / max(growth, 1)))
    return np.array(found)


def assert_within_bounds(x, n, exponents):
    value, slope = with_slope(x, n)
    assert value.dtype == slope.dtype == x.dtype
    bound = {"float64": 1, "complex64": 1, "complex128": 4}.get(x.dtype.name, 0.5)
    assert errors(value, x, exponents, 0).max() <= bound
    # A complex slope has no stated bound, and a factor that leaves the range on the way spoils it.
    usual = np.abs(np.log2(np.abs(np.asarray(value, complex)) + 2.0**-99)) < 50
    chosen = np.flatnonzero(usual | (x.dtype not in dtypes.COMPLEX))
    slope_bound = 8 if x.dtype in dtypes.COMPLEX else 4
    kept = [exponents[i] for i in chosen]
    slope_errors = errors(np.asarray(slope)[chosen], x[chosen], kept, 1)
    assert slope_errors.size or x.dtype in dtypes.NARROW  # There, all may be out of range.
    assert np.all(slope_errors <= slope_bound)


@pytest.mark.sampled(2)
@each_inexact
def test_values_and_slopes_are_within_their_bounds(dtype):
    for exponent_dtype in dtypes.INTEGERS if FULL else map(np.dtype, [np.int16, *LONG_EXPONENTS]):
        x, n = samples.whole_power_operands(dtype, exponent_dtype, 10_000 if FULL else 300)
        assert_within_bounds(x, n, n.tolist())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("x64", [False, True], ids=["x32", "x64"])
@each_inexact
def test_python_exponents_of_any_length_are_within_the_bounds(dtype, x64):
    with jax.enable_x64(x64 or jnp.finfo(dtype).bits == 64):
        for n in [*ODD, *(-n for n in ODD), 2**24, -(2**24), 2**31, -(2**31)]:
            steps = np.arange(-6, 7) / abs(float(n))
            x = 1 + steps * (1 + 3j if dtype in dtypes.COMPLEX else 1)
            x = np.concatenate([x, -x, [1 + 2.0**-4]]).astype(dtype)
            assert_within_bounds(x, n, [n] * len(x))


@pytest.mark.sampled(3)
@each_pow
@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_signs_and_limits_follow_the_parity(dtype, power):
    x = np.array([-1, -0.0, 0, -np.inf, -4, -0.25, 4, np.nan]).astype(dtype)
    limits = np.array([1, 0, 0, np.inf, np.inf, 0, np.inf, np.nan])
    limits[np.isnan(x)] = np.nan
    long = [np.int16(2049), np.int32(2**31 - 1), np.int32(-(2**31)), np.uint32(2**32 - 1)]
    long += [np.int64(2**63 - 1), np.int64(1 - 2**63), np.uint64(2**64 - 1), np.uint64(2**64 - 2)]
    for n in [*long, *(np.array([n]) for n in long), 2**70 + 1, -(3**700), 10**400]:
        whole = n if type(n) is int else n.item()
        with np.errstate(divide="ignore"):
            size = limits if whole > 0 else 1 / limits
        want = (np.copysign(size, x.astype(float)) if whole % 2 else size).astype(dtype)
        assert_same_bits(power(x, n), want, [x])
        if isinstance(n, np.ndarray):
            assert_same_bits(jax.jit(power)(x, n), want, [x])


@pytest.mark.parametrize("dtype", dtypes.COMPLEX, ids=str)
def test_long_powers_of_the_complex_units_are_exact(dtype):
    units = np.array([1, 1j, -1, -1j], dtype)
    for n in [2**53 + 1, 2**62 + 2, 2**63 - 1, -(2**60) - 1, 2**100, 3**70]:
        want = units[np.arange(4) * (n % 4) % 4]
        np.testing.assert_array_equal(jo.pow(units, n), want)
        if abs(n) < 2**63:
            np.testing.assert_array_equal(jo.pow(units, np.array([n])), want)
    with pytest.raises(OverflowError, match=r"jax_ops\.pow: .* 1101 bits"):
        jo.pow(units, 2**1100)


@each_inexact
def test_an_exponent_that_the_float_holds_gives_the_bits_of_that_float(dtype):
    x = np.concatenate([samples.special_values(dtype), samples.uniform(dtype, -2, 2, 500)])[:, None]
    n = np.array([0, 1, -1, 2, 3, -3, 7, 12, -14])
    wanted = with_slope(x, n.astype(dtype))
    for exponent_dtype in (np.int8, np.int32, np.int64):
        for got, want in zip(with_slope(x, n.astype(exponent_dtype)), wanted, strict=True):
            assert_same_bits(got, want)


@pytest.mark.sampled(3)
@each_pow
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize(
    "n", [np.int8(-128), np.uint8(0), np.uint32(1), np.int32(-(2**31)), np.int64(2**24 + 2)]
)
def test_higher_derivatives_lower_the_exponent_exactly(dtype, n, power):
    def derivatives(x, n):
        functions = [lambda x: power(x, n)]
        for _ in range(3):
            functions.append(lambda x, f=functions[-1]: jax.jvp(f, [x], [jnp.ones_like(x)])[1])
        return jnp.stack([f(x) for f in functions])

    whole = int(n)
    want = [math.prod(range(whole, whole - k, -1)) * (-1.0) ** (whole - k) for k in range(4)]
    x, tolerance = jnp.array(-1, dtype), 32 * float(jnp.finfo(dtype).eps)
    for got in (jax.jit(derivatives)(x, n), jax.jit(derivatives, static_argnums=1)(x, whole)):
        np.testing.assert_allclose(np.asarray(got, complex), want, rtol=tolerance)


@each_pow
def test_higher_derivatives_at_zero(power):
    def function(x):
        return power(x, jnp.arange(4))

    for order in range(1, 5):
        function = jax.jacfwd(function)
        want = [math.factorial(n) if n == order else 0 for n in range(4)]
        np.testing.assert_array_equal(jax.jit(function)(np.float32(0)), want)


@each_pow
def test_the_correction_for_a_long_exponent_counts(power):
    """Rounding this exponent to float32 would cost 5 ULP."""
    x, n = float.fromhex("0x1.ffffbp-1"), 2**24 + 1
    for exponent in (n, jnp.int32(n)):
        assert float(power(np.float32(x), exponent)) == pytest.approx(x**n, rel=2**-22, abs=0)


@each_pow
def test_long_numpy_exponents_do_not_wrap_without_x64(power):
    with jax.enable_x64(False):
        got = power(np.float32([-2, -0.5, -1]), np.array([2**32 + 1, 2**40, 1 - 2**63]))
    assert_same_bits(got, np.float32([-np.inf, 0, -1]))


@each_pow
@pytest.mark.parametrize("n", [3, 2**24 + 1, 2**60 + 1])
def test_a_weak_base_stays_weak(n, power):
    for result in (power(-1.0, n), jax.jit(power)(-1.0, n)):
        assert (result, result.weak_type) == (-1, True)


def test_a_gradient_is_one_call():
    x, n = np.full(3, -1, jnp.bfloat16), np.int32([256, 257, 2**30 + 1])

    def gradient(x, n):
        return jax.vjp(lambda x: jo.pow(x, n), x)[1](x)[0]

    assert gradient(x, n).tolist() == [256, -256, -(2**30)]
    assert our_calls(gradient, x, n) == 1
