"""The kernels of exact products compile with NVRTC, and give the CPU's bits on the host."""

import pytest

from exact_product_cases import EXACT_PRODUCTS
from exact_ptx import compile_exactly
from host import plan
from sanitized import check_sanitized
from support.helpers import FULL


@pytest.fixture(scope="module")
def cases():
    return {name: make() for name, make in EXACT_PRODUCTS.items()}


def test_same_bits_as_the_cpu(cases, tmp_path):
    check_sanitized(cases, tmp_path)


@pytest.mark.parametrize("architecture", [80, 90, 100] if FULL else [90])
def test_each_kind_of_kernel_compiles_exactly(cases, architecture):
    assert compile_exactly(sorted({plan(case).source for case in cases.values()}), architecture)
