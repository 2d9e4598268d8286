"""The calls that run a whole `program` of elementwise instructions, which fusion makes.

They are bound only while lowering, and only for platforms that have our kernels. So they need no
derivatives and no reference.
"""

from collections.abc import Sequence
from typing import Any

from jax_ops.core.layout import Shape
from jax_ops.core.views import Layouts, View
from jax_ops.lowering.calls import Encoded
from jax_ops.native import targets
from jax_ops.native.program import Program
from jax_ops.primitives.elementwise import Elementwise
from jax_ops.primitives.kind import Kind, Signature
from jax_ops.primitives.reduce import REDUCTIONS, Axes, Reduction, kept_axes, scratch_for_sharing


class _Region(Elementwise):
    """Its results are the values `outputs` of the program, and have the types `avals`."""

    multiple_results = True

    def encode(
        self, operands: Sequence[View], /, program: Program, outputs: Any, **params: Any
    ) -> Encoded:
        input_order = params.get("input_order")
        words = program.words(outputs, [x.layout.words() for x in operands], input_order)
        return Encoded(words, aliases=dict(params["aliases"]), input_order=input_order)

    def abstract_eval(self, *avals: Any, layouts: Layouts, **params: Any) -> Any:
        return params["avals"]


class _MapReduce(Kind):
    """Reduces the program's value `output` over `axes`, to `dtype`, and never stores that value.

    Its operands all have the shape of that value.
    """

    target = targets.MAP_REDUCE
    axis_parameter = "axes"
    has_scratch = True

    def __init__(self, reduction: Reduction) -> None:
        super().__init__(reduction.name)
        self._reduction = reduction

    def signature(self, shapes: Sequence[Shape], /, axes: Axes, **_: Any) -> Signature:
        return self._reduction.signature(shapes, axes)._replace(combined=())

    def encode(
        self, operands: Sequence[View], /, program: Program, output: int, axes: Axes, **params: Any
    ) -> Encoded:
        first, input_order = operands[0], params.get("input_order")
        order = [*kept_axes(first.ndim, axes), *axes]
        layouts = [x.layout.transpose(order).words() for x in operands]
        words = [*program.words([output], layouts, input_order), self._reduction.code]
        extents = tuple(first.shape[axis] for axis in axes)
        return Encoded(words, extents, scratch_for_sharing(first.size), input_order=input_order)


REGION = _Region("region")
MAP_REDUCE = {reduction: _MapReduce(reduction) for reduction in REDUCTIONS.values()}
