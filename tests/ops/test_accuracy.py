"""Every op keeps its error bound, in every dtype, in value and in each derivative."""

import pytest

from jax_ops.checks.accuracy.cases import Case, cases_of
from jax_ops.checks.accuracy.check import Checker
from jax_ops.ops import OPS

SAMPLES = 1200


@pytest.mark.parametrize("case", cases_of(OPS.values()), ids=str)
def test_error_is_within_the_bound(case: Case) -> None:
    (measurement,) = Checker(case, case.op.function).search(SAMPLES)
    assert measurement.holds, measurement.describe_breach()
