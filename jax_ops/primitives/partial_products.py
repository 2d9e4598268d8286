"""An exact product whose terms lie on several shards. It takes the steps of partial_sums.py.

1. Each shard estimates the total of its own terms for each output, with a bound on the error.
2. The estimates are merged, scaled and rounded. That settles all but the outputs in doubt.
3. If those are many, as where the shards' totals cancel, both steps run again more closely.
4. For some of the rest at a time, each shard fills exact accumulators, which are merged likewise.
"""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.registry import call
from jax_ops.core.views import View
from jax_ops.lowering import calls
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.lowering.partition import on_bits
from jax_ops.native import targets
from jax_ops.primitives.autodiff import cast
from jax_ops.primitives.partial_sums import picked

# No result depends on these. A round has room for about as many outputs as random float32
# factors leave in doubt.
_OUTPUTS_FOR_EACH_IN_A_ROUND = 2048
_FEWEST_OUTPUTS_A_ROUND = 16
_MOST_ROUNDS_BEFORE_A_CLOSE_ESTIMATE = 16


class Form(enum.IntEnum):
    """The C++ enum `ExactForm`."""

    ROUNDED = 0
    ESTIMATE = 1
    CLOSE_ESTIMATE = 2
    ACCUMULATOR = 3

    def words(self, dtype: DType) -> int:
        """Those of one unrounded total."""
        is_double = dtype in (dtypes.FLOAT64, np.complex128)
        of_part = 6 if self is not Form.ACCUMULATOR else 141 if is_double else 27
        return 2 * of_part if dtype in dtypes.COMPLEX else of_part


def can_be_shared(shape: Shape) -> bool:
    """Outputs are counted in int32. The estimates of more would take over 24 GiB."""
    size = math.prod(shape)
    return not jax.export.is_symbolic_dim(size) and size <= 2**30


@dataclass(frozen=True)
class SharedProduct:
    name: str  # The op's.
    shards: Shards
    dtype: DType  # What the operands are promoted to.
    result_dtype: DType
    encode: Callable[[Sequence[View], Form], Encoded]  # For two factors.

    def of(self, a: View, b: View, addends: Sequence[View]) -> Array:
        """The result on every shard, from this one's terms and any c, alpha and beta."""
        shape = (*a.shape[:-1], b.shape[-1])
        size, scales = math.prod(shape), self._flat_scales(addends, shape)
        # The lines that a round copies take no more memory than twice the factors.
        lines = (a.size + b.size) // a.shape[-1]
        room = max(min(size // _OUTPUTS_FOR_EACH_IN_A_ROUND, lines), _FEWEST_OUTPUTS_A_ROUND)
        room = min(room, size)

        def estimated(form: Form) -> tuple[Array, Array]:
            """The values, and for each how many up to it are in doubt."""
            values, doubts = self._merged(form, a, b, scales)
            return values, call("cumsum", doubts.astype(np.int32))

        values, ranks = first = estimated(Form.ESTIMATE)
        if size > (most := _MOST_ROUNDS_BEFORE_A_CLOSE_ESTIMATE * room):
            are_many = self.shards.anywhere(ranks[-1] > most)
            values, ranks = lax.cond(
                are_many, lambda: estimated(Form.CLOSE_ESTIMATE), lambda: first
            )

        def one_round(state: Any) -> Any:
            _, done, values = state
            # Past the last output in doubt, these are out of range, and nothing is written.
            chosen = jnp.searchsorted(ranks, done + jnp.arange(room, dtype=np.int32), side="right")
            exact = self._exactly(a, b, scales, jnp.minimum(chosen, size - 1))
            values = on_bits(lambda old, new: old.at[chosen].set(new, mode="drop"), values, exact)
            return self.shards.anywhere(done + room < ranks[-1]), done + room, values

        start = self.shards.anywhere(ranks[-1] > 0), np.int32(0), values
        result: Array = lax.while_loop(lambda state: state[0], one_round, start)[2]
        return result.reshape(shape)

    def _flat_scales(self, addends: Sequence[View], shape: Shape) -> list[Array]:
        """c, alpha and beta for each output, in the accumulator's dtype."""
        wide = dtypes.accumulator(self.dtype)
        promoted = [cast(c, self.dtype) for c in addends[:1]] + list(addends[1:])
        full = (views.view(cast(x, wide)).broadcast_to(shape) for x in promoted)
        return [views.materialize(x).reshape(-1) for x in full]

    def _exactly(self, a: View, b: View, scales: Sequence[Array], chosen: Array) -> Array:
        """The outputs at these positions of the flattened result."""
        *batch, rows, columns = jnp.unravel_index(chosen, (*a.shape[:-1], b.shape[-1]))

        def lines(x: View, which: Array) -> View:
            def pick(base: Array, which: Array) -> Array:
                return views.rearrange(View(base, x.layout))[(*batch, which)]

            return views.view(picked(pick, x.base, which))

        pair = lines(a, rows), lines(b.transpose([*range(b.ndim - 2), -1, -2]), columns)
        own = [picked(lambda x, at: x[at], scale, chosen) for scale in scales]
        return self._merged(Form.ACCUMULATOR, pair[0][:, None], pair[1][..., None], own)[0]

    def _merged(self, form: Form, a: View, b: View, scales: Sequence[Array]) -> list[Array]:
        """The flat result, and which of its elements are in doubt."""
        words = form.words(self.dtype)
        unrounded = jax.ShapeDtypeStruct((*a.shape[:-1], b.shape[-1], words), np.uint32)
        encoded = self.encode([a, b], form)
        (totals,) = calls.call(
            self.name, targets.EXACT_PRODUCT, [a.base, b.base], encoded, [unrounded]
        )

        def merge(partials: Array) -> list[Array]:
            count = len(partials)
            operands = [partials, *(self._share(x, count) for x in scales)]
            encoded = Encoded([dtypes.ALL.index(dtypes.accumulator(self.dtype)), form.value])
            types = [jax.ShapeDtypeStruct((count,), x) for x in (self.result_dtype, dtypes.BOOL)]
            return calls.call(self.name, targets.EXACT_MERGE, operands, encoded, types)

        return self.shards.merged(totals.reshape((-1, words)), merge)

    def _share(self, x: Array, count: int) -> Array:
        """The elements that go with the `count` outputs which this shard merges."""
        if count == len(x):
            return x

        def move(bits: Array) -> Array:
            padded = jnp.pad(bits, (0, count * self.shards.count - len(x)))
            return lax.dynamic_slice_in_dim(padded, self.shards.index() * count, count)

        return on_bits(move, x)
