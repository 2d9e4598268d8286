"""Hash each op's results on JAX's default device, and compare with the shipped hashes."""

import argparse
import json
from pathlib import Path

from tqdm import tqdm

from jax_ops.checks import digest
from jax_ops.checks.trials import ALL_OPS
from jax_ops.cli.machine import describe_machine
from jax_ops.cli.options import UsageError, add_filters, choose, prepare_paths
from jax_ops.core import dtypes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_filters(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the hashes as JSON")
    parser.add_argument(
        "--record", action="store_true", help="ship the hashes that are new, and change no other"
    )


def run(args: argparse.Namespace) -> int:
    ops, chosen = choose(args, ALL_OPS.values(), dtypes.ALL)
    prepare_paths([args.json])
    shipped, found = digest.shipped(), {}
    matches = []
    for op in tqdm(ops, unit="op", leave=False, disable=None):
        found[op.name] = digest.compute(op, chosen)
        for dtype, ours in found[op.name].items():
            if args.record:
                shipped.setdefault(op.name, {}).setdefault(dtype, ours)
            wanted = shipped.get(op.name, {}).get(dtype)
            matches.append(ours == wanted)
            verdict = "ok" if ours == wanted else f"DIFFERS from {wanted}"
            tqdm.write(f"{op.name:<15}{dtype:<19}{ours}  {verdict}")
    if not matches:
        raise UsageError("none of these ops computes in any of these dtypes")
    if args.json:
        _write(args.json, found)
    if args.record:
        _write(digest.SHIPPED, shipped)
    print(f"\n{sum(matches)} of {len(matches)} digests match, with {describe_machine()}.")
    return 0 if all(matches) else 1


def _write(path: Path, digests: dict[str, dict[str, str]]) -> None:
    path.write_text(json.dumps(digests, indent=1, sort_keys=True) + "\n")
