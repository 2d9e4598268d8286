"""Put all 2^32 float32 inputs through a unary function, and demand the correct rounding of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import jax
import numpy as np
from numpy.typing import NDArray

from jax_ops.accuracy import oracle, ulp
from jax_ops.accuracy.cases import Case
from jax_ops.accuracy.check import Finding, Function
from jax_ops.accuracy.definitions import DEFINITIONS
from jax_ops.accuracy.formats import format_of, ignoring_float_errors
from jax_ops.accuracy.sweep_screen import BINADE, CHUNK, Bracket, Singles, brackets

BINADES = range(512)
"""Each value of the sign and exponent bits."""

_FLOAT32 = format_of(np.dtype(np.float32))
_CALL_LENGTH = 1 << 18
"""Longer calls spend their time on page faults, and shorter ones on dispatch."""
_LISTED_MISSES = 8
_HARDEST_KEPT = 32

Bits = NDArray[np.uint32]


@dataclass(frozen=True)
class Sweep:
    """What a sweep found."""

    name: str
    inputs: int
    decided_by_mpfr: int
    miss_count: int
    misses: list[Finding]
    """The worst of a few misses from each binade."""
    hardest: list[tuple[float, float]]
    """The inputs nearest to a rounding boundary, with their right results."""


def can_sweep(case: Case) -> bool:
    return (
        case.dtype == np.float32
        and case.op.arity == 1
        and case.argument is None
        and case.bound == ulp.CORRECTLY_ROUNDED
    )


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


@ignoring_float_errors()
def sweep(name: str, function: Function, binades: Iterable[int] = BINADES) -> Sweep:
    """Check `function` against the definition of `name` on every input of `binades`."""

    @jax.jit
    def compiled(start: jax.Array) -> jax.Array:
        bits = start + jax.lax.iota(np.uint32, _CALL_LENGTH)
        return function(jax.lax.bitcast_convert_type(bits, np.float32))

    inputs = unlisted_misses = 0
    referred_bits, referred_results = [np.empty(0, np.uint32)], [np.empty(0, np.float32)]
    for binade in binades:
        inputs += BINADE
        room = _LISTED_MISSES
        pairs = zip(_results(compiled, binade), brackets(name, binade), strict=True)
        for chunk, (got, bracket) in enumerate(pairs):
            if unsettled := _unsettled(got, bracket):
                wrong, doubtful = unsettled
                # A broken function misses millions; MPFR confirms only a few of each binade.
                listed = wrong[:room]
                room -= len(listed)
                unlisted_misses += len(wrong) - len(listed)
                offsets = np.concatenate([listed, doubtful])
                referred_bits.append(offsets + np.uint32(binade * BINADE + chunk * CHUNK))
                referred_results.append(got[offsets])

    x = _FLOAT32.from_bits(np.concatenate(referred_bits))
    results = np.concatenate(referred_results).astype(np.float64)
    exact = oracle.decide(DEFINITIONS[name].value, _FLOAT32, x[None])
    want, errors = exact.rounded(), ulp.rounding_error(results, exact)
    miss_count = int(np.count_nonzero(errors > ulp.CORRECTLY_ROUNDED))
    worst = np.argsort(-errors, kind="stable")[: min(miss_count, _LISTED_MISSES)]
    hard = np.flatnonzero(exact.near_tie(oracle.SCREEN_ERROR / 2))
    hardest = hard[np.argsort(exact.distance_from_tie()[hard], kind="stable")[:_HARDEST_KEPT]]
    return Sweep(
        name,
        inputs,
        decided_by_mpfr=len(x),
        miss_count=miss_count + unlisted_misses,
        misses=[Finding([x[i]], [results[i]], [want[i]], errors[i]) for i in worst],
        hardest=[(x[i], want[i]) for i in hardest],
    )
