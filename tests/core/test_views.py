"""Views against NumPy's, on seeded random layouts."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import assert_same_bits, holding_fixed, instructions
from support.random_views import chains, numbered, shapes_of_size

pytestmark = pytest.mark.usefixtures("x64")


@given(chains())
def test_values_gradients_and_batches_of_any_view(chain):
    base, make_view, seen = chain
    weights = numbered(*seen.shape) + 1
    batch = np.stack([base, base + 1000], axis=base.ndim // 2)

    def everything(base, batch):
        read = lambda x: jo.contiguous(make_view(jo, x))  # noqa: E731
        scaled = lambda x: jo.multiply(make_view(jo, x), weights)  # noqa: E731
        return [
            read(base),
            jo.reference.contiguous(make_view(jo.reference, base)),
            jax.jvp(scaled, [base], [base])[1],
            jax.grad(lambda x: scaled(x).sum())(base),
            jax.linear_transpose(read, base)(weights)[0],
            jax.vmap(scaled, base.ndim // 2)(batch),
        ]

    gradient = np.bincount(seen.ravel().astype(int), weights.ravel(), base.size).reshape(base.shape)
    gradient = gradient.astype(np.float64)
    batched = np.stack([seen * weights, (seen + 1000) * weights])
    wanted = [seen, seen, seen * weights, gradient, gradient, batched]
    for got, want in zip(jax.jit(everything)(base, batch), wanted, strict=True):
        assert_same_bits(got, want)


@given(st.data())
def test_reshape_copies_only_where_numpy_does(data):
    base = numbered(4, 6, 2)
    key = data.draw(st.tuples(*(st.slices(n) for n in base.shape)))
    order = data.draw(st.permutations(range(3)))
    seen = base[key].transpose(order)
    shape = data.draw(shapes_of_size(seen.size))
    layout = jo.view(base)[key].transpose(order).layout
    is_view = seen.size == 0 or np.shares_memory(seen.reshape(shape), base)
    assert (layout.reshape(shape) is not None) == is_view


DIFFERENTIABLE = [op for op in OPS.values() if op.differentiable and op.kernel]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(("op", "dtype"), [(op, op.dtypes[-1]) for op in DIFFERENTIABLE], ids=str)
def test_every_derivative_rule_takes_views(op, dtype):
    operands = [x.reshape(3, 4) for x in samples.typical_operands(op, dtype, 12)]

    def two_derivatives(wrap, operands):
        def function(*operands):
            return op.function(*(wrap(x).T[::-1] for x in operands))

        def slope(x):
            result, pull_back = jax.vjp(holding_fixed(op, function), *operands[:-1], x)
            return pull_back(result)[-1]

        return jax.jvp(slope, operands[-1:], operands[-1:])

    viewed, copied = jax.jit(
        lambda operands: [two_derivatives(wrap, operands) for wrap in (jo.view, jnp.asarray)]
    )(operands)
    np.testing.assert_allclose(viewed, copied, rtol=1e-13)


@pytest.mark.parametrize(
    "look",
    [
        lambda v: v.T,
        lambda v: v[::-2, 3:-3, None],
        lambda v: v[7].broadcast_to((50, 200)),
        lambda v: v[:, ::2].reshape(20, -1),
        lambda v: jo.as_strided(v, (500, 8), (3, 1), 11),
    ],
)
def test_a_view_costs_no_copy_and_no_temporary(look):
    x = jnp.ones((100, 200))
    function = jax.jit(lambda x: jo.atan2(look(jo.view(x)), 2.0))
    for run, operand in [(function, x), (jax.jit(jax.vmap(function)), jnp.stack([x, x]))]:
        assert instructions(run, operand) == {"custom-call"}
        assert run.lower(operand).compile().memory_analysis().temp_size_in_bytes == 0


def test_vmap_over_different_axes_copies_nothing():
    x = jnp.ones((50, 50))
    assert instructions(jax.vmap(jo.atan2, (0, 1)), x, x) == {"custom-call"}


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("shape", [(64, 64), (301, 1027), (3, 130, 2, 70)])
def test_large_transposed_and_stepped_reads(shape, dtype):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype(dtype)
    other = x.T.copy()
    looks = [
        lambda x: x.T,
        lambda x: x[::-1].T,
        lambda x: x[..., ::-1].T,
        lambda x: x.T[::-1, ..., 1::2],
        lambda x: x[..., ::-1],
        lambda x: x[..., ::2],
        lambda x: x[..., 1::2],
    ]

    def run(m, v):
        return [
            *(m.negative(look(v)) for look in looks),
            m.subtract(v.T, other),
            m.add(v.T, v.T[0]),
        ]

    for got, want in zip(jax.jit(lambda x: run(jo, jo.view(x)))(x), run(np, x), strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_the_gradient_of_a_view_keeps_subnormals(dtype):
    cotangent = np.full((2, 3), jnp.finfo(dtype).smallest_subnormal, dtype)
    want = np.zeros((6, 4), dtype)
    want[::-2, 1:3] = cotangent.T
    _, pull_back = jax.vjp(lambda x: jo.contiguous(jo.view(x)[::-2, 1:3].T), want)
    assert_same_bits(jax.jit(pull_back)(cotangent)[0], want)


@pytest.mark.parametrize(
    "look", [lambda x: jo.view(x).T, lambda x: jo.as_strided(x, x.shape, (1, x.shape[0]))]
)
@pytest.mark.parametrize("donated", [(), (0,)])
def test_inplace_beside_a_view_of_the_same_array(look, donated):
    x = numbered(300, 300)
    update = jax.jit(lambda x: jo.subtract(x, look(x), inplace=0), donate_argnums=donated)
    assert_same_bits(update(jnp.array(x)), x - x.T)


def test_a_view_is_a_pytree():
    x = numbered(3, 4)
    v = jax.jit(lambda x: jo.view(x)[1:].T)(x)
    assert (v.shape, v.dtype, v.ndim) == ((4, 2), np.float64, 2)
    gradient = jax.grad(lambda v: jo.square(v).sum())(v)
    assert_same_bits(jo.contiguous(gradient), 2 * x[1:].T)
    assert_same_bits(jo.pow(v, 2), x[1:].T ** 2)
    assert_same_bits(jo.reference.add(jo.reference.view(x).T, 1), x.T + 1)


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda v: v[3], IndexError, "view: index 3 is outside an axis of length 3"),
        (lambda v: v[0, -5], IndexError, "view: index -5 is outside"),
        (lambda v: v[0, 0, 0], IndexError, "view: 3 indices are too many for 2 axes"),
        (lambda v: v[..., ...], IndexError, "view: .* only one ellipsis"),
        (lambda v: v[[0, 1]], IndexError, "view: .* constant integers"),
        (lambda v: v[True], IndexError, "view: .* constant integers"),
        (lambda v: jax.jit(lambda i: v[i:])(1), IndexError, "view: .* traced indices"),
        (lambda v: v[::0], ValueError, "view: slice step cannot be zero"),
        (lambda v: v.transpose(0, 0), ValueError, "view: .* not an order of 2 axes"),
        (lambda v: v.transpose(0, 3), ValueError, "view: .* not an order of 2 axes"),
        (lambda v: v.reshape(5, -1), ValueError, "view: .* cannot be reshaped"),
        (lambda v: v.reshape(-1, -1), ValueError, "view: .* cannot be reshaped"),
        (lambda v: v.reshape(-3, -4), ValueError, "view: .* cannot be reshaped"),
        (lambda v: v.reshape(1.5), TypeError, "view: .* integer"),
        (lambda v: v.broadcast_to((3, 8)), ValueError, "view: .* does not broadcast"),
        (lambda v: v.broadcast_to((2**62, 3, 4)), ValueError, "view: .* overflows"),
        (lambda v: jo.as_strided(v, (4, 4), (4, 1)), IndexError, "as_strided: .* 0 to 15 of .* 12"),
        (lambda v: jo.as_strided(v, (2,), (-1,)), IndexError, "as_strided: .* -1 to 0"),
        (lambda v: jo.as_strided(v, (), (), 12), IndexError, "as_strided: .* 12 to 12"),
        (lambda v: jo.as_strided(v, (3,), (2**63,)), IndexError, "as_strided: it reaches"),
        (lambda v: jo.as_strided(v, (2**40,) * 2, (0, 0)), ValueError, "as_strided: .* overflows"),
        (lambda v: jo.as_strided(v, (-1,), (1,)), ValueError, "as_strided: .* negative length"),
        (lambda v: jo.as_strided(v, (2, 2), (1,)), ValueError, "as_strided: .* needs 2 strides"),
        (lambda v: jo.exp(v[::-1], inplace=0), ValueError, "exp: operand 0 is a view"),
        (lambda v: jax.vmap(jo.exp)(v), ValueError, "exp: .* make the view inside"),
        (lambda v: jo.view([1, 2]), TypeError, "view: needs arrays or scalars, not list"),
    ],
)
def test_refusals(use, error, message):
    with pytest.raises(error, match=f"jax_ops.{message}"):
        use(jo.view(numbered(3, 4)))
