"""Chooses the parts of a graph to compile, and puts one step in the place of each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jax_ops.compiler import machine
from jax_ops.compiler.values import Program
from jax_ops.fusion import costs, savings
from jax_ops.fusion.compiled.translation import MOST_WEIGHT, Translator, parts_of
from jax_ops.fusion.graph import Graph, Node, Read, Role, Step
from jax_ops.fusion.regions import Uses, connected
from jax_ops.fusion.rules.rule import Declined, Rule


@dataclass(eq=False)
class Segment:
    steps: list[Step]  # Those of its loops and branches too.
    program: Program  # Its inputs and outputs are the reads and results of the step that holds it.
    gain: float  # In nanoseconds, by the cost model.
    code: machine.Code = field(init=False)

    def load(self) -> None:
        self.code = machine.load(self.program)


def replace(graph: Graph) -> tuple[Graph, dict[Step, Segment]]:
    """The new graph, whose nodes are the old one's, and what each of its new steps stands for."""
    uses, graphs = Uses(graph), dict[Any, Any]()
    weights, gains = _try_each(graph.steps, graphs)
    _leave_moves_to_xla(graph.steps, uses, weights)
    levels = _levels(graph.steps, uses, weights)

    by_level: dict[int, list[Step]] = defaultdict(list)
    for step in graph.steps:
        by_level[levels[step]].append(step)
    steps, segments = [], {}
    for _, members in sorted(by_level.items()):
        groups = connected([step for step in members if step in weights])
        chosen = {x for group in groups if costs.is_worth_compiling(group, gains) for x in group}
        steps += [step for step in members if step not in chosen]
        for run in _within_limit([step for step in members if step in chosen], weights):
            step, segments[step] = _translate(run, uses, graphs)
            steps.append(step)
    for step in segments:
        for node in step.results:
            node.step = step
    return Graph(graph.inputs, steps, graph.outputs), segments


def _try_each(
    steps: Sequence[Step], graphs: dict[Any, Any]
) -> tuple[dict[Step, int], dict[Step, float]]:
    """For each step that can be compiled: about the instructions that it takes, and its gain."""
    weights, gains = {}, {}
    for step in steps:
        translator = Translator(graphs)
        try:
            translator.add(step)
        except Declined:
            continue
        if all(parts_of(node.aval) for node in step.results) or step.role is Role.CONTROL_FLOW:
            weights[step], gains[step] = translator.b.weight, translator.gain
    return weights, gains


def _leave_moves_to_xla(steps: Sequence[Step], uses: Uses, weights: dict[Step, int]) -> None:
    """A reshape is free for XLA, so it is compiled only for the sake of what reads it."""
    for step in reversed(steps):
        is_read = any(other in weights for other in uses.consumers[step])
        if step.eqn.primitive.name in ("reshape", "device_put", "pvary") and not is_read:
            weights.pop(step, None)


def _levels(steps: Sequence[Step], uses: Uses, compiled: Collection[Step]) -> dict[Step, int]:
    """Even for the steps that can be compiled, and odd for the rest. None needs a higher level."""
    levels: dict[Step, int] = {}
    for step in steps:
        level = max((levels[other] for other in step.producers()), default=0)
        levels[step] = level + (level % 2 == (step in compiled))

    # A value that only later segments need is computed in the first of them, not stored for it.
    for step in reversed(steps):
        consumers = uses.consumers[step]
        if step in compiled and consumers and not _shrinks(step):
            first = min(levels[other] for other in consumers)
            if first % 2 == 0:
                levels[step] = first
    return levels


def _shrinks(step: Step) -> bool:
    """Whether its operands would take more memory meanwhile than its results."""
    produced = {read.node for read in step.reads if read.node.step}
    return max((x.aval.size for x in produced), default=0) > sum(x.aval.size for x in step.results)


def _within_limit(steps: Sequence[Step], weights: dict[Step, int]) -> Iterator[list[Step]]:
    """Cuts them into runs, since LLVM's time grows faster than the size of a function."""
    run: list[Step] = []
    total = 0
    for step in steps:
        if run and total + weights[step] > MOST_WEIGHT:
            yield run
            run, total = [], 0
        run.append(step)
        total += weights[step]
    if run:
        yield run


def _translate(steps: Sequence[Step], uses: Uses, graphs: dict[Any, Any]) -> tuple[Step, Segment]:
    translator, inside = Translator(graphs), set(steps)
    for step in steps:
        translator.add(step)
    outside = {x for step in steps for x in uses.consumers[step]} - inside
    needed = uses.returned.union(read.node for step in outside for read in step.reads)
    results: list[Node] = [node for step in steps for node in step.results if node in needed]
    parts = (translator.read(Read(node)) for node in results)
    program = translator.b.finish([translator.packed(x) for x in parts if x])

    last = steps[-1]
    reads, strict = list(map(Read, translator.inputs)), max(step.strict for step in steps)
    rule = Rule(parameters=frozenset())
    step = Step(Role.COMPILED, last.eqn, rule, reads, strict, last.site, (), results=results)
    return step, Segment(list(translator.steps), program, translator.gain - savings.CALL)
