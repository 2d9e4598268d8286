"""What is particular to the activations and the error functions: limits, tails and ties."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.ops import OPS
from support.helpers import assert_same_bits

# The values at -inf and inf, and the slopes there.
LIMITS = {
    "erf": ([-1, 1], [0, 0]),
    "erfc": ([2, 0], [0, 0]),
    "relu": ([0, np.inf], [0, 1]),
    "sigmoid": ([0, 1], [0, 0]),
    "softplus": ([0, np.inf], [0, 1]),
    "silu": ([-0.0, np.inf], [0, 1]),
    "gelu": ([-0.0, np.inf], [0, 1]),
    "gelu_tanh": ([-0.0, np.inf], [0, 1]),
    "mish": ([-0.0, np.inf], [0, 1]),
}


def derivatives(function, x, highest):
    orders = [function]
    for _ in range(highest):
        orders.append(jax.grad(orders[-1]))
    return jax.jit(jax.vmap(lambda point: [order(point) for order in orders]))(x)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("name", LIMITS)
def test_every_order_has_its_limit_far_out(name, dtype, x64):
    huge = float(jnp.finfo(dtype).max)
    x = np.array([-np.inf, np.inf, -huge, huge], dtype)
    values, slopes, second, third = derivatives(OPS[name].function, x, 3)
    assert_same_bits(values[:2], np.array(LIMITS[name][0], dtype))
    assert slopes.tolist() == LIMITS[name][1] * 2
    assert second.tolist() == third.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("erf", 20),
        ("sigmoid", 500),
        ("softplus", 500),
        ("silu", 500),
        ("gelu", 30),
        ("gelu_tanh", 18),
        ("mish", 300),
    ],
)
def test_curvature_keeps_its_relative_accuracy_in_the_negative_tail(name, x, x64):
    step = 2.0**-24
    _, slopes, curvatures = derivatives(OPS[name].function, np.array([-step, 0, step]) - x, 2)
    assert curvatures[1] != 0
    np.testing.assert_allclose(curvatures[1], (slopes[2] - slopes[0]) / (2 * step), rtol=1e-6)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float32])
@pytest.mark.parametrize("name", ["silu", "gelu", "gelu_tanh"])
def test_the_square_term_breaks_ties_at_subnormal_x(name, dtype):
    """x / 2 lies halfway between two floats, and the positive x^2 term rounds it up."""
    least = float(jnp.finfo(dtype).smallest_subnormal)
    odd = np.arange(-63, 64, 2)
    got = OPS[name].function((odd * least).astype(dtype))
    assert_same_bits(got, (np.ceil(odd / 2) * least).astype(dtype))


def test_the_cubic_term_breaks_ties_of_sigmoid_near_zero():
    """1/2 + x/4 lies halfway between two floats, and -x^3 / 48 rounds it down."""
    odd = np.arange(1, 128, 2)
    got = jo.sigmoid(np.float32(odd * 2.0**-23))
    assert_same_bits(got, np.float32(0.5 + odd // 2 * 2.0**-24))


def test_gelu_is_approximate_unless_told_otherwise():
    x = np.linspace(-3, 3, 13, dtype=np.float32)
    np.testing.assert_allclose(jo.gelu(x), jax.nn.gelu(x), atol=1e-6)
    np.testing.assert_allclose(jo.gelu(x, False), jax.nn.gelu(x, False), atol=1e-6)


def test_relu_keeps_nan_and_blocks_an_infinite_tangent():
    x = np.float32([-1, -0.0, 0, 1e-45, np.nan])
    value, tangent = jax.jvp(jo.relu, [x], [np.full(5, np.inf, np.float32)])
    assert_same_bits(value, np.float32([0, 0, 0, 1e-45, np.nan]))
    assert tangent.tolist() == [0, 0, 0, np.inf, 0]
