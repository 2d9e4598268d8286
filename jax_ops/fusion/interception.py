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

from jax_ops.fusion import jaxprs, primitive, rules, watching
from jax_ops.fusion.rules.foreign import FOREIGN
from jax_ops.fusion.strictness import Strictness, strictness_of
from jax_ops.primitives.kind import KINDS


@contextlib.contextmanager
def fusing(*, strict: bool = False, exact_products: bool = False) -> Iterator[None]:
    """Inside this block, every `jax.jit` call runs as under `fuse`, whoever makes it.

    That reaches `nnx.jit`, `eqx.filter_jit`, and libraries that call `jit` themselves. It holds for
    the current thread, and nothing outside the block changes. `python -m jax_ops run` does the same
    for a whole script. docs/reproducibility.md says what escapes it.

    Args:
      strict: as for `fuse`. If true, eager ops are caught too, so that a table or an initial weight
        has the same bits on every machine. The default mode leaves them alone.
      exact_products: as for `fuse`.
    """
    with in_mode(strictness_of("fusing", strict, exact_products)):
        yield


@contextlib.contextmanager
def in_mode(strict: Strictness) -> Iterator[None]:
    with take_current_trace() as parent:
        trace = _FusingTrace(parent, strict)
        with set_current_trace(trace), watching.watch(trace):
            yield


class _FusingTrace(jax.core.Trace):
    def __init__(self, parent: Any, strict: Strictness) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.requires_low = parent.requires_low
        self._parent, self._strict = parent, strict
        # The first trace below that is not one of ours.
        self.bottom: Any = parent.bottom if isinstance(parent, _FusingTrace) else parent
        with jax.core.eval_context(), take_current_trace() as evaluating:
            self._is_transforming = self.bottom is not evaluating

    def trace_for_meshes(self, current: Any) -> Any:
        return current.bottom if isinstance(current, _FusingTrace) else current

    def trace_for_constants(self, current: Any) -> Any:
        caught = current._strict if isinstance(current, _FusingTrace) else Strictness.OFF
        return _FusingTrace(current, self._strict) if self._strict > caught else current

    def stage_value(self, value: Any) -> Any:
        with set_current_trace(self._parent):
            return self._parent.stage_value(value)

    def process_primitive(self, bound: Primitive, operands: Sequence[Any], params: Any, /) -> Any:
        with set_current_trace(self._parent):
            if bound is primitives.jit_p:
                stand_in = _stand_in_for(params["jaxpr"], self._strict)
                if self._parent is self.bottom and not self._is_transforming:
                    return stand_in.run(operands, params)
                return stand_in.bind(operands, params)
            if not self._takes(bound, operands):
                return bound.bind(*operands, **params)
            if bound in rules.rules_by_primitive() or bound in KINDS or self._is_transforming:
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
            bound, in_mode(self._strict)(function), *rest, **params
        )

    def _wrapped(self, function: linear_util.WrappedFun) -> linear_util.WrappedFun:
        fused = in_mode(self._strict)(function.call_wrapped)
        return linear_util.wrap_init(fused, debug_info=function.debug_info)


class _StandIn:
    """What runs in place of the jaxpr of a `jit` call."""

    def __init__(self, closed: Any, strict: Strictness) -> None:
        jaxpr = getattr(closed, "jaxpr", closed)
        self._uses_refs = jaxprs.uses_refs(jaxpr)
        if self._uses_refs and strict:
            raise TypeError(
                "jax_ops.fusing: in strict mode, a function under jit must not use a jax.Ref"
            )
        # A copy, since a value that held its own key would never leave the cache.
        copy = closed.replace(jaxpr=jaxpr.replace()) if jaxpr is not closed else closed.replace()
        # An eager call of `jax.numpy` is a `jit` too, and one op alone gains nothing.
        stays = self._uses_refs or (not strict and jaxprs.is_library_code(jaxpr))
        self._jaxpr = copy if stays else primitive.enclose(copy, strict=strict, known={})
        self._runners: list[tuple[dict[str, Any], Any]] = []

    def bind(self, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        return primitives.jit_p.bind(*operands, **params | {"jaxpr": self._jaxpr})

    def run(self, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        """As `bind` on concrete operands, but through `jax.jit`, whose dispatch is in C++."""
        options = params | {"jaxpr": None}
        for known, runner in self._runners:
            if known == options:
                return runner(*operands) if runner else self.bind(operands, params)
        self._runners.append((options, self._runner(options)))
        return self.run(operands, params)

    def _runner(self, options: dict[str, Any]) -> Any:
        """None if the call has an option that this would lose."""
        shardings = (*options["in_shardings"], *options["out_shardings"])
        if (
            self._uses_refs
            or options.keys() != _JIT_PARAMETERS
            or any(isinstance(sharding, jax.sharding.Sharding) for sharding in shardings)
            or any(x is not None for x in (*options["in_layouts"], *options["out_layouts"]))
        ):
            return None
        jaxpr, constants = jaxprs.opened(self._jaxpr)

        def function(*operands: Any) -> Any:
            return jaxprs.evaluate(jaxpr, [*constants, *operands])

        function.__name__ = function.__qualname__ = options["name"]
        return jax.jit(
            function,
            donate_argnums=[i for i, donated in enumerate(options["donated_invars"]) if donated],
            keep_unused=options["keep_unused"],
            compiler_options=dict(options["compiler_options_kvs"]) or None,
        )


_JIT_PARAMETERS = {
    *("jaxpr", "name", "inline", "ctx_mesh", "donated_invars", "keep_unused"),
    *("in_shardings", "out_shardings", "in_layouts", "out_layouts", "compiler_options_kvs"),
}

# By mode, and then by the jaxpr of `jit`. JAX finds its compiled programs by what these hold, so a
# repeated call compiles nothing.
_STAND_INS: dict[Strictness, weakref.WeakKeyDictionary[Any, _StandIn]] = {
    strict: weakref.WeakKeyDictionary() for strict in Strictness
}


def _stand_in_for(jaxpr: Any, strict: Strictness) -> _StandIn:
    known = _STAND_INS[strict]
    return known.get(jaxpr) or known.setdefault(jaxpr, _StandIn(jaxpr, strict))


@functools.lru_cache(maxsize=4096)
def _fused(bound: Primitive, params: tuple[tuple[str, Any], ...], strict: Strictness) -> Any:
    def function(*operands: Any) -> Any:
        return primitive.call(
            functools.partial(bound.bind, **dict(params)), *operands, strict=strict
        )

    function.__name__ = function.__qualname__ = bound.name
    return jax.jit(function)
