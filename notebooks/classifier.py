"""Trains a small classifier on three spirals, and prints a hash of its final weights.

`python classifier.py` uses jax_ops in strict mode, and `python classifier.py stock` plain JAX. The
batch is sharded over all devices.
"""

import functools
import hashlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jax_ops

POINTS, CLASSES, WIDTH, STEPS = 768, 3, 32, 300
Layers = list[tuple[Array, Array]]


def make_problem() -> tuple[Layers, Array, Array]:
    """From uniform numbers and our ops, since NumPy's own functions differ between machines."""
    jo, generator = jax_ops, np.random.default_rng(0)

    def normal(scale: float, *shape: int) -> Array:
        uniform = (2 * generator.random(shape) - 1).astype(np.float32)
        return jo.multiply(jo.erfinv(uniform), scale * 2**0.5)

    labels = np.arange(POINTS) % CLASSES
    radius = generator.random(POINTS)
    angle = jo.add(
        (5 * radius + 2 * np.pi / CLASSES * labels).astype(np.float32), normal(0.2, POINTS)
    )
    points = jo.multiply(jnp.stack([jo.cos(angle), jo.sin(angle)], 1), np.float32(radius[:, None]))
    shapes = (2, WIDTH), (WIDTH, WIDTH), (WIDTH, CLASSES)
    layers = [(normal(0.5, *shape), normal(0.1, shape[1])) for shape in shapes]
    return layers, points, jnp.asarray(labels[:, None] == np.arange(CLASSES))


def logits(ops: Any, layers: Layers, x: Array) -> Array:
    """`ops` is `jax_ops` or `jax.numpy`."""
    for weights, bias in layers:
        result: Array = ops.add(ops.matmul(x, weights), bias)
        x = ops.tanh(result)
    return result


def step(ops: Any, layers: Layers, velocity: Layers, points: Array, is_label: Array) -> Any:
    """Gradient descent with momentum, on the cross-entropy."""

    def loss(layers: Layers) -> Any:
        scores = logits(ops, layers, points)
        scores = ops.subtract(scores, jax.lax.stop_gradient(ops.max(scores, 1, keepdims=True)))
        chosen = ops.sum(ops.where(is_label, scores, 0), 1)
        return ops.mean(ops.subtract(ops.log(ops.sum(ops.exp(scores), 1)), chosen))

    value, gradient = jax.value_and_grad(loss)(layers)
    velocity = jax.tree.map(lambda v, g: ops.add(ops.multiply(v, 0.9), g), velocity, gradient)
    layers = jax.tree.map(lambda w, v: ops.subtract(w, ops.multiply(v, 0.1)), layers, velocity)
    return layers, velocity, value


def train(ops: Any, compile: Callable[..., Any]) -> tuple[Layers, list[float]]:
    layers, *batch = make_problem()
    mesh = jax.make_mesh((jax.device_count(),), ("batch",), (jax.sharding.AxisType.Auto,))
    batch = jax.device_put(batch, jax.NamedSharding(mesh, jax.P("batch")))
    update = compile(functools.partial(step, ops))
    velocity, losses = jax.tree.map(jnp.zeros_like, layers), []
    for _ in range(STEPS):
        layers, velocity, value = update(layers, velocity, *batch)
        losses.append(float(value))
    return layers, losses


def digest(layers: Layers) -> str:
    weights = b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(layers))
    return hashlib.sha256(weights).hexdigest()[:16]


if __name__ == "__main__":
    is_stock = sys.argv[1:] == ["stock"]
    trained, _ = train(jnp, jax.jit) if is_stock else train(jax_ops, jax_ops.fuse(strict=True))
    print(digest(trained))
