"""GPT-2 in plain `jax.numpy`, with a cache of keys and values. Nothing here knows of jax_ops."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Weights(NamedTuple):
    tokens: Any
    positions: Any
    layers: dict[str, Any]  # Each array has the layers as its first axis.
    last_norm: tuple[Any, Any]


_HEAD_WIDTH = 64


def download(name):
    """The weights and the tokenizer of a model on the Hugging Face Hub."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    depth = json.loads(Path(hf_hub_download(name, "config.json")).read_text())["n_layer"]
    stored = load_file(hf_hub_download(name, "model.safetensors"))
    arrays = {key.removeprefix("transformer."): x for key, x in stored.items()}
    layers = {
        key: np.stack([arrays[f"h.{layer}.{key}"] for layer in range(depth)])
        for key in _layer_shapes(width=1)
    }
    last_norm = arrays["ln_f.weight"], arrays["ln_f.bias"]
    weights = Weights(arrays["wte.weight"], arrays["wpe.weight"], layers, last_norm)
    return weights, Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()


def random_weights(vocabulary=256, width=_HEAD_WIDTH, depth=2):
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32) / 4

    layers = {key: normal(depth, *shape) for key, shape in _layer_shapes(width).items()}
    last_norm = normal(width), normal(width)
    return Weights(normal(vocabulary, width), normal(1024, width), layers, last_norm)


def _layer_shapes(width):
    weights = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
    }
    biases = {f"{name}.bias": shape[-1:] for name, shape in weights.items()}
    return {f"{name}.weight": shape for name, shape in weights.items()} | biases


def split_among(mesh, weights):
    """Each device gets some of the hidden units, so their outputs are summed across devices."""
    (axis,) = mesh.axis_names
    specs = {
        "mlp.c_fc.weight": jax.P(None, None, axis),
        "mlp.c_fc.bias": jax.P(None, axis),
        "mlp.c_proj.weight": jax.P(None, axis, None),
    }
    whole = jax.device_put(weights._replace(layers={}), jax.NamedSharding(mesh, jax.P()))
    return whole._replace(
        layers={
            key: jax.device_put(x, jax.NamedSharding(mesh, specs.get(key, jax.P())))
            for key, x in weights.layers.items()
        }
    )


def empty_cache(weights, batch, capacity):
    depth, width = weights.layers["ln_1.bias"].shape
    return jnp.zeros((depth, 2, batch, width // _HEAD_WIDTH, capacity, _HEAD_WIDTH), np.float32)


def _normalize(x, scale, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale + bias


def forward(weights, cache, tokens, start, padding):
    """The logits that follow the last token of each row, and the cache with the tokens in it.

    `tokens` go into the cache from slot `start` on. The first `padding[row]` slots are masked.
    """
    batch, length = tokens.shape
    slots, keys = start + jnp.arange(length), jnp.arange(cache.shape[-2])
    # Padding sees itself alone, so that no row of scores is empty.
    first_seen = jnp.minimum(padding[:, None], slots)[:, None, :, None]
    is_seen = (keys >= first_seen) & (keys <= slots[:, None])

    def layer(x, own):
        parameters, cached = own

        def pair(name):
            return parameters[f"{name}.weight"], parameters[f"{name}.bias"]

        def dense(name, x, **options):
            matrix, bias = pair(name)
            return jnp.matmul(x, matrix, **options) + bias

        heads = dense("attn.c_attn", _normalize(x, *pair("ln_1")))
        heads = heads.reshape(batch, length, 3, -1, _HEAD_WIDTH).transpose(2, 0, 3, 1, 4)
        cached = jax.lax.dynamic_update_slice_in_dim(cached, heads[1:], start, 3)
        scores = heads[0] @ cached[0].mT / _HEAD_WIDTH**0.5
        attended = jax.nn.softmax(jnp.where(is_seen, scores, -jnp.inf)) @ cached[1]
        x += dense("attn.c_proj", attended.transpose(0, 2, 1, 3).reshape(x.shape))

        hidden = jax.nn.gelu(dense("mlp.c_fc", _normalize(x, *pair("ln_2"))))
        whole = None if jax.typeof(hidden).sharding.mesh.empty else jax.P()
        return x + dense("mlp.c_proj", hidden, out_sharding=whole), cached

    x = weights.tokens[tokens] + weights.positions[jnp.maximum(slots - padding[:, None], 0)]
    x, cache = jax.lax.scan(layer, x, (weights.layers, cache))
    return _normalize(x[:, -1], *weights.last_norm) @ weights.tokens.T, cache
