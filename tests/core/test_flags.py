"""JAX's promotion flags and debugging aids treat our ops as they treat `jax.numpy`."""

import contextlib
import functools
import itertools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL, assert_same_bits, holding_fixed
from support.meshes import KINDS, make_mesh, put, telling

ELEMENTWISE = [op for op in OPS.values() if op.kernel]
X, IDS = telling((4, 6)), np.array([2, 0, -1, 2], np.int32)
ROWS = np.float32([0.5, 1, 2, 3])


def gemm_of_parts(x):
    """No element is used twice, since JAX adds up such cotangents in an order of its own."""
    return jo.gemm(x[:2, :3], jo.view(x)[2:, :3].T, x[:2, 3:5], alpha=x[0, 5], beta=2)


# Between them, these use every rule that is not an elementwise op's. They promote nothing.
PROGRAMS = {
    "view": lambda x: jo.sin(jo.view(x)[1:, None, ::-2].broadcast_to((2, 3, 5, 3))),
    "windows": lambda x: jo.exp(jo.as_strided(x, (3, 4), (2, 3))),
    "empty": lambda x: jo.sum(jo.view(x)[:0], 0),
    "astype": lambda x: jo.astype(jo.astype(x, "bfloat16"), "complex64"),
    "pow": lambda x: jo.pow(x, 3),
    "sum": lambda x: jo.sum(x, 1, "float16"),
    "mean": lambda x: jo.mean(jo.astype(x, "bfloat16"), 0),
    "max": lambda x: jo.max(jo.astype(x, "float16"), 1),
    "cumsum": lambda x: jo.cumsum(jo.view(x).T, 1),
    "segment_sum": lambda x: jo.segment_sum(x, IDS, 3),
    "mapped ids": lambda x: jax.vmap(jo.segment_sum, (1, 1, None))(x, (x > 0).astype("u1"), 2),
    "matmul": lambda x: jo.matmul(x[:, 0], x),
    "gemm": gemm_of_parts,
    "narrow gemm": lambda x: gemm_of_parts(jo.astype(x, "bfloat16")),
}


def sampled(cases, step, first=0):
    return list(cases) if FULL else list(cases)[first::step]


@contextlib.contextmanager
def strictest():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


