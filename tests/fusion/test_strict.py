"""Strict mode: what it covers, that XLA is left no arithmetic, and what it refuses."""

import functools
import re

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive

import jax_ops as jo
from support.helpers import assert_same_bits, float_work

strict = functools.partial(jo.fuse, strict=True)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(6, 5))
LABELS = np.array([0, 4, 4, 1, 2, 4])


def float_work_in_xla(function, *args):
    return float_work(jax.jit(function).lower(*args).as_text())


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def adam(x):
    mean, variance = 0.9 * x + 0.1 * jnp.sin(x), 0.999 * x**2 + 0.001
    steps = jnp.asarray(3)
    return x - 1e-3 * mean / (1 - 0.9**steps) / (jnp.sqrt(variance / (1 - 0.999**steps)) + 1e-8)


KEY = jax.random.key(3)
MODELS = {
    "softmax": jax.nn.softmax,
    "logsumexp": lambda x: jax.nn.logsumexp(x, 0),
    "layer norm": layer_norm,
    "embedding": lambda x: x[LABELS.reshape(2, 3)],
    "cross-entropy": lambda x: jnp.take_along_axis(jax.nn.log_softmax(x), LABELS[:, None], 1),
    "cumsum": lambda x: jnp.cumsum(x, 1) + lax.cumsum(x, 0, reverse=True),
    "argmax": lambda x: x[x.argmax(0), x.argmin() % 5],
    "uniform": lambda x: x * jax.random.uniform(KEY, x.shape, minval=-2),
    "normal": lambda x: x * jax.random.normal(KEY, x.shape),
    "dropout": lambda x: jnp.where(jax.random.bernoulli(KEY, 0.6, x.shape), x / 0.6, 0),
    "categorical": lambda x: x[jax.random.categorical(KEY, x)],
    "adam": adam,
    "attention": lambda x: jax.nn.dot_product_attention(*[x.reshape(1, 3, 2, 5)] * 3),
    "einsum": lambda x: jnp.einsum(
        "abc,dcb,a->da", x.reshape(3, 2, 5), x.reshape(3, 5, 2), x[0, :3]
    ),
    "outer product": lambda x: lax.dot_general(x[0], x[1], (((), ()), ((), ()))),
    "activations": lambda x: jax.nn.gelu(x) + jax.nn.silu(x) * jax.nn.elu(x) + jax.nn.softplus(x),
    "sort": lambda x: jnp.sort(x, 0) + jnp.median(x) + lax.top_k(x, 5)[0],
    "polynomial": lambda x: jnp.polyval(x[0], x),
    "sinc": jnp.sinc,
    "complex": lambda x: jnp.abs(jnp.exp(1j * x) / (x + 2j)) + jnp.angle(jnp.conj(x + 1j) ** 2),
    "interp": lambda x: jnp.interp(x, jnp.linspace(-3, 3, 5), x[0]),
    "likelihood": lambda x: jax.scipy.stats.norm.logcdf(x) + jax.scipy.stats.norm.logpdf(x, 1, 2),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", MODELS)
def test_ordinary_models_leave_xla_no_floating_point_work(name, x64):
    def f(x):
        return jax.value_and_grad(lambda x: jnp.sum(jnp.sin(MODELS[name](x))))(x)

    assert float_work_in_xla(f, X)
    assert float_work_in_xla(strict(f), X) == set()
    # JAX's attention takes its softmax in float32.
    tolerance = 1e-5 if name == "attention" else 1e-11
    for got, want in zip(strict(f)(X), jax.jit(f)(X), strict=True):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def test_definitions_on_bools_integers_and_complex_numbers():
    def f(a, b, z):
        bits = (a & b) ^ (~a | b), (a > 0) & ~(b > 0)
        chosen = lax.select_n(a % 3, z.real, z.imag, jnp.conj(z).imag)
        return [
            x * chosen for x in (*bits, a // b, lax.div(a, b), a % b, a**2, jnp.sign(a), a << b)
        ]

    args = np.arange(-8, 8), np.arange(16) % 5, np.arange(16) * (1 + 2j)
    for got, want in zip(strict(f)(*args), f(*map(jnp.asarray, args)), strict=True):
        np.testing.assert_array_equal(got, want)


def test_it_keeps_subnormals_and_does_not_contract():
    tiny = np.float32([2e-42, 1e-42, 3e-42, 0])
    assert strict(jnp.argmax)(tiny) == 2
    assert strict(jnp.argmin)(tiny) == 3
    assert strict(jnp.argsort)(tiny).tolist() == [3, 1, 0, 2]
    assert_same_bits(strict(lambda x: x + x)(tiny), tiny + tiny)
    a, b = np.float32(X[:2])
    assert not strict(lambda a, b, c, d: a * b - c * d)(a, b, a, b).any()


def test_nan_in_argmax_and_sort():
    x = np.float32([[1, np.nan, np.inf, -np.nan], [-np.inf] * 4, [0.0, -0.0, 0.0, -1]])
    for f in (jnp.argmax, jnp.argmin, jnp.argsort):
        along_rows = functools.partial(f, axis=1)
        np.testing.assert_array_equal(strict(along_rows)(x), along_rows(x))


def test_a_product_is_our_matmul():
    a, b = np.float32(RANDOM.normal(size=(2, 3, 40, 700))), np.float32(RANDOM.normal(size=(700, 9)))
    assert_same_bits(strict(jnp.matmul)(a, b), jo.matmul(a, b))
    assert_same_bits(strict(lambda a: jnp.einsum("hij,hkj->hik", *a))(a), jo.matmul(a[0], a[1].mT))
    narrow = jnp.bfloat16(a), jnp.bfloat16(b)
    wide = {"preferred_element_type": jnp.float32}
    assert_same_bits(
        strict(functools.partial(jnp.matmul, **wide))(*narrow), jo.matmul(*narrow, **wide)
    )


INDICES = np.array([1, -1, 7, 1, -9, 0])
SCATTERS = {
    "rows": lambda x, mode: x.at[INDICES].add(x, mode=mode),
    "columns": lambda x, mode: x.at[:, INDICES[:5]].subtract(x, mode=mode),
    "elements": lambda x, mode: x.at[INDICES, LABELS].add(x[:, 0], mode=mode),
    "windows": lambda x, mode: x.at[INDICES, 1:3].add(x[:, :2], mode=mode),
    "slice": lambda x, mode: x.at[1:3].add(x[:2], mode=mode),
    "one": lambda x, mode: x.at[2, 3].add(5, mode=mode),
    "batched": lambda x, mode: jax.vmap(lambda r, i: r.at[i].add(r[0], mode=mode))(x, INDICES),
    "segments": lambda x, mode: jax.ops.segment_sum(x, INDICES, 3, mode=mode),
}


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("name", SCATTERS)
def test_scatter_add_goes_where_jaxs_does(name, mode):
    whole = jnp.asarray(np.round(X * 100), jnp.float32)
    assert_same_bits(strict(SCATTERS[name])(whole, mode), SCATTERS[name](whole, mode))


def test_scatter_add_is_exact():
    terms = np.float32([1e20, 1, -1e20, 2])
    assert strict(lambda t: jnp.zeros(2).at[jnp.ones(4, int)].add(t))(terms).tolist() == [0, 3]


@pytest.mark.parametrize(
    ("primitive", "f"),
    [
        ("eig", lambda x: jnp.linalg.eigvals(x[:5])),
        ("schur", lambda x: lax.map(lambda y: lax.linalg.schur(y)[0], x[None, :5])),
        ("cumsum", lambda x: lax.cumsum(lax.iota(jnp.float8_e4m3fnuz, 500))),
        ("convert_element_type", lambda x: x.astype(jnp.float8_e4m3fnuz)),
    ],
)
def test_anything_else_names_the_primitive_and_the_users_line(primitive, f):
    jax.jit(f)(np.float32(X))  # JAX caches the traces of its own functions, source lines and all.
    place = rf"test_strict\.py:{f.__code__.co_firstlineno}\b"
    with pytest.raises(NotImplementedError, match=rf"jax_ops\.fuse: .*`{primitive}`.*{place}"):
        strict(f)(np.float32(X))


def refused_thrice(x):
    first = jnp.linalg.eigvals(x)
    second = lax.cond(x[0, 0] > 0, lambda: jax.scipy.linalg.schur(x)[0], lambda: x)
    third = lax.map(lambda row: lax.rng_uniform(row[0], row[1], (5,)), x)
    return first, second, jax.pure_callback(np.sin, third, third) + jnp.tan(x)


def test_one_error_lists_every_refusal_and_explain_raises_none():
    line = refused_thrice.__code__.co_firstlineno
    with pytest.raises(NotImplementedError) as caught:
        strict(refused_thrice)(np.float32(X[:5]))
    explanation = jo.explain(refused_thrice, strict=True)(np.float32(X[:5]))
    for offset, name in enumerate(["eig", "schur", "rng_uniform"], 1):
        assert re.search(rf"`{name}` .*test_strict\.py:{line + offset}\b", str(caught.value))
        assert f"Refused: {name} at test_strict.py:{line + offset}: " in explanation.summary
    assert [entry.primitives for entry in explanation.callbacks] == [{"pure_callback": 1}]
    assert str(explanation).startswith(explanation.summary)


def test_a_refusal_inside_a_library_names_both_lines():
    with pytest.raises(
        NotImplementedError, match=r"test_strict\.py:\d+, through \S*equinox\S*\.py"
    ):
        strict(lambda x: eqx.nn.Sequential([eqx.nn.Lambda(jnp.linalg.eigvals)])(x))(
            np.float32(X[:5])
        )


def test_another_librarys_primitive_runs_through_its_impl():
    def primitive(impl):
        made = Primitive("doubled")
        made.def_abstract_eval(lambda x: x)
        made.def_impl(impl or functools.partial(jax.interpreters.xla.apply_primitive, made))
        return made

    tiny = np.float32(1e-42)
    assert_same_bits(strict(primitive(lambda x: x + x).bind)(tiny), tiny + tiny)
    for impl in (None, lambda x: 2 * np.asarray(x)):
        with pytest.raises(NotImplementedError, match=r"`doubled`.*`impl` does not trace"):
            strict(primitive(impl).bind)(tiny)


def test_a_strict_function_stays_strict_inside_a_default_one():
    tiny = np.float32(1e-42)
    assert_same_bits(jo.fuse(lambda x: strict(jnp.add)(x, x))(tiny), tiny + tiny)
