"""Views: an array and a layout, which our ops read with no copy.

A primitive binds only arrays. So `split` takes an op's operands apart into their bases and a
parameter `layouts`, and each rule of the primitive puts them together again with `join`.
"""

from __future__ import annotations  # So that help() shows the names of aliases.

import contextlib
import math
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad
from jax.typing import ArrayLike

from jax_ops.core import sharding
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.registry import call


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class View:
    """Some elements of `base`, arranged as an array. Make one with `view` or `as_strided`.

    Every op of ours reads a view where it lies, with no copy. `jax.numpy` needs `contiguous(v)`.
    Indexing, `T`, `transpose`, `reshape` and `broadcast_to` give further views, as in NumPy.

    A view is a pytree whose one leaf is the base. So it can cross `jit`, and its gradient is a view
    of the base's gradient. To `vmap` or `scan` over one, pass the array, and make the view inside.

    Attributes:
      base: the array that holds the elements.
      layout: where they lie in it.

    Dtypes:
      Those of the base.

    Accuracy:
      Exact: nothing is rounded. Where elements repeat, their cotangents are summed exactly.
    """

    base: Array
    layout: Layout = field(metadata={"static": True})

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.base.dtype

    @property
    def T(self) -> Self:
        return self.transpose()

    def __repr__(self) -> str:
        return f"View(shape={self.shape}, of a base of shape {self.layout.base_shape})"

    def __iter__(self) -> Iterator[Self]:
        if not self.shape:
            raise TypeError("jax_ops.view: a view of rank 0 cannot be iterated over")
        return (self[index] for index in range(self.shape[0]))

    def __getitem__(self, key: Any) -> Self:
        """Takes constant integers, slices, None and `...`, as NumPy does."""
        with _naming("view"):
            return self._with(self.layout.index(key))

    def transpose(self, *axes: Any) -> Self:
        """The axes in this order; reversed, if none is given."""
        with _naming("view"):
            order = range(self.ndim)[::-1] if axes in ((), (None,)) else _integers(*axes)
            return self._with(self.layout.transpose(order))

    def broadcast_to(self, shape: int | Sequence[int]) -> Self:
        """The elements repeated to fill this shape, by NumPy's rules."""
        with _naming("view"):
            return self._with(self.layout.broadcast_to(_lengths(shape)))

    def reshape(self, *shape: Any) -> Self:
        """The same elements in row-major order; one length may be -1.

        It copies just where NumPy would: when a new axis spans old ones that are not evenly spaced.
        """
        with _naming("view"):
            wanted = _resolve_unknown_length(_integers(*shape), self.shape)
        if layout := self.layout.reshape(wanted):
            return self._with(layout)
        return type(self)(sharding.reshape(self._copy(), wanted), Layout.dense(wanted))

    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> Self:
        """See `jax_ops.as_strided`."""
        flat = self.reshape(self.size)
        with _naming("as_strided"):
            return flat._with(
                flat.layout.restride(_lengths(shape), _integers(strides), operator.index(offset))
            )

    def _copy(self) -> Array:
        return materialize(self)

    def _with(self, layout: Layout) -> Self:
        reshaped = layout.base_shape != self.layout.base_shape
        base = sharding.reshape(self.base, layout.base_shape) if reshaped else self.base
        return type(self)(base, layout)


Operand: TypeAlias = Array | View
ArrayOrView: TypeAlias = ArrayLike | View
Layouts: TypeAlias = tuple[Layout | None, ...]
OPERAND_TYPES = (Array, View, np.ndarray, np.generic, int, float, complex)


def as_operand(name: str, x: Any) -> Operand:
    """Converts x to an array, unless it is a valid view. An error names the op `name`."""
    if isinstance(x, View):
        if x.base.shape != x.layout.base_shape:
            raise ValueError(
                f"jax_ops.{name}: this view was made of an array of shape {x.layout.base_shape}, "
                f"but now holds one of shape {x.base.shape}. To map or scan over a view, pass its "
                "array, and make the view inside."
            )
        return x
    if not isinstance(x, OPERAND_TYPES):
        raise TypeError(f"jax_ops.{name}: needs arrays or scalars, not {type(x).__name__}")
    return x if isinstance(x, Array) else jnp.asarray(x)


