"""Ships the digests of each entry that lacks one for some dtype, and changes no other."""

import argparse
import sys

from jax_ops.__main__ import main as run_command
from jax_ops.checks import digest
from jax_ops.checks.catalog import ENTRIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any is missing")
    args = parser.parse_args()
    shipped = digest.shipped()
    lacking = [
        name
        for name, entry in ENTRIES.items()
        if any(dtype.name not in shipped.get(name, {}) for dtype in entry.dtypes)
    ]
    if lacking and args.check:
        sys.exit(f"{digest.SHIPPED} lacks digests of {', '.join(lacking)}")
    if lacking:
        sys.exit(run_command(["digest", "--record", "--op", *lacking]))


if __name__ == "__main__":
    main()
