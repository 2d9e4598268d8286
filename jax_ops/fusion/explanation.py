"""`explain`: what `fuse` does with a function, for people to read."""

import collections
import functools
import html
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import Jaxpr

from jax_ops.fusion import function, jaxprs, planning
from jax_ops.fusion.graph import Role, Step
from jax_ops.fusion.planning import Region

_MOST_SOURCES = 4


@dataclass(frozen=True)
class Entry:
    """One call into our kernels, or the primitives that stay with XLA for one reason."""

    within: tuple[str, ...]  # The loops and branches around it.
    primitives: dict[str, int]  # How many of each.
    sources: tuple[str, ...]  # As file:line.
    note: str  # A call's result and operands, or the reason.


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as text, and shows as a table in a notebook."""

    regions: tuple[Entry, ...]
    left_to_xla: tuple[Entry, ...]

    def __repr__(self) -> str:
        lines = [self._headline()]
        for label, note, primitives, sources in self._rows():
            lines += ["", f"{label}: {note}", f"  {primitives}", f"  at {sources}"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            texts = (f'<{tag} style="text-align: left">{html.escape(x)}</{tag}>' for x in cells)
            return f"<tr>{''.join(texts)}</tr>"

        header = row(["runs in", "what, or why", "primitives", "source"], "th")
        body = "".join(row(cells, "td") for cells in self._rows())
        return f"<table><caption>{self._headline()}</caption>{header}{body}</table>"

    def _headline(self) -> str:
        ours, theirs = (
            sum(sum(entry.primitives.values()) for entry in entries)
            for entries in (self.regions, self.left_to_xla)
        )
        calls = _counted(len(self.regions), "call")
        return f"{_counted(ours, 'primitive')} in {calls} to jax_ops; {theirs} left to XLA."

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        labels = [f"Region {n + 1}" for n in range(len(self.regions))] + ["XLA"] * len(
            self.left_to_xla
        )
        for label, entry in zip(labels, (*self.regions, *self.left_to_xla), strict=True):
            counts = (name if n == 1 else f"{name} x{n}" for name, n in entry.primitives.items())
            sources = [os.path.basename(source) for source in entry.sources[:_MOST_SOURCES]]
            more = len(entry.sources) - len(sources)
            yield (
                label + "".join(f", in {name}" for name in reversed(entry.within)),
                entry.note,
                ", ".join(counts),
                ", ".join(sources) + (f" and {more} more" if more else ""),
            )


def explain(f: Callable[..., Any], *, strict: bool = False) -> Callable[..., Explanation]:
    """`explain(f)(*args, **kwargs)` shows what `fuse(f)` would do on JAX's default backend.

    It lists each call into our kernels, and what stays with XLA and why, with source lines. Nothing
    is compiled or run. To see a gradient or a batch, explain `jax.grad(f)` or `jax.vmap(f)`.
    """
    function.check_function("explain", f)

    def explained(*args: Any, **kwargs: Any) -> Explanation:
        arguments = function.hide("explain", (args, kwargs))
        jaxpr, _, _ = jaxprs.trace(functools.partial(function.call_hidden, f), arguments)
        regions: list[Entry] = []
        left: dict[tuple[tuple[str, ...], str], list[Step]] = collections.defaultdict(list)
        for within, unit, reason in _walk(jaxpr, strict, (), None):
            if isinstance(unit, Region):
                regions.append(_describe_region(within, unit))
            elif unit.role is Role.ARRAY_OP:
                regions.append(_entry(within, [unit], unit.results[0].aval.str_short()))
            else:
                left[within, reason].append(unit)
        entries = (_entry(within, steps, reason) for (within, reason), steps in left.items())
        return Explanation(tuple(regions), tuple(entries))

    return explained


def _walk(
    jaxpr: Jaxpr, strict: bool, within: tuple[str, ...], site: Any
) -> Iterator[tuple[tuple[str, ...], Region | Step, str]]:
    backend = jax.default_backend()
    plan = planning.plan(jaxpr, strict, ["cuda" if backend == "gpu" else backend], site)
    for unit in plan.units:
        if isinstance(unit, Region):
            yield within, unit, ""
            continue
        yield within, unit, plan.reasons.get(unit) or _reason(unit)
        for body in jax.tree.leaves([unit.eqn.params[name] for name in unit.rule.bodies]):
            outer = None if unit.site is unit.eqn.source_info else unit.site
            yield from _walk(jaxprs.opened(body)[0], unit.strict, (*within, unit.name), outer)


def _reason(step: Step) -> str:
    if step.role is Role.CONTROL_FLOW:
        return "control flow"
    if step.role is Role.ELEMENTWISE:
        return "we have no kernels for this platform"
    if not jaxprs.has_floats(step.eqn):
        return "exact work on integers"
    if step.rule.is_exact(step.eqn):
        return "it only moves data"
    if step.rule.definition or step.rule.formula:
        return "XLA is as fast at it"
    return "we have no kernel for it"


def _describe_region(within: tuple[str, ...], region: Region) -> Entry:
    steps = [*region.steps, *([region.closing.step] if region.closing else [])]
    shape = ",".join(map(str, region.steps[0].shape))
    arrays = sum(bool(read.node.aval.shape) for read in region.inputs)
    results = (
        f"closed by {region.closing.reduction.name}"
        if region.closing
        else _counted(len(region.outputs), "result")
    )
    return _entry(within, steps, f"over [{shape}], from {_counted(arrays, 'array')}, {results}")


def _entry(within: tuple[str, ...], steps: Sequence[Step], note: str) -> Entry:
    counts = collections.Counter(step.name for step in steps)
    sources = dict.fromkeys(jaxprs.source_line(step.site) for step in steps)
    return Entry(within, dict(counts.most_common()), tuple(sources), note)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
