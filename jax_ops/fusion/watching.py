"""Changes the current trace while one of three functions of JAX runs inside `fusing`.

`jax.set_mesh` and `jax.sharding.get_mesh` refuse to run under any trace but JAX's own, which they
take for a sign of being inside `jit`, so our trace steps aside for them. What is computed under
`jax.ensure_compile_time_eval` inside `jit` never reaches our trace, so there one steps in.

`sys.monitoring` says when they run, at no cost to other code. Python 3.11 lacks it.
"""

import contextlib
import inspect
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Protocol

import jax
from jax.extend.core import set_current_trace, take_current_trace


class Block(Protocol):
    """Each method takes the current trace, and gives the one to use in its place."""

    def trace_for_meshes(self, current: Any) -> Any: ...
    def trace_for_constants(self, current: Any) -> Any: ...


class _Thread(threading.local):
    def __init__(self) -> None:
        self.blocks: list[Block] = []  # Outermost first.
        self.changes: dict[FrameType, contextlib.ExitStack] = {}  # By the call that each is for.


_monitoring: Any = getattr(sys, "monitoring", None)
# This one is a generator, which ends when its `with` block does.
_CONSTANTS = inspect.unwrap(jax.ensure_compile_time_eval).__code__
_WATCHED = (jax.set_mesh.__init__.__code__, jax.sharding.get_mesh.__code__, _CONSTANTS)
_TOOL_IDS = range(6)

_lock = threading.Lock()
_block_count = 0  # In all threads.
_tool: int | None = None
_thread = _Thread()


@contextlib.contextmanager
def watch(block: Block) -> Iterator[None]:
    global _block_count, _tool
    blocks = _thread.blocks
    blocks.append(block)
    with _lock:
        _block_count += 1
        if _monitoring and _tool is None:
            _tool = _start_watching()
    try:
        yield
    finally:
        blocks.remove(block)
        with _lock:
            _block_count -= 1
            if _tool is not None and _block_count == 0:
                _stop_watching(_tool)
                _tool = None


def _start_watching() -> int | None:
    """Debuggers and profilers take the first ids, so this takes the last that is free."""
    tool = max((tool for tool in _TOOL_IDS if _monitoring.get_tool(tool) is None), default=None)
    if tool is None:
        return None
    events = _monitoring.events
    _monitoring.use_tool_id(tool, "jax_ops.fusing")
    _monitoring.register_callback(tool, events.PY_START, _change_trace)
    for ending in (events.PY_RETURN, events.PY_UNWIND):
        _monitoring.register_callback(tool, ending, _restore_trace)
    for code in _WATCHED:
        _monitoring.set_local_events(tool, code, events.PY_START | events.PY_RETURN)
    _monitoring.set_events(tool, events.PY_UNWIND)  # This one cannot be had for one function alone.
    return tool


def _stop_watching(tool: int) -> None:
    _monitoring.set_events(tool, 0)
    for code in _WATCHED:
        _monitoring.set_local_events(tool, code, 0)
    _monitoring.free_tool_id(tool)


def _change_trace(code: CodeType, offset: int) -> None:
    if not _thread.blocks:
        return
    with take_current_trace() as trace:
        for block in _thread.blocks:
            choose = block.trace_for_constants if code is _CONSTANTS else block.trace_for_meshes
            trace = choose(trace)
    change = _thread.changes[sys._getframe(1)] = contextlib.ExitStack()
    change.enter_context(set_current_trace(trace))


def _restore_trace(code: CodeType, offset: int, outcome: Any) -> None:
    if _thread.changes and (change := _thread.changes.pop(sys._getframe(1), None)):
        change.close()
