"""Runs cases on host-built kernels: `emulate.py LIBRARY CASES RESULTS`, the last two pickles.

This is a process of its own because AddressSanitizer must be loaded first.
"""

import ctypes
import pickle
import sys
from pathlib import Path

import numpy as np

from host import launches

libc = ctypes.CDLL(None)


def allocate(like):
    """An aligned array with not a byte to spare, full of a pattern that shows unwritten parts."""
    size, address = like.size * like.dtype.itemsize, ctypes.c_void_p()
    assert libc.posix_memalign(ctypes.byref(address), 256, ctypes.c_size_t(size)) == 0
    ctypes.memset(address, 0xA5, size)
    raw = (ctypes.c_char * size).from_address(address.value)
    return np.frombuffer(raw, like.dtype).reshape(like.shape)


def run_blocks(library, launch, begin, end):
    parameter = (ctypes.c_uint64 * len(launch.arguments))(*launch.arguments)
    getattr(library, f"run_{launch.name}")(parameter, begin, end)


def run_case(library, case):
    inputs, results = [allocate(x) for x in case.inputs], [allocate(x) for x in case.results]
    for array, values in zip(inputs, case.inputs, strict=True):
        array[...] = values
    for operand, result in case.aliases.items():
        results[result] = inputs[operand]
    for launch in launches(case, [x.ctypes.data for x in (*inputs, *results)]):
        run_blocks(library, launch, 0, launch.blocks)
    return results


if __name__ == "__main__":
    kernels = ctypes.CDLL(sys.argv[1])
    cases = pickle.loads(Path(sys.argv[2]).read_bytes())
    results = {name: run_case(kernels, case) for name, case in cases.items()}
    Path(sys.argv[3]).write_bytes(pickle.dumps(results))
