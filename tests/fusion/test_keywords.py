"""`fuse` takes `jax.jit`'s keywords, and has its stages."""

import copy
import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P

import jax_ops as jo
from support.helpers import assert_same_bits, count_compilations

TINY = np.float32([1e-42, 2e-42, 3e-42, 4e-42])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Settings:
    scale: float


@pytest.mark.parametrize(
    "options",
    [
        {"static_argnums": (1, 2)},
        {"static_argnames": ("power", "settings")},
        {"static_argnums": (-1, -2)},
    ],
)
def test_static_arguments_arrive_as_they_are(options):
    seen = []

    def f(x, power, settings):
        seen.append((power, settings))
        return x**power * settings.scale

    settings = Settings(3.0)
    assert jo.fuse(f, **options)(jnp.float32(2), 2.0, settings) == 12
    assert seen[0][1] is settings
    with count_compilations() as compiled:
        jo.fuse(f, **options)(np.float32(3), 2.0, Settings(3.0))
    assert not compiled
    if options.get("static_argnums") != (-1, -2):
        jo.fuse(f, **options)(np.float32(3), settings=settings, power=-0.0)
        assert repr(seen[-1][0]) == "-0.0"


@pytest.mark.parametrize("options", [{"donate_argnums": 1}, {"donate_argnames": "state"}])
def test_donation(options):
    @jo.fuse(strict=True, **options)
    def step(x, state):
        return {"total": state["total"] + x, "label": state["label"]}

    x, total = jnp.asarray(TINY), jnp.asarray(TINY)
    assert_same_bits(step(x, {"total": total, "label": "a"})["total"], TINY + TINY)
    assert total.is_deleted()
    assert not x.is_deleted()


def test_shardings():
    mesh = jax.sharding.Mesh(jax.devices(), "i")
    split, whole = (jax.NamedSharding(mesh, spec) for spec in (P("i"), P()))
    f = jo.fuse(
        lambda n, x: (n * x, x),
        strict=True,
        static_argnums=0,
        in_shardings=(split,),
        out_shardings=(split, whole),
    )
    doubled, same = f(2.0, TINY)
    assert (doubled.sharding, same.sharding) == (split, whole)
    assert_same_bits(doubled, TINY + TINY)


def test_stages_keep_the_rule_for_other_leaves():
    f = jo.fuse(lambda x, op, *, repeats: (jnp.tile(op(x, x), repeats), "label"), strict=True)
    shape = jax.ShapeDtypeStruct((4,), np.float32)
    result, label = f.eval_shape(shape, jnp.add, repeats=2)
    assert (result.shape, label) == ((8,), "label")
    traced = f.trace(shape, jnp.add, repeats=2)
    assert "jax_ops_fuse" in str(traced.jaxpr)
    for lowered in (traced.lower(), f.lower(shape, jnp.add, repeats=2)):
        assert isinstance(lowered, jax.stages.Lowered)
        assert "jax_ops_elementwise" in lowered.as_text()
        result, label = lowered.compile()(TINY, jnp.add, repeats=2)
        assert_same_bits(result, np.tile(TINY + TINY, 2))
        assert label == "label"


@pytest.mark.parametrize("transform", [jax.grad, jax.checkpoint, jax.value_and_grad])
def test_the_stages_of_a_jit_around_it_are_that_jits_own(transform):
    outer = jax.jit(jax.vmap(transform(jo.fuse(lambda x: (x * x).sum(), strict=True))))
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    for staged in (outer.lower(x), outer.trace(x).lower()):
        np.testing.assert_equal(*jax.device_get((staged.compile()(x), outer(x))))
    assert jax.tree.leaves(outer.eval_shape(x))[0].shape[0] == 2


@jo.fuse
def doubled(x):
    return 2 * x


def test_it_is_pickled_and_copied_as_a_function_is():
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert copy.deepcopy(doubled) is doubled


def test_it_exports_with_no_jit_around_it():
    export = jax.export.export(jo.fuse(jnp.add, strict=True), disabled_checks=jo.export_checks())
    assert_same_bits(export(TINY, TINY).call(TINY, TINY), TINY + TINY)


def test_an_unknown_keyword_is_an_error():
    with pytest.raises(TypeError, match="stirct"):
        jo.fuse(jnp.add, stirct=True)
