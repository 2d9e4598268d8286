"""Times two calls against each other on a machine that may be busy."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import jax
from jax import Array

Call = Callable[[], Array]

_ROUND_SECONDS = 0.004
_PAUSE_SECONDS = 0.002  # Pool threads spin for a while after a call.
_FEWEST_ROUNDS = 5


@dataclass(frozen=True)
class Race:
    """Medians over the rounds."""

    our_seconds: float
    their_seconds: float
    speedup: float


def race(ours: Call, theirs: Call, seconds: float = 0.25) -> Race:
    """Takes the two in turn, so that the ratio within a round cancels the machine's drift."""
    calls = (ours, theirs)
    for call in calls:
        call().block_until_ready()  # Compiles.
    repeats = [max(1, round(_ROUND_SECONDS / _time(call, 2))) for call in calls]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append([_time(call, count) for call, count in zip(calls, repeats, strict=True)])
    return Race(
        statistics.median(mine for mine, _ in rounds),
        statistics.median(other for _, other in rounds),
        statistics.median(other / mine for mine, other in rounds),
    )


def _time(call: Call, repeats: int) -> float:
    on_cpu = jax.default_backend() == "cpu"
    time.sleep(_PAUSE_SECONDS)
    call().block_until_ready()  # On a shared host, the pause leaves the caches cold.
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
        # A GPU runs its queue in order, and waiting for each call would time the host's latency.
        if on_cpu:
            result.block_until_ready()
    result.block_until_ready()
    return (time.perf_counter() - start) / repeats
