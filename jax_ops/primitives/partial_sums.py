"""A float sum whose terms lie on several shards: the exact sum still, rounded once.

1. Each shard makes a total of its own terms for each output: an estimate with a bound on its error.
2. The totals are merged and rounded. That settles all but the outputs in doubt.
3. For some of those at a time, each shard makes exact sums, and these are added up as integers.

xla_ffi/math/common/partial_sums.h has both forms. Any kind of call that can make them may use
`Rounding.across` for the rest.
"""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.lowering import calls
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.lowering.partition import on_bits
from jax_ops.native import targets

# A round has room for one output in this many, so its buffers are smaller than the totals are.
_MOST_ROUNDS = 32
_FEWEST_OUTPUTS_A_ROUND = 16

# Totals that take less than this cost next to nothing, however few terms they stand for.
_CHEAP_BYTES = 1 << 18


class Form(enum.IntEnum):
    """The C++ enum `SumForm`."""

    TOTAL = 0
    EXACT = 1

    def type_for(self, shape: Shape, dtype: DType) -> jax.ShapeDtypeStruct:
        """That of the partial sums of a result with this shape and dtype."""
        words = 6 if self is Form.TOTAL else 140
        return jax.ShapeDtypeStruct((*shape, words * (1 + (dtype in dtypes.COMPLEX))), np.int32)


def terms_are_cheaper(term_bytes: int, shape: Shape, dtype: DType) -> bool:
    """Whether a shard should send its terms themselves, since they take less than their totals."""
    total_bytes: int = 4 * Form.TOTAL.type_for(shape, dtype).size
    return total_bytes > max(term_bytes, _CHEAP_BYTES)


@dataclass(frozen=True)
class Rounding:
    """How partial sums become results."""

    name: str  # The op's.
    term_dtype: DType
    dtype: DType
    divisor: int = 1

    def merge(self, form: Form, partials: Array, devices: int = 1) -> list[Array]:
        """The rounded values, and which of them are in doubt.

        `partials` has the outputs' axes, one for the shards and one for the words. If `devices`
        share the call along automatic axes, XLA may cut it along those of the outputs.
        """
        shape = partials.shape[:-2]
        split = 0
        if devices > 1 and shape:  # The extents must have a lower rank, to stay whole.
            partials, split = partials[None, None], len(shape) + 2
        # Only these terms can make a total overflow.
        may_overflow = self.term_dtype in (dtypes.FLOAT64, np.complex128)
        encoded = Encoded([form.value, int(may_overflow)], extents=(self.divisor,))
        types = [jax.ShapeDtypeStruct(partials.shape[:-2], t) for t in (self.dtype, dtypes.BOOL)]
        results = calls.call(self.name, targets.MERGE_SUMS, [partials], encoded, types, split)
        return [y.reshape(shape) for y in results]

    def of_exact(self, sums: Array, devices: int = 1) -> Array:
        """From exact sums that have been added up over the shards."""
        return self.merge(Form.EXACT, sums[..., None, :], devices)[0]

    def across(
        self, shards: Shards, totals: Array, exactly: Callable[[Array | None], Array], axis: int = 0
    ) -> Array:
        """The results, on every shard.

        Args:
          shards: the devices that hold the terms.
          totals: this shard's, with the outputs' axes and one for the words.
          exactly: gives this shard's exact sums likewise, but only at the given positions along
            `axis`, which all differ; or everywhere, given None. It runs only if there is doubt.
          axis: the axis of the outputs that is taken a few positions at a time.
        """
        shape = totals.shape[:-1]
        flat = totals.reshape((math.prod(shape), -1))
        merged = shards.merged(flat, lambda partials: self.merge(Form.TOTAL, partials))
        values, doubts = (y.reshape(shape) for y in merged)
        doubts = doubts.any([k for k in range(len(shape)) if k != axis])

        def settled(chosen: Array | None) -> Array:
            return self.of_exact(shards.add(exactly(chosen)))

        outputs_a_round = max(values.size / _MOST_ROUNDS, _FEWEST_OUTPUTS_A_ROUND)
        room = math.ceil(outputs_a_round * doubts.size / values.size)
        if room >= doubts.size:
            in_doubt = shards.anywhere(doubts.any())
            return lax.cond(in_doubt, lambda: settled(None), lambda: values)  # type: ignore[no-any-return]

        def one_round(state: Any) -> Any:
            _, values, doubts = state
            # If too few are in doubt, others fill the round, and get the values that they had.
            _, chosen = lax.top_k(doubts.astype(np.float32), room)
            place = (*[slice(None)] * axis, chosen)
            values = on_bits(
                lambda old, new: old.at[place].set(new, unique_indices=True),
                *(values, settled(chosen)),
            )
            doubts = doubts.at[chosen].set(False, unique_indices=True)
            return shards.anywhere(doubts.any()), values, doubts

        start = shards.anywhere(doubts.any()), values, doubts
        result: Array = lax.while_loop(lambda state: state[0], one_round, start)[1]
        return result


def picked(pick: Callable[[Array, Array], Array], base: Array, chosen: Array) -> Array:
    """`pick(base, chosen)`, which only copies. XLA cannot move any of it out of the rounds."""
    base, chosen = lax.optimization_barrier((base, chosen))
    return on_bits(lambda bits: pick(jnp.asarray(bits), chosen), base)
