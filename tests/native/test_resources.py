"""Huge arrays, long runs and too little memory."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from support.helpers import FULL, run_python

PERIOD = 251  # Prime, so an index that wraps at a power of two finds another value.


@pytest.mark.skipif(not FULL, reason="needs 9 GiB")
def test_arrays_past_32_bits_of_elements(x64):
    rows = 2**32 // PERIOD + 1000
    row = np.arange(PERIOD, dtype=np.uint8)
    x = jo.contiguous(jo.view(row).broadcast_to((rows, PERIOD)))
    x = jax.jit(lambda x: x.at[-1, -1].set(255), donate_argnums=0)(x)
    total = rows * int(row.sum(dtype=int)) + 255 - int(row[-1])
    assert np.asarray(x).sum(dtype=np.uint64) == total

    def is_x(candidate):
        pieces = (np.array_split(np.asarray(y), 64) for y in (candidate, x))
        return all(map(np.array_equal, *pieces))

    assert is_x(jax.jit(lambda x: jo.maximum(x, x))(x))
    assert is_x(np.asarray(jax.jit(lambda x: jo.contiguous(jo.view(x)[::-1]))(x))[::-1])

    def reduced(x):
        v = jo.view(x)
        far_apart = jo.as_strided(x, (2,), (x.size - 2,), 1)
        return {
            "sum": jo.sum(x),
            "exact": jo.sum(x, dtype=jnp.float64),
            "columns": jo.sum(x, 0),
            "max": jo.max(x),
            "ends": jo.contiguous(far_apart),
            "scan": jo.cumsum(v[:, -1])[-1],
            "dot": jo.matmul(v[:, -1], v[:, 1], preferred_element_type=jnp.uint32),
        }

    found = {name: value.tolist() for name, value in jax.jit(reduced)(x).items()}
    columns = [rows * i for i in range(PERIOD - 1)] + [rows * (PERIOD - 1) + 5]
    assert found == {
        "sum": total,
        "exact": total,
        "columns": columns,
        "max": 255,
        "ends": [1, 255],
        "scan": columns[-1] % 256,
        "dot": columns[-1] % 2**32,
    }


LONG_RUN = """
import ctypes, sys, jax, numpy as np, jax_ops as jo
from jax_ops.native import targets

class Info(ctypes.Structure):
    _fields_ = [("n", ctypes.c_size_t * 10)]

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Info

def heap():
    counts = libc.mallinfo2().n
    return counts[4] + counts[7]  # Bytes mapped, and bytes in use.

@jax.jit
def every_kind(x):
    segments = jo.segment_sum(x, np.arange(len(x)) % 3, 3)
    return jo.tan(jo.view(x).T), jo.sum(x), jo.cumsum(x, 0), segments, jo.matmul(x, x)

@jax.jit
def refused(x):
    return jax.ffi.ffi_call(targets.ELEMENTWISE, x)(x, call=np.array([-1]))

def run(count, short=jax.numpy.ones((8, 8)), threaded=jax.numpy.ones((256, 256))):
    for step in range(count):
        jax.block_until_ready(every_kind(short if step % 20 else threaded))
        if step % 20 == 0:
            try:
                refused(short).block_until_ready()
            except (jax.errors.JaxRuntimeError, ValueError):
                continue
            raise AssertionError("not refused")

count = int(sys.argv[1])
run(1000)
before = heap()
run(count)
print((heap() - before) / count)
"""


def test_a_long_run_of_calls_does_not_grow_the_heap():
    done = run_python("-c", LONG_RUN, str(200_000 if FULL else 10_000), JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 16  # Bytes a step: half of the least that one allocation takes.


TOO_LITTLE_MEMORY = """
import resource, jax, numpy as np, jax_ops as jo

# With this many segments it groups the terms, which takes 6 bytes of scratch for each: 96 MiB.
ids = jax.numpy.arange(2**24) // 4
ones = jo.view(np.float32(1)).broadcast_to(ids.shape)
add_up = jax.jit(lambda ids: jo.segment_sum(ones, ids, 2**22))
add_up(ids).block_until_ready()

pages = int(open("/proc/self/statm").read().split()[0])
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**25, limits[1]))
try:
    add_up(ids).block_until_ready()
except (jax.errors.JaxRuntimeError, ValueError) as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, limits)
assert np.all(np.asarray(add_up(ids)) == 4)
"""


def test_a_failed_allocation_is_an_error_and_the_next_call_works():
    done = run_python("-c", TOO_LITTLE_MEMORY, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
    assert "RESOURCE_EXHAUSTED" in done.stdout
    assert "jax_ops" in done.stdout
