"""Put all 2^32 float32 inputs through a unary function, and hold each result to its bound."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jax_ops.checks.accuracy import oracle, ulp
from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.check import Finding, Function
from jax_ops.checks.accuracy.formats import Floats, format_of, ignoring_float_errors
from jax_ops.checks.accuracy.sweep_screen import BINADE, CHUNK, Bracket, Singles, brackets
from jax_ops.ops import OPS

BINADES = range(512)
"""Each value of the sign and exponent bits."""

_FLOAT32 = format_of(np.dtype(np.float32))
_CALL_LENGTH = 1 << 18
"""Longer calls spend their time on page faults, and shorter ones on dispatch."""
_LISTED_MISSES = 8
_HARDEST_KEPT = 32

Bits = NDArray[np.uint32]


class _Batch(NamedTuple):
    bits: Bits  # Of the inputs.
    results: Singles


@dataclass(frozen=True)
class Sweep:
    """What a sweep found."""

    name: str
    inputs: int
    referred: int
    """How many inputs the quick float64 check could not settle, and left to the oracle."""
    worst_error: float
    """In ULP. It is at least 0.5, since a correct rounding is passed without being measured."""
    miss_count: int
    misses: list[Finding]
    """The worst of a few misses from each binade."""
    hardest: list[tuple[float, float]]
    """Inputs with their correctly rounded results: those nearest to a rounding boundary or, where
    the bound is looser, those with the largest errors."""


def can_sweep(case: Case) -> bool:
    return case.dtype == np.float32 and case.op.arity == 1 and case.argument is None


def _results(compiled: Function, binade: int) -> Iterator[Singles]:
    """The function's results over a binade, chunk by chunk."""
    for start in range(binade * BINADE, (binade + 1) * BINADE, _CALL_LENGTH):
        yield from np.asarray(compiled(np.uint32(start))).reshape(-1, CHUNK)


def _unsettled(got: Singles, bracket: Bracket) -> tuple[Bits, Bits] | None:
    """The offsets of the results that are wrong, and of those in doubt; None if all are right."""
    bits, low, high = got.view(np.uint32), bracket.low.view(np.uint32), bracket.high.view(np.uint32)
    if np.isnan(bracket.low[0]) and np.isnan(bracket.low).all():
        suspect = ~np.isnan(got)
    else:
        suspect = bits != low
        if bracket.high is not bracket.low:
            suspect |= bits != high
    if not suspect.any():
        return None
    offsets = np.flatnonzero(suspect).astype(np.uint32)
    at = offsets if len(low) > 1 else np.zeros_like(offsets)
    both_nan = np.isnan(got[offsets]) & np.isnan(bracket.low[at])
    doubtful = low[at] != high[at]
    return offsets[~doubtful & ~both_nan], offsets[doubtful & ~both_nan]


def _suspects(name: str, compiled: Function, binade: int) -> Iterator[tuple[_Batch, _Batch]]:
    """For each chunk that has any: the misrounded results, and those in doubt."""
    pairs = zip(_results(compiled, binade), brackets(name, binade), strict=True)
    for chunk, (got, bracket) in enumerate(pairs):
        if unsettled := _unsettled(got, bracket):
            start = np.uint32(binade * BINADE + chunk * CHUNK)
            wrong, doubtful = (_Batch(offsets + start, got[offsets]) for offsets in unsettled)
            yield wrong, doubtful


def _joined(batches: Sequence[_Batch]) -> tuple[Floats, Floats]:
    """The inputs and the results."""
    bits = np.concatenate([np.empty(0, np.uint32), *(batch.bits for batch in batches)])
    results = np.concatenate([np.empty(0), *(batch.results for batch in batches)])
    return _FLOAT32.from_bits(bits), results


@ignoring_float_errors()
def sweep(name: str, function: Function, binades: Iterable[int] = BINADES) -> Sweep:
    """Check `function` against the definition and bound of `name` on every input of `binades`."""

    @jax.jit
    def compiled(start: jax.Array) -> jax.Array:
        bits = start + jax.lax.iota(np.uint32, _CALL_LENGTH)
        return function(jax.lax.bitcast_convert_type(bits, np.float32))

    case = Case(OPS[name], _FLOAT32.dtype)
    check = _check_rounding if case.bound == ulp.CORRECTLY_ROUNDED else _check_bound
    return check(case, compiled, binades)


def _check_rounding(case: Case, compiled: Function, binades: Iterable[int]) -> Sweep:
    inputs = unlisted_misses = 0
    referred = []
    for binade in binades:
        inputs += BINADE
        room = _LISTED_MISSES
        for wrong, doubtful in _suspects(case.op.name, compiled, binade):
            # A broken function misses millions; MPFR confirms only a few of each binade.
            listed = _Batch(wrong.bits[:room].copy(), wrong.results[:room].copy())
            room -= len(listed.bits)
            unlisted_misses += len(wrong.bits) - len(listed.bits)
            referred += [listed, doubtful]

    x, results = _joined(referred)
    exact = oracle.decide(case.formula, _FLOAT32, x[None])
    want, errors = exact.rounded(), ulp.rounding_error(results, exact)
    miss_count = int(np.count_nonzero(errors > ulp.CORRECTLY_ROUNDED))
    worst = np.argsort(-errors, kind="stable")[: min(miss_count, _LISTED_MISSES)]
    hard = np.flatnonzero(exact.near_tie(oracle.SCREEN_ERROR / 2))
    hardest = hard[np.argsort(exact.distance_from_tie()[hard], kind="stable")[:_HARDEST_KEPT]]
    return Sweep(
        case.op.name,
        inputs,
        referred=len(x),
        worst_error=float(errors.max(initial=ulp.CORRECTLY_ROUNDED)),
        miss_count=miss_count + unlisted_misses,
        misses=[Finding([x[i]], [results[i]], [want[i]], errors[i]) for i in worst],
        hardest=[(x[i], want[i]) for i in hardest],
    )


def _check_bound(case: Case, compiled: Function, binades: Iterable[int]) -> Sweep:
    """Measures every result that is not surely the correct rounding."""
    inputs = referred = miss_count = 0
    worst: list[Finding] = []
    for binade in binades:
        inputs += BINADE
        x, results = _joined([*itertools.chain(*_suspects(case.op.name, compiled, binade))])
        expectation = case.expect(x[None])
        want, errors = expectation.exact[0].rounded(), expectation.error_of([results])
        referred += len(x)
        miss_count += int(np.count_nonzero(errors > case.bound))
        for i in np.argsort(-errors, kind="stable")[:_HARDEST_KEPT]:
            worst.append(Finding([x[i]], [results[i]], [want[i]], errors[i]))

    worst = sorted(worst, key=lambda found: -found.error)[:_HARDEST_KEPT]
    return Sweep(
        case.op.name,
        inputs,
        referred,
        worst_error=float(max([ulp.CORRECTLY_ROUNDED, *(found.error for found in worst)])),
        miss_count=miss_count,
        misses=worst[: min(miss_count, _LISTED_MISSES)],
        hardest=[(found.input[0], found.want[0]) for found in worst],
    )
