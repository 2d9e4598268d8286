"""JAX's primitives mean the same under `fuse` as under `jax.jit`, which is the oracle here."""

import functools
import itertools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

import jax_ops as jo
from forced import assert_like_jit, regions_forced
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.fusion import planning, rules
from jax_ops.fusion.rules.rule import RULES_BY_NAME
from jax_ops.ops import OPS
from support.helpers import FULL, assert_same_bits, our_calls, run_python

strict = functools.partial(jo.fuse, strict=True)
both_modes = pytest.mark.parametrize("fuse", [jo.fuse, strict], ids=["default", "strict"])
X = np.linspace(0.1, 1, 40_000, dtype=np.float32)

WITHOUT_A_RULE = {
    "call": "JAX stages it as `closed_call`",
    "custom_lin": "it exists only between linearizing and transposing, and cannot be lowered",
    "get": "fuse refuses a Ref",
    "swap": "fuse refuses a Ref",
}


def test_each_exported_primitive_has_a_rule_or_a_reason():
    known = rules.rules_by_primitive()
    without = {
        primitive.name for primitive in rules.exported_primitives() if primitive not in known
    }
    assert without <= WITHOUT_A_RULE.keys()
    assert WITHOUT_A_RULE.keys().isdisjoint(RULES_BY_NAME)


@pytest.mark.parametrize("name", ["copy", "sin", "reshape", "jit", "pvary"])
def test_a_namesake_of_a_primitive_gets_no_rule(name):
    double = Primitive(name)
    double.def_abstract_eval(lambda x: x)
    mlir.register_lowering(double, mlir.lower_fun(lambda x: 2 * x, multiple_results=False))
    batching.defvectorized(double)
    rules.rules_by_primitive.cache_clear()
    assert_like_jit(jo.fuse, lambda x: double.bind(jnp.tan(x)), X)


def test_a_parameter_that_we_do_not_know_is_never_dropped():
    jaxpr = jax.make_jaxpr(jnp.tan)(X).jaxpr
    (eqn,) = jaxpr.eqns
    changed = jaxpr.replace(eqns=[eqn.replace(params=eqn.params | {"in_degrees": True})])
    plan = planning.plan
    (step,) = plan(changed, False, ["cpu"]).units
    assert step.eqn.params["in_degrees"]
    (step,) = plan(changed, True, ["cpu"]).units
    assert step.refusal == "we do not understand its parameter in_degrees"


SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.3, -0.9, 7, 40, np.inf, -np.inf, np.nan]
PARAMETERS = {
    "integer_pow": [{"y": y} for y in (0, 1, 2, 3, 11, -1, -6)],
    "round": [{"rounding_method": method} for method in lax.RoundingMethod],
}
# Those that `lax` has no function for, or that take no real numbers, have tests below.
OTHERS = "add_any and conj convert_element_type imag not or polynomial real select_n xor"
OTHERS += " igamma igammac igamma_grad_a"  # See test_incomplete_rules.py.
BINARY = "add atan2 atan2pi complex div eq ge gt le lt max min mul ne nextafter pow rem sub"
BINARY += " polygamma zeta"
FORMULAS = {name for name, rule in RULES_BY_NAME.items() if rule.formula} - set(OTHERS.split())


@pytest.mark.sampled(2)
@both_modes
@pytest.mark.parametrize("name", sorted(FORMULAS & set(vars(lax))))
def test_each_formula_gives_jaxs_edge_values(name, fuse, x64):
    arity = 3 if name in ("clamp", "fma", "fmuladd") else 2 if name in BINARY.split() else 1
    # XLA flushes the subnormals beside 0, and gives NaN where gamma's poles have a sign.
    values = SPECIAL[2:] if name in ("nextafter", "digamma") else SPECIAL
    # XLA's sums cancel at -2.5. Its versions differ at the others, which have a test of their own.
    left_out = {"polygamma": (-2.5, np.inf, 0), "zeta": (-2.5, np.inf)}.get(name, ())
    values = [x for x in values if x not in left_out]
    operands = [grid.ravel() for grid in np.meshgrid(*[np.array(values)] * arity)]
    functions = [functools.partial(getattr(lax, name), **x) for x in PARAMETERS.get(name, [{}])]
    assert_like_jit(fuse, lambda *xs: [f(*xs) for f in functions], *operands, tolerance=1e-13)


