"""The entries of `matmul` and `gemm`, in their order and with `exact=True`."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jax_ops.checks import samples
from jax_ops.checks.accuracy import exact_products, sums
from jax_ops.checks.entries.array import ArrayEntry
from jax_ops.checks.entry import Trial, Trials
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.registry import EXACT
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

# One token and several through a layer, and the scores and values of attention for each.
_MODEL_SHAPES: list[tuple[Shape, Shape]] = [
    ((1, 768), (768, 3072)),
    ((8, 768), (768, 3072)),
    ((96, 1, 64), (96, 64, 512)),
    ((96, 1, 512), (96, 512, 64)),
    ((24, 256, 64), (24, 64, 256)),
    ((24, 256, 256), (24, 256, 64)),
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


def _cancelling(a: Any, b: Any) -> samples.Operands:
    """The second half of the terms undoes the first."""
    half = a.shape[-1] // 2
    return [np.hstack([a[:, :half], -a[:, :half]]), np.vstack([b[:half], b[:half]])]


def _thinned(x: Any, stream: int, share: float) -> Any:
    keep = samples.uniform(dtypes.FLOAT32, 0, 1, x.size, stream).reshape(x.shape) < share
    return np.where(keep, x, np.zeros_like(x))


# Each makes factors whose totals are often zero, or halfway between two floats.
_STRUCTURES: dict[str, Callable[[Any, Any], samples.Operands]] = {
    "triangular": lambda a, b: [np.tril(a), np.tril(b)],
    "sparse": lambda a, b: [_thinned(a, 3, 0.02), _thinned(b, 4, 0.02)],
    "zeros and ones": lambda a, b: [_thinned(np.ones_like(a), 3, 0.01), b],
    "cancelling": _cancelling,
}


def _structured(trial: Trial) -> Iterator[Trial]:
    a, b, *addend = trial.operands
    for name, structure in _STRUCTURES.items():
        operands = [*structure(a, b), *addend]
        yield Trial(operands, trial.options, f"{trial.label}, {name}", "exact, with structure")


def _measured_exactly(make_trial: _MakeTrial, dtype: DType, terms: int) -> Iterator[Trial]:
    yield from _measured(make_trial, dtype, terms)
    yield from _structured(make_trial(dtype, (max(terms // 1000, 2), 100), (100, 10)))


def _digested_exactly(make_trial: _MakeTrial, dtype: DType) -> Iterator[Trial]:
    yield from _digested(make_trial, dtype)
    yield from _structured(make_trial(dtype, (19, 300), (300, 37)))


def _timed_exact_matmul(dtype: DType) -> Iterator[Trial]:
    yield from _timed_squares(_matmul_trial, dtype)
    for a, b in (*_SKINNY_SHAPES, *_MODEL_SHAPES):
        yield replace(_matmul_trial(dtype, a, b), group="exact skinny products")
    yield from _structured(_matmul_trial(dtype, (512, 512), (512, 512)))


def _exact_product(name: str, make_trial: _MakeTrial, timed: Trials) -> ArrayEntry:
    op = ALL_OPS[name]
    exact = replace(
        op,
        name=f"exact_{name}",
        function=functools.partial(op.function, exact=True),
        bound=EXACT,
        refuses=(dtypes.BOOL, *dtypes.INTEGERS),  # The option changes nothing for them.
    )
    return ArrayEntry(
        exact,
        group="exact square products",
        oracle=exact_products.gemm,
        measured=functools.partial(_measured_exactly, make_trial),
        digested=functools.partial(_digested_exactly, make_trial),
        timed=timed,
    )


ENTRIES = [
    _product("matmul", _matmul_trial, _timed_matmul),
    _product("gemm", _gemm_trial, functools.partial(_timed_squares, _gemm_trial)),
]

# These are for an option of those ops, and have no records of their own.
EXACT_ENTRIES = [
    _exact_product("matmul", _matmul_trial, _timed_exact_matmul),
    _exact_product("gemm", _gemm_trial, functools.partial(_timed_squares, _gemm_trial)),
]
