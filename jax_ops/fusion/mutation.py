"""Notices when a fused function changes an argument, since the caller would never see that.

The function gets a copy of each pytree. A Flax NNX step that updates its model in place would
update the copy, train nothing, and say nothing.
"""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import jax

# Changing one of these is harmless as often as not, and `jax.jit` allows it.
_PLAIN = (dict, list, collections.OrderedDict, collections.defaultdict)

Path = tuple[Any, ...]


def watch(arguments: Any) -> Callable[[Any], Any]:
    """Gives a function to pass the results through, which raises if a change would be lost."""
    watched = [(path, node, _steady_leaves(node)) for path, node in _objects(arguments, ())]

    def check(results: Any) -> Any:
        returned = {id(leaf) for leaf in jax.tree.leaves(results)} if watched else set()
        for path, node, (before, unsteady) in watched:
            for inner, leaf in _leaves(node).items():
                is_same = inner in unsteady or (inner in before and _is_same(before[inner], leaf))
                if not is_same and id(leaf) not in returned:
                    where = ("args", "kwargs")[path[0].idx] + jax.tree_util.keystr(path[1:] + inner)
                    raise TypeError(
                        f"jax_ops.fuse: the function changed {where}, in a {type(node).__name__}, "
                        "but that is a copy, and the change would be lost. Return the changed "
                        "object too, and use that from then on. With Flax NNX, fuse a function of "
                        "the state from `nnx.split`."
                    )
        return results

    return check


def _objects(tree: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Each node of a registered class, the inner ones first."""
    children, _ = jax.tree.flatten_with_path(tree, is_leaf=lambda x: x is not tree)
    if children and children[0][1] is tree:  # A leaf.
        return
    for keys, child in children:
        yield from _objects(child, (*path, *keys))
    if type(tree) not in _PLAIN and not isinstance(tree, tuple | None):
        yield path, tree


def _leaves(node: Any) -> dict[Path, Any]:
    try:
        return dict(jax.tree.leaves_with_path(node))
    except ValueError:  # An object may refuse once it has been used up, as Equinox's State does.
        return {}


def _steady_leaves(node: Any) -> tuple[dict[Path, Any], set[Path]]:
    """Its leaves, and the paths of those that its class computes anew whenever it is flattened."""
    first, second = _leaves(node), _leaves(node)
    return first, {path for path in first if not _is_same(first[path], second.get(path))}


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (int, float, str) and old == new)
