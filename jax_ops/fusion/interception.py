"""`fusing`: catches every eager op and every `jit` call in a block, and runs it as `fuse` would.

JAX hands each primitive to the current trace. Ours has no tracers of its own. It passes the
primitive on to the trace below it, inside a fused call.
"""

import contextlib
import functools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.extend import linear_util
from jax.extend.core import Primitive, primitives, set_current_trace, take_current_trace

from jax_ops.fusion import jaxprs, meshes, primitive, rules
from jax_ops.fusion.rules.foreign import FOREIGN
from jax_ops.primitives.kind import KINDS


@contextlib.contextmanager
def fusing(*, strict: bool = False) -> Iterator[None]:
    """Inside this block, every `jax.jit` call runs as under `fuse`, whoever makes it.

    That reaches `nnx.jit`, `eqx.filter_jit`, and libraries that call `jit` themselves. It holds for
    the current thread, and nothing outside the block changes. `python -m jax_ops run` does the same
    for a whole script. docs/reproducibility.md says what escapes it.

    Args:
      strict: as for `fuse`. If true, eager ops are caught too, so that a table or an initial weight
        has the same bits on every machine. The default mode leaves them alone.
    """
    with take_current_trace() as parent:
        trace = _FusingTrace(parent, bool(strict))
        with set_current_trace(trace), meshes.allowing_set_mesh(trace, trace.bottom):
            yield


class _FusingTrace(jax.core.Trace):
    def __init__(self, parent: Any, strict: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.requires_low = parent.requires_low
        self._parent, self._strict = parent, strict
        # The first trace below that is not one of ours.
        self.bottom: Any = parent.bottom if isinstance(parent, _FusingTrace) else parent

    def stage_value(self, value: Any) -> Any:
        with set_current_trace(self._parent):
            return self._parent.stage_value(value)

    def process_primitive(self, bound: Primitive, operands: Sequence[Any], params: Any, /) -> Any:
        with set_current_trace(self._parent):
            if bound is primitives.jit_p:
                return bound.bind(
                    *operands, **params | {"jaxpr": _enclosed(params["jaxpr"], self._strict)}
                )
            if not self._takes(bound, operands):
                return bound.bind(*operands, **params)
            if bound in rules.rules_by_primitive() or bound in KINDS or self._is_transforming():
                with jax.disable_jit(False):
                    return _fused(bound, tuple(params.items()), self._strict)(*operands)
        # Another library's `impl` may need concrete values. What it binds comes back here.
        with set_current_trace(self):
            return bound.impl(*operands, **params)

    def _takes(self, bound: Primitive, operands: Sequence[Any]) -> bool:
        """Whether to fuse a primitive that is bound outside any `jit`."""
        rule = rules.rules_by_primitive().get(bound, FOREIGN)
        if not self._strict:
            return bool(rule.bodies)
        if bound.ref_primitive or any(isinstance(x, jax.Ref) for x in operands):
            return False  # These only copy.
        return not rule.is_identity and not rule.runs_eagerly

    def _is_transforming(self) -> bool:
        with jax.core.eval_context(), take_current_trace() as evaluating:
            return self.bottom is not evaluating

    # The trace below decides which of these functions to run, and each is fused in its turn.

    def process_call(self, bound: Any, function: Any, *rest: Any) -> Any:
        return self._parent.process_call(bound, self._wrapped(function), *rest)

    def process_custom_jvp_call(self, bound: Any, *arguments: Any, **params: Any) -> Any:
        *functions, operands = arguments
        return self._parent.process_custom_jvp_call(
            bound, *map(self._wrapped, functions), operands, **params
        )

    def process_custom_vjp_call(self, bound: Any, *arguments: Any, **params: Any) -> Any:
        *functions, operands = arguments
        return self._parent.process_custom_vjp_call(
            bound, *map(self._wrapped, functions), operands, **params
        )

    def process_shard_map(self, bound: Any, function: Any, *rest: Any, **params: Any) -> Any:
        return self._parent.process_shard_map(
            bound, fusing(strict=self._strict)(function), *rest, **params
        )

    def _wrapped(self, function: linear_util.WrappedFun) -> linear_util.WrappedFun:
        fused = fusing(strict=self._strict)(function.call_wrapped)
        return linear_util.wrap_init(fused, debug_info=function.debug_info)


# For each mode, the jaxpr that takes the place of one of `jit`'s, or None if that stays. JAX finds
# its compiled programs by these, so a repeated call compiles nothing.
_ENCLOSED: dict[bool, weakref.WeakKeyDictionary[Any, Any]] = {
    strict: weakref.WeakKeyDictionary() for strict in (False, True)
}


def _enclosed(jaxpr: Any, strict: bool) -> Any:
    known = _ENCLOSED[strict]
    if jaxpr not in known:
        known[jaxpr] = _enclose(jaxpr, strict)
    return known[jaxpr] or jaxpr


def _enclose(closed: Any, strict: bool) -> Any:
    jaxpr = getattr(closed, "jaxpr", closed)
    uses_refs = jaxprs.uses_refs(jaxpr)
    if uses_refs and strict:
        raise TypeError(
            "jax_ops.fusing: in strict mode, a function under jit must not use a jax.Ref"
        )
    # An eager call of `jax.numpy` is a `jit` too, and one op alone gains nothing.
    if not jaxpr.eqns or uses_refs or (not strict and jaxprs.is_library_code(jaxpr)):
        return None
    # A copy, since a value that held its own key would never leave the cache.
    copy = closed.replace(jaxpr=jaxpr.replace()) if jaxpr is not closed else closed.replace()
    return primitive.enclose(copy, strict=strict, known={})


@functools.lru_cache(maxsize=4096)
def _fused(bound: Primitive, params: tuple[tuple[str, Any], ...], strict: bool) -> Any:
    def function(*operands: Any) -> Any:
        return primitive.call(
            functools.partial(bound.bind, **dict(params)), *operands, strict=strict
        )

    function.__name__ = function.__qualname__ = bound.name
    return jax.jit(function)
