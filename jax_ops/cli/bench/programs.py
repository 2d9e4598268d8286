"""Times whole programs under `fuse`, beside plain `jax.jit`."""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import jax

import jax_ops
from jax_ops.checks.bench.workloads import GROUPS, Workload
from jax_ops.cli.machine import describe_machine
from jax_ops.cli.options import UsageError, prepare_paths
from jax_ops.timing import take_turns

_MODES: dict[str, Callable[..., Any]] = {
    "xla": lambda f: f,
    "default": jax_ops.fuse,
    "strict": jax_ops.fuse(strict=True),
}
_COMPILATIONS = 3
_ROW = "{:<24}{:>10}{:>10}{:>9}{:>9}{:>9}"


@dataclass(frozen=True)
class Result:
    program: str
    group: str
    xla_ms: float
    speedup: float
    strict_speedup: float
    memory: float  # Arguments, results and temporaries of the default mode, over XLA's.
    compile_time: float  # Likewise, from tracing on.


def run(args: argparse.Namespace) -> int:
    known = {build.__name__: (build, group) for group, builds in GROUPS.items() for build in builds}
    if unknown := set(args.fuse) - set(known):
        raise UsageError(f"there is no program named {min(unknown)!r}; try {', '.join(known)}")
    if args.op or args.dtype or args.sweep or args.peers or args.inputs or args.plot:
        raise UsageError("--fuse goes with no other option but --json")
    prepare_paths([args.json])
    print(describe_machine())
    print(_ROW.format("program", "XLA's ms", "speed-up", "strict", "memory", "compile"))
    results = []
    with jax.enable_x64():
        for name in args.fuse or known:
            result = _measure(*known[name])
            ratios = (result.speedup, result.strict_speedup, result.memory, result.compile_time)
            print(
                _ROW.format(name, f"{result.xla_ms:.2f}", *(f"{x:.2f}x" for x in ratios)),
                flush=True,
            )
            results.append(result)
    print()
    for group in dict.fromkeys(result.group for result in results):
        members = [result for result in results if result.group == group]
        default, strict = (
            statistics.geometric_mean(getattr(member, field) for member in members)
            for field in ("speedup", "strict_speedup")
        )
        print(
            f"{group.capitalize()}: {default:.2f}x XLA in geometric mean; {strict:.2f}x if strict."
        )
    if args.json:
        report = {"machine": describe_machine(), "programs": list(map(asdict, results))}
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return 0


def _measure(build: Callable[[], Workload], group: str) -> Result:
    function, arguments = build()
    compiled = {}
    seconds: dict[str, float] = {}
    for mode in [*_MODES] + ["xla", "default"] * (_COMPILATIONS - 1):
        jax.clear_caches()
        start = time.perf_counter()
        compiled[mode] = jax.jit(_MODES[mode](function)).lower(*arguments).compile()
        seconds[mode] = min(seconds.get(mode, float("inf")), time.perf_counter() - start)
    rounds = take_turns({mode: functools.partial(f, *arguments) for mode, f in compiled.items()})
    return Result(
        build.__name__,
        group,
        rounds.seconds("xla") * 1e3,
        rounds.ratio("xla", "default"),
        rounds.ratio("xla", "strict"),
        _peak_bytes(compiled["default"]) / _peak_bytes(compiled["xla"]),
        seconds["default"] / seconds["xla"],
    )


def _peak_bytes(compiled: Any) -> int:
    sizes = compiled.memory_analysis()
    return int(sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes)
