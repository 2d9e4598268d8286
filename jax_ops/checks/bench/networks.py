"""Steps of training and of inference, for a transformer and a convolutional network."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.checks.bench.workloads import Workload


def _normal(rng: np.random.Generator, shape: Any, scale: Any) -> Any:
    return jnp.asarray((rng.standard_normal(shape) * scale).astype(np.float32))


def _adamw(
    params: Any, grads: Any, state: Any, rate: float = 3e-4, decay: float = 0.01, clip: float = 1.0
) -> Any:
    """Clipping by the global norm, then AdamW."""
    count, first, second = state
    count = count + 1
    norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(grads)))
    scale = jnp.minimum(1.0, clip / (norm + 1e-6))
    grads = jax.tree.map(lambda g: g * scale, grads)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, grads)
    t = count.astype(jnp.float32)
    c1, c2 = 1 - 0.9**t, 1 - 0.999**t

    def update(p: Any, m: int, v: Any) -> Any:
        return p - rate * (m / c1 / (jnp.sqrt(v / c2) + 1e-8) + decay * p)

    return jax.tree.map(update, params, first, second), (count, first, second)


def _adamw_state(params: Any) -> Any:

    def zeros() -> Any:
        return jax.tree.map(jnp.zeros_like, params)

    return jnp.zeros((), jnp.int32), zeros(), zeros()


def gpt_params(
    rng: np.random.Generator, width: int, layers: int, vocab: int, positions: int
) -> Any:
    def dense(n: int, m: int) -> Any:
        return {"w": _normal(rng, (n, m), 0.02), "b": _normal(rng, (m,), 0.02)}

    def norm() -> Any:
        return {"w": jnp.ones(width, jnp.float32), "b": jnp.zeros(width, jnp.float32)}

    def block() -> Any:
        return {
            "ln1": norm(),
            "qkv": dense(width, 3 * width),
            "out": dense(width, width),
            "ln2": norm(),
            "up": dense(width, 4 * width),
            "down": dense(4 * width, width),
        }

    return {
        "wte": _normal(rng, (vocab, width), 0.02),
        "wpe": _normal(rng, (positions, width), 0.02),
        "blocks": [block() for _ in range(layers)],
        "lnf": norm(),
    }


def _dense(p: Any, x: Array) -> Any:
    return x @ p["w"] + p["b"]


def _layer_norm(p: Any, x: Array) -> Any:
    y = x.astype(jnp.float32)
    y = (y - y.mean(-1, keepdims=True)) * lax.rsqrt(y.var(-1, keepdims=True) + 1e-5)
    return y.astype(x.dtype) * p["w"] + p["b"]


def attention(q: Any, k: Array, v: Any, mask: Array) -> Any:
    """q, k and v are (batch, position, head, depth), and the mask is (batch, query, key)."""
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) * q.shape[-1] ** -0.5
    weights = jax.nn.softmax(jnp.where(mask[:, None], scores, -1e30)).astype(v.dtype)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def gpt(
    params: Any, tokens: Array, heads: int, cache: Any = None, start: Any = 0, pad: Any = 0
) -> Any:
    """Logits and the new cache, for tokens in slots `start` on. The first `pad` are padding."""
    batch, length = tokens.shape
    slots = start + jnp.arange(length)
    keys = jnp.arange(length if cache is None else cache[0][0].shape[1])
    pad = jnp.broadcast_to(pad, (batch,))
    mask = (keys <= slots[:, None]) & (keys >= pad[:, None, None])
    x = params["wte"][tokens] + params["wpe"][jnp.maximum(slots - pad[:, None], 0)]
    new_cache = []
    for i, p in enumerate(params["blocks"]):
        qkv = _dense(p["qkv"], _layer_norm(p["ln1"], x))
        q, k, v = (a.reshape(batch, length, heads, -1) for a in jnp.split(qkv, 3, -1))
        if cache is not None:
            k = lax.dynamic_update_slice_in_dim(cache[i][0], k, start, 1)
            v = lax.dynamic_update_slice_in_dim(cache[i][1], v, start, 1)
            new_cache.append((k, v))
        x = x + _dense(p["out"], attention(q, k, v, mask).reshape(x.shape))
        x = x + _dense(p["down"], jax.nn.gelu(_dense(p["up"], _layer_norm(p["ln2"], x))))
    return _layer_norm(params["lnf"], x) @ params["wte"].T, new_cache


def gpt_loss(params: Any, tokens: Array, heads: int, dtype: Any = jnp.float32) -> Any:
    logits, _ = gpt(jax.tree.map(lambda p: p.astype(dtype), params), tokens[:, :-1], heads)
    log_probs = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -jnp.take_along_axis(log_probs, tokens[:, 1:, None], -1).mean()


def gpt_train_step(
    size: int = 256,
    *,
    layers: int = 2,
    batch: int = 8,
    length: int = 128,
    vocab: int = 4096,
    dtype: Any = jnp.float32,
    seed: int = 0,
) -> Workload:
    """One AdamW step of a GPT-2 of width `size` (a multiple of 32), computing in `dtype`."""
    rng = np.random.default_rng(seed)
    params = gpt_params(rng, size, layers, vocab, length)
    tokens = jnp.asarray(rng.integers(0, vocab, (batch, length + 1), dtype=np.int32))

    def step(params: Any, state: Any, tokens: Array) -> Any:
        loss, grads = jax.value_and_grad(gpt_loss)(params, tokens, size // 32, dtype)
        return (*_adamw(params, grads, state), loss)

    return step, (params, _adamw_state(params), tokens)


def gpt_decode_step(
    size: int = 256,
    *,
    layers: int = 2,
    batch: int = 1,
    length: int = 256,
    vocab: int = 4096,
    dtype: Any = jnp.float32,
    seed: int = 0,
) -> Workload:
    """One token against a half-full KV cache of `length` slots; `size` is a multiple of 64.

    distilgpt2 is size=768, layers=6, vocab=50257.
    """
    rng = np.random.default_rng(seed)
    heads = size // 64
    params = jax.tree.map(lambda p: p.astype(dtype), gpt_params(rng, size, layers, vocab, length))

    def draw() -> Any:
        return _normal(rng, (batch, length, heads, 64), 1.0).astype(dtype)

    cache = [(draw(), draw()) for _ in range(layers)]
    tokens = jnp.asarray(rng.integers(0, vocab, (batch, 1), dtype=np.int32))

    def step(params: Any, cache: Any, tokens: Array, position: Any) -> Any:
        logits, cache = gpt(params, tokens, heads, cache, position)
        return logits[:, 0], cache

    return step, (params, cache, tokens, jnp.int32(length // 2))


def conv(x: Array, w: Array, stride: int = 1, padding: str = "SAME") -> Any:
    return lax.conv_general_dilated(
        x, w, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def max_pool(x: Array) -> Any:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def average_pool(x: Array) -> Any:
    return lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4


def cnn_train_step(
    size: int = 32, *, batch: int = 32, pixels: int = 32, classes: int = 10, seed: int = 0
) -> Workload:
    """One AdamW step of three convolutions (`size` channels and up) with batch norm and pooling."""
    rng = np.random.default_rng(seed)
    widths = [3, size, 2 * size, 4 * size]
    params = {
        "convs": [
            {
                "w": _normal(rng, (3, 3, n, m), (2 / (9 * n)) ** 0.5),
                "scale": jnp.ones(m, jnp.float32),
                "shift": jnp.zeros(m, jnp.float32),
            }
            for n, m in itertools.pairwise(widths)
        ],
        "head": {
            "w": _normal(rng, (widths[-1], classes), 0.1),
            "b": jnp.zeros(classes, jnp.float32),
        },
    }
    images = _normal(rng, (batch, pixels, pixels, 3), 1.0)
    labels = jnp.asarray(rng.integers(0, classes, batch, dtype=np.int32))

    def layer(p: Any, x: Array, stride: int = 1) -> Any:
        x = conv(x, p["w"], stride)
        x = (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5)
        return jax.nn.relu(x * p["scale"] + p["shift"])

    def loss(params: Any, images: Array, labels: Array) -> Any:
        a, b, c = params["convs"]
        x = layer(c, average_pool(layer(b, max_pool(layer(a, images)))), 2)
        log_probs = jax.nn.log_softmax(_dense(params["head"], x.mean((1, 2))))
        return -jnp.take_along_axis(log_probs, labels[:, None], 1).mean()

    def step(params: Any, state: Any, images: Array, labels: Array) -> Any:
        value, grads = jax.value_and_grad(loss)(params, images, labels)
        return (*_adamw(params, grads, state), value)

    return step, (params, _adamw_state(params), images, labels)


def gpt_train_step_bf16() -> Workload:
    return gpt_train_step(dtype=jnp.bfloat16)
