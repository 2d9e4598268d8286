"""The entries of `matmul` and `gemm`."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jax_ops.checks import samples
from jax_ops.checks.accuracy import sums
from jax_ops.checks.entries.array import ArrayEntry
from jax_ops.checks.entry import Trial, Trials
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.ops import ALL_OPS

# Takes a dtype and the shapes of the two factors.
_MakeTrial = Callable[[DType, Shape, Shape], Trial]

_SKINNY_SHAPES: list[tuple[Shape, Shape]] = [
    ((2048, 2048), (2048,)),
    ((2048,), (2048, 2048)),
    ((2**22,), (2**22,)),
    ((4, 2048), (2048, 2048)),
    ((100_000, 4, 4), (100_000, 4, 4)),
]


def _operands(dtype: DType, *shapes: Shape) -> samples.Operands:
    reach = 100 if dtype in dtypes.INTEGERS else 2
    return [
        samples.uniform(dtype, -reach, reach, math.prod(shape), stream).reshape(shape)
        for stream, shape in enumerate(shapes)
    ]


def _label(a: Shape, b: Shape) -> str:
    return " @ ".join("x".join(map(str, shape)) for shape in (a, b))


def _matmul_trial(dtype: DType, a: Shape, b: Shape) -> Trial:
    return Trial(_operands(dtype, a, b), label=_label(a, b))


def _gemm_trial(dtype: DType, a: Shape, b: Shape) -> Trial:
    """The addend is one row, which broadcasts."""
    scales = {"alpha": 0.7, "beta": -1.3} if dtype in dtypes.INEXACT else {"alpha": 3, "beta": 5}
    return Trial(_operands(dtype, a, b, b[-1:]), scales, _label(a, b))


def _in_documented_order(*operands: Any, **scales: Any) -> list[sums.Exact]:
    from jax_ops.checks.accuracy import product_model  # It needs gmpy2, and the digests do not.

    return sums.exact_elements(product_model.gemm(*operands, **scales))


def _measured(make_trial: _MakeTrial, dtype: DType, terms: int) -> Iterator[Trial]:
    for inner, columns in ((5, 3), (300, 17), (700, 1), (2400, 2)):
        rows = max(terms // (inner * columns), 2)
        yield make_trial(dtype, (rows, inner), (inner, columns))


def _digested(make_trial: _MakeTrial, dtype: DType) -> Iterator[Trial]:
    for a, b in (((35, 531), (531, 37)), ((70, 2400), (2400, 1)), ((50, 3, 5), (50, 5, 2))):
        yield make_trial(dtype, a, b)
    special = samples.special_values(dtype)[:40]
    yield Trial([np.stack([special, special[::-1]], axis=1), np.stack([special, special])])


def _timed_squares(make_trial: _MakeTrial, dtype: DType) -> Iterator[Trial]:
    for side in (192, 256, 512, 1024, 2048):
        yield make_trial(dtype, (side, side), (side, side))


def _timed_matmul(dtype: DType) -> Iterator[Trial]:
    yield from _timed_squares(_matmul_trial, dtype)
    for a, b in _SKINNY_SHAPES:
        yield replace(_matmul_trial(dtype, a, b), group="skinny products")


def _product(name: str, make_trial: _MakeTrial, timed: Trials) -> ArrayEntry:
    return ArrayEntry(
        ALL_OPS[name],
        group="square products",
        oracle=_in_documented_order,
        measured=functools.partial(_measured, make_trial),
        digested=functools.partial(_digested, make_trial),
        timed=timed,
    )


ENTRIES = [
    _product("matmul", _matmul_trial, _timed_matmul),
    _product("gemm", _gemm_trial, functools.partial(_timed_squares, _gemm_trial)),
]
