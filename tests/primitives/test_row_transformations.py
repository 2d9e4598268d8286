"""The row functions under JAX's transformations, under `fuse`, and in other people's models."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.primitives.rows import ROW_KINDS
from jax_ops.primitives.rows_calls import FUNCTIONS, Mode, Role
from support.helpers import FULL, assert_same_bits, float_work, our_calls
from support.row_functions import assert_all_same_bits, everything, operands

RNG = np.random.default_rng(0)
X, V = RNG.normal(size=(2, 3, 5))
WHERE = np.array([True, False, True, True, True])
SOME = FUNCTIONS if FULL else ("log_softmax", "std")


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", SOME)
def test_higher_derivatives_agree_with_jax(name):
    """Forward over reverse, reverse over forward and a third, in the row and in its constant."""
    keyword = {"standardize": "epsilon", "var": "ddof", "std": "ddof"}.get(name)

    @functools.partial(jax.jit, static_argnums=0)
    def derivatives(library, point):
        def loss(point):
            x, constant = point
            options = {keyword: constant} if keyword else {}
            y = getattr(library, name)(x, axis=1, where=WHERE, **options)
            return jnp.sum(jnp.sin(jnp.where(jnp.isfinite(y), y, 0) + 1))

        def along(function):
            return lambda point: jax.jvp(function, [point], [(V, 0.5)])[1]

        forms = [along(jax.grad(loss)), jax.grad(along(loss)), along(jax.grad(along(loss)))]
        return [form(point) for form in (forms if FULL else forms[:1])]

    got, wanted = (derivatives(library, (X, 0.25)) for library in (jo, jo.reference))
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12), got, wanted)


def test_the_curvature_at_a_confident_class_does_not_cancel():
    x = np.array([30, 0, -1], np.float32)
    hessian = jax.jit(jax.hessian(lambda x: jo.log_softmax(x)[0]))(x)
    np.testing.assert_allclose(hessian[0, 0], -np.exp(-30) - np.exp(-31), rtol=1e-6)


@pytest.mark.parametrize("name", SOME)
def test_a_value_and_its_gradient_take_two_calls(name):
    def both(x, cotangent):
        value, pullback = jax.vjp(getattr(jo, name), x)
        return value, pullback(cotangent)

    x = np.ones((3, 5), np.float32)
    assert our_calls(both, x, jax.eval_shape(getattr(jo, name), x)) == 2


def test_vmap_over_the_rows_the_mask_or_the_constant():
    x, direction = operands("f4", 12, 5)
    masks = RNG.random((12, 5)) < 0.7
    function = functools.partial(everything, names=SOME)
    mapped = jax.jit(jax.vmap(function, (1, 0, 0)))(x.T, direction, masks)
    assert_all_same_bits(mapped, jax.jit(function)(x, direction, masks))

    def standardized(x, where, epsilon):
        return jo.standardize(x, where=where, epsilon=epsilon)

    epsilons = np.arange(12, dtype=np.float32)
    got = jax.vmap(standardized, (None, 0, 0))(x[0], masks, epsilons)
    assert_same_bits(got, standardized(np.tile(x[0], (12, 1)), masks, epsilons[:, None]))


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
def test_export_with_symbolic_shapes():
    function = jax.jit(functools.partial(everything, names=SOME))
    rows, length = jax.export.symbolic_shape("rows, length")
    matrix = jax.ShapeDtypeStruct((rows, length), np.float32)
    options = {"platforms": ("cpu", "cuda", "tpu"), "disabled_checks": jo.export_checks()}
    mask = jax.ShapeDtypeStruct((length,), bool)
    exported = jax.export.export(function, **options)(matrix, matrix, mask)
    given = (*operands("f4", 12, 5), WHERE)
    assert_all_same_bits(
        jax.export.deserialize(exported.serialize()).call(*given), function(*given)
    )


@pytest.mark.usefixtures("x64")
def test_each_primitive_agrees_with_its_twin():
    def both(kind, x):
        given = {Role.INPUT: x, Role.MASK: np.broadcast_to(WHERE, X.shape)}
        if kind.call.mode is not Mode.VALUE:
            given[Role.DIRECTION] = V if kind.call.has_elements(Role.DIRECTION) else V[:, :1]
        if kind.call.function in ("standardize", "var", "std"):
            given[Role.CONSTANT] = np.full((3, 1), 0.5)
        twin = kind.reference(*given.values(), axes=(1,), roles=tuple(given), stage=None)
        return kind.apply_to(given, (1,)), twin

    kinds = [kind for kind in ROW_KINDS.values() if kind.call.function in SOME]
    for got, wanted in jax.jit(lambda x: [both(kind, x) for kind in kinds])(X):
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("strict", [False, True])
def test_under_fuse(strict):
    def function(x, direction):
        return everything(x.T[::-1], direction.T, WHERE[:, None], axis=0, names=SOME)

    given = operands("f4", 12, 5)
    fused = jo.fuse(function, strict=strict)
    assert_all_same_bits(fused(*given), jax.jit(function)(*given))
    if strict:
        assert not float_work(fused.lower(*given).as_text())


@pytest.mark.skipif(not FULL, reason="Flax is slow to import")
def test_in_a_flax_attention_block_with_a_layer_norm():
    linen = pytest.importorskip("flax.linen", exc_type=ImportError)

    def attention(query, key, value, mask=None, **_):
        logits = jnp.einsum("bqhd,bkhd->bhqk", query, key) / np.sqrt(query.shape[-1])
        return jnp.einsum("bhqk,bkhd->bqhd", jo.softmax(logits, where=mask > 0), value)

    class Block(linen.Module):
        is_ours: bool

        @linen.compact
        def __call__(self, x):
            options = {"attention_fn": attention} if self.is_ours else {}
            layer = linen.MultiHeadDotProductAttention(2, **options)
            x = x + layer(x, mask=linen.make_causal_mask(x[..., 0]))
            if self.is_ours:
                return jo.log_softmax(jo.standardize(x, epsilon=1e-6))
            return linen.log_softmax(linen.LayerNorm(use_bias=False, use_scale=False)(x))

    x = RNG.normal(size=(2, 5, 8)).astype(np.float32)
    shapes = jax.eval_shape(Block(False).init, jax.random.key(0), x)
    weights = jax.tree.map(lambda w: RNG.normal(0, 0.3, w.shape).astype(np.float32), shapes)
    got, wanted = (
        jax.jit(jax.value_and_grad(lambda w, b=block: b.apply(w, x)[..., 0].mean()))(weights)
        for block in (Block(True), Block(False))
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), got, wanted)
