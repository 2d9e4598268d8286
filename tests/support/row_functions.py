"""Every row function with its first derivatives, for tests that compare two ways to run them."""

import functools

import jax
import numpy as np

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.entries.rows import derivative, hard_rows
from jax_ops.primitives.rows_calls import FUNCTIONS, REDUCTIONS
from support.helpers import assert_same_bits


def operands(dtype, rows, length):
    """Hard rows, and a direction for them."""
    dtype = np.dtype(dtype)
    direction = samples.uniform(dtype, -1, 1, rows * length, 5).reshape(rows, length)
    return hard_rows(dtype, rows, length), direction


def everything(x, direction, where=None, *, axis=-1, names=FUNCTIONS, library=jo):
    """By name: the value, tangent and cotangent. A reduction keeps its axes."""
    results = {}
    for name in names:
        options = {"keepdims": True} if name in REDUCTIONS else {}
        function = functools.partial(getattr(library, name), axis=axis, where=where, **options)
        value, tangent = jax.jvp(function, [x], [direction])
        if name in REDUCTIONS:
            cotangent = jax.numpy.full_like(value, 0.75)
        else:
            cotangent = jo.contiguous(direction)
        results[name] = value, tangent, derivative(function, "cotangent", x, cotangent)
    return results


def assert_all_same_bits(got, wanted, arrange=lambda y: y):
    """`arrange` takes each array of `got` to the form of `wanted`."""
    for name, arrays in wanted.items():
        for quantity, own, want in zip(
            ("value", "tangent", "cotangent"), got[name], arrays, strict=True
        ):
            try:
                assert_same_bits(arrange(np.asarray(own)), want)
            except AssertionError as error:
                error.add_note(f"in the {quantity} of {name}")
                raise
