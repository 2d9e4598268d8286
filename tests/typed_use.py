"""What mypy must make of a user's code. It is strict, so an ignore that is not needed fails too."""

from typing import assert_type

import numpy as np
from jax import Array

import jax_ops as jo


def accepted(x: Array) -> None:
    assert_type(jo.tan(x), Array)
    assert_type(jo.add(np.ones(3), 2.0, inplace=0), Array)
    assert_type(jo.view(x).T[::2], jo.View)
    assert_type(jo.sum(jo.view(x), (0, 1), keepdims=True), Array)
    assert_type(jo.gemm(x, x, alpha=2), Array)
    assert_type(jo.reference.tan(x), Array)


def refused(x: Array) -> None:
    jo.tan("x")  # type: ignore[arg-type]
    jo.add(x)  # type: ignore[call-arg]
    jo.sum(x, axes=0)  # type: ignore[call-arg]
    jo.tangens(x)  # type: ignore[attr-defined]
