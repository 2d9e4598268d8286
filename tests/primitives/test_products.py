"""What `matmul` and `gemm` mean to JAX: shapes, dtypes, transformations and bad input."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jax_ops as jo
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.native import targets
from support.helpers import FULL, assert_same_bits, instructions

SHAPES = [
    ((4,), (4,)),
    ((3, 4), (4,)),
    ((4,), (4, 5)),
    ((3, 4), (4, 5)),
    ((2, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 1, 3, 4), (6, 4, 5)),
    ((0, 4), (4, 5)),
    ((3, 0), (0, 5)),
    ((0, 3, 4), (1, 4, 5)),
]


def whole(shape, dtype="float32", seed=0):
    """Small integers, so that every order gives the same sums."""
    re, im = np.random.default_rng(seed).integers(-3, 4, (2, *shape))
    return np.asarray(re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def gemm_operands(a_shape, b_shape, dtype="float32"):
    a, b = whole(a_shape, dtype, 1), whole(b_shape, dtype, 2)
    scales = np.array([2 - 1j, 3 + 2j] if np.dtype(dtype).kind == "c" else [2, -3], dtype)
    return [a, b, whole(np.shape(a @ b)[-1:], dtype, 3), *scales]


def positional(gemm):
    return lambda a, b, c, alpha, beta: gemm(a, b, c, alpha=alpha, beta=beta)


def formula(a, b, c, alpha, beta):
    return alpha * (a @ b) + beta * c


def assert_equal(got, want):
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_array_equal(np.asarray(x), np.asarray(y), strict=True)


def with_derivatives(function):
    def run(*operands):
        value, pullback = jax.vjp(function, *operands)
        return value, pullback(value), jax.jvp(function, operands, operands)[1]

    return jax.jit(run)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_values_and_derivatives_are_jax_numpys(shapes):
    operands = gemm_operands(*shapes)
    pair = operands[:2]
    assert_equal(with_derivatives(jo.matmul)(*pair), with_derivatives(jnp.matmul)(*pair))
    want = with_derivatives(formula)(*operands)
    assert_equal(with_derivatives(positional(jo.gemm))(*operands), want)
    assert_equal(positional(jo.reference.gemm)(*operands), want[0])


@pytest.mark.parametrize("types", ["FFFFF", "fFfFf", "Ffbfi"])
def test_complex_and_mixed_derivatives(types):
    given = gemm_operands((2, 3, 4), (4, 5), "complex64")
    operands = [(x if t == "F" else x.real).astype(t) for x, t in zip(given, types, strict=True)]
    inexact = [i for i, t in enumerate(types) if t in "fF"]

    def derivatives(function):
        def of_inexact(*xs):
            given = iter(xs)
            return function(*(next(given) if i in inexact else x for i, x in enumerate(operands)))

        return with_derivatives(of_inexact)(*(operands[i] for i in inexact))

    assert_equal(derivatives(positional(jo.gemm)), derivatives(formula))


def test_higher_derivatives_and_transposes():
    operands = gemm_operands((2, 3), (3, 2))

    def hessian(function):
        return jax.jit(jax.hessian(lambda *xs: jnp.sum(function(*xs) ** 2), range(5)))(*operands)

    assert_equal(hessian(positional(jo.gemm)), hessian(formula))
    a, b, c, alpha, beta = operands

    def transpose(function):
        linear = jax.linear_transpose(lambda a, c: function(a, b, c, alpha, beta), a, c)
        return linear(whole((2, 2)))

    assert_equal(transpose(positional(jo.gemm)), transpose(formula))
    with pytest.raises(ValueError, match=r"jax_ops\.matmul: it is not linear"):
        jax.linear_transpose(jo.matmul, a, b)(whole((2, 2)))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("shapes", SHAPES[:9] if FULL else [*SHAPES[1:3], SHAPES[4]], ids=str)
def test_vmap_over_any_operands(shapes):
    operands = gemm_operands(*shapes)
    choices = list(itertools.product([False, True], repeat=5))[1:]
    for mapped in choices if FULL else [choices[i] for i in (1, 3, 11, 19, 30)]:
        axes = tuple(
            min(1, x.ndim) if chosen else None for x, chosen in zip(operands, mapped, strict=True)
        )
        stacks = [
            x if axis is None else np.stack([x, -x, 2 * x], axis)
            for x, axis in zip(operands, axes, strict=True)
        ]
        got, want = (
            with_derivatives(jax.vmap(f, axes))(*stacks) for f in (positional(jo.gemm), formula)
        )
        assert_equal(got, want)


def test_cotangents_are_our_products_with_no_copy():
    rng = np.random.default_rng(0)
    x, w, cotangent = (rng.standard_normal(s, np.float32) for s in [(300, 40), (40, 9), (300, 9)])
    layers = [jo.matmul, jax.vmap(jo.matmul, (0, None))]
    for layer in layers:

        def pull(x, w, cotangent, layer=layer):
            return jax.vjp(layer, x, w)[1](cotangent)

        for got, want in zip(
            pull(x, w, cotangent), [(cotangent, w.T), (x.T, cotangent)], strict=True
        ):
            assert_same_bits(got, jo.matmul(*want))
        assert instructions(pull, x, w, cotangent) <= {"custom-call", "tuple"}


def test_views_are_read_in_place_and_differentiated():
    def product(module, x):
        v = module.view(x)
        windows = module.as_strided(x, (4, 3), (2, 1), 5)
        return module.gemm(v[::-2, 1:4], windows.T, v[0, :4], alpha=2)

    x = whole((6, 8))
    ours, twin = (functools.partial(product, module) for module in (jo, jo.reference))
    assert_equal(with_derivatives(ours)(x), with_derivatives(twin)(x))
    assert_equal(jax.vmap(ours, 2)(np.stack([x, -x], 2)), np.stack([twin(x), twin(-x)]))
    assert instructions(ours, x) == {"custom-call"}


def test_a_beta_of_zero_ignores_c():
    a, b, c = whole((3, 4)), whole((4, 5)), np.full((3, 5), np.nan, np.float32)
    for gemm in (jo.gemm, jo.reference.gemm):
        assert_equal(jax.jit(positional(gemm))(a, b, c, 2.0, 0.0), 2 * (a @ b))
    value, tangent = jax.jvp(lambda a, c: jo.gemm(a, b, c, beta=0), (a, c), (a, c))
    assert_equal([value, tangent], [a @ b, a @ b])
    assert np.isnan(jo.gemm(a, b, c, beta=1e-45)).all()


def outcome(function, *types, **options):
    operands = [jax.ShapeDtypeStruct((2, 2), t) for t in types]
    try:
        result = jax.eval_shape(functools.partial(function, **options), *operands)
    except (TypeError, ValueError):
        return "refused"
    return result.dtype, result.weak_type


# The newest JAX deprecates some of these pairs, but still takes them.
@pytest.mark.filterwarnings("ignore:.*preferred_element_type:DeprecationWarning")
@pytest.mark.parametrize("wide", [False, True])
def test_result_dtypes_are_jax_numpys(wide):
    with jax.enable_x64(wide):
        known = [t for t in dtypes.ALL if jax.dtypes.canonicalize_dtype(t) == t]
        pairs = list(itertools.product(known, known))
        for a, b in pairs[:: 1 if FULL else 5]:
            assert outcome(jo.matmul, a, b) == outcome(jnp.matmul, a, b), (a, b)
            options = {"preferred_element_type": b}
            assert outcome(jo.matmul, a, a, **options) == outcome(jnp.matmul, a, a, **options), (
                a,
                b,
            )
        weak = jnp.broadcast_to(1.0, (2, 2))
        for other in (weak, whole((2, 2), "float16"), whole((2, 2), "int8")):
            assert jax.typeof(jo.matmul(weak, other)) == jax.typeof(jnp.matmul(weak, other))


def test_operands_are_promoted_and_the_result_is_rounded_once():
    counts, ones = np.full(3000, 257, np.int32), np.ones(3000, jnp.bfloat16)
    assert_same_bits(jo.matmul(counts, ones), np.array(256 * 3000, jnp.bfloat16))
    wide = jo.matmul(counts, ones, preferred_element_type="float32")
    assert_same_bits(wide, np.float32(257 * 3000))
    small = np.full(3000, -128, np.int8)
    assert jo.matmul(small, small, preferred_element_type="int32") == 128 * 128 * 3000
    assert jo.matmul(small != 0, small != 0, preferred_element_type="int32") == 3000
    first, second = (np.full(3000, 3, t) for t in dtypes.NARROW[:2])
    assert jo.matmul(first, second, preferred_element_type="float32") == 27000
    # A bfloat16 alpha would be 1, and the difference 0.
    difference = jo.gemm(ones[:1], ones[:1], ones[0], alpha=1 + 2**-12, beta=-1)
    assert_same_bits(difference, np.array(2**-12, jnp.bfloat16))


def test_scales_take_part_in_promotion():
    a = whole((2, 2), "int8")
    assert jo.gemm(a, a, a, alpha=2).dtype == np.int8
    assert_equal(jo.gemm(a, a, alpha=0.5), np.float32(0.5) * (a @ a))
    assert_equal(jo.gemm(a > 0, a > 1, a > 2, alpha=-1), ((a > 0) @ (a > 1)) | (a > 2))
    assert jo.gemm(a, a, a, beta=1j).dtype == np.complex64


M = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jo.matmul(M, M), TypeError, r"inner lengths of shapes \(2, 3\) and \(2, 3\)"),
        (lambda: jo.matmul(M, 2.0), ValueError, "needs vectors or matrices"),
        (lambda: jo.matmul(np.ones((2, 3, 3)), np.ones((4, 3, 3))), ValueError, "batch axes"),
        (lambda: jo.matmul(M, [1, 2, 3]), TypeError, "needs arrays or scalars, not list"),
        (lambda: jo.matmul(M.astype(jnp.int4), M.T), TypeError, "int4 is not supported"),
        (lambda: jo.matmul(M, M.T, preferred_element_type=jnp.int4), TypeError, "int4 is not"),
        (
            lambda: jo.matmul(M.astype("i4"), M.T > 0, preferred_element_type="i1"),
            TypeError,
            "narrower",
        ),
        (lambda: jo.matmul(M.astype(jnp.float8_e5m2), M.T), ValueError, "promotion"),
        (lambda: jo.matmul(np.ones((1,) * 33), np.ones(1)), ValueError, "rank 33 is over"),
        (lambda: jo.gemm(M, M.T, M), ValueError, r"c has shape \(2, 3\)"),
        (lambda: jo.gemm(M, M.T, np.ones((1, 2, 2))), ValueError, "does not broadcast"),
        (lambda: jo.gemm(M, M.T, alpha=M[0]), ValueError, "alpha must be a scalar"),
        (lambda: jo.gemm(M, M.T, 1, beta=M[0]), ValueError, "beta must be a scalar"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=f"(?s)jax_ops.(matmul|gemm): .*{message}"):
        call()


def test_other_platforms_get_the_twin():
    traced = jax.jit(positional(jo.gemm)).trace(*gemm_operands((3, 4), (4, 5)))
    assert targets.PRODUCT in traced.lower(lowering_platforms=("cuda",)).as_text()
    jo.lowering.platforms.warn_of_reference.cache_clear()
    with pytest.warns(RuntimeWarning, match="no kernels for this platform"):
        assert "dot_general" in traced.lower(lowering_platforms=("tpu",)).as_text()


def test_export_with_symbolic_shapes():
    n, m, k, p = jax.export.symbolic_shape("n, m, k, p")
    operands = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(n, m, k), (k, p), (p,)]]
    checks = jo.export_checks()
    exported = jax.export.export(jax.jit(jo.gemm), disabled_checks=checks)(*operands)
    for shapes in [((2, 3, 4), (4, 5)), ((1, 7, 300), (300, 1))]:
        a, b, c, *_ = gemm_operands(*shapes)
        assert_equal(exported.call(a, b, c), a @ b + c)


REFUSED = (jax.errors.JaxRuntimeError, ValueError)
MATRIX = [0, 1, 1, 1, 0, 0]
WORDS = [_native.ENCODING_VERSION, dtypes.ALL.index(dtypes.FLOAT32), *MATRIX, *MATRIX]
SQUARE, INNER = np.ones((3, 3), np.float32), np.ones((0, 3), bool)


def call_handler(words, inputs, shape=(3, 3), **options):
    call = jax.ffi.ffi_call(targets.PRODUCT, jax.ShapeDtypeStruct(shape, np.float32), **options)
    with jax.enable_x64():
        return np.asarray(call(*inputs, call=np.array(words, np.int64)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"words": [99, *WORDS[1:]]}, "encoded in version 99"),
        ({"words": [WORDS[0], 17, *WORDS[2:]]}, "dtype 17 is outside 0 to 16"),
        ({"words": WORDS[:-1]}, "ends before its start"),
        ({"words": [*WORDS, 0]}, "1 words too many"),
        ({"inputs": [SQUARE, SQUARE]}, "3 or 6 inputs, not 2"),
        ({"inputs": [SQUARE] * 3}, r"shape \(0, inner length\)"),
        ({"inputs": [SQUARE, SQUARE, np.ones((0, 4), bool)]}, "4 steps of 1 leave an axis"),
        ({"inputs": [SQUARE, SQUARE[:0], INNER]}, "leave an axis of length 0"),
        ({"shape": (3, 4)}, "4 steps of 1 leave an axis"),
        ({"shape": (9,)}, "must have rows and columns"),
        ({"shape": (1,) * 33}, "rank 33 is over the limit"),
        ({"input_output_aliases": {1: 0}}, "output 0 overlaps input 1"),
    ],
)
def test_the_handler_checks_its_call(changes, message):
    with pytest.raises(REFUSED, match=f"jax_ops: .*{message}"):
        call_handler(**{"words": WORDS, "inputs": [SQUARE, SQUARE, INNER], **changes})


@given(
    st.dictionaries(
        st.integers(1, 13), st.integers(-2, 16) | st.sampled_from([-(2**63), 2**62]), max_size=2
    )
)
def test_a_corrupted_call_is_refused_or_stays_within_its_buffers(changes):
    words = [changes.get(index, word) for index, word in enumerate(WORDS)]
    try:
        got = call_handler(words, [SQUARE, SQUARE, INNER])
    except REFUSED as error:
        message = str(error)
    else:
        assert_same_bits(got, 3 * SQUARE)
        return
    assert "jax_ops: " in message