def outcome(function, *operands):
    """The result's dtype and whether a warning came with it; or the kind of error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            dtype = jax.eval_shape(lambda *xs: function(*xs), *operands).dtype
        except (TypeError, ValueError) as error:
            return type(error)
    return dtype, any("rank_promotion" in str(warning.message) for warning in caught)


def usual_dtype(op):
    return next(t for t in (dtypes.FLOAT32, dtypes.INT32, *op.dtypes) if t in op.dtypes)


def with_gradients(function):
    def both(*operands):
        value, pullback = jax.vjp(function, *operands)
        gradients = pullback(value) if value.dtype in dtypes.INEXACT else ()
        return value, *(x for x in gradients if x.dtype != jax.dtypes.float0)

    return both


def assert_all_same_bits(got, wanted):
    for own, want in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert_same_bits(own, want)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("setting", ["raise", "warn"])
@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if op.arity > 1], ids=repr)
def test_rank_promotion_is_reported_as_by_jax_numpy(op, setting):
    twin = jnp.add if op.name == "complex" else op.reference  # jax.numpy has no such function.
    shapes = [(2, 3), (3,), ()]
    for chosen in itertools.product(shapes, repeat=op.arity):
        operands = list(map(jax.ShapeDtypeStruct, chosen, op.operand_dtypes(usual_dtype(op))))
        with jax.numpy_rank_promotion(setting):
            got, wanted = outcome(op.function, *operands), outcome(twin, *operands)
        if setting == "raise":
            assert (got is ValueError) == (wanted is ValueError), chosen
        else:
            assert got[1] == (op.name != "where" and {(2, 3), (3,)} <= set(chosen)), chosen


def test_the_rank_of_a_view_counts_and_not_that_of_its_base():
    with jax.numpy_rank_promotion("raise"):
        assert jo.add(jo.view(X)[0], X[0]).shape == (6,)
        with pytest.raises(ValueError, match=r"jax_ops\.add: shapes \(6,\) and \(4, 6\) need rank"):
            jo.add(jo.view(X)[0], X)


@pytest.mark.parametrize(
    "shapes",
    [[(2, 3, 3), (3, 3)], [(2, 2, 3, 3), (2, 3, 3)], [(3,), (2, 3, 3)], [(3, 3)] * 2 + [(3,)]],
)
def test_rank_promotion_in_products(shapes):
    operands = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    with jax.numpy_rank_promotion("raise"):
        assert outcome(jo.gemm, *operands) == outcome(jo.reference.gemm, *operands)
        assert outcome(jo.matmul, *operands[:2]) == outcome(jnp.matmul, *operands[:2])


@pytest.mark.parametrize("op", dict.fromkeys([OPS["pow"], *sampled(ELEMENTWISE, 3)]), ids=repr)
def test_strict_dtype_promotion_refuses_what_jax_numpy_does(op):
    names = ["bool", "int32", "float32"] + (["uint8", "bfloat16", "complex64"] if FULL else [])
    kinds = [*(jax.ShapeDtypeStruct((2,), name) for name in names), 1, 1.5]
    if op.arity == 3 and not FULL:
        kinds = kinds[1:]
    function = getattr(jo, op.name, op.function)
    twin = jnp.power if op.name == "pow" else op.reference
    differing = []
    for operands in itertools.product(kinds, repeat=op.arity):
        if isinstance(outcome(function, *operands), type):
            continue
        with jax.numpy_dtype_promotion("strict"):
            got, wanted = outcome(function, *operands), outcome(twin, *operands)
        # A few twins refuse operands of a single dtype, because their own formulas mix two.
        is_mixed = len({getattr(x, "dtype", type(x)) for x in operands}) > 1
        refuses, twin_refuses = isinstance(got, type), isinstance(wanted, type)
        if refuses != twin_refuses and (refuses or is_mixed):
            differing.append(([str(getattr(x, "dtype", x)) for x in operands], got, wanted))
    assert not differing


@pytest.mark.parametrize("base", ["bool", "int8", "bfloat16", "float32", "complex64"])
def test_strict_dtype_promotion_lets_a_concrete_integer_be_an_exponent(base):
    x, three = jnp.array([0, 1, 2], base), jnp.uint8(3)
    wanted = jo.pow(x, three)
    with jax.numpy_dtype_promotion("strict"):
        np.testing.assert_array_equal(wanted, jnp.power(x, three))
        assert_same_bits(jo.pow(x, three), wanted)
        assert_same_bits(jax.jit(lambda x: jo.pow(x, three))(x), wanted)
        for power in (jo.pow, jnp.power):
            for refused in (lambda f: f(x, three[None]), lambda f: jax.jit(f)(x, three)):
                with pytest.raises(ValueError, match="promotion"):
                    refused(power)


def test_the_gradient_of_such_a_power_passes_too():
    with jax.numpy_dtype_promotion("strict"):
        assert jax.grad(jo.pow)(jnp.float32(2), jnp.int32(3)) == 12


@pytest.mark.parametrize(
    "use",
    [
        lambda m, x: m.sum(x),
        lambda m, x: m.mean(x),
        lambda m, x: m.mean(x, dtype="int32"),
        lambda m, x: m.mean(x[:0]),
        lambda m, x: m.cumsum(x),
        lambda m, x: m.segment_sum(x, np.int8([0, 1, 1, 0]), 2),
        lambda m, x: m.pow(x, 2),
        lambda m, x: m.pow(x, 2**24 + 1),
        lambda m, x: m.pow(x, np.int8(3)),
        lambda m, x: m.matmul(x, x),
        lambda m, x: m.matmul(x, ROWS),
        lambda m, x: m.matmul(x, ROWS, preferred_element_type="float32"),
    ],
)
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32"])
def test_strict_dtype_promotion_in_the_other_ops(use, dtype):
    x = jax.ShapeDtypeStruct((4,), dtype)
    ours, twins = functools.partial(use, jo), functools.partial(use, jo.reference)
    if isinstance(outcome(twins, x), type):
        return
    usual = outcome(ours, x)
    with strictest():
        got, wanted = outcome(ours, x), outcome(twins, x)
    assert got in (usual, wanted) if isinstance(wanted, type) else got == usual


def traced_in_every_way(function, *operands):
    """Its value, two orders of derivatives and a batch, lowered for each kind of platform."""
    second = with_gradients(lambda *xs: with_gradients(function)(*xs)[-1])
    batch = [jnp.stack([x, x], -1) for x in operands]
    everything = jax.jit(
        lambda xs, batch: (function(*xs), second(*xs), jax.vmap(second, -1)(*batch))
    )
    traced = everything.trace(operands, batch)
    return traced.lower(lowering_platforms=("cpu", "cuda", "tpu")).as_text()


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
@pytest.mark.parametrize("op", sampled(ELEMENTWISE, 16), ids=repr)
def test_an_ops_own_rules_trip_no_flag(op):
    for dtype in {usual_dtype(op), *(t for t in op.dtypes if t.name in ("float16", "complex64"))}:
        first, *others = op.operand_dtypes(dtype)
        operands = [jnp.ones((2, 3), first), *(jnp.ones((), each) for each in others)]
        with strictest():
            assert "@jax_ops_" in traced_in_every_way(holding_fixed(op, op.function), *operands)


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_other_rules_trip_no_flag(name):
    with strictest():
        assert "@jax_ops_" in traced_in_every_way(PROGRAMS[name], X)


@pytest.mark.parametrize("kind", KINDS if FULL else ["mixed"])
@pytest.mark.parametrize("name", ["view", "windows", "max", "segment_sum"])
def test_nor_do_they_on_shards(name, kind):
    function = jax.jit(with_gradients(PROGRAMS[name]))
    with strictest():
        got = function(put(X, make_mesh(kind), "x", "y"))
    assert_all_same_bits(got, function(X))


@contextlib.contextmanager
def debugging():
    with jax.debug_nans(True), jax.debug_infs(True):
        yield


AIDS = {"debug": debugging, "disable_jit": jax.disable_jit, "eval": jax.ensure_compile_time_eval}


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("aid", "name"),
    [(aid, name) for i, aid in enumerate(AIDS) for name in sampled(PROGRAMS, 3, i)],
)
def test_a_debugging_aid_changes_no_result(aid, name):
    both, x = with_gradients(PROGRAMS[name]), jnp.asarray(X)
    with AIDS[aid]():
        got = both(x)
    assert_all_same_bits(got, both(x))


@pytest.mark.parametrize("op", sampled(ELEMENTWISE, 16), ids=repr)
def test_finite_derivatives_are_finite_on_the_way(op):
    operands = samples.typical_operands(op, usual_dtype(op), 16)
    second = with_gradients(lambda *xs: with_gradients(holding_fixed(op, op.function))(*xs)[-1])
    wanted = jax.jit(second)(*operands)
    finite = np.all([np.isfinite(x) for x in (*wanted, op.function(*operands))], 0)
    assert finite.any()
    with debugging(), jax.disable_jit():
        got = second(*(x[finite] for x in operands))
    for own, want in zip(got, wanted, strict=True):
        np.testing.assert_allclose(own, want[finite], rtol=1e-3)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: jo.log(-x), r"\(nan\) encountered in .*log"),
        (lambda x: jo.log(x - x), r"\(inf\) encountered in .*log"),
        (lambda x: jo.sum(x * 1e38), r"\(inf\) encountered in .*sum"),
        (lambda x: jo.cumsum(x * 1e38), r"\(inf\) encountered in .*cumsum"),
        (lambda x: jo.matmul(x, x * 1e38), r"\(inf\) encountered in .*matmul"),
        (jax.grad(lambda x: jo.sqrt(x - x).sum()), r"\(inf\) encountered in .*sqrt"),
    ],
)
def test_debug_nans_and_infs_name_the_op(function, message, wrap):
    x = jnp.asarray(ROWS)
    function(x)  # A call that is compiled already must be checked too.
    with debugging(), pytest.raises(FloatingPointError, match=message):
        wrap(function)(x)


@pytest.mark.parametrize("aid", AIDS)
def test_python_scalars_stay_weak_and_subnormal(aid):
    def calls():
        half = np.float16([1, 2])
        return jo.log(1e-40), jo.add(half, 1.5), jo.gemm(half, half, alpha=3), jo.sum(np.ones(3))

    with AIDS[aid]():
        got = calls()
    assert_all_same_bits(got, calls())


def test_compile_time_evaluation_inside_jit():
    @jax.jit
    def function(x):
        with jax.ensure_compile_time_eval():
            total = jo.sum(jo.cumsum(jo.matmul(jo.view(ROWS)[:, None], jo.exp(ROWS * 0)[None]), 1))
        return x[: int(total) - 63]

    assert function(X).shape == (2, 6)


@pytest.mark.parametrize("name", ["view", "sum", "cumsum", "segment_sum", "matmul"])
def test_checkify_keeps_users_checks_and_refuses_its_automatic_ones(name):
    def function(x):
        checkify.check(jnp.max(x) > 9, "too small")
        return jax.jit(PROGRAMS[name])(x)

    error, result = checkify.checkify(function)(X)
    assert "too small" in error.get()
    assert_same_bits(result, PROGRAMS[name](X))
    with pytest.raises(NotImplementedError, match=r"jax_ops\.\w+: checkify cannot"):
        checkify.checkify(function, checkify.nan_checks)(X)


def test_checkify_checks_indices_around_our_ops_but_not_in_them():
    error, _ = checkify.checkify(lambda x, i: jo.exp(x)[i], checkify.index_checks)(X, 9)
    assert "out-of-bounds" in error.get()
    with pytest.raises(NotImplementedError, match=r"jax_ops\.segment_sum: checkify cannot"):
        checkify.checkify(PROGRAMS["segment_sum"], checkify.index_checks)(X)


def test_gspmd_is_refused_only_where_it_would_abort():
    mesh = make_mesh("auto")
    x = put(X, mesh, "x", "y")
    specs = {"mesh": mesh, "in_specs": jax.P("x"), "out_specs": jax.P("x")}
    jax.config.update("jax_use_shardy_partitioner", False)
    try:
        assert_same_bits(jo.sum(x, 1), jo.sum(X, 1))
        assert_same_bits(jax.shard_map(lambda x: jo.sum(x, 1), **specs)(x), jo.sum(X, 1))
        with pytest.raises(NotImplementedError, match=r"jax_ops\.sum: .*shardy"):
            jax.jit(jax.shard_map(lambda x: jo.sum(x, 1), axis_names={"x"}, **specs))(x)
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)
