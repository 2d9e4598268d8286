"""Error against input, for our function and for stock JAX's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.check import Measurement
from jax_ops.checks.accuracy.formats import Floats

_BINS = 400
_ERROR_CEILING = 1e4
"""Larger errors, infinite ones too, are drawn at this height."""
_STYLES = (("jax_ops", "tab:blue", 3), ("stock JAX", "tab:orange", 2))


@dataclass(frozen=True)
class Panel:
    """The worst error in each bin of the first operand, for each function measured."""

    case: Case
    envelopes: Sequence[Floats]

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> "Panel":
        return cls(measurements[0].case, [_envelope(each) for each in measurements])


def _position(case: Case, x: Floats) -> Floats:
    """From -1 to 1 over the format's range, with the most room for magnitudes near 1."""
    format = case.format
    low, high = np.arcsinh([format.min_exponent - 1, format.max_exponent])
    height = np.arcsinh(np.log2(np.maximum(np.abs(x), format.smallest)))
    return np.asarray(np.sign(x) * (height - low) / (high - low))


def _envelope(measurement: Measurement) -> Floats:
    finite = np.isfinite(measurement.points[0])
    position = _position(measurement.case, measurement.points[0][finite])
    bins = np.rint((position + 1) / 2 * (_BINS - 1)).astype(int)
    worst = np.full(_BINS, np.nan)
    np.fmax.at(worst, bins, np.minimum(measurement.errors[finite], _ERROR_CEILING))
    return worst


def _draw(axes: Axes, panel: Panel) -> None:
    case = panel.case
    for envelope, (label, colour, layer) in zip(panel.envelopes, _STYLES, strict=False):
        axes.scatter(np.linspace(-1, 1, _BINS), envelope, 5, colour, label=label, zorder=layer)
    axes.axhline(case.bound, color="black", linewidth=0.8, linestyle="--", label="bound")
    ticks = np.outer([-1, 1], [0, 0.1, 1, 10, case.format.largest]).ravel()[1:]
    axes.set_xticks(_position(case, ticks), [f"{tick:.3g}" for tick in ticks], fontsize="small")
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(0, 2 * _ERROR_CEILING)
    axes.set_title(f"{case.dtype.name}, {case.quantity}", fontsize="medium")


def plot_op(panels: Sequence[Panel], path: Path) -> None:
    """One figure for one op: a row for each dtype, a column for the value and each derivative."""
    rows = list(dict.fromkeys(panel.case.dtype for panel in panels))
    columns = list(dict.fromkeys(panel.case.quantity for panel in panels))
    figure = Figure(figsize=(5.5 * len(columns), 2.2 * len(rows) + 1), layout="constrained")
    grid = figure.add_gridspec(len(rows), len(columns))
    for panel in panels:
        cell = grid[rows.index(panel.case.dtype), columns.index(panel.case.quantity)]
        _draw(figure.add_subplot(cell), panel)
    figure.axes[0].legend(fontsize="small")
    figure.suptitle(panels[0].case.op.name)
    figure.supxlabel("first operand (its real part, if complex)")
    figure.supylabel(f"worst error in ULP, cut off at {_ERROR_CEILING:g}")
    figure.savefig(path, dpi=110)
