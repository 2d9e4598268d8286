"""The float32 inputs whose results lie nearest to a rounding boundary.

To find them anew: python -m jax_ops accuracy --exhaustive --hard-cases tests/data/hard_cases.json
"""

import json
from pathlib import Path

import numpy as np
import pytest

from jax_ops.accuracy.formats import to_hex
from jax_ops.ops import OPS

HARD_CASES = json.loads((Path(__file__).parent / "data" / "hard_cases.json").read_text())


@pytest.mark.parametrize("name", HARD_CASES)
def test_hardest_inputs_are_correctly_rounded(name: str) -> None:
    want = HARD_CASES[name]
    inputs = np.array([float.fromhex(x) for x in want], np.float32)
    results = np.asarray(OPS[name].function(inputs))
    assert dict(zip(want, map(to_hex, results), strict=True)) == want
