"""The reduction of a program has the bits of the elementwise call and then the reduction."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.native import targets
from jax_ops.primitives.reduce import REDUCTIONS
from support.helpers import FULL, assert_same_bits
from support.map_reduce_cases import mapped

# Every way to read a tile, on one thread and on several.
SHAPES_AND_AXES = [
    ((), ()),
    ((5, 9), ()),
    ((70_001,), (0,)),
    ((9, 5000), (1,)),
    ((300, 200), (1,)),
    ((300, 200), (0,)),
    ((2101, 4), (1,)),
    ((2101, 15), (1,)),
    ((9000, 3), (0,)),
    ((5, 2500), (0,)),
    ((600, 1100), (0,)),
    ((40, 100, 3), (1,)),
    ((3, 900, 5), (1,)),
    ((30, 9, 49), (0, 2)),
    ((7, 9, 400), (2, 0)),
    ((600, 9, 2), (0, 2)),
    ((3, 700, 19), (0, 2)),
    ((30, 5, 9, 6), (0, 1, 3)),
    ((9, 4, 20, 3, 5), (0, 2, 4)),
    ((4, 5, 6, 7), (1, 3)),
]


def check(case):
    with jax.enable_x64():
        both = jax.jit(lambda *bases: (case.fused(*bases), case.in_two_calls(*bases)))
        assert_same_bits(*both(*case.bases))


@pytest.mark.parametrize(("shape", "axes"), SHAPES_AND_AXES, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_sums_over_any_axes(dtype, shape, axes):
    check(mapped("sum", dtype, shape, axes))


@settings(max_examples=600 if FULL else 100)
@given(
    st.sampled_from(list(REDUCTIONS)),
    st.sampled_from(dtypes.ALL),
    st.sampled_from(SHAPES_AND_AXES[1:]),
    st.sampled_from(["dense", "transposed", "reversed", "broadcast"]),
)
def test_any_reduction_dtype_and_layout(name, dtype, shape_and_axes, stored):
    name = "sum" if dtype in dtypes.COMPLEX and name in ("max", "min") else name
    check(mapped(name, dtype, *shape_and_axes, stored=stored))


@pytest.mark.parametrize(
    ("terms", "result"), [("float64", "float16"), ("float32", "int8"), ("int64", "float32")]
)
def test_the_result_may_have_another_dtype(terms, result):
    case = mapped("sum", terms, (30, 9, 49), (0, 2))
    case.options = {"dtype": result}
    check(case)


@pytest.mark.parametrize("axes", [(0,), (1,)])
def test_an_empty_loop(axes):
    check(mapped("sum", "float32", (0, 3), axes))


def test_the_terms_are_never_stored():
    case = mapped("sum", "float32", (600, 1100), (0,))
    memory = jax.jit(case.fused).lower(*case.bases).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 1100


X, EXTENTS = np.ones(4, np.float32), np.ones((0, 4), bool)
IDENTITY = [_native.ENCODING_VERSION, 0, 0]


@pytest.mark.parametrize(
    ("words", "operands", "message"),
    [
        ([*IDENTITY, 0, 1, 0, 4], [X, EXTENTS], "reduction 4 is outside 0 to 3"),
        ([*IDENTITY, 0, 1, 0], [X, EXTENTS], "ends before its reduction"),
        ([*IDENTITY, 0, 1, 0, 0, 0], [X, EXTENTS], "1 words too many"),
        ([*IDENTITY, 0, 1, 1, 0], [X, EXTENTS], "starts at 1 leaves an axis"),
        ([*IDENTITY, 0, 1, 0, 0], [X, X], "first axis is empty"),
        ([*IDENTITY, 0, 1, 0, 0], [EXTENTS], "1 to 64 inputs, not 0"),
        ([*IDENTITY, 0, 1, 0, 0], [], "lacks its extents"),
        ([*IDENTITY, 0, 1, 0, 2], [X.astype("i4"), EXTENTS], "no extremum of int32 as float32"),
        ([*IDENTITY, 0, 1, 0, 2], [X, EXTENTS[:, :0]], "only a sum can have no terms"),
    ],
)
def test_a_bad_call_is_an_error(words, operands, message):
    call = jax.ffi.ffi_call(targets.MAP_REDUCE, jax.ShapeDtypeStruct((), np.float32))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=f"jax_ops: .*{message}"):
        call(*operands, call=np.array(words, np.int64)).block_until_ready()
