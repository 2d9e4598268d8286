"""The ops that round nothing, against NumPy, and every op against its twin."""

import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.catalog import ENTRIES
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")

ELEMENTWISE = [op for op in OPS.values() if op.name != "astype"]


def run_in_each_dtype(function, inputs):
    """One compilation for all the dtypes."""
    return jax.jit(lambda inputs: [function(*operands) for operands in inputs])(inputs)


def exact_dtypes(op):
    return [d for d in op.dtypes if d not in dtypes.INEXACT or op.bound is None]


@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if exact_dtypes(op)], ids=str)
def test_against_numpy(op):
    inputs = [samples.varied_operands(op, dtype, 1000) for dtype in exact_dtypes(op)]
    for operands, got in zip(inputs, run_in_each_dtype(op.function, inputs), strict=True):
        with np.errstate(all="ignore"):
            want = ENTRIES[op.name].in_numpy(*operands)
        assert_same_bits(got, want, operands)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("name", ["floor_divide", "fmod", "remainder", "left_shift", "right_shift"])
def test_every_pair_of_bytes(name, dtype):
    operands = np.indices((256, 256)).astype(dtype)
    with np.errstate(all="ignore"):
        assert_same_bits(getattr(jo, name)(*operands), getattr(np, name)(*operands), operands)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", ["floor_divide", "fmod", "remainder", "nextafter"])
def test_float_division_and_neighbours_are_numpys(name, dtype):
    operands = samples.varied_operands(OPS[name], np.dtype(dtype), 20_000)
    with np.errstate(all="ignore"):
        want = getattr(np, name)(*operands)
    if name == "nextafter":  # Between zeros, NumPy's float16 gives x where IEEE 754 gives y.
        want = np.where(operands[0] == operands[1], operands[1], want)
    assert_same_bits(getattr(jo, name)(*operands), want, operands)


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_logic_treats_any_nonzero_as_true(dtype):
    x = samples.special_values(dtype)
    assert_same_bits(jo.logical_not(x), x.astype(np.float64) == 0)
    assert_same_bits(jo.where(x, True, False), x.astype(np.float64) != 0)


def test_clip_takes_either_limit():
    x = np.arange(5, dtype=np.float32)
    for limits in [{"min": 1}, {"max": 3}, {"min": 1, "max": 3}, {"min": 3, "max": 1}, {}]:
        assert_same_bits(jo.clip(x, **limits), jo.reference.clip(x, **limits))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("op", ELEMENTWISE, ids=str)
def test_against_the_twin(op):
    """XLA is no oracle for last digits, so this only shows that the two mean the same."""
    chosen = [d for d in op.dtypes if d.name in {"bool", "int32", "uint8", "float64", "complex128"}]
    inputs = [samples.typical_operands(op, dtype, 500) for dtype in chosen]
    if op.name == "pow":  # JAX leaves negative integer exponents undefined.
        inputs = [[x, abs(y) if y.dtype.kind == "i" else y] for x, y in inputs]
    ours, theirs = (run_in_each_dtype(f, inputs) for f in (op.function, op.reference))
    assert ours
    rtol = 1e-5 if op.name == "betaln" else 1e-11  # JAX's own is that far from MPFR's.
    for got, want in zip(ours, theirs, strict=True):
        if got.dtype in dtypes.INEXACT:
            np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-14, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)
