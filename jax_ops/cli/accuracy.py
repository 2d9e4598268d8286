"""Measure each op's worst error against MPFR, beside stock JAX's, and fail on a breach."""

import argparse
import importlib.util
import json
from pathlib import Path

import jax

from jax_ops.checks.catalog import ARRAY_ENTRIES, ELEMENTWISE_ENTRIES
from jax_ops.cli.options import UsageError, add_filters, choose, prepare_paths

_DEFAULT_SAMPLES = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_filters(parser)
    parser.add_argument(
        "--samples",
        type=int,
        default=_DEFAULT_SAMPLES,
        metavar="N",
        help="about how many inputs a float64 or complex case gets; narrower dtypes get more, or "
        "all there are (default: %(default)s)",
    )
    parser.add_argument(
        "--exhaustive",
        action="store_true",
        help="instead of sampling, try all 2^32 inputs of each unary float32 function",
    )
    parser.add_argument(
        "--resume",
        type=Path,
        metavar="DIR",
        help="with --exhaustive: save each result here, and reuse those of the same build",
    )
    parser.add_argument(
        "--hard-cases",
        type=Path,
        metavar="FILE",
        help="with --exhaustive: record the hardest inputs in this file",
    )
    parser.add_argument("--plot", type=Path, metavar="DIR", help="draw each op's errors here")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON")


def _check_options(args: argparse.Namespace) -> None:
    if args.samples < 1:
        raise UsageError(f"--samples must be positive, not {args.samples}")
    if not args.exhaustive and (args.resume or args.hard_cases):
        raise UsageError("--resume and --hard-cases need --exhaustive")
    if args.exhaustive and args.plot:
        raise UsageError("--plot draws sampled errors, so it does not go with --exhaustive")
    needed = ["gmpy2", "scipy", *(["matplotlib"] if args.plot else [])]
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise UsageError(f"missing {', '.join(missing)}; run: pip install 'jax_ops[accuracy]'")


def run(args: argparse.Namespace) -> int:
    _check_options(args)
    # These need the packages that were just checked for.
    from jax_ops.checks.accuracy.cases import MEASURED_DTYPES, cases_of
    from jax_ops.checks.accuracy.report import Report, run_searches, run_sweeps, run_trials
    from jax_ops.checks.accuracy.sweep import can_sweep

    rounding = [entry for entry in ELEMENTWISE_ENTRIES if entry.op.bound]
    entries, dtypes = choose(args, [*rounding, *ARRAY_ENTRIES], MEASURED_DTYPES)
    trials = [
        (measured, dtype)
        for entry in ARRAY_ENTRIES
        for dtype in dtypes
        if entry in entries and dtype in entry.dtypes and not args.exhaustive
        for measured in (entry, *entry.derivatives)
    ]
    cases = [
        case
        for case in cases_of(entry.op for entry in rounding if entry in entries)
        if case.dtype in dtypes and (not args.exhaustive or can_sweep(case))
    ]
    if not cases and args.exhaustive:
        raise UsageError("--exhaustive covers unary functions in float32, and none was chosen")
    if not cases and not trials:
        raise UsageError("none of these ops computes in any of these dtypes")
    prepare_paths([args.json, args.hard_cases], [args.plot, args.resume])

    if args.exhaustive:
        report = run_sweeps(cases, args.resume, args.hard_cases)
    else:
        report = run_searches(cases, args.samples, args.plot) if cases else Report()
        run_trials(report, trials, args.samples)
    if args.json:
        results = {"measurements": report.measurements, "sweeps": report.sweeps}
        args.json.write_text(json.dumps({"jax": jax.__version__, **results}, indent=1) + "\n")
    for breach in report.breaches:
        print(f"\n{breach}")
    total = len(cases) + len(trials)
    print(f"\nThe contract holds in {total - len(report.breaches)} of {total} cases.")
    return 1 if report.breaches else 0
