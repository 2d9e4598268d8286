"""Times NVRTC on the kernels of a strict training step of a two-layer transformer. It needs no GPU.

    python tests/cuda/compile_time.py [ARCHITECTURE]

"One by one" compiles each distinct kernel alone, in turn. "Queued" is what the `initialize` stage
does on the step's first run, from a cold cache, short of loading the modules.
"""

import os
import sys
import tempfile
import time
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import jax_ops as jo
from jax_ops import _native
from jax_ops.cli.machine import cpu_name
from jax_ops.native import cuda

WIDTH, HEADS, LAYERS, BATCH, LENGTH, VOCABULARY = 256, 8, 2, 8, 128, 4096


def parameter_types():
    def array(*shape):
        return jax.ShapeDtypeStruct(shape, np.float32)

    def dense(inputs, outputs):
        return {"w": array(inputs, outputs), "b": array(outputs)}

    norm = {"w": array(WIDTH), "b": array(WIDTH)}
    block = {"ln1": norm, "qkv": dense(WIDTH, 3 * WIDTH), "out": dense(WIDTH, WIDTH)}
    block |= {"ln2": norm, "up": dense(WIDTH, 4 * WIDTH), "down": dense(4 * WIDTH, WIDTH)}
    embeddings = {"tokens": array(VOCABULARY, WIDTH), "positions": array(LENGTH, WIDTH)}
    return embeddings | {"blocks": [block] * LAYERS, "last": norm}


def dense(p, x):
    return x @ p["w"] + p["b"]


def layer_norm(p, x):
    y = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return y * p["w"] + p["b"]


def attention(qkv):
    q, k, v = (x.reshape(BATCH, LENGTH, HEADS, -1) for x in jnp.split(qkv, 3, -1))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    is_earlier = jnp.arange(LENGTH) <= jnp.arange(LENGTH)[:, None]
    weights = jax.nn.softmax(jnp.where(is_earlier, scores, -1e30))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(BATCH, LENGTH, WIDTH)


def loss(params, tokens):
    x = params["tokens"][tokens[:, :-1]] + params["positions"]
    for p in params["blocks"]:
        x += dense(p["out"], attention(dense(p["qkv"], layer_norm(p["ln1"], x))))
        x += dense(p["down"], jax.nn.gelu(dense(p["up"], layer_norm(p["ln2"], x))))
    log_probabilities = jax.nn.log_softmax(layer_norm(params["last"], x) @ params["tokens"].T)
    return -jnp.take_along_axis(log_probabilities, tokens[:, 1:, None], -1).mean()


def adamw_step(params, means, squares, count, tokens):
    def update(p, mean, square):
        direction = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
        return p - 1e-3 * (direction + 0.01 * p)

    value, gradients = jax.value_and_grad(loss)(params, tokens)
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradients)
    return jax.tree.map(update, params, means, squares), means, squares, value


def lower_for_cuda(function, *operands):
    """Lowers a function, which queues its kernels, and gives its calls."""
    with mock.patch.object(_native, "queue_for_cuda", wraps=_native.queue_for_cuda) as queue:
        jax.jit(function).trace(*operands).lower(lowering_platforms=("cuda",))
    return [entry.args[1] for entry in queue.call_args_list]


def source_of(call):
    def placed(buffers, first):
        return [x._replace(address=i << 40) for i, x in enumerate(buffers, first)]

    inputs, outputs = placed(call.inputs, 1), placed(call.outputs, 1 + len(call.inputs))
    return cuda.plan(call._replace(inputs=inputs, outputs=outputs))[0].source


def report(label, work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<12}{wall:6.2f} s, with {cpu:.2f} s of CPU time", flush=True)


def main(architecture=90):
    params, tokens = parameter_types(), np.zeros((BATCH, LENGTH + 1), np.int32)
    step = jo.fuse(adamw_step, strict=True)
    calls = lower_for_cuda(step, params, params, params, np.float32(1), tokens)
    sources = set(map(source_of, calls))
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} cores")
    print(_native.describe_nvrtc(architecture))
    print(f"{len(calls)} calls of {len(sources)} kernels, for sm_{architecture}")
    with tempfile.TemporaryDirectory() as os.environ["JAX_OPS_CACHE_DIR"]:
        report("queued", lambda: [_native.find_cubin(call, architecture) for call in calls])
    report("one by one", lambda: [cuda.compile_source(text, architecture) for text in sources])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