def view(x: ArrayOrView) -> View:
    """x as a view, to slice, transpose, reshape and broadcast with no copy.

    `tan(view(x)[::-1, 1:].T)` is one call, which reads x where it lies. With `x[::-1, 1:].T`, XLA
    would make a copy first.

    Args:
      x: an array, a scalar or a `View`. A view is returned as it is.

    Dtypes:
      The view has the dtype of x.

    Accuracy:
      Exact: nothing is rounded.
    """
    x = as_operand("view", x)
    return x if isinstance(x, View) else View(x, Layout.dense(x.shape))


def as_strided(
    x: ArrayOrView, shape: Sequence[int], strides: Sequence[int], offset: int = 0
) -> View:
    """The view whose element i is `x.ravel()[offset + sum(i * strides)]`.

    For x of 12 elements, `as_strided(x, (10, 3), (1, 1))` holds every window of 3 neighbours.

    Args:
      x: an array, a scalar or a `View`. A view is copied first if `reshape(-1)` would copy it.
      shape: the view's.
      strides: one for each axis, in elements and not in bytes. They may be zero or negative, and
        windows may overlap.
      offset: the position of the view's first element in `x.ravel()`.

    Dtypes:
      The view has the dtype of x.

    Accuracy:
      Exact: nothing is rounded. Where windows overlap, their cotangents are summed exactly.

    Raises:
      IndexError: if an element would lie outside x.
      ValueError: for a negative length, a size that overflows, or the wrong number of strides.
    """
    return view(as_operand("as_strided", x)).as_strided(shape, strides, offset)


def split(operands: Sequence[Operand]) -> tuple[list[Array], Layouts]:
    """Gives the arrays that a primitive binds, and its `layouts`, with None for a whole array."""
    plain = [
        sharding.reshape(x.base, x.shape) if isinstance(x, View) and x.layout.is_reshape() else x
        for x in operands
    ]
    return (
        [x.base if isinstance(x, View) else x for x in plain],
        tuple(x.layout if isinstance(x, View) else None for x in plain),
    )


def join(bases: Sequence[Any], layouts: Layouts) -> list[Any]:
    """Undoes `split`. A symbolic zero, or an operand to transpose in, stays as it is."""

    def joined(base: Any, layout: Layout | None) -> Any:
        if type(base) is ad.Zero or ad.is_undefined_primal(base):
            return base
        if jax.typeof(base).dtype == jax.dtypes.float0:
            return ad.Zero(jax.typeof(base))
        array = base if isinstance(base, Array) else jnp.asarray(base)  # A literal of a jaxpr.
        return View(array, layout) if layout else array

    return [joined(base, layout) for base, layout in zip(bases, layouts, strict=True)]


def of_all(bases: Sequence[Array], layouts: Layouts) -> list[View]:
    """As `join`, but a plain array becomes a view too."""
    return [view(x) for x in join(bases, layouts)]


def batched(base: Array, layout: Layout | None, batch_axis: int | None) -> View:
    """Views an operand of a batching rule with its batch axis first, of length 1 if it has none."""
    base = jnp.asarray(base)
    shape = tuple(n for axis, n in enumerate(base.shape) if axis != batch_axis)
    size = 1 if batch_axis is None else base.shape[batch_axis]
    return View(base, (layout or Layout.dense(shape)).batched(size, batch_axis))


def materialize(operand: Operand) -> Array:
    """Copies a view into an array, by a call of ours."""
    return call("contiguous", operand) if isinstance(operand, View) else operand


def _sliced_base(x: View, base_axes: Collection[int]) -> Array:
    """Slices and reverses the base along these axes, to just what the view reads.

    A sharded axis is gathered first if its new length does not divide among its devices.
    """
    layout, aval = x.layout, jax.typeof(x.base)
    shape, spec = list(layout.base_shape), list(sharding.spec_of(aval))
    lows, highs, strides, backwards = [0] * len(shape), list(shape), [1] * len(shape), []
    walks = {walk.axis: walk for walk in layout.walks}
    for axis in base_axes:
        length, _, step = walks.get(axis, Walk(1, axis, 1))
        lows[axis] = layout.starts[axis] + min(step, 0) * (length - 1)
        highs[axis] = lows[axis] + abs(step) * (length - 1) + 1
        shape[axis], strides[axis] = length, abs(step)
        if step < 0:
            backwards.append(axis)
        if length % sharding.shard_count(aval.sharding.mesh, spec[axis]) != 0:
            spec[axis] = None
    base = sharding.reshard(x.base, spec)
    if tuple(shape) != base.shape:
        base = lax.slice(base, lows, highs, strides)
    return lax.rev(base, backwards) if backwards else base


