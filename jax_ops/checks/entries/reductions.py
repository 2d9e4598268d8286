"""The entries of the reductions, `cumsum` and `segment_sum`."""

from collections.abc import Callable, Iterator

import numpy as np

from jax_ops.checks import samples
from jax_ops.checks.accuracy import sums
from jax_ops.checks.entries.array import ArrayEntry
from jax_ops.checks.entry import Trial
from jax_ops.core.dtypes import INT32, DType
from jax_ops.ops import ALL_OPS


def _measured_rows(dtype: DType, terms: int) -> Iterator[Trial]:
    for length in (2, 3, 7, 100, 3000):
        yield Trial([samples.hard_terms(dtype, max(terms // length, 8), length)], {"axis": 1})


def _digested_axes(dtype: DType) -> Iterator[Trial]:
    for rows, length in ((64, 5), (24, 300), (8, 20_001)):
        x = samples.hard_terms(dtype, rows, length)
        yield Trial([x], {"axis": 1})
        yield Trial([x.T], {"axis": 0})


def _timed_axes(dtype: DType) -> Iterator[Trial]:
    for rows, columns in ((2000, 2100), (1_000_003, 4), (5, 800_000)):
        x = samples.uniform(dtype, -10, 10, rows * columns).reshape(rows, columns)
        for axis in (0, 1):
            yield Trial([x], {"axis": axis}, f"{rows}x{columns}, axis {axis}")


def _measured_segments(dtype: DType, terms: int) -> Iterator[Trial]:
    """Each row of hard terms is a segment, and the segments take turns."""
    for trial in _measured_rows(dtype, terms):
        (rows,) = trial.operands
        count, length = rows.shape
        ids = np.tile(np.arange(count, dtype=np.int32), length)
        yield Trial([rows.T.ravel(), ids], {"num_segments": count})


def _digested_segments(dtype: DType) -> Iterator[Trial]:
    """Each segment, or each column of one, is a row of hard terms. The first and last drop out."""
    for count, length, width in ((66, 5, 1), (10, 3001, 1), (6, 50, 8)):
        terms = samples.hard_terms(dtype, count * width, length).reshape(count, width, length)
        ids = np.tile(np.arange(-1, count - 1, dtype=np.int32), length)
        data = terms.transpose(2, 0, 1).reshape(-1, width)
        yield Trial([data, ids], {"num_segments": count - 2})


def _timed_segments(dtype: DType) -> Iterator[Trial]:
    cached = [(1_000_000, 1, 1000), (1_000_000, 1, 500_000), (30_000, 128, 1000)]
    large = [(4_000_000, 1, 4_000_000), (1_000_000, 3, 1_000_000), (100_000, 1, 20_000_000)]
    for rows, width, count in (*cached, *large):
        data = samples.uniform(dtype, -10, 10, rows * width).reshape(rows, width)
        ids = samples.uniform(INT32, 0, count, rows, stream=1)
        yield Trial([data, ids], {"num_segments": count}, f"{rows}x{width} to {count}")


def _along_an_axis(
    name: str, oracle: Callable[..., list[sums.Exact]], group: str = "reductions"
) -> ArrayEntry:
    return ArrayEntry(
        ALL_OPS[name],
        group=group,
        oracle=oracle,
        measured=_measured_rows,
        digested=_digested_axes,
        timed=_timed_axes,
    )


ENTRIES = [
    _along_an_axis("sum", sums.exact_sums),
    _along_an_axis("mean", sums.exact_means),
    _along_an_axis("max", sums.greatest),
    _along_an_axis("min", sums.least),
    _along_an_axis("cumsum", sums.running_sums, "cumulative sums"),
    ArrayEntry(
        ALL_OPS["segment_sum"],
        group="segment sums",
        oracle=sums.exact_segment_sums,
        measured=_measured_segments,
        digested=_digested_segments,
        timed=_timed_segments,
    ),
]
