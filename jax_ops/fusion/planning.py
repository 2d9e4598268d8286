"""Decides what runs where: a jaxpr becomes regions, and steps that run by themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend import source_info_util
from jax.extend.core import Jaxpr

from jax_ops.core import dtypes, flags, sharding
from jax_ops.fusion import costs, gpu_nests, graph, jaxprs, regions
from jax_ops.fusion.buffers import aliases
from jax_ops.fusion.compiled import segments
from jax_ops.fusion.compiled.segments import Segment
from jax_ops.fusion.graph import Graph, Node, Read, Role, Step
from jax_ops.fusion.placement import Placement
from jax_ops.fusion.regions import Uses
from jax_ops.fusion.strictness import Strictness
from jax_ops.lowering.placement import is_complete
from jax_ops.lowering.platforms import WITH_KERNELS
from jax_ops.primitives.reduce import SUM, Reduction


@dataclass(frozen=True)
class Closing:
    """A reduction that takes a region's one result as it is computed."""

    step: Step
    reduction: Reduction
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
    uses: Uses
    is_strict: bool  # In any part.
    segments: dict[Step, Segment]  # What each compiled step stands for.
    nests: dict[Step, gpu_nests.Nest]  # Likewise on CUDA.
    placement: Placement

    @property
    def calls_kernels(self) -> bool:
        is_ours = (isinstance(unit, Region) or unit.required for unit in self.units)
        return bool(self.segments or self.nests) or any(is_ours)


@flags.with_standard_promotion
def plan(
    jaxpr: Jaxpr,
    strict: Strictness,
    platforms: Sequence[str],
    site: source_info_util.SourceInfo | None = None,
    *,
    compiles: bool = False,
    mesh: Any = None,
    input_specs: Sequence[sharding.Spec] = (),
) -> Plan:
    """`compiles` allows compiled code, or nests on CUDA. The rest goes to the engine, or to XLA.

    Given a `mesh`, and the inputs' shardings along its automatic axes, strict mode follows those.
    """
    on_cpu = list(platforms) == ["cpu"]
    flat = graph.build(jaxpr, strict, on_cpu, site, {})
    flat, compiled = segments.replace(flat) if compiles and on_cpu else (flat, {})
    on_cuda = list(platforms) == ["cuda"]
    flat, nests = gpu_nests.replace(flat) if compiles and on_cuda else (flat, {})
    uses = Uses(flat)
    is_strict = bool(strict) or any(step.strict for step in flat.steps)
    placement = Placement(flat, mesh if is_strict else None, input_specs)

    candidates = {step for step in flat.steps if step.role is Role.ELEMENTWISE}
    groups = regions.group(flat, uses, candidates)
    reasons = {}
    for steps in groups:
        if steps[0] in candidates:
            taken, reason = costs.choose(steps, uses, on_cpu)
            reasons.update(dict.fromkeys(set(steps).difference(taken), reason))
    chosen = candidates.difference(reasons)
    if not set(platforms) <= set(WITH_KERNELS):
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
            closing = _closing(outputs, uses, placement)
            units.append(Region(run, inputs, outputs, closing, aliases(run, inputs, outputs, uses)))
            absorbed |= {closing.step} if closing else set()
    return Plan(jaxpr, flat, units, reasons, uses, is_strict, compiled, nests, placement)


def walk(
    jaxpr: Jaxpr,
    strict: Strictness,
    platforms: Sequence[str],
    around: tuple[Step, ...] = (),
    *,
    compiles: bool = False,
    mesh: Any = None,
    input_specs: Sequence[sharding.Spec] = (),
) -> Iterator[tuple[tuple[Step, ...], Plan]]:
    """The jaxpr's plan, and that of each body in it, with the loops and branches around each."""
    # A step that has been given another's line is a library's, and so is all that it holds.
    is_hidden = bool(around) and around[-1].site is not around[-1].eqn.source_info
    site = around[-1].site if is_hidden else None
    options: dict[str, Any] = {"compiles": compiles, "mesh": mesh}
    planned = plan(jaxpr, strict, platforms, site, input_specs=input_specs, **options)
    yield around, planned
    for step in planned.graph.steps:
        for name in step.rule.bodies:
            for body in jax.tree.leaves(step.eqn.params[name]):
                specs = planned.placement.of_body_inputs(step, name, body)
                inner, path = jaxprs.opened(body)[0], (*around, step)
                yield from walk(inner, step.strict, platforms, path, input_specs=specs, **options)


def _closing(outputs: Sequence[Node], uses: Uses, placement: Placement) -> Closing | None:
    node, *others = outputs
    assert node.step is not None
    if others or node in uses.returned or len(uses.consumers[node.step]) != 1:
        return None
    (step,) = uses.consumers[node.step]
    reduction = step.kind if isinstance(step.kind, Reduction) else step.rule.reduction
    if reduction is None or jaxprs.has_partial_sums(step.eqn):
        return None
    if reduction is not SUM and not step.kind and node.aval.dtype in dtypes.COMPLEX:
        return None
    params = step.eqn.params
    axes: Any = sorted(map(int, params["axes"]))
    if layout := step.reads[0].viewed(params.get("layouts", [None])[0]).layout:
        # The reduction may read the result with more axes of length 1, but in no other way.
        moving = [walk for walk in layout.walks if walk.length != 1]
        if moving != [(n, axis, 1) for axis, n in enumerate(node.aval.shape)]:
            return None
        axes = [layout.axes[axis] for axis in axes if layout.axes[axis] is not None]
    return None if _may_be_sharded(node, axes, placement) else Closing(step, reduction, tuple(axes))


def _may_be_sharded(node: Node, axes: Sequence[int], placement: Placement) -> bool:
    """If the reduced axes are, one call would gather each operand, and repeat all the work."""
    mesh, known = node.aval.sharding.mesh, placement.of(Read(node))
    if any(known) and is_complete(known, mesh):
        return any(known[axis] for axis in axes)
    spec = sharding.first_claims([sharding.spec_of(node.aval), known])
    return sharding.shard_count(mesh, mesh.auto_axes) > 1 or any(spec[axis] for axis in axes)
