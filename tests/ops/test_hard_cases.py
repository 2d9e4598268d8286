"""The float32 inputs whose results lie nearest to a rounding boundary, or have the largest errors.

To find them anew: python -m jax_ops accuracy --exhaustive --hard-cases tests/data/hard_cases.json
"""

import json
from pathlib import Path

import numpy as np
import pytest

from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.check import Checker
from jax_ops.checks.accuracy.formats import to_hex
from jax_ops.checks.accuracy.ulp import CORRECTLY_ROUNDED
from jax_ops.ops import OPS

HARD_CASES = json.loads((Path(__file__).parents[1] / "data" / "hard_cases.json").read_text())


@pytest.mark.parametrize("name", HARD_CASES)
def test_hardest_inputs_keep_their_bound(name: str) -> None:
    want = HARD_CASES[name]
    inputs = np.array([float.fromhex(x) for x in want], np.float32)
    case = Case(OPS[name], inputs.dtype)
    if case.bound == CORRECTLY_ROUNDED:
        results = np.asarray(case.op.function(inputs))
    else:
        (measurement,) = Checker(case, case.op.function).at(inputs.astype(float)[None])
        assert measurement.holds, measurement.describe_breach()
        (results,) = measurement.want
    assert dict(zip(want, map(to_hex, results), strict=True)) == want
