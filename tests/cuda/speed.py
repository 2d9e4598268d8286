"""Times the work that has a target on a GPU, beside XLA: `python tests/cuda/speed.py`.

`python -m jax_ops bench` has the elementwise ops. With `--small` this runs anywhere in seconds,
which checks the script and measures nothing.
"""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np

import jax_ops as jo
from jax_ops.timing import take_turns

SMALL = "--small" in sys.argv
SIDE, MATRIX, WIDTH, TURNS = (64, 32, 16, 3) if SMALL else (8192, 4096, 768, 1000)

strict = functools.partial(jo.fuse, strict=True)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(dtype)


def gpt_step():
    def block(x, layer):
        qkv, out, up, down = layer
        q, k, v = jnp.moveaxis((jax.nn.standardize(x) @ qkv).reshape(*x.shape[:2], 3, 4, -1), 2, 0)
        x = x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ out
        return x + jax.nn.gelu(jax.nn.standardize(x) @ up) @ down

    def loss(layers, x):
        return jnp.mean(functools.reduce(block, layers, x) ** 2)

    shapes = [(1, 3), (1, 1), (1, 4), (4, 1)]
    layer = [0.02 * normal(rows * WIDTH, columns * WIDTH) for rows, columns in shapes]
    return jax.value_and_grad(loss), [layer] * 2, normal(8, SIDE // 16, WIDTH)


def small_calls(tanh):
    return lambda x: jax.lax.fori_loop(0, TURNS, lambda _, y: tanh(y), x)


def contests():
    """Each has a name, its target, ours, what that is compared with, and the operands."""
    x, rows = normal(SIDE, SIDE), normal(SIDE * 8, SIDE // 8)
    for op in (jo.sum, jo.max):
        for axis in (0, 1):
            # A copy moves twice the bytes that a reduction reads, so it gets half the elements.
            name = f"{op.__name__} over axis {axis}, beside a copy"
            yield name, 0.85, functools.partial(op, axis=axis), lambda x: -x[: SIDE // 2], x
    for name in ("softmax", "standardize"):
        stock = getattr(jax.nn, name)
        yield f"jo.{name}", 0.9, getattr(jo, name), stock, rows
        yield f"strict jax.nn.{name}", 0.9, strict(stock), stock, rows
    for dtype, target in ((np.float32, 0.8), (np.float64, 0.4)):
        a = normal(MATRIX, MATRIX, dtype=dtype)
        yield f"matmul in {a.dtype}", target, jo.matmul, jnp.matmul, a, a
    step, *operands = gpt_step()
    yield "a strict GPT step", 0.6, strict(step), step, *operands
    yield "a loop of small calls", 0.7, small_calls(jo.tanh), small_calls(jnp.tanh), normal(256)


def main():
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    print(jax.devices()[0].device_kind)
    for name, target, ours, theirs, *operands in contests():
        operands = jax.device_put(operands)
        sides = {"ours": ours, "theirs": theirs}
        rounds = take_turns({k: functools.partial(jax.jit(f), *operands) for k, f in sides.items()})
        print(f"{name:<36}{rounds.ratio('theirs', 'ours'):6.2f}x   target {target}x", flush=True)


if __name__ == "__main__":
    main()