def positions(layout: Layout, base_axis: int) -> Array:
    """The view's index along one base axis, as an array over those of its axes that walk that one.

    For windows of shape (3, 2) and strides (1, 1), it is [[0, 1], [1, 2], [2, 3]].
    """
    walks = [walk for walk in layout.walks if walk.axis == base_axis]
    found = jnp.full([walk.length for walk in walks], layout.starts[base_axis], int)
    for axis, walk in enumerate(walks):
        found += walk.step * lax.broadcasted_iota(found.dtype, found.shape, axis)
    return found


def rearrange(operand: Operand, by_index: Collection[int] = ()) -> Array:
    """Copies a view into an array with plain `lax`: slice, gather, transpose and broadcast.

    It gathers only along a base axis that is walked twice, and along the base axes `by_index`,
    which the view must walk.
    """
    if not isinstance(operand, View):
        return operand
    layout, aval = operand.layout, jax.typeof(operand.base)
    if 0 in layout.shape:
        nothing = lax.full_like(operand.base, 0, shape=(), sharding=_sharding(aval, ()))
        return lax.broadcast(nothing, layout.shape)
    gathered = layout.shared_axes.union(by_index)
    x = _sliced_base(operand, set(range(aval.ndim)) - gathered)
    view_axes: list[int] = []  # For each axis of x so far, the view's axis that it has become.
    for axis in range(aval.ndim):
        position = len(view_axes)
        walking = [k for k, own in enumerate(layout.axes) if own == axis]
        view_axes += walking
        if not walking:
            x = lax.squeeze(x, [position])
        elif axis in gathered:
            spec = sharding.spec_of(jax.typeof(x))
            spec = (*spec[:position], *[None] * len(walking), *spec[position + 1 :])
            index = (*[slice(None)] * position, positions(layout, axis))
            x = x.at[index].get(mode="promise_in_bounds", out_sharding=_sharding(aval, spec))
    x = lax.transpose(x, np.argsort(view_axes).tolist())
    return lax.broadcast_in_dim(x, layout.shape, sorted(view_axes))


def _sharding(aval: Any, spec: sharding.Spec) -> jax.NamedSharding | None:
    """Gives `spec` on the mesh of `aval`, or None if that has no explicit axes."""
    mesh = aval.sharding.mesh
    return sharding.named(mesh, spec) if mesh.explicit_axes else None


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Starts the message of an error with the name of the function that the user called."""
    try:
        yield
    except (IndexError, ValueError) as error:
        raise type(error)(f"jax_ops.{name}: {error}") from None
    except TypeError as error:
        raise TypeError(f"jax_ops.{name}: {error}") from None


def _integers(*numbers: Any) -> tuple[Any, ...]:
    """Reads integers that are given one by one, or as one sequence."""
    given = numbers[0] if len(numbers) == 1 and np.iterable(numbers[0]) else numbers
    return tuple(n if jax.export.is_symbolic_dim(n) else operator.index(n) for n in given)


def _lengths(shape: Any) -> Shape:
    lengths = _integers(shape)
    if any(n < 0 for n in lengths):
        raise ValueError(f"shape {lengths} has a negative length")
    return lengths


def _resolve_unknown_length(shape: Shape, old: Shape) -> Shape:
    """Replaces a -1 in `shape` by the length that gives it the size of `old`."""
    size, known = math.prod(old), math.prod(n for n in shape if n != -1)
    fill = size // known if shape.count(-1) == 1 and known else -1
    resolved = tuple(fill if n == -1 else n for n in shape)
    if math.prod(resolved) != size or any(n < 0 for n in resolved):
        raise ValueError(f"shape {old} cannot be reshaped to {shape}")
    return resolved
