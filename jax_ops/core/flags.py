"""JAX's promotion flags, which apply to what a user passes to an op and to nothing inside it."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import jax

from jax_ops.core.layout import Shape

_P = ParamSpec("_P")
_T = TypeVar("_T")


def check_rank_promotion(name: str, shapes: Sequence[Shape]) -> None:
    """Raises or warns, as `jax.numpy_rank_promotion` asks. A scalar goes with any rank."""
    setting = jax.numpy_rank_promotion.value
    if setting == "allow" or len({len(shape) for shape in shapes if shape}) < 2:
        return
    message = (
        f"jax_ops.{name}: shapes {' and '.join(map(str, shapes))} need rank promotion, and "
        f"jax_numpy_rank_promotion is {setting!r}. Give the operands the same rank."
    )
    if setting == "raise":
        raise ValueError(message)
    warnings.warn(message, stacklevel=1)


def with_standard_promotion(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """For our own rules, which mix ranks and dtypes on purpose."""

    @functools.wraps(function)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*args, **kwargs)

    return wrapped
