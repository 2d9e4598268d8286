"""Lets code inside `fusing` call `jax.set_mesh` and `jax.sharding.get_mesh`.

Those refuse to run under any trace but JAX's own, which they take for a sign of being inside `jit`.
So our trace steps aside for as long as one of them runs. `sys.monitoring` says when that is, at no
cost to other code. Python 3.11 lacks it, and there the mesh must be set before the block.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from types import CodeType
from typing import Any

import jax
from jax.extend.core import set_current_trace, take_current_trace

_monitoring: Any = getattr(sys, "monitoring", None)
_WATCHED = (jax.set_mesh.__init__.__code__, jax.sharding.get_mesh.__code__)
_TOOL_IDS = range(6)

_lock = threading.Lock()
_bottoms: dict[Any, Any] = {}  # For each of our traces that is in use, the one to step aside for.
_tool: int | None = None
_thread = threading.local()


@contextlib.contextmanager
def allowing_set_mesh(trace: Any, bottom: Any) -> Iterator[None]:
    global _tool
    with _lock:
        _bottoms[trace] = bottom
        if _monitoring and _tool is None:
            _tool = _start_watching()
    try:
        yield
    finally:
        with _lock:
            del _bottoms[trace]
            if _tool is not None and not _bottoms:
                _stop_watching(_tool)
                _tool = None


def _start_watching() -> int | None:
    """Debuggers and profilers take the first ids, so this takes the last that is free."""
    tool = max((tool for tool in _TOOL_IDS if _monitoring.get_tool(tool) is None), default=None)
    if tool is None:
        return None
    events = _monitoring.events
    _monitoring.use_tool_id(tool, "jax_ops.fusing")
    _monitoring.register_callback(tool, events.PY_START, _step_aside)
    for ending in (events.PY_RETURN, events.PY_UNWIND):
        _monitoring.register_callback(tool, ending, _step_back)
    for code in _WATCHED:
        _monitoring.set_local_events(tool, code, events.PY_START | events.PY_RETURN)
    _monitoring.set_events(tool, events.PY_UNWIND)  # This one cannot be had for one function alone.
    return tool


def _stop_watching(tool: int) -> None:
    _monitoring.set_events(tool, 0)
    for code in _WATCHED:
        _monitoring.set_local_events(tool, code, 0)
    _monitoring.free_tool_id(tool)


def _step_aside(code: CodeType, offset: int) -> None:
    with take_current_trace() as current:
        bottom = _bottoms.get(current, current)
    _thread.aside = contextlib.ExitStack()
    _thread.aside.enter_context(set_current_trace(bottom))


def _step_back(code: CodeType, offset: int, outcome: Any) -> None:
    if code in _WATCHED and hasattr(_thread, "aside"):
        _thread.aside.close()
