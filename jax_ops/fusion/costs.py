"""The cost model: which work compiled code or the engine should take from XLA.

Times are nanoseconds of a CPU. A gain is XLA's time less ours, so a loss is negative.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jax_ops.compiler import arithmetic
from jax_ops.core import dtypes
from jax_ops.fusion import savings
from jax_ops.fusion.graph import Read, Role, Step
from jax_ops.fusion.jaxprs import size_of
from jax_ops.fusion.regions import Uses, inputs_of

# Below this XLA wins whatever the ops, since a custom call keeps it from compiling a loop whole.
FEWEST_ELEMENTS = 256

# Fewer steps than this are one or two calls of the engine, which needs no time to compile.
_FEWEST_STEPS = 3

_CHEAP_BYTE = 0.003  # An instruction of the engine that XLA would have folded into its loop.
_CACHED_ELEMENTS = 1 << 14  # Storing an array this small costs a sixteenth as much.

# Our functions of narrow floats are tables, and XLA's of complex numbers are scalar code.
_NARROW_SAVING = 0.3
_COMPLEX_SAVING = 5.0

# Primitives that take the saving of one that was measured.
_MEASURED_AS = {
    "argmin": "argmax",
    "reduce_min": "reduce_max",
    "pad": "concatenate",
    "threefry2x32": "random_bits",
    "random_split": "random_bits",
}

# XLA compiles a loop whole if a turn touches fewer bytes. Otherwise it runs one fusion at a time.
_TINY_LOOP_BYTES = 1024
_FACTORIZATIONS = ("cholesky", "lu", "triangular_solve")

# A read whose last axis moves this far at each step gets one element from each line of the cache.
_FAR_BYTES = 64


def _function_saving(step: Step) -> float:
    """For each element. It is 0 unless the step takes a call of a kernel."""
    assert step.fragment is not None
    program, name = step.fragment.program, step.eqn.primitive.name
    for kernel, operands in program.instructions:
        dtype = program.dtypes[operands[-1]]
        is_cheap = kernel.startswith("as_") or arithmetic.has(kernel, dtypes.FLOAT32)
        if name in savings.PER_ELEMENT and not is_cheap:
            if dtype in dtypes.COMPLEX:
                return _COMPLEX_SAVING
            saving = savings.PER_ELEMENT[name][dtype == dtypes.FLOAT64]
            return max(saving, _NARROW_SAVING) if dtype in dtypes.NARROW else saving
    return 0.0


# Compiled code.


def compiled_saving(step: Step) -> float:
    """For one run of the step, without what its bodies hold."""
    name = _MEASURED_AS.get(step.eqn.primitive.name, step.eqn.primitive.name)
    shapes = [(read.layout or read.node.aval).shape for read in step.reads]
    size, is_wide = size_of(step.shape), step.results[0].aval.dtype.itemsize > 4
    if step.fragment:
        transposes = sum(map(_is_transposed, step.reads)) if size > _CACHED_ELEMENTS else 0
        each = _function_saving(step) + transposes * savings.PER_ELEMENT["transpose"][is_wide]
        return size * each if size > 1 else 0.0
    if name not in savings.PER_ELEMENT:
        return 0.0
    if name in ("gather", "scatter-add"):  # What is saved is the work on each index.
        return size_of(shapes[1][:-1]) * savings.PER_ELEMENT[name][is_wide]
    return max([size, *map(size_of, shapes)]) * savings.PER_ELEMENT[name][is_wide]


def turn_saving(steps: Sequence[Step]) -> float:
    """What a loop of these steps saves in each turn, besides what they save by themselves."""
    is_tiny = _touched_bytes(steps) < _TINY_LOOP_BYTES
    total = len(steps) * (savings.STEP_OF_TINY_LOOP if is_tiny else savings.STEP_OF_LOOP)
    for step in steps:
        if step.fragment and (is_tiny or size_of(step.shape) == 1) and _function_saving(step):
            total += savings.FUNCTION_OF_SCALARS - compiled_saving(step)
        elif step.eqn.primitive.name in _FACTORIZATIONS:
            total += savings.SMALL_FACTORIZATION
        elif is_tiny and step.eqn.primitive.name == "dot_general":
            total += savings.PRODUCT_OF_TINY_LOOP
        elif is_tiny and not step.rule.bodies:
            total -= compiled_saving(step)  # It was measured on large arrays.
    return total


def _touched_bytes(steps: Sequence[Step]) -> int:
    """By XLA, which stores nothing between the steps that it fuses."""
    nodes = {x.node for step in steps for x in step.reads if not _is_fusable(x.node.step)}
    nodes.update(node for step in steps if not _is_fusable(step) for node in step.results)
    return sum(node.aval.size * node.aval.dtype.itemsize for node in nodes)


def _is_transposed(read: Read) -> bool:
    strides = [abs(stride) for stride in read.layout.strides()[0] if stride] if read.layout else []
    is_far = bool(strides) and strides[-1] * read.node.aval.dtype.itemsize >= _FAR_BYTES
    return is_far and strides[-1] > min(strides)


def is_worth_compiling(steps: Sequence[Step], gains: Mapping[Step, float]) -> bool:
    """`steps` read each other's results. What the engine must run otherwise gains for sure."""
    has_loop = any(step.role is Role.CONTROL_FLOW for step in steps)
    if any(step.required or (step.strict and step.rule.bodies) for step in steps):
        return has_loop or len(steps) >= _FEWEST_STEPS
    avals = (node.aval for step in steps for node in (*step.results, *(x.node for x in step.reads)))
    is_large = any(size_of(aval.shape) >= FEWEST_ELEMENTS for aval in avals)
    gain = sum(gains[step] for step in steps) - savings.CALL
    return (has_loop or (is_large and len(steps) > 1)) and gain > 0


