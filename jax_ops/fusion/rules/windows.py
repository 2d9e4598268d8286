"""Rules for `reduce_window` and its derivatives."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core.views import View, view
from jax_ops.fusion.rules import patches, trees
from jax_ops.fusion.rules.patches import Sliding, Slidings
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops import reductions
from jax_ops.ops.arithmetic import add
from jax_ops.ops.views import contiguous

# A search of up to this many taps is written out, and runs as one region. A longer one is a loop.
_MOST_UNROLLED_TAPS = 27

# Takes the element chosen so far and the next one, and tells whether the first stays chosen.
Select = Callable[[Array, Array], Array]


class Geometry(NamedTuple):
    """Where the windows lie in an operand."""

    edges: list[tuple[int, int, int]]  # As `lax.pad` takes them: low, high and between elements.
    slidings: Slidings  # Over the padded operand.

    def padded(self, x: Array, fill: Any) -> Array:
        return lax.pad(x, np.array(fill, x.dtype), self.edges) if self.is_padded else x

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.edges))

    def presence(self, x: Array) -> Array:
        """True where the padded operand holds an element of x."""
        return self.padded(lax.full_like(x, True, bool), False)


def _geometry(
    windows: Sequence[int],
    taps: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Geometry:
    ones = [1] * len(windows)
    edges = [(*pair, step - 1) for pair, step in zip(padding, base_dilation or ones, strict=True)]
    every = enumerate(map(Sliding, windows, taps, strides, window_dilation or ones))
    return Geometry(edges, {axis: s for axis, s in every if (s.taps, s.stride) != (1, 1)})


def _reduce(reduction: Any, x: Array, slidings: Slidings) -> Array:
    windows = patches.windows_of(x, slidings)
    result: Array = reduction(windows, tuple(range(x.ndim, windows.ndim)))
    return result


def _by_tap(windows: View, tap_rank: int) -> Array:
    """A copy, with the last axes merged into one, which comes first."""
    rank = windows.ndim - tap_rank
    copied = contiguous(windows.transpose(*range(rank, windows.ndim), *range(rank)))
    return copied.reshape((math.prod(windows.shape[rank:]), *windows.shape[:rank]))


def _taps_of(xs: Sequence[Array], slidings: Slidings) -> list[Array]:
    return [_by_tap(patches.windows_of(x, slidings), len(slidings)) for x in xs]


def _choose(condition: Array, xs: Sequence[Array], ys: Sequence[Array]) -> list[Array]:
    return [lax.select(condition, x, y) for x, y in zip(xs, ys, strict=True)]


def _fold_present(
    combine: trees.Combine, starts: Sequence[Array], xs: Sequence[Array], is_present: Array | None
) -> Sequence[Array]:
    """Joins the starts with the tree over the first axis, in which absent elements take no part."""

    def skipping(earlier: Sequence[Array], later: Sequence[Array]) -> list[Array]:
        (has_earlier, *left), (has_later, *right) = earlier, later
        joined = _choose(has_earlier, _choose(has_later, combine(left, right), left), right)
        return [has_earlier | has_later, *joined]

    starts = [jnp.broadcast_to(start, xs[0].shape[1:]) for start in starts]
    if is_present is None:
        return combine(starts, trees.tree_reduce(combine, xs, 0))
    has_any, *joined = trees.tree_reduce(skipping, [is_present, *xs], 0)
    return _choose(has_any, combine(starts, joined), starts)


def _reduce_by_tree(
    combine: trees.Combine, xs: Sequence[Array], starts: Sequence[Array], geometry: Geometry
) -> Sequence[Array]:
    patches.require_static(list(geometry.slidings.values()))

    def reduce_block(block: Sequence[Array], slidings: Slidings) -> Sequence[Array]:
        taps = _taps_of(block, slidings)
        is_present = taps.pop() if geometry.is_padded else None
        return _fold_present(combine, starts, taps, is_present)

    padded = [geometry.padded(x, 0) for x in xs]
    if geometry.is_padded:
        padded.append(geometry.presence(xs[0]))
    return patches.in_blocks(reduce_block, padded, geometry.slidings)


def _loser(dtype: Any, is_max: bool) -> Any:
    """What JAX pads with: the value that never exceeds, or never undercuts, another."""
    largest = np.array(np.inf).astype(dtype)
    if np.isnan(largest):
        largest = np.array(jnp.finfo(dtype).max, dtype)
    return np.array(-float(largest.real) if is_max else largest, dtype)


def _window_sum(x: Array, geometry: Geometry) -> Array:
    """XLA adds the terms to +0, unless the result is just the operand."""
    if not geometry.slidings and not geometry.is_padded:
        return x
    return add(_reduce(reductions.sum, geometry.padded(x, 0), geometry.slidings), 0)


def _complex_extreme(beats: Select, x: Array, y: Array) -> Array:
    """JAX orders by the real parts, and then by the imaginary ones."""
    wins = lax.select(x.real == y.real, beats(x.imag, y.imag), beats(x.real, y.real))
    return lax.select(wins, x, y)


def _window_extreme(x: Array, geometry: Geometry, is_max: bool) -> Array:
    loser = _loser(x.dtype, is_max)
    if jnp.iscomplexobj(x):
        combine = trees.binary(functools.partial(_complex_extreme, lax.gt if is_max else lax.lt))
        return _reduce_by_tree(combine, [x], [jnp.asarray(loser)], geometry)[0]
    reduction = reductions.max if is_max else reductions.min
    return _reduce(reduction, geometry.padded(x, loser), geometry.slidings)


def _define_reduction(name: str, reduce: Callable[[Array, Geometry], Array]) -> None:
    @defines(name)
    def definition(
        x: Array,
        *,
        window_dimensions: Any,
        window_strides: Any,
        padding: Any,
        base_dilation: Any,
        window_dilation: Any,
        result: Any,
    ) -> Array:
        window = window_dimensions, window_strides, padding, base_dilation, window_dilation
        return reduce(x, _geometry(result.shape, *window))


_define_reduction("reduce_window_sum", _window_sum)
_define_reduction("reduce_window_max", functools.partial(_window_extreme, is_max=True))
_define_reduction("reduce_window_min", functools.partial(_window_extreme, is_max=False))


@defines("reduce_window")
def _reduce_window(
    *operands: Array,
    jaxpr: Any,
    consts: Any,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
    base_dilation: Any,
    window_dilation: Any,
    result: Any,
) -> Sequence[Array]:
    """As on XLA's CPU, the initial value counts once, and padding and holes not at all."""
    window = window_dimensions, window_strides, padding, base_dilation, window_dilation
    xs, starts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    combine = trees.combiner(jaxpr, consts)
    return _reduce_by_tree(combine, xs, starts, _geometry(result.shape, *window))


