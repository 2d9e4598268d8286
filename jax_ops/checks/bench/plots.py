"""Our speed against size, as a multiple of each rival's."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jax_ops.checks.bench.contest import Result

_COLOURS = {"XLA": "tab:orange", "NumPy": "tab:green", "PyTorch": "tab:red", "a copy": "tab:gray"}


def plot_sizes(results: Sequence[Result], title: str, path: Path) -> None:
    """A row for each group of ops, and a column for each dtype."""
    panels = defaultdict(list)
    for result in results:
        row = result.group + ("" if result.inputs == "typical" else f" ({result.inputs})")
        panels[row, result.dtype].append(result)
    rows, columns = (list(dict.fromkeys(keys)) for keys in zip(*panels, strict=True))
    figure = Figure(figsize=(4.5 * len(columns) + 2, 2.6 * len(rows) + 1), layout="constrained")
    grid = figure.add_gridspec(len(rows), len(columns))
    for (row, dtype), members in panels.items():
        axes = figure.add_subplot(grid[rows.index(row), columns.index(dtype)])
        axes.set_title(f"{row}, {dtype}", fontsize="medium")
        _draw(axes, members)
    figure.axes[0].legend(title="against", fontsize="small")
    figure.suptitle(title, fontsize="medium", wrap=True)
    figure.supxlabel("elements")
    figure.supylabel("speed-up (geometric mean)")
    figure.savefig(path, dpi=110)


def _draw(axes: Axes, results: Sequence[Result]) -> None:
    ratios: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for rival, ratio in {**result.speedups, "a copy": result.share_of_copy_bandwidth}.items():
            ratios[rival][result.size].append(ratio)
    for rival, by_size in ratios.items():
        sizes = sorted(by_size)
        means = [statistics.geometric_mean(by_size[size]) for size in sizes]
        axes.plot(sizes, means, marker=".", color=_COLOURS[rival], label=rival)
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--")
    axes.set_xscale("log", base=2)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}x")
