"""A call that reuses the plan of an earlier one gives its own result."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.native import targets


def scaled_sums(x, y):
    return jnp.sum(x * (y[0, 0] + 1) + y[0], 1)


# Each of ours is beside NumPy's. Both are exact on matrices of small whole numbers.
CALLS = {
    "arrays": (jo.subtract, np.subtract),
    "a scalar": (lambda x, y: jo.multiply(x, jo.view(y)[0, 0]), lambda x, y: x * y[0, 0]),
    "a repeated row": (lambda x, y: jo.add(x, jo.view(y)[0]), lambda x, y: x + y[0]),
    "sum": (lambda x, y: jo.sum(x, 0), lambda x, y: x.sum(0)),
    "cumsum": (lambda x, y: jo.cumsum(x, 1), lambda x, y: x.cumsum(1)),
    "a mapped sum": (
        jo.fuse(scaled_sums, strict=True),
        lambda x, y: (x * (y[0, 0] + 1) + y[0]).sum(1),
    ),
    "segment_sum": (
        lambda x, y: jo.segment_sum(x, y[:, 0].astype(np.int32) % 3, 3),
        lambda x, y: np.stack([x[y[:, 0] % 3 == segment].sum(0) for segment in range(3)]),
    ),
    "matmul": (lambda x, y: jo.matmul(x, jo.view(y).T), lambda x, y: x @ y.T),
    "exchanged operands": (lambda x, y: jo.matmul(x, jo.view(y)[0]), lambda x, y: x @ y[0]),
}


def matrices(seed, columns, dtype="float32"):
    return np.random.default_rng(seed).integers(-9, 10, (2, 6, columns)).astype(dtype)


@pytest.mark.parametrize("columns", [5, 2100])
@pytest.mark.parametrize("name", CALLS)
def test_threads_repeat_a_call_on_new_buffers(name, columns):
    ours, numpys = CALLS[name]
    ours = jax.jit(ours)
    # All stay alive, so no two share an address.
    operands = [tuple(map(jnp.asarray, matrices(seed, columns))) for seed in range(12)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda pair: ours(*pair), operands))
    for pair, result in zip(operands, results, strict=True):
        np.testing.assert_array_equal(result, numpys(*map(np.asarray, pair)))


def test_the_same_words_serve_other_shapes_and_dtypes():
    for _ in range(2):
        for columns in (3, 4):
            for dtype in ("float32", "int32"):
                x, y = matrices(columns, columns, dtype)
                np.testing.assert_array_equal(jo.subtract(x, y), x - y)


def test_the_same_call_may_overwrite_its_input_or_not():
    x, y = matrices(0, 50)
    apart = jax.jit(jo.subtract)
    in_place = jax.jit(lambda x, y: jo.subtract(x, y, inplace=0), donate_argnums=0)
    for call in (apart, in_place, apart, in_place):
        np.testing.assert_array_equal(call(jnp.array(x), y), x - y)


def test_an_overlap_is_refused_after_the_same_call_ran_without_it():
    words = np.array([1, 0, 0, 0, -1, 7])  # No instructions; the input is read backwards from 7.

    def reverse(x, aliases):
        call = jax.ffi.ffi_call(targets.ELEMENTWISE, x, input_output_aliases=aliases)
        return call(x, call=words)

    x = jnp.arange(8.0)
    assert reverse(x, {}).tolist() == x.tolist()[::-1]
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="but not its layout"):
        # The two calls are in one short program, so one thread runs both.
        jax.jit(lambda x: reverse(reverse(x, {}), {0: 0}))(x).block_until_ready()
