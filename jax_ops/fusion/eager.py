"""Runs each primitive that Python code binds as a strict fused call of its own."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.extend import linear_util
from jax.extend.core import Primitive, set_current_trace, take_current_trace

from jax_ops.fusion import primitive


@contextlib.contextmanager
def strictly() -> Iterator[None]:
    with take_current_trace() as parent, set_current_trace(_StrictTrace(parent)):
        yield


class _StrictTrace(jax.core.Trace):
    """It has no tracers of its own: values are those of the trace below it."""

    def __init__(self, parent: Any) -> None:
        jax.core.Trace.__init__(self)
        self._parent = parent
        self.requires_low = False  # A fused call expands high-level primitives itself.

    def stage_value(self, value: Any) -> Any:
        with set_current_trace(self._parent):
            return self._parent.stage_value(value)

    def process_primitive(self, bound: Primitive, operands: Sequence[Any], params: Any, /) -> Any:
        with set_current_trace(self._parent), jax.disable_jit(False):
            return _fused(bound, tuple(params.items()))(*operands)

    # The trace below decides which of these functions to run, and each is strict in its turn.

    def process_call(self, bound: Any, function: Any, *rest: Any) -> Any:
        return self._parent.process_call(bound, _wrapped(function), *rest)

    def process_custom_jvp_call(self, bound: Any, *arguments: Any, **params: Any) -> Any:
        *functions, operands = arguments
        return self._parent.process_custom_jvp_call(
            bound, *map(_wrapped, functions), operands, **params
        )

    def process_custom_vjp_call(self, bound: Any, *arguments: Any, **params: Any) -> Any:
        *functions, operands = arguments
        return self._parent.process_custom_vjp_call(
            bound, *map(_wrapped, functions), operands, **params
        )

    def process_shard_map(self, bound: Any, function: Any, *rest: Any, **params: Any) -> Any:
        return self._parent.process_shard_map(bound, strictly()(function), *rest, **params)


def _wrapped(function: linear_util.WrappedFun) -> linear_util.WrappedFun:
    return linear_util.wrap_init(strictly()(function.call_wrapped), debug_info=function.debug_info)


@functools.lru_cache(maxsize=4096)
def _fused(bound: Primitive, params: tuple[tuple[str, Any], ...]) -> Any:
    def function(*operands: Any) -> Any:
        return primitive.call(functools.partial(bound.bind, **dict(params)), *operands, strict=True)

    function.__name__ = function.__qualname__ = bound.name
    return jax.jit(function)
