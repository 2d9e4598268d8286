"""Reductions of programs, each beside the two calls whose bits it must give."""

import functools
from dataclasses import dataclass

import jax
import numpy as np

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes, views
from jax_ops.core.layout import Layout
from jax_ops.native import targets
from jax_ops.native.program import Program
from jax_ops.primitives.programs import MAP_REDUCE
from jax_ops.primitives.reduce import REDUCTIONS


@dataclass
class Mapped:
    name: str
    program: Program
    value: int
    term_dtype: np.dtype
    bases: list
    layouts: tuple
    shape: tuple
    axes: tuple
    options: dict

    def in_two_calls(self, *bases):
        words = [
            (layout or Layout.dense(base.shape)).words(len(self.shape))
            for base, layout in zip(bases, self.layouts, strict=True)
        ]
        terms = jax.ShapeDtypeStruct(self.shape, self.term_dtype)
        call = jax.ffi.ffi_call(targets.ELEMENTWISE, terms)
        terms = call(*bases, call=self.program.encode([self.value], words))
        return getattr(jo, self.name)(terms, self.axes, **self.options)

    def fused(self, *bases):
        dtype = jax.eval_shape(self.in_two_calls, *bases).dtype
        operands = [x.broadcast_to(self.shape) for x in views.of_all(bases, self.layouts)]
        return MAP_REDUCE[REDUCTIONS[self.name]].apply(
            operands, program=self.program, output=self.value, axes=self.axes, dtype=dtype
        )


@functools.cache
def _hard_terms(dtype, shape, axes):
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows, length = (int(np.prod([shape[axis] for axis in part])) for part in (kept, axes))
    terms = samples.hard_terms(dtype, rows, length) if rows * length else np.zeros(0, dtype)
    order = [*kept, *axes]
    return terms.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def mapped(name, dtype, shape, axes, *, stored="dense", extra_ops=0, **options):
    """Of where(column, x, -x) * scale: the flips keep to an output, so hard sums stay hard."""
    dtype = np.dtype(dtype)
    x, layout = _hard_terms(dtype, shape, axes), None
    if stored == "transposed":
        x, layout = x.T, Layout.dense(shape[::-1]).transpose(range(len(shape))[::-1])
    elif stored == "reversed":
        x, layout = x[..., ::-1], Layout.dense(shape).index((..., slice(None, None, -1)))
    elif stored == "broadcast":
        x = x[:1]
    column_shape = [1 if axis in axes else n for axis, n in enumerate(shape)]
    column = np.random.default_rng(0).random(column_shape) < 0.5
    program = Program([dtype, dtypes.BOOL, dtype])
    other = program.apply("bitwise_not" if dtype == dtypes.BOOL else "negative", [0], dtype)
    value = program.apply("where", [1, 0, program.cast(other, dtype)], dtype)
    for _ in range(1 + extra_ops):
        value = program.cast(program.apply("multiply", [value, 2], dtype), dtype)
    bases = [x.copy(), column, np.ones((), dtype)]
    return Mapped(name, program, value, dtype, bases, (layout, None, None), shape, axes, options)
