"""Bad input gets an error that names the op and the cause."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.native import targets
from support.helpers import run_python

ONES = np.ones(3, np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jo.add(ONES, np.ones(4)), ValueError, r"add: shapes \(3,\) and \(4,\) do not"),
        (lambda: jo.exp(np.ones((1,) * 33)), ValueError, "exp: rank 33 is over the limit of 32"),
        (lambda: jax.vmap(jo.exp)(np.ones((1,) * 33)), ValueError, "exp: rank 33"),
        (lambda: jo.negative(True), TypeError, "negative: does not accept bool"),
        (lambda: jo.bitwise_and(ONES, 1), TypeError, "bitwise_and: does not accept float32"),
        (lambda: jo.floor(1j), TypeError, "floor: does not accept complex64"),
        (lambda: jo.exp([1.0, 2.0]), TypeError, "exp: needs arrays or scalars, not list"),
        (lambda: jo.add(ONES, None), TypeError, "add: needs arrays or scalars, not NoneType"),
        (lambda: jo.exp("1"), TypeError, "exp"),
        (lambda: jo.exp(jax.random.key(0)), TypeError, "exp: key<fry> is not supported"),
        (lambda: jo.abs(np.ones(2, jnp.int4)), TypeError, "abs: int4 is not supported"),
        (lambda: jo.exp(np.ones(2, jnp.float4_e2m1fn)), TypeError, "exp: float4_e2m1fn is not"),
        (lambda: jo.exp(np.ones(2, jnp.float8_e5m2fnuz)), TypeError, "exp: float8_e5m2fnuz is"),
        (lambda: jo.astype(ONES, jnp.uint4), TypeError, "astype: uint4 is not supported"),
        (lambda: jo.astype(ONES, "floaty"), TypeError, "astype: data type 'floaty'"),
        (lambda: jo.add(ONES, ONES.astype(jnp.float8_e5m2)), ValueError, "add: .*promotion"),
        (lambda: jo.exp(ONES, inplace=1), ValueError, "exp: inplace must be an operand's index"),
        (lambda: jo.add(ONES, 1.0, inplace=1), ValueError, "add: operand 1 .* cannot hold"),
        (lambda: jo.isnan(ONES, inplace=0), ValueError, "isnan: operand 0 .* cannot hold"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "use",
    [
        lambda column: jo.add(column, column.T),
        lambda column: jo.matmul(column, column.T),
        lambda column: jo.segment_sum(np.ones((1, 4)), np.arange(1), 2**62),
        lambda column: jo.segment_sum(np.ones(1), np.arange(1), 2**70),
    ],
)
@pytest.mark.usefixtures("x64")
def test_a_result_whose_size_overflows_is_refused(use):
    with pytest.raises(ValueError, match=r"jax_ops\.\w+: the size of .* overflows"):
        use(jo.view(1.0).broadcast_to((2**40, 1)))


@pytest.mark.parametrize(("built", "loads"), [((0, 3), 1), ((0, 4), 1), ((0, 5), 0), ((1, 0), 0)])
def test_a_build_for_a_newer_jaxlib_is_refused(built, loads):
    header = "#define XLA_FFI_API_MAJOR 0\n#define XLA_FFI_API_MINOR 4\n"
    if loads:
        assert targets.check_ffi_version(built, header) is None
    else:
        with pytest.raises(ImportError, match=r"built for XLA's FFI .* has 0\.4\. Upgrade"):
            targets.check_ffi_version(built, header)


def test_an_unknown_instruction_set_is_refused():
    done = run_python("-c", "import jax_ops", JAX_OPS_ISA="sse9")
    assert "JAX_OPS_ISA is 'sse9', but must be baseline, avx2, avx512 or neon" in done.stderr
