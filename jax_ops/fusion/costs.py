"""The default mode's cost model: which steps of a possible region our kernels should run.

Times are rough nanoseconds for each element on the CPU, in float32 and in float64, from
`python -m jax_ops bench` on an AVX2 host beside the newest XLA.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jax_ops.core import dtypes, exponents
from jax_ops.fusion.graph import Step
from jax_ops.fusion.jaxprs import size_of
from jax_ops.fusion.regions import Uses, inputs_of
from jax_ops.ops.activations import sigmoid
from jax_ops.ops.arithmetic import fmod
from jax_ops.ops.exponential import exp, exp2, expm1, log, log1p, log2
from jax_ops.ops.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from jax_ops.ops.power import cbrt, power, rsqrt
from jax_ops.ops.special import digamma, erf, erfc, erfinv, gammaln
from jax_ops.ops.trigonometric import acos, asin, atan, atan2, cos, sin, tan
from jax_ops.primitives.record import kernel_of

# Below this XLA wins whatever the ops, since a custom call keeps it from compiling a loop whole.
FEWEST_ELEMENTS = 256

_CALL = 1000.0  # For the whole call.
_CHEAP_BYTE = 0.003  # An instruction that XLA would have folded into its loop for nothing.
_STORED_BYTE = 0.08  # An array between XLA's loop and ours, which it could have kept in registers.

_CACHED_ELEMENTS = 1 << 14  # Storing an array this small costs a sixteenth as much.

# XLA's time less ours.
_SAVINGS = {
    kernel_of(op): saving
    for ops, saving in (
        ([atan2, cbrt, fmod, tan], (9.0, 9.0)),
        ([digamma, gammaln, power], (3.0, 5.0)),
        ([acosh, asinh, atanh, cos, log2, sin], (0.4, 1.5)),
        ([acos, asin, erf], (-0.35, 9.0)),
        ([cosh, erfinv, sinh], (-0.1, 2.0)),
        ([atan, erfc, exp, exp2, expm1, log, log1p], (-0.2, -0.1)),
        ([rsqrt, sigmoid, tanh], (-0.15, -0.3)),
    )
    for op in ops
}
_SAVINGS[exponents.IN_PARTS[kernel_of(power)]] = _SAVINGS[kernel_of(power)]
_NARROW_SAVING = 0.3
_COMPLEX_SAVING = 5.0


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
    return size * (sum(map(_saving, region)) - stored * _stored_byte(size)) - _CALL


def _stored_byte(size: int) -> float:
    return _STORED_BYTE / (16 if size <= _CACHED_ELEMENTS else 1)


def _is_fusable(step: Step | None) -> bool:
    """By XLA, with its neighbours. It stores the operands of a reduction or a product anyway."""
    return step is not None and (step.fragment is not None or step.rule.copies)


def _saving(step: Step) -> float:
    assert step.fragment is not None
    program = step.fragment.program
    total = 0.0
    for (kernel, operands), result in program.instructions.items():
        dtype = program.dtypes[operands[-1]]
        if kernel not in _SAVINGS:
            total -= _CHEAP_BYTE * max(dtype.itemsize, program.dtypes[result].itemsize)
        elif dtype in dtypes.COMPLEX:
            total += _COMPLEX_SAVING
        else:
            saving = _SAVINGS[kernel][dtype == dtypes.FLOAT64]
            total += max(saving, _NARROW_SAVING) if dtype in dtypes.NARROW else saving
    return total
