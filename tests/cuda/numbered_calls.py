"""As many distinct kernels as a test of the queue or the cache needs."""

import numpy as np

from jax_ops.core.layout import Layout
from jax_ops.native import cuda, targets
from jax_ops.native.program import Program

UINT16 = np.dtype(np.uint16)


def numbered_call(number):
    """A call whose kernel is that of no other number, and of no other test."""
    program, value = Program([UINT16]), 0
    for digit in f"{number:b}":
        value = program.apply("add" if digit == "1" else "multiply", [value, 0], UINT16)
    words = program.encode([value], [Layout.dense((2,)).words(1)]).tolist()
    buffers = [cuda.Buffer(0, "uint16", (2,))]
    return cuda.Call(targets.ELEMENTWISE, words, buffers, buffers)
