"""The files that sweeps leave behind: results to resume from, and the hardest inputs."""

import dataclasses
import hashlib
import json
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from jax_ops.checks.accuracy.check import Finding
from jax_ops.checks.accuracy.formats import to_hex
from jax_ops.checks.accuracy.sweep import Sweep


def build_fingerprint() -> str:
    """A hash of all that a sweep's verdict rests on: the kernels, their cap and the checker."""
    loaded = [
        str(getattr(module, "__file__", ""))
        for name, module in sorted(sys.modules.items())
        if name.startswith("jax_ops.")
    ]
    extensions = [Path(file) for file in loaded if file.endswith(tuple(EXTENSION_SUFFIXES))]
    if not extensions:
        raise RuntimeError("the jax_ops extension is not loaded, so no sweep can be tied to it")
    digest = hashlib.sha256(os.environ.get("JAX_OPS_ISA", "").encode())
    for path in [*extensions, *sorted(Path(__file__).parent.glob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _write_whole(path: Path, text: str) -> None:
    """An interrupted run must not leave half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_text(text)
    partial.replace(path)


def save_sweep(directory: Path, sweep: Sweep, fingerprint: str) -> None:
    saved = {"build": fingerprint, "sweep": dataclasses.asdict(sweep)}
    _write_whole(directory / f"{sweep.name}.json", json.dumps(saved))


def load_sweep(directory: Path, name: str, fingerprint: str) -> Sweep | None:
    """The saved sweep of `name`, unless it is missing, unreadable or of another build."""
    try:
        saved = json.loads((directory / f"{name}.json").read_text())
        if saved["build"] != fingerprint:
            return None
        fields = saved["sweep"]
        misses = [Finding(**miss) for miss in fields["misses"]]
        hardest = [(x, want) for x, want in fields["hardest"]]
        return Sweep(**{**fields, "misses": misses, "hardest": hardest})
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def record_hard_cases(path: Path, sweep: Sweep) -> None:
    """Replace one function's entry in a file of `{name: {input: right result}}`, in hex."""
    if not sweep.hardest:
        return
    cases = json.loads(path.read_text()) if path.exists() else {}
    cases[sweep.name] = {to_hex(x): to_hex(want) for x, want in sweep.hardest}
    _write_whole(path, json.dumps(dict(sorted(cases.items())), indent=1) + "\n")
