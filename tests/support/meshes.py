"""Meshes of the four host devices, and what a program compiles to on them."""

import math
import re

import jax
import numpy as np
from jax.sharding import AxisType

from jax_ops.checks import samples

_COLLECTIVE = r" (all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute)[-a-z]*\("

KINDS = {
    "auto": (AxisType.Auto, AxisType.Auto),
    "explicit": (AxisType.Explicit, AxisType.Explicit),
    "mixed": (AxisType.Explicit, AxisType.Auto),
}


def make_mesh(kind, shape=(2, 2)):
    return jax.make_mesh(shape, ("x", "y"), KINDS[kind], devices=jax.devices("cpu"))


def put(array, mesh, *spec):
    return jax.device_put(array, jax.NamedSharding(mesh, jax.P(*spec)))


def hidden(function):
    """Along automatic mesh axes, the function then cannot tell how its operands are sharded."""
    return lambda *operands: function(*jax.lax.optimization_barrier(operands))


def collectives(compiled):
    return re.findall(_COLLECTIVE, compiled.as_text())


def telling(shape, stream=0, dtype=np.float32):
    """Values whose sums depend on their order; and -0 and subnormals, which XLA's sums lose."""
    size = int(np.prod(shape))
    values = samples.uniform(np.dtype(dtype), -4, 4, size, stream)
    if jax.dtypes.issubdtype(dtype, np.inexact):
        tiny = jax.dtypes.finfo(dtype).smallest_subnormal
        values[stream % 3 :: 5], values[stream % 2 :: 7] = -0.0, tiny
    return values.reshape(shape)


def traffic(compiled):
    """Each collective, with the bytes of its result on one device."""
    found = []
    for results, name in re.findall(rf" = (.*?){_COLLECTIVE}", compiled.as_text()):
        arrays = re.findall(r"[a-z](\d*)\[([\d,]*)\]", results)
        sizes = [
            int(bits or 8) // 8 * math.prod(map(int, filter(None, shape.split(","))))
            for bits, shape in arrays
        ]
        found.append((name, sum(sizes)))
    return sorted(found)