def _search(
    select: Select,
    slidings: Slidings,
    x: Array,
    *,
    is_present: Array | None = None,
    payload: Array | None = None,
    start: Any = None,
) -> Array:
    """The payload of each window's chosen tap or, with no payload, the number of that tap.

    Taps are tried in order, as XLA tries them: a comparison with NaN is not associative. The search
    begins from the value `start`, if that is given, and from the first present tap otherwise. A
    window that chooses no tap gives a payload of 0, or the number -1.
    """
    patches.require_static(list(slidings.values()))
    given = {"value": x, "is_present": is_present, "payload": payload}
    arrays = {name: array for name, array in given.items() if array is not None}
    tap_count = math.prod(sliding.taps for sliding in slidings.values())

    def first_state(like: Array) -> tuple[Array, Array]:
        value = lax.full_like(like, 0 if start is None else start)
        if payload is None:
            return value, lax.full_like(like, -1, np.int32)
        return value, lax.full_like(like, 0, payload.dtype)

    def step(state: tuple[Array, Array], tap: dict[str, Any]) -> tuple[tuple[Array, Array], None]:
        value, chosen = state
        stays = select(value, tap["value"])
        if start is None:
            stays &= chosen >= 0
        if is_present is not None:
            stays |= ~tap["is_present"]
        offered = (
            jnp.broadcast_to(tap["number"], value.shape) if payload is None else tap["payload"]
        )
        return (lax.select(stays, value, tap["value"]), lax.select(stays, chosen, offered)), None

    def search_block(block: Sequence[Array], slidings: Slidings) -> list[Array]:
        taps = dict(zip(arrays, _taps_of(block, slidings), strict=True))
        taps["number"] = lax.iota(np.int32, tap_count)
        (_, chosen), _ = lax.scan(step, first_state(taps["value"][0]), taps)
        return [chosen]

    if tap_count > _MOST_UNROLLED_TAPS:
        return patches.in_blocks(search_block, list(arrays.values()), slidings)[0]
    state = None
    for number, index in enumerate(np.ndindex(*(sliding.taps for sliding in slidings.values()))):
        tap = {name: _tap(array, slidings, index) for name, array in arrays.items()}
        state, _ = step(state or first_state(tap["value"]), tap | {"number": np.int32(number)})
    assert state is not None
    return state[1]


