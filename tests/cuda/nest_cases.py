"""Strict functions of which all is one nest on CUDA, with their operands."""

import jax
import jax.numpy as jnp
import numpy as np

from jax_ops.checks import samples


def normal(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def layer_norm(x, scale):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + 1e-5) * scale, variance[..., 0]


def softmax_gradient(x, cotangent):
    return jax.vjp(jax.nn.softmax, x)[1](cotangent)


def less_its_sum(x):
    total = x.sum(1)
    return total, x - total[:, None]


def nearest(points, centres):
    distances = jnp.abs(points[:, None] - centres)
    least = distances.min(1)
    return least, (distances - least[:, None]).sum(1)


def masked(shape):
    return np.where(np.tri(*shape, dtype=bool), normal("f4", *shape), -np.inf).astype("f4")


def hard(dtype, rows, length):
    return samples.hard_terms(np.dtype(dtype), rows, length)


NESTS = {
    "softmax": lambda: (jax.nn.softmax, masked((19, 128))),
    "softmax-ragged": lambda: (jax.nn.softmax, normal("f4", 3, 1, 5, 37)),
    "softmax-long": lambda: (jax.nn.softmax, normal("f4", 2, 4095)),
    "softmax-columns": lambda: (lambda x: jax.nn.softmax(x, 1), normal("f8", 9, 5, 31)),
    "softmax-gradient": lambda: (softmax_gradient, normal("f4", 9, 50), normal("f4", 1, 9, 50)[0]),
    "layer-norm": lambda: (layer_norm, normal("f4", 5, 768), normal("f4", 768)),
    "layer-norm-transposed": lambda: (
        lambda x, scale: layer_norm(x.T, scale),
        normal("f8", 21, 13),
        normal("f8", 21),
    ),
    "nearest": lambda: (nearest, normal("f4", 300), normal("f4", 12)),
    "doubts-alone": lambda: (less_its_sum, hard("f4", 40, 11)),
    "doubts-in-a-warp": lambda: (less_its_sum, hard("f8", 16, 24)),
    "doubts-in-a-block": lambda: (less_its_sum, hard("f4", 8, 700)),
    "narrow-extremes": lambda: (lambda x: x * (x.max(1) - x.min(1))[:, None], hard("f2", 9, 40)),
}
