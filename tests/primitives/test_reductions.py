"""What reductions mean to JAX: dtypes, transformations and refusals."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops import _native
from jax_ops.__main__ import main
from jax_ops.core import dtypes
from support.helpers import assert_same_bits, instructions

IDS = np.array([2, 0, -1, 2, 3])
X = np.random.default_rng(0).integers(-4, 5, (5, 4, 2)).astype(np.float32)  # Sums are exact.

CALLS = {
    "sum": lambda m, x: m.sum(x, (0, -1), keepdims=True),
    "mean": lambda m, x: m.mean(x, 1),
    "max": lambda m, x: m.max(x, 0),
    "min": lambda m, x: m.min(x, (1, 2)),
    "cumsum": lambda m, x: m.cumsum(x, 1),
    "flat cumsum": lambda m, x: m.cumsum(x),
    "segment_sum": lambda m, x: m.segment_sum(x, IDS, 3),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def type_of(function, *operands):
    (aval,) = jax.make_jaxpr(function)(*operands).out_avals
    return aval.shape, aval.dtype, aval.weak_type


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "cumsum"])
def test_types_are_those_of_the_twin(name, x64):
    with jax.enable_x64(x64):
        for x in [True, 1, 1.0, *(np.ones((2, 3), dtype) for dtype in dtypes.ALL)]:
            if name not in ("max", "min") or not np.iscomplexobj(x):
                assert type_of(getattr(jo, name), x) == type_of(getattr(jo.reference, name), x)


@pytest.mark.parametrize("dtype", [bool, "int8", "uint32", "bfloat16", "complex64"])
def test_a_chosen_dtype(dtype):
    x = np.abs(X[0]) * np.float32(0.75)
    assert_same_bits(jo.sum(x, 0, dtype), jnp.sum(x, 0, dtype))
    if dtype is not bool:
        assert_same_bits(jo.mean(x, 0, dtype), jnp.mean(x, 0, dtype))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (1, 1)])
def test_empty_and_degenerate_shapes(shape):
    x = np.ones(shape, np.float32)
    for name in ("sum", "mean", "cumsum"):
        for axis in (None, 0, -1):
            assert_same_bits(getattr(jo, name)(x, axis), getattr(jo.reference, name)(x, axis))
    for count in (0, 2):
        ids = np.zeros(shape[0], int)
        assert_same_bits(jo.segment_sum(x, ids, count), jax.ops.segment_sum(x, ids, count))
        gradient = jax.grad(lambda x: jo.segment_sum(x, ids, count).sum())(x)  # noqa: B023
        assert_same_bits(gradient, x * (count > 0))


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("dtype", dtypes.INTEGERS, ids=str)
def test_ids_out_of_range_are_dropped(dtype):
    ids = np.array([1, 0, 1, 2, np.iinfo(dtype).max, np.iinfo(dtype).min or 9], dtype)
    assert jo.segment_sum(np.arange(1, 7), ids, 2).tolist() == [2, 4]


def test_a_segment_of_bools_is_true_if_any_is():
    got = jo.segment_sum(np.array([True, True, False]), np.array([0, 0, 1]), 3)
    assert_same_bits(got, np.array([True, False, False]))


@pytest.mark.sampled(2)
@each_call
@pytest.mark.parametrize("viewed", [False, True])
def test_derivatives_and_batches_match_the_twin(call, viewed):
    def everything(m, x):
        def function(x):
            return call(m, m.view(x)[::-1, :, :1].broadcast_to(x.shape) if viewed else x)

        def loss(x):
            return (function(x) ** 2).sum()

        batch = jnp.stack([x, 2 * x, -x], axis=1)
        return [
            *jax.jvp(function, [x], [x[::-1]]),
            *jax.jvp(jax.grad(loss), [x], [x[::-1]]),
            jax.vmap(function, 1)(batch),
            jax.vmap(jax.grad(loss), 1)(batch),
        ]

    ours, theirs = (jax.jit(functools.partial(everything, m))(X) for m in (jo, jo.reference))
    for got, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)


@pytest.mark.parametrize("data_axis", [None, 0, 2])
def test_mapped_ids(data_axis):
    ids = np.stack([IDS, IDS[::-1], IDS - 1], axis=1)
    data = X if data_axis is None else np.stack([X, -X, 2 * X], data_axis)
    got, wanted = (
        jax.vmap(functools.partial(m.segment_sum, num_segments=3), (data_axis, 1))(data, ids)
        for m in (jo, jax.ops)
    )
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize(
    ("given", "wanted"), [("f2", "f8"), ("f8", "f2"), ("c8", "c16"), ("f4", "c8")]
)
def test_cotangents_have_the_dtype_of_the_operand(name, given, wanted):
    x, cotangent = X[0].astype(given), np.array([3, 5], wanted)
    (got,) = jax.linear_transpose(lambda x: getattr(jo, name)(x, 0, wanted), x)(cotangent)
    share = cotangent.real / (4 if name == "mean" else 1)
    assert_same_bits(got, np.broadcast_to(share, x.shape).astype(given))


def test_ties_share_the_derivative_equally():
    assert jax.grad(jo.max)(np.array([3.0, 1, 3])).tolist() == [0.5, 0, 0.5]
    assert jax.grad(jo.min)(np.array([1, np.nan, 0])).tolist() == [0, 1, 0]
    many = jnp.ones(1000, jnp.float8_e4m3fn)  # It cannot count to 1000.
    assert jax.jvp(jo.max, [many], [many])[1] == 1
    assert jax.grad(jo.max)(np.array([1e-45, 0], np.float32)).tolist() == [1, 0]


def test_cotangents_of_broadcasts_and_overlaps_are_exact():
    cotangent = np.array([1e30, 1e-45, -1e30, 1e-45], np.float32)
    one, wanted = np.ones(1, np.float32), cotangent[1:2] * 2
    (broadcast,) = jax.vjp(lambda x: jo.add(x, cotangent), one)[1](cotangent)
    assert_same_bits(broadcast, wanted)
    windows = lambda x: jo.contiguous(jo.as_strided(x, (4, 4), (1, 1)))  # noqa: E731
    (overlap,) = jax.vjp(windows, np.ones(7, np.float32))[1](np.diag(cotangent)[::-1])
    assert_same_bits(overlap[3:4], wanted)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "flat cumsum"])
def test_a_view_costs_no_copy_and_no_temporary(name):
    def function(x):
        return CALLS[name](jo, jo.view(x).T[:5, ::-2])

    x = np.ones((60, 70, 80), np.float32)
    assert instructions(function, x) <= {"custom-call", "get-tuple-element", "broadcast"}
    assert jax.jit(function).lower(x).compile().memory_analysis().temp_size_in_bytes < 1000


@each_call
def test_symbolic_shapes(call):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("5, a, b"), np.float32)
    function = jax.jit(jax.value_and_grad(lambda x: jo.sum(call(jo, x))))
    checks = jo.export_checks()
    exported = jax.export.export(function, platforms=("cpu", "cuda"), disabled_checks=checks)(spec)
    for got, wanted in zip(exported.call(X), function(X), strict=True):
        assert_same_bits(got, wanted)


@each_call
@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
def test_each_platform_lowers(call):
    traced = jax.jit(functools.partial(call, jo)).trace(X)
    assert "@jax_ops_" in traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "@jax_ops_" not in traced.lower(lowering_platforms=("tpu",)).as_text()


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: jo.sum(X, 3), ValueError, "sum: axis 3 is out of bounds for rank 3"),
        (lambda: jo.sum(X, (0, -3)), ValueError, "sum: .* name an axis twice"),
        (lambda: jo.sum(X, 1.0), TypeError, "sum: axis must be a constant integer"),
        (lambda: jax.jit(jo.sum)(X, 1), TypeError, "sum: axis must be a constant integer"),
        (lambda: jo.sum([1, 2]), TypeError, "sum: needs arrays or scalars, not list"),
        (lambda: jo.sum(X, dtype=jnp.int4), TypeError, "sum: int4 is not supported"),
        (lambda: jo.sum(np.ones((1,) * 33)), ValueError, "sum: rank 33 is over the limit"),
        (lambda: jo.mean(X, dtype=bool), TypeError, "mean: there is no mean in bool"),
        (lambda: jo.max(X[:0], 0), ValueError, "max: .* hold no elements"),
        (lambda: jo.min(X * 1j), TypeError, "min: does not accept complex64"),
        (lambda: jo.cumsum(X, (0,)), TypeError, "cumsum: axis must be a constant integer"),
        (lambda: jo.cumsum(X, -4), ValueError, "cumsum: axis -4 is out of bounds"),
        (lambda: jo.segment_sum(X, IDS * 1.0, 2), TypeError, "segment_sum: .* must be integers"),
        (lambda: jo.segment_sum(X, IDS[1:], 2), ValueError, "segment_sum: .* do not match"),
        (lambda: jo.segment_sum(X, IDS, -1), ValueError, "segment_sum: .* not be negative"),
        (lambda: jo.segment_sum(X, IDS, None), TypeError, "segment_sum: num_segments must be"),
    ],
)
def test_refusals(use, error, message):
    with pytest.raises(error, match=f"jax_ops.{message}"):
        use()


V, VECTOR, WHOLE = _native.ENCODING_VERSION, np.ones(4, np.float32), [0, 1, 0]


def extents(*lengths):
    return np.zeros((0, *lengths), bool)


@pytest.mark.parametrize(
    ("target", "words", "others", "result", "message"),
    [
        ("reduce", [V + 1, 0, *WHOLE], [extents(4)], ((), "f4"), "upgrade jax_ops"),
        ("reduce", [V, 4, *WHOLE], [extents(4)], ((), "f4"), "reduction 4 is outside"),
        ("reduce", [V, 0, *WHOLE], [extents(5)], ((), "f4"), "leave an axis of length 4"),
        ("reduce", [V, 0, 0, 1, *WHOLE], [extents(3)], ((3,), "f4"), "leave an axis of length 4"),
        ("reduce", [V, 0, *WHOLE, 0], [extents(4)], ((), "f4"), "1 words too many"),
        ("reduce", [V, 0, *WHOLE], [VECTOR], ((), "f4"), "first axis is empty"),
        ("reduce", [V, 0, *WHOLE], [extents(4)], ((), "c8"), "no kernel from float32"),
        ("reduce", [V, 1, *WHOLE], [extents(4)], ((), "i4"), "no mean in int32"),
        ("reduce", [V, 2, *WHOLE], [extents(4)], ((), "f2"), "no extremum of float32 as float16"),
        ("reduce", [V, 2, *WHOLE], [extents(0)], ((), "f4"), "only a sum can have no terms"),
        ("reduce", [V, 0, *[-1, 0] * 3, 0], [extents(2**25, 2**25)], ((1024,), "f4"), "overflows"),
        ("segment_sum", [V, *WHOLE], [VECTOR], ((2,), "f4"), "must be int32 or int64"),
        ("segment_sum", [V, *WHOLE], [IDS], ((2,), "f4"), "leave an axis of length 4"),
        ("segment_sum", [V, *WHOLE], [IDS[:4]], ((), "f4"), "no axis for the segments"),
        ("cumsum", [V, 1, *WHOLE], [], ((4,), "f4"), "axis 1 is outside 0 to 0"),
        ("cumsum", [V, 0, *WHOLE], [], ((5,), "f4"), "leave an axis of length 4"),
        ("cumsum", [V, 0, *WHOLE], [], ((4,), bool), "no cumulative sum in bool"),
    ],
)
def test_the_handlers_check_their_calls(target, words, others, result, message):
    call = jax.ffi.ffi_call(f"jax_ops_{target}", jax.ShapeDtypeStruct(*result))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=f"jax_ops: .*{message}"):
        call(VECTOR, *others, call=np.array(words, np.int64)).block_until_ready()


@pytest.mark.slow
def test_the_commands_cover_sums(capsys):
    assert main(["accuracy", "--op", "mean", "cumsum", "--dtype", "float32", "--samples", "9"]) == 0
    assert main(["bench", "--op", "segment_sum", "--dtype", "float32"]) == 0
    printed = capsys.readouterr().out
    assert "holds in 2 of 2 cases" in printed
    assert "Segment sums, 6 cases: " in printed
