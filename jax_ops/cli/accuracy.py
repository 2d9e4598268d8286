"""Measure each op's worst error against MPFR, beside stock JAX's, and fail on a breach."""

import argparse
import difflib
import importlib.util
import json
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import jax

from jax_ops.ops import OPS

_DEFAULT_SAMPLES = 20_000
_BREACH, _BAD_USAGE = 1, 2


class _UsageError(Exception):
    """The command cannot do what it was asked."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for option, subject in (("--op", "ops"), ("--dtype", "dtypes")):
        parser.add_argument(
            option, nargs="+", action="extend", metavar="NAME", help=f"only these {subject}"
        )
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
        help="with --exhaustive: record the inputs nearest to a rounding boundary in this file",
    )
    parser.add_argument("--plot", type=Path, metavar="DIR", help="draw each op's errors here")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON")


def _check_options(args: argparse.Namespace) -> None:
    if args.samples < 1:
        raise _UsageError(f"--samples must be positive, not {args.samples}")
    if not args.exhaustive and (args.resume or args.hard_cases):
        raise _UsageError("--resume and --hard-cases need --exhaustive")
    if args.exhaustive and args.plot:
        raise _UsageError("--plot draws sampled errors, so it does not go with --exhaustive")
    needed = ["gmpy2", "scipy", "tqdm", *(["matplotlib"] if args.plot else [])]
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise _UsageError(f"missing {', '.join(missing)}; run: pip install 'jax_ops[accuracy]'")


def _check_names(kind: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known)
            hint = f"did you mean {' or '.join(close)}?" if close else f"try {', '.join(known)}"
            raise _UsageError(f"no {kind} named {name!r} has an error bound; {hint}")


def _make_directories(args: argparse.Namespace) -> None:
    """Find out about a bad path now, not after minutes of work."""
    files = [file for file in (args.json, args.hard_cases) if file]
    for file in files:
        if file.is_dir():
            raise _UsageError(f"{file} is a directory, not a file")
    for directory in filter(None, [args.plot, args.resume, *(file.parent for file in files)]):
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _UsageError(f"cannot make the directory {directory}: {error.strerror}") from None


def _run(args: argparse.Namespace) -> int:
    _check_options(args)
    # These need the packages that were just checked for.
    from jax_ops.accuracy.cases import MEASURED_DTYPES, cases_of
    from jax_ops.accuracy.report import run_searches, run_sweeps
    from jax_ops.accuracy.sweep import can_sweep

    bounded = [name for name, op in OPS.items() if op.bound is not None]
    _check_names("op", args.op or [], bounded)
    _check_names("dtype", args.dtype or [], [dtype.name for dtype in MEASURED_DTYPES])
    cases = [
        case
        for case in cases_of(OPS[name] for name in dict.fromkeys(args.op or bounded))
        if (not args.dtype or case.dtype.name in args.dtype)
        and (not args.exhaustive or can_sweep(case))
    ]
    if not cases and args.exhaustive:
        raise _UsageError("--exhaustive covers unary functions in float32, and none was chosen")
    if not cases:
        raise _UsageError("none of these ops computes in any of these dtypes")
    _make_directories(args)

    if args.exhaustive:
        report = run_sweeps(cases, args.resume, args.hard_cases)
    else:
        report = run_searches(cases, args.samples, args.plot)
    if args.json:
        results = {"measurements": report.measurements, "sweeps": report.sweeps}
        args.json.write_text(json.dumps({"jax": jax.__version__, **results}, indent=1) + "\n")
    for breach in report.breaches:
        print(f"\n{breach}")
    print(f"\nThe contract holds in {len(cases) - len(report.breaches)} of {len(cases)} cases.")
    return _BREACH if report.breaches else 0


def run(args: argparse.Namespace) -> int:
    """Return 0 if the contract holds, 1 on a breach, and 2 if the options are wrong."""
    try:
        return _run(args)
    except _UsageError as error:
        print(f"accuracy: {error}", file=sys.stderr)
        return _BAD_USAGE
