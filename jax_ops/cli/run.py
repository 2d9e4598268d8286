"""Run a Python script inside `jax_ops.fusing`, with its arguments and its exit status."""

import argparse
import os
import runpy
import sys
import threading
from pathlib import Path
from typing import Any

from jax_ops.cli.options import UsageError
from jax_ops.fusion import fusing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="give the same bits on every machine")
    parser.add_argument(
        "--exact-products", action="store_true", help="with --strict, make every product exact"
    )
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG")


def run(args: argparse.Namespace) -> int:
    if args.exact_products and not args.strict:
        raise UsageError("--exact-products needs --strict")
    if not Path(args.script).exists():
        raise UsageError(f"there is no file {args.script}")
    # As `python SCRIPT` has them, in place of what `python -m` put there.
    sys.argv = [args.script, *args.arguments]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(args.script))
    mode = {"strict": args.strict, "exact_products": args.exact_products}
    _fuse_in_new_threads(mode)
    with fusing(**mode):
        runpy.run_path(args.script, run_name="__main__")
    return 0


def _fuse_in_new_threads(mode: dict[str, bool]) -> None:
    """A profiler is the one hook that `threading` runs in each new thread. It removes itself."""
    blocks = threading.local()

    def enter(*_: Any) -> None:
        sys.setprofile(None)
        blocks.own = fusing(**mode)  # It lasts as long as the thread.
        blocks.own.__enter__()

    threading.setprofile(enter)
