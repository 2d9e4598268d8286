"""On a GPU, against the CPU. `python -m jax_ops digest` covers every op; these cover the rest."""

import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from cases import CASES, ESTIMATED, random_bits
from exact_product_cases import EXACT_PRODUCTS
from jax_ops.checks.bench.programs import PROGRAMS
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from nest_cases import NESTS
from product_cases import LARGE_PRODUCTS, PRODUCTS, values
from reduction_cases import MAPS, REDUCTIONS, along, reduction_case, segmented
from support.helpers import assert_same_bits


@pytest.fixture(scope="module")
def gpus():
    try:
        return jax.local_devices(backend="cuda")
    except RuntimeError:
        pytest.skip("needs a CUDA GPU")


def run_on(device, function, *operands):
    with jax.enable_x64(), jax.default_device(device):
        results = jax.jit(function)(*jax.device_put(operands, device))
        return [np.asarray(result) for result in jax.tree.leaves(results)]


def check(device, function, *operands):
    expected = run_on(jax.devices("cpu")[0], function, *operands)
    for ours, theirs in zip(run_on(device, function, *operands), expected, strict=True):
        assert_same_bits(ours, theirs)


def every_value(dtype):
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


@pytest.mark.parametrize("name", CASES)
def test_layout(gpus, name):
    case = CASES[name]()
    case.check(case.run(gpus[0]))


@pytest.mark.parametrize("name", PRODUCTS | LARGE_PRODUCTS)
def test_product(gpus, name):
    case = (PRODUCTS | LARGE_PRODUCTS)[name]()
    case.check(case.run(gpus[0]))


@pytest.mark.parametrize("name", EXACT_PRODUCTS)
def test_exact_product(gpus, name):
    case = EXACT_PRODUCTS[name]()
    case.check(case.run(gpus[0]))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction(gpus, name):
    check(gpus[0], *REDUCTIONS[name]())


@pytest.mark.parametrize("name", MAPS)
def test_reductions_of_programs(gpus, name):
    case = reduction_case(name)
    case.check(case.run(gpus[0]))


@pytest.mark.parametrize("op", [jo.sum, jo.mean, jo.max, jo.cumsum])
def test_large_reductions(gpus, op):
    for shape in [(8, 300_000), (300_000, 20)]:
        for axis in (0, 1):
            check(gpus[0], *along(op, "float32", *shape, axis))


def test_large_segment_sums(gpus):
    for sizes in [(100_000, 9, 1), (10, 100_000, 3)]:
        check(gpus[0], *segmented(*sizes))


def test_gradient_of_a_product(gpus):
    def loss(a, b, c, alpha):
        return jo.sum(jo.square(jo.gemm(a, b, c, alpha=alpha)))

    operands = [values("float32", s, 0) for s in [(3, 200, 700), (700, 300), (300,), ()]]
    check(gpus[0], jax.value_and_grad(loss, range(4)), *operands)


@pytest.mark.parametrize("dtype", dtypes.NARROW, ids=str)
def test_every_narrow_value(gpus, dtype):
    def ops(x):
        return jo.astype(x, "f4"), jo.signbit(x), jo.copysign(1, x), jo.exp(x), jo.square(x)

    check(gpus[0], ops, every_value(dtype))


