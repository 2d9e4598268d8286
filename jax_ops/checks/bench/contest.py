"""One row of the benchmark: calls that do the same work, timed in the same rounds."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jax_ops import timing
from jax_ops.core import dtypes
from jax_ops.timing import Call

_COMPARED_ELEMENTS = 1 << 16
_LEAST_SHARE_AGREEING = 0.99  # A peer may be far off beside a zero, a pole or a step.


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a row of the benchmark is about."""

    op: str
    dtype: str
    size: int
    group: str  # The summary has a line for each.
    label: str = ""  # Names the shapes, for an op that chooses its own.
    inputs: str = "typical"


@dataclass(frozen=True)
class Contest:
    """The calls that a row times. None takes an argument, as the operands are bound already."""

    subject: Subject
    operands: Sequence[Array]
    ours: Call
    xla: Call
    peers: Mapping[str, Call] = field(default_factory=dict)
    ours_on_typical: Call | None = None  # Set only if `operands` are hard ones.
    pause_seconds: float = timing.PAUSE_SECONDS


@dataclass(frozen=True, kw_only=True)
class Result(Subject):
    """Times are for each element. Ratios are medians over the rounds."""

    jax_ops_ns: float
    xla_ns: float
    peer_ns: dict[str, float]
    copy_ns: float  # A plain copy that moves as many bytes as the op reads and writes.
    speedup: float  # XLA's time over ours.
    peer_speedups: dict[str, float]
    share_of_copy_bandwidth: float
    slowdown: float | None  # Against our own time on typical inputs.
    disagreeing_peers: list[str]  # These are not timed.

    @property
    def speedups(self) -> dict[str, float]:
        return {"XLA": self.speedup, **self.peer_speedups}

    @property
    def speedup_over_fastest(self) -> float:
        return min(self.speedups.values())


def measure(contest: Contest) -> Result:
    outputs = jax.tree.leaves(contest.ours())
    peers = {name: call for name, call in contest.peers.items() if agree(call(), outputs)}
    moved = sum(x.nbytes for x in [*contest.operands, *outputs])
    del outputs
    copy = functools.partial(_copy, jnp.ones(max(moved // 2, 1), jnp.uint8))
    calls: dict[str, Call] = {"ours": contest.ours, "xla": contest.xla, "copy": copy, **peers}
    if contest.ours_on_typical:
        calls["typical"] = contest.ours_on_typical
    rounds = timing.take_turns(calls, contest.pause_seconds)

    def ns(name: str) -> float:
        return rounds.seconds(name) / contest.subject.size * 1e9

    return Result(
        **vars(contest.subject),
        jax_ops_ns=ns("ours"),
        xla_ns=ns("xla"),
        peer_ns={name: ns(name) for name in peers},
        copy_ns=ns("copy"),
        speedup=rounds.ratio("xla", "ours"),
        peer_speedups={name: rounds.ratio(name, "ours") for name in peers},
        share_of_copy_bandwidth=rounds.ratio("copy", "ours"),
        slowdown=rounds.ratio("ours", "typical") if contest.ours_on_typical else None,
        disagreeing_peers=[name for name in contest.peers if name not in peers],
    )


_copy = jax.jit(jnp.copy)


def agree(theirs: Any, ours: Sequence[Array]) -> bool:
    """Whether a peer computes the same things, to about half the digits."""
    theirs = theirs if isinstance(theirs, tuple) else (theirs,)
    return len(theirs) == len(ours) and all(
        _close(_as_numpy(their), np.asarray(our)) for their, our in zip(theirs, ours, strict=True)
    )


def _as_numpy(x: Any) -> NDArray[Any]:
    if isinstance(x, np.ndarray | np.generic):
        return np.asarray(x)
    # A tensor, whose narrow floats NumPy would refuse.
    return np.asarray((x.float() if x.is_floating_point() and x.itemsize < 4 else x).detach())


def _close(theirs: NDArray[Any], ours: NDArray[Any]) -> bool:
    if theirs.shape != ours.shape:
        return False
    tolerance = float(jnp.finfo(ours.dtype).eps) ** 0.5 if ours.dtype in dtypes.INEXACT else 0.0
    step = 1 + ours.size // _COMPARED_ELEMENTS
    got, want = (x.reshape(-1)[::step].astype(np.complex128) for x in (theirs, ours))
    # Where a sum or a derivative cancels, a peer's error is on the scale of the larger results.
    usual = np.quantile(np.abs(np.where(np.isfinite(want), want, 0)), 0.9)
    with np.errstate(all="ignore"):
        close = np.isclose(got, want, tolerance, tolerance * usual, equal_nan=True)
    return bool(close.mean() >= _LEAST_SHARE_AGREEING)
