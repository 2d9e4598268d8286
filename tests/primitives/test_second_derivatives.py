"""Second derivatives are finite and near the true ones, at zero and far into the tails."""

import itertools

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL, float_work, holding_fixed

pytestmark = pytest.mark.usefixtures("x64")

FAMILIES = {"activations", "exponential", "hyperbolic", "power", "special", "trigonometric"}
CURVED = [
    op
    for op in OPS.values()
    if (op.family in FAMILIES and op.name != "relu") or op.name in {"sqrt", "reciprocal", "divide"}
]


def points_of(dtype, arity):
    info = jnp.finfo(dtype)
    far = [float(info.smallest_normal), float(info.max) ** 0.6, float(info.max)]
    sizes = [0.3, 3, 12, *far] + [1e-3, 0.999, 1.001, 6, 40, 80, 700] * (arity == 1)
    values = np.array([0.0, *sizes, *(-size for size in sizes)]).astype(dtype)
    return np.array(list(itertools.product(values, repeat=arity)), dtype)


def exact_curvature(definition, points, index):
    """A central difference of the exact first derivative; NaN where the op is not smooth."""
    with precision(2400), np.errstate(all="ignore"):
        operands = [np.array([gmpy2.mpfr(float(x)) for x in column]) for column in points.T]
        step = gmpy2.exp2(-1200)

        def slope(shift):
            moved = [x + shift * (k == index) for k, x in enumerate(operands)]
            return definition.partials[index](MPFR, *moved) + 0 * definition.value(MPFR, *moved)

        differences = (slope(step) - slope(-step)) / (2 * step) + 0 * slope(0)
        return np.array([float(x) for x in differences])


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", [np.dtype(np.float16), dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("op", CURVED, ids=str)
def test_second_derivatives(op, dtype):
    info, points = jnp.finfo(dtype), points_of(dtype, op.arity)
    for index in range(op.arity):
        want = exact_curvature(DEFINITIONS[op.name], points, index)
        curvature = jax.grad(jax.grad(op.function, index), index)
        got = np.asarray(jax.jit(jax.vmap(curvature))(*points.T), np.float64)
        finite = np.abs(want) < float(info.max) / 2
        assert finite.any()
        with np.errstate(invalid="ignore"):
            close = np.abs(got - want) <= 0.01 * np.abs(want) + 64 * float(info.smallest_normal)
        wrong = finite & ~close
        assert not wrong.any(), (index, points[wrong], got[wrong], want[wrong])


WITH_SPECIAL_CURVATURES = {"digamma", "polygamma", "zeta", "ive", "kve"}


@pytest.mark.parametrize(
    "op",
    [op for op in OPS.values() if op.name in WITH_SPECIAL_CURVATURES or (FULL and op in CURVED)],
    ids=str,
)
def test_third_derivatives_leave_no_arithmetic_to_xla(op):
    def slope(function):
        return lambda *xs: jax.jvp(holding_fixed(op, function), xs, xs)[1]

    third = jax.jit(slope(slope(slope(op.function))))
    assert not float_work(third.lower(*[np.ones(3, np.float32)] * op.arity).as_text())
