"""Reductions and scans that reach every path of their kernels, as they lower for CUDA."""

import functools
from unittest import mock

import jax
import numpy as np

import jax_ops as jo
from cases import ScratchCase
from jax_ops import _native
from jax_ops.checks import samples
from jax_ops.core import views
from jax_ops.lowering import calls
from jax_ops.lowering.partition import Devices
from jax_ops.primitives.kind import KINDS
from support.map_reduce_cases import mapped


def encoded(function, *operands, oracle=None):
    """The call that the last primitive in `function` makes on a GPU."""
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        closed = jax.make_jaxpr(function)(*operands)
        equation = closed.eqns[-1]
        before = closed.jaxpr.replace(eqns=closed.eqns[:-1], outvars=equation.invars)
        bases = jax.core.eval_jaxpr(before, closed.consts, *map(jax.numpy.asarray, operands))
        params, dtypes = dict(equation.params), [equation.outvars[0].aval.dtype]
        arrays = views.of_all(bases, params.pop("layouts"))
        with mock.patch.object(calls, "call") as emit:
            KINDS[equation.primitive].on_devices(arrays, params, Devices(), dtypes, on_gpu=True)
        expected = np.asarray(jax.jit(oracle or function)(*operands))
    return _scratch_case(*emit.call_args.args[1:5], expected)


def encoded_map(case):
    """Likewise for the reduction of a program."""
    return encoded(case.fused, *case.bases, oracle=case.in_two_calls)


def _scratch_case(target, operands, encoded, results, expected):
    call = np.array([_native.ENCODING_VERSION, *encoded.words], np.int64)
    inputs = list(map(np.asarray, operands))
    if encoded.extents is not None:
        inputs.append(np.zeros((0, *encoded.extents), bool))
    scratch = jax.ShapeDtypeStruct((encoded.scratch_bytes,), np.uint8)
    case = ScratchCase(call, inputs, [*results, scratch], target=target)
    case.expected = [expected]
    return case


def along(op, dtype, rows, length, axis=1, **options):
    x = samples.hard_terms(np.dtype(dtype), rows, length)
    return functools.partial(op, axis=axis, **options), x if axis else x.T.copy()


def viewed(op):
    x = samples.hard_terms(np.dtype("f4"), 8, 21 * 9).reshape(8, 21, 9)
    return lambda x: op(jo.view(x)[::-1, 1:, ::-2].transpose(2, 1, 0)), x


def segmented(count, length, width, ids_dtype="int32"):
    """The first and last ids are out of range, and segment 1 is empty."""
    terms = samples.hard_terms(np.dtype("f4"), count * width, length).reshape(count, width, length)
    ids = np.tile(np.where(np.arange(count) == 2, 0, np.arange(count) - 1), length)
    data = terms.transpose(2, 0, 1).reshape(count * length, width)
    return functools.partial(jo.segment_sum, num_segments=count - 2), data, ids.astype(ids_dtype)


def one_huge_segment(width):
    """Segment 7 has most of the terms, and others have a few or none."""
    data = samples.hard_terms(np.dtype("f4"), 8, 700 * width).reshape(-1, width)
    ids = np.where(np.arange(len(data)) % 9, 7, np.arange(len(data)) % 23 * 2).astype("int32")
    return (
        functools.partial(jo.segment_sum, num_segments=40),
        np.tile(data, (2, 1)),
        np.tile(ids, 2),
    )


def _calls():
    make = functools.partial
    yield "alone", make(along, jo.sum, "float32", 300, 7)
    yield "no-terms", lambda: (make(jo.sum, axis=1), np.ones((3, 0), np.float32))
    yield "small-teams", make(along, jo.sum, "float32", 40, 37)
    yield "alternating-teams", make(along, jo.sum, "float32", 40, 130, 0)
    yield "shared-rows", make(along, jo.sum, "float32", 3, 8300)
    yield "shared-columns", make(along, jo.mean, "float64", 8, 2100, 0)
    yield "complex", make(along, jo.mean, "complex128", 8, 40)
    yield "narrow", make(along, jo.sum, "bfloat16", 16, 33)
    yield "long-integers", make(along, jo.mean, "int64", 8, 33)
    yield "wrapping", make(along, jo.sum, "int8", 3, 4000, 0)
    yield "shared-max", make(along, jo.max, "float32", 8, 1100, 0)
    yield "min-bool", make(along, jo.min, "bool", 40, 2)
    yield "view", make(viewed, make(jo.sum, axis=(0, 1)))
    yield "segments", make(segmented, 20, 9, 1)
    yield "wide-segments", make(segmented, 6, 30, 11, "int64")
    yield "shared-segments", make(segmented, 5, 3400, 1)
    yield "huge-segment", make(one_huge_segment, 1)
    yield "huge-wide-segment", make(one_huge_segment, 3)
    yield "wide-rows", make(along, jo.sum, "bfloat16", 9, 1003)
    yield "wide-rows-max", make(along, jo.max, "int8", 5, 1003)
    yield "wide-columns", make(along, jo.sum, "float32", 44, 301, 0)
    yield "wide-columns-min", make(along, jo.min, "float64", 10, 290, 0)
    for length in (1, 16, 17, 256, 4400):
        yield f"scan-{length}", make(along, jo.cumsum, "float32", 9, length)
    yield "scan-columns", make(along, jo.cumsum, "float16", 9, 530, 0)
    yield "scan-complex", make(along, jo.cumsum, "complex128", 8, 40)
    yield "scan-bool", make(along, jo.cumsum, "bool", 2, 300)
    yield "scan-view", make(viewed, make(jo.cumsum, axis=1))


def _maps():
    make = functools.partial(functools.partial, mapped)
    yield "map-rows", make("sum", "float32", (40, 37), (1,))
    yield "map-shared", make("sum", "float32", (3, 8300), (1,), stored="reversed")
    yield "map-contiguous", make("max", "bfloat16", (300,), (0,))
    yield "map-complex", make("mean", "complex64", (9, 8, 5), (0, 2), stored="transposed")
    yield "map-called", make("sum", "float64", (2, 3, 2, 3, 2, 3), (1, 3, 5), extra_ops=90)
    yield "map-bool", make("min", "bool", (40, 2), (1,), stored="broadcast")
    yield "map-no-terms", make("sum", "float32", (3, 0), (1,))


REDUCTIONS = dict(_calls())  # Each gives a function and its operands.
MAPS = dict(_maps())


def reduction_case(name):
    if name in MAPS:
        return encoded_map(MAPS[name]())
    return encoded(*REDUCTIONS[name]())
