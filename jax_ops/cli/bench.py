"""Time each op beside its jax.numpy twin, both under jit, on JAX's default device."""

import argparse
import functools
import itertools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from tqdm import tqdm

import jax_ops
from jax_ops import dtypes, samples
from jax_ops.cli.machine import describe_machine
from jax_ops.cli.options import UsageError, add_filters, choose, prepare_paths
from jax_ops.dtypes import DType
from jax_ops.record import Op
from jax_ops.timing import race
from jax_ops.trials import ALL_OPS, ArrayOp, Trial

_FUNCTION_FAMILIES = {
    "activations",
    "exponential",
    "hyperbolic",
    "power",
    "special",
    "trigonometric",
}
_VIEWS: dict[str, Callable[[Any], Any]] = {
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[::-1, 1:-1],
    "stepped": lambda x: x[:, ::2],
}
_ROW = "{:<15}{:<15}{:>11}{:>10}{:>10}{:>10}{:>9}"


@dataclass(frozen=True)
class Result:
    op: str
    dtype: str
    size: int
    group: str
    jax_ops_ns: float  # For each element.
    xla_ns: float
    speedup: float
    share_of_copy_bandwidth: float
    label: str  # Of an op that has shapes of its own.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_filters(parser)
    parser.add_argument(
        "--size", type=int, nargs="+", default=[2**20], metavar="N", help="elements (default: 2^20)"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--grad", action="store_true", help="time vmap(grad(op)) instead")
    mode.add_argument("--view", choices=_VIEWS, help="time the op on this view of square operands")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    parser.epilog = (
        "Without --dtype, it times float32 and float64. The other options are for elementwise ops."
    )


def run(args: argparse.Namespace) -> int:
    args.dtype = args.dtype or ["float32", "float64"]
    ops, chosen = choose(args, ALL_OPS.values(), dtypes.ALL)
    if min(args.size) < 1:
        raise UsageError(f"--size must be positive, not {min(args.size)}")
    prepare_paths([args.json])
    cases = [
        (op, dtype, size)
        for size, op, dtype in itertools.product(args.size, ops, chosen)
        if dtype in op.dtypes
        and (not args.grad or _has_gradient(op, dtype))
        and (isinstance(op, Op) or (size == args.size[0] and not args.view))
    ]
    if not cases:
        raise UsageError("none of these ops can be timed in any of these dtypes")

    print(describe_machine())
    print(_ROW.format("op", "dtype", "elements", "ns each", "XLA's", "speed-up", "of copy"))
    with jax.enable_x64():
        results = list(_measure_all(cases, args.grad, args.view))
    summary = _summarise(results)
    tiny = jnp.ones(4, jnp.float32)
    eager = race(lambda: jax_ops.sin(tiny), lambda: jnp.sin(tiny))
    print("", *summary, sep="\n")
    print(
        f"An eager sin of 4 elements takes {eager.our_seconds * 1e6:.1f} us, "
        f"{1 / eager.speedup:.2f}x the time of jnp.sin."
    )
    if args.json:
        report = {
            "machine": describe_machine(),
            "gradients": args.grad,
            "view": args.view,
            "results": [asdict(result) for result in results],
            "eager": asdict(eager),
        }
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return 0


def _has_gradient(op: Op | ArrayOp, dtype: DType) -> bool:
    if isinstance(op, ArrayOp):
        return False
    types = {*op.operand_dtypes(dtype), op.result_dtype(dtype)}
    return op.differentiable and types <= set(dtypes.FLOATS)


def _group(op: Op | ArrayOp) -> str:
    if isinstance(op, ArrayOp):
        return op.group
    if op.family in _FUNCTION_FAMILIES or op.name == "fmod":
        return "functions"
    return "other costly ops" if op.name in {"angle", "floor_divide", "remainder"} else "cheap ops"


def _trials(op: Op | ArrayOp, dtype: DType, size: int) -> Iterator[Trial]:
    if isinstance(op, ArrayOp):
        return op.timed(dtype)
    other = dtypes.FLOAT64 if dtype == dtypes.FLOAT32 else dtypes.FLOAT32
    options = {} if op.kernel else {"dtype": other}
    return iter([Trial(samples.typical_operands(op, dtype, size), options)])


def _measure_all(
    cases: Sequence[tuple[Op | ArrayOp, DType, int]], grad: bool, view: str | None
) -> Iterator[Result]:
    progress = tqdm(cases, unit="case", leave=False, disable=None)
    trials = ((case, trial) for case in progress for trial in _trials(*case))
    for (op, dtype, _), trial in trials:
        try:
            result = _measure(op, dtype, trial, grad, view)
        except _NoTwin:
            tqdm.write(f"{op.name:<15}{dtype.name:<15}jax.numpy refuses this")
            continue
        figures = (
            f"{result.size:,}",
            f"{result.jax_ops_ns:.3f}",
            f"{result.xla_ns:.3f}",
            f"{result.speedup:.2f}x",
            f"{result.share_of_copy_bandwidth:.0%}",
        )
        tqdm.write(_ROW.format(op.name, dtype.name, *figures) + f"  {trial.label}".rstrip())
        yield result


class _NoTwin(Exception):
    """There is nothing to compare with."""


def _measure(op: Op | ArrayOp, dtype: DType, trial: Trial, grad: bool, view: str | None) -> Result:
    operands = [jnp.asarray(x) for x in trial.operands]
    size = operands[0].size
    if view:
        side = math.isqrt(size)
        operands = [x[: side * side].reshape(side, side) for x in operands]
        size = max(_VIEWS[view](operands[0]).size, 1)

    def compiled(function: Callable[..., Array], wrap: Callable[..., Any]) -> Callable[[], Array]:
        function = trial.bound(function)
        if view:
            return functools.partial(
                jax.jit(lambda *xs: function(*(_VIEWS[view](wrap(x)) for x in xs))), *operands
            )
        return functools.partial(
            jax.jit(jax.vmap(jax.grad(function)) if grad else function), *operands
        )

    ours, theirs = compiled(op.function, jax_ops.view), compiled(op.reference, jnp.asarray)
    try:
        theirs()
    except (NotImplementedError, TypeError, jax.errors.JaxRuntimeError):
        raise _NoTwin from None
    timed = race(ours, theirs)
    bandwidth = sum(x.nbytes for x in [*operands, ours()]) / timed.our_seconds
    return Result(
        op.name,
        dtype.name,
        size,
        trial.group or _group(op),
        timed.our_seconds / size * 1e9,
        timed.their_seconds / size * 1e9,
        timed.speedup,
        bandwidth / _copy_bandwidth(size * dtype.itemsize),
        trial.label,
    )


@functools.cache
def _copy_bandwidth(byte_count: int) -> float:
    """Bytes read and written in a second, by XLA's own copy."""
    copy = functools.partial(jax.jit(jnp.copy), jnp.ones(byte_count, jnp.uint8))
    return 2 * byte_count / race(copy, copy).our_seconds


def _summarise(results: Sequence[Result]) -> list[str]:
    groups = defaultdict(list)
    for result in results:
        groups[0 if result.label else result.size, result.group].append(result)
    lines = []
    for (size, group), members in sorted(groups.items()):
        mean = statistics.geometric_mean(member.speedup for member in members)
        worst = min(members, key=lambda member: member.speedup)
        cases = f"{len(members)} cases" + (f" of {size:,} elements" if size else "")
        where = ", ".join(filter(None, [worst.op, worst.dtype, worst.label]))
        lines.append(
            f"{group.capitalize()}, {cases}: {mean:.2f}x XLA in geometric mean; "
            f"worst {worst.speedup:.2f}x ({where})."
        )
    return lines
