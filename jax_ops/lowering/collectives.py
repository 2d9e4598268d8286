"""How the shards of one axis exchange data, inside a `shard_map`.

Floats are only copied, and travel as integers wherever XLA might add or convert them. So no
collective can change a bit.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.lowering.partition import on_bits

# Up to this many bytes from all the shards, one collective costs less than two.
_MOST_BYTES_TO_GATHER = 1 << 14


@dataclass(frozen=True)
class Shards:
    """The devices along some mesh axes, in the order of the pieces that they hold."""

    names: tuple[Any, ...]
    # The mesh axes along which devices work on other outputs.
    others: tuple[Any, ...] = ()
    # As the `axis_index_groups` and the `to` of `lax.all_gather`. Only `merged` heeds them.
    groups: Any = None
    to: str = "varying"

    @property
    def count(self) -> int:
        return len(self.groups[0]) if self.groups else lax.axis_size(self.names)

    def index(self) -> Array:
        return lax.axis_index(self.names)

    def own(self, table: Any) -> Array:
        """This shard's entry in a table of integers."""
        return jnp.asarray(np.asarray(table, np.int32))[self.index()]

    def gather(self, x: Array, axis: int, *, tiled: bool = False) -> Array:
        options = {"axis_index_groups": self.groups, "axis": axis, "tiled": tiled, "to": self.to}
        return on_bits(functools.partial(lax.all_gather, axis_name=self.names, **options), x)

    def deal(self, x: Array, axis: int, into: int) -> Array:
        """Cuts `axis` into a piece for each shard, and joins the pieces that arrive along `into`.

        With 4 shards, from axis 0 into axis 1, shape (10, 3) is padded, and becomes (3, 12).
        """
        padding = [(0, -n % self.count if k == axis else 0) for k, n in enumerate(x.shape)]

        def move(bits: Array) -> Any:
            return lax.all_to_all(
                jnp.pad(bits, padding) if padding[axis][1] else bits,
                *(self.names, axis, into),
                axis_index_groups=self.groups,
                tiled=True,
            )

        return on_bits(move, x)

    def merged(self, x: Array, merge: Callable[[Array], Sequence[Array]]) -> list[Array]:
        """Merges the shards' rows of x, of shape (rows, width), and gives every shard the results.

        `merge` takes some rows, as (rows, shards, width), and gives arrays with an element a row.
        Each shard merges its share of the rows, unless they are few.
        """
        rows, width = x.shape
        is_symbolic = jax.export.is_symbolic_dim(x.size)
        if is_symbolic or rows == 1 or self.count * x.nbytes <= _MOST_BYTES_TO_GATHER:
            return list(merge(self.gather(x, 1)))
        share = self.deal(x, 0, 1).reshape((-1, self.count, width))
        return [on_bits(lambda y: y[:rows], self.gather(y, 0, tiled=True)) for y in merge(share)]

    def add(self, integers: Array) -> Array:
        total: Array = lax.psum(integers, self.names)
        return total

    def anywhere(self, flag: Array) -> Array:
        """For a flag that these shards agree on. With it, every device takes the same branch."""
        found: Array = lax.pmax(flag.astype(np.int32), self.others) > 0 if self.others else flag
        return found

    def from_previous(self, x: Array) -> Array:
        """The first shard gets zeros. x is no narrow float, which XLA might convert."""
        # `ppermute` numbers the devices in the mesh's order of axes, whatever order it is given.
        mesh = jax.sharding.get_abstract_mesh()
        names = [name for name in mesh.axis_names if name in self.names]
        lengths = [mesh.shape[name] for name in names]
        grid = np.arange(math.prod(lengths)).reshape(lengths)
        order = grid.transpose([names.index(name) for name in self.names]).ravel().tolist()
        pairs = list(itertools.pairwise(order))
        # Not as integers, on which XLA:GPU fails to compile the relay's loop. It only copies.
        received: Array = lax.ppermute(x, tuple(names), pairs)
        return received

    def from_last(self, x: Array) -> Array:
        """What the last shard has, on every one."""
        is_last = self.index() == self.count - 1
        return on_bits(lambda bits: self.add(jnp.where(is_last, bits, jnp.zeros_like(bits))), x)
