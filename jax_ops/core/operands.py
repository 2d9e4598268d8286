"""Checks on what a user passes to an op. Each error starts with the op's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_ops.core import dtypes, promotion, views
from jax_ops.core.views import Operand


def promoted(name: str, rule: promotion.Rule, operands: Sequence[Any]) -> promotion.Promoted:
    try:
        return rule([x.base if isinstance(x, views.View) else x for x in operands])
    except ValueError as error:  # JAX will not mix these dtypes.
        raise type(error)(f"jax_ops.{name}: {error}") from None


def checked_operand(name: str, x: Any) -> Operand:
    operand = views.as_operand(name, x)
    check_supported(name, operand.dtype)
    return operand


def check_supported(name: str, dtype: Any) -> None:
    if not isinstance(dtype, np.dtype) or dtype not in dtypes.ALL:
        supported = ", ".join(dtype.name for dtype in dtypes.ALL)
        raise TypeError(f"jax_ops.{name}: {dtype} is not supported; the dtypes are {supported}")
