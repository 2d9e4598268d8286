"""Writes jax_ops/__init__.pyi. Ops and their docstrings are made at import, unseen by editors."""

import argparse
import inspect
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import jax_ops

STUB = Path(__file__).parent.parent / "jax_ops" / "__init__.pyi"

_HEADER = """# Written by docs/stub.py.

from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jax_ops import reference as reference
from jax_ops import stats as stats
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.reductions import Axis
"""


def public_names() -> dict[str, Any]:
    return {name: getattr(jax_ops, name) for name in sorted(vars(jax_ops)["__all__"])}


def _definition(name: str, op: Any) -> str:
    signature = str(inspect.signature(op)).replace("'", "")
    doc = f'"""{inspect.getdoc(op)}\n"""'
    return f"def {name}{signature}:\n{textwrap.indent(doc, '    ')}\n"


def stub() -> str:
    """Unformatted."""
    imports, definitions = [], []
    for name, member in public_names().items():
        if member.__module__ == "jax_ops" or member.__module__.startswith("jax_ops.ops."):
            definitions.append(_definition(name, member))
        else:
            imports.append(f"from {member.__module__} import {name} as {name}\n")
    return "".join([_HEADER, *imports, "\n__version__: str\n", *definitions])


def _formatted(text: str) -> str:
    for step in (["check", "--select", "I", "--fix"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "-q", "--stdin-filename", str(STUB)]
        text = subprocess.check_output(command, input=text, encoding="utf-8")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    args = parser.parse_args()
    text = _formatted(stub())
    if not args.check:
        STUB.write_text(text, encoding="utf-8")
    elif STUB.read_text(encoding="utf-8") != text:
        sys.exit(f"{STUB} differs from what its generator gives")


if __name__ == "__main__":
    main()
