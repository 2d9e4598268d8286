"""Every op keeps its error bound, in every dtype, in value and in each derivative."""

import pytest

from jax_ops.checks.accuracy.cases import Case, cases_of
from jax_ops.checks.accuracy.check import Checker
from jax_ops.ops import OPS

SAMPLES = 1200


def marked(case: Case):
    """The costly functions have no kernels for narrow floats, which just round a float32 result."""
    is_slow = case.cost > 1 and case.format.bits < 32
    return pytest.param(case, marks=pytest.mark.slow if is_slow else ())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", [marked(case) for case in cases_of(OPS.values())], ids=str)
def test_error_is_within_the_bound(case: Case) -> None:
    (measurement,) = Checker(case, case.op.function).search(SAMPLES)
    assert measurement.holds, measurement.describe_breach()
