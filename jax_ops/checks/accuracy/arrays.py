"""Measures an op that is not elementwise against the oracle of its entry."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import jax
import numpy as np

from jax_ops.checks.accuracy.formats import Format, format_of, ignoring_float_errors, split_parts
from jax_ops.checks.accuracy.sums import Exact, round_once, ulp_of
from jax_ops.checks.entries.array import ArrayEntry, Floored
from jax_ops.checks.entry import Function, Trial
from jax_ops.core.dtypes import DType
from jax_ops.ops.bounds import DERIVATIVE_BOUND


class WorstErrors(NamedTuple):
    """In ULP from the exact value or, for an op with a fixed order, from that order's result."""

    ours: float
    stock: float
    inputs: int  # How many elements the first operands had.


def bound_of(entry: ArrayEntry, dtype: DType) -> float:
    """From the op's record. One that rounds nothing must have no error."""
    bound = entry.op.bound
    if bound is None:
        return 0.0
    is_float64 = format_of(dtype).bits == 64
    if entry.quantity != "value":
        return bound.float64_derivative if is_float64 else DERIVATIVE_BOUND
    return bound.float64 if is_float64 else bound.narrow


@ignoring_float_errors()
def worst_errors(entry: ArrayEntry, dtype: DType, terms: int) -> WorstErrors:
    """Over the entry's trials in an inexact dtype, each of about this many terms."""
    ours, stock, inputs = 0.0, 0.0, 0
    with jax.enable_x64():
        for trial in entry.measured(dtype, terms):
            exact = entry.oracle(*trial.operands, **trial.options)
            ours = max(ours, _worst_error(entry.ours(trial), trial, exact, format_of(dtype)))
            stock = max(stock, _worst_error(entry.stock(trial), trial, exact, format_of(dtype)))
            inputs += trial.operands[0].size
    return WorstErrors(ours, stock, inputs)


@ignoring_float_errors()
def worst_error(entry: ArrayEntry, trial: Trial) -> float:
    """Ours alone, in one trial."""
    exact = entry.oracle(*trial.operands, **trial.options)
    with jax.enable_x64():
        return _worst_error(entry.ours(trial), trial, exact, format_of(trial.operands[0].dtype))


def _worst_error(
    function: Function, trial: Trial, exact: Sequence[Exact | Floored], format: Format
) -> float:
    results = np.ravel(split_parts(np.asarray(function(*trial.operands)))).tolist()
    return max(_error(got, want, format) for got, want in zip(results, exact, strict=True))


def _error(got: float, exact: Exact | Floored, format: Format) -> float:
    """It is infinite if a zero, an infinity or a NaN is wrong."""
    floor = Fraction(0)
    if isinstance(exact, Floored):
        exact, floor = exact
    if isinstance(exact, float):
        return 0.0 if got.hex() == round_once(exact, format).hex() else math.inf
    if got == exact:
        return 0.0
    if not math.isfinite(got) or abs(exact) > format.largest:
        wanted = round_once(exact, format)
        if not math.isfinite(got):
            return 0.0 if got.hex() == wanted.hex() else math.inf
        if not math.isfinite(wanted):  # The greatest number, for an overflow, is a whole step off.
            return 1.0 if abs(Fraction(got) - exact) < ulp_of(Fraction(got), format) else math.inf
    error = abs(Fraction(got) - exact) / ulp_of(max(abs(exact), floor), format)
    return float(error) if error < 2**1000 else math.inf
