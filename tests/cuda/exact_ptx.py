"""Compiles kernels with NVRTC, and checks that IEEE 754 defines each of their instructions."""

import re

from jax_ops.native import cuda

# ptxas may contract an add or a multiply that names no rounding. The hardware's min and max differ
# from a comparison on zeros and NaN.
INEXACT = re.compile(
    r"\b\w+(?:\.\w+)*\.(?:approx|full|ftz|sat)\b\S*|\b(?:add|sub|mul|mad|min|max)(?:\.NaN)?\.f\d+"
)


def compile_exactly(sources, architecture):
    """Several kernels to a compilation, since reading the headers is much of the work."""
    cubin, ptx = cuda.compile_source("".join(sources), architecture)
    assert cubin.startswith(b"\x7fELF")
    assert ptx.count(".entry") == len(sources)
    assert not set(INEXACT.findall(ptx))
    return ptx
