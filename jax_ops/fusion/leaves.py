"""Which leaves of a fused function's arguments and results are traced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jax_ops.fusion import mutation

_TRACED = (jax.Array, np.ndarray, np.generic, float, jax.ShapeDtypeStruct)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Static:
    """A value that is not traced. Its type keeps 1 and True apart in the cache."""

    value: Any
    kind: type
    spelling: str  # That of a number, since -0.0 == 0.0.


def static(name: str, value: Any) -> Any:
    """The value as a pytree with no leaves. `name` is that of the public function, for errors."""
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"jax_ops.{name}: a {type(value).__name__} that is not traced keys the cache, so it "
            "must be hashable. Register its class as a pytree, or close over it."
        ) from None
    return _Static(value, type(value), repr(value) if isinstance(value, float | complex) else "")


def hide(name: str, tree: Any) -> Any:
    """Makes the leaves that are not traced part of the tree's structure."""
    return jax.tree.map(
        lambda leaf: leaf if isinstance(leaf, _TRACED) else static(name, leaf), tree
    )


def reveal(tree: Any) -> Any:
    def is_static(node: Any) -> bool:
        return isinstance(node, _Static)

    return jax.tree.map(lambda x: x.value if is_static(x) else x, tree, is_leaf=is_static)


def call_hidden(f: Callable[..., Any], arguments: Any) -> Any:
    """f on hidden positional and keyword arguments, with its result hidden too."""
    args, kwargs = reveal(arguments)
    with_changes_checked = mutation.watch((args, kwargs))
    return hide("fuse", with_changes_checked(f(*args, **kwargs)))
