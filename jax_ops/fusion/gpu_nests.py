"""On CUDA, joins reductions along one axis with the elementwise work before and after them.

Such a nest is one kernel, which keeps each row in registers. A softmax of shape (8, 100, 50) has a
frame of that shape with rows along axis 2. Its `exp` is over the whole frame, and its maximum has
one value for each row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from jax_ops import _native
from jax_ops.core import dtypes, sharding
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.fusion.graph import Graph, Read, Role, Step
from jax_ops.fusion.regions import Uses, connected
from jax_ops.fusion.rules.rule import Rule
from jax_ops.lowering import calls
from jax_ops.native import targets
from jax_ops.native.kernels import KERNELS
from jax_ops.primitives.reduce import MEAN, Reduction

# Each instruction is written out for each of a thread's elements, and each array takes registers.
_MOST_INSTRUCTIONS = 128
_MOST_ARRAYS = 24
_MOST_AXES = 5

# One thread takes a row this short, so neighbouring threads read neighbouring rows.
_SHORT_ROW = 16


class Frame(NamedTuple):
    shape: Shape  # With no axis of length 1.
    axis: int  # That of the rows.

    @property
    def kept(self) -> Shape:
        return (*self.shape[: self.axis], *self.shape[self.axis + 1 :])


@dataclass(frozen=True)
class Nest:
    steps: list[Step]
    words: list[int]  # Its inputs and outputs are the reads and results of the step that holds it.

    def run(self, operands: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        types = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in results]
        return calls.call("nest", targets.NEST, operands, calls.Encoded(self.words), types)


def replace(graph: Graph) -> tuple[Graph, dict[Step, Nest]]:
    """The new graph, whose nodes are the old one's, and what each of its new steps stands for."""
    uses = Uses(graph)
    frames = _frames(graph.steps, uses)
    levels = _levels(graph.steps, uses, frames)
    steps: list[Step] = []
    nests: dict[Step, Nest] = {}
    for group in sorted(connected(graph.steps, levels), key=lambda group: levels[group[0]]):
        found = _as_nest(group, frames[group[0]], uses) if len(group) > 1 else None
        steps += [found[0]] if found else group
        nests.update([found] if found else [])
    for step in nests:
        for node in step.results:
            node.step = step
    return Graph(graph.inputs, steps, graph.outputs), nests


