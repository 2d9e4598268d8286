"""Groups a graph's elementwise steps into regions, each of which can be one call."""

import heapq
import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence

from jax_ops.core.layout import Shape
from jax_ops.fusion.graph import Graph, Node, Read, Step
from jax_ops.fusion.jaxprs import size_of
from jax_ops.native.program import MAX_ARRAYS, MAX_INSTRUCTIONS


class Uses:
    """Who needs each step's results."""

    def __init__(self, graph: Graph) -> None:
        self.consumers: dict[Step, list[Step]] = {step: [] for step in graph.steps}
        for step in graph.steps:
            for producer in step.producers():
                self.consumers[producer].append(step)
        self.returned = {read.node for read in graph.outputs}

    def escaping(self, steps: Sequence[Step]) -> list[Node]:
        """The results of a region that are needed outside it."""
        inside = set(steps)
        return [
            step.results[0]
            for step in steps
            if step.results[0] in self.returned or not inside.issuperset(self.consumers[step])
        ]


def inputs_of(steps: Sequence[Step]) -> list[Read]:
    inside = set(steps)
    reads = (read for step in steps for read in step.reads)
    return list(dict.fromkeys(read for read in reads if read.node.step not in inside))


def group(graph: Graph, uses: Uses, fusable: Collection[Step]) -> list[list[Step]]:
    """Every step, in an order that can run: the fusable ones in regions, and the rest alone."""
    round_of = _schedule(graph, uses, fusable)

    # A value that only later regions need is computed in the first of them, not stored for it.
    for step in reversed(graph.steps):
        consumers = uses.consumers[step]
        if (
            step in fusable
            and step.results[0] not in uses.returned
            and all(other in fusable and _reads_whole(other, step) for other in consumers)
        ):
            round_of[step] = min(round_of[other] for other in consumers)

    groups = connected(graph.steps, round_of)
    return sorted(groups, key=lambda steps: round_of[steps[0]])


def connected(
    steps: Sequence[Step], round_of: Mapping[Step, int] | None = None
) -> list[list[Step]]:
    """The groups of these steps that read each other's results, within one round."""
    leader = {step: step for step in steps}

    def find(step: Step) -> Step:
        while leader[step] is not step:
            leader[step] = leader[leader[step]]
            step = leader[step]
        return step

    for step in steps:
        for producer in step.producers():
            if producer in leader and (not round_of or round_of[producer] == round_of[step]):
                leader[find(producer)] = find(step)
    groups = defaultdict(list)
    for step in steps:
        groups[find(step)].append(step)
    return list(groups.values())


def _reads_whole(consumer: Step, producer: Step) -> bool:
    """Whether each element of the consumer needs just the same element of the producer."""
    return all(read.layout is None for read in consumer.reads if read.node.step is producer)


def _schedule(graph: Graph, uses: Uses, fusable: Collection[Step]) -> dict[Step, int]:
    """Runs the graph in rounds, so no region can make a cycle.

    A round is one step that is not fusable or, when none is ready, all the work that can be done on
    one shape. The smallest goes first, so that large regions wait until they can be longest.
    """
    waiting = {step: len(step.producers()) for step in graph.steps}
    others: deque[Step] = deque()
    ready: dict[Shape, list[Step]] = {}
    shapes: list[tuple[int, int, Shape]] = []
    arrivals = itertools.count()
    round_of: dict[Step, int] = {}

    def enqueue(step: Step) -> None:
        if step not in fusable:
            others.append(step)
            return
        if step.shape not in ready:
            heapq.heappush(shapes, (size_of(step.shape), next(arrivals), step.shape))
        ready.setdefault(step.shape, []).append(step)

    def can_join(step: Step, current: int) -> bool:
        within = [other for other in step.producers() if round_of[other] == current]
        return step in fusable and all(x in fusable and _reads_whole(step, x) for x in within)

    for step in graph.steps:
        if not waiting[step]:
            enqueue(step)
    current = 0
    while others or shapes:
        current += 1
        pending = [others.popleft()] if others else ready.pop(heapq.heappop(shapes)[2])
        while pending:
            step = pending.pop()
            round_of[step] = current
            for consumer in uses.consumers[step]:
                waiting[consumer] -= 1
                if not waiting[consumer]:
                    (pending.append if can_join(consumer, current) else enqueue)(consumer)
    return round_of


def split(steps: Sequence[Step], uses: Uses) -> Iterator[list[Step]]:
    """Cuts a region into runs that fit a program."""
    run: list[Step] = []
    length = 0
    inputs: set[Read] = set()
    unmet: dict[Step | None, int] = {}  # For each step of the run, its uses beyond the run.
    escaping = 0
    for step in steps:
        assert step.fragment is not None
        added = len(step.fragment.program.instructions)
        new_inputs = {read for read in step.reads if read.node.step not in unmet} - inputs
        if (
            length + added > MAX_INSTRUCTIONS
            or len(inputs) + len(new_inputs) >= MAX_ARRAYS
            or escaping == MAX_ARRAYS
        ):
            yield run
            run, length, inputs, unmet, escaping = [], 0, set(), {}, 0
            new_inputs = set(step.reads)
        run.append(step)
        length += added
        inputs |= new_inputs
        for producer in step.producers():
            if producer in unmet:
                unmet[producer] -= 1
                escaping -= not unmet[producer]
        unmet[step] = len(uses.consumers[step]) + (step.results[0] in uses.returned)
        escaping += 1
    yield run
