"""The rule of `conv_general_dilated`: a `matmul` of the input's windows with the kernel."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.fusion.rules import patches
from jax_ops.fusion.rules.patches import Sliding, Slidings
from jax_ops.fusion.rules.products import cast, follow_algorithm
from jax_ops.fusion.rules.rule import defines
from jax_ops.ops.products import matmul
from jax_ops.ops.views import contiguous

# Here the input has the axes (group, feature, batch, *space), the kernel has (group, feature,
# *space, output feature), and the result has (group, batch, *space, output feature).
_INPUT_SPACE, _KERNEL_SPACE, _RESULT_SPACE = 3, 2, 2

# An input whose features are adjacent is read along them, if they fill a vector and the taps can be
# interleaved in registers. No bit depends on it.
_MANY_FEATURES, _FEW_TAPS = 16, 9


class Phases(NamedTuple):
    """Some phases of one axis, which all meet the same number of the kernel's taps.

    Where the input is dilated, the pattern of taps that fall on its holes repeats along the result.
    The positions that share a pattern are a phase, and are a convolution with the other taps.
    """

    positions: list[int]  # Where each phase starts in the result.
    first_taps: list[int]  # Where in the kernel.
    first_inputs: list[int]  # Where in the input, which may be in its padding.
    tap_step: int
    sliding: Sliding


def _phases_of(
    length: int, taps: int, stride: int, low: int, input_dilation: int, kernel_dilation: int
) -> list[Phases]:
    """For an axis of the result with this length. There are at most three numbers of taps."""
    period = input_dilation // math.gcd(stride, input_dilation)
    tap_step = input_dilation // math.gcd(kernel_dilation, input_dilation)
    first_taps = range(min(tap_step, taps))
    tap_by_remainder = {-tap * kernel_dilation % input_dilation: tap for tap in first_taps}
    by_taps: dict[int, Phases] = {}
    for position in range(min(period, length)):
        start = position * stride - low
        first_tap = tap_by_remainder.get(start % input_dilation, taps)
        sliding = Sliding(
            windows=patches.ceiling_ratio(length, period),
            taps=len(range(first_tap, taps, tap_step)),
            stride=stride * period // input_dilation,
            spacing=kernel_dilation * tap_step // input_dilation,
        )
        phases = by_taps.setdefault(sliding.taps, Phases([], [], [], tap_step, sliding))
        phases.positions.append(position)
        phases.first_taps.append(first_tap)
        phases.first_inputs.append((start + first_tap * kernel_dilation) // input_dilation)
    return list(by_taps.values())


@defines("conv_general_dilated", "preferred_element_type out_sharding", is_product=True)
def _convolution(
    x: Array,
    kernel: Array,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    precision: Any,
    result: Any,
) -> Array:
    x, kernel, total_dtype = follow_algorithm(x, kernel, precision, result.dtype)
    x_axes, kernel_axes, result_axes = dimension_numbers
    x, kernel = x.transpose(x_axes), kernel.transpose(kernel_axes)
    batch, features, *lengths = (result.shape[axis] for axis in result_axes)
    patches.require_static(x.shape[2:], kernel.shape[2:], lengths, padding)

    groups = feature_group_count * batch_group_count
    if batch_group_count > 1:
        x = jnp.swapaxes(x.reshape((groups, batch, *x.shape[1:])), 1, 2)
    else:
        x = jnp.moveaxis(x.reshape((batch, groups, kernel.shape[1], *x.shape[2:])), 0, 2)
    kernel = jnp.moveaxis(kernel.reshape((groups, features // groups, *kernel.shape[1:])), 1, -1)

    lows = [low for low, _ in padding]
    taps = kernel.shape[_KERNEL_SPACE:-1]
    axes = list(map(_phases_of, lengths, taps, window_strides, lows, lhs_dilation, rhs_dilation))
    features_last = (
        x_axes[1] == len(x_axes) - 1
        and x.shape[1] >= _MANY_FEATURES
        and math.prod(taps) <= _FEW_TAPS
    )
    convolve = functools.partial(_convolve_phases, x, kernel, total_dtype, features_last)
    y = _interleaved(_all_phases(convolve, axes), lengths)
    y = jnp.moveaxis(y, 0, -2).reshape((batch, *lengths, features))
    return cast(jnp.moveaxis(y, -1, 1).transpose(np.argsort(result_axes).tolist()), result.dtype)


def _all_phases(
    convolve: Callable[[Sequence[Phases]], Array],
    axes: Sequence[list[Phases]],
    chosen: Sequence[Phases] = (),
) -> Array:
    """The result, led by an axis of phases for each axis of space. Each call settles one more."""
    axis = len(chosen)
    if axis == len(axes):
        return convolve(chosen)
    parts = [_all_phases(convolve, axes, [*chosen, phases]) for phases in axes[axis]]
    positions = list(itertools.chain(*(phases.positions for phases in axes[axis])))
    y = lax.concatenate(parts, axis)
    if positions == sorted(positions):
        return y
    return jnp.take(y, np.argsort(positions), axis, mode="clip")


def _interleaved(y: Array, lengths: Sequence[int]) -> Array:
    """Moves each axis of phases behind its axis of space, and merges the two."""
    rank = len(lengths)
    periods, (groups, batch, *windows, features) = y.shape[:rank], y.shape[rank:]
    pairs = [(rank + _RESULT_SPACE + axis, axis) for axis in range(rank)]
    y = y.transpose([rank, rank + 1, *itertools.chain(*pairs), y.ndim - 1])
    merged = map(math.prod, zip(windows, periods, strict=True))
    y = y.reshape((groups, batch, *merged, features))
    return lax.slice(y, [0] * y.ndim, (groups, batch, *lengths, features))


def _convolve_phases(
    x: Array, kernel: Array, dtype: Any, features_last: bool, axes: Sequence[Phases]
) -> Array:
    counts = [len(phases.positions) for phases in axes]
    slidings = {axis: phases.sliding for axis, phases in enumerate(axes, _INPUT_SPACE)}
    if any(sliding.taps == 0 for sliding in slidings.values()):
        windows = (sliding.windows for sliding in slidings.values())
        shape = (*counts, x.shape[0], x.shape[2], *windows, kernel.shape[-1])
        return lax.full_like(x, 0, dtype, shape)
    reached = {
        axis: (min(phases.first_inputs), int(np.ptp(phases.first_inputs)) + phases.sliding.span)
        for axis, phases in enumerate(axes, _INPUT_SPACE)
    }
    if features_last:  # Padding copies, and should not transpose as well.
        moved = {axis - 1: extent for axis, extent in reached.items()}
        padded = jnp.moveaxis(patches.cover(jnp.moveaxis(x, 1, -1), 0, moved), -1, 1)
    else:
        padded = patches.cover(x, 0, reached)

    def convolve_phase(*index: Any) -> Array:
        inputs, taps, steps = {}, {}, [1] * kernel.ndim
        for axis, (phases, i) in enumerate(zip(axes, index, strict=True)):
            first_input = _entry(phases.first_inputs, i) - min(phases.first_inputs)
            inputs[_INPUT_SPACE + axis] = (first_input, phases.sliding.span)
            tap_span = (phases.sliding.taps - 1) * phases.tap_step + 1
            taps[_KERNEL_SPACE + axis] = (_entry(phases.first_taps, i), tap_span)
            steps[_KERNEL_SPACE + axis] = phases.tap_step
        weights = patches.cut(kernel, taps)
        weights = lax.slice(weights, [0] * weights.ndim, weights.shape, steps)
        weights = weights.reshape((weights.shape[0], -1, weights.shape[-1]))
        (y,) = patches.in_blocks(
            functools.partial(_multiply_windows, weights, dtype, features_last),
            [patches.cut(padded, inputs)],
            slidings,
            range(_RESULT_SPACE, _RESULT_SPACE + len(axes)),
        )
        return y

    results: Array = patches.map_grid(convolve_phase, counts)
    return results


def _entry(table: Sequence[int], index: Any) -> Any:
    return table[0] if len(table) == 1 else jnp.asarray(table)[index]


def _multiply_windows(
    weights: Array, dtype: Any, features_last: bool, xs: Sequence[Array], slidings: Slidings
) -> list[Array]:
    """A row for each window of each example, with the features outermost and then the taps."""
    (x,) = xs
    windows = patches.windows_of(x, slidings)
    rows, inner = list(range(2, x.ndim)), [1, *range(x.ndim, windows.ndim)]
    groups, inner_length, features = weights.shape
    row_shape = windows.shape[2 : x.ndim]
    row_count = math.prod(row_shape)

    # The copy is fastest with its longest run innermost: taps, in the gradient of a kernel.
    last = slidings.get(x.ndim - 1, Sliding(1, 1))
    if features_last or last.taps > last.windows:
        copied = contiguous(windows.transpose(0, *rows, *inner))
        matrix = copied.reshape((groups, row_count, inner_length))
    else:
        copied = contiguous(windows.transpose(0, *inner, *rows))
        matrix = jnp.swapaxes(copied.reshape((groups, inner_length, row_count)), 1, 2)
    product = matmul(matrix, weights, preferred_element_type=dtype)
    return [product.reshape((groups, *row_shape, features))]
