"""Every op lowers to our kernels for CUDA, and to its reference for platforms that have none."""

import functools
import re
import warnings

import jax
import pytest

import jax_ops as jo
from host import run_python
from jax_ops.core import dtypes
from jax_ops.lowering import platforms
from jax_ops.native import targets
from jax_ops.ops import OPS
from support.helpers import FULL, holding_fixed

CALL = f"custom_call @{targets.ELEMENTWISE}"


def lower(op, chosen, platform):
    """The op in each of these dtypes, and its gradient in those that have one, as one module."""
    function = op.function if op.kernel else functools.partial(op.function, dtype="float16")

    def value_and_gradient(operands):
        value, pullback = jax.vjp(holding_fixed(op, function), *operands)
        if value.dtype not in dtypes.INEXACT:
            return value
        return value, [x for x in pullback(value) if x.dtype != jax.dtypes.float0]

    with jax.enable_x64():
        shapes = [[jax.ShapeDtypeStruct((3,), d) for d in op.operand_dtypes(t)] for t in chosen]
        traced = jax.jit(lambda groups: list(map(value_and_gradient, groups))).trace(shapes)
        return traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.sampled(2)
@pytest.mark.parametrize("op", OPS.values(), ids=repr)
def test_op_lowers_on_each_platform(op):
    accepted = op.dtypes
    chosen = accepted if FULL else [dtypes.FLOAT32 if dtypes.FLOAT32 in accepted else accepted[0]]
    assert CALL in lower(op, chosen, "cuda")
    for platform in ("tpu", "rocm"):
        platforms.warn_of_reference.cache_clear()
        with pytest.warns(RuntimeWarning, match="no kernels for this platform") as caught:
            assert CALL not in lower(op, chosen, platform)
        assert len(caught) == 1


def test_the_warning_comes_once_in_all():
    platforms.warn_of_reference.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, platform in [("exp", "tpu"), ("add", "tpu"), ("sqrt", "rocm")]:
            lower(OPS[name], [dtypes.FLOAT32], platform)
    assert len(caught) == 1


def test_cuda_gets_the_same_call_as_the_cpu():
    function = jax.jit(lambda x, y: jo.add(jo.exp(x), y, inplace=0))
    traced = function.trace(jax.ShapeDtypeStruct((2, 3), "f4"), jax.ShapeDtypeStruct((3,), "i1"))
    cpu, cuda = (traced.lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda"))
    assert "output_operand_alias" in cuda
    assert re.findall(f"{CALL}.*?(\\{{.*)", cuda) == re.findall(f"{CALL}.*?(\\{{.*)", cpu)
    assert ("optimization_barrier" in cpu, "optimization_barrier" in cuda) == (False, True)


def test_nothing_of_cuda_is_loaded_on_the_cpu():
    """But for what JAX's own plugin loads, where that is installed."""
    script = """
import jax, re
def loaded(): return set(re.findall(r"lib(?:cuda|nvrtc)\\S*", open("/proc/self/maps").read()))
jax.devices()
before = loaded()
import jax_ops
jax_ops.exp(1.0).block_until_ready()
assert loaded() == before, loaded()
"""
    process = run_python("-c", script)
    assert process.returncode == 0, process.stderr
