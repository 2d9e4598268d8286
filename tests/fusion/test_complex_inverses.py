"""Under `fuse`, the complex inverses and `sign` keep JAX's side of each cut, and its zeros."""

import functools
import itertools

import jax
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from forced import assert_like_jit
from support.compiling import engine_only
from support.helpers import FULL, assert_same_bits, float_work

strict = functools.partial(jo.fuse, strict=True)
NAMES = ["asin", "acos", "atan", "asinh", "acosh", "atanh", "sign"]


def grid(*sizes):
    parts = [sign * size for size in sizes for sign in (1, -1)]
    return np.array(list(itertools.starmap(complex, itertools.product(parts, parts))), np.complex64)


@pytest.mark.parametrize("is_strict", [True, False] if FULL else [True])
def test_they_keep_jaxs_edge_values(is_strict):
    def edges(finite, anything):
        # Beside a NaN or an infinity, XLA's inverse tangents have stray values. Ours are Annex G's.
        tangents = [lax.atan(finite), lax.atanh(finite)]
        others = [lax.asin, lax.acos, lax.asinh, lax.acosh, lax.sign]
        return tangents + [function(anything) for function in others]

    fuse = functools.partial(jo.fuse, strict=is_strict)
    assert_like_jit(fuse, edges, grid(0.0, 0.5, 1, 2), grid(0.0, 0.5, 1, 2, np.inf))


def test_strict_mode_runs_them_and_their_gradients_in_our_kernels():
    z = grid(0.3, 1.7)

    def values(z):
        return [getattr(lax, name)(z) for name in NAMES]

    gradient = jax.grad(lambda z: sum(values(z)).real.sum())
    with engine_only():
        lowered = jax.jit(strict(lambda z: (values(z), gradient(z)))).lower(z)
    assert float_work(lowered.as_text()) == set()
    got, slopes = lowered.compile()(z)
    assert_same_bits(got, [getattr(jo, name)(z) for name in NAMES])
    np.testing.assert_allclose(slopes, jax.jit(gradient)(z), rtol=1e-5)
