"""`fuse`: from a Python function of pytrees to one call of the fused primitive."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, overload

import jax
import jax.numpy as jnp
import numpy as np

from jax_ops.fusion import eager, mutation, primitive
from jax_ops.ops.define import INLINE

P = ParamSpec("P")
R = TypeVar("R")


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Static:
    """A leaf that is not traced. Its type keeps 1 and True apart in the cache."""

    value: Any
    kind: type
    spelling: str = ""  # That of a complex number, since -0j == 0j.


@overload
def fuse(f: Callable[P, R], *, strict: bool = False) -> Callable[P, R]: ...
@overload
def fuse(f: None = None, *, strict: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]: ...


def fuse(f: Callable[..., Any] | None = None, *, strict: bool = False) -> Any:
    """f, compiled as by `jax.jit`, with each worthwhile region run as one call into our kernels.

    f may be written in `jax.numpy`, in our ops, or in both. Arrays and Python floats among its
    arguments are traced. Other leaves reach it unchanged and key the cache, so they must be
    hashable. `explain` shows what becomes of it.

    By default the aim is speed: JAX's primitives stay with XLA where that is faster, and have no
    particular bits. With `strict=True` all floating-point work runs in our kernels, so a given
    jaxpr has the same bits everywhere, and a primitive that we cannot run is an error.
    """
    if f is None:
        return functools.partial(fuse, strict=strict)
    check_function("fuse", f)
    compiled = _compiled(f)

    @functools.wraps(f, updated=())
    def fused(*args: Any, **kwargs: Any) -> Any:
        arguments = hide("fuse", (args, kwargs))
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            return _reveal(_run_eagerly(f, arguments, strict))
        return _reveal(compiled(bool(strict), arguments))

    return fused


def _run_eagerly(f: Callable[..., Any], arguments: Any, strict: bool) -> Any:
    """Under `jax.disable_jit`, f sees concrete values. Strict mode still keeps its bits."""
    if not strict:
        return call_hidden(f, arguments)
    arguments = jax.tree.map(jnp.asarray, arguments)  # NumPy and Python must do none of the work.
    with eager.strictly():
        return call_hidden(f, arguments)


def check_function(name: str, f: Any) -> None:
    if not callable(f):
        raise TypeError(f"jax_ops.{name}: needs a function, not {type(f).__name__}")


def hide(name: str, tree: Any) -> Any:
    """Makes the leaves that are not traced part of the tree's structure."""

    def hidden(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array | np.ndarray | np.generic | float):
            return leaf
        try:
            hash(leaf)
        except TypeError:
            raise TypeError(
                f"jax_ops.{name}: a {type(leaf).__name__} is not an array or a float, so it keys "
                "the cache and must be hashable. Register its class as a pytree, or close over it."
            ) from None
        return _Static(leaf, type(leaf), repr(leaf) if isinstance(leaf, complex) else "")

    return jax.tree.map(hidden, tree)


def call_hidden(f: Callable[..., Any], arguments: Any) -> Any:
    args, kwargs = _reveal(arguments)
    with_changes_checked = mutation.watch((args, kwargs))
    return hide("fuse", with_changes_checked(f(*args, **kwargs)))


def _reveal(tree: Any) -> Any:
    def is_static(node: Any) -> bool:
        return isinstance(node, _Static)

    return jax.tree.map(lambda x: x.value if is_static(x) else x, tree, is_leaf=is_static)


# By the function's id, for as long as it lives, so that `fuse(f)(x)` in a loop compiles once.
_COMPILED: dict[int, Callable[..., Any]] = {}


def _compiled(f: Callable[..., Any]) -> Callable[..., Any]:
    if id(f) not in _COMPILED:
        function = weakref.ref(f)
        weakref.finalize(f, _COMPILED.pop, id(f), None)

        def fused(strict: bool, arguments: Any) -> Any:
            target = function()
            assert target is not None
            return primitive.call(functools.partial(call_hidden, target), arguments, strict=strict)

        fused.__name__ = fused.__qualname__ = getattr(f, "__name__", "fused")
        _COMPILED[id(f)] = jax.jit(fused, static_argnums=0, inline=INLINE)
    return _COMPILED[id(f)]
