"""`fuse` with JAX's transformations, control flow, custom rules and Python values."""

import dataclasses
import gc
import itertools
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify

import jax_ops as jo
from support.helpers import assert_same_bits, count_compilations, our_calls

both_modes = pytest.mark.parametrize("strict", [False, True], ids=["default", "strict"])
X = np.linspace(0.1, 1.2, 4096)


def assert_close(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert jax.typeof(ours) == jax.typeof(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-13)


def scalar(x):
    return jnp.tan(x) ** 1.5 / (1 + jnp.arcsin(x / 2))


def jvp(f):
    return lambda x: jax.jvp(f, [x], [jnp.ones_like(x)])[1]


@pytest.mark.sampled(3)
@both_modes
@pytest.mark.parametrize(
    "pair", list(itertools.product([jax.jit, jax.grad, jvp, jax.checkpoint], repeat=2))
)
def test_it_may_go_inside_or_outside_any_transformation(pair, strict, x64):
    inner, outer = pair
    want = jax.jit(jax.vmap(outer(inner(scalar))))(X)
    for function in (
        jax.vmap(outer(inner(jo.fuse(scalar, strict=strict)))),
        jax.vmap(outer(jo.fuse(inner(scalar), strict=strict))),
        jo.fuse(jax.vmap(outer(inner(scalar))), strict=strict),
    ):
        assert our_calls(function, X)  # It was traced on a scalar, but planned on the batch.
        assert_close(jax.jit(function)(X), want)


@pytest.mark.sampled(2)
@both_modes
def test_hessians_and_third_derivatives(strict, x64):
    def f(x):
        return jnp.sum(jnp.tan(x[:, None] * x)), jnp.argmax(x)

    def third(g):
        return jax.jacrev(jax.hessian(lambda x: g(x)[0]))(X[:3])

    assert_close(third(jo.fuse(f, strict=strict)), third(jax.jit(f)))


def test_a_result_that_is_not_batched_stays_so():
    fused = jo.fuse(lambda x, y: (jnp.tan(x), jnp.tan(y), x))
    x, y = jnp.ones((3, 2)), jnp.ones(5)
    batched, single, _ = jax.vmap(fused, (1, None), (1, None, 1))(x, y)
    assert (batched.shape, single.shape) == ((3, 2), (5,))


@both_modes
def test_it_may_use_the_name_of_a_vmap_around_it(strict, x64):
    def f(x, y):
        return x / lax.psum(x, "i") + lax.axis_index("i"), y * lax.axis_index("i")

    def mapped(g):
        return jax.vmap(g, (0, None), axis_name="i")(X[:8], 2.0)

    assert_close(mapped(jo.fuse(f, strict=strict)), mapped(f))
    only_index = jo.fuse(lambda: lax.axis_index("i"), strict=strict)
    assert jax.vmap(only_index, axis_name="i", axis_size=3)().tolist() == [0, 1, 2]


CONTROL_FLOW = {
    "jit": lambda x: jax.jit(scalar)(x),
    "scan": lambda x: lax.scan(lambda c, s: (jnp.cbrt(c + s + X), c.sum()), x, jnp.arange(3.0))[0],
    "fori": lambda x: lax.fori_loop(0, 3, lambda i, c: jnp.cbrt(c + i), x),
    "cond": lambda x: lax.cond(x[0] > 0, scalar, jnp.negative, x),
    "remat": lambda x: jax.checkpoint(scalar)(x) * x,
    "nested": lambda x: lax.map(lambda s: lax.cond(s > 0, scalar, jnp.sin, x), jnp.ones(2)),
    "fused": lambda x: jo.fuse(scalar)(x) + 1,
}


@pytest.mark.sampled(3)
@both_modes
@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_it_enters_control_flow_and_its_gradient(name, strict, x64):
    def with_gradient(f):
        return jax.value_and_grad(lambda x: f(x).sum())

    f = CONTROL_FLOW[name]
    want = jax.jit(with_gradient(f))(X)
    for fused in (
        with_gradient(jo.fuse(f, strict=strict)),
        jo.fuse(with_gradient(f), strict=strict),
    ):
        text = jax.jit(fused).lower(X).as_text()
        assert "stablehlo.tan" not in text
        assert "stablehlo.cbrt" not in text
        assert_close(fused(X), want)


@both_modes
def test_it_enters_a_while_loop_and_differentiates_it_forwards(strict, x64):
    def f(x):
        return lax.while_loop(lambda c: jnp.tan(c).max() > 0.5, lambda c: jnp.cbrt(c) / 4, x)

    text = jax.jit(jo.fuse(f, strict=strict)).lower(X).as_text()
    assert "stablehlo.tan" not in text
    assert "stablehlo.cbrt" not in text
    assert_close(jvp(jo.fuse(f, strict=strict))(X), jvp(f)(X))


def test_remat_keeps_its_barrier(x64):
    gradient = jax.grad(lambda x: jax.checkpoint(scalar)(x).sum())
    assert "optimization_barrier" in jax.jit(jo.fuse(gradient)).lower(X).as_text()


@both_modes
def test_custom_rules_are_kept(strict, x64):
    @jax.custom_jvp
    def forward(x):
        return jnp.tan(x)

    @jax.custom_vjp
    def backward(x):
        return jnp.tan(x)

    forward.defjvp(lambda xs, ts: (forward(*xs), ts[0] * xs[0] ** 3))
    backward.defvjp(lambda x: (backward(x), x), lambda x, t: (t * x**3,))
    for f in (forward, backward):
        fused = jo.fuse(f, strict=strict)
        assert our_calls(fused, X) == 1
        assert_close(jax.vmap(jax.grad(fused))(X), jnp.asarray(X**3))
        assert_close(jax.vmap(jax.grad(jax.grad(fused)))(X), jnp.asarray(3 * X**2))
        assert_close(jax.grad(lambda x, g=fused: jax.vmap(g)(x).sum())(X), jnp.asarray(X**3))


def test_a_result_that_no_tangent_reaches_adds_no_nan():
    fused = jo.fuse(lambda x, y: (2 * x, jnp.sqrt(y), jnp.sqrt(x - x)))
    assert jax.grad(lambda x: jnp.sqrt(fused(x, 0.0)[1]) + fused(x, 0.0)[0])(1.0) == 2


def test_a_loop_does_not_store_a_weight_for_each_step():
    weight = jnp.ones((64, 64))
    step = jo.fuse(lambda w, x: jnp.tanh(x @ w))
    _, pullback = jax.vjp(
        lambda x: lax.scan(lambda c, _: (step(weight, c), None), x, length=100)[0], jnp.ones(64)
    )
    assert max(leaf.size for leaf in jax.tree.leaves(pullback)) <= 100 * 64


@both_modes
def test_pytrees_keywords_and_leaves_that_are_not_traced(strict):
    seen = []

    @jo.fuse(strict=strict)
    def f(tree, repeats, *, activation, scale=1.0, label="x"):
        """Its own words."""
        seen.append((repeats, label, isinstance(scale, jax.Array)))
        return {"y": activation(jnp.tile(tree["x"], repeats)) * scale, "label": label, "n": repeats}

    result = f({"x": np.zeros(2, np.float32), "nothing": None}, 2, activation=jnp.cos, scale=3.0)
    assert (result["y"].tolist(), result["label"], result["n"]) == ([3] * 4, "x", 2)
    assert type(result["n"]) is int
    assert seen == [(2, "x", True)]
    assert (f.__name__, f.__doc__) == ("f", "Its own words.")


def test_views_methods_and_closed_over_tracers():
    class Model:
        @jo.fuse
        def __call__(self, v):
            return jo.exp(v) + 1

    assert Model()(jo.view(jnp.zeros((2, 3))).T).tolist() == [[2, 2]] * 3
    assert jax.grad(lambda a: jo.fuse(lambda x: a * x * a)(3.0))(2.0) == 12


@pytest.mark.parametrize("wrap", [lambda f: f, jax.grad, jvp], ids=["call", "grad", "jvp"])
def test_a_repeated_eager_call_compiles_nothing(wrap):
    def f(x, flag):
        return jnp.tan(x) * (2 if flag is True else 3)

    wrap(lambda x: jo.fuse(f)(x, True))(0.5)
    with count_compilations() as compiled:
        wrap(lambda x: jo.fuse(f)(x, True))(0.7)
    assert not compiled
    with count_compilations() as compiled:
        assert jo.fuse(f)(0.5, 1) > jo.fuse(f)(0.5, True)
    assert compiled


def test_it_does_not_keep_the_function_alive():
    def f(x):
        return x + 1

    jo.fuse(f)(1.0)
    watcher = weakref.ref(f)
    del f
    gc.collect()
    assert watcher() is None


@both_modes
def test_effects_keep_their_order(strict, x64):
    seen = []

    def f(x):
        jax.debug.callback(lambda _: seen.append("late input"), scalar(x).sum(), ordered=True)
        jax.debug.callback(lambda: seen.append("no input"), ordered=True)
        return x

    jo.fuse(f, strict=strict)(X)
    jax.effects_barrier()
    assert seen == ["late input", "no input"]


def test_reducer_bodies_get_no_call():
    def f(x):
        return (
            lax.associative_scan(jnp.logaddexp, x),
            lax.cumlogsumexp(x),
            x.at[:300].apply(jnp.tan),
        )

    x = jnp.linspace(0, 1, 1000)
    for got, want in zip(jo.fuse(f)(x), f(x), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5)
    np.testing.assert_allclose(x.at[5].apply(jo.fuse(jnp.tan))[5], np.tan(x[5]), rtol=1e-6)
    with pytest.raises(NotImplementedError, match=r"jax_ops\.fuse: XLA cannot run a custom call"):
        x.at[5].apply(jo.fuse(jnp.tan, strict=True))


@both_modes
def test_our_ops_keep_their_contract_and_derivatives(strict):
    x = jnp.array([1e-40, 10.0] * 300)
    assert_same_bits(jo.fuse(jo.log, strict=strict)(x), jo.log(x))
    assert_same_bits(jo.fuse(jo.log, strict=strict)(x[0]), jo.log(x[0]))
    fused = jo.fuse(jo.tanh, strict=strict)
    assert_same_bits(jax.vmap(jax.grad(fused))(x), jax.vmap(jax.grad(jo.tanh))(x))


@both_modes
@pytest.mark.parametrize("last", [lambda y: jo.sin(y, inplace=0), lambda y: y * 2 + 1])
def test_inplace_reuses_a_donated_buffer(last, strict):
    def f(x):
        return last(jo.exp(x, inplace=0))

    x = jnp.linspace(0, 1, 5000)
    want = np.asarray(f(x))
    step = jax.jit(jo.fuse(f, strict=strict), donate_argnums=0)
    assert step.lower(x).compile().memory_analysis().temp_size_in_bytes == 0
    assert " copy(" not in step.lower(x).compile().as_text()
    address = x.unsafe_buffer_pointer()
    result = step(x)
    assert result.unsafe_buffer_pointer() == address
    np.testing.assert_allclose(result, want, rtol=1e-6)


def test_inplace_leaves_an_operand_alone_that_is_also_read_backwards():
    x = jnp.arange(5000.0)
    fused = jo.fuse(lambda x: jo.negative(x, inplace=0) + x[::-1], strict=True)
    assert_same_bits(jax.jit(fused, donate_argnums=0)(x + 0), x[::-1] - x)


@both_modes
def test_empty_arrays_keys_and_foreign_dtypes(strict):
    def f(x, key, small):
        noise = jax.random.normal(jax.random.split(key)[0], (300,))
        return jnp.tan(x).sum(0), jo.exp(x), x.T @ x, noise, small[::-1]

    args = jnp.ones((0, 3)), jax.random.key(1), jnp.arange(3).astype(jnp.int4)
    for got, want in zip(jo.fuse(f, strict=strict)(*args), f(*args), strict=True):
        np.testing.assert_allclose(np.float32(got), np.float32(want), rtol=1e-5, strict=True)


@both_modes
def test_it_exports_with_symbolic_shapes(strict, x64):
    def f(x):
        return jnp.tan(x[1:] * x[:-1]).sum(0), scalar(x[::-1]) / x.shape[0], x.T @ x

    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n + 1, 4"), X.dtype)
    export = jax.export.export(
        jax.jit(jo.fuse(f, strict=strict)), disabled_checks=jo.export_checks()
    )
    exported = export(shape)
    assert "jax_ops" in exported.mlir_module()
    for rows in (2, 500):
        x = X[: 4 * rows].reshape(rows, 4)
        assert_close(exported.call(x), f(jnp.asarray(x)))


def test_other_platforms(x64):
    def lowered(f, platform, **options):
        traced = jax.jit(jo.fuse(f, **options)).trace(X)
        return traced.lower(lowering_platforms=(platform,)).as_text()

    assert "jax_ops" not in lowered(scalar, "tpu")
    assert "jax_ops" not in lowered(scalar, "cuda")
    assert lowered(lambda x: jo.tan(2 * x + 1).sum(), "cuda").count("custom_call") == 1
    assert lowered(scalar, "cuda", strict=True).count("custom_call") == 1
    jo.lowering.platforms.warn_of_reference.cache_clear()
    with pytest.warns(RuntimeWarning, match="no kernels for this platform"):
        assert "custom_call" not in lowered(lambda x: jo.tan(x[::2]) * 2, "tpu")
    with pytest.raises(NotImplementedError, match=r"jax_ops\.fuse: strict .* none for tpu"):
        lowered(scalar, "tpu", strict=True)


def test_an_export_for_several_platforms_stays_strict():
    def export(*platforms):
        return jax.export.export(function, platforms=platforms, disabled_checks=jo.export_checks())

    tiny = np.float32([1e-42, 2e-42])
    function = jax.jit(jo.fuse(lambda x: (x + x).sum(), strict=True))
    assert_same_bits(export("cpu", "cuda")(tiny).call(tiny), (tiny + tiny).sum())
    with pytest.raises(NotImplementedError, match="none for tpu"):
        export("tpu", "cpu")(tiny)


@both_modes
def test_gradients_of_our_views_and_segments(strict):
    def f(x):
        rows = jo.segment_sum(jo.view(x[::-1]).T[::2], jnp.arange(4)[::-1] % 2, 3)
        return jo.sum(jo.tan(jo.view(rows)[1:, ::3]))

    x = jnp.asarray(X[:800].reshape(100, 8), jnp.float32)
    assert_same_bits(jo.fuse(jax.grad(f), strict=strict)(x), jax.grad(f)(x))


def test_bad_input():
    @dataclasses.dataclass
    class Settings:
        size: int

    with pytest.raises(TypeError, match=r"jax_ops\.fuse: needs a function, not int"):
        jo.fuse(3)
    with pytest.raises(TypeError, match=r"jax_ops\.fuse: a Settings .* must be hashable"):
        jo.fuse(lambda settings: 1.0)(Settings(3))
    with pytest.raises(TypeError, match=r"jax_ops\.fuse: .* jax\.Ref"):
        jo.fuse(lambda ref: ref[...])(jax.new_ref(jnp.ones(2)))
    with pytest.raises(TypeError, match=r"jax_ops\.fuse: .* jax\.Ref"):
        jo.fuse(jax.jit(lambda x: jax.new_ref(x)[...]))(jnp.ones(2))


def test_the_cache_keeps_the_signs_of_a_complex_zero_apart():
    root = jo.fuse(lambda z: jo.sqrt(z))
    assert (root(complex(-4, 0.0)), root(complex(-4, -0.0))) == (2j, -2j)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Box:
    contents: object


def test_a_change_inside_an_object_is_an_error_unless_it_is_returned():
    def step(state, returned):
        state["model"][0].contents["layer"].contents -= 1
        return state["model"] if returned else 0.0

    def state():
        return {"model": [Box({"layer": Box(jnp.ones(3))})]}

    place = r"args\[0\]\['model'\]\[0\]\.contents\['layer'\]\.contents"
    with pytest.raises(TypeError, match=rf"jax_ops\.fuse: the function changed {place}.*Return"):
        jo.fuse(step)(state(), False)
    assert jo.fuse(step)(state(), True)[0].contents["layer"].contents.tolist() == [0, 0, 0]
    with pytest.raises(TypeError, match=r"changed kwargs\['box'\]\.contents\[1\], in a Box"):
        jo.fuse(lambda box: box.contents.append(jnp.ones(2)))(box=Box([1.0]))


def test_changes_that_jit_allows_are_no_error():
    @jax.tree_util.register_pytree_node_class
    class Halved:
        def __init__(self, half):
            self.half = half

        def tree_flatten(self):
            return [2 * self.half], None

        @classmethod
        def tree_unflatten(cls, _, leaves):
            return cls(leaves[0] / 2 if isinstance(leaves[0], jax.Array) else leaves[0])

    def f(plain, halved):
        plain["x"] = plain["x"] + halved.half
        plain["items"].append(plain["x"])
        return plain["x"].sum()

    plain = {"x": jnp.ones(3), "items": []}
    assert jo.fuse(f)(plain, Halved(jnp.ones(3))) == 6
    assert (plain["x"].tolist(), plain["items"]) == ([1, 1, 1], [])


@both_modes
def test_effects_in_the_rules_of_unused_results_run(strict):
    seen = []
    tap = jax.custom_vjp(lambda x: x)
    tap.defvjp(lambda x: (jax.debug.callback(seen.append, x), (x, None))[1], lambda _, g: (g,))
    fused = jo.fuse(lambda x: (tap(x), x.sum())[1], strict=strict)
    jax.grad(fused)(jnp.ones(2))
    jax.grad(lambda x: jax.vmap(fused)(x).sum())(jnp.ones((1, 2)))
    jax.effects_barrier()
    assert len(seen) == 2


@both_modes
def test_checkify_goes_inside_and_is_refused_outside(strict):
    def checked(f):
        return checkify.checkify(f, checkify.index_checks | checkify.user_checks)

    def f(x, i):
        checkify.check(x[0] > 0, "not positive")
        return x[i]

    fused = jo.fuse(checked(f), strict=strict)
    assert "out-of-bounds" in fused(jnp.ones(3), jnp.int32(7))[0].get()
    assert "not positive" in fused(-jnp.ones(3), jnp.int32(1))[0].get()
    with pytest.raises(NotImplementedError, match=r"jax_ops\.fuse: checkify cannot see"):
        checked(jax.jit(jo.fuse(lambda x, i: x[i], strict=strict)))(jnp.ones(3), jnp.int32(7))


def test_disable_jit_gives_concrete_values_and_the_same_strict_bits():
    def f(x):
        inner = lax.scan(lambda c, row: (c + jax.nn.relu(row), None), x[0], x)[0]
        return jnp.sum(jnp.exp(x) / 3) * inner + x[0]

    x = np.float32([[1e-42, 0.3], [2e-42, 0.7]])
    want = jo.fuse(f, strict=True)(x), jo.fuse(jax.jacrev(f), strict=True)(x)
    with jax.disable_jit():
        assert jo.fuse(lambda x: x if x[0] > 0 else -x)(jnp.ones(2))[0] == 1
        assert jo.fuse(lambda x: 1 if x > 0 else 0, strict=True)(x[0, 0]) == 1
        assert_same_bits(jo.fuse(f, strict=True)(x), want[0])
        assert_same_bits(jo.fuse(jax.jacrev(f), strict=True)(x), want[1])
        assert jax.grad(jo.fuse(jax.nn.relu, strict=True))(0.0) == 0  # By its custom rule.


@both_modes
@pytest.mark.parametrize("outer", [lambda f: f, jax.jit])
def test_debug_nans_and_infs_name_the_op(outer, strict):
    f = outer(jo.fuse(lambda x: jnp.log(x - 2) + 1, strict=strict))
    with jax.debug_nans(), pytest.raises(FloatingPointError, match=r"\(nan\) encountered in log"):
        f(np.float32(X))
    with jax.debug_infs(), pytest.raises(FloatingPointError, match=r"\(inf\) encountered in log"):
        f(np.float32(0 * X + 2))


@both_modes
def test_compile_time_evaluation(strict):
    def f(x):
        return (
            x * jo.tan(2.0)
            + jnp.where(x > 0, 1, 0.5) * jnp.sinc(x)
            + jnp.ones(3).at[1].add(x[0]).sum()
        )

    with jax.ensure_compile_time_eval():
        assert jo.fuse(f, strict=strict)(jnp.zeros(4))[0] == 3.5


@both_modes
def test_the_promotion_flags_apply_to_the_users_code_alone(strict):
    def f(x, i):
        return (
            jnp.sum(x.at[i].add(x[:2]) @ x.T),
            jnp.argmax(x, 1),
            lax.top_k(x, 2),
            x.at[i].set(x[:2]),
        )

    x, i = jnp.ones((3, 300)), jnp.array([1, 1])
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_close(jo.fuse(f, strict=strict)(x, i), jax.jit(f)(x, i))
        with pytest.raises(ValueError, match="rank_promotion"):
            jo.fuse(lambda x: x + x[0], strict=strict)(x)


def test_jaxs_own_checks_and_debugging_modes(x64):
    def slopes(f):
        return jax.vmap(jax.grad(lambda a: f(lambda x: scalar(x * a))(a)))(X[:3])

    want = slopes(jax.jit)
    for mode in (jax.checking_leaks, jax.enable_checks, jax.disable_jit):
        with mode():
            assert_close(slopes(jo.fuse(strict=True)), want)
    with jax.debug_nans(), pytest.raises(FloatingPointError):
        jo.fuse(scalar)(-X)
