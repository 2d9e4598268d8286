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
    return _compiled(sources, architecture).ptx


def _compiled(sources, architecture):
    cubin, ptx, _ = compiled = cuda.compile_source("".join(sources), architecture)
    assert cubin.startswith(b"\x7fELF")
    assert ptx.count(".entry") == len(sources)
    assert not set(INEXACT.findall(ptx))
    return compiled


def entry_of(ptx):
    """The body of the one kernel, without the functions that it calls on its rare paths."""
    (body,) = re.findall(r"\.entry .*?^}$", ptx, re.S | re.M)
    return body


WIDE_LOAD = re.compile(r"ld\.global(?:\.nc)?\.(?:v4\.[ubf]32|v2\.[ubf]64)")
WIDE_STORE = re.compile(r"st\.global\.(?:v4\.[ubf]32|v2\.[ubf]64)")


def lean_common_path(source):
    """The kernel's body, which must have no local memory, spill or division of 64-bit integers."""
    _, ptx, report = _compiled([source], 90)
    body = entry_of(ptx)
    (name,) = re.findall(r"\.entry (\w+)", body)
    (spilled,) = re.findall(rf"properties for {name}\n.*?(\d+) bytes spill stores", report)
    assert spilled == "0", report
    slow = re.findall(r"(?:ld|st)\.local|(?:div|rem)\.[su]64", body)
    assert not slow, slow
    return body
