"""Work over a sharded axis has one device's bits, and its traffic does not grow with that axis."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.primitives import relay
from support.across import OVER_ROWS, WIDTH, assert_follows_the_shard
from support.helpers import FULL, assert_same_bits
from support.meshes import collectives, hidden, make_mesh, put, telling

ROWS = ("x", "y")


def quick_and_full(quick, rest):
    return [*quick, *rest] if FULL else quick


def check(function, *placed, kind="explicit"):
    """Each of `placed` is an array and its spec. x64 is on only if an array needs it."""
    arrays, mesh = [x for x, *_ in placed], make_mesh(kind)
    with jax.enable_x64(any(x.real.itemsize == 8 for x in arrays)):
        got = jax.jit(function)(*(put(x, mesh, *spec) for x, *spec in placed))
        wanted = jax.jit(function)(*arrays)
    for own, want in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        for shard in own.addressable_shards:
            assert_same_bits(shard.data, np.asarray(want)[shard.index])


def hard_columns(dtype, length, count):
    """They cancel, overflow, lie on ties, and hold signed zeros, infinities and NaN."""
    return samples.hard_terms(np.dtype(dtype), count, length).T.copy()


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("dtype", "length", "count"),
    quick_and_full(
        [("float32", 40, 803), ("float64", 24, 16), ("bfloat16", 4, 2100), ("complex64", 12, 40)],
        [(dtype.name, 36, count) for dtype in dtypes.ALL for count in (8, 300)]
        + [("float32", 20, 12000), ("complex128", 8, 6001), ("float64", 280_000, 8)],
    ),
)
def test_reductions_of_hard_terms(dtype, length, count):
    ops = [jo.sum, jo.mean, *([] if "complex" in dtype else [jo.max, *[jo.min] * FULL])]
    check(lambda x: [op(x, 0) for op in ops], (hard_columns(dtype, length, count), ROWS))


@pytest.mark.parametrize("kind", ["explicit", "auto"])
def test_what_only_the_shards_together_decide(kind):
    inf, big = np.inf, np.finfo(np.float32).max
    firsts_and_sums = [
        ([-0.0, -0.0, -0.0, -0.0], -0.0),
        ([-0.0, -0.0, 0.0, -0.0], 0.0),
        ([big, 1e-45, -big, -1e-45], 0.0),
        ([big, -1e-45, -big, -0.0], -1e-45),
        ([big, big, -big, 1], big),
        ([big, big, 1, 1], inf),
        ([inf, 1, 2, -inf], np.nan),
        ([1, -inf, 2, -inf], -inf),
        ([1, 2, np.nan, 3], np.nan),
        ([1, 2.0**-24, 2.0**-140, 0], 1 + 2.0**-23),
    ]
    firsts, sums = (np.float32(column) for column in zip(*firsts_and_sums, strict=True))
    x = np.full((4, 256, len(sums)), -0.0, np.float32)
    x[:, 0] = firsts.T
    x[1, 1:3, 2:] = [[2.0**90], [-(2.0**90)]]  # These leave one shard's estimate in doubt.
    sharded = put(x.reshape(1024, -1), make_mesh(kind), ROWS)
    columns, alone = jax.jit(hidden(lambda x: (jo.sum(x, 0), jo.sum(jo.view(x)[:, -1]))))(sharded)
    assert_same_bits(columns, sums)
    assert_same_bits(alone, sums[-1])


@pytest.mark.parametrize("kind", quick_and_full(["explicit"], ["mixed"]))
def test_a_view_whose_kept_axes_are_sharded_too(kind):
    x = hard_columns("float32", 48, 120).reshape(12, 4, 6, 20)
    x[:, :, 3:] = 1  # So that only some devices have doubts.

    def function(x):
        turned = jo.view(x).transpose(2, 0, 3, 1)[:, :, ::-1]
        return jo.mean(turned, (1, 3), "float16"), jo.sum(
            jo.view(x)[2:10].broadcast_to((2, 8, 4, 6, 20))
        )

    check(function, (x, "x", None, "y"), kind=kind)


@pytest.mark.parametrize(
    "dtype", quick_and_full(["float64"], ["float32", "complex64", "int8", "uint64"])
)
def test_the_first_axis_is_reduced_in_blocks_if_its_sharding_is_unknown(dtype):
    def function(x):
        return jo.mean(x, 0), jo.sum(x), jo.min(jo.real(x), 0), jo.sum(jo.view(x).T[1:], 1)

    check(hidden(function), (hard_columns(dtype, 1024, 16), "x", "y"), kind="auto")


def test_an_unsharded_first_axis_still_needs_no_collective():
    x = put(telling((1024, 8)), make_mesh("auto"), None, ROWS)
    assert (
        collectives(jax.jit(hidden(lambda x: (jo.sum(x, 0), jo.max(x, 0)))).lower(x).compile())
        == []
    )


@pytest.mark.parametrize(
    ("dtype", "count", "width"),
    quick_and_full(
        [("float32", 40, 3), ("float64", 3, 24), ("float32", 2000, 9)],
        [("complex64", 5, 1), ("bfloat16", 40, 8), ("int16", 900, 7), ("bool", 3, 2)],
    ),
)
def test_segment_sums(dtype, count, width):
    """Some segments have no terms, or none on most shards, and some ids are out of range."""
    used = min(count, 40)
    terms = samples.hard_terms(np.dtype(dtype), used * width, 12).reshape(used, width, 12)
    data, ids = terms.transpose(2, 0, 1).reshape(-1, width), np.tile(np.int32(range(used)), 12)
    ids[ids == 1], ids[(ids == 2) & (np.arange(ids.size) > used)] = -1, count
    check(lambda x, ids: jo.segment_sum(x, ids, count), (data, ROWS), (ids,))


@pytest.mark.slow
def test_segment_sums_under_vmap():
    mapped = jax.vmap(lambda x, ids: jo.segment_sum(x, ids, 3))
    x, ids = hard_columns("float32", 64, 2).reshape(4, 16, 2), telling((4, 16), 1, np.int32)
    check(mapped, (x, "x", "y"), (ids, "x", "y"))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    quick_and_full(
        [("float32", (2, 4 * 1117, 3)), ("bfloat16", (3, 12, 3)), ("complex64", (1, 4 * 7, 1))],
        [("float64", (1, 4 * n, 2)) for n in (1, 15, 16, 17, 64, 255, 256, 4096, 70_001)]
        + [(dtype, (2, 400, 1)) for dtype in ("bool", "uint8", "float16", "complex128")],
    ),
)
def test_cumulative_sums(dtype, shape):
    x = telling(shape, dtype=np.dtype(dtype))
    x[-1, : shape[1] // 2 + 1] = -np.zeros((), x.dtype) if dtype != "bool" else False
    check(lambda x: jo.cumsum(x, 1), (x, None, ("y", "x")))


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("dtype", "rows", "piece", "columns"),
    quick_and_full(
        [
            ("float32", 7, 600, 70),
            ("complex64", 5, 100, 3),
            ("bfloat16", 1, 256, 9),
            ("float64", 1, 2300, 1),
        ],
        [(dtype.name, 9, piece, 20) for dtype in dtypes.ALL for piece in (3, 333)]
        + [("float32", 3, piece, 2) for piece in (1, 64, 128, 255, 257, 512)],
    ),
)
def test_products(dtype, rows, piece, columns):
    a, b, c = (
        telling(shape, stream, np.dtype(dtype))
        for stream, shape in enumerate([(4 * piece, rows), (4 * piece, columns), (columns,)])
    )

    def function(a, b, c):
        return jo.matmul(jo.view(a).T, b), jo.gemm(a.T, b, c, alpha=c[-1], beta=b[3, 0])

    check(function, (a, ("y", "x")), (b,), (c,))


def test_infinities_and_zeros_in_a_product():
    a, b = telling((6, 40)), telling((40, 3), 1)
    a[0], a[1, 5], a[2, [5, 35]], a[3, 15] = -0.0, np.inf, [np.inf, -np.inf], np.nan
    a[4], b[:, 0] = -1e-30, 1e-30  # Each term underflows to -0.
    c = np.full(3, np.nan, np.float32)
    check(lambda a, b: jo.gemm(a, b, c, alpha=-1, beta=0), (a, None, ROWS), (b, ROWS))


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "function",
    quick_and_full(
        [
            lambda a, b: jo.matmul(jo.view(a).transpose(0, 2, 1)[:, 1:], jo.view(b)[0, :, :5]),
            lambda a, b: jo.matmul(jo.view(a).transpose(0, 2, 1)[:, :5], jo.view(b)[:, :, ::-1]),
        ],
        [lambda a, b: jo.matmul(jo.view(a).transpose(2, 0, 1)[:, :, None], jo.view(b)[0, :, :2])],
    ),
)
def test_tiles_follow_one_another(function, monkeypatch):
    """The last tile overlaps the one before, and the batch is sharded too."""
    monkeypatch.setattr(relay, "_FEWEST_RESULTS_A_TILE", 8)
    a, b = telling((2, 600, 150)), telling((2, 600, 150), 1)
    check(function, (a, "y", "x"), (b, None, "x"))


@pytest.mark.sampled(7)
@pytest.mark.parametrize("kind", ["explicit", "auto"])
@pytest.mark.parametrize("name", OVER_ROWS)
def test_traffic_does_not_grow_with_the_whole_axis(kind, name):
    mesh = make_mesh(kind)
    compiled = assert_follows_the_shard(OVER_ROWS[name], mesh)
    x = telling(compiled.in_avals[0][0].shape)
    assert_same_bits(compiled(put(x, mesh, ROWS)), jax.jit(OVER_ROWS[name])(x))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", quick_and_full(["sum", "max"], ["mean of all", "fused sum"]))
def test_nor_does_that_of_a_reduction_whose_sharding_is_unknown(name):
    assert_follows_the_shard(hidden(OVER_ROWS[name]), make_mesh("auto"))


def test_a_gather_would_be_noticed():
    with pytest.raises(AssertionError, match="all-gather"):
        assert_follows_the_shard(lambda x: jo.max(jax.reshard(x, P()), 0), make_mesh("explicit"))


@pytest.mark.parametrize("check_vma", quick_and_full([True], [False]))
@pytest.mark.parametrize("shape", quick_and_full([(3, 1001)], [(), (5,)]))
def test_strict_collectives(shape, check_vma):
    x = hard_columns("float32", 4, int(np.prod(shape))).reshape(4, *shape)
    mesh = make_mesh("explicit")

    @jo.fuse(strict=True)
    @jax.shard_map(mesh=mesh, in_specs=P(ROWS), out_specs=P(), check_vma=check_vma)
    def function(x):
        return lax.psum(x[0], ("y", "x")), lax.pmax(x[0], ROWS)

    compiled = jax.jit(function).lower(put(x, mesh, ROWS)).compile()
    total, greatest = compiled(put(x, mesh, ROWS))
    assert_same_bits(total, jo.sum(x, 0))
    assert_same_bits(greatest, jo.max(x, 0))
    assert ("all-to-all" in collectives(compiled)) == (x.size > 4096)


ALONG_ROWS = {
    "matmul": lambda x: jo.matmul(x, jo.view(x).T),
    "exact_matmul": lambda x: jo.matmul(x, jo.view(x).T, exact=True),
    "sum": lambda x: jo.sum(x, 1, keepdims=True),
    "max": lambda x: jo.max(x, 1, keepdims=True),
    "cumsum": lambda x: jo.cumsum(x, 1),
    "segment_sum": lambda x: jo.segment_sum(x.T, np.arange(200) % 3, 3).T,
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("rows", [40, 600])  # Many outputs are settled in rounds.
@pytest.mark.parametrize("name", ALONG_ROWS)
def test_explicit_axes_that_a_shard_map_leaves(name, rows):
    function, mesh, x = ALONG_ROWS[name], make_mesh("explicit"), telling((rows, 200))
    with jax.set_mesh(mesh):
        mapped = jax.shard_map(function, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
        got = jax.jit(mapped)(put(x, mesh, "x", "y"))
    assert_same_bits(got, np.vstack([function(half) for half in np.split(x, 2)]))


def test_a_backward_pass_learns_the_shardings_of_the_forward_one():
    """Each is planned by itself, where the gradient is taken outside `fuse`."""
    loss = jo.fuse(lambda w, x: jnp.tanh(x @ w).sum(), strict=True)
    w = telling((WIDTH, 5))
    assert_follows_the_shard(lambda x: jax.grad(loss)(w, x), make_mesh("auto"))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("spec", [(None, ROWS), ("x",), ("y", "x")])
def test_a_misleading_sharding_changes_no_bit(spec):
    """The result of the gather has an axis like the sharded one, which is not sharded."""

    @jo.fuse(strict=True)
    def function(x):
        picked = x.T[np.arange(8)[::-1]]
        return (
            picked.T @ picked,
            picked.sum(0),
            jnp.cumsum(picked, 0),
            jo.softmax(x),
            jo.softmax(x, 0),
        )

    check(function, (telling((8, 8)), *spec), kind="auto")