DTYPES = "bool int8 uint8 int32 uint64 float8_e4m3fn bfloat16 float16 float32 float64 complex64"


@pytest.mark.sampled(2)
@both_modes
@pytest.mark.parametrize("source", DTYPES.split())
def test_casts(source, fuse, x64):
    values = np.array([*SPECIAL, 127.5, 300, -300, 7e4, 3e9, -3e9, 1e30])
    if source == "complex64":
        values = np.array(list(itertools.starmap(complex, itertools.product(values, [0, 1]))))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        x = jnp.asarray(values).astype(source)
        casts = lambda x: [lax.convert_element_type(x, to) for to in DTYPES.split()]  # noqa: E731
        assert_like_jit(fuse, casts, x, tolerance=0)


@both_modes
def test_parameters_that_choose_a_dtype(fuse):
    def f(x):
        product = lax.mul(x, x, out_dtype=jnp.float32)
        return product, lax.argmax(x, 0, jnp.uint32), lax.argmin(x, 0, jnp.uint8), lax.conj(product)

    assert_like_jit(fuse, f, np.float16([300, 1, 500, 0.5]), tolerance=0)


@pytest.mark.sampled(2)
@both_modes
@pytest.mark.parametrize("degree", [2, 70])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64", "int32"])
def test_polynomials(dtype, degree, fuse):
    x = jnp.asarray([0, 1, -1], dtype)
    assert_like_jit(fuse, lambda x: jnp.polyval(jnp.ones(degree + 1, dtype), x), x, tolerance=0)


def test_a_tolerance_is_met_or_refused():
    def lowered(tolerance):
        return jax.jit(strict(lambda x: lax.exp(x, accuracy=tolerance))).lower(X).as_text()

    assert "jax_ops" in lowered(lax.Tolerance(ulps=2))
    with pytest.raises(NotImplementedError, match=r"`exp`.*we promise 1 ULP"):
        lowered(lax.Tolerance(atol=1e-30))


def test_a_products_algorithm_is_followed_or_refused():
    def dot(algorithm, a):
        return strict(lambda a: jnp.dot(a, jnp.ones_like(a), precision=algorithm))(np.float32(a))

    presets = lax.DotAlgorithmPreset
    with jax.enable_x64():
        assert dot(presets.F64_F64_F64, [1e8, 1, -1e8]) == 1
    with pytest.raises(NotImplementedError, match=r"`dot_general`.*F64_F64_F64 needs float64"):
        dot(presets.F64_F64_F64, [1, 1])
    assert dot(presets.BF16_BF16_F32, [257, 1]) == 257
    assert dot(lax.DotAlgorithm(jnp.bfloat16, jnp.bfloat16, jnp.float32), [257, 1]) == 257
    assert dot(presets.BF16_BF16_F32_X3, [257, 1]) == 258
    assert dot(presets.F16_F16_F16, [6e4, 6e4]) == np.inf


