"""Times calls against each other on a machine that may be busy."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

Call = Callable[[], object]
"""Returns an array of any library, or a tuple, list or dict of them."""

PAUSE_SECONDS = 0.002  # Pool threads spin for a while after a call.
_ROUND_SECONDS = 0.004
_SECONDS_FOR_EACH_CALL = 0.125
_FEWEST_ROUNDS = 5


@dataclass(frozen=True)
class Rounds:
    """What each call took in each round."""

    times: list[dict[str, float]]

    def seconds(self, name: str) -> float:
        return statistics.median(each[name] for each in self.times)

    def ratio(self, numerator: str, denominator: str) -> float:
        """Within a round, where the machine's drift cancels."""
        return statistics.median(each[numerator] / each[denominator] for each in self.times)


def take_turns(calls: Mapping[str, Call], pause_seconds: float = PAUSE_SECONDS) -> Rounds:
    # Once glibc has freed a block this large, it keeps smaller ones. Until then, either side may
    # pay for page faults on every call, by chance, and that moves a ratio by a factor of three.
    np.empty(31 << 20, np.uint8)
    for call in calls.values():
        _wait_for(call())  # Compiles.
    repeats = {
        name: max(1, round(_ROUND_SECONDS / _time(call, 2, pause_seconds)))
        for name, call in calls.items()
    }
    times: list[dict[str, float]] = []
    deadline = time.perf_counter() + _SECONDS_FOR_EACH_CALL * len(calls)
    while len(times) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        times.append({name: _time(calls[name], n, pause_seconds) for name, n in repeats.items()})
    return Rounds(times)


@dataclass(frozen=True)
class Race:
    """Medians over the rounds."""

    our_seconds: float
    their_seconds: float
    speedup: float


def race(ours: Call, theirs: Call) -> Race:
    rounds = take_turns({"ours": ours, "theirs": theirs})
    return Race(rounds.seconds("ours"), rounds.seconds("theirs"), rounds.ratio("theirs", "ours"))


def _wait_for(result: object) -> None:
    """`jax.block_until_ready` would add microseconds to the smallest calls."""
    if isinstance(result, Array):
        result.block_until_ready()
    elif isinstance(result, tuple | list | dict):
        for x in result.values() if isinstance(result, dict) else result:
            _wait_for(x)


def _time(call: Call, repeats: int, pause_seconds: float) -> float:
    on_cpu = jax.default_backend() == "cpu"
    time.sleep(pause_seconds)
    _wait_for(call())  # On a shared host, the pause leaves the caches cold.
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
        # A GPU runs its queue in order, and waiting for each call would time the host's latency.
        if on_cpu:
            _wait_for(result)
    _wait_for(result)
    return (time.perf_counter() - start) / repeats
