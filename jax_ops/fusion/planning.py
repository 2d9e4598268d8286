"""Decides what runs where: a jaxpr becomes regions, and steps that run by themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jax.extend import source_info_util
from jax.extend.core import Jaxpr, jaxprs_in_params

from jax_ops import lowering, reduction
from jax_ops.fusion import arrays, costs, graph, jaxprs, regions
from jax_ops.fusion.buffers import aliases
from jax_ops.fusion.elementwise import STRICT_DEFINITIONS
from jax_ops.fusion.graph import Graph, Kind, Node, Read, Step
from jax_ops.fusion.regions import Uses

# The primitives that we can run, but only strict mode does.
STRICT_ONLY = arrays.DEFINITIONS.keys() | STRICT_DEFINITIONS.keys()


@dataclass(frozen=True)
class Closing:
    """A reduction that takes a region's one result as it is computed."""

    step: Step
    name: str
    axes: tuple[int, ...]  # Of the region.


@dataclass(frozen=True)
class Region:
    steps: list[Step]
    inputs: list[Read]
    outputs: list[Node]
    closing: Closing | None
    aliases: dict[int, int]  # The output that each overwritten input becomes.


@dataclass(frozen=True)
class Plan:
    jaxpr: Jaxpr
    graph: Graph
    units: list[Region | Step]  # In the order that they run.
    reasons: dict[Step, str]  # Why an elementwise step stays with XLA.

    @property
    def calls_kernels(self) -> bool:
        return any(isinstance(unit, Region) or unit.required for unit in self.units)


def plan(
    jaxpr: Jaxpr,
    strict: bool,
    platforms: Sequence[str],
    site: source_info_util.SourceInfo | None = None,
) -> Plan:
    on_cpu = list(platforms) == ["cpu"]
    flat = graph.build(jaxpr, strict, lambda eqn: on_cpu and costs.is_faster(eqn), site)
    uses = Uses(flat)
    for step in flat.steps:
        if step.strict and step.kind is Kind.OTHER:
            _check_strict(step)

    candidates = {step for step in flat.steps if step.kind is Kind.ELEMENTWISE}
    groups = regions.group(flat, uses, candidates)
    reasons = {}
    for steps in groups:
        if steps[0] in candidates:
            taken, reason = costs.choose(steps, uses, on_cpu)
            reasons.update(dict.fromkeys(set(steps).difference(taken), reason))
    chosen = candidates.difference(reasons)
    if not set(platforms) <= set(lowering.PLATFORMS):
        chosen = set()
    if chosen != candidates:
        groups = regions.group(flat, uses, chosen) if chosen else [[step] for step in flat.steps]

    units: list[Region | Step] = []
    absorbed: set[Step] = set()
    for steps in groups:
        if steps[0] not in chosen:
            units += set(steps) - absorbed
            continue
        for run in regions.split(steps, uses):
            inputs, outputs = regions.inputs_of(run), uses.escaping(run)
            closing = _closing(outputs, uses)
            units.append(Region(run, inputs, outputs, closing, aliases(run, inputs, outputs, uses)))
            absorbed |= {closing.step} if closing else set()
    return Plan(jaxpr, flat, units, reasons)


def moves_data(step: Step) -> bool:
    """A scatter may bring a function of its own to combine with."""
    eqn = step.eqn
    is_sort = eqn.primitive.name == "sort" and not graph.rounds(eqn)
    return (is_sort or eqn.primitive.name in arrays.MOVES_DATA) and not any(
        jaxprs_in_params(eqn.params)
    )


def _check_strict(step: Step) -> None:
    eqn = step.eqn
    avals: list[Any] = [atom.aval for atom in eqn.invars]
    is_empty = any(0 in getattr(atom.aval, "shape", ()) for atom in (*eqn.invars, *eqn.outvars))
    has_nothing_to_round = is_empty and (
        eqn.primitive.name in arrays.DEFINITIONS
        or all(0 in getattr(var.aval, "shape", ()) for var in eqn.outvars)
    )
    if has_nothing_to_round or moves_data(step) or not graph.is_inexact(eqn):
        return
    types = ", ".join(aval.str_short() for aval in avals)
    raise NotImplementedError(
        f"jax_ops.fuse: strict mode has no kernel for the primitive `{eqn.primitive.name}` of "
        f"({types}), at {jaxprs.source_line(step.site)}. Write it in other ops, move it "
        "out of the fused function, or drop strict=True."
    )


def _closing(outputs: Sequence[Node], uses: Uses) -> Closing | None:
    node, *others = outputs
    assert node.step is not None
    if others or node in uses.returned or len(uses.consumers[node.step]) != 1:
        return None
    (step,) = uses.consumers[node.step]
    primitive, params = step.eqn.primitive.name, step.eqn.params
    name = arrays.REDUCTIONS.get(primitive, primitive.removeprefix("jax_ops_"))
    if name not in reduction.NAMES or not (
        arrays.is_defined(step.eqn) or step.kind is Kind.ARRAY_OP
    ):
        return None
    layout = step.reads[0].viewed(params.get("layouts", [None])[0]).layout
    if layout is None:
        return Closing(step, name, tuple(sorted(map(int, params["axes"]))))
    # Unit axes may have been added since.
    moving = [walk for walk in layout.walks if walk.length != 1]
    if moving != [(n, axis, 1) for axis, n in enumerate(node.aval.shape)]:
        return None
    axes = (layout.axes[axis] for axis in sorted(params["axes"]))
    return Closing(step, name, tuple(axis for axis in axes if axis is not None))
