"""The kernels of row functions compile with NVRTC, and give the CPU's bits on the host."""

import re

import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from exact_ptx import compile_exactly
from host import launches
from jax_ops.core import dtypes
from jax_ops.primitives.rows import ROW_KINDS
from jax_ops.primitives.rows_calls import Mode, Role
from reduction_cases import encoded
from sanitized import check_sanitized
from support.helpers import FULL
from support.row_functions import operands


def case(name, mode, dtype, rows, length, axis=1, stage=None, totals=None):
    kind, (x, direction) = ROW_KINDS[name, mode], operands(dtype, rows, length)
    given = {Role.INPUT: x, Role.MASK: direction > -0.5}
    if mode is not Mode.VALUE:
        given[Role.DIRECTION] = direction if kind.call.has_elements(Role.DIRECTION) else x[:, :1]
    if name in ("standardize", "var", "std"):
        given[Role.CONSTANT] = np.ones((rows, 1), dtypes.accumulator(x.dtype))
    if totals is not None:
        given[Role.TOTALS] = totals

    def function(*arrays):
        return kind.apply_to(dict(zip(given, arrays, strict=True)), (axis,), stage)

    return encoded(function, *(np.ascontiguousarray(a if axis else a.T) for a in given.values()))


def stages(rows, length):
    """Those of one piece, which counts twice in the totals."""
    first = case("softmax", Mode.VALUE, "f4", rows, length, stage=0)
    maxima = first.expected[0]
    second = case("softmax", Mode.VALUE, "f4", rows, length, stage=1, totals=np.tile(maxima, 2))
    both = np.tile(np.hstack([maxima, second.expected[0]]), 2)
    return first, case("softmax", Mode.VALUE, "f4", rows, length, stage=2, totals=both)


def test_same_bits_as_the_cpu(tmp_path):
    cases = {
        "a thread to a row": case("softmax", Mode.VALUE, "f4", 30, 5),
        "a team to a row": case("softmax", Mode.VALUE, "f4", 10, 300),
        "columns, longer than the stash": case("softmax", Mode.VALUE, "f4", 20, 200, axis=0),
        "blocks share a row": case("softmax", Mode.VALUE, "f4", 1, 17_000),
    }
    cases["first stage"], cases["last stage"] = stages(1, 17_000)
    if FULL:
        cases["blocks share a derivative"] = case("var", Mode.TANGENT, "f8", 1, 17_000)
        for turn, (name, mode) in enumerate(ROW_KINDS):
            for dtype in (dtypes.NARROW[turn % 4], dtypes.FLOAT32, dtypes.FLOAT64):
                cases[f"{name} {mode.name} {dtype}"] = case(name, mode, dtype, 20, 70, turn % 2)
        many_axes = np.arange(3**7, dtype="f4").reshape([3] * 7)
        cases["many axes"] = encoded(
            lambda x: jo.softmax(jo.view(x)[(slice(2),) * 7], range(1, 7)), many_axes
        )
    assert len(launches(cases["blocks share a row"])) == 3
    check_sanitized(cases, tmp_path)


@pytest.mark.parametrize("architecture", [80, 90, 100] if FULL else [90])
def test_the_kernels_compile_exactly(architecture):
    chosen = [("log_softmax", Mode.COTANGENT, jnp.bfloat16)]
    if FULL:
        chosen += [(*key, dtype) for key in ROW_KINDS for dtype in ("f4", "f8")]
    sources = {launches(case(*each, 2, 2))[0].source for each in chosen}
    ptx = compile_exactly(sorted(sources), architecture)
    assert not re.search(r"\b(?:div|rem)\.[su]64", ptx), "indices are divided by multiplying"


def test_a_new_shape_needs_no_new_kernel():
    shapes = [(2, 2, 1), (3, 9000, 1), (40, 300, 0)]
    cases = [case("std", Mode.VALUE, "f4", *shape) for shape in shapes]
    assert len({launch.source for each in cases for launch in launches(each)}) == 1