def _tap(x: Array, slidings: Slidings, index: Sequence[int]) -> Array:
    """One tap of every window."""
    starts, limits, strides = [0] * x.ndim, list(x.shape), [1] * x.ndim
    for (axis, sliding), tap in zip(slidings.items(), index, strict=True):
        starts[axis], strides[axis] = tap * sliding.spacing, sliding.stride
        limits[axis] = starts[axis] + sliding._replace(taps=1).span
    return lax.slice(x, starts, limits, strides)


@defines("select_and_gather_add")
def _select_and_gather_add(
    tangents: Array,
    x: Array,
    *,
    select_prim: Any,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
    base_dilation: Any,
    window_dilation: Any,
    result: Any,
) -> Array:
    window = window_dimensions, window_strides, padding, base_dilation, window_dilation
    geometry = _geometry(result.shape, *window)
    return _search(
        select_prim.bind,
        geometry.slidings,
        geometry.padded(x, 0),
        is_present=geometry.presence(x) if geometry.is_padded else None,
        payload=geometry.padded(tangents, 0),
        start=_loser(x.dtype, select_prim is lax.ge_p),
    )


class Cells(NamedTuple):
    """An axis of the padded operand, cut into cells whose elements all ask the same few windows."""

    length: int
    asked: Sliding  # Over the windows: for each cell, those that may cover it.
    lead: int  # How many of the first cell's windows would start before the axis does.


def _cells(sliding: Sliding) -> Cells:
    """A cell is one stride, and asks the last windows to start. If there are few, it asks all."""
    reach = patches.ceiling_ratio(sliding.taps, sliding.stride)
    if sliding.windows <= reach:
        return Cells(sliding.span, Sliding(1, sliding.windows), 0)
    return Cells(sliding.stride, Sliding(sliding.windows + reach - 1, reach), reach - 1)


def _hand_back(
    join: Callable[[Array, Array, int], Array], source: Array, chosen: Array, slidings: Slidings
) -> Array:
    """Gives each element of the padded operand the sources of the windows that chose it.

    Each element asks its windows, so nothing is scattered. `join(sources, is_chosen, rank)` takes
    those windows along its last `rank` axes, and drops them.
    """
    cells = {axis: _cells(sliding) for axis, sliding in slidings.items()}

    def join_block(block: Sequence[Array], asked: Slidings) -> list[Array]:
        sources, numbers = (
            contiguous(_in_cells(patches.windows_of(x, asked), cells)) for x in block
        )
        is_chosen = numbers == _tap_numbers(numbers.shape, slidings)
        lengths = list(block[0].shape)
        for axis, cell in cells.items():
            lengths[axis] = asked[axis].windows * cell.length
        return [join(sources, is_chosen, len(cells)).reshape(lengths)]

    asked = {axis: cell.asked for axis, cell in cells.items()}
    ranges = {axis: (-cell.lead, cell.asked.span) for axis, cell in cells.items()}
    padded = [patches.cover(source, 0, ranges), patches.cover(chosen, -1, ranges)]
    if all(sliding.taps == 1 for sliding in asked.values()):
        return join_block(padded, asked)[0]
    return patches.in_blocks(join_block, padded, asked)[0]


