"""Refuses a call of ours in the body of a reducer, on which XLA would abort the process.

A lowering rule sees only the function that it is emitted into. That function may be called from a
reducer, even by a later equation that reuses it, so the whole module is checked at the end.

XLA's own hook, `jax.extend.xla.register_hlo_module_transformation`, will not do: it never sees an
export, and it fails every program in the process that holds over 2 GB of constants.
"""

import itertools
import re
import sys
import threading
import traceback
import weakref
from collections.abc import Iterator
from typing import Any

import jax
from jax.extend.mlir import ir
from jax.interpreters import mlir

from jax_ops.native import targets

_REDUCERS = {
    f"stablehlo.{kind}"
    for kind in ("reduce", "reduce_window", "scatter", "select_and_scatter", "sort")
}
# The operations that call a function, each with the attribute that names it.
_CALLEES = {"func.call": "callee", "stablehlo.composite": "decomposition"}

_END_OF_LOWERING = "/jax/core/compile/jaxpr_to_mlir_module_duration"
_DEPTH_OF_SENDER = 5  # In frames, with our listener and JAX's dispatch of the event.


class _Unchecked(threading.local):
    """The modules with a call of ours that this thread is lowering."""

    def __init__(self) -> None:
        self.modules: weakref.WeakSet[ir.Module] = weakref.WeakSet()


_UNCHECKED = _Unchecked()


def check_when_complete(module: ir.Module) -> None:
    _UNCHECKED.modules.add(module)


def check_insertion_point(name: str) -> None:
    """For the op `name`, as it is lowered. This error can still point to the user's line."""
    owner = ir.InsertionPoint.current.block.owner.operation
    if owner.name in _REDUCERS:
        raise _refusal(name, owner)


def _refusal(name: str, reducer: Any) -> NotImplementedError:
    kind = reducer.name.removeprefix("stablehlo.")
    return NotImplementedError(
        f"jax_ops.{name}: XLA cannot run a custom call in the body of a {kind}. Use "
        "jax_ops.reference or jax.numpy there, or apply the op to whole arrays outside it."
    )


def _on_event(event: str, duration_secs: float, **_: Any) -> None:
    if event != _END_OF_LOWERING:
        return
    _UNCHECKED.modules.update(filter(_calls_an_artifact, _modules_of_callers()))
    # A rule may compile a program of its own, which ends while the outer module is unfinished.
    for module in list(filter(_is_complete, _UNCHECKED.modules)):
        _UNCHECKED.modules.remove(module)
        _check(module)


def _modules_of_callers() -> list[ir.Module]:
    """The event does not name its module, but the function that sends it holds the result."""
    frames = itertools.islice(traceback.walk_stack(sys._getframe(1)), _DEPTH_OF_SENDER)
    values = [value for frame, _ in frames for value in frame.f_locals.values()]
    return [value.module for value in values if type(value) is mlir.LoweringResult]


def _calls_an_artifact(module: ir.Module) -> bool:
    """An exported program brings its calls along, so no rule of ours has seen them."""
    names = (getattr(operation, "sym_name", "") for operation in module.body.operations)
    return any("call_exported" in str(name) for name in names)


def _is_complete(module: ir.Module) -> bool:
    main: Any = ir.SymbolTable(module.operation)["main"]
    operations = main.entry_block.operations
    return len(operations) > 0 and operations[len(operations) - 1].operation.name == "func.return"


def _check(module: ir.Module) -> None:
    functions = ir.SymbolTable(module.operation)
    visited: set[str] = set()

    def our_calls(scope: Any) -> Iterator[Any]:
        for operation in _within(scope, {"stablehlo.custom_call", *_CALLEES}):
            if operation.name not in _CALLEES:
                if operation.attributes["call_target_name"].value in targets.HANDLERS:
                    yield operation
            elif (callee := operation.attributes[_CALLEES[operation.name]].value) not in visited:
                visited.add(callee)
                yield from our_calls(functions[callee].operation)

    for reducer in _within(module.operation, _REDUCERS):
        for call in our_calls(reducer):
            raise _refusal(_op_name(call), reducer)


def _within(scope: Any, names: set[str]) -> list[Any]:
    """The operations of these names, at any depth."""
    found = []

    def visit(operation: Any) -> ir.WalkResult:
        if operation.name in names:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    scope.walk(visit)
    return found


def _op_name(call: Any) -> str:
    """JAX names an operation's location after its primitive."""
    named = re.search(r'jax_ops_(\w+):?"', str(call.location))
    return named[1] if named and named[1] != "region" else "fuse"


jax.monitoring.register_event_duration_secs_listener(_on_event)
