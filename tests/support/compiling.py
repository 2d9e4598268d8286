"""Runs a function in compiled code wherever that is possible, or not at all."""

import contextlib
import os
from unittest import mock

import jax

import jax_ops as jo
from jax_ops.fusion import costs


def engine_only():
    return mock.patch.dict(os.environ, JAX_OPS_COMPILE="0")


@contextlib.contextmanager
def always_compiling():
    with mock.patch.object(costs, "is_worth_compiling", return_value=True):
        yield


def lowered(function, *args, strict=True):
    """A new function each time, which no cache holds."""
    return jax.jit(jo.fuse(lambda *xs: function(*xs), strict=strict)).lower(*args)


def compiled(function, *args, strict=True, calls=1):
    """The results, from so many calls of compiled code and nothing else. None allows anything."""
    with always_compiling():
        program = lowered(function, *args, strict=strict)
    if calls is not None:
        text = program.as_text()
        assert text.count("@jax_ops_compiled(") == text.count("custom_call @") == calls
        assert "stablehlo.while" not in text
    return program.compile()(*args)


def by_engine(function, *args):
    with engine_only():
        program = lowered(function, *args)
    assert "jax_ops_compiled" not in program.as_text()
    return program.compile()(*args)
