"""Translates JAX's default generator, which gives element i the Threefry of its key and of i."""

import math
from typing import Any

import jax
import numpy as np

from jax_ops.compiler.values import Value
from jax_ops.core.layout import Shape
from jax_ops.fusion.compiled.translation import BY_NAME, UINT32, Parts, Translator, translates
from jax_ops.fusion.graph import Step
from jax_ops.fusion.rules.rule import Declined

_UINT64 = np.dtype(np.uint64)


def _threefry(t: Translator, *words: Value | int) -> Parts:
    return t.b.map("threefry_first", *words), t.b.map("threefry_second", *words)


BY_NAME["threefry2x32"] = lambda t, step, operands: [
    (word,) for word in _threefry(t, *(x for (x,) in operands))
]


def _draw(t: Translator, keys: Parts, shape: Shape) -> Parts:
    """Two words for each element. `shape` starts with that of the keys."""
    rank = len(keys[0].shape)
    count = math.prod(shape[rank:])
    if not jax.config.values.get("jax_threefry_partitionable", True) or count >= 2**32:
        raise Declined("we compile the partitionable generator, for under 2^32 numbers")
    numbers = t.b.reshape(t.b.iota((count,), 0, UINT32), shape[rank:])
    return _threefry(t, *(t.b.spread(word, shape, range(rank)) for word in keys), 0, numbers)


@translates("random_bits")
def _bits(t: Translator, keys: Parts, *, step: Step, result: Any) -> Parts:
    params = step.eqn.params
    if params.get("num_streams", 1) != 1 or params.get("order") is not None:
        raise Declined("we draw one stream, in the default order")
    high, low = _draw(t, keys, result.shape)
    if result.dtype != _UINT64:
        return (t.b.cast(t.b.map("bitwise_xor", high, low), result.dtype),)
    shifted = t.b.map("left_shift", t.b.cast(high, _UINT64), 32)
    return (t.b.map("bitwise_or", shifted, t.b.cast(low, _UINT64)),)


@translates("random_split")
def _split(t: Translator, keys: Parts, *, result: Any) -> Parts:
    return _draw(t, keys, result.shape)


@translates("random_fold_in")
def _fold_in(t: Translator, keys: Parts, messages: Parts) -> Parts:
    return _threefry(t, *keys, 0, t.b.cast(messages[0], UINT32))


@translates("random_seed")
def _seed(t: Translator, seeds: Parts) -> Parts:
    (seed,) = seeds
    return t.b.cast(t.b.map("shift_right_logical", seed, 32), UINT32), t.b.cast(seed, UINT32)


@translates("random_wrap")
def _wrap(t: Translator, words: Parts) -> Parts:
    return t.unpacked(words[0], 2)


@translates("random_unwrap")
def _unwrap(t: Translator, keys: Parts) -> Parts:
    return (t.packed(keys),)


@translates("random_clone")
def _clone(t: Translator, keys: Parts) -> Parts:
    return keys
