"""The exact definition of every real function that rounds: each module's `DEFINITIONS`."""

import importlib
import pkgutil

from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

__all__ = ["DEFINITIONS", "Definition", "Formula"]

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
DEFINITIONS: dict[str, Definition] = {
    name: definition
    for module in _MODULES
    for name, definition in getattr(module, "DEFINITIONS", {}).items()
}
