"""Hash each op's results on JAX's default device, and compare with the shipped hashes."""

import argparse
from pathlib import Path

from tqdm import tqdm

from jax_ops.checks import digest
from jax_ops.checks.catalog import ENTRIES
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
    entries, chosen = choose(args, ENTRIES.values(), dtypes.ALL)
    prepare_paths([args.json])
    shipped, found, matches = digest.shipped(), {}, []
    for entry in tqdm(entries, unit="op", leave=False, disable=None):
        found[entry.name] = digest.compute(entry, chosen)
        for dtype, ours in found[entry.name].items():
            if args.record:
                shipped.setdefault(entry.name, {}).setdefault(dtype, ours)
            wanted = shipped.get(entry.name, {}).get(dtype)
            matches.append(ours == wanted)
            verdict = "ok" if ours == wanted else f"DIFFERS from {wanted}"
            tqdm.write(f"{entry.name:<14} {dtype:<19}{ours}  {verdict}")
    if not matches:
        raise UsageError("none of these ops computes in any of these dtypes")
    if args.json:
        digest.write(args.json, found)
    if args.record:
        digest.write(digest.SHIPPED, shipped)
    print(f"\n{sum(matches)} of {len(matches)} digests match, with {describe_machine()}.")
    return 0 if all(matches) else 1
