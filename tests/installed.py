"""What `.ci/full install` runs on each installed copy, from outside the checkout."""

import sys
from importlib import metadata
from pathlib import Path

import jax
import numpy as np

import jax_ops as jo
from jax_ops.checks import digest
from jax_ops.checks.catalog import ENTRIES
from jax_ops.core import dtypes

assert Path(jo.__file__).is_relative_to(sys.prefix), jo.__file__
assert metadata.version("jax_ops") == jo.__version__
assert {"py.typed", "__init__.pyi", "LICENSE"} <= {path.name for path in metadata.files("jax_ops")}

x = np.linspace(-1.5, 1.5, 1_000_000, dtype=np.float32)
slopes = jax.jit(jax.vmap(jax.grad(jo.tan)))(x)
np.testing.assert_array_max_ulp(slopes, (np.cos(x.astype(float)) ** -2).astype(x.dtype), 4)

for name in ("tan", "sum", "cumsum", "segment_sum", "matmul"):  # One of each kind of call.
    found = digest.compute(ENTRIES[name], [dtypes.FLOAT32])
    assert found["float32"] == digest.shipped()[name]["float32"], name
print(f"jax_ops {jo.__version__} works with jax {jax.__version__}.")
