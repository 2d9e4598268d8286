"""A Hypothesis strategy for views of any layout, with the elements that NumPy says they hold."""

import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp


def numbered(*shape, dtype=np.float64):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


@st.composite
def shapes_of_size(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0] or [2])))
        size //= shape[-1]
    return (*shape, size)


@st.composite
def step(draw, x):
    """One way to view the NumPy array x: what it does to a view, and what NumPy gives."""
    kind = draw(st.sampled_from(["index", "index", "transpose", "reshape", "broadcast", "strides"]))
    if kind == "index":
        key = draw(hnp.basic_indices(x.shape, allow_newaxis=True, max_dims=5))
        return lambda m, v: v[key], np.asarray(x[key])
    if kind == "transpose":
        order = draw(st.permutations(range(x.ndim)))
        return lambda m, v: v.transpose(order), x.transpose(order)
    if kind == "reshape" or x.size == 0:
        shape = draw(shapes_of_size(x.size))
        return lambda m, v: v.reshape(shape), x.reshape(shape)
    if kind == "broadcast":
        shape = (2, *(draw(st.integers(1, 3)) if n == 1 else n for n in x.shape))
        return lambda m, v: v.broadcast_to(shape), np.broadcast_to(x, shape)
    shape = draw(st.lists(st.integers(1, 4), max_size=3))
    most = (x.size - 1) // max(sum(shape) - len(shape), 1)
    strides = [draw(st.integers(-most, most)) for _ in shape]
    indices = np.tensordot(strides, np.indices(shape), 1).astype(int)
    offset = draw(st.integers(-int(indices.min()), x.size - 1 - int(indices.max())))
    return lambda m, v: m.as_strided(v, shape, strides, offset), x.ravel()[indices + offset]


@st.composite
def chains(draw):
    """A numbered base, a function that views it, and the numbers that the view should hold."""
    base = seen = numbered(*draw(hnp.array_shapes(min_dims=0, max_dims=3, max_side=6)))
    steps = []
    for _ in range(draw(st.integers(1, 4))):
        apply, seen = draw(step(np.asarray(seen)))
        steps.append(apply)

    def make_view(m, x):
        v = m.view(x)
        for apply in steps:
            v = apply(m, v)
        return v

    return base, make_view, np.asarray(seen)
