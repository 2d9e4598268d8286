"""Compares `fuse` with `jax.jit`, with all that can be in the engine, and then compiled."""

import contextlib
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from jax_ops.fusion import costs
from support.compiling import always_compiling, engine_only


@contextlib.contextmanager
def regions_forced():
    with engine_only(), mock.patch.object(costs, "choose", lambda steps, *_: costs.Verdict(steps)):
        yield


def assert_like_jit(fuse, function, *args, tolerance=1e-6, without_pass=""):
    """The same types, NaNs, infinities and signs of zero, and other values within the tolerance.

    `without_pass` names a pass of XLA's that would spoil the expected result.
    """
    want = jax.jit(function, compiler_options={"xla_disable_hlo_passes": without_pass})(*args)
    for forcing in (regions_forced, always_compiling):
        with forcing():
            got = fuse(lambda *xs: function(*xs))(*args)  # A new function, which no cache holds.
        _assert_alike(got, want, tolerance)


def _assert_alike(got, want, tolerance):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for (path, ours), theirs in zip(
        jax.tree.leaves_with_path(got), jax.tree.leaves(want), strict=True
    ):
        where = f"result {jax.tree_util.keystr(path)}"
        assert jax.typeof(ours) == jax.typeof(theirs), where
        if not jnp.issubdtype(ours.dtype, jnp.inexact):
            np.testing.assert_array_equal(ours, theirs, where)
            continue
        ours, theirs = (
            np.asarray(x, np.complex128).reshape(-1).view(float) for x in (ours, theirs)
        )
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance / 100, err_msg=where)
        zeros = (ours == 0) & (theirs == 0)
        np.testing.assert_array_equal(np.signbit(ours) & zeros, np.signbit(theirs) & zeros, where)
