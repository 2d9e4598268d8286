"""Time each op beside its jax.numpy twin, both under jit, on JAX's default device."""

import argparse
import importlib.util
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

import jax_ops
from jax_ops.checks.bench import peers
from jax_ops.checks.bench.cases import HARD_INPUTS, VIEWS, Case
from jax_ops.checks.bench.contest import Contest, Result, measure
from jax_ops.checks.bench.report import Table
from jax_ops.checks.trials import ALL_OPS
from jax_ops.cli.bench import programs
from jax_ops.cli.machine import describe_machine
from jax_ops.cli.options import UsageError, add_filters, choose, prepare_paths
from jax_ops.core import dtypes
from jax_ops.primitives.record import ElementwiseOp
from jax_ops.timing import race

SWEPT_SIZES = [2**exponent for exponent in range(8, 27, 2)]
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_filters(parser)
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--size", type=int, nargs="+", default=[2**20], metavar="N", help="elements (default: 2^20)"
    )
    sizes.add_argument("--sweep", action="store_true", help="sizes 2^8, 2^10, ... 2^26")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--grad", action="store_true", help="time the value and the gradient in every operand"
    )
    mode.add_argument("--view", choices=VIEWS, help="time the op on this view of square operands")
    mode.add_argument(
        "--fuse",
        nargs="*",
        metavar="PROGRAM",
        help="time whole programs under `fuse`, in both modes, beside `jax.jit`; all by default",
    )
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument(
        "--peers", action="store_true", help="also time NumPy and SciPy, and PyTorch if installed"
    )
    rivals.add_argument(
        "--inputs",
        nargs="+",
        choices=HARD_INPUTS,
        help="time each function on inputs that are all like this, and beside its typical ones",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the speed-ups against size")
    parser.epilog = (
        "Without --dtype, it times float32 and float64. Reductions and products have shapes of "
        "their own, and are left out by --sweep, --grad, --view and --inputs."
    )


def run(args: argparse.Namespace) -> int:
    if args.fuse is not None:
        return programs.run(args)
    cases = _cases(args)
    _check_options(args, cases)
    prepare_paths([args.json, args.plot])
    versions = peers.versions() if args.peers else {}
    table = Table(list(versions), bool(args.inputs))
    machine = "; ".join([describe_machine(), *map(" ".join, versions.items())])
    print(machine, table.heading(), sep="\n")
    progress = tqdm(cases, unit="case", leave=False, disable=None)
    with jax.enable_x64(), np.errstate(all="ignore"):
        contests = (contest for case in progress for contest in case.contests())
        results = list(_measure_all(contests, table))
    tiny = jnp.ones(4, jnp.float32)
    eager = race(lambda: jax_ops.sin(tiny), lambda: jnp.sin(tiny))
    print("", *table.summary(results), sep="\n")
    print(
        f"An eager sin of 4 elements takes {eager.our_seconds * 1e6:.1f} us, "
        f"{1 / eager.speedup:.2f}x the time of jnp.sin."
    )
    if args.json:
        report = {
            "machine": describe_machine(),
            "peers": versions,
            "gradients": args.grad,
            "view": args.view,
            "results": [
                {**asdict(result), "speedup_over_fastest": result.speedup_over_fastest}
                for result in results
            ],
            "eager": asdict(eager),
        }
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    if args.plot and (sized := [result for result in results if not result.label]):
        from jax_ops.checks.bench.plots import plot_sizes  # Only plotting needs matplotlib.

        plot_sizes(sized, machine, args.plot)
    return 0


def _cases(args: argparse.Namespace) -> list[Case]:
    args.dtype = args.dtype or ["float32", "float64"]
    ops, chosen = choose(args, ALL_OPS.values(), dtypes.ALL)
    sizes = SWEPT_SIZES if args.sweep else args.size
    kinds = args.inputs or ["typical"]
    cases = [
        Case(op, dtype, size, inputs, args.grad, args.view, args.peers)
        for size, inputs, op, dtype in itertools.product(sizes, kinds, ops, chosen)
        if isinstance(op, ElementwiseOp) or (size == sizes[0] and not args.sweep)
    ]
    return [case for case in cases if case.exists]


def _check_options(args: argparse.Namespace, cases: list[Case]) -> None:
    if min(args.size) < 1:
        raise UsageError(f"--size must be positive, not {min(args.size)}")
    if not cases:
        raise UsageError("none of these ops can be timed this way in any of these dtypes")
    if args.peers and args.view:
        raise UsageError("--peers does not go with --view: their results would keep its strides")
    if not args.plot:
        return
    if len({case.size for case in cases}) < 2:
        raise UsageError("--plot needs an elementwise op, and --sweep or several sizes")
    if args.plot.suffix not in _PLOT_SUFFIXES:
        raise UsageError(f"--plot needs a file that ends in {' or '.join(_PLOT_SUFFIXES)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib; run: pip install matplotlib")


def _measure_all(contests: Iterable[Contest], table: Table) -> Iterator[Result]:
    for contest in contests:
        try:
            contest.xla()
        except (NotImplementedError, TypeError, jax.errors.JaxRuntimeError):
            tqdm.write(table.refusal(contest.subject))
            continue
        result = measure(contest)
        tqdm.write(table.row(result))
        yield result
