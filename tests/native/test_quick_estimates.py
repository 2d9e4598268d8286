"""The quick estimates for AVX-512 change no bit, whatever the CPU's rough reciprocals give."""

import os
import re
import shlex
import subprocess

import jax
import numpy as np
import pytest

from jax_ops import _native
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL, TESTS, assert_same_bits

MATH = TESTS.parent / "xla_ffi" / "math"
HEADERS = sorted(MATH.glob("quick/*.h"))
NAMES = re.findall(r"auto (\w+)_quick\(", "".join(path.read_text() for path in HEADERS))
FLAGS = "-std=c++20 -O2 -ffp-contract=off -fno-tree-vectorize -DJAX_OPS_USE_AVX512 -mfma -mf16c"
FLAGS += " -mavx512f -mavx512dq -mavx512bw -mavx512vl"


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    own = [path for name in NAMES for path in MATH.glob(f"*/{name}.h")]
    (folder / "headers.h").write_text("".join(f'#include "{path}"\n' for path in HEADERS + own))
    compiler = shlex.split(f"{os.environ.get('CXX', 'c++')} {FLAGS}")
    source, program = TESTS / "native" / "quick_estimates.cc", folder / "quick_estimates"
    subprocess.run(
        [*compiler, f"-I{MATH.parent}", f"-I{folder}", source, "-o", program], check=True
    )
    return program


@pytest.mark.skipif("avx512" not in _native.available_isas(), reason="this CPU lacks AVX-512")
@pytest.mark.parametrize("skew", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (-1, 1))])
def test_an_estimate_is_right_or_in_doubt_and_seldom_in_doubt(checker, skew):
    report = subprocess.check_output([checker, "1" if FULL else "257", str(skew)], text=True)
    rows = [line.split() for line in report.splitlines()]
    assert sorted(name for name, *_ in rows) == sorted(NAMES)
    assert [(name, example) for name, wrong, example, _ in rows if wrong != "0"] == []
    assert [name for name, *_, in_doubt in rows if float(in_doubt) > 0.04] == []


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", NAMES)
def test_lanes_in_doubt_get_their_own_results_in_place_or_not(name):
    """Hard operands grow common along the array, until queues overflow and blocks give up."""
    op, size, rng = OPS[name], 50_001, np.random.default_rng(0)
    is_hard = (rng.random(size) < np.linspace(0, 1, size) ** 2) & (np.arange(size) % 1024 >= 16)
    is_hard[-9000:] = True
    arbitrary = rng.integers(0, 2**32, (op.arity, size), np.uint32).view(np.float32)
    typical = samples.typical_operands(op, dtypes.FLOAT32, size)
    operands = list(np.where(is_hard, arbitrary, typical))
    # A lone element is too short for the quick loop.
    wanted = jax.lax.map(lambda xs: op.function(*xs), operands)
    assert_same_bits(op.function(*operands), wanted, operands)
    in_place = jax.jit(lambda *xs: op.function(*xs, inplace=0), donate_argnums=0)
    assert_same_bits(in_place(*map(jax.numpy.array, operands)), wanted, operands)
