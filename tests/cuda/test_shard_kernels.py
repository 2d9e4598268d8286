"""The kernels for work across shards compile with NVRTC, and match the CPU's on the host."""

import functools

import jax
import numpy as np
import pytest

import jax_ops as jo
from cases import Case
from exact_ptx import compile_exactly
from host import launches, plan
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.native import targets
from jax_ops.primitives import relay
from jax_ops.primitives.partial_sums import Form
from product_cases import matmul, values
from reduction_cases import along, encoded, segmented
from sanitized import check_sanitized
from support.helpers import FULL, assert_same_bits


def merging(form, partials, dtype, divisor=1):
    call = np.array([_native.ENCODING_VERSION, form, 1], np.int64)
    results = [jax.ShapeDtypeStruct(partials.shape[:-2], t) for t in (dtype, bool)]
    return Case(call, [partials, np.zeros((0, divisor), bool)], results, target=targets.MERGE_SUMS)


class PartialCase(Case):
    """Totals depend on the order of the terms, so they are compared once they are rounded."""

    def check(self, results):
        (sums,), form = self.expected, Form(self.call[1])
        values, in_doubt = merging(form, results[0][..., None, :], sums.dtype).expected
        assert_same_bits(values[~in_doubt], sums[~in_doubt])
        assert in_doubt.mean() <= (0.75 if form is Form.TOTAL else 0)


def partial(form, function, *operands):
    """The call of a sum or a segment sum, made to give partial sums."""
    whole = encoded(function, *operands)
    (result, scratch), is_plain = whole.results, whole.target == targets.REDUCE
    call = np.array([whole.call[0], form, *whole.call[2 if is_plain else 1 :]])
    target = targets.PARTIAL_SUM if is_plain else targets.PARTIAL_SEGMENT_SUM
    results = [form.type_for(result.shape, result.dtype), scratch]
    case = PartialCase(call, whole.inputs, results, target=target)
    case.expected = whole.expected
    return case


def merge(form, dtype, shards, divisor):
    """Of the partial sums that the CPU makes of hard terms."""
    _, terms = along(jo.sum, dtype, 300, 5 * shards)
    case = partial(form, functools.partial(jo.sum, axis=2), terms.reshape(300, shards, 5))
    (partials,) = Case(case.call, case.inputs, case.results[:1], target=case.target).expected
    partials = partials.copy()
    partials[7] = 0  # No terms.
    return merging(form, partials, dtype, divisor)


def turn(dtype, terms, unfinished, is_last, carries_chains=True, aliases=None):
    product = matmul(dtype, (2, 35, terms), (terms, 3))
    (a, b, extents), wide = product.inputs, relay.accumulator(np.dtype(dtype))
    planes = (3 if wide in dtypes.COMPLEX else 2) if carries_chains else 1
    state = values(wide, (planes, 2, 35, 3), 3)
    if unfinished == 0:
        state[1:] = 0
    inputs = [a, b, state, np.int32([unfinished, is_last]), extents]
    results = [jax.ShapeDtypeStruct(state.shape, wide)]
    return Case(product.call, inputs, results, aliases or {}, targets.PRODUCT_RELAY)


@functools.cache
def cases():
    found = {
        "totals merged": merge(Form.TOTAL, "complex64", 3, 15),
        "exact sums rounded": merge(Form.EXACT, "float64", 1, 5),
        "within a chain": turn("float32", 30, 100, False),
        "nearly a chain": turn("float32", 250, 0, False),
        "head, body and tail": turn("float32", 600, 200, False, aliases={2: 0}),
        "to the end of a chain": turn("float32", 56, 200, False),
        "last": turn("float32", 300, 3, True),
        "last within a chain": turn("float32", 3, 3, True),
        "idle": turn("float32", 300, -1, False),
        "whole chains": turn("float32", 512, 0, False, carries_chains=False),
        "complex turn": turn("complex64", 333, 77, False),
    }
    for form in Form:
        found[f"{form.name} of rows"] = partial(form, *along(jo.sum, "float32", 40, 37))
        found[f"{form.name} shared"] = partial(form, *along(jo.sum, "float32", 8, 8300))
        found[f"{form.name} of segments"] = partial(form, *segmented(20, 9, 2))
        if FULL:
            found[f"{form.name} complex"] = partial(form, *along(jo.sum, "complex128", 8, 40))
    if FULL:
        found |= {dtype: turn(dtype, 333, 77, False) for dtype in ("bool", "int8", "bfloat16")}
    return found


@pytest.mark.slow
def test_same_results_as_the_cpu(tmp_path):
    assert [len(launches(cases()[f"{form.name} shared"])) for form in Form] == [2, 4]
    check_sanitized(cases(), tmp_path)


@pytest.mark.parametrize("architecture", [80, 90, 100] if FULL else [90])
def test_each_kernel_compiles_exactly(architecture):
    compile_exactly(sorted({plan(case).source for case in cases().values()}), architecture)


@pytest.mark.parametrize(
    ("name", "position", "array", "message"),
    [
        ("totals merged", 0, np.zeros((300, 3, 6), np.int32), "cannot give complex64"),
        ("totals merged", 0, np.zeros((299, 3, 12), np.int32), "the same axes"),
        ("totals merged", 1, np.zeros((0, 0), bool), "divisor"),
        ("exact sums rounded", 0, np.zeros((300, 2, 140), np.int32), "cannot be 2 partial sums"),
        ("last", 2, np.zeros((1, 2, 35, 3), np.float32), "the type of the output"),
        ("last", 3, np.zeros(1, np.int32), "two int32"),
        ("complex turn", 0, np.zeros((2, 35, 333), np.float32), "operands must be complex64"),
    ],
)
def test_a_wrong_buffer_is_refused(name, position, array, message):
    case = cases()[name]
    inputs = [array if index == position else x for index, x in enumerate(case.inputs)]
    with pytest.raises(ValueError, match=message):
        launches(Case(case.call, inputs, case.results, target=case.target))