def _in_cells(windows: View, cells: Mapping[int, Cells]) -> View:
    """Repeated for the elements of a cell, along a new axis after each that counts cells."""
    key: list[Any] = []
    shape = []
    for axis, length in enumerate(windows.shape):
        key.append(slice(None))
        shape.append(length)
        if axis in cells:
            key.append(None)
            shape.append(cells[axis].length)
    return windows[tuple(key)].broadcast_to(shape)


def _tap_numbers(shape: Sequence[int], slidings: Slidings) -> Array:
    """For the axes of `_in_cells`: which of a window's taps an element is, or -2 if it is none."""
    number, is_inside = jnp.zeros([1] * len(shape), np.int32), jnp.ones([1] * len(shape), bool)

    def positions(axis: int) -> Array:
        others = [other for other in range(len(shape)) if other != axis]
        return lax.expand_dims(lax.iota(np.int32, shape[axis]), others)

    for k, (axis, sliding) in enumerate(slidings.items()):
        element, window = positions(axis + k + 1), positions(len(shape) - len(slidings) + k)
        tap = element + (_cells(sliding).lead - window) * sliding.stride
        number = number * sliding.taps + tap
        is_inside &= (tap >= 0) & (tap < sliding.taps)
    return jnp.where(is_inside, number, -2)


def _unpadded(y: Array, fill: Array, geometry: Geometry, shape: Sequence[int]) -> Array:
    """The operand's part of y, with `fill` for the elements that no window reaches."""
    lows = (low for low, _, _ in geometry.edges)
    edges = [(-low, low + n - has, 0) for low, n, has in zip(lows, shape, y.shape, strict=True)]
    return lax.pad(y, fill, edges) if any(map(any, edges)) else y


@defines("select_and_scatter_add")
def _select_and_scatter_add(
    source: Array,
    x: Array,
    *,
    select_prim: Any,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
) -> Array:
    """The exact sum of each element's sources. As in JAX, a window may choose its padding."""
    geometry = _geometry(source.shape, window_dimensions, window_strides, padding)
    padded = geometry.padded(x, _loser(x.dtype, select_prim is lax.ge_p))
    chosen = _search(select_prim.bind, geometry.slidings, padded)

    def total(sources: Array, is_chosen: Array, rank: int) -> Array:
        terms = lax.select(is_chosen, sources, lax.full_like(sources, 0))
        axes = range(terms.ndim - rank, terms.ndim)
        if all(terms.shape[axis] == 1 for axis in axes):
            return add(lax.squeeze(terms, axes), 0)
        return lax.reduce_sum(terms, tuple(axes))

    y = _hand_back(total, source, chosen, geometry.slidings)
    return _unpadded(y, jnp.zeros((), y.dtype), geometry, x.shape)


@defines("select_and_scatter")
def _select_and_scatter(
    x: Array,
    source: Array,
    start: Array,
    *,
    select_jaxpr: Any,
    select_consts: Any,
    scatter_jaxpr: Any,
    scatter_consts: Any,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
) -> Array:
    geometry = _geometry(source.shape, window_dimensions, window_strides, padding)
    select = trees.combiner(select_jaxpr, select_consts)
    chosen = _search(
        lambda earlier, later: select([earlier], [later])[0],
        geometry.slidings,
        geometry.padded(x, 0),
        is_present=geometry.presence(x) if geometry.is_padded else None,
    )

    def fold(sources: Array, is_chosen: Array, rank: int) -> Array:
        terms, is_present = (_by_tap(view(array), rank) for array in (sources, is_chosen))
        combine = trees.combiner(scatter_jaxpr, scatter_consts)
        return _fold_present(combine, [start], [terms], is_present)[0]

    return _unpadded(_hand_back(fold, source, chosen, geometry.slidings), start, geometry, x.shape)