# Regions of the engine.


class Verdict(NamedTuple):
    taken: Sequence[Step]
    reason: str = ""  # Why the others stay with XLA.


def choose(steps: Sequence[Step], uses: Uses, on_cpu: bool) -> Verdict:
    required = [step for step in steps if step.required]
    size = size_of(steps[0].shape)
    if not on_cpu:  # There a region is compiled, so what joins one of our ops costs nothing.
        return Verdict(steps if required else [], "XLA fuses it well on this platform")
    if size < FEWEST_ELEMENTS:
        return Verdict(steps if required else [], f"under {FEWEST_ELEMENTS} elements")

    def gain(region: Sequence[Step]) -> float:
        return estimate_gain(region, uses)

    alone = [step for step in steps if step.required or (_saving(step) > 0 and gain([step]) > 0)]
    # XLA's loop over the rest would read the operands once more.
    rereading = size * _stored_byte(size) * steps[-1].results[0].aval.dtype.itemsize if alone else 0
    if gain(steps) > sum(gain([step]) for step in alone) - rereading:
        return Verdict(steps)
    if any(_saving(step) > 0 for step in steps) or required:
        return Verdict(alone, "too little to gain for the cheap work around it")
    return Verdict(alone, "XLA is as fast at these ops")


def estimate_gain(region: Sequence[Step], uses: Uses) -> float:
    """In nanoseconds on a CPU, over leaving all of the region to XLA. A loss is negative."""
    size = size_of(region[0].shape)
    inside = set(region)
    produced = [node for node, layout in inputs_of(region) if not layout and _is_fusable(node.step)]
    consumed = [
        step.results[0]
        for step in region
        if step.results[0] not in uses.returned
        and any(_is_fusable(x) for x in uses.consumers[step] if x not in inside)
    ]
    stored = sum(node.aval.dtype.itemsize for node in (*produced, *consumed))
    return size * (sum(map(_saving, region)) - stored * _stored_byte(size)) - savings.CALL


def _stored_byte(size: int) -> float:
    return savings.STORED_BYTE / (16 if size <= _CACHED_ELEMENTS else 1)


def _is_fusable(step: Step | None) -> bool:
    """By XLA, with its neighbours. It stores the operands of a reduction or a product anyway."""
    return step is not None and (step.fragment is not None or step.rule.copies)


def _saving(step: Step) -> float:
    assert step.fragment is not None
    program = step.fragment.program
    sizes = (
        max(program.dtypes[x].itemsize for x in (operands[-1], result))
        for (_, operands), result in program.instructions.items()
    )
    return _function_saving(step) - _CHEAP_BYTE * sum(sizes)
