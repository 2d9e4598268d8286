"""The default mode's cost model: which steps of a possible region our kernels should run.

Times are rough nanoseconds for each element on the CPU, in float32 and in float64, from
`python -m jax_ops bench` on an AVX2 host beside the newest XLA. Wider vectors and older versions of
XLA only favour our kernels more.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jax_ops import dtypes
from jax_ops.fusion.graph import Step
from jax_ops.fusion.regions import Uses, inputs_of, size_of

# Below this XLA wins whatever the ops, since a custom call keeps it from compiling a loop whole.
FEWEST_ELEMENTS = 256

_CALL = 1000.0  # For the whole call.
_CHEAP_BYTE = 0.006  # An instruction that XLA would have folded into its loop for nothing.
_STORED_BYTE = 0.03  # An array between XLA's loop and ours, which it could have kept in registers.

# XLA's time less ours.
_SAVINGS = {
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan2", "cbrt", "pow"], (1.0, 3.0)),
    **dict.fromkeys(["fmod", "sinh", "cosh", "asinh", "acosh", "atanh", "erfinv"], (1.0, 3.0)),
    **dict.fromkeys(["expm1", "log1p", "erfc", "gammaln", "digamma"], (1.0, 3.0)),
    **dict.fromkeys(["exp", "exp2", "log", "log2", "tanh", "erf", "atan", "sigmoid"], (-0.2, 0.3)),
}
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
        """Over leaving all of it to XLA."""
        produced = [read.node for read in inputs_of(region) if read.node.step and not read.layout]
        consumed = [node for node in uses.escaping(region) if node not in uses.returned]
        stored = sum(node.aval.dtype.itemsize for node in (*produced, *consumed))
        return size * (sum(map(_saving, region)) - stored * _STORED_BYTE) - _CALL

    alone = [step for step in steps if step.required or (_saving(step) > 0 and gain([step]) > 0)]
    if gain(steps) > sum(gain([step]) for step in alone):
        return Verdict(steps)
    if any(_saving(step) > 0 for step in steps) or required:
        return Verdict(alone, "too little to gain for the cheap work around it")
    return Verdict(alone, "XLA is as fast at these ops")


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
