"""The twins of the views."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
from jax import Array

from jax_ops.core import views


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class View(views.View):
    """A view that `jax.numpy` accepts, by copying its elements."""

    def __jax_array__(self) -> Array:
        return views.rearrange(self)

    _copy = __jax_array__


def view(x: views.ArrayOrView) -> View:
    plain = views.view(x)
    return View(plain.base, plain.layout)


def as_strided(
    x: views.ArrayOrView, shape: Sequence[int], strides: Sequence[int], offset: int = 0
) -> View:
    return view(x).as_strided(shape, strides, offset)


def contiguous(x: views.ArrayOrView) -> Array:
    return views.rearrange(views.as_operand("contiguous", x))