def _moving(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _reads(step: Step) -> list[Read]:
    return step.reads if step.fragment else [step.reads[0].viewed(step.eqn.params["layouts"][0])]


def _is_plain(step: Step) -> bool:
    avals = [node.aval for node in (*step.results, *(read.node for read in step.reads))]
    is_static = all(type(length) is int for aval in avals for length in aval.shape)
    return is_static and not any(any(sharding.spec_of(aval)) for aval in avals)


def _frame_of_reduction(step: Step) -> Frame | None:
    if not (step.strict and isinstance(step.kind, Reduction) and _is_plain(step)):
        return None
    ((node, layout),), dtype = _reads(step), step.results[0].aval.dtype
    shape = (layout or node.aval).shape
    axes = [axis for axis in step.eqn.params["axes"] if shape[axis] != 1]
    is_reducible = dtype in dtypes.FLOATS or (dtype in dtypes.INTEGERS and step.kind is not MEAN)
    if len(axes) != 1 or 0 in shape or dtype != node.aval.dtype or not is_reducible:
        return None
    frame = Frame(_moving(shape), len(_moving(shape[: axes[0]])))
    is_last = frame.axis == len(frame.shape) - 1
    fits = shape[axes[0]] <= (_native.LONGEST_NEST_ROW if is_last else _SHORT_ROW)
    return frame if fits and len(frame.shape) <= _MOST_AXES and max(shape) < 2**31 else None


def _over_frame(read: Read, frame: Frame) -> Layout | None:
    """The read, as one of the whole frame. None if it is neither that nor one for each row."""
    layout = read.layout or Layout.dense(read.node.aval.shape)
    walks = [walk for walk in layout.walks if walk.length != 1]
    if _moving(layout.shape) == frame.kept:
        walks.insert(frame.axis, Walk(frame.shape[frame.axis]))
    elif _moving(layout.shape) != frame.shape:
        return None
    return Layout.of(layout.base_shape, walks, layout.starts)


def _stays_in_row(step: Step, producer: Step, frame: Frame) -> bool:
    """Whether the step needs the producer's result only at its own element, or for its own row."""
    whole = _over_frame(Read(producer.results[0]), frame)
    own = [_over_frame(read, frame) for read in _reads(step) if read.node.step is producer]
    if whole is None or not own or _moving(step.shape) not in (frame.shape, frame.kept):
        return False
    return all(layout is not None and layout.strides() == whole.strides() for layout in own)


def _frames(steps: Sequence[Step], uses: Uses) -> dict[Step, Frame]:
    """Each reduction's frame spreads to the elementwise steps that it reaches within its rows."""
    frames = {step: frame for step in steps if (frame := _frame_of_reduction(step))}
    pending = list(frames)
    for step in pending:  # It grows meanwhile.
        frame = frames[step]
        earlier = [(x, step, x) for x in step.producers()]
        for other, reader, producer in earlier + [(x, x, step) for x in uses.consumers[step]]:
            if other in frames or not (other.strict and other.fragment and _is_plain(other)):
                continue
            is_row_input = other is producer and _moving(other.shape) != frame.shape
            if not is_row_input and _stays_in_row(reader, producer, frame):
                frames[other] = frame
                pending.append(other)
    return frames


def _levels(steps: Sequence[Step], uses: Uses, frames: dict[Step, Frame]) -> dict[Step, int]:
    """A step has its producer's level only if they can share a kernel, so no nest has a cycle."""

    def gap(step: Step, producer: Step) -> int:
        frame = frames.get(step)
        shares = frame and frames.get(producer) == frame and _stays_in_row(step, producer, frame)
        return 0 if shares else 1

    levels: dict[Step, int] = {}
    for step in steps:
        levels[step] = max((levels[x] + gap(step, x) for x in step.producers()), default=0)
    # A value that only later nests need is computed in the first of them, not stored for it.
    for step in reversed(steps):
        consumers = uses.consumers[step]
        if step.fragment and consumers and not any(gap(other, step) for other in consumers):
            levels[step] = min(levels[other] for other in consumers)
    return levels


def _as_nest(steps: list[Step], frame: Frame, uses: Uses) -> tuple[Step, Nest] | None:
    """None if they are too many, or if a region would do as well."""
    inside, outputs = set(steps), uses.escaping(steps)
    reductions = [step for step in steps if not step.fragment]
    reads = [read for step in steps for read in _reads(step) if read.node.step not in inside]
    inputs = list(dict.fromkeys((read.node, _over_frame(read, frame)) for read in reads))
    is_closed_region = len(reductions) == 1 and outputs == reductions[0].results
    if not reductions or is_closed_region or len(inputs) + len(outputs) > _MOST_ARRAYS:
        return None

    numbers: dict[Any, int] = {key: number for number, key in enumerate(inputs)}
    instructions: list[list[int]] = []
    varies = [bool(layout and layout.strides()[0][frame.axis]) for _, layout in inputs]

    def emit(code: int, operands: list[int], *, reduces: bool = False) -> int:
        instructions.append([code, *operands])
        varies.append(not reduces and any(varies[x] for x in operands))
        return len(varies) - 1

    for step in steps:
        operands = [
            numbers[x.node if x.node.step in inside else (x.node, _over_frame(x, frame))]
            for x in _reads(step)
        ]
        if isinstance(step.kind, Reduction):
            code = _native.FIRST_REDUCTION_CODE + step.kind.code
            numbers[step.results[0]] = emit(code, operands, reduces=True)
            continue
        assert step.fragment is not None
        values = dict(zip(step.fragment.program.inputs, operands, strict=True))
        for (kernel, own), value in step.fragment.program.instructions.items():
            values[value] = emit(KERNELS[kernel].code, [values[x] for x in own])
        numbers[step.results[0]] = values[step.fragment.result]
    # The kernel stores a value that does not vary along a row only once for the row.
    stores_agree = all(
        varies[numbers[x]] == (_moving(x.aval.shape) == frame.shape) for x in outputs
    )
    if len(instructions) > _MOST_INSTRUCTIONS or not stores_agree:
        return None

    words = [len(frame.shape), *frame.shape, frame.axis, len(instructions)]
    words += [word for instruction in instructions for word in instruction]
    words += [numbers[node] for node in outputs]
    words += [word for _, layout in inputs if layout for word in layout.words()]
    last, rule = steps[-1], Rule(parameters=frozenset())
    bases = [Read(node) for node, _ in inputs]
    step = Step(Role.COMPILED, last.eqn, rule, bases, last.strict, last.site, (), results=outputs)
    return step, Nest(steps, words)
