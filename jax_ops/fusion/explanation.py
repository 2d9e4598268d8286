"""`explain`: what `fuse` does with a function, for people to read."""

import collections
import dataclasses
import functools
import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from jax_ops.compiler import machine
from jax_ops.fusion import costs, function, jaxprs, leaves, planning, refusals
from jax_ops.fusion.compiled.segments import Segment
from jax_ops.fusion.graph import Role, Step
from jax_ops.fusion.planning import Plan, Region
from jax_ops.fusion.strictness import strictness_of
from jax_ops.lowering import placement

_MOST_SOURCES = 4
_MOST_IN_SUMMARY = 5  # Of each sort of line.


@dataclass(frozen=True)
class Entry:
    """One call into our kernels, or some primitives that have one reason for not being ours."""

    within: tuple[str, ...]  # The loops and branches around it.
    primitives: dict[str, int]  # How many of each.
    sources: tuple[str, ...]  # As file:line.
    note: str  # A call's result and operands, or the reason.
    gain: float | None = None  # The cost model's seconds saved by one run of a region on a CPU.


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as text, and shows as a table in a notebook. `summary` is its first screen."""

    regions: tuple[Entry, ...]
    left_to_xla: tuple[Entry, ...]
    callbacks: tuple[Entry, ...] = ()  # Python that the program calls, which is never strict.
    refused: tuple[Entry, ...] = ()  # What makes strict mode raise.

    @property
    def summary(self) -> str:
        """The totals, what is refused, and the regions that gain or lose the most."""
        lines = [self._headline()]
        for label, entries in (("Refused", self.refused), ("Callback", self.callbacks)):
            lines += _first_few(
                [f"{label}: {_counts(x)} at {_places(x)}: {x.note}" for x in entries]
            )
        estimates = [(x.gain, n, x) for n, x in enumerate(self.regions, 1) if x.gain is not None]
        estimates.sort(key=lambda estimate: -abs(estimate[0]))
        lines += _first_few(
            [f"Region {n} {_gain(gain)}, at {_places(x)}" for gain, n, x in estimates]
        )
        return "\n".join(lines)

    def __repr__(self) -> str:
        lines = [self.summary]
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
        refused = sum(sum(entry.primitives.values()) for entry in self.refused)
        ending = f"; {refused} refused." if refused else "."
        return f"{_counted(ours, 'primitive')} in {calls} to jax_ops; {theirs} left to XLA{ending}"

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        labelled = [
            *(("Refused", entry) for entry in self.refused),
            *((f"Region {n}", entry) for n, entry in enumerate(self.regions, 1)),
            *(("Python", entry) for entry in self.callbacks),
            *(("XLA", entry) for entry in self.left_to_xla),
        ]
        for label, entry in labelled:
            label += "".join(f", in {name}" for name in reversed(entry.within))
            gain = "" if entry.gain is None else f"; {_gain(entry.gain)}"
            yield label, entry.note, _counts(entry) + gain, _places(entry)


def _counts(entry: Entry) -> str:
    return ", ".join(name if n == 1 else f"{name} x{n}" for name, n in entry.primitives.items())


def _places(entry: Entry) -> str:
    shown = [re.sub(r"\S*[/\\]", "", source) for source in entry.sources[:_MOST_SOURCES]]
    more = len(entry.sources) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


def _gain(seconds: float) -> str:
    return f"{'saves' if seconds >= 0 else 'costs'} about {abs(seconds) * 1e6:,.0f} µs a run"


def _first_few(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_IN_SUMMARY
    return lines[:_MOST_IN_SUMMARY] + ([f"  and {more} more"] if more > 0 else [])


def explain(
    f: Callable[..., Any], *, strict: bool = False, exact_products: bool = False
) -> Callable[..., Explanation]:
    """`explain(f)(*args, **kwargs)` shows what `fuse(f)` would do on JAX's default backend.

    It lists each call into our kernels with an estimate of its gain, what stays with XLA and why,
    any callbacks, and all that strict mode would refuse, with source lines. Nothing is compiled or
    run. To see a gradient or a batch, explain `jax.grad(f)` or `jax.vmap(f)`.
    """
    function.check_function("explain", f)
    mode = strictness_of("explain", strict, exact_products)

    def explained(*args: Any, **kwargs: Any) -> Explanation:
        arguments = leaves.hide("explain", (args, kwargs))
        jaxpr, _, _ = jaxprs.trace(functools.partial(leaves.call_hidden, f), arguments)
        platform = "cuda" if jax.default_backend() == "gpu" else jax.default_backend()
        meshes = [aval.sharding.mesh for aval in jaxprs.types(jaxpr.invars)]
        mesh = next((mesh for mesh in meshes if mesh.size > 1), None)
        compiles = mesh is None and (platform == "cuda" or machine.is_enabled())
        specs = [
            placement.of_sharding(getattr(x, "sharding", None), jax.typeof(x).shape, mesh)
            for x in (jax.tree.leaves(arguments) if mesh else ())
        ]
        plans = planning.walk(
            jaxpr, mode, [platform], compiles=compiles, mesh=mesh, input_specs=specs
        )
        return _explanation(plans, platform == "cpu")

    return explained


# The steps that share their loops and branches, and a reason; each with its source line.
_Groups = dict[tuple[tuple[str, ...], str], list[tuple[Step, str]]]


def _explanation(plans: Iterable[tuple[tuple[Step, ...], Plan]], on_cpu: bool) -> Explanation:
    regions: list[Entry] = []
    left: _Groups = collections.defaultdict(list)
    callbacks: _Groups = collections.defaultdict(list)
    refused: _Groups = collections.defaultdict(list)
    for around, plan in plans:
        within = tuple(step.name for step in around)
        for unit in plan.units:
            if isinstance(unit, Region):
                gain = 1e-9 * costs.estimate_gain(unit.steps, plan.uses) if on_cpu else None
                regions.append(dataclasses.replace(_describe_region(within, unit), gain=gain))
            elif unit in plan.segments:
                regions.append(_describe_segment(within, unit, plan.segments[unit]))
            elif unit in plan.nests:
                steps = list(map(_located, plan.nests[unit].steps))
                note = f"a nest, with {_counted(len(unit.results), 'result')}"
                regions.append(_entry(within, steps, note))
            elif unit.role is Role.ARRAY_OP:
                regions.append(_entry(within, [_located(unit)], unit.results[0].aval.str_short()))
            elif unit.refusal:
                refused[within, unit.refusal].append(
                    (unit, refusals.refusal_of(unit, around).place)
                )
            elif unit.rule.is_callback:
                callbacks[within, "it runs Python, with Python's own bits"].append(_located(unit))
            else:
                left[within, plan.reasons.get(unit) or _reason(unit)].append(_located(unit))

    def entries(groups: _Groups) -> tuple[Entry, ...]:
        return tuple(_entry(within, steps, reason) for (within, reason), steps in groups.items())

    return Explanation(tuple(regions), entries(left), entries(callbacks), entries(refused))


def _located(step: Step) -> tuple[Step, str]:
    return step, jaxprs.source_line(step.site)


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
    note = f"over [{shape}], from {_counted(arrays, 'array')}, {results}"
    return _entry(within, list(map(_located, steps)), note)


def _describe_segment(within: tuple[str, ...], step: Step, segment: Segment) -> Entry:
    arrays = sum(bool(read.node.aval.shape) for read in step.reads)
    note = f"compiled, from {_counted(arrays, 'array')}, {_counted(len(step.results), 'result')}"
    entry = _entry(within, list(map(_located, segment.steps)), note)
    return dataclasses.replace(entry, gain=1e-9 * segment.gain)


def _entry(within: tuple[str, ...], steps: Sequence[tuple[Step, str]], note: str) -> Entry:
    counts = collections.Counter(step.name for step, _ in steps)
    sources = dict.fromkeys(source for _, source in steps)
    return Entry(within, dict(counts.most_common()), tuple(sources), note)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
