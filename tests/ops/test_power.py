"""What the error bounds leave open about powers and roots."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_float
def test_pow_has_the_special_cases_of_c99(dtype):
    sizes = [0, 0.25, 1, 4, np.inf, np.nan]
    exponents = [0, 0.5, 1, 2, 3, 2**24 - 1, 1e30, np.inf, np.nan]
    x, y = np.array(list(itertools.product(sizes, exponents)), dtype).T
    for x_sign, y_sign in itertools.product([1, -1], repeat=2):
        with np.errstate(all="ignore"):
            want = np.power(np.longdouble(x_sign * x), y_sign * y).astype(dtype)
        assert_same_bits(jo.pow(x_sign * x, y_sign * y), want, [x_sign * x, y_sign * y])


@each_float
def test_exact_cases_are_exact(dtype):
    n = np.arange(1, 256, dtype=dtype)
    assert_same_bits(jo.pow(-n, 3), -n * n * n)
    assert_same_bits(jo.pow(n * n, 1.5), n * n * n)
    assert_same_bits(jo.cbrt(-n * n * n), -n)
    info = np.finfo(dtype)
    for unit in (info.smallest_subnormal, dtype(1), np.ldexp(dtype(1), info.maxexp - 17)):
        assert_same_bits(jo.hypot((n * n - 1) * unit, 2 * n * unit), (n * n + 1) * unit)


@pytest.mark.parametrize("exponent", [2, np.int64(2), np.uint8(2), np.array(2)], ids=repr)
def test_a_concrete_integer_exponent_keeps_the_dtype_of_the_base(exponent):
    for dtype in dtypes.ALL:
        base = np.ones(2, dtype)
        assert jo.pow(base, exponent).dtype == (np.int32 if dtype == dtypes.BOOL else dtype)


@pytest.mark.parametrize("dtype", dtypes.INTEGERS, ids=str)
def test_a_concrete_exponent_counts_in_full(dtype):
    bases = np.arange(-4, 8).astype(dtype)
    for exponent in [0, 65, 128, 256, 1000, 2**31 + 1, 2**64, 3**50]:
        want = np.array([pow(int(base), exponent, 2**64) for base in bases], np.uint64)
        assert_same_bits(jo.pow(bases, exponent), want.astype(dtype))


def test_a_concrete_exponent_need_not_fit_in_the_float():
    base = np.array([-1, -1.0078125], jnp.bfloat16)
    assert_same_bits(jo.pow(base, 257), (base.astype(float) ** 257).astype(base.dtype))
    assert jo.pow(np.float32(-1), -(2**24) - 1) == jo.pow(-1.0, 2**53 + 1) == -1


def test_an_integer_refuses_a_concrete_negative_exponent():
    with pytest.raises(TypeError, match=r"jax_ops\.pow: .* negative"):
        jo.pow(np.arange(3), -1)
    np.testing.assert_array_equal(jax.jit(jo.pow)(np.arange(-2, 3), -3), [0, -1, 0, 1, 0])


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_a_new_exponent_does_not_recompile(dtype):
    base = np.ones(3, dtype)
    jo.pow(base, 2)
    with jax.no_tracing():
        np.testing.assert_array_equal(jo.pow(base, 5), 1)


@pytest.mark.parametrize("x", [0.0, -2.0])
@pytest.mark.parametrize("exponent", [0, 1, 2, 3])
def test_whole_powers_have_derivatives_of_every_order(x, exponent):
    def function(x):
        return jo.pow(x, exponent)

    for order in range(1, 5):
        function = jax.grad(function)
        assert function(x) == math.perm(exponent, order) * x ** max(exponent - order, 0)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("point", [(1.5, 2.5), (0.3, -1.0), (2.0, 0.0)])
@pytest.mark.parametrize("name", ["pow", "hypot"])
def test_second_derivatives_agree_with_the_twin(name, point):
    def hessian(function):
        return jax.hessian(lambda operands: function(*operands))(np.array(point))

    want = hessian(OPS[name].reference)
    if point[1] == 0 and name == "pow":  # JAX's guard at y = 0 hides one of the mixed terms.
        want = np.maximum(want, want.T)
    np.testing.assert_allclose(hessian(getattr(jo, name)), want, rtol=1e-14, atol=1e-15)


def test_slopes_at_the_origin_are_zero():
    assert jax.grad(jo.hypot, (0, 1))(0.0, 0.0) == (0, 0)
    assert jax.grad(jo.pow, (0, 1))(0.0, 0.0) == jax.grad(jo.pow, (0, 1))(0.0, 2.0) == (0, 0)
