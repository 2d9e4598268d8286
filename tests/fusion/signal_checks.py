"""What the tests of convolutions, windows and Fourier transforms all ask of a definition."""

import functools
import re

import jax
import numpy as np

import jax_ops as jo
from support.helpers import FULL, assert_same_bits
from support.meshes import KINDS, collectives, make_mesh, put

strict = functools.partial(jo.fuse, strict=True)

MESH_KINDS = list(KINDS) if FULL else ["mixed"]

_ARITHMETIC = "add|subtract|multiply|divide|sine|cosine|dot_general|convolution|fft|reduce_window"


def seeds(quick, full):
    return range(full if FULL else quick)


def whole_numbers(rng, shape, dtype=np.float32, limit=4):
    """Short sums of their products are exact, so every order of summation gives one result."""
    x = rng.integers(-limit, limit + 1, shape)
    if np.issubdtype(dtype, np.complexfloating):
        x = x + 1j * rng.integers(-limit, limit + 1, shape)
    return np.asarray(x).astype(dtype)


def assert_equal_to_jit(function, *args):
    got, want = strict(function)(*args), jax.jit(function)(*args)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert jax.typeof(ours) == jax.typeof(theirs)
        np.testing.assert_array_equal(*(np.asarray(x).astype(complex) for x in (ours, theirs)))


def with_cotangents(function):
    """Also gives the cotangents of the operands, for a cotangent of small whole numbers."""

    def both(*args):
        y, transpose = jax.vjp(function, *args)
        return y, transpose(whole_numbers(np.random.default_rng(1), y.shape, y.dtype, 2))

    return both


def assert_stays_sharded(kind, function, x, *others):
    """With the first axis of x cut in four, nothing is gathered and no bit changes."""
    mesh, fused = make_mesh(kind), strict(function)
    with jax.set_mesh(mesh):
        sharded = put(x, mesh, ("x", "y"))
        compiled = jax.jit(fused).lower(sharded, *others).compile()
        results = compiled(sharded, *others)
    assert collectives(compiled) == []
    jax.tree.map(assert_same_bits, results, fused(x, *others))


def lowered_text(function, *args, platform="cpu"):
    return jax.jit(strict(function)).trace(*args).lower(lowering_platforms=(platform,)).as_text()


def assert_runs_in_our_cuda_kernels(function, *args):
    text = lowered_text(function, *args, platform="cuda")
    assert "custom_call @jax_ops" in text
    assert not re.findall(rf"stablehlo\.(?:{_ARITHMETIC})\b.*[<x]b?f\d\d", text)


def normwise_error(got, exact):
    return np.linalg.norm((np.asarray(got) - exact).ravel()) / np.linalg.norm(exact.ravel())
