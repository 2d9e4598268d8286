"""The primitive of `cumsum`, along `axis` and in `dtype`."""

import math
from collections.abc import Sequence
from typing import Any

from jax import Array, lax

from jax_ops import reference
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.views import View
from jax_ops.lowering.calls import Encoded
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives.kind import Kind, Signature

_GROUP = 16  # The C++ constant `kScanGroup`.


class _Cumsum(Kind):
    target = targets.CUMSUM
    axis_parameter = "axis"
    has_scratch = True

    def signature(self, shapes: Sequence[Shape], /, axis: int, **_: Any) -> Signature:
        return Signature(shapes[0], [range(len(shapes[0]))], whole=[axis])

    def encode(self, operands: Sequence[View], /, axis: int, dtype: DType) -> Encoded:
        (x,) = operands
        # A GPU keeps a sum for each group of each level: 1/16 + 1/256 + ... of the elements.
        lengths = [n // (_GROUP - 1) if k == axis else n for k, n in enumerate(x.shape)]
        scratch_bytes = math.prod(lengths) * max(dtype.itemsize, 4)
        return Encoded([axis, *x.layout.words()], scratch_bytes=scratch_bytes)

    def reference(self, x: Array, axis: int, dtype: DType) -> Array:
        return reference.cumsum(x, axis)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        """The cumulative sum from the other end."""
        if autodiff.is_zero(cotangent):
            return [None]
        (layout,), axes = params.pop("layouts"), [params["axis"]]
        summed = lax.rev(self.apply([lax.rev(cotangent, axes)], **params), axes)
        return [autodiff.operand_cotangent(summed, bases[0], layout)]


CUMSUM = _Cumsum("cumsum")
