"""Regenerates every file that is generated and needs no measuring, or checks that each is current.

Run it with a Python that has jax_ops[test] and ruff. It reads the package from this checkout, and
only the extension from the installed copy. It never changes a shipped digest or artifact.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The arguments to Python that run each generator. Every one of them takes `--check`.
GENERATORS = {
    "constants": ["xla_ffi/tools/generate.py"],
    "stub": ["docs/stub.py"],
    "tables": ["docs/tables.py"],
    "digests": ["tools/new_digests.py"],
    "artifacts": ["-m", "support.artifacts"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(GENERATORS)}")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    args = parser.parse_args()
    if unknown := set(args.names) - set(GENERATORS):
        parser.error(f"no generator is named {min(unknown)!r}; try {', '.join(GENERATORS)}")

    folders = [ROOT, ROOT / "tests", ROOT / "xla_ffi" / "tools"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    options = ["--check"] if args.check else []
    failed = []
    for name in args.names or GENERATORS:
        print(f"== {name}", flush=True)
        command = [sys.executable, *GENERATORS[name], *options]
        if subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode != 0:
            failed.append(name)
    if failed and args.check:
        sys.exit(f"Not current. Run: python tools/regenerate.py {' '.join(failed)}")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
