"""The primitives under JAX's transformations."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import assert_same_bits, holding_fixed, instructions

pytestmark = pytest.mark.usefixtures("x64")

SMOOTH = [
    op
    for op in OPS.values()
    if op.differentiable and op.kernel and op.name not in {"complex", "where"}
]
# Their derivatives take seconds to trace, and their own tests check the second ones.
_LONG = {"betainc", "gammainc", "gammaincc", "binom_logpmf", "nbinom_logpmf"}


def cases(ops):
    return [pytest.param(op, marks=pytest.mark.slow if op.name in _LONG else ()) for op in ops]


def random_array(*shape, dtype=np.float64):
    return jnp.asarray(np.random.default_rng(shape).uniform(0.5, 2, shape).astype(dtype))


def test_value_and_gradient_of_tan_come_from_our_kernels():
    x = random_array(1000, dtype=np.float32)
    function = jax.vmap(jax.grad(jo.tan))
    assert instructions(function, x) == {"custom-call"}
    np.testing.assert_allclose(jax.jit(function)(x), np.cos(np.float64(x)) ** -2, rtol=3e-7)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op", cases(SMOOTH), ids=str)
def test_each_order_of_derivative_is_the_slope_of_the_last(op):
    """Reverse over reverse over reverse, against central differences, in every operand."""
    points = np.stack(samples.typical_operands(op, dtypes.FLOAT64, 16), axis=1)
    direction = np.array([0.9, -0.4, 0.3][: op.arity])
    direction[[*op.fixed, *op.whole]] = 0

    def along(function):
        return lambda point: jax.grad(function)(point) @ direction

    orders = [lambda point: holding_fixed(op, op.function)(*point)]
    for _ in range(3):
        orders.append(along(orders[-1]))
    evaluate = jax.jit(jax.vmap(lambda point: jnp.stack([order(point) for order in orders])))
    step = 1e-6
    middle, above, below = (evaluate(points + h * direction) for h in (0, step, -step))
    slopes, size = (above - below)[:, :-1] / (2 * step), np.abs(middle[:, :-1])
    assert np.all(np.abs(middle[:, 1:] - slopes) <= 1e-6 * (np.abs(slopes) + size) + 1e-8)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("op", cases(op for op in SMOOTH if op.arity > 1), ids=str)
def test_forward_and_reverse_mode_broadcast_and_promote_like_the_twin(op):
    shapes_and_types = [((3, 1), np.float32), ((4,), np.float64), ((), np.float32)]
    operands = [random_array(*shape, dtype=dtype) for shape, dtype in shapes_and_types[: op.arity]]
    if op.family in ("counts", "incomplete"):  # Those operands would be outside their domains.
        rows = samples.typical_operands(op, dtypes.FLOAT64, 4)
        operands = [
            jnp.asarray(row[: x.size].reshape(x.shape), x.dtype)
            for row, x in zip(rows, operands, strict=True)
        ]

    def derivatives(function):
        function = holding_fixed(op, function)
        result, pull_back = jax.vjp(function, *operands)
        return [*jax.jvp(function, operands, operands), *pull_back(result)]

    ours, theirs = (jax.jit(derivatives, static_argnums=0)(f) for f in (op.function, op.reference))
    for got, want in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "linear",
    [
        lambda m, x: m.add(x, x[0]),
        lambda m, x: m.subtract(x[:, :1], x),
        lambda m, x: m.negative(x),
        lambda m, x: m.multiply(np.arange(4.0).reshape(4, 1, 1), x),
        lambda m, x: m.divide(x, 3),
        lambda m, x: m.where(np.array([True, False, True]), x, x[0, 0]),
        lambda m, x: m.astype(x, np.float32),
    ],
)
def test_linear_ops_transpose(linear):
    x = random_array(2, 3)
    cotangent = linear(jnp, x)
    ours, theirs = (jax.linear_transpose(lambda x, m=m: linear(m, x), x) for m in (jo, jnp))
    np.testing.assert_allclose(ours(cotangent)[0], theirs(cotangent)[0], rtol=1e-15, strict=True)


def test_a_nonlinear_op_does_not_transpose():
    with pytest.raises(ValueError, match=r"jax_ops\.exp: it is not linear"):
        jax.linear_transpose(jo.exp, 1.0)(1.0)


def test_derivatives_at_kinks():
    assert jax.grad(jo.abs)(0.0) == jax.grad(jo.abs)(-0.0) == 1
    assert jax.grad(jo.relu)(0.0) == 0
    assert jax.grad(jo.hypot, (0, 1))(0.0, 0.0) == (0, 0)
    assert jax.grad(jo.maximum, (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert jax.grad(jo.minimum, (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert jax.grad(jo.clip, (0, 1, 2))(1.0, 1.0, 2.0) == (0.5, 0.5, 0)
    assert jax.grad(jo.clip, (0, 1, 2))(2.0, 1.0, 2.0) == (0.5, 0, 0.5)


def test_the_product_with_the_tangent_keeps_subnormals():
    tangent = np.float32(2.0**-140)
    assert np.asarray(jax.jvp(jo.sqrt, [np.float32(4)], [tangent])[1]) == tangent / 4


def test_a_narrow_derivative_out_of_range_still_scales_a_tangent():
    x = np.float16(2.0**-20)
    assert jax.jvp(jo.log, [x], [x])[1] == 1


def test_integers_and_bools_have_no_tangent():
    def function(x):
        steps = jo.astype(x, np.int32)
        return jo.multiply(jo.add(steps, jo.less(x, 5)), jo.add(x, jo.floor(x)))

    assert jax.grad(function)(2.5) == 3


@pytest.mark.parametrize("shapes", [[(2, 3), (2, 3)], [(2, 1), (3,)], [(), (2, 3)], [(), ()]])
def test_vmap_over_any_axes(shapes):
    slices = [random_array(5, *shape) for shape in shapes]
    choices = [[None, *range(len(shape) + 1)] for shape in shapes]
    for axes in list(itertools.product(*choices))[1:]:
        operands = [
            x[0] if axis is None else jnp.moveaxis(x, 0, axis)
            for x, axis in zip(slices, axes, strict=True)
        ]
        assert_same_bits(*(jax.vmap(m.subtract, axes)(*operands) for m in (jo, jnp)))


def test_nested_vmap_of_a_gradient():
    x, y = random_array(4), random_array(3)
    outer = jax.vmap(jax.vmap(jax.grad(jo.atan2, 1), (None, 0)), (0, None))
    np.testing.assert_allclose(outer(x, y), -x[:, None] / (x[:, None] ** 2 + y**2), rtol=1e-15)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: lambda x: lax.scan(lambda c, _: (f(c), None), x, length=3)[0],
        lambda f: lambda x: lax.cond(x > 1, f, lambda x: f(f(x)), x),
        lambda f: jax.checkpoint(lambda x: f(f(x))),
    ],
    ids=["scan", "cond", "remat"],
)
def test_control_flow(wrap):
    ours, theirs = (
        jax.jit(jax.vmap(jax.value_and_grad(wrap(lambda x, m=m: m.multiply(m.sin(x), 2)))))
        for m in (jo, jnp)
    )
    np.testing.assert_allclose(ours(random_array(8)), theirs(random_array(8)), rtol=1e-12)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.grad], ids=["eager", "jit", "grad"])
def test_debug_nans(wrap):
    with jax.debug_nans():
        assert np.isfinite(wrap(jo.sqrt)(4.0))
        with pytest.raises(FloatingPointError, match="sqrt"):
            wrap(jo.sqrt)(-1.0).block_until_ready()


def test_with_jit_disabled():
    with jax.disable_jit():
        assert jo.add(1, 2.5) == 3.5
        assert jax.grad(jo.sqrt)(np.float32(4)) == 0.25


@pytest.mark.parametrize("other", [2.0, np.ones(512, np.float32), np.ones((512, 1), np.int8)])
def test_broadcast_and_promoted_operands_are_not_materialised(other):
    x = random_array(512, 512, dtype=np.float32)
    assert instructions(jo.atan2, x, other) == {"custom-call"}
    assert jax.jit(jo.atan2).lower(x, other).compile().memory_analysis().temp_size_in_bytes == 0


@pytest.mark.parametrize(("name", "values"), [("multiply", [1.5, 2.5]), ("pow", [2, 3])])
def test_a_new_python_scalar_compiles_nothing(name, values, caplog):
    x = random_array(37)
    with jax.log_compiles():
        getattr(jo, name)(x, values[0])
        assert "Compiling" in caplog.text
        caplog.clear()
        getattr(jo, name)(x, values[1])
        assert "Compiling" not in caplog.text


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 32])
def test_empty_and_degenerate_shapes(shape):
    x = jnp.full(shape, 4.0)
    assert_same_bits(jo.add(jo.sqrt(x), 1), np.full(shape, 3.0))
    assert_same_bits(jax.grad(lambda x: jo.sqrt(x).sum())(x), np.full(shape, 0.25))


@pytest.mark.parametrize("size", [5, 100_003])
def test_inplace_reuses_a_donated_buffer_and_spares_any_other(size):
    x, y = jnp.array(random_array(size)), random_array(size)
    want = np.asarray(y) - np.asarray(y) ** 2

    def update(x):
        return jo.subtract(y, jo.square(x, inplace=0), inplace=1)

    assert_same_bits(update(x), want)
    assert_same_bits(x.copy(), y)
    address = x.unsafe_buffer_pointer()
    result = jax.jit(update, donate_argnums=0)(x)
    assert result.unsafe_buffer_pointer() == address
    assert_same_bits(result, want)


def test_inplace_under_vmap_and_grad():
    x, y = random_array(3), random_array(4, 3)
    gradient = jax.grad(lambda x, y: jo.multiply(x, y, inplace=0).sum())
    assert_same_bits(jax.vmap(gradient, (None, 0))(x, y), y)
    assert_same_bits(jax.vmap(lambda y: jo.add(x, y, inplace=0))(y), x + y)


def test_each_call_shows_under_its_name_in_a_trace(tmp_path):
    x = random_array(64, 64)

    @jax.jit
    def function(x):
        value, gradient = jax.vmap(jax.value_and_grad(jo.tan))(x[0])
        return jo.sum(jo.cumsum(jo.matmul(x, jo.atan2(value, gradient))))

    function(x).block_until_ready()
    with jax.profiler.trace(tmp_path):
        function(x).block_until_ready()
    (path,) = tmp_path.rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(path)).planes
    events = " ".join(e.name for plane in planes for line in plane.lines for e in line.events)
    for name in ("tan", "times_tan_derivative", "atan2", "matmul", "cumsum", "sum"):
        assert f"jax_ops_{name}" in events
