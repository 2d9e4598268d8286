"""The samplers that JAX keeps as primitives, in strict mode.

They start from JAX's uniform and normal numbers, so their digests also notice a change in those.
"""

from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax import Array, random

from jax_ops.checks import samples
from jax_ops.checks.entry import Trial
from jax_ops.checks.strict import StrictEntry
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

_KEY = np.array([0, 1], np.uint32)


def _entry(name: str, sample: Callable[[Array, Array], Array], change: float) -> StrictEntry:
    """The sampler takes another method when its parameter reaches `change`."""

    def function(parameters: Array, key: Array) -> Array:
        """A key for each sample: what JAX draws for Poissons that share one varies by version."""
        keys = random.split(random.wrap_key_data(key, impl="threefry2x32"), len(parameters))
        return jax.vmap(sample)(keys, parameters)

    def digested(dtype: DType) -> Iterator[Trial]:
        parts = [samples.uniform(dtype, 0, high * change, 100) for high in (2, 100)]
        yield Trial([np.concatenate(parts), _KEY])

    def timed(dtype: DType) -> Iterator[Trial]:
        parameters = samples.uniform(dtype, change / 2, 3 * change, 10_000)
        yield Trial([parameters, _KEY], label="10000 samples")

    return StrictEntry(name, function, [dtypes.FLOAT32], digested, timed)


ENTRIES = [
    _entry("random_gamma", lambda key, shapes: random.gamma(key, shapes, dtype=shapes.dtype), 1),
    _entry("random_poisson", lambda key, rates: random.poisson(key, rates, dtype=np.int32), 10),
]