@pytest.mark.parametrize("wide", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("dtype", dtypes.NARROW, ids=str)
def test_narrowing_at_every_tie(gpus, dtype, wide):
    """The GPU has instructions of its own for these conversions."""
    with np.errstate(invalid="ignore"):
        values = every_value(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = ((values[1:] + values[:-1]) / 2).astype(wide)
    near = [ties, np.nextafter(ties, wide.type(0)), np.nextafter(ties, np.copysign(np.inf, ties))]
    x = np.concatenate([*near, random_bits(wide, (10000,))])
    check(gpus[0], functools.partial(jo.astype, dtype=dtype), x)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_zeros_subnormals_and_nan(gpus, dtype):
    def ops(x, y):
        binary = (jo.minimum, jo.maximum, jo.add, jo.multiply, jo.divide, jo.copysign, jo.less)
        return [op(x, y) for op in binary], jo.sqrt(x), jo.sign(x), jo.floor(x), jo.clip(x, 0, y)

    x = np.array([0, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).tiny, 1, np.inf, np.nan])
    x = np.concatenate([x, -x]).astype(dtype)
    check(gpus[0], ops, x[:, None], x)


def test_transformations(gpus):
    """XLA may capture the loop's body, with our calls, in a CUDA graph."""

    def iterate(x):
        return jax.lax.fori_loop(0, 20, lambda _, y: jo.exp(jo.negative(y), inplace=0), x)

    x = np.linspace(-3, 3, 5000, dtype=np.float32)
    check(gpus[0], jax.vmap(jax.value_and_grad(iterate)), x)


@pytest.mark.parametrize("rows", [64, 0])
def test_cuda_graphs(gpus, rows):
    """Every kind of call is captured, and replayed as its buffers move."""

    def step(x, weights, ids):
        y = jo.cumsum(jo.tanh(jo.matmul(x, weights)), 1)
        squares = jo.fuse(lambda y: (y * y).sum(1), strict=True)(y)
        return jo.sum(y), squares, jo.segment_sum(y, ids, 5)

    options = {"xla_gpu_graph_min_graph_size": 1}
    captured = jax.jit(step, compiler_options=options)
    kept = []  # Each run gets new addresses, since the buffers of those before it are alive.
    for seed in range(3):
        operands = values("float32", (rows, 300), seed), values("float32", (300, 300), 9)
        operands += (np.arange(rows, dtype=np.int32) % 5,)
        expected = run_on(jax.devices("cpu")[0], step, *operands)
        on_gpu = jax.device_put(operands, gpus[0])
        for _ in range(3):
            kept.append((on_gpu, results := captured(*on_gpu)))
            for ours, theirs in zip(results, expected, strict=True):
                assert_same_bits(np.asarray(ours), theirs)


def test_slices_that_xla_fuses_into_a_call(gpus):
    """Rows of an odd length are unaligned, and their addresses change from step to step."""

    def over_rows(x):
        return jax.lax.scan(lambda total, row: (jo.add(total, row), jo.exp(row)), x[0], x)

    check(gpus[0], over_rows, values("float32", (9, 1001), 0))


def test_a_strict_training_step(gpus):
    def loss(table, weights, tokens):
        logits = jax.nn.gelu(table[tokens] * jax.random.normal(jax.random.key(0), (64,))) @ weights
        return (jax.nn.logsumexp(logits, 1) - logits.max(1).cumsum()).mean()

    operands = values("float32", (50, 64), 0), values("float32", (64, 9), 1), np.arange(999) % 50
    check(gpus[0], jo.fuse(jax.value_and_grad(loss, (0, 1)), strict=True), *operands)


@pytest.mark.parametrize("name", NESTS)
def test_nest(gpus, name):
    function, *operands = NESTS[name]()
    check(gpus[0], jo.fuse(function, strict=True), *operands)


@pytest.mark.parametrize("name", ["gpt_train_step", "kalman_filter", "lennard_jones"])
def test_a_strict_program(gpus, name):
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        function, operands = PROGRAMS[name][0]()
    check(gpus[0], jo.fuse(function, strict=True), *operands)


@pytest.mark.parametrize("name", ESTIMATED)
def test_float32_estimates(gpus, name):
    x = np.arange(0, 2**32, 1021, dtype=np.int64).astype(np.uint32).view(np.float32)
    check(gpus[0], OPS[name].function, x)


def test_threads_on_every_gpu(gpus):
    def work(seed):
        x = random_bits(np.int16, (1000 + seed,), seed)
        check(gpus[seed % len(gpus)], lambda x: jo.multiply(jo.abs(x), x), x)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(32)))


def test_more_than_2_to_the_31_elements(gpus):
    column, row = random_bits(np.uint8, (2**16 + 1, 1)), random_bits(np.uint8, (2**15 + 3,), 1)
    with jax.default_device(gpus[0]):
        result = np.asarray(jo.negative(jo.add(jnp.asarray(column), jnp.asarray(row))))
    for rows in (slice(0, 10), slice(None, None, 997), slice(-10, None)):
        np.testing.assert_array_equal(result[rows], -(column[rows] + row))
