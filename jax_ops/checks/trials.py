"""The ops that are not elementwise, with the calls that time them and that pin their bits."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jax import Array

import jax_ops
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.ops import OPS
from jax_ops.primitives.record import ElementwiseOp


@dataclass(frozen=True)
class Trial:
    operands: samples.Operands
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""  # For the benchmark's table.
    group: str = ""  # Where the benchmark counts it, if not with the rest of its op.

    def bound(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return functools.partial(function, **self.options)


@dataclass(frozen=True)
class ArrayOp:
    name: str
    group: str  # The benchmark sums up each.
    dtypes: Sequence[DType]
    timed: Callable[[DType], Iterator[Trial]]
    digested: Callable[[DType], Iterator[Trial]]

    def __repr__(self) -> str:
        return self.name

    @property
    def function(self) -> Callable[..., Array]:
        return getattr(jax_ops, self.name)  # type: ignore[no-any-return]

    @property
    def reference(self) -> Callable[..., Array]:
        return getattr(jax_ops.reference, self.name)  # type: ignore[no-any-return]


def _timed_axes(dtype: DType) -> Iterator[Trial]:
    for rows, columns in ((2000, 2100), (1_000_003, 4), (5, 800_000)):
        x = samples.uniform(dtype, -10, 10, rows * columns).reshape(rows, columns)
        for axis in (0, 1):
            yield Trial([x], {"axis": axis}, f"{rows}x{columns}, axis {axis}")


def _digested_axes(dtype: DType) -> Iterator[Trial]:
    for rows, length in ((64, 5), (24, 300), (8, 20_001)):
        x = samples.hard_terms(dtype, rows, length)
        yield Trial([x], {"axis": 1})
        yield Trial([x.T], {"axis": 0})


def _timed_segments(dtype: DType) -> Iterator[Trial]:
    cached = [(1_000_000, 1, 1000), (1_000_000, 1, 500_000), (30_000, 128, 1000)]
    large = [(4_000_000, 1, 4_000_000), (1_000_000, 3, 1_000_000), (100_000, 1, 20_000_000)]
    for rows, width, count in (*cached, *large):
        data = samples.uniform(dtype, -10, 10, rows * width).reshape(rows, width)
        ids = samples.uniform(dtypes.INT32, 0, count, rows, stream=1)
        yield Trial([data, ids], {"num_segments": count}, f"{rows}x{width} to {count}")


def _digested_segments(dtype: DType) -> Iterator[Trial]:
    """Each segment, or each column of one, is a row of hard terms. The first and last drop out."""
    for count, length, width in ((66, 5, 1), (10, 3001, 1), (6, 50, 8)):
        terms = samples.hard_terms(dtype, count * width, length).reshape(count, width, length)
        ids = np.tile(np.arange(-1, count - 1, dtype=np.int32), length)
        data = terms.transpose(2, 0, 1).reshape(-1, width)
        yield Trial([data, ids], {"num_segments": count - 2})


def product_trial(dtype: DType, a: Shape, b: Shape, scaled: bool = False) -> Trial:
    """The operands of `matmul` or, if `scaled`, of `gemm`."""
    shapes = [a, b, b[-1:]] if scaled else [a, b]
    reach = 100 if dtype in dtypes.INTEGERS else 2
    operands = [
        samples.uniform(dtype, -reach, reach, math.prod(shape), stream).reshape(shape)
        for stream, shape in enumerate(shapes)
    ]
    scales = {"alpha": 0.7, "beta": -1.3} if dtype in dtypes.INEXACT else {"alpha": 3, "beta": 5}
    label = " @ ".join("x".join(map(str, shape)) for shape in (a, b))
    return Trial(operands, scales if scaled else {}, label)


def _timed_products(dtype: DType, scaled: bool = False) -> Iterator[Trial]:
    for side in (192, 256, 512, 1024, 2048):
        yield product_trial(dtype, (side, side), (side, side), scaled)
    if not scaled:
        skinny = [((2048, 2048), (2048,)), ((2048,), (2048, 2048)), ((2**22,), (2**22,))]
        for a, b in (*skinny, ((4, 2048), (2048, 2048)), ((100_000, 4, 4), (100_000, 4, 4))):
            yield replace(product_trial(dtype, a, b), group="skinny products")


def _digested_products(dtype: DType, scaled: bool = False) -> Iterator[Trial]:
    for a, b in (((35, 531), (531, 37)), ((70, 2400), (2400, 1)), ((50, 3, 5), (50, 5, 2))):
        yield product_trial(dtype, a, b, scaled)
    special = samples.special_values(dtype)[:40]
    yield Trial([np.stack([special, special[::-1]], axis=1), np.stack([special, special])])


def _product_op(name: str, scaled: bool) -> ArrayOp:
    timed, digested = (
        functools.partial(f, scaled=scaled) for f in (_timed_products, _digested_products)
    )
    return ArrayOp(name, "square products", dtypes.ALL, timed, digested)


_REAL = [dtype for dtype in dtypes.ALL if dtype not in dtypes.COMPLEX]

ARRAY_OPS = {
    op.name: op
    for op in (
        ArrayOp("sum", "reductions", dtypes.ALL, _timed_axes, _digested_axes),
        ArrayOp("mean", "reductions", dtypes.ALL, _timed_axes, _digested_axes),
        ArrayOp("max", "reductions", _REAL, _timed_axes, _digested_axes),
        ArrayOp("min", "reductions", _REAL, _timed_axes, _digested_axes),
        ArrayOp("cumsum", "cumulative sums", dtypes.ALL, _timed_axes, _digested_axes),
        ArrayOp("segment_sum", "segment sums", dtypes.ALL, _timed_segments, _digested_segments),
        _product_op("matmul", scaled=False),
        _product_op("gemm", scaled=True),
    )
}
ALL_OPS: dict[str, ElementwiseOp | ArrayOp] = {**OPS, **ARRAY_OPS}
