"""Result dtypes, weak types and refusals are those of the jax.numpy twin."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL

PYTHON_SCALARS = [True, 2, 2.0, 2j]
ELEMENTWISE = [op for op in OPS.values() if op.name != "astype"]

# The twin builds these from a strong constant, or has changed between versions of JAX.
WEAKNESS_VARIES = {"log2", "log10", "exp10", "pow", "hypot", "angle", "nbinom_logpmf"}


def outcome(function, operands):
    try:
        (aval,) = jax.make_jaxpr(function)(*operands).out_avals
    except (TypeError, ValueError, NotImplementedError) as error:
        return error
    return aval.dtype, aval.weak_type and aval.dtype != bool


def operand_choices(op):
    usable = [dtype for dtype in dtypes.ALL if jax.dtypes.canonicalize_dtype(dtype) == dtype]
    kinds = [jax.ShapeDtypeStruct((2,), dtype) for dtype in usable] + PYTHON_SCALARS
    mixed = list(itertools.product(kinds, repeat=op.arity))
    count = min(len(mixed), 200 if FULL else 40) if op.arity > 1 else 0
    return [(kind,) * op.arity for kind in kinds] + random.Random(op.name).sample(mixed, count)


def is_outside_the_complex_row(op, operands):
    promoted, _ = op.promote(operands)
    return promoted in dtypes.COMPLEX and promoted not in op.dtypes


@pytest.mark.sampled(5)
@pytest.mark.parametrize("x64", [False, True], ids=["x32", "x64"])
@pytest.mark.parametrize("op", ELEMENTWISE, ids=str)
def test_result_type_is_that_of_the_twin(op, x64):
    with jax.enable_x64(x64):
        for operands in operand_choices(op):
            ours, theirs = outcome(op.function, operands), outcome(op.reference, operands)
            if isinstance(ours, Exception):
                assert f"jax_ops.{op.name}: " in str(ours), operands
                # The newest JAX has a complex dtype of bfloat16 parts, which is not among our 17.
                is_beyond_us = isinstance(theirs, Exception) or theirs[0] not in dtypes.ALL
                assert is_beyond_us or is_outside_the_complex_row(op, operands), operands
            elif isinstance(theirs, Exception):
                # JAX has no sign bit for float8 yet; otherwise what it refuses, we refuse.
                assert op.name in {"copysign", "signbit"}, (operands, theirs)
                assert op.promote(operands)[0] in dtypes.NARROW[:2], operands
            elif op.name in WEAKNESS_VARIES:
                assert ours[0] == theirs[0], operands
            else:
                assert ours == theirs, operands


def test_the_complex_row_is_what_takes_complex_input():
    row = """add subtract multiply divide negative square reciprocal abs sqrt rsqrt exp expm1 log
    log1p sin cos tan sinh cosh tanh pow equal not_equal isnan isinf isfinite where real imag conj
    angle astype asin acos atan asinh acosh atanh sign"""
    assert {name for name, op in OPS.items() if dtypes.COMPLEX[0] in op.dtypes} == set(row.split())


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        *(
            (f"arc{name[1:]}", name)
            for name in ["asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"]
        ),
        ("power", "pow"),
        ("mod", "remainder"),
        ("absolute", "abs"),
        ("true_divide", "divide"),
        ("conjugate", "conj"),
        ("invert", "bitwise_not"),
        ("bitwise_invert", "bitwise_not"),
        ("bitwise_left_shift", "left_shift"),
        ("bitwise_right_shift", "right_shift"),
    ],
)
def test_numpy_aliases(alias, name):
    assert getattr(jo, alias) is getattr(jo, name)
    assert getattr(jo.reference, alias) is getattr(jo.reference, name)


@pytest.mark.usefixtures("x64")
def test_promotion_keeps_subnormals():
    tiny = np.float32(1e-42)
    assert float(jo.add(jnp.asarray(tiny), jnp.float64(0))) == float(tiny)
    assert np.asarray(jo.multiply(jnp.float32(1), 1e-42)) == tiny


def test_a_python_scalar_is_rounded_to_the_array_dtype_first():
    x = np.full(3, 3, jnp.bfloat16)
    np.testing.assert_array_equal(jo.multiply(x, 0.1), x * jnp.bfloat16(0.1).astype(x.dtype))


def test_astype_follows_the_x64_setting():
    assert jo.astype(1, np.float64).dtype == np.float32
    with jax.enable_x64():
        assert jo.astype(1, None).dtype == jo.astype(1, float).dtype == np.float64
        assert not jo.astype(1.0, np.float64).weak_type