@pytest.mark.sampled(2)
@both_modes
@pytest.mark.parametrize("length", [1, 2, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_signed_zeros_in_sums_and_scatters(dtype, length, fuse):
    def f(x):
        scattered = x.at[np.array([0, 0])].add(jnp.array([1, -1], dtype)), x.at[0].add(x[0])
        return jnp.sum(x), jnp.sum(jnp.conj(x)), jnp.cumsum(x), *scattered

    assert_like_jit(fuse, f, -np.zeros(length, dtype), tolerance=0)


GUARDED = {
    "above zero": lambda x, y: jnp.log(jnp.where(x > 0, x, 1)),
    "zero below": lambda x, y: jnp.log(jnp.where(lax.lt(jnp.zeros_like(x), x), x, 1)),
    "not below zero": lambda x, y: jnp.where(x >= 0, jnp.sqrt(x) + x**0.5, 1),
    "zero not above": lambda x, y: jnp.where(lax.le(jnp.zeros_like(x), x), jnp.sqrt(x), 1),
    "not zero": lambda x, y: jnp.where(x == 0, 1, 1 / x),
    "above another": lambda x, y: jnp.log(jnp.where(x > y, x - y, 1)),
    "true": lambda x, y: jnp.where(x.astype(bool), 1 / x, 1),
    "widened": lambda x, y: jnp.where(x.astype(jnp.float64) > 0, jnp.log(x), 1),
    "jumps": lambda x, y: jnp.sign(x) + 2 * jnp.floor(x) + 4 * jnp.ceil(x),
}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_the_default_mode_sees_subnormals_as_xla_does(dtype, x64):
    """Then a guard and the op that it guards agree, whichever of them is ours."""
    least = jnp.finfo(dtype).smallest_subnormal, jnp.finfo(dtype).smallest_normal
    x = np.array([*least, 0, 1], dtype)
    x = np.concatenate([x, -x])

    def f(x, y):
        return {name: guarded(x, y) for name, guarded in GUARDED.items()}

    with regions_forced():
        got = jo.fuse(f)(x, np.zeros_like(x))
    for name, want in jax.jit(f)(x, np.zeros_like(x)).items():
        # In bfloat16, XLA's own test for zero may disagree with its division.
        is_guarded = np.isfinite(want) | (dtype != "bfloat16")
        ours, theirs = (np.float64(y)[is_guarded] for y in (got[name], want))
        np.testing.assert_allclose(ours, theirs, rtol=0.02, err_msg=name)


def test_a_guard_of_ours_protects_xlas_logarithm():
    def f(x):
        return jnp.log(jnp.min(jnp.where(x**30.5 > 0, x**30.5, jnp.inf)))

    x = np.linspace(0.01, 1, 4096, dtype=np.float32)
    assert our_calls(jo.fuse(f), x)
    np.testing.assert_allclose(jo.fuse(f)(x), jax.jit(f)(x), rtol=1e-6)


@pytest.mark.parametrize("exponent", [2.0, 3.0, -1.0])
def test_a_power_that_xla_multiplies_out_is_left_to_it(exponent):
    def looped(x):
        return lax.scan(lambda c, _: (c**exponent, None), x, length=2)[0].sum()

    assert not our_calls(jo.fuse(lambda x: x**exponent), X)
    assert our_calls(jo.fuse(lambda x: x ** (exponent + 0.5)), X)
    if exponent > 0:  # The derivative of x ** -1.0 is a power that XLA does not multiply out.
        assert not our_calls(jo.fuse(jax.grad(lambda x: jnp.sum(x**exponent))), X)
        assert not our_calls(jo.fuse(jax.grad(looped)), X)
    assert_like_jit(jo.fuse, jax.grad(looped), X, tolerance=1e-5)


@pytest.mark.parametrize("exponent", [2.0, 1.0, -1.0])
@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
@pytest.mark.usefixtures("x64")
def test_a_constant_exponent_has_the_strict_bits_of_one_that_is_passed(dtype, exponent):
    x, _ = samples.varied_operands(OPS["pow"], dtype, 20_000)
    y = np.asarray(exponent, dtype)
    constant = jo.fuse(lambda x: lax.pow(x, jnp.asarray(exponent, dtype)), strict=True)
    assert_same_bits(constant(x), jo.pow(x, y), [x])


@both_modes
def test_an_integer_exponent_is_not_rounded(fuse):
    x, n = jnp.bfloat16([-1, 1.0078125]), np.int32([257, 1027])
    with regions_forced():
        assert fuse(lambda x, n: lax.pow(x, n))(x, n).tolist() == [-1, 2960]


@both_modes
def test_float0_values(fuse):
    gradient = jax.grad(lambda w, ids: w[ids].sum(), (0, 1), allow_int=True)
    of_weights, of_ids = fuse(gradient)(X[:5], jnp.arange(4))
    assert of_weights.tolist() == [1, 1, 1, 1, 0]
    assert (of_ids.dtype, of_ids.shape) == (jax.dtypes.float0, (4,))


def test_unreduced_values_stay_with_xla_or_are_refused():
    def partial_sums(a):
        return jnp.dot(a, a.T, out_sharding=jax.P(unreduced={"i"}))

    def doubled(u):
        return jnp.cbrt(jax.reshard(u + u, jax.P()))

    with jax.set_mesh(jax.make_mesh((4,), ("i",))):
        a = jax.device_put(X[:2048].reshape(32, 64), jax.P(None, "i"))
        for f, x in [(doubled, jo.fuse(partial_sums)(a)), (lambda a: doubled(partial_sums(a)), a)]:
            assert_like_jit(jo.fuse, f, x, tolerance=1e-5)
            with pytest.raises(NotImplementedError, match=r"(?s)strict mode .* unreduced"):
                strict(f)(x)


@both_modes
def test_a_custom_rule_that_optimizes_remat(fuse):
    f = jax.custom_vjp(lambda x: jnp.sin(x))
    f.defvjp(lambda x: (jnp.sin(x), jnp.cos(x)), lambda c, g: (c * g,), optimize_remat=True)
    assert_like_jit(fuse, jax.grad(lambda x: f(x).sum()), X[:3])


def test_the_last_of_repeated_indices_wins():
    def f(x, rows, starts, updates):
        numbers = lax.ScatterDimensionNumbers((0,), (), (0,))  # The window comes first.
        windows = lax.scatter(x[:, 0], starts[:, None], updates[:3, :3].T, numbers)
        each = jax.vmap(lambda row, new: row.at[starts].set(new))(x, updates[:, :3])
        return x.at[rows].set(updates), x.at[rows].set(updates, mode="clip"), windows, each

    x, updates = -np.ones((6, 4), np.int32), np.arange(24, dtype=np.int32).reshape(6, 4)
    args = x, np.int32([1, 5, 1, 9, -1, 1]), np.int32([1, 2, 1]), updates
    assert "unique_indices = false, " not in _scatters_that_set(strict(f), *args)
    assert "unique_indices = false, " in _scatters_that_set(f, *args)
    assert_like_jit(strict, f, *args, tolerance=0)  # XLA's CPU applies them in order.


def _scatters_that_set(f, *args):
    scatters = jax.jit(f).lower(*args).as_text().split('"stablehlo.scatter"')[1:]
    bodies = (text.partition("stablehlo.return")[0] for text in scatters)
    return "".join(text.replace("}>", ", ") for text in bodies if "maximum" not in text)


def test_ties_in_a_sort_keep_their_order():
    keys = np.random.default_rng(0).integers(0, 8, X.size, np.int32)
    got = strict(lambda keys, x: lax.sort((keys, x), num_keys=1, is_stable=False)[1])(keys, X)
    assert_same_bits(got, X[np.argsort(keys, kind="stable")])


@pytest.mark.parametrize("k", [3, 40])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"] + ["uint8"] * FULL)
def test_top_k_orders_ties_subnormals_and_nans(dtype, k, x64):
    tiny = 1 if dtype == "uint8" else jnp.finfo(dtype).smallest_subnormal
    in_order = [0, 1, 255] if dtype == "uint8" else [-np.inf, -tiny, -0.0, 0, tiny, 1, np.nan]
    ranks = np.random.default_rng(k).integers(
        0, np.arange(1, len(in_order) + 1), (64, len(in_order))
    )
    x = np.array(in_order, dtype)[ranks]
    x[::2] = np.where(np.isnan(x[::2]), -x[::2], x[::2])
    values, positions = strict(lambda x: lax.top_k(x, k, axis=0))(x)
    wanted = np.argsort(-ranks, axis=0, kind="stable")[:k]
    assert positions.tolist() == wanted.tolist()
    assert_same_bits(values, np.take_along_axis(x, wanted, 0))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("impl", ["rbg", "unsafe_rbg"])
def test_generators_name_their_algorithm(impl):
    def f(key):
        keys = jax.vmap(jax.random.fold_in)(jax.random.split(key, 3), jnp.arange(3))
        return jax.vmap(lambda key: jax.random.bits(key, (5,)))(keys), jax.random.bits(key, (2, 3))

    key = jax.random.key(7, impl=impl)
    assert "DEFAULT" in jax.jit(f).lower(key).as_text()
    assert "DEFAULT" not in jax.jit(strict(f)).lower(key).as_text()
    assert_like_jit(strict, f, key, tolerance=0)


def test_nothing_else_is_left_to_the_platform():
    def on_gpu(f):
        return jax.jit(f).trace(X).lower(lowering_platforms=("cuda",)).as_text()

    def empty(x):
        return lax.empty(x.shape, np.int32)

    def by_platform(x):
        return lax.platform_dependent(x, cpu=jnp.flip, default=jnp.sort)

    assert "AllocateBuffer" in on_gpu(empty)
    assert "AllocateBuffer" not in on_gpu(strict(empty))
    assert "stablehlo.reverse" in on_gpu(strict(by_platform))
    with pytest.raises(NotImplementedError, match=r"`rng_uniform`.*takes no key"):
        strict(lambda: lax.rng_uniform(0, 5, (3,)))()


JOINING_SUBNORMALS = """
import jax, jax.numpy as jnp, numpy as np, jax_ops as jo

def joined(x):
    ones = jnp.ones_like(x)
    updated = jax.lax.dynamic_update_slice(ones, x[:2, :2, :2], (1, 1, 1))
    return jnp.pad(x, 1, constant_values=1), jnp.concatenate([ones[:, :1], x], 1), updated

for result in jo.fuse(joined, strict=True)(np.full((16, 6, 10), 3, np.uint16).view(jnp.bfloat16)):
    assert set(np.asarray(result).view(np.uint16).flat) == {3, 0x3F80}
"""


def test_bfloat16_subnormals_survive_being_joined_with_constants():
    """In a process that lets XLA use all that the CPU has, as the other tests do not."""
    done = run_python("-c", JOINING_SUBNORMALS, XLA_FLAGS="", JAX_OPS_COMPILE="0")
    assert done.returncode == 0, done.stderr


def test_bfloat16_is_copied_as_bits():
    """The way back from float32 flushes subnormals, on some CPUs and versions of JAX."""

    def f(x, i):
        stacked = lax.scan(lambda c, row: (c, row[::-1]), 0, x)[1]
        picked = x[i], x.at[i].get(mode="fill", fill_value=1), x.at[i].set(x[:2]), jnp.sort(x)
        moved = jnp.pad(x, 1), jnp.concatenate([x, x.T]), jnp.broadcast_to(x[0], (2, 4))
        return (
            stacked,
            *picked,
            *moved,
            lax.reduce_precision(x, 8, 7),
            lax.reduce_precision(x, 8, 6),
        )

    x, i = (2 * np.arange(16, dtype=np.uint16)).reshape(4, 4).view(jnp.bfloat16), np.array([3, 1])
    compiled = jax.jit(strict(f)).lower(x, i).compile()
    assert not [
        line
        for line in compiled.as_text().splitlines()
        if " = bf16[" in line and " convert(" in line
    ]
    stacked, picked, *_, shortened = compiled(x, i)
    for got, want in [(stacked, x[:, ::-1]), (picked, x[i]), (shortened, x)]:
        assert_same_bits(got, want)
