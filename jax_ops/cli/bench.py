"""Time each op beside its jax.numpy twin, both under jit, on JAX's default device."""

import argparse
import contextlib
import importlib.util
import itertools
import json
from pathlib import Path
from typing import Any

import jax

from jax_ops.checks.bench import data_parallel, programs, single_ops
from jax_ops.checks.bench.cases import HARD_INPUTS, VIEWS, Case
from jax_ops.checks.catalog import ENTRIES
from jax_ops.cli.machine import describe_machine
from jax_ops.cli.options import UsageError, add_filters, choose, prepare_paths
from jax_ops.core import dtypes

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
    parser.add_argument(
        "--devices",
        type=int,
        metavar="N",
        help="with --fuse: time strict training steps whose batch is sharded over N devices",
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
        "Without --dtype, it times float32 and float64. Reductions, products and the primitives "
        "of strict mode (such as `--op sort`) have shapes of their own, and are left out by "
        "--sweep, --grad, --view and --inputs."
    )


def run(args: argparse.Namespace) -> int:
    report = _time_ops(args) if args.fuse is None else _time_programs(args)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return 0


def _time_ops(args: argparse.Namespace) -> dict[str, Any]:
    if args.devices is not None:
        raise UsageError("--devices needs --fuse")
    cases = _cases(args)
    _check_options(args, cases)
    prepare_paths([args.json, args.plot])
    return single_ops.run(cases, describe_machine(), args.plot)


def _time_programs(args: argparse.Namespace) -> dict[str, Any]:
    known = programs.PROGRAMS if args.devices is None else data_parallel.PROGRAMS
    if unknown := set(args.fuse) - set(known):
        raise UsageError(f"there is no program named {min(unknown)!r}; try {', '.join(known)}")
    if args.op or args.dtype or args.sweep or args.peers or args.inputs or args.plot:
        raise UsageError("--fuse goes with no other option but --json and --devices")
    prepare_paths([args.json])
    if args.devices is None:
        return programs.run(args.fuse or list(known), describe_machine())
    _provide_devices(args.devices)
    return data_parallel.run(args.fuse or list(known), args.devices, describe_machine())


def _provide_devices(count: int) -> None:
    """A CPU can stand for any number of devices, if JAX is told before it starts."""
    if count < 1:
        raise UsageError(f"--devices must be positive, not {count}")
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", count)
    if jax.device_count() < count:
        raise UsageError(f"--devices is {count}, but there are only {jax.device_count()}")


def _cases(args: argparse.Namespace) -> list[Case]:
    args.dtype = args.dtype or ["float32", "float64"]
    entries, chosen = choose(args, ENTRIES.values(), dtypes.ALL)
    sizes = SWEPT_SIZES if args.sweep else args.size
    kinds = args.inputs or ["typical"]
    cases = [
        Case(entry, dtype, size, inputs, args.grad, args.view, args.peers)
        for size, inputs, entry, dtype in itertools.product(sizes, kinds, entries, chosen)
        if entry.takes_any_size or (size == sizes[0] and not args.sweep)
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
